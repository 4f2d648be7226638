"""Choosing, among the ridges of all the windows, those that become parts in one round."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tm.separation.parts import Part, from_ridge
from tm.separation.ridges import SIGMAS, Ridge, beat_discount
from tm.separation.steps import listen

# Of the loudest amplitude in a round. Weaker ridges may be its leakage, and wait for the next.
_RANGE = 0.05
_RANGE_OF_FEW_FRAMES = 0.3
_RESOLUTION = 2.5  # radians per deviation of the window, within which two ridges are one
_TRUE_TO_LIFE = 0.8  # the least share of a new part that the residual must hold


class _Claim(NamedTuple):
    """A path through time and frequency that is spoken for until the next round."""

    ridge: Ridge
    width: float  # at least; the windows' resolution may make it more
    least_score: float  # of a ridge that may ignore it


def new_parts(
    ridges: Iterator[Ridge], parts: Sequence[Part], residual: np.ndarray, least_variance: float
) -> list[Part]:
    """Make parts of the ridges that do not meet a better one, and take them from the `residual`."""
    added: list[Part] = []
    claims: list[_Claim] = []
    tracks = {part: part.frequencies() for part in parts}
    loudest = 0.0

    def is_open(ridge: Ridge) -> bool:
        share = _RANGE if len(ridge.times) > 4 else _RANGE_OF_FEW_FRAMES
        if ridge.amplitudes.max() < share * loudest:
            return False
        for claim in claims:
            if (
                ridge.score < claim.least_score
                and (distances := _distances(ridge, claim.ridge)) is not None
            ):
                deviation = min(ridge.window, claim.ridge.window) / SIGMAS
                if distances.min() < max(_RESOLUTION / deviation, claim.width):
                    # What is no mere view of the claim waits, and keeps its place against lesser ones.
                    if (
                        claim.least_score == np.inf
                        and distances.mean() * deviation > 1.5
                        and len(ridge.times) > 8
                    ):
                        claims.append(_Claim(ridge, 0.0, ridge.score / 2))
                    return False
        return True

    for ridge in _best_first(ridges, is_open):
        if any(_is_shadow(ridge, part, tracks[part]) for part in parts):
            continue
        part = from_ridge(ridge, residual.dtype.kind == "f")
        if np.vdot(part.values, residual[part.span]).real < _TRUE_TO_LIFE * part.energy:
            continue
        residual[part.span] -= part.values
        sideband = listen(part, residual, least_variance, wary=True)
        added.append(part)
        claims.append(_Claim(ridge, 3.3 * sideband, np.inf))
        loudest = max(loudest, ridge.amplitudes.max())
    return added


def _best_first(ridges: Iterator[Ridge], is_open: Callable[[Ridge], bool]) -> Iterator[Ridge]:
    """Yield the open ridges by falling score after `beat_discount`, which is found as needed."""
    waiting: list[tuple[float, int, Ridge]] = []
    for index, ridge in enumerate(itertools.chain(ridges, [None])):
        while waiting and (ridge is None or -waiting[0][0] >= ridge.score):
            best = heapq.heappop(waiting)[2]
            if is_open(best):
                yield best
        if ridge is not None and is_open(ridge):
            score = ridge.score * beat_discount(ridge)
            heapq.heappush(waiting, (-score, index, ridge._replace(score=score)))


def _distances(first: Ridge, second: Ridge) -> np.ndarray | None:
    """Return how far apart in frequency two ridges are while both may last, or None if never."""
    start = max(first.start - first.hop, second.start - second.hop)
    stop = min(first.stop + first.hop, second.stop + second.hop)
    if start >= stop:
        return None
    times = np.arange(start, stop, min(first.hop, second.hop))
    one, other = (np.interp(times, each.times, each.frequencies) for each in (first, second))
    return abs(one - other)


def _is_shadow(ridge: Ridge, part: Part, frequencies: np.ndarray) -> bool:
    """Tell whether a ridge is only what a much stronger part leaves of itself."""
    if ridge.start >= part.stop or ridge.stop <= part.start:
        return False
    samples = ridge.times - part.start
    is_inside = (samples >= 0) & (samples < len(frequencies))
    samples = samples[is_inside]
    distances = abs(ridge.frequencies[is_inside] - frequencies[samples])
    is_faint = ridge.amplitudes[is_inside] < 0.1 * abs(part.envelope[samples])
    is_near = distances < _RESOLUTION * SIGMAS / ridge.window
    return 2 * np.count_nonzero(is_near & is_faint) > len(ridge.times)
