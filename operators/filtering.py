"""Mixing the channels of each mode's coefficients, in real arithmetic."""

import functools
import itertools
import math
import operator

from array_api_compat import array_namespace, device

import hardy
from hardy.arrays import Array, as_complex_array
from operators.transform import GridTransform


def apply_filters(
    transform: GridTransform, field: Array, filters: Array, gains: Array | None = None
) -> Array:
    """Apply the kernel operator (Eq. 54) to a channels-last field, with no checks.

    Parameters
    ----------
    transform : GridTransform
    field : real array, shape (batch, *grid, in_channels)
    filters : real array, shape (batch or 1, branch or 1, *n_modes, 2, out_channels, in_channels)
        The real and the imaginary part of each mode's matrix.
    gains : real array, shape (batch or 1, *n_modes, in_channels), optional
    """
    xp = array_namespace(field)
    coefficients = xp.stack(transform.analyze(field), axis=-2)
    if gains is not None:
        coefficients = coefficients * gains[:, None, ..., None, :]
    # Whatever shares a matrix becomes the rows of one product, so no filter is ever copied.
    shared = [axis for axis in (0, 1) if filters.shape[axis] == 1]
    end = coefficients.ndim - 2
    row_axes = tuple(range(end - len(shared), end))
    rows = xp.moveaxis(coefficients, tuple(shared), row_axes)
    *_, out_channels, in_channels = filters.shape
    n_matrices = math.prod(filters.shape[:-3])
    matrices = xp.reshape(filters, (n_matrices, 2 * out_channels, in_channels))
    products = xp.reshape(rows, (n_matrices, -1, in_channels)) @ matrices.mT
    products = xp.reshape(products, (*rows.shape[:-2], 4, out_channels))
    real_real, real_imag, imag_real, imag_imag = xp.unstack(
        xp.moveaxis(products, row_axes, tuple(shared)), axis=-2
    )
    return transform.synthesize(real_real - imag_imag, real_imag + imag_real)


def apply_diagonal_filters(transform: GridTransform, field: Array, multipliers: Array) -> Array:
    """Apply filters that are diagonal and differ by branch, without forming the coefficients.

    The transform must have conjugate poles. `diagonal_filters` gives the equivalent filters.

    Parameters
    ----------
    transform : GridTransform
    field : real array, shape (batch, *grid, channels)
    multipliers : real array, shape (*n_modes, 2**n_dims, channels)
        Multiplier j acts on the parts turned by a right angle along the axes that are set in the
        binary digits of j, the first axis being the highest digit.
    """
    xp = array_namespace(field)
    *n_modes, _, channels = multipliers.shape
    shape = (*(size for count in n_modes for size in (count, 1)), channels)
    factors = [xp.reshape(each, shape) for each in xp.unstack(multipliers, axis=-2)]

    def turn(x: Array, axis: int) -> Array:
        sign = 2 * xp.arange(2, dtype=x.dtype, device=device(x)) - 1
        return xp.flip(x, axis=axis) * xp.reshape(sign, (2, *[1] * (x.ndim - axis - 1)))

    # Turning the first axis after the sums, and not before, halves the number of turns.
    turned = [transform.to_parts(field)]
    for axis in range(len(n_modes) - 1, 0, -1):
        turned += [turn(each, 2 * axis + 2) for each in turned]
    plain, crossed = (
        functools.reduce(operator.add, map(operator.mul, turned, half))
        for half in (factors[: len(turned)], factors[len(turned) :])
    )
    return transform.from_parts(plain + turn(crossed, 2))


def diagonal_filters(multipliers: Array) -> Array:
    """Return the diagonals of the filters that `apply_diagonal_filters` applies.

    They are complex, and have the shape ``(branch, *n_modes, channels)``.
    """
    xp = array_namespace(multipliers)
    n_dims = multipliers.ndim - 2
    factors = xp.unstack(as_complex_array(multipliers), axis=-2)
    branches = []
    for signs in hardy.branch_signs(n_dims):
        # A turn along an axis multiplies the branch's coefficients by ∓i.
        turns = map(math.prod, itertools.product(*[(1, -1j * sign) for sign in signs]))
        branches.append(sum(map(operator.mul, factors, turns)))
    return xp.stack(branches)
