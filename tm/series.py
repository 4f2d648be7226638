"""Hardy functions as Taylor series: from samples, at a point, and shifted backward.

Inside the decomposition, arrays are ``(n_groups, n_channels, length)``. The channels of a group
share their poles, and groups are independent.
"""

import cmath
import math
from typing import Any

import numpy as np

from hardy.arrays import Array, as_complex_array, check_finite, fft_module, is_complex
from tm.primitives import namespace, shift
from tm.rational import check_poles, kernel_scale

OFF_ORIGIN = 1e-100
"""Added to a point so that it has a logarithm."""

_NEGLIGIBLE = 50  # a power below exp(-50) is lost in rounding, even in a second derivative
_ROWS_PER_CALL = 16  # skipping fewer rows saves less than the slicing costs


def backward_shift(taylor: Any, poles: Any) -> tuple[Array, Array]:
    r"""Take one mode out of a Hardy function: :math:`f = \langle f, e_a \rangle e_a + b_a g`.

    Parameters
    ----------
    taylor : complex array, shape (..., n_terms)
        The Taylor coefficients of a polynomial f.
    poles : complex array, shape (...)
        One pole for each polynomial, or one for all.

    Returns
    -------
    coefficient : complex array, shape (...)
    remainder : complex array, shape (..., n_terms)
        The reduced remainder g, a polynomial with the energy that the mode left.

    Examples
    --------
    >>> coefficient, remainder = backward_shift([1, 2, 3], 0)  # the ordinary shift
    >>> float(coefficient.real), remainder.real + 0
    (1.0, array([2., 3., 0.]))
    """
    taylor = as_complex_array(taylor, "taylor", like=poles)
    poles = as_complex_array(poles, "poles", like=taylor)
    if taylor.ndim == 0 or 0 in taylor.shape:
        raise ValueError(f"`taylor` must hold at least one term; got shape {tuple(taylor.shape)}.")
    check_finite(taylor, "taylor")
    check_poles(poles)
    xp = namespace(taylor)
    poles = xp.astype(poles, taylor.dtype)[..., None]
    value, remainder = shift(xp.broadcast_arrays(taylor, poles)[0], poles)
    return (kernel_scale(poles) * value)[..., 0], remainder


def hardy_series(signals: Array) -> Array:
    """Return the Taylor coefficients of the analytic signals, padded to whole blocks.

    A complex signal is ``f + conj(g)``, and gives twice the channels: every f, then every g.
    """
    xp, fft = namespace(signals), fft_module(signals)
    n_groups, n_channels, n_samples = signals.shape
    n_terms, n_paired = n_samples // 2 + 1, (n_samples + 1) // 2
    shape = (n_groups, n_channels * (1 + is_complex(signals)), math.prod(_blocks(n_terms)))
    taylor = xp.zeros(shape, dtype=xp.complex128, device=signals.device)
    if is_complex(signals):
        spectrum = fft.fft(signals, norm="forward")
        taylor[:, :n_channels, :n_terms] = spectrum[..., :n_terms]
        negative = xp.flip(spectrum[..., n_terms:], axis=-1)
        taylor[:, n_channels:, 1:n_paired] = xp.conj(negative)
    else:
        taylor[..., :n_terms] = fft.rfft(signals, norm="forward")
        taylor[..., 1:n_paired] *= 2
    return taylor


class Derivatives:
    """Evaluates f(a), a f'(a) and a² f''(a) / 2 for series from `hardy_series`.

    With the terms laid out as a matrix, a point costs two short rows of powers and two products.
    """

    def __init__(self, taylor: Array, n_terms: int) -> None:
        self.xp = xp = namespace(taylor)
        self.n_rows, self.width = _blocks(n_terms)
        degree = xp.astype(xp.arange(taylor.shape[-1], device=taylor.device), taylor.dtype)
        ones = xp.ones_like(degree)
        self.factors = xp.stack([ones, degree, degree * (degree - 1) / 2])[:, None, :]
        self.exponents = xp.concat([degree[: self.width], degree[:: self.width]])

    def tabulate(self, taylor: Array) -> Array:
        """Prepare a series for any number of calls to `at`."""
        return self.xp.reshape(
            taylor[:, None, ...] * self.factors, (taylor.shape[0], -1, self.width)
        )

    def at(self, table: Array, points: Array) -> Array:
        """Evaluate at ``(n_groups, 1, n_points)``, as ``(n_groups, 3, n_channels, n_points)``."""
        xp, (n_groups, _, n_points) = self.xp, points.shape
        powers = xp.exp(self.exponents[:, None] * xp.log(points))
        rows = xp.reshape(table @ powers[:, : self.width, :], (n_groups, -1, self.n_rows, n_points))
        values = xp.sum(rows * powers[:, None, self.width :, :], axis=2)
        return xp.reshape(values, (n_groups, 3, -1, n_points))

    def at_number(self, table: np.ndarray, point: complex) -> np.ndarray:
        """Evaluate one group's NumPy table at one point, giving ``(3 * n_channels,)``."""
        logarithm, width = cmath.log(point), self.width
        n_rows = int(_NEGLIGIBLE / (abs(logarithm.real) * width + 1e-100)) + 1
        if n_rows + _ROWS_PER_CALL < self.n_rows:  # far from the circle, few terms matter
            powers = np.exp(self.exponents[: width + n_rows] * logarithm)
            rows = table.reshape(-1, self.n_rows, width)[:, :n_rows] @ powers[:width]
            return rows.dot(powers[width:])
        powers = np.exp(self.exponents * logarithm)
        return table.dot(powers[:width]).reshape(-1, self.n_rows).dot(powers[width:])


def _blocks(n_terms: int) -> tuple[int, int]:
    """Split a length into rows and a width near its square root, with a product fast for FFTs."""
    from scipy.fft import next_fast_len

    width = 1 << (n_terms.bit_length() // 2)
    return next_fast_len(-(-n_terms // width), real=True), width
