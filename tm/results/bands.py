"""Keeping or removing a band of frequencies."""

import math
from typing import Any

from hardy.arrays import Array, fft_module, is_complex
from tm.backends import namespace
from tm.bases.columns import sum_columns
from tm.results.expansion import Expansion

_ROUNDING = 1e-9  # of a rate that was measured from times


def checked_band(low: Any, high: Any, rate: float, *, is_signed: bool) -> tuple[float, float]:
    """Return the edges of a band as floats; None leaves it open on that side."""
    try:
        edges = float(-math.inf if low is None else low), float(math.inf if high is None else high)
    except (TypeError, ValueError):
        edges = math.nan, math.nan
    if not edges[0] <= edges[1]:
        raise ValueError(f"A band runs from `low` up to `high`; got {low!r} and {high!r}.")
    nyquist = rate / 2
    lowest = -nyquist if is_signed else 0
    slack = _ROUNDING * nyquist
    if edges[0] > nyquist + slack or edges[1] < lowest - slack:
        raise ValueError(
            f"The band from {edges[0]:g} to {edges[1]:g} holds none of the signal's frequencies. "
            f"Its sampling rate is {rate:.4g}, so they run from {lowest:.4g} to the Nyquist "
            f"frequency, {nyquist:.4g}. Dates give a rate per second; for another unit, pass "
            "`sampling_rate` when you make the fit."
        )
    return edges


def modes_in_band(expansion: Expansion, n_samples: int, low: float, high: float) -> Array:
    """Sum what the modes hold from `low` to `high` cycles per sample.

    A damped mode has one frequency, and is taken whole. The frequency of a rational mode sweeps,
    but their sum is periodic, so it is cut by its Fourier series with no ringing at the ends.
    """
    modes, weights = expansion.modes, expansion.weights
    xp = namespace(weights)

    def is_inside(frequency: Array) -> Array:
        return xp.astype((frequency >= low) & (frequency <= high), xp.float64)

    chosen = xp.ones(
        (weights.shape[0], 1, weights.shape[2]), dtype=xp.float64, device=weights.device
    )
    chosen[..., 0] = 0
    is_damped = xp.asarray(expansion.methods == "damped", device=weights.device)[:, None, None]
    if modes.n_modes and modes.damped is not None:
        frequency = modes.frequencies(range(1), n_samples).mT
        by_mode = xp.zeros_like(chosen)
        by_mode[..., 1::2] = is_inside(frequency if is_complex(weights) else abs(frequency))
        by_mode[..., 2::2] = is_inside(-frequency if is_complex(weights) else abs(frequency))
        chosen = xp.where(is_damped, by_mode, chosen)
    total = sum_columns(weights * chosen, modes, n_samples)

    fft, bins = fft_module(total), xp.arange(n_samples, dtype=xp.float64, device=total.device)
    if is_complex(total):
        signed = xp.where(bins > n_samples / 2, bins - n_samples, bins)
        filtered = fft.ifft(fft.fft(total) * is_inside(signed / n_samples))
    else:
        mask = is_inside(bins[: n_samples // 2 + 1] / n_samples)
        filtered = fft.irfft(fft.rfft(total) * mask, n=n_samples)
    return xp.where(is_damped, total, filtered)
