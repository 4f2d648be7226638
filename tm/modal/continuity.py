"""Telling taps from other faults, by fitting a table's resonances to each decay alone.

A tap changes their amplitudes and nothing else. A spike or a heartbeat leaves them ringing as they
were, and an overloaded sensor adds frequencies of its own.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tm.bases.modes import log_peak
from tm.modal.table import Resonances

_SIGNIFICANT = 5  # standard errors
_MOST_MODES = 8  # that are fitted to a decay to follow the sharpest; the others count as noise
_LOUDER = 1.5  # times the noise


class _Fit(NamedTuple):
    """The first mode at the sample `start`, and the noise; each array is ``(n_channels,)``."""

    start: int
    amplitude: np.ndarray
    error: np.ndarray
    noise: np.ndarray


def is_tapped(table: Resonances, channels: np.ndarray, decays: list[range]) -> bool:
    """Tell whether the sharpest decaying resonance may change from one decay to the next."""
    if not len(table):
        return False
    is_steady = abs(table.decay_rate) < _SIGNIFICANT * table.decay_rate_error  # as hum is
    exponents = exponents_of(table)[np.lexsort([table.frequency_error, is_steady])[:_MOST_MODES]]
    fits = _fits(exponents, channels, decays)
    for before, after in pairwise(fits):
        factor = np.exp(exponents[0] * (after.start - before.start))
        error = np.hypot(after.error, abs(factor) * before.error)
        if np.any(abs(after.amplitude - factor * before.amplitude) > _SIGNIFICANT * error):
            return True
    return len(fits) == 1 and fits[0].start > 0  # too little came before it to tell


def fits_every_decay(table: Resonances, channels: np.ndarray, decays: list[range]) -> bool:
    """Tell whether the resonances leave only the table's own noise in each of the decays."""
    allowed = _LOUDER * np.ravel(table.noise_level)
    return all((fit.noise <= allowed).all() for fit in _fits(exponents_of(table), channels, decays))


def exponents_of(table: Resonances) -> np.ndarray:
    """Return the logarithm of each resonance's factor per sample."""
    return (2j * np.pi * table.frequency - table.decay_rate) / table.sampling_rate


def line_and_modes(exponents: np.ndarray, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return columns to fit `rows` at some `times`: a constant, a slope, and the modes."""
    modes = np.exp(times[:, None] * exponents - log_peak(exponents, rows.shape[1]))
    if not np.iscomplexobj(rows):
        modes = modes.view(float)  # the cosine and the sine of each
    return np.column_stack([np.ones(len(times)), times / rows.shape[1], modes])


def _fits(exponents: np.ndarray, channels: np.ndarray, decays: list[range]) -> list[_Fit]:
    """Fit the modes to each decay that is long enough."""
    fits = []
    for decay in decays:
        rows = channels[:, decay.start : decay.stop]
        times = np.flatnonzero(~np.isnan(rows).any(axis=0))
        columns, samples = line_and_modes(exponents, rows, times), rows[:, times].T
        if len(times) < 2 * columns.shape[1]:
            continue
        samples = samples - samples[0]  # so that a constant channel is fitted exactly
        solver = np.linalg.pinv(columns)
        noise = np.hypot.reduce(abs(samples - columns @ (solver @ samples))) / np.sqrt(len(times))
        first = solver[2] if np.iscomplexobj(rows) else solver[2] - 1j * solver[3]
        first = first * np.exp(-log_peak(exponents[:1], len(decay)))
        fits.append(_Fit(decay.start, first @ samples, noise * np.linalg.norm(first), noise))
    return fits
