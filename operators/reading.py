"""Reading a field between its samples."""

import itertools
import math
from collections.abc import Sequence

from array_api_compat import array_namespace, device

from hardy.arrays import Array


def read_at(field: Array, positions: Array, periodic: Sequence[bool], *, order: int = 4) -> Array:
    """Interpolate a field at any points, with no checks.

    Parameters
    ----------
    field : real array, shape (batch, *grid, channels)
    positions : real array, shape (batch, n_points, n_dims)
        In grid steps from the first sample.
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
    rows = xp.reshape(field, (-1, channels))
    stencils = [
        _stencil(positions[..., axis], size, wraps, order)
        for axis, (size, wraps) in enumerate(zip(grid, periodic, strict=True))
    ]
    samples = xp.arange(batch, device=device(field))[:, None]
    total = 0
    for corner in itertools.product(*stencils):
        index = samples
        for size, (along, _) in zip(grid, corner, strict=True):
            index = index * size + along
        values = xp.reshape(xp.take(rows, xp.reshape(index, (-1,)), axis=0), (batch, -1, channels))
        weight = math.prod(weight for _, weight in corner)
        total = total + values * xp.astype(weight, field.dtype)[..., None]
    return total


def read_along(
    field: Array, positions: Array, axis: int, periodic: bool, *, order: int = 4
) -> Array:
    """Interpolate one axis of a field at the 1-D `positions`; see `read_at`."""
    xp = array_namespace(field, positions)
    shape = [-1 if each == axis else 1 for each in range(field.ndim)]
    return sum(
        xp.take(field, index, axis=axis) * xp.reshape(xp.astype(weight, field.dtype), tuple(shape))
        for index, weight in _stencil(positions, field.shape[axis], periodic, order)
    )


def _stencil(positions: Array, size: int, periodic: bool, order: int) -> list[tuple[Array, Array]]:
    """Give the index and the Lagrange weight of each of the samples around the positions."""
    xp = array_namespace(positions)
    order = order if periodic else min(order, size)
    first = xp.astype(xp.floor(positions), xp.int64) - (order // 2 - 1)
    if not periodic:
        first = xp.clip(first, 0, size - order)
    offset = positions - xp.astype(first, positions.dtype)
    stencil = []
    for node in range(order):
        weight = xp.ones_like(offset)
        for other in range(order):
            if other != node:
                weight = weight * (offset - other) / (node - other)
        stencil.append(((first + node) % size, weight))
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
