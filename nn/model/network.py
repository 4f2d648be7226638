"""The Stochastic Adaptive Fourier Decomposition Neural Operator."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from hardy.arguments import per_axis, whole_number
from nn.acceleration import full_precision, fusible
from nn.data.description import Convention
from nn.data.record import DataRecord
from nn.data.torch_datasets import Data, as_dataset
from nn.model.attention_poles import AttentionPoles
from nn.model.axes import Axis, axes_of, build_transform, coordinates, position_waves
from nn.model.config import (
    FilterKind,
    LayerKind,
    ModelConfig,
    PoleKind,
    PositionKind,
    ProjectionKind,
    preset_options,
)
from nn.model.constant_cache import ConstantCache
from nn.model.cpu_kernels import Linear
from nn.model.diagonal_filters import DiagonalFilters
from nn.model.fixed_poles import FixedPoles
from nn.model.layers import PAPER_EXPANSION, perceptron, update_of
from nn.model.matrix_filters import SirenFilters, StaticFilters
from nn.model.normalization import Normalization
from nn.model.readout import Readout
from nn.model.seeding import built_within_limit
from nn.model.sizing import check_fits, options_for
from nn.settings import check_keys
from operators import GridTransform
from operators.filtering import apply_diagonal_filters, apply_filters
from safdno_io.outputs import atomic_write


@dataclass(frozen=True, eq=False)
class LayerOperator:
    """One layer's kernel operator on given inputs, as arguments of `operators.kernel_operator`."""

    poles: list[torch.Tensor]
    filters: torch.Tensor
    grid: tuple[int, ...]  # with the padding
    conjugate_poles: bool
    per_branch: bool


class _LayerRun(NamedTuple):
    poles: list[torch.Tensor]
    filters: torch.Tensor
    field: torch.Tensor


class SAFDNO(torch.nn.Module):
    """A neural operator that filters fields in a rational basis, and reads them at moving poles.

    `ModelConfig` describes the arguments, and `for_dataset` chooses them from the data.

    Examples
    --------
    >>> model = SAFDNO(n_modes=(12, 12), in_channels=1, out_channels=2)
    >>> model(torch.rand(4, 1, 33, 47)).shape
    torch.Size([4, 2, 33, 47])
    >>> model(torch.rand(4, 1, 33, 47), points=torch.rand(4, 10, 2)).shape
    torch.Size([4, 2, 10])
    """

    def __init__(
        self,
        n_modes: Sequence[int],
        in_channels: int,
        out_channels: int,
        hidden_channels: int = ModelConfig.hidden_channels,
        n_layers: int = ModelConfig.n_layers,
        *,
        poles: PoleKind = ModelConfig.poles,
        filters: FilterKind = ModelConfig.filters,
        layer: LayerKind = ModelConfig.layer,
        padding: float = ModelConfig.padding,
        grid: Convention | Sequence[Convention] = ModelConfig.grid,
        periodic: bool | Sequence[bool] = ModelConfig.periodic,
        training_grid: int | Sequence[int] | None = None,
        conjugate_poles: bool = ModelConfig.conjugate_poles,
        positions: PositionKind = ModelConfig.positions,
        projection: ProjectionKind = ModelConfig.projection,
        wrap_differences: bool = ModelConfig.wrap_differences,
        masked: bool = ModelConfig.masked,
        change_from: int | None = None,
        reach: float | Sequence[float] = ModelConfig.reach,
    ) -> None:
        arguments = locals()
        super().__init__()
        self.config = config = ModelConfig(**{name: arguments[name] for name in OPTIONS})
        width = config.hidden_channels
        self.normalization = Normalization(
            config.in_channels, config.out_channels, masked=masked, change_from=config.change_from
        )
        n_positions = (2 if positions == "waves" else 1) * config.n_dims
        self.lift = Linear(self.normalization.encoded_channels + n_positions, width)
        self.poles = torch.nn.ModuleList(_pole_predictors(config))
        self.filters: Any = _filter_networks(config)
        self.updates = torch.nn.ModuleList(update_of(config, i) for i in range(config.n_layers))
        self.project = (
            perceptron(width, width, config.out_channels, torch.nn.SiLU)
            if projection == "narrow"
            else perceptron(width, PAPER_EXPANSION * width, config.out_channels)
        )
        self._cached_filters, self._cached_basis = ConstantCache(), ConstantCache()
        self.data_record = None

    @classmethod
    def from_preset(cls, name: str, *arguments: Any, **options: Any) -> Self:
        """Build the model with the options of ``PRESETS[name]``, and then those given."""
        return cls(*arguments, **(preset_options(name) | options))

    @classmethod
    def for_dataset(
        cls, data: Data, *, preset: str = "default", seed: int | None = None, **options: Any
    ) -> Self:
        """Build the model that `safdno train` builds for these data.

        Parameters
        ----------
        data : Dataset, xarray object, pair of arrays, or torch data set
        preset : str
            One of `PRESETS`.
        seed : int, optional
            Of the first weights. By default they are drawn from torch's own generator.
        **options
            Arguments of `SAFDNO`, which override the preset and what the data suggest.

        Examples
        --------
        >>> x = torch.rand(8, 2, 20, 64)
        >>> SAFDNO.for_dataset((x, x[:, :1]), n_layers=2).config.n_modes
        (10, 24)
        """
        dataset = as_dataset(data)
        check_keys(options, OPTIONS)
        model = built_within_limit(
            functools.partial(cls, **options_for(dataset, preset, options)), seed
        )
        check_fits(model.config, dataset)
        model.data_record = DataRecord(dataset.description, dataset.task, dataset.domain)
        return model

    @property
    def data_record(self) -> DataRecord | None:
        """How the training data were read. Inputs are expected to be oriented and spaced alike."""
        return self._data_record

    @data_record.setter
    def data_record(self, record: DataRecord | None) -> None:
        self._data_record = record
        own = record.domain.axes if record and record.domain else ()
        self.descending_dims = [dim for dim, axis in enumerate(own, 2) if axis.is_descending]
        self._stretched: dict[int, Axis] = {}
        if any(axis.is_stretched for axis in own):
            even = axes_of(self.config, [axis.size for axis in own])
            for index, (axis, plain) in enumerate(zip(own, even, strict=True)):
                if axis.is_stretched:
                    self._stretched[index] = plain.at(axis.positions_in(axis, plain.convention))

    def forward(
        self,
        x: torch.Tensor,
        y: torch.Tensor | None = None,
        *,
        coordinates: Sequence[Any] | None = None,
        output_shape: Sequence[int] | None = None,
        points: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Map ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``, on any grid.

        Parameters
        ----------
        x : tensor
        y : tensor, optional
            Not used: neuraloperator's ``Trainer`` passes the target along with the input.
        coordinates : sequence of arrays, optional
            For each axis, the rising positions of its samples in [0, 1]; None for an axis that
            is spaced as in training.
        output_shape : tuple of int, optional
            Give the output on a grid of this shape.
        points : tensor, optional
            Give it at these points of the unit domain, ``(batch, n_points, n_dims)``, with the
            shape ``(batch, out_channels, n_points)``.
        """
        self.config.check_input(x)
        axes = self.axes_for(x.shape[2:], coordinates)
        return self.read(x, axes, self._targets(axes, len(x), output_shape, points))

    def axes_for(self, grid: Sequence[int], coordinates: Sequence[Any] | None = None) -> list[Axis]:
        """Place the samples of a grid: at the `coordinates`, or else spaced as in training."""
        axes = axes_of(self.config, grid)
        for index, trained in self._stretched.items():
            axes[index] = trained.resized(axes[index].n_points)
        if coordinates is None:
            return axes
        lengths = [
            n if each is None else len(each) for n, each in zip(grid, coordinates, strict=False)
        ]
        if len(coordinates) != len(grid) or lengths != list(grid):
            raise ValueError(f"`coordinates` must have the lengths of the grid, {tuple(grid)}.")
        return [
            a if each is None else a.at(each) for a, each in zip(axes, coordinates, strict=True)
        ]

    def read(
        self, x: torch.Tensor, axes: list[Axis], targets: list[Axis] | torch.Tensor | None
    ) -> torch.Tensor:
        """Do as `forward` does, from samples on `axes` to other axes or to points."""
        x, normalization = self._turned(x), self.normalization
        for layer in self._run_layers(x, axes):
            field = layer.field
        # The hidden field can hold detail finer than its grid, but is untrained under a mask.
        is_plain = not normalization.masked and normalization.change_from is None
        if targets is not None and is_plain:
            field = Readout(axes, targets)(field)
        output = normalization.decode(_project(self.project, field).movedim(-1, 1), x)
        if targets is not None and not is_plain:
            output = Readout(axes, targets).physical(output, masked=normalization.masked)
        return output if isinstance(targets, torch.Tensor) else self._turned(output)

    def layer_poles(self, x: torch.Tensor) -> list[list[torch.Tensor]]:
        """Return each layer's poles for the inputs `x`: ``(batch, n_modes)`` for each axis."""
        return [_per_sample(layer.poles, len(x)) for layer in self._inspect(x)]

    def layer_operators(self, x: torch.Tensor) -> list[LayerOperator]:
        """Return each layer's kernel operator for the inputs `x`."""
        config, operators = self.config, []
        per_branch = config.filters in ("diagonal", "per-branch")
        for layer in self._inspect(x):
            pairs = (
                torch.diag_embed(layer.filters) if config.filters == "diagonal" else layer.filters
            )
            filters = torch.complex(*pairs.unbind(-3))
            operator = LayerOperator(
                poles=_per_sample(layer.poles, len(x)),
                filters=filters if per_branch else filters[:, 0],
                grid=tuple(axis.period for axis in axes_of(config, x.shape[2:])),
                conjugate_poles=config.conjugate_poles,
                per_branch=per_branch,
            )
            operators.append(operator)
        return operators

    def save_checkpoint(self, save_folder: str | os.PathLike[str], save_name: str) -> None:
        """Write the weights as neuraloperator's ``Trainer`` asks, so that it can resume."""
        Path(save_folder).mkdir(parents=True, exist_ok=True)
        with atomic_write(Path(save_folder, f"{save_name}_state_dict.pt")) as temporary:
            torch.save(self.state_dict(), temporary)

    def _targets(
        self, axes: list[Axis], batch: int, shape: Sequence[int] | None, points: torch.Tensor | None
    ) -> list[Axis] | torch.Tensor | None:
        if points is None and shape is None:
            return None
        if points is None:
            sizes = [
                whole_number("output_shape", n, 1, 2**31)
                for n in per_axis("output_shape", shape, len(axes))
            ]
            return [axis.resized(size) for axis, size in zip(axes, sizes, strict=True)]
        if shape is not None:
            raise ValueError("Give `output_shape` or `points`, not both.")
        if points.ndim != 3 or len(points) not in (1, batch) or points.shape[2] != len(axes):
            raise ValueError(
                f"`points` must have the shape ({batch}, n_points, {len(axes)}); "
                f"got {tuple(points.shape)}."
            )
        # On a GPU this check would wait for the device.
        if points.is_cpu and not torch.compiler.is_compiling():
            walled = points[..., [index for index, axis in enumerate(axes) if not axis.periodic]]
            if not (points.isfinite().all() and ((walled - 0.5).abs() <= 0.5 + 1e-6).all()):
                raise ValueError("`points` must lie in [0, 1], which stands for the whole domain.")
        return points

    def _turned(self, field: torch.Tensor) -> torch.Tensor:
        """Make every coordinate rise, so that a file's order of points changes nothing."""
        return field.flip(self.descending_dims) if self.descending_dims else field

    def _inspect(self, x: torch.Tensor) -> Iterator[_LayerRun]:
        self.config.check_input(x)
        return self._run_layers(self._turned(x), self.axes_for(x.shape[2:]))

    def _run_layers(self, x: torch.Tensor, axes: list[Axis]) -> Iterator[_LayerRun]:
        config = self.config
        is_diagonal = config.filters == "diagonal"
        x = self.normalization.encode(x if x.is_floating_point() else x.double()).movedim(1, -1)
        positions = (position_waves if config.positions == "waves" else coordinates)(axes, x)
        field = self.lift(torch.cat([x, positions.expand(*x.shape[:-1], -1)], dim=-1))
        key = (axes, x.dtype, field.dtype)
        # On a CPU, the bilinear layer's own fast forms beat the compiler's.
        layer = _layer if field.is_cpu and config.layer == "bilinear" else _fused_layer
        if is_diagonal:
            diagonals = self._cached_filters.get(self.filters, list(self.filters.parameters()), key)
        fixed = (
            [] if config.poles == "predicted" else [*self.poles.parameters(), *self.poles.buffers()]
        )
        for index, update in enumerate(self.updates):
            if index < len(self.poles):
                build = functools.partial(self._basis, self.poles[index], field, axes)
                poles, transform = self._cached_basis.get(build, fixed, key)
            filters = diagonals[index] if is_diagonal else self.filters[index](poles)
            field = layer(update, field, axes, transform, filters, is_diagonal)
            yield _LayerRun(poles, filters, field)

    def _basis(
        self, predictor: torch.nn.Module, field: torch.Tensor, axes: list[Axis]
    ) -> tuple[list[torch.Tensor], GridTransform]:
        found = zip(axes, predictor(field, axes), strict=True)
        poles = [axis.to_grid_angles(each) for axis, each in found]
        conjugate_poles = self.config.conjugate_poles
        return poles, build_transform(poles, axes, field.dtype, conjugate_poles=conjugate_poles)


OPTIONS = list(ModelConfig.__dataclass_fields__)


@fusible
def _filtered(
    field: torch.Tensor, transform: GridTransform, filters: torch.Tensor, is_diagonal: bool
) -> torch.Tensor:
    return (apply_diagonal_filters if is_diagonal else apply_filters)(transform, field, filters)


def _layer(
    update: torch.nn.Module, field: torch.Tensor, axes: list[Axis], *operator: Any
) -> torch.Tensor:
    return update(field, _filtered(field, *operator), axes)


_fused_layer = fusible(_layer)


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
