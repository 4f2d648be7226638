"""Mixing the channels of each mode's coefficients, in real arithmetic."""

import math

from array_api_compat import array_namespace

from hardy.arrays import Array
from operators.transform import GridTransform, move_axes, unstack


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
    end = coefficients.ndim - 2  # the shared axes go just before (real or imaginary, channel)
    row_axes = tuple(range(end - len(shared), end))
    rows = move_axes(coefficients, tuple(shared), row_axes)
    *_, out_channels, in_channels = filters.shape
    n_matrices = math.prod(filters.shape[:-3])
    matrices = xp.reshape(filters, (n_matrices, 2 * out_channels, in_channels))
    products = xp.reshape(rows, (n_matrices, -1, in_channels)) @ matrices.mT
    products = xp.reshape(products, (*rows.shape[:-2], 4, out_channels))
    # The four products of a part of a coefficient with a part of its matrix.
    real_real, real_imag, imag_real, imag_imag = unstack(
        move_axes(products, row_axes, tuple(shared)), axis=-2
    )
    return transform.synthesize(real_real - imag_imag, real_imag + imag_real)


def apply_diagonal_filters(transform: GridTransform, field: Array, filters: Array) -> Array:
    """Do as `apply_filters` does, for diagonal matrices.

    `filters` holds the diagonals: ``(batch or 1, branch or 1, *n_modes, 2, channels)``.
    """
    real, imaginary = transform.analyze(field)
    a, b = unstack(filters, axis=-2)
    return transform.synthesize(real * a - imaginary * b, real * b + imaginary * a)
