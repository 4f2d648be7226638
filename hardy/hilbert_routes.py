"""Computing the Hilbert transform of a real array by the fastest route for its length."""

import functools

import numpy as np
from array_api_compat import is_numpy_array

from hardy.arrays import Array, fft_module, slice_along

_LONGEST_DENSE = 128  # up to here, one matrix product beats the two calls to the FFT
_LARGEST_QUICK_FACTOR = 113  # the FFT's cost grows with the prime factors of the length


def real_hilbert(x: Array, axis: int) -> Array:
    """Transform a real `x` along the nonnegative `axis`, with no checks."""
    n_points = x.shape[axis]
    if is_numpy_array(x):
        if n_points <= _LONGEST_DENSE:
            return (x.swapaxes(axis, -1) @ _matrix(n_points, x.dtype)).swapaxes(axis, -1)
        if _has_large_factor(n_points):
            return _by_padded_convolution(x, axis)
    # Two real transforms are half the work of the usual two complex ones.
    fft = fft_module(x)
    spectrum = fft.rfft(x, axis=axis)
    spectrum *= -1j
    # cuFFT does not promise to ignore the imaginary parts of the two unpaired frequencies.
    before = (slice(None),) * axis
    spectrum[(*before, 0, ...)] = 0
    if n_points % 2 == 0:
        spectrum[(*before, -1, ...)] = 0
    return fft.irfft(spectrum, n=n_points, axis=axis)


def _impulse_response(n_points: int) -> np.ndarray:
    """Return the transform of a unit sample at 0, from its closed form."""
    # The response is odd, and its second half would take tangents too near their pole.
    lags = np.arange(1, (n_points + 1) // 2)
    is_odd_lag = lags % 2 == 1
    if n_points % 2:
        tangent = np.tan(lags * (np.pi / (2 * n_points)))
        half = np.where(is_odd_lag, 1 / tangent, -tangent) / n_points
        return np.concatenate([[0], half, -half[::-1]])
    half = np.where(is_odd_lag, (2 / n_points) / np.tan(lags * (np.pi / n_points)), 0)
    return np.concatenate([[0], half, [0], -half[::-1]])


@functools.lru_cache(maxsize=32)
def _matrix(n_points: int, dtype: np.dtype) -> np.ndarray:
    index = np.arange(n_points)
    return _impulse_response(n_points)[index - index[:, None]].astype(dtype)


@functools.lru_cache(maxsize=256)
def _has_large_factor(n_points: int) -> bool:
    for factor in range(2, _LARGEST_QUICK_FACTOR + 1):
        while n_points % factor == 0:
            n_points //= factor
    return n_points > 1


def _by_padded_convolution(x: np.ndarray, axis: int) -> np.ndarray:
    """Convolve with the periodic impulse response, on a longer grid that the FFT likes."""
    fft, n_points = fft_module(x), x.shape[axis]
    n_padded = fft.next_fast_len(2 * n_points - 1, real=True)
    spectrum = fft.rfft(x, n=n_padded, axis=axis)
    multiplier = _padded_multiplier(n_points, n_padded, x.dtype)
    later_axes = tuple(range(1, x.ndim - axis))
    spectrum *= np.expand_dims(multiplier, later_axes)
    return slice_along(fft.irfft(spectrum, n=n_padded, axis=axis), axis, 0, n_points)


@functools.lru_cache(maxsize=2)  # each holds twice the memory of its signal
def _padded_multiplier(n_points: int, n_padded: int, dtype: np.dtype) -> np.ndarray:
    response = _impulse_response(n_points)
    padded = np.zeros(n_padded, dtype)
    padded[:n_points] = response
    padded[1 - n_points :] = response[1:]
    return fft_module(padded).rfft(padded)
