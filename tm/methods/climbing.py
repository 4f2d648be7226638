"""Climbing the peaks of the pole search in turn, for NumPy arrays, compiled by Numba.

Each peak is given up as soon as it cannot win. The steps are those of `pole_step`, which the other
backends take for many peaks at once.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from tm.bases.loops import compiled, derivatives, fill_powers, vectorized
from tm.bases.series import OFF_ORIGIN
from tm.methods.pole_grid import GRID_SHARE, Rings
from tm.methods.pole_step import MAX_STEPS, newton_step, ratios_of_many, ratios_of_one

for _shared in newton_step, ratios_of_many, ratios_of_one:
    register_jitable(_shared)

_MAX_PEAKS = 64
_SAME_PEAK = 0.3  # a start with |b_a(start)| below this leads to the summit a again
_CONVERGED = 1e-8  # a squared step; after it, the energy is short by about the square of this
_TIE = 1e-8  # summits this near in energy are climbed once more before they are ranked
_FLAT = 0.02  # with less curvature than this, a step does not foretell the summit
_RIDGE = 0.1  # a summit that curves less than this one way may have rivals that the grid hides
_RIDGE_STEPS = 400
_STRETCH = 128  # points of the grid that are passed over at once if none is high


class _Landscape(NamedTuple):
    """The energy that a pole captures from one group of series."""

    taylor: np.ndarray  # (n_channels, length)
    energy: float  # of the series
    powers: np.ndarray  # room for those of a point


class _Summit(NamedTuple):
    """Where a climb ended."""

    pole: complex
    captured: float
    curvature: float


@vectorized
def weighted(taylor: np.ndarray, weights: np.ndarray, n_angles: int) -> np.ndarray:
    """Return the series times a tier's weights, padded for its FFT, in single precision."""
    n_groups, n_channels, _ = taylor.shape
    padded = np.zeros((n_groups, n_channels, len(weights), n_angles), np.complex64)
    for group in range(n_groups):
        for channel in range(n_channels):
            single = taylor[group, channel, : weights.shape[1]].astype(np.complex64)
            for ring in range(len(weights)):
                row, own = padded[group, channel, ring], weights[ring]
                for m in range(len(single)):
                    row[m] = single[m] * own[m]
    return padded


@vectorized
def write_heights(values: np.ndarray, heights: np.ndarray, first: int) -> int:
    """Write the norms over the channels of a tier's FFTs from `first` on, and return their end."""
    n_groups, n_channels, n_rings, n_angles = values.shape
    stop = first + n_rings * n_angles
    for group in range(n_groups):
        row = heights[group, first:stop]
        row[:] = 0
        for channel in range(n_channels):
            own = values[group, channel].ravel()
            for index in range(len(row)):
                row[index] += own[index].real * own[index].real + own[index].imag * own[index].imag
        for index in range(len(row)):
            row[index] = np.sqrt(row[index])
    return stop


@compiled
def highest_summits(
    taylor: np.ndarray, energies: np.ndarray, heights: np.ndarray, rings: Rings
) -> tuple[np.ndarray, list[int]]:
    """Return each group's best pole ``(n_groups, 1)``, and the groups where it lies on a ridge."""
    poles, on_ridges = np.empty((len(taylor), 1), np.complex128), []
    powers = np.empty(taylor.shape[2], np.complex128)
    crests, starts = np.empty(_MAX_PEAKS + 1), np.empty(_MAX_PEAKS + 1, np.complex128)
    for group in range(len(taylor)):
        count = _find_peaks(heights[group], rings, crests, starts)
        landscape = _Landscape(taylor[group], energies[group], powers)
        best = _highest_summit(landscape, crests[:count], starts, rings.share)
        poles[group, 0] = best.pole
        if best.curvature <= _RIDGE:
            on_ridges.append(group)
    return poles, on_ridges


@compiled
def highest_on_ridge(taylor: np.ndarray, energy: float, starts: np.ndarray) -> complex:
    """Climb one group's landscape from each of the `starts`, to the very top, and keep the best."""
    landscape = _Landscape(taylor, energy, np.empty(taylor.shape[1], np.complex128))
    best = _Summit(0j, -1.0, 1.0)
    for start in starts:
        summit = _polished(landscape, _climb(landscape, start, 0.0, np.int64(_RIDGE_STEPS)))
        if summit.captured > best.captured:
            best = summit
    return best.pole


@compiled
def _find_peaks(heights: np.ndarray, rings: Rings, crests: np.ndarray, starts: np.ndarray) -> int:
    """Write the heights and the places of the highest peaks, in order, and return their number.

    A peak is the crest of the parabola through a point and its lower neighbors on the ring.
    """
    ranks = heights.view(np.int32)  # ordered as the heights are, and quicker to compare
    tops = np.empty((len(ranks) + _STRETCH - 1) // _STRETCH, np.int32)
    for stretch in range(len(tops)):
        tops[stretch] = _largest(ranks[stretch * _STRETCH : (stretch + 1) * _STRETCH])
    top_heights = tops.view(np.float32)
    least, count, ring = math.sqrt(GRID_SHARE) * top_heights.max(), 0, 0
    for stretch in range(len(tops)):
        if top_heights[stretch] < least:
            continue
        for index in range(stretch * _STRETCH, min((stretch + 1) * _STRETCH, len(heights))):
            own = float(heights[index])
            if own < least:
                continue
            while index >= rings.firsts[ring] + rings.sizes[ring]:
                ring += 1
            first, size = rings.firsts[ring], rings.sizes[ring]
            before = float(heights[index - 1 if index > first else first + size - 1])
            after = float(heights[index + 1 if index + 1 < first + size else first])
            if own < max(before, after):
                continue
            offset = (after - before) / (2 * (2 * own - after - before) + 1e-30)
            crest, place = own + (after - before) * offset / 4, count
            while place and crests[place - 1] < crest:
                crests[place], starts[place] = crests[place - 1], starts[place - 1]
                place -= 1
            turn = cmath.rect(1.0, -2 * math.pi * (index - first + offset) / size)
            crests[place], starts[place] = crest, rings.starts[ring] * turn
            count = min(count + 1, _MAX_PEAKS)
    return count


@compiled
def _largest(values: np.ndarray) -> int:
    largest = np.int32(0)
    for index in range(len(values)):  # an index gets vector instructions, and an iterator none
        largest = max(largest, values[index])
    return int(largest)


@compiled
def _highest_summit(
    landscape: _Landscape, crests: np.ndarray, starts: np.ndarray, ring_share: float
) -> _Summit:
    """Climb the peaks, highest first, until no other can win. Summits overwrite the `starts`."""
    best, n_climbed = _Summit(0j, -1.0, 1.0), 0
    for rank in range(len(crests)):
        if crests[rank] ** 2 <= ring_share * best.captured:
            break
        if _is_near_any(starts[rank], starts[:n_climbed]):
            continue
        summit = _climb(landscape, starts[rank], best.captured, np.int64(MAX_STEPS))
        starts[n_climbed] = summit.pole
        n_climbed += 1
        is_tied = abs(summit.captured - best.captured) < _TIE * best.captured
        if is_tied and abs(summit.pole - best.pole) > 1e-6:
            best, summit = _polished(landscape, best), _polished(landscape, summit)
        if summit.captured > best.captured:
            best = summit
    return best


@compiled
def _is_near_any(start: complex, summits: np.ndarray) -> bool:
    """Tell whether `start` lies on the peak of one of the `summits`."""
    for each in summits:
        if abs(start - each) < _SAME_PEAK * abs(1 - start.conjugate() * each):
            return True
    return False


@compiled
def _polished(landscape: _Landscape, summit: _Summit) -> _Summit:
    """Climb a summit once more, so that its energy is exact enough to rank a near tie."""
    again = _climb(landscape, summit.pole, 0.0, np.int64(MAX_STEPS))
    return _Summit(again.pole, again.captured, summit.curvature)


@compiled
def _climb(landscape: _Landscape, pole: complex, to_beat: float, n_steps: int) -> _Summit:
    """Go up from `pole` to its summit, or until that is sure to capture less than `to_beat`."""
    taylor, energy, room = landscape
    was_short = False
    for _ in range(n_steps):
        point = pole + OFF_ORIGIN
        powers = room[: fill_powers(point, room)]
        if len(taylor) == 1:
            ratios = ratios_of_one(*derivatives(taylor[0], powers))
        else:
            squared = with_first = with_second = first_squared = 0j
            for channel in range(len(taylor)):
                value, first, second = derivatives(taylor[channel], powers)
                squared += value.conjugate() * value
                with_first += value.conjugate() * first
                with_second += value.conjugate() * second
                first_squared += first.conjugate() * first
            ratios = ratios_of_many((squared, with_first, with_second), first_squared)
        step = newton_step(point, ratios, np)
        pole, length = step.pole, step.length

        # The less this mode leaves behind, the more an error in its pole would show.
        left_behind = abs(energy - step.captured)
        is_short = length**2 * energy <= _CONVERGED * left_behind or length < 1e-15
        if step.curvature > _FLAT:
            # The summit is below what the step expects, with a margin for its third order.
            is_over = is_short or step.captured * math.exp(1.5 * step.gain + length**3) < to_beat
        else:
            # On a ridge, a short step across it comes before each long step along it.
            is_over = is_short and was_short
        if is_over:
            return _Summit(pole, step.captured * (1 + step.gain), step.curvature)
        was_short = is_short
    # The last step may have left the ridge, so report the point before it.
    return _Summit(point, step.captured, 0.0)
