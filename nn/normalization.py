"""Per-channel statistics that travel with a model, so that it works in physical units."""

from typing import Any

import torch


class Normalization(torch.nn.Module):
    """The mean and standard deviation of each input and output channel; the identity until fit."""

    in_mean: torch.Tensor
    in_std: torch.Tensor
    out_mean: torch.Tensor
    out_std: torch.Tensor
    fitted: torch.Tensor

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        for side, channels in (("in", in_channels), ("out", out_channels)):
            self.register_buffer(f"{side}_mean", torch.zeros(channels))
            self.register_buffer(f"{side}_std", torch.ones(channels))
        self.register_buffer("fitted", torch.tensor(False))

    @property
    def is_fitted(self) -> bool:
        """Whether `fit` has been called, here or before the model was saved."""
        return bool(self.fitted)

    @torch.no_grad()
    def fit(self, in_mean: Any, in_std: Any, out_mean: Any, out_std: Any) -> None:
        """Store the training set's statistics, one value for each channel."""
        given = {"in": (in_mean, in_std), "out": (out_mean, out_std)}
        checked: dict[str, torch.Tensor] = {}
        for side, statistics in given.items():
            like = self.get_buffer(f"{side}_mean")
            mean, std = (torch.as_tensor(each, dtype=like.dtype).reshape(-1) for each in statistics)
            if not mean.shape == std.shape == like.shape or not (mean + std).isfinite().all():
                raise ValueError(
                    f"`{side}_mean` and `{side}_std` must each hold {len(like)} finite value(s); "
                    f"got {mean.tolist()} and {std.tolist()}."
                )
            # A constant channel has no spread beyond rounding, so its size is its scale.
            size = torch.where(mean == 0, 1, mean.abs())
            is_constant = std <= torch.finfo(like.dtype).eps * mean.abs()
            checked |= {f"{side}_mean": mean, f"{side}_std": torch.where(is_constant, size, std)}
        for name, values in checked.items():
            self.get_buffer(name).copy_(values)
        self.fitted.fill_(True)

    def encode(self, x: torch.Tensor) -> torch.Tensor:
        """Standardize inputs of shape ``(batch, channels, *grid)``."""
        return (x - _along_channels(self.in_mean, x)) / _along_channels(self.in_std, x)

    def decode(self, y: torch.Tensor) -> torch.Tensor:
        """Bring outputs of shape ``(batch, channels, *grid)`` back to physical units."""
        return y * _along_channels(self.out_std, y) + _along_channels(self.out_mean, y)


class Normalized(torch.nn.Module):
    """Give any module the `normalization` that `SAFDNO` has."""

    def __init__(self, module: torch.nn.Module, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.module = module
        self.normalization = Normalization(in_channels, out_channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``."""
        return self.normalization.decode(self.module(self.normalization.encode(x)))


def _along_channels(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return values.view(-1, *[1] * (like.ndim - 2))
