"""Where the samples of a grid lie, in units that do not change with the resolution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from nn.config import Convention, ModelConfig
from operators import GridTransform


@dataclass(frozen=True)
class Axis:
    """The samples of the unit interval along one axis, and the circle that they are wrapped on."""

    n_points: int
    convention: Convention
    periodic: bool
    padding: float

    @property
    def n_steps(self) -> int:
        """The length of the interval, in grid steps."""
        return max(self.n_points - 1, 1) if self.convention == "nodes" else self.n_points

    @property
    def offset(self) -> float:
        """The position of the first sample, in grid steps."""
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
        return self.period == self.n_points and not self.is_padded

    def coordinates(self, like: torch.Tensor) -> torch.Tensor:
        """Return the positions of the samples in [0, 1]."""
        index = torch.arange(self.n_points, dtype=like.dtype, device=like.device)
        return (index + self.offset) / self.n_steps

    def cell_widths(self, like: torch.Tensor) -> torch.Tensor:
        """Return the part of the interval that is nearest to each sample, in grid steps.

        With equal weights, the ends of a padded axis would seem to move with the grid step.
        """
        index = torch.arange(self.n_points, dtype=like.dtype, device=like.device)
        if self.is_whole_circle:
            return torch.ones_like(index)
        left = torch.where(index == 0, -self.offset, index - 0.5)
        right = torch.where(index == self.n_points - 1, self.n_steps - self.offset, index + 0.5)
        return right - left

    def to_grid_angles(self, poles: torch.Tensor) -> torch.Tensor:
        """Turn poles so that the angle 0 is at the first sample, and not at the coordinate 0."""
        if not self.offset:
            return poles
        angle = 2 * math.pi * self.offset / self.period
        return poles * complex(math.cos(angle), -math.sin(angle))


def axes_of(config: ModelConfig, grid: Sequence[int]) -> list[Axis]:
    """Describe each axis of `grid` for a model."""
    described = zip(grid, config.per_axis("grid"), config.per_axis("periodic"), strict=True)
    return [Axis(*each, config.padding) for each in described]


def coordinates(axes: Sequence[Axis], like: torch.Tensor) -> torch.Tensor:
    """Return the position of every sample, with the shape ``(*grid, n_dims)``."""
    mesh = torch.meshgrid([axis.coordinates(like) for axis in axes], indexing="ij")
    return torch.stack(mesh, dim=-1)


def position_features(axes: Sequence[Axis], like: torch.Tensor) -> torch.Tensor:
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
    """Sample the basis on the padded grid, and keep the points that are not padding."""
    periods = [axis.period for axis in axes]
    transform = GridTransform.from_poles(poles, periods, conjugate_poles=conjugate_poles)
    if not all(axis.is_whole_circle for axis in axes):
        transform = transform.restrict([axis.cell_widths(transform.analysis[0]) for axis in axes])
    # Under autocast, each layer would otherwise make its own copy.
    analysis, synthesis = (
        tuple(matrix.to(dtype) for matrix in half)
        for half in (transform.analysis, transform.synthesis)
    )
    return GridTransform(analysis, synthesis, transform.n_modes)
