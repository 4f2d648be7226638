"""Long signals: the search runs in segments, whose parts are then joined and fitted whole.

So the time grows in proportion to the length, and each stretch gets its own other starts.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardy.arguments import Progress
from tm.bases.spectra import periodogram
from tm.methods.progress import silent, within
from tm.separation.joining import join_pieces
from tm.separation.mixture import Mixture
from tm.separation.parts import Part
from tm.separation.search import find_parts
from tm.separation.splines import Grid, power_of_two

_SHORTEST = 8192
_SHORTEST_PIECE = 8
_CYCLES = 128  # of the signal's typical oscillation, in a segment
_FEW_CYCLES = 12  # a part that is this slow in a segment is left to the whole signal
# The samples that may be refitted before other starts are given up.
_EFFORT = 2_500_000
_EFFORT_IN_A_SEGMENT = 1_500_000


def describe(
    x: np.ndarray, windows: Sequence[int], least_variance: float, progress: Progress
) -> Mixture:
    """Find the parts of a signal of any length, whose mean is zero and whose peak is near one."""
    length = _segment_length(x, windows)
    if len(x) < 2 * length:
        return find_parts(Mixture(x, windows, least_variance), _EFFORT, progress)
    starts = range(0, len(x) - length // 2, length)
    own_windows = [window for window in windows if window <= length]
    pieces: list[Part] = []
    rigid: list[Part] = []  # of the segment before, which are sure enough to start from
    for index, (start, stop) in enumerate(zip(starts, [*starts[1:], len(x)], strict=True)):
        # A margin on each side keeps a crossing at the border from being seen by halves.
        first = max(start - length // 4, 0)
        segment = x[first : stop + length // 4]
        mixture = Mixture(segment - segment.mean(), own_windows, least_variance)
        seeds = [_delayed(part, -first) for part in _cut(rigid, first, len(x))]
        mixture = find_parts(mixture.with_parts([], seeds), _EFFORT_IN_A_SEGMENT, silent)
        slowest = 2 * math.pi * _FEW_CYCLES / length
        found = [
            _delayed(part, first) for part in mixture.parts if abs(part.mean_frequency) > slowest
        ]
        pieces += _cut(found, start, stop)
        rigid = [part for part in found if not part.phase.cutoff and part.start < first + length]
        progress(index + 1, 3 * len(starts) // 2 + 1)

    whole = Mixture(x, windows, least_variance).with_parts([], pieces)
    whole.parts = join_pieces(whole.parts, whole.residual)
    del pieces
    whole.settle(whole.parts, wary=False, n_sweeps=2)
    # What is left to find is too slow, or too faint, to have shown in a segment.
    whole.windows = [window for window in windows if 4 * window >= length]
    if whole.windows:
        whole.discover(whole.windows, 2, within(progress, 5, 6, 6), n_sweeps=1)
    whole.release_trend(n_sweeps=1)
    return whole


def _segment_length(x: np.ndarray, windows: Sequence[int]) -> int:
    """Return a power of two with room for the shortest window, and for many of the fast cycles."""
    if len(x) < 2 * _SHORTEST:
        return _SHORTEST
    power = periodogram(x)
    frequencies = abs(np.fft.fftfreq(len(x)))
    # Weighing by frequency keeps a drift from counting, and the cut keeps white noise from it.
    weights = np.where(power > 30 * np.median(power), power * frequencies, 0)
    typical = weights @ frequencies / weights.sum() if weights.any() else 0.5
    return max(_SHORTEST, 4 * windows[0], power_of_two(min(2 * _CYCLES / typical, len(x))))


def _cut(parts: Sequence[Part], start: int, stop: int) -> list[Part]:
    """Return what the parts have between these samples."""
    spans = [(part, max(part.start, start), min(part.stop, stop)) for part in parts]
    return [part.on(low, high) for part, low, high in spans if high - low >= _SHORTEST_PIECE]


def _delayed(part: Part, delay: int) -> Part:
    """Move a part in time, by a multiple of its knots' spacing."""
    curves = [
        replace(curve, grid=Grid(part.start + delay, part.stop + delay, curve.grid.spacing))
        for curve in (part.amplitude, part.phase)
    ]
    return part.with_curves(*curves)
