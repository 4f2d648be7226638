"""The inner product, Hardy projection, Hilbert transform and analytic signal (Eqs. 5-7).

An axis of N samples stands for the angles 2πj/N on the unit circle.
"""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_numpy_array

from hardy.arrays import (
    Array,
    Axes,
    Axis,
    as_complex_array,
    check_finite,
    fft_module,
    is_complex,
    real_dtype,
    resolve_axes,
    signal_and_axes,
    signal_and_axis,
    slice_along,
)
from hardy.hilbert_routes import real_hilbert


def inner_product(f: Any, g: Any, axis: Axes = -1) -> Array:
    r"""Compute :math:`\langle f, g \rangle`, the mean of :math:`f \bar g` over `axis` (Eq. 5).

    The mean equals the integral when the two share no frequencies that differ by a nonzero
    multiple of the number of samples, as for any two Hardy projections on one grid.

    Examples
    --------
    >>> z = np.exp(2j * np.pi * np.arange(8) / 8)
    >>> float(inner_product(3 * z + z**2, z).real.round(12))
    3.0
    """
    f, g = as_complex_array(f, "f"), as_complex_array(g, "g")
    xp = array_namespace(f, g)
    product = f * xp.conj(g)
    return xp.mean(product, axis=resolve_axes(product, axis))


def hardy_projection(x: Any, axis: Axes | None = None) -> Array:
    """Keep the frequencies 0 to N // 2 whole, and drop the negative ones (Eq. 6).

    Parameters
    ----------
    x : real or complex array
    axis : int or tuple of int, optional
        The axes to project along; the last by default.

    Returns
    -------
    complex array
        The orthogonal projection on the Hardy space, sampled on the grid of `x`.

    Examples
    --------
    >>> hardy_projection([1.0, 0.0, -1.0, 0.0]).imag.round(12) + 0
    array([ 0. ,  0.5,  0. , -0.5])
    """
    x, axes = signal_and_axes(x, axis)
    check_finite(x)
    for each in axes:
        x = fft_module(x).ifft(_nonnegative_spectrum(x, each), n=x.shape[each], axis=each)
    return x


def hilbert_transform(x: Any, axis: Axis | None = None) -> Array:
    r"""Apply the periodic Hilbert transform, the multiplier :math:`-i \operatorname{sgn}(m)`.

    The mean and the Nyquist term of an even grid map to zero.

    Parameters
    ----------
    x : real or complex array
    axis : int, optional
        The last by default.

    Returns
    -------
    array
        Of the shape and dtype of `x`.

    Examples
    --------
    >>> hilbert_transform([1.0, 0.0, -1.0, 0.0]).round(12) + 0  # the cosine becomes the sine
    array([ 0.,  1.,  0., -1.])
    """
    x, axis = signal_and_axis(x, axis)
    check_finite(x)
    return _hilbert(x, axis)


def analytic_signal(x: Any, axis: Axes | None = None) -> Array:
    """Compute ``x + 1j * hilbert_transform(x)`` (Eq. 7), as `scipy.signal.hilbert` does.

    Parameters
    ----------
    x : real array
    axis : int or tuple of int, optional
        The last by default. With several, the operator is applied along each in turn, which gives
        the branch "+…+" of Eq. 48; only all the branches together recombine to `x`.

    Returns
    -------
    complex array

    Examples
    --------
    >>> analytic_signal([1.0, -1.0, 1.0, -1.0]).real  # the Nyquist term is kept once
    array([ 1., -1.,  1., -1.])
    """
    x, axes = signal_and_axes(x, axis)
    if is_complex(x):
        raise ValueError(
            "`x` is complex, and its analytic signal would lose the negative frequencies. "
            "Pass its real part, or call `hardy_projection` to drop them on purpose."
        )
    check_finite(x)
    for each in axes:
        x = add_hilbert(x, each, sign=1)
    return x


def analytic_weights(n_points: int, like: Array) -> Array:
    """Return the analytic signal's multiplier for the frequencies 0 to ``n_points // 2``.

    It is (1, 2, …, 2), ending in 1 at the Nyquist frequency of an even grid, with the backend,
    device and precision of `like`.
    """
    xp = array_namespace(like)
    frequency = xp.arange(n_points // 2 + 1, device=device(like))
    is_paired = (frequency > 0) & (2 * frequency < n_points)
    return 1 + xp.astype(is_paired, real_dtype(like))


def add_hilbert(x: Array, axis: int, *, sign: int) -> Array:
    """Apply I + iH (`sign` 1) or I − iH (`sign` -1) along `axis`, with no checks."""
    if is_numpy_array(x) and not is_complex(x):  # one pass over the result instead of three
        result = np.empty(x.shape, np.promote_types(x.dtype, np.complex64))
        result.real = x
        np.multiply(real_hilbert(x, axis), sign, out=result.imag)
        return result
    result = as_complex_array(_hilbert(x, axis))
    result *= sign * 1j
    result += x
    return result


def _hilbert(x: Array, axis: int) -> Array:
    if not is_complex(x):
        return real_hilbert(x, axis)
    xp = array_namespace(x)
    real = as_complex_array(real_hilbert(xp.real(x), axis))
    imaginary = as_complex_array(real_hilbert(xp.imag(x), axis))
    return real + 1j * imaginary


def _nonnegative_spectrum(x: Array, axis: int) -> Array:
    fft = fft_module(x)
    if is_complex(x):
        return slice_along(fft.fft(x, axis=axis), axis, 0, x.shape[axis] // 2 + 1)
    return fft.rfft(x, axis=axis)
