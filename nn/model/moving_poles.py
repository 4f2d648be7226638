"""A pole for every point, whose angle follows the field.

The inner product with the Szegő kernel at a pole is the field's value there (Eq. 8). So a point
that chooses its own pole chooses where to read: for a flow, where the flow came from.
Semi-Lagrangian schemes do this by hand, and Flowers (arXiv 2603.04430) is a whole network of it.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from nn.model.axes import Axis, refinements
from nn.model.cpu_kernels import is_first_order, is_plain_cpu
from operators.reading import corner_rows, corner_weights, read_at, stencils_at

# Groups of channels, each with its own pole. A pole costs twice as much with each further axis.
_GROUPS = {1: 4, 2: 2, 3: 1}
_LINEAR, _CUBIC = 2, 4  # orders of interpolation


class MovingPoles(torch.nn.Module):
    """Read each group of a field's channels at a place that the field itself chooses."""

    def __init__(
        self, channels: int, reach: Sequence[float], trained_axes: Sequence[Axis] = ()
    ) -> None:
        super().__init__()
        self.trained_axes = trained_axes
        self.reach, self.n_groups = tuple(reach), math.gcd(channels, _GROUPS[len(reach)])
        self.shifts = torch.nn.Linear(channels, len(reach) * self.n_groups)
        with torch.no_grad():
            self.shifts.weight *= 0.1
            self.shifts.bias.zero_()

    def displacements(self, field: torch.Tensor) -> list[torch.Tensor]:
        """Give each axis's way to the poles, as a share of the axis: ``(batch, *grid, group)``."""
        raw = self.shifts(field).to(torch.promote_types(field.dtype, torch.float32))
        by_axis = zip(self.reach, raw.split(self.n_groups, dim=-1), strict=True)
        return [reach * each for reach, each in by_axis]

    def forward(self, field: torch.Tensor, axes: Sequence[Axis]) -> torch.Tensor:
        """Read ``(batch, *grid, channels)`` at its poles."""
        ways = zip(axes, self.displacements(field), strict=True)
        places = [axis.steps_after(way, dim) for dim, (axis, way) in enumerate(ways, 1)]
        ratios = refinements(axes, self.trained_axes)
        if all(ratio == 1 for ratio in ratios):
            return _interpolate(field, axes, places, _LINEAR)
        return _read_as_trained(field, axes, places, ratios)


def _read_as_trained(
    field: torch.Tensor, axes: Sequence[Axis], places: list[torch.Tensor], ratios: Sequence[float]
) -> torch.Tensor:
    """Interpolate between points that are whole steps of the training grid from the reader.

    Interpolation blurs by a step, and a model learns to undo that. Given the lesser blur of a
    finer grid, it would sharpen the field at every call, and a rollout would blow up.
    """
    sides = []
    for dim, (axis, place, ratio) in enumerate(zip(axes, places, ratios, strict=True), 1):
        own = axis.steps_after(torch.zeros_like(place), dim)
        steps = (place - own) / ratio
        share, before = steps - steps.floor(), own + ratio * steps.floor().detach()
        ends = [before, before + ratio]
        if not axis.periodic:
            ends = [end.clamp(0, axis.n_points - 1) for end in ends]
        sides.append([(ends[0], 1 - share), (ends[1], share)])
    are_samples = all(ratio == round(ratio) for ratio in ratios)
    total = field.new_zeros(())
    for corner in itertools.product(*sides):
        corner_places, shares = zip(*corner, strict=True)
        values = _interpolate(field, axes, corner_places, _LINEAR if are_samples else _CUBIC)
        weight = torch.stack(shares).prod(dim=0)  # for each group
        total = total + values.unflatten(-1, (weight.shape[-1], -1)) * weight[..., None]
    return total.flatten(-2).to(field.dtype)


def _interpolate(
    field: torch.Tensor, axes: Sequence[Axis], places: Sequence[torch.Tensor], order: int
) -> torch.Tensor:
    shape, periodic = field.shape, [axis.periodic for axis in axes]
    positions = [place.flatten(1, -2) for place in places]
    for dim, axis in enumerate(axes, 1):
        field = axis.distinct(field, dim)
    if order == _LINEAR and is_plain_cpu(field) and not torch.compiler.is_compiling():
        rounded = field.to(positions[0].dtype).contiguous()
        return _SparseRead.apply(periodic, rounded, *positions).view(shape).to(field.dtype)
    return _read(periodic, field, *positions, order=order).reshape(shape)


def _read(
    periodic: Sequence[bool], field: torch.Tensor, *positions: torch.Tensor, order: int = _LINEAR
) -> torch.Tensor:
    return read_at(field, torch.stack(positions, dim=-1), periodic, order=order)


class _SparseRead(torch.autograd.Function):
    """`_read` as a sparse matrix, which needs one pass over the field where that needs twenty."""

    @staticmethod
    def forward(
        context: Any, periodic: Sequence[bool], field: torch.Tensor, *positions: torch.Tensor
    ) -> torch.Tensor:
        context.save_for_backward(field, *positions)
        batch, n_points, n_groups = positions[0].shape
        grid, along = field.shape[1:-1], [each.numpy(force=True) for each in positions]
        with np.errstate(all="ignore"):  # a model that diverges reads NaN at some valid place
            stencils = stencils_at(along, grid, periodic, _LINEAR)
            rows = _by_point(corner_rows([each.indices for each in stencils], grid))
            axis_weights = [each.weights for each in stencils]
            weights = _by_point(corner_weights(axis_weights))
        context.periodic, context.matrix = periodic, (rows, weights, axis_weights)
        table = field.view(-1, field.shape[-1] // n_groups)
        return _weighted_sums(table, rows, weights).view(batch, n_points, -1)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        from scipy.sparse import csr_array

        field, *positions = context.saved_tensors
        if not is_first_order(gradient):
            plain = functools.partial(_read, context.periodic)
            return None, *torch.func.vjp(plain, field, *positions)[1](gradient)
        rows, weights, axis_weights = context.matrix
        gradient = gradient.reshape(len(rows), -1)
        table = field.view(-1, gradient.shape[1])
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        matrix = csr_array((weights.ravel(), rows.ravel(), starts), (len(rows), len(table)))
        at_field = torch.from_numpy(matrix.T @ gradient.numpy()).view(field.shape)
        at_positions = []
        for axis, position in enumerate(positions):
            ones = np.ones_like(axis_weights[axis][0])
            slope = [-ones, ones] if len(axis_weights[axis]) > 1 else [0 * ones]
            sloped = corner_weights([*axis_weights[:axis], slope, *axis_weights[axis + 1 :]])
            products = _weighted_sums(table, rows, _by_point(sloped)).mul_(gradient)
            at_positions.append(products.mv(table.new_ones(table.shape[1])).view(position.shape))
        return None, at_field, *at_positions


def _by_point(corners: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack(corners, axis=-1).reshape(-1, len(corners))


def _weighted_sums(table: torch.Tensor, rows: np.ndarray, weights: np.ndarray) -> torch.Tensor:
    factors = torch.from_numpy(weights)
    return embedding_bag(
        torch.from_numpy(rows), table.detach(), None, mode="sum", per_sample_weights=factors
    )
