"""Cutting a record of several taps into free decays.

Any sum of damped sinusoids can be predicted from the samples before it, or from those after it,
whether it decays, grows or beats. A tap cannot, so the errors of prediction jump there.
"""

import numpy as np

from hardy.arrays import bridge_gaps
from tm.modal.sensors import resolution
from tm.results.prediction import Predictor

_ORDER = 32  # of a predictor, at most
_LEAST_SAMPLES = 96  # to learn one from
_COARSENING = 4  # between the time scales that are searched
_JUMP = 6  # times the root mean square of the errors before it
_RISE = 4  # samples that a jump may take
_N_FITS = 3
_ABOVE_QUIET = 3  # times the power of the quietest tenth, which holds the noise and any hum
_NEGLIGIBLE = 0.01  # of the information in the best decay
_KEPT = 0.8  # of the best decay's samples, after the gaps of the others are left out too


def free_decays(channels: np.ndarray, onset: int) -> list[range]:
    """Return the stretches before, between and after the taps.

    There are none if nothing seems to excite ``(n_channels, n_samples)`` after the sample `onset`.
    """
    if channels.shape[1] < _LEAST_SAMPLES:
        return []
    taps = _taps(_filled_and_scaled(channels))
    if not any(tap.stop > onset + 2 * _RISE for tap in taps):  # even an instant's tap has a margin
        return []
    starts = [0, *(tap.stop for tap in taps)]
    stops = [*(tap.start for tap in taps), channels.shape[1]]
    return [each for each in map(range, starts, stops) if each]


def _filled_and_scaled(channels: np.ndarray) -> np.ndarray:
    filled = channels.copy()
    for row in filled:
        bridge_gaps(row)
    filled -= filled.mean(axis=1, keepdims=True)
    return filled / np.maximum(abs(filled).max(axis=1, keepdims=True), 1e-300)


def _taps(channels: np.ndarray) -> list[range]:
    """Return the samples of each tap, in order, from the finest time scale that shows it.

    A slow mode changes little from one sample to the next, but the means of blocks show its tap.
    """
    taps: list[range] = []
    width = 1
    while channels.shape[1] >= _LEAST_SAMPLES:
        for found in _taps_at_one_scale(channels):
            tap = range(found.start * width, found.stop * width)
            if not any(tap.start < other.stop and other.start < tap.stop for other in taps):
                taps.append(tap)
        length = channels.shape[1] // _COARSENING * _COARSENING
        channels = channels[:, :length].reshape(len(channels), -1, _COARSENING).mean(axis=2)
        width *= _COARSENING
    return sorted(taps, key=lambda tap: tap.start)


def _taps_at_one_scale(channels: np.ndarray) -> list[range]:
    """Find where a tap begins by predicting forward, and where it ends by predicting backward."""
    begins = np.flatnonzero(np.any([_jumps(row) for row in channels], axis=0))
    if not begins.size:
        return []
    ends = np.flatnonzero(np.any([_jumps(row[::-1])[::-1] for row in channels], axis=0))
    times = np.union1d(begins, ends)
    groups = np.split(times, np.flatnonzero(np.diff(times) > 2 * _ORDER) + 1)
    return [
        range(max(group[0] - _RISE, 0), group[-1] + 1 + _RISE // 2)
        for group in groups
        if np.isin(group, begins).any()
    ]


def _jumps(channel: np.ndarray) -> np.ndarray:
    """Tell at which samples the error of prediction is far larger than those just before."""
    order = min(_ORDER, len(channel) // 12)
    floor, is_usual = resolution(channel), np.ones(len(channel), bool)
    for _ in range(_N_FITS):  # each leaves out the jumps that the last one found
        predictor = Predictor.learn(channel, order, 0, is_usual)
        errors = abs(np.convolve(channel, predictor.taps[::-1], "valid") - predictor.constant)
        typical = max(1.5 * np.median(errors), floor)
        before = np.convolve(errors**2, np.ones(order))[: len(errors) - _RISE]
        before = np.sqrt(before / np.minimum(np.arange(1, len(before) + 1), order))
        is_jump = np.zeros(len(channel), bool)
        is_jump[order + _RISE :] = errors[_RISE:] > _JUMP * np.maximum(before, typical)
        if not is_jump.any():
            break
        is_usual = np.convolve(is_jump, np.ones(order + _RISE))[: len(channel)] == 0
    return is_jump


def most_telling(decays: list[range], channels: np.ndarray) -> list[range]:
    """Choose decays, and a length to cut them to, for the most information on the poles.

    That is about the sum of each sample's power, less the noise's, times its squared age.
    """
    if not decays:
        return []
    is_known = ~np.isnan(channels).any(axis=0)
    channels = _filled_and_scaled(channels)
    totals = []
    powers = [_smoothed_power(channels[:, each.start : each.stop]) for each in decays]
    quiet = np.quantile(np.concatenate(powers, axis=1), 0.1, axis=1, keepdims=True)
    for power in powers:
        ringing = np.maximum(power - _ABOVE_QUIET * quiet, 1e-6 * power).sum(axis=0)
        totals.append(np.cumsum(ringing * np.arange(len(ringing)) ** 2.0))

    def information(length: int) -> np.ndarray:
        return np.array([total[length - 1] if length <= len(total) else 0 for total in totals])

    length = max({len(decay) for decay in decays}, key=lambda n: (information(n).sum(), n))
    scores, shared = information(length), np.ones(length, bool)
    chosen: list[range] = []
    for index in np.argsort(-scores):
        if scores[index] <= _NEGLIGIBLE * scores.max():
            break
        decay = decays[index][:length]
        both = shared & is_known[decay.start : decay.stop]
        if not chosen:
            least = _KEPT * both.sum()
        if both.sum() >= least:
            chosen.append(decay)
            shared = both
    return sorted(chosen, key=lambda decay: decay.start)


def _smoothed_power(rows: np.ndarray) -> np.ndarray:
    from scipy.ndimage import uniform_filter1d

    return uniform_filter1d(abs(rows - rows.mean(axis=1, keepdims=True)) ** 2, _ORDER)
