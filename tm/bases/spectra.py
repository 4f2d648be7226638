"""The level of a signal's spectrum near a damped mode, for noise that is not white."""

import math

import numpy as np

from hardy.arrays import fft_module

_LEAST_REACH = 12  # bins on each side
_WIDTHS = 4  # of the mode's own line, on each side


def periodogram(x: np.ndarray) -> np.ndarray:
    """Return the tapered periodogram along the last axis, whose mean is white noise's variance."""
    taper = np.hanning(x.shape[-1] + 2)[1:-1]
    return abs(fft_module(x).fft(x * taper)) ** 2 / np.sum(taper**2)


def level_around(power: np.ndarray, log_pole: complex, reach: int = _LEAST_REACH) -> np.ndarray:
    """Return the level of a `periodogram` near a mode: a median, which other lines do not move."""
    n_bins = power.shape[-1]
    center = round(log_pole.imag * n_bins / (2 * math.pi))
    reach = min(
        max(reach, round(_WIDTHS * abs(log_pole.real) * n_bins / (2 * math.pi))), n_bins // 2
    )
    near = power.take(np.arange(center - reach, center + reach + 1), axis=-1, mode="wrap")
    return np.median(near, axis=-1) / math.log(2)
