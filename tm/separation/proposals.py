"""Choosing, among the ridges of all the windows, those that become parts in one round."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hardy.arrays import is_complex
from tm.separation.listening import listen
from tm.separation.parts import Part, drawn
from tm.separation.ridges import Ridge
from tm.separation.splines import Grid

# Of the loudest amplitude nearby. Weaker ridges may be its leakage, and wait for the next round.
_RANGE = 0.05
_RANGE_OF_FEW_FRAMES = 0.3
_SCORE_RANGE = 0.02  # of the best; most ridges below it are scraps, which take time to refuse
_RESOLUTION = 2.5  # radians per deviation of the window, within which two ridges are one
_TRUE_TO_LIFE = 0.8  # the least share of a new part that the residual must hold
_SHADOW = 0.1  # of a part's amplitude
# A click leaves a scrap at every frequency, so the ridges that a round looks at are counted.
_LEAST_LOOKS = 128
_SAMPLES_PER_LOOK = 32
_CELL = 4096  # samples, by which claims are looked up


class _Claim(NamedTuple):
    """A path through time and frequency that is spoken for until the next round."""

    ridge: Ridge
    width: float = 0.0  # at least; the windows' resolution may make it more
    least_score: float = math.inf  # of a ridge that may ignore it


class _Claims:
    """The claims of one round."""

    def __init__(self) -> None:
        self.by_cell: dict[int, dict[int, _Claim]] = defaultdict(dict)
        self.top_score = 0.0  # of the ridges that became parts

    def add(self, claim: _Claim) -> None:
        for cell in _cells(claim.ridge):
            self.by_cell[cell][id(claim)] = claim

    def allow(self, ridge: Ridge) -> bool:
        """Tell whether a ridge may become a part now."""
        near = {key: claim for cell in _cells(ridge) for key, claim in self.by_cell[cell].items()}
        share = _RANGE if len(ridge.times) > 4 else _RANGE_OF_FEW_FRAMES
        for claim in near.values():
            is_part = claim.least_score == math.inf
            if is_part and ridge.loudness < share * claim.ridge.loudness:
                return False
            distances = _distances(ridge, claim.ridge) if ridge.score < claim.least_score else None
            deviation = min(ridge.deviation, claim.ridge.deviation)
            if distances is None or distances.min() > max(_RESOLUTION / deviation, claim.width):
                continue
            # What is no mere view of that part waits, and keeps its place against lesser ridges.
            if (
                is_part
                and len(ridge.times) > 8
                and distances.sum() * deviation > 1.5 * len(distances)
            ):
                self.add(_Claim(ridge, least_score=ridge.score / 2))
            return False
        return True


def new_parts(
    ridges: Iterator[Ridge], parts: Sequence[Part], residual: np.ndarray, least_variance: float
) -> list[Part]:
    """Make parts of the ridges that do not meet a better one, and take them from the `residual`."""
    added, claims = [], _Claims()
    starts, stops = np.reshape([(part.start, part.stop) for part in parts], (-1, 2)).T
    for ridge in _best_first(ridges, claims, _LEAST_LOOKS + len(residual) // _SAMPLES_PER_LOOK):
        overlapping = np.flatnonzero((starts < ridge.stop) & (stops > ridge.start))
        if any(_is_shadow(ridge, parts[index]) for index in overlapping.tolist()):
            continue
        part = _as_part(ridge, is_real=not is_complex(residual))
        if np.vdot(part.values, residual[part.span]).real < _TRUE_TO_LIFE * part.energy:
            continue
        residual[part.span] -= part.values
        sideband = listen(part, residual, least_variance, wary=True)
        claims.add(_Claim(ridge, width=3.3 * sideband))  # its own sidebands, to the third order
        added.append(part)
        claims.top_score = max(claims.top_score, ridge.score)
    return added


def _best_first(ridges: Iterator[Ridge], claims: _Claims, most: int) -> Iterator[Ridge]:
    """Yield the allowed ridges by falling score after their discount, which is found as needed."""
    waiting: list[tuple[float, int, Ridge]] = []

    def those_above(score: float) -> Iterator[Ridge]:
        while waiting and -waiting[0][0] >= score:
            *_, best = heapq.heappop(waiting)
            if claims.allow(best):
                yield best

    for index, ridge in enumerate(itertools.islice(ridges, most)):
        yield from those_above(ridge.score)
        if ridge.score < _SCORE_RANGE * claims.top_score:
            break
        if claims.allow(ridge):
            score = ridge.score * ridge.beat_discount()
            heapq.heappush(waiting, (-score, index, ridge._replace(score=score)))
    yield from those_above(0)


def _as_part(ridge: Ridge, *, is_real: bool) -> Part:
    """Draw the curves through the frames of a ridge, and a little past its ends."""
    grid = Grid(ridge.start, ridge.stop, ridge.hop)
    times = grid.probe_times()
    nearest = ((times - ridge.times[0]) // ridge.hop).clip(0, len(ridge.times) - 1)
    past = times - ridge.times[nearest]
    turned = past * (ridge.frequencies[nearest] + past * ridge.chirps()[nearest] / 2)
    phases = ridge.phases()[nearest] + turned
    return drawn(grid, ridge.amplitudes()[nearest], phases, is_real, ridge.window)


def _cells(ridge: Ridge) -> range:
    return range((ridge.start - ridge.hop) // _CELL, (ridge.stop + ridge.hop) // _CELL + 1)


def _distances(first: Ridge, second: Ridge) -> np.ndarray | None:
    """Return how far apart in frequency two ridges are while both may last, or None if never."""
    start = max(first.start - first.hop, second.start - second.hop)
    stop = min(first.stop + first.hop, second.stop + second.hop)
    if start >= stop:
        return None
    times = np.arange(start, stop, min(first.hop, second.hop))
    own = np.interp(times, first.times, first.frequencies)
    return abs(own - np.interp(times, second.times, second.frequencies))


def _is_shadow(ridge: Ridge, part: Part) -> bool:
    """Tell whether a ridge is only what a much stronger part leaves of itself."""
    is_inside = (ridge.times >= part.start) & (ridge.times < part.stop)
    samples = ridge.times[is_inside] - part.start
    distances = abs(ridge.frequencies[is_inside] - part.frequencies()[samples])
    is_faint = ridge.amplitudes()[is_inside] < _SHADOW * abs(part.envelope[samples])
    is_near = distances < _RESOLUTION / ridge.deviation
    return 2 * int(np.count_nonzero(is_near & is_faint)) > len(ridge.times)
