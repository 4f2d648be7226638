"""Making one part of several that run side by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tm.separation.coupling import distances_between
from tm.separation.laws import Law
from tm.separation.parts import Part, drawn, summed
from tm.separation.splines import Grid, power_of_two

_REACH = 0.3  # of a real part's frequency; further out, another would be a harmonic
_STEADY = 0.6  # of the beats that unrelated parts would have
_MAX_GROUP = 48


class _Pair(NamedTuple):
    distance: float
    is_unresolved: bool
    parts: tuple[Part, Part]


def merge_candidates(parts: Sequence[Part]) -> list[list[Part]]:
    """Return groups of parts that may be one, with the likeliest last.

    They run too close to tell apart, or their sum is steadier than chance would make it, as that
    of the lines of a vibrato is.
    """
    pairs = []
    for first, second, distances in distances_between(parts):
        distance = distances.mean()
        is_together = 2 * len(distances) > min(len(first.values), len(second.values))
        if is_together and (distance < _REACH * first.mean_frequency or not first.is_real):
            is_patch = 8 * len(distances) < max(len(first.values), len(second.values))
            is_unresolved = (distances.min() if is_patch else distance) < 2 * (
                first.bandwidth + second.bandwidth
            )
            pairs.append(_Pair(distance, is_unresolved, (first, second)))
    pairs.sort(key=lambda pair: pair.distance)
    ranks = _grown_groups(pairs)
    of_tones = [pair for pair in pairs if all(part.phase.law == Law(2) for part in pair.parts)]
    if len(of_tones) < len(pairs):  # another part may run between the lines of a vibrato
        ranks |= _grown_groups(of_tones)
    return [list(group) for group in sorted(ranks, key=ranks.__getitem__, reverse=True)]


def _grown_groups(pairs: Sequence[_Pair]) -> dict[tuple[Part, ...], float]:
    """Join the pairs in their order, and rank the likely groups that arise; low is likely."""
    group_of: dict[Part, tuple[Part, ...]] = {
        part: (part,) for pair in pairs for part in pair.parts
    }
    ranks = {}
    for pair in pairs:
        first, second = (group_of[part] for part in pair.parts)
        if first is second or len(first) + len(second) > _MAX_GROUP:
            continue
        group = tuple(sorted(first + second, key=lambda part: part.mean_frequency))
        group_of |= dict.fromkeys(group, group)
        beats = _beats(group) if pair.is_unresolved or len(group) > 2 else math.inf
        energies = [part.energy for part in group]
        is_led = max(energies) > 0.7 * sum(energies)  # the others may be what one part leaves
        if beats < _STEADY or (pair.is_unresolved and is_led):
            ranks[group] = min(beats, 1) / len(group)
    return ranks


def _beats(group: Sequence[Part]) -> float:
    """Return the size of the beats in a group's power, over that for unrelated parts."""
    start, stop = min(part.start for part in group), max(part.stop for part in group)
    powers = summed(group, start, stop, lambda part: part.envelope**2).real
    beats = abs(summed(group, start, stop)) ** 2 - powers
    expected = powers @ powers - sum(np.sum(np.square(part.envelope**2)) for part in group)
    return beats @ beats / (abs(expected) + 1e-300)


def merged(group: Sequence[Part]) -> Part:
    """Return one part with the amplitude and the phase of the sum of parts, by rising frequency."""
    strongest = max(group, key=lambda part: part.energy)
    start, stop = min(part.start for part in group), max(part.stop for part in group)
    total, length = summed(group, start, stop), stop - start
    guide = np.arange(length) * strongest.mean_frequency
    phases = np.unwrap(np.angle(total * np.exp(-1j * guide))) + guide

    widest_gap = np.diff([part.mean_frequency for part in group]).max()
    rate = max(widest_gap, *(part.bandwidth for part in group))
    grid = Grid(start, stop, power_of_two(min(0.7 / rate, length / 8)))
    samples = grid.probe_times() - start
    inside = samples.clip(0, length - 1)
    slopes = np.where(samples < 0, phases[1] - phases[0], phases[-1] - phases[-2])
    phases = phases[inside] + slopes * (samples - inside)
    return drawn(grid, abs(total[inside]), phases, strongest.is_real, 4 * grid.spacing)
