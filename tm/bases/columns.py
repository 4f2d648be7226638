"""The columns of which a fitted signal is a weighted sum: the ramp, then two for each mode.

They are the mode's real and imaginary parts for a real signal, and the mode and its conjugate for
a complex one. So n modes have ``1 + 2 * n`` columns, and as many weights.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardy.arrays import Array, is_complex
from tm.backends import namespace
from tm.bases.modes import Modes, ramp, time_blocks


class Coefficients(NamedTuple):
    """The weights as complex numbers, ``(..., n_modes)``."""

    positive: Array  # of the modes; a real signal's component is Re(coefficient * mode)
    negative: Array  # of their conjugates, or None for real signals


def as_columns(line: Array, values: Array, *, real: bool) -> Array:
    """Arrange the ramp and the modes' `values` as ``(n_groups, 1 + 2 * n_modes, n_points)``."""
    xp = namespace(values)
    n_groups, n_modes, n_points = values.shape
    dtype = xp.float64 if real else xp.complex128
    columns = xp.empty((n_groups, 1 + 2 * n_modes, n_points), dtype=dtype, device=values.device)
    columns[:, 0, :] = line
    if n_modes:
        columns[:, 1::2, :] = xp.real(values) if real else values
        columns[:, 2::2, :] = xp.imag(values) if real else xp.conj(values)
    return columns


def sample_columns(
    modes: Modes, block: range, n_samples: int, n_points: int | None = None, *, real: bool
) -> Array:
    """Evaluate the columns on a block of a grid; see `Modes.sample`."""
    line = ramp(block, n_samples, modes.poles, n_points)
    return as_columns(line, modes.sample(block, n_samples, n_points), real=real)


def sum_columns(weights: Array, modes: Modes, n_samples: int, n_points: int | None = None) -> Array:
    """Add up the weighted columns, giving ``(n_groups, n_channels, n_points)``."""
    real = not is_complex(weights)
    parts = [
        weights @ sample_columns(modes, block, n_samples, n_points, real=real)
        for block in time_blocks(n_points or n_samples, modes.poles)
    ]
    return namespace(weights).concat(parts, axis=-1)


def sum_along(x: Array, axis: int, matrices: Array) -> Array:
    """Multiply along `axis` by one matrix for each group, as by the columns of an image's axis."""
    xp = namespace(x)
    x = xp.moveaxis(x, axis, -1)
    rows = xp.reshape(x, (x.shape[0], math.prod(x.shape[1:-1]), x.shape[-1]))
    product = rows @ xp.astype(matrices, x.dtype)
    return xp.moveaxis(xp.reshape(product, (*x.shape[:-1], product.shape[-1])), -1, axis)


def sum_along_each(x: Array, matrices: Sequence[Array]) -> Array:
    """Apply `sum_along` to each of the last axes, with its own matrices."""
    for axis, each in enumerate(matrices, start=x.ndim - len(matrices)):
        x = sum_along(x, axis, each)
    return x


def shell_numbers(n_modes: Sequence[int]) -> np.ndarray:
    """Return, for each product of columns, the highest of their modes. The ramp is mode 0."""
    column_indices = np.indices([1 + 2 * count for count in n_modes])
    return np.max((column_indices + 1) // 2, axis=0)


def used_columns(has_ramp: Array, n_modes: int, counts: Array = None) -> Array:
    """Return 1 for each column in use and 0 for the others, ``(n_groups, 1 + 2 * n_modes)``.

    A group uses the ramp if `has_ramp` says so, and its first `counts` modes or else all.
    """
    xp, device = namespace(has_ramp), has_ramp.device
    used = xp.ones((has_ramp.shape[0], 1 + 2 * n_modes), dtype=xp.float64, device=device)
    if counts is not None:
        column = xp.arange(used.shape[1], device=device)
        used *= xp.astype(column <= 2 * counts[:, None], used.dtype)
    used[:, 0] = xp.astype(has_ramp, used.dtype)
    return used


def as_coefficients(weights: Array) -> Coefficients:
    """Pair up the weights of each mode, and leave out that of the ramp."""
    xp, pairs = namespace(weights), weights[..., 1:]
    pairs = xp.reshape(pairs, (*pairs.shape[:-1], pairs.shape[-1] // 2, 2))
    first, second = pairs[..., 0], pairs[..., 1]
    if is_complex(weights):
        return Coefficients(positive=first, negative=second)
    return Coefficients(positive=first - 1j * xp.astype(second, xp.complex128), negative=None)
