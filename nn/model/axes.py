"""Where the samples of a grid lie, in units that do not change with the resolution."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from nn.acceleration import full_precision
from nn.data.description import Convention
from nn.data.grids import MAX_STRETCHED_POINTS, even_positions
from nn.model.config import ModelConfig
from nn.model.cpu_kernels import matrix_product
from operators import GridTransform
from operators.reading import fourier_interpolation, read_along

Positions = tuple[float, ...] | None
"""The rising positions in [0, 1] of an axis's samples; None if they are the convention's."""

_SLACK = 0.02  # of a step
_MOST_DENSE_POINTS = 1024  # on an uneven axis; past it, a matrix costs more than two FFTs
_OVERSAMPLING = _ORDER = 8  # together exact to 1e-6, even at the highest frequency


@dataclass(frozen=True)
class Axis:
    """The samples of the unit interval along one axis, and the circle that they are wrapped on."""

    n_points: int
    convention: Convention
    periodic: bool
    padding: float
    positions: Positions = None

    @property
    def n_steps(self) -> int:
        """The length of the interval, in mean grid steps."""
        return max(self.n_points - 1, 1) if self.convention == "nodes" else self.n_points

    @property
    def offset(self) -> float:
        """The position of the first of evenly spaced samples, in grid steps."""
        return 0.5 if self.convention == "centers" else 0.0

    @property
    def is_padded(self) -> bool:
        """Whether zeros separate the two ends on the circle."""
        return self.padding > 0 and not self.periodic

    @property
    def period(self) -> int:
        """The number of points on the circle."""
        if self.periodic:
            return self.n_steps  # the last of the nodes is the first again
        padded = round(self.n_steps * (1 + self.padding)) if self.is_padded else 0
        return max(self.n_points, padded)

    @property
    def is_whole_circle(self) -> bool:
        """Whether the samples are the points of the circle, each once and with no padding."""
        return self.period == self.n_points and not self.is_padded and self.positions is None

    def coordinates(self, like: torch.Tensor) -> torch.Tensor:
        """Return the positions of the samples in [0, 1]."""
        if self.positions is not None:
            return constant(self.positions, like.dtype, like.device)
        index = torch.arange(self.n_points, dtype=like.dtype, device=like.device)
        return (index + self.offset) / self.n_steps

    def cell_widths(self, like: torch.Tensor) -> torch.Tensor:
        """Return the part of the interval that is nearest to each sample, in mean grid steps.

        With equal weights, the ends of a padded axis would seem to move with the grid step.
        """
        steps = torch.arange(self.n_points, dtype=like.dtype, device=like.device) + self.offset
        if self.is_whole_circle:
            return torch.ones_like(steps)
        if self.positions is not None:
            steps = self.coordinates(like) * self.n_steps
        start = torch.zeros_like(steps[:1])
        if self.periodic:
            start = (steps[:1] + steps[-1:] - self.n_steps) / 2
        return torch.cat([start, (steps[1:] + steps[:-1]) / 2, start + self.n_steps]).diff()

    def steps_to(self, coordinates: torch.Tensor) -> torch.Tensor:
        """Give the fractional index at which each of the `coordinates` in [0, 1] lies."""
        if self.positions is None:
            return coordinates * self.n_steps - self.offset
        own = self.coordinates(coordinates)
        if self.periodic and self.n_steps == self.n_points:
            own = torch.cat([own, own[:1] + 1])
        if self.periodic:
            coordinates = (coordinates - own[0]) % 1 + own[0]
        cell = torch.searchsorted(own[1:-1].contiguous(), coordinates.contiguous())
        return cell + (coordinates - own[cell]) / (own[cell + 1] - own[cell])

    def distinct(self, field: torch.Tensor, dim: int) -> torch.Tensor:
        """Keep each point of `dim` once: the last of periodic nodes is the first again."""
        return field.narrow(dim, 0, self.n_steps) if self.periodic else field

    def steps_after(self, ways: torch.Tensor, dim: int) -> torch.Tensor:
        """Give the fractional index of each sample along `dim`, once it has gone its way.

        The `ways` are shares of the interval. A wall stops a sample.
        """
        shape = [-1] + [1] * (ways.ndim - dim - 1)
        if self.positions is None:
            index = torch.arange(self.n_points, dtype=ways.dtype, device=ways.device)
            steps = index.view(shape).add(ways, alpha=self.n_steps)
        else:
            steps = self.steps_to(self.coordinates(ways).view(shape) + ways)
        return steps if self.periodic else steps.clamp(0, self.n_points - 1)

    def resized(self, n_points: int) -> "Axis":
        """Sample the interval with another number of points, as unevenly as before."""
        positions = self.positions
        if positions is not None and n_points != self.n_points:
            old, new = (even_positions(n, self.convention) for n in (self.n_points, n_points))
            positions = tuple(np.interp(new, [0, *old, 1], [0, *positions, 1]).tolist())
        return Axis(n_points, self.convention, self.periodic, self.padding, positions)

    def at(self, coordinates: Any) -> "Axis":
        """Put the samples at these rising `coordinates` in [0, 1]."""
        values = np.array(torch.as_tensor(coordinates, dtype=torch.float64).tolist())
        if values.ndim != 1 or not (np.diff(values) > 0).all() or abs(values - 0.5).max() > 1:
            raise ValueError("`coordinates` must hold, for each axis, rising values from 0 to 1.")
        shifts = values - even_positions(len(values), self.convention)
        is_even = abs(shifts).max() <= _SLACK / len(values)
        if not is_even and len(values) > MAX_STRETCHED_POINTS:
            raise ValueError(
                f"An uneven axis has {len(values):,} points, past the limit of "
                f"{MAX_STRETCHED_POINTS:,}; use fewer with `stride`."
            )
        positions = None if is_even else tuple(values.tolist())
        return Axis(len(values), self.convention, self.periodic, self.padding, positions)

    def to_grid_angles(self, poles: torch.Tensor) -> torch.Tensor:
        """Turn poles so that the angle 0 is at the first sample, and not at the coordinate 0."""
        if not self.offset:
            return poles
        angle = 2 * math.pi * self.offset / self.period
        return poles * complex(math.cos(angle), -math.sin(angle))


def axes_of(config: ModelConfig, grid: Sequence[int]) -> list[Axis]:
    """Describe each axis of an evenly spaced `grid` for a model."""
    described = zip(grid, config.per_axis("grid"), config.per_axis("periodic"), strict=True)
    return [Axis(int(size), place, wraps, config.padding) for size, place, wraps in described]


def trained_axes(config: ModelConfig) -> list[Axis]:
    """Describe the axes of a model's training grid; none if it has no record of that."""
    return [] if config.training_grid is None else axes_of(config, config.per_axis("training_grid"))


def refinements(axes: Sequence[Axis], trained: Sequence[Axis]) -> list[float]:
    """Count each axis's steps in one step of the `trained` axes; 1 if there are none."""
    return [axis.n_steps / own.n_steps for axis, own in zip(axes, trained or axes, strict=True)]


def coordinates(axes: Sequence[Axis], like: torch.Tensor) -> torch.Tensor:
    """Return the position of every sample, with the shape ``(*grid, n_dims)``."""
    mesh = torch.meshgrid([axis.coordinates(like) for axis in axes], indexing="ij")
    return torch.stack(mesh, dim=-1)


def position_waves(axes: Sequence[Axis], like: torch.Tensor) -> torch.Tensor:
    """Describe every sample's position, with no jump where an axis wraps: ``(*grid, 2 n_dims)``."""
    features = []
    for axis, position in zip(axes, coordinates(axes, like).unbind(-1), strict=True):
        angle = (2 if axis.periodic else 1) * math.pi * position
        features += [angle.cos(), angle.sin()]
    return torch.stack(features, dim=-1)


def build_transform(
    poles: Sequence[torch.Tensor],
    axes: Sequence[Axis],
    dtype: torch.dtype,
    *,
    conjugate_poles: bool,
) -> GridTransform:
    """Evaluate the basis of the padded circle at the samples, with their cells as weights."""
    periods = [axis.period for axis in axes]
    transform = GridTransform.from_poles(poles, periods, conjugate_poles=conjugate_poles)
    like = transform.analysis[0]
    for index, axis in enumerate(axes):
        if axis.positions is not None:
            with full_precision(like):
                transform = _moved(transform, index, axis)
    if not all(axis.is_whole_circle for axis in axes):
        transform = transform.restrict([axis.cell_widths(like) for axis in axes])
    # Under autocast, each layer would otherwise make its own copy.
    analysis, synthesis = (
        tuple(matrix.to(dtype) for matrix in half)
        for half in (transform.analysis, transform.synthesis)
    )
    return GridTransform(analysis, synthesis, transform.n_modes, matrix_product)


@functools.lru_cache(maxsize=32)
def constant(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Put values on a device once, so that later steps copy nothing from the host."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device=device)


def _moved(transform: GridTransform, index: int, axis: Axis) -> GridTransform:
    """Evaluate the basis of one axis at its uneven positions."""
    analysis, synthesis = list(transform.analysis), list(transform.synthesis)
    like = analysis[index]
    if axis.n_points <= _MOST_DENSE_POINTS:
        return transform.moved(index, _interpolation(axis, like.dtype, like.device))
    positions = constant(axis.positions, torch.float64, like.device)
    steps = _OVERSAMPLING * (positions * axis.n_steps - axis.offset)

    def at_positions(rows: torch.Tensor) -> torch.Tensor:
        spectrum = torch.fft.rfft(rows, norm="forward")
        if axis.period % 2 == 0:  # the highest frequency counts half on each side
            spectrum = torch.cat([spectrum[..., :-1], spectrum[..., -1:] / 2], dim=-1)
        fine = torch.fft.irfft(spectrum, _OVERSAMPLING * axis.period, norm="forward")
        return read_along(fine.mT.contiguous(), steps, 1, periodic=True, order=_ORDER).mT

    analysis[index] = at_positions(analysis[index])
    synthesis[index] = at_positions(synthesis[index].mT).mT
    return GridTransform(tuple(analysis), tuple(synthesis), transform.n_modes)


@functools.lru_cache(maxsize=6)
def _interpolation(axis: Axis, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    with torch.inference_mode(False):
        steps = np.array(axis.positions) * axis.n_steps - axis.offset
        return torch.tensor(fourier_interpolation(axis.period, steps)).to(device, dtype)
