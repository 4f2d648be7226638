"""The Stochastic Adaptive Fourier Decomposition Neural Operator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch

from nn.attention_poles import AttentionPoles
from nn.config import PRESETS, ModelConfig
from nn.domain import axes_of, build_transform, coordinates
from nn.filters import SirenFilters, StaticFilters
from nn.layers import PAPER_EXPANSION, UPDATES, perceptron
from nn.normalization import Normalization
from nn.poles import FixedPoles


@dataclass(frozen=True, eq=False)
class LayerOperator:
    """One layer's kernel operator on given inputs, as arguments of `operators.kernel_operator`."""

    poles: list[torch.Tensor]
    filters: torch.Tensor
    gains: torch.Tensor | None
    grid: tuple[int, ...]  # with the padding
    conjugate_poles: bool
    per_branch: bool


class SAFDNO(torch.nn.Module):
    """A neural operator that filters fields in a basis adapted to each of them.

    Parameters
    ----------
    n_modes : tuple of int
        Poles on each of the one to three grid axes.
    in_channels, out_channels, hidden_channels, n_layers : int
    **options
        The other fields of `ModelConfig`.

    Examples
    --------
    >>> model = SAFDNO(n_modes=(12, 12), in_channels=1, out_channels=2)
    >>> model(torch.rand(4, 1, 33, 47)).shape
    torch.Size([4, 2, 33, 47])
    """

    def __init__(
        self,
        n_modes: Sequence[int],
        in_channels: int,
        out_channels: int,
        hidden_channels: int = 32,
        n_layers: int = 4,
        **options: Any,
    ) -> None:
        super().__init__()
        self.config = config = ModelConfig(
            n_modes,  # type: ignore[arg-type]
            in_channels,
            out_channels,
            hidden_channels,
            n_layers,
            **options,
        )
        width = hidden_channels
        self.normalization = Normalization(in_channels, out_channels)
        self.lift = torch.nn.Linear(in_channels + config.n_dims, width)
        self.poles = torch.nn.ModuleList(
            AttentionPoles(n_modes, width)
            if config.poles in ("attention", "predicted")
            else FixedPoles(n_modes, learned=config.poles == "learned")
            for _ in range(n_layers)
        )
        kind = StaticFilters if config.filters == "static" else SirenFilters
        self.filters = torch.nn.ModuleList(kind(n_modes, width) for _ in range(n_layers))
        self.updates = torch.nn.ModuleList(UPDATES[config.layer](config) for _ in range(n_layers))
        self.project = perceptron(width, PAPER_EXPANSION * width, out_channels)

    @classmethod
    def from_preset(cls, name: str, *arguments: Any, **options: Any) -> Self:
        """Build the model with the options of ``PRESETS[name]``, and then those given."""
        if name not in PRESETS:
            raise ValueError(f"There is no preset {name!r}; choose from {', '.join(PRESETS)}.")
        return cls(*arguments, **(PRESETS[name] | options))

    def forward(self, x: torch.Tensor, y: torch.Tensor | None = None) -> torch.Tensor:
        """Map ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``, on any grid.

        `y` is not used: neuraloperator's ``Trainer`` passes the target along with the input.
        """
        for _, field in self._run_layers(x):  # noqa: B007
            pass
        with torch.autocast(x.device.type, enabled=False):
            output = self.project(field.to(self.lift.weight.dtype))
        return self.normalization.decode(output.movedim(-1, 1))

    def layer_poles(self, x: torch.Tensor) -> list[list[torch.Tensor]]:
        """Return each layer's poles for the inputs `x`: ``(batch, n_modes)`` for each axis."""
        return [[each.expand(len(x), -1) for each in poles] for poles, _ in self._run_layers(x)]

    def layer_operators(self, x: torch.Tensor) -> list[LayerOperator]:
        """Return each layer's kernel operator for the inputs `x`."""
        grid = tuple(axis.period for axis in axes_of(self.config, x.shape[2:]))
        filters: Any = self.filters
        return [
            LayerOperator(
                poles, each.matrices(poles), None, grid, each.conjugate_poles, each.per_branch
            )
            for poles, each in zip(self.layer_poles(x), filters, strict=True)
        ]

    def _run_layers(self, x: torch.Tensor) -> Iterator[tuple[list[torch.Tensor], torch.Tensor]]:
        """Yield each layer's poles and output."""
        self._check_shape(x)
        axes = axes_of(self.config, x.shape[2:])
        x = self.normalization.encode(x.to(self.lift.weight.dtype)).movedim(1, -1)
        positions = coordinates(axes, x).expand(*x.shape[:-1], -1)
        field = self.lift(torch.cat([x, positions], dim=-1))
        for predict, filters, update in zip(self.poles, self.filters, self.updates, strict=True):
            poles = [a.to_grid_angles(p) for a, p in zip(axes, predict(field, axes), strict=True)]
            transform = build_transform(poles, axes, conjugate_poles=False)
            field = update(field, filters(field, poles, transform), axes)
            yield poles, field

    def _check_shape(self, x: torch.Tensor) -> None:
        config = self.config
        if x.ndim != config.n_dims + 2 or x.shape[1] != config.in_channels or 0 in x.shape:
            raise ValueError(
                f"The model takes the shape (batch, {config.in_channels}, *grid), with "
                f"{config.n_dims} grid axes and none empty; got {tuple(x.shape)}."
            )
        if x.is_complex():
            raise ValueError("The model takes real fields; give each part a channel of its own.")
