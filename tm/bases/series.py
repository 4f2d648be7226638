"""Hardy functions as Taylor series: made from samples, and evaluated inside the disk."""

import math

import numpy as np

from hardy.arrays import Array, fft_module, is_complex
from tm.backends import loops, namespace, on_host

OFF_ORIGIN = 1e-100
"""Added to a point so that it has a logarithm."""


def hardy_series(signals: Array, *, over_z: bool) -> Array:
    """Return the Taylor coefficients of the analytic signals, padded with zeros for `Derivatives`.

    `signals` is ``(n_groups, n_channels, n_samples)``. A complex signal is ``f + conj(g)``, and
    gives twice the channels: every f, then every g. With `over_z`, the constant term is dropped
    and the rest is divided by z.
    """
    xp, fft = namespace(signals), fft_module(signals)
    n_groups, n_channels, n_samples = signals.shape
    n_terms = n_samples // 2 + 1
    paired = slice(1, (n_samples + 1) // 2)  # the frequencies that differ from their negatives
    n_series = 2 * n_channels if is_complex(signals) else n_channels
    shape = (n_groups, n_series, padded_length(n_terms))
    taylor = xp.zeros(shape, dtype=xp.complex128, device=signals.device)
    if is_complex(signals):
        spectrum = fft.fft(signals, norm="forward")
        taylor[:, :n_channels, :n_terms] = spectrum[..., :n_terms]
        negative = xp.flip(spectrum[..., n_terms:], axis=-1)
        taylor[:, n_channels:, paired] = xp.conj(negative)
    else:
        taylor[..., :n_terms] = fft.rfft(signals, norm="forward")
        taylor[..., paired] *= 2
    if over_z:
        return xp.concat([taylor[..., 1:], 0 * taylor[..., :1]], axis=-1)
    return taylor


class Derivatives:
    """Evaluates f(a), a f'(a) and a² f''(a) / 2 for series from `hardy_series`.

    The three are power series in a, with the coefficients c[m] times 1, m and m (m − 1) / 2. NumPy
    sums them in a loop. Other backends lay each out as a matrix, term m at row i and column j for
    m = i · width + j. Since a ** m is ``a ** (i · width) * a ** j``, a point then costs two short
    rows of powers and two products.
    """

    def __init__(self, taylor: Array, n_terms: int) -> None:
        self.xp = xp = namespace(taylor)
        if on_host(taylor):
            return
        self.n_rows, self.width = _matrix_shape(n_terms)
        degree = xp.astype(xp.arange(taylor.shape[-1], device=taylor.device), taylor.dtype)
        ones = xp.ones_like(degree)
        self.factors = xp.stack([ones, degree, degree * (degree - 1) / 2])[:, None, :]
        # Those of the columns and then those of the rows, so that one call gives all the powers.
        self.exponents = xp.concat([degree[: self.width], degree[:: self.width]])

    def tabulate(self, taylor: Array) -> Array:
        """Return series in the form that `at` takes."""
        if on_host(taylor):
            return np.ascontiguousarray(taylor)
        three_series = taylor[:, None, ...] * self.factors
        return self.xp.reshape(three_series, (taylor.shape[0], -1, self.width))

    def at(self, table: Array, points: Array) -> Array:
        """Evaluate at ``(n_groups, 1, n_points)``, as ``(n_groups, 3, n_channels, n_points)``."""
        if on_host(table):
            return loops().derivatives_of_groups(table, np.ascontiguousarray(points[:, 0]))
        xp = self.xp
        n_groups, _, n_points = points.shape
        powers = xp.exp(self.exponents[:, None] * xp.log(points))
        row_sums = table @ powers[:, : self.width, :]
        row_sums = xp.reshape(row_sums, (n_groups, -1, self.n_rows, n_points))
        values = xp.sum(row_sums * powers[:, None, self.width :, :], axis=2)
        return xp.reshape(values, (n_groups, 3, -1, n_points))


def padded_length(n_terms: int) -> int:
    """Return the length that `Derivatives` needs a series to be padded to."""
    return math.prod(_matrix_shape(n_terms))


def _matrix_shape(n_terms: int) -> tuple[int, int]:
    """Split a length into rows and a width near its square root, with a product fast for FFTs."""
    from scipy.fft import next_fast_len

    width = 2 ** (n_terms.bit_length() // 2)
    return next_fast_len(math.ceil(n_terms / width), real=True), width
