"""The Stochastic Adaptive Fourier Decomposition Neural Operator."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch

from nn.acceleration import full_precision, fusible
from nn.attention_poles import AttentionPoles
from nn.config import PRESETS, ModelConfig
from nn.diagonal_filters import DiagonalFilters
from nn.domain import Axis, axes_of, build_transform, coordinates, position_features
from nn.kept import Kept
from nn.layers import PAPER_EXPANSION, UPDATES, perceptron
from nn.matrix_filters import SirenFilters, StaticFilters
from nn.normalization import Normalization
from nn.poles import FixedPoles
from operators import GridTransform
from operators.filtering import apply_diagonal_filters, apply_filters


@dataclass(frozen=True, eq=False)
class LayerOperator:
    """One layer's kernel operator on given inputs, as arguments of `operators.kernel_operator`."""

    poles: list[torch.Tensor]
    filters: torch.Tensor
    grid: tuple[int, ...]  # with the padding
    conjugate_poles: bool
    per_branch: bool


class SAFDNO(torch.nn.Module):
    """A neural operator that filters fields in a rational basis with learned or predicted poles.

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
        width, n_dims = hidden_channels, config.n_dims
        self.is_diagonal = config.filters == "diagonal"
        self.per_branch = config.filters in ("diagonal", "per-branch")
        self.normalization = Normalization(in_channels, out_channels)
        self.lift = torch.nn.Linear(in_channels + (2 if self.is_diagonal else 1) * n_dims, width)
        self.poles = torch.nn.ModuleList(_pole_predictors(config))
        self.filters: Any = _filter_networks(config)
        self.updates = torch.nn.ModuleList(UPDATES[config.layer](config) for _ in range(n_layers))
        self._kept_filters, self._kept_basis = Kept(), Kept()
        self.project = (
            perceptron(width, width, out_channels, torch.nn.SiLU)
            if self.is_diagonal
            else perceptron(width, PAPER_EXPANSION * width, out_channels)
        )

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
        for *_, field in self._run_layers(x):  # noqa: B007
            pass
        return self.normalization.decode(_project(self.project, field).movedim(-1, 1))

    def layer_poles(self, x: torch.Tensor) -> list[list[torch.Tensor]]:
        """Return each layer's poles for the inputs `x`: ``(batch, n_modes)`` for each axis."""
        return [_per_sample(poles, len(x)) for poles, *_ in self._run_layers(x)]

    def layer_operators(self, x: torch.Tensor) -> list[LayerOperator]:
        """Return each layer's kernel operator for the inputs `x`."""
        grid = tuple(axis.period for axis in axes_of(self.config, x.shape[2:]))
        operators = []
        for poles, weights, _ in self._run_layers(x):
            pairs = torch.diag_embed(weights) if self.is_diagonal else weights
            filters = torch.complex(*pairs.unbind(-3))
            filters = filters if self.per_branch else filters[:, 0]
            poles = _per_sample(poles, len(x))
            operators.append(LayerOperator(poles, filters, grid, self.per_branch, self.per_branch))
        return operators

    def _run_layers(
        self, x: torch.Tensor
    ) -> Iterator[tuple[list[torch.Tensor], torch.Tensor, torch.Tensor]]:
        """Yield each layer's poles, filters and output."""
        self.config.check_input(x)
        axes = axes_of(self.config, x.shape[2:])
        x = self.normalization.encode(x.to(self.lift.weight.dtype)).movedim(1, -1)
        positions = (position_features if self.is_diagonal else coordinates)(axes, x)
        field = self.lift(torch.cat([x, positions.expand(*x.shape[:-1], -1)], dim=-1))
        key = (axes, x.dtype, field.dtype)
        diagonals = self.is_diagonal and self._kept_filters.get(
            self.filters, list(self.filters.parameters()), key
        )
        for index, update in enumerate(self.updates):
            if index < len(self.poles):
                build = functools.partial(self._basis, self.poles[index], field, axes)
                fixed = list(self.poles.parameters()) if self.config.poles == "learned" else []
                poles, transform = self._kept_basis.get(build, fixed, key)
            weights = diagonals[index] if diagonals else self.filters[index](poles)
            field = _layer(update, field, transform, weights, axes, self.is_diagonal)
            yield poles, weights, field

    def _basis(
        self, predictor: torch.nn.Module, field: torch.Tensor, axes: list[Axis]
    ) -> tuple[list[torch.Tensor], GridTransform]:
        found = zip(axes, predictor(field, axes), strict=True)
        poles = [axis.to_grid_angles(each) for axis, each in found]
        return poles, build_transform(poles, axes, field.dtype, conjugate_poles=self.per_branch)


@fusible
def _layer(
    update: torch.nn.Module,
    field: torch.Tensor,
    transform: GridTransform,
    weights: torch.Tensor,
    axes: list[Axis],
    is_diagonal: bool,
) -> torch.Tensor:
    apply = apply_diagonal_filters if is_diagonal else apply_filters
    return update(field, apply(transform, field, weights), axes)


@fusible
def _project(network: torch.nn.Sequential, field: torch.Tensor) -> torch.Tensor:
    first, activation, last = network
    hidden = activation(first(field))
    with full_precision(field):  # bfloat16 has three digits
        return last(hidden.to(last.weight.dtype))


def _per_sample(poles: list[torch.Tensor], batch: int) -> list[torch.Tensor]:
    return [each.repeat(batch // len(each), 1) for each in poles]


def _pole_predictors(config: ModelConfig) -> list[torch.nn.Module]:
    """Return the paper's predictor for each layer, or else one that serves all the layers."""
    n_modes = config.n_modes
    if config.poles == "predicted":
        return [AttentionPoles(n_modes, config.hidden_channels) for _ in range(config.n_layers)]
    return [FixedPoles(n_modes, learned=config.poles == "learned")]


def _filter_networks(config: ModelConfig) -> torch.nn.Module:
    sizes = config.n_modes, config.hidden_channels
    if config.filters == "diagonal":
        return DiagonalFilters(*sizes, config.n_layers)
    return torch.nn.ModuleList(
        StaticFilters(*sizes)
        if config.filters == "static"
        else SirenFilters(*sizes, per_branch=config.filters == "per-branch")
        for _ in range(config.n_layers)
    )
