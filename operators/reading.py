"""Reading a field between its samples."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

from array_api_compat import array_namespace, device

from hardy.arrays import Array, clip


class Stencil(NamedTuple):
    """The samples of one axis that lie around each position, and their Lagrange weights."""

    indices: list[Array]
    weights: list[Array]


def read_at(field: Array, positions: Array, periodic: Sequence[bool], *, order: int = 4) -> Array:
    """Interpolate a field at any points, with no checks.

    This is the inner product with the Szegő kernel (Eq. 8) at poles on the circle, made local.

    Parameters
    ----------
    field : real array, shape (batch, *grid, channels)
    positions : real array, shape (batch, n_points, n_dims) or (batch, n_points, n_groups, n_dims)
        In grid steps from the first sample. Each equal group of channels may have its own.
    periodic : sequence of bool
        Whether each axis wraps around. One that does not is read from one side at its ends.
    order : int
        The samples of each axis that a value depends on: 2 is linear, and 4 is cubic.

    Returns
    -------
    real array, shape (batch, n_points, channels)

    Examples
    --------
    >>> squares = np.arange(5.0)[None, :, None] ** 2
    >>> read_at(squares, np.array([[[0.5], [2.5]]]), [False]).ravel().round(12)
    array([0.25, 6.25])
    """
    xp = array_namespace(field, positions)
    batch, *grid, channels = field.shape
    if positions.ndim == 3:
        positions = positions[:, :, None, :]
    table = xp.reshape(field, (-1, channels // positions.shape[2]))
    stencils = stencils_at([positions[..., a] for a in range(len(grid))], grid, periodic, order)
    rows = corner_rows([each.indices for each in stencils], grid)
    total = 0
    for row, weight in zip(rows, corner_weights([each.weights for each in stencils]), strict=True):
        values = xp.take(table, xp.reshape(row, (-1,)), axis=0)
        total = total + values * xp.reshape(xp.astype(weight, field.dtype), (-1, 1))
    return xp.reshape(total, (batch, -1, channels))


def read_along(
    field: Array, positions: Array, axis: int, periodic: bool, *, order: int = 4
) -> Array:
    """Interpolate one axis of a field at the 1-D `positions`; see `read_at`."""
    xp = array_namespace(field, positions)
    shape = [-1 if each == axis else 1 for each in range(field.ndim)]
    return sum(
        xp.take(field, index, axis=axis) * xp.reshape(xp.astype(weight, field.dtype), tuple(shape))
        for index, weight in zip(
            *_stencil(positions, field.shape[axis], periodic, order), strict=True
        )
    )


def stencils_at(
    positions: Sequence[Array], grid: Sequence[int], periodic: Sequence[bool], order: int
) -> list[Stencil]:
    """Give each axis's stencil at its positions."""
    return [_stencil(*each, order) for each in zip(positions, grid, periodic, strict=True)]


def corner_rows(indices: Sequence[Sequence[Array]], grid: Sequence[int]) -> list[Array]:
    """Give the rows of a flattened ``(batch, *grid, n_groups)`` that lie around each point."""
    like = indices[0][0]
    xp, (batch, _, n_groups) = array_namespace(like), like.shape
    stride = n_groups * math.prod(grid)
    samples, groups = (
        xp.arange(n, dtype=like.dtype, device=device(like)) for n in (batch, n_groups)
    )
    rows = [stride * samples[:, None, None] + groups]
    for size, along in zip(grid, indices, strict=True):
        stride //= size
        offsets = [stride * index for index in along]
        rows = [row + offset for row in rows for offset in offsets]
    return rows


def corner_weights(weights: Sequence[Sequence[Array]]) -> list[Array]:
    """Multiply the axes' weights, in the order of `corner_rows`."""
    return [functools.reduce(operator.mul, corner) for corner in itertools.product(*weights)]


def _stencil(positions: Array, size: int, periodic: bool, order: int) -> Stencil:
    xp = array_namespace(positions)
    order = order if periodic else min(order, size)
    first = xp.floor(positions) - (order - 1) // 2
    if not periodic:
        first = clip(first, min=0, max=size - order)
    offset, first = positions - first, xp.astype(first, xp.int64)
    stencil = Stencil([], [])
    for node in range(order):
        index = first + node
        stencil.indices.append(index - index // size * size)  # many times faster than NumPy's %
        factors = [(offset - other) / (node - other) for other in range(order) if other != node]
        stencil.weights.append(functools.reduce(operator.mul, factors or [xp.ones_like(offset)]))
    return stencil


def fourier_interpolation(n_points: int, positions: Array) -> Array:
    """Give the matrix that takes the samples of a circle to any `positions`, in grid steps.

    It is exact for a field that holds only the grid's frequencies. Its shape is
    ``(n_points, len(positions))``.
    """
    xp = array_namespace(positions)
    samples = xp.arange(n_points, dtype=positions.dtype, device=device(positions))
    distance = (positions - samples[:, None] + n_points / 2) % n_points - n_points / 2
    is_at_sample = xp.abs(distance) < 1e-9
    angle = math.pi * xp.where(is_at_sample, xp.ones_like(distance), distance) / n_points
    # The Dirichlet kernel; on an even grid the highest frequency counts half on each side.
    below = xp.sin(angle) if n_points % 2 else xp.tan(angle)
    return xp.where(
        is_at_sample, xp.ones_like(angle), xp.sin(n_points * angle) / (n_points * below)
    )
