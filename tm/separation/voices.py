"""Gathering the parts of a signal into components: one that pauses and resumes is still one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tm.separation.curves import Curve
from tm.separation.parts import Part

_CANDIDATES = 8  # successors of a part that are considered


class Piece(NamedTuple):
    """The two curves of a part, without its samples."""

    amplitude: Curve
    phase: Curve


class _Link(NamedTuple):
    rank: float  # the lowest is taken first
    mismatch: float  # below one if the two may be one oscillation
    first: Part
    second: Part


def as_voices(parts: Sequence[Part], most: int, *, is_count_given: bool) -> list[list[Piece]]:
    """Chain parts that follow one another, and return the `most` strongest by rising frequency.

    If the count is given, even parts that do not match are chained while there are too many.
    """
    chain_of = {part: [part] for part in parts}
    n_chains = len(parts)
    for _, mismatch, first, second in _links(parts):
        early, late = chain_of[first], chain_of[second]
        is_wanted = mismatch < 1 or (is_count_given and n_chains > most)
        if is_wanted and early[-1] is first and late[0] is second:
            early += late
            chain_of |= dict.fromkeys(late, early)
            n_chains -= 1
    chains = [chain for part, chain in chain_of.items() if chain[0] is part]
    chains.sort(key=lambda chain: -sum(part.energy for part in chain))
    chains = sorted(chains[:most], key=_mean_frequency)
    return [[Piece(part.amplitude, part.phase) for part in chain] for chain in chains]


def _links(parts: Sequence[Part]) -> list[_Link]:
    """Return the ways in which one part may go on as a later one, best first."""
    if len(parts) < 2:
        return []
    starts, stops = np.array([(part.start, part.stop) for part in parts]).T
    lengths = stops - starts
    frequencies = [part.frequencies() for part in parts]
    firsts, lasts = np.array([(each[0], each[-1]) for each in frequencies]).T
    # At its very end a part's frequency is least certain, so that a little inside counts too.
    early, late = np.array([each[[len(each) // 4, -len(each) // 4]] for each in frequencies]).T
    sweeps = np.array([np.ptp(each) for each in frequencies])
    slopes = 2 * (late - early) / lengths
    links = []
    for index, part in enumerate(parts):
        shorter, gaps = np.minimum(lengths, lengths[index]), starts - stops[index]
        # In a pause the frequency may have moved about as it did before and after.
        sweep = np.maximum(sweeps, sweeps[index])
        moved = sweep * np.minimum(0.25 + 2 * abs(gaps) / np.maximum(lengths, lengths[index]), 1)
        steps = np.minimum(abs(firsts - lasts[index]), abs(early - late[index]))
        mismatches = steps / (2 * math.pi / shorter + moved)
        # Of two that match, the sooner comes first.
        has_lost_its_course = (gaps > 2 * shorter) & (sweep * shorter > 20)
        wait = 0.5 * abs(gaps) / (abs(gaps) + shorter)
        mismatches += np.where(has_lost_its_course, wait + 0.4, wait)
        mismatches[gaps < -shorter / 4] = np.inf
        # Where a click has cut two parts as they cross, only their courses tell which is which.
        expected = late[index] + slopes[index] * (gaps + (lengths[index] + lengths) / 4)
        swerves = abs(early - expected) + abs(slopes - slopes[index]) * shorter / 2
        ranks = mismatches + 2 * np.minimum(swerves / (2 * math.pi / shorter + sweep), 1)
        best = np.argsort(mismatches)[:_CANDIDATES]
        links += [
            _Link(ranks[other], mismatches[other], part, parts[other])
            for other in best
            if mismatches[other] < np.inf
        ]
    return sorted(links, key=lambda link: (link.mismatch >= 1, link.rank))


def _mean_frequency(chain: Sequence[Part]) -> float:
    moments = sum(part.envelope**2 @ part.frequencies() for part in chain)
    return moments / sum(part.envelope @ part.envelope for part in chain)
