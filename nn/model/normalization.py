"""Per-channel statistics that travel with a model, so that it works in physical units."""

from collections.abc import Sequence
from typing import Any

import torch

from nn.data.samples import LARGEST_FLOAT32_OFFSET


class Normalization(torch.nn.Module):
    """The mean and standard deviation of each input and output channel; the identity until fit.

    A mean is held as a float32 and the remainder that it leaves, so an offset of any size is
    removed before the values are rounded. `masked` and `change_from` are those of `ModelConfig`.
    """

    in_mean: torch.Tensor
    in_remainder: torch.Tensor
    in_std: torch.Tensor
    out_mean: torch.Tensor
    out_remainder: torch.Tensor
    out_std: torch.Tensor
    fitted: torch.Tensor
    missing_like: torch.Tensor  # for each output, the input whose missing points it shares, or -1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        masked: bool = False,
        change_from: int | None = None,
    ) -> None:
        super().__init__()
        self.masked, self.change_from = masked, change_from
        self.encoded_channels = 2 * in_channels if masked else in_channels
        self.needs_float64 = False
        for side, channels in (("in", in_channels), ("out", out_channels)):
            self.register_buffer(f"{side}_mean", torch.zeros(channels))
            self.register_buffer(f"{side}_remainder", torch.zeros(channels))
            self.register_buffer(f"{side}_std", torch.ones(channels))
        self.register_buffer("fitted", torch.tensor(False))
        if masked:
            self.register_buffer("missing_like", torch.full((out_channels,), -1))

    @property
    def is_fitted(self) -> bool:
        """Whether `fit` has been called, here or before the model was saved."""
        return bool(self.fitted)

    @torch.no_grad()
    def fit(self, in_mean: Any, in_std: Any, out_mean: Any, out_std: Any) -> None:
        """Store the training set's statistics, one value for each channel.

        For a model that predicts a change, `out_std` is best the size of that change.
        """
        given = {"in": (in_mean, in_std), "out": (out_mean, out_std)}
        checked: dict[str, torch.Tensor] = {}
        for side, statistics in given.items():
            like = self.get_buffer(f"{side}_mean")
            mean, std = (torch.as_tensor(x, dtype=torch.float64).reshape(-1) for x in statistics)
            if not mean.shape == std.shape == like.shape or not (mean + std).isfinite().all():
                raise ValueError(
                    f"`{side}_mean` and `{side}_std` must each hold {len(like)} finite value(s); "
                    f"got {mean.tolist()} and {std.tolist()}."
                )
            checked[f"{side}_mean"] = mean.to(like.dtype)
            checked[f"{side}_remainder"] = mean - mean.to(like.dtype)
            checked[f"{side}_std"] = scale_of(mean, std)
        for name, values in checked.items():
            self.get_buffer(name).copy_(values)
        self.fitted.fill_(True)
        self._note_offsets()

    def share_masks(self, missing_like: Sequence[int]) -> None:
        """Make each output NaN where the input channel of this number is; -1 for none."""
        self.missing_like.copy_(torch.tensor(missing_like))

    def encode(self, x: torch.Tensor) -> torch.Tensor:
        """Standardize ``(batch, channels, *grid)``; if masked, with a channel that marks each."""
        mean, remainder, std = _along_channels(x, self.in_mean, self.in_remainder, self.in_std)
        if not self.masked:
            return ((x - mean - remainder) / std).to(std.dtype)
        is_missing = x.isnan()
        values = ((x - mean - remainder) / std).masked_fill(is_missing, 0)
        return torch.cat([values.to(std.dtype), is_missing.to(std.dtype)], dim=1)

    def decode(self, y: torch.Tensor, x: torch.Tensor | None = None) -> torch.Tensor:
        """Bring outputs back to physical units. A mask or a change needs the input `x` too."""
        mean, remainder, std = _along_channels(y, self.out_mean, self.out_remainder, self.out_std)
        y = y * std
        if self.needs_float64 or (x is not None and x.dtype == torch.float64):
            y = y.double()
        if self.change_from is None or x is None:
            y = y + remainder + mean
        else:
            y = y + x.narrow(1, self.change_from, y.shape[1])
        if not self.masked or x is None:
            return y
        [has_mask] = _along_channels(y, self.missing_like >= 0)
        is_missing = x.index_select(1, self.missing_like.clamp_min(0)).isnan() & has_mask
        return y.masked_fill(is_missing, torch.nan)

    def _note_offsets(self) -> None:
        is_large = self.out_mean.abs() > LARGEST_FLOAT32_OFFSET * self.out_std
        self.needs_float64 = self.change_from is None and bool(is_large.any())

    def _load_from_state_dict(self, weights: Any, prefix: str, *arguments: Any) -> None:
        for side in ("in", "out"):  # format 1 has no remainders
            if (mean := weights.get(f"{prefix}{side}_mean")) is not None:
                weights.setdefault(f"{prefix}{side}_remainder", torch.zeros_like(mean))
        super()._load_from_state_dict(weights, prefix, *arguments)
        if not self.out_mean.is_meta:
            self._note_offsets()


class Normalized(torch.nn.Module):
    """Give any module the `normalization` that `SAFDNO` has, with its `options`."""

    def __init__(
        self, module: torch.nn.Module, in_channels: int, out_channels: int, **options: Any
    ) -> None:
        super().__init__()
        self.module = module
        self.normalization = Normalization(in_channels, out_channels, **options)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``."""
        return self.normalization.decode(self.module(self.normalization.encode(x)), x)


def scale_of(mean: torch.Tensor, std: torch.Tensor) -> torch.Tensor:
    """Give each channel's spread. A constant one has none beyond rounding, so its size serves."""
    is_constant = std <= 64 * torch.finfo(torch.float64).eps * mean.abs()
    return torch.where(is_constant, torch.where(mean == 0, 1, mean.abs()), std)


def _along_channels(like: torch.Tensor, *values: torch.Tensor) -> list[torch.Tensor]:
    return [each.view(-1, *[1] * (like.ndim - 2)) for each in values]
