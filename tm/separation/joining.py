"""Making one part of several: pieces that follow each other, and parts that run together."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tm.separation.coupling import bandwidth, distances_between
from tm.separation.parts import Part, drawn
from tm.separation.smoothing import Law
from tm.separation.splines import Grid
from tm.separation.steps import power_of_two

_MIN_PIECE = 16


def join_pieces(parts: Sequence[Part], residual: np.ndarray) -> list[Part]:
    """Join each part to the one that best continues it, if the signal goes on between them."""
    parts = sorted(parts, key=lambda part: part.start)
    starts = np.array([part.start for part in parts])
    pairs = []
    for index, first in enumerate(parts):
        last = np.searchsorted(starts, first.stop + 2 * (first.stop - first.start))
        for second in parts[index + 1 : last]:
            mismatch = _mismatch(first, second)
            if mismatch < 1:
                pairs.append((mismatch, first, second))
    whole_of = {part: part for part in parts}  # what each piece has become
    continued, preceded = set(), set()
    for _, first, second in sorted(pairs, key=lambda pair: pair[0]):
        if first in continued or second in preceded:
            continue
        early, late = whole_of[first], whole_of[second]
        whole = _joined(early, late)
        gap = slice(early.stop, max(late.start, early.stop))
        own = slice(gap.start - whole.start, gap.stop - whole.start)
        bridge = whole.values[own]
        if gap.stop - gap.start > _MIN_PIECE and not _is_heard(
            bridge, whole.carrier[own], residual[gap]
        ):
            continue
        residual[early.span] += early.values
        residual[late.span] += late.values
        residual[whole.span] -= whole.values
        whole_of |= {piece: whole for piece, part in whole_of.items() if part in (early, late)}
        continued.add(first)
        preceded.add(second)
    return list(dict.fromkeys(whole_of.values()))


def _mismatch(first: Part, second: Part) -> float:
    """Return how badly two parts agree where they would meet; below one is well enough."""
    shorter = min(first.stop - first.start, second.stop - second.start)
    gap = second.start - first.stop
    if (
        second.stop <= first.stop
        or second.start <= first.start
        or not -shorter / 2 < gap < 2 * shorter
    ):
        return math.inf
    reach = max(gap / 2, min(first.window / 4, second.window / 4, shorter / 4))
    if abs(first.end_frequencies[1] - second.end_frequencies[0]) * reach > 40:
        return math.inf
    ahead, behind = first.envelope[-1], second.envelope[0]
    if not 0.3 < abs(behind / (ahead + 1e-300)) < 3.3:
        return math.inf
    times = (first.stop + second.start) / 2 + reach * np.array([-1, 0, 1])
    before, middle, after = (first.phase.at(times) - second.phase.at(times)).tolist()
    slip = (middle + math.pi * (1 + (ahead * behind < 0))) % (2 * math.pi) - math.pi
    return (
        ((after - before) / 5) ** 2 + ((after + before - 2 * middle) / 5) ** 2 + (slip / 2.2) ** 2
    )


def _joined(first: Part, second: Part) -> Part:
    """Fade from one part's curves to the other's, across their gap or their overlap."""
    middle = np.array([(first.stop + second.start) / 2])
    sign = np.sign(first.envelope[-1] * second.envelope[0]) or 1.0
    half_turn = math.pi * (sign < 0)
    difference = (first.phase.at(middle) - second.phase.at(middle))[0] - half_turn
    shift = 2 * math.pi * round(difference / (2 * math.pi)) + half_turn
    width = max(abs(second.start - first.stop), min(first.window, second.window) / 4)

    def fade(times: np.ndarray) -> np.ndarray:
        return np.sin(np.clip((times - middle) / width + 0.5, 0, 1) * math.pi / 2) ** 2

    def phase(times: np.ndarray) -> np.ndarray:
        early = first.phase.at(np.minimum(times, middle + width))
        late = second.phase.at(np.maximum(times, middle - width)) + shift
        return early + (late - early) * fade(times)

    def amplitude(times: np.ndarray) -> np.ndarray:
        early = first.amplitude.at(np.minimum(times, first.stop))
        late = sign * second.amplitude.at(np.maximum(times, second.start))
        return early + (late - early) * fade(times)

    spacing = min(
        curve.grid.spacing for part in (first, second) for curve in (part.amplitude, part.phase)
    )
    grid = Grid(first.start, second.stop, spacing)
    times = grid.probe_times()
    return drawn(
        grid, amplitude(times), phase(times), first.is_real, min(first.window, second.window)
    )


def _is_heard(bridge: np.ndarray, carrier: np.ndarray, residual: np.ndarray) -> bool:
    """Tell whether the residual has half the strength of a bridge, in any phase."""
    edges = np.linspace(0, len(bridge), 3, endpoint=False).astype(int)
    heard, expected = (
        abs(np.add.reduceat(each * carrier.conj(), edges)).sum() for each in (residual, bridge)
    )
    return bool(heard > expected / 2)


def merge_candidates(parts: Sequence[Part]) -> list[list[Part]]:
    """Return groups of parts that may be one, with the likeliest last.

    They run too close to tell apart, or their sum is steadier than chance would make it, as that
    of the lines of a vibrato is. Groups grow by joining the nearest parts first.
    """
    pairs = []
    for first, second, distances in distances_between(parts):
        distance, length = distances.mean(), len(distances)
        is_together = 2 * length > min(len(first.values), len(second.values))
        if is_together and (distance < 0.3 * abs(first.mean_frequency) or not first.is_real):
            is_unresolved = distance < 2 * (bandwidth(first) + bandwidth(second))
            pairs.append((distance, is_unresolved, first, second))
    pairs.sort(key=lambda pair: pair[0])
    tones = {part for part in parts if part.phase.law == Law(2)}
    of_tones = [pair for pair in pairs if tones.issuperset(pair[2:])]
    found = _grown_groups(pairs) | (_grown_groups(of_tones) if len(of_tones) < len(pairs) else {})
    return [
        sorted(group, key=parts.index)
        for group in sorted(found, key=found.__getitem__, reverse=True)
    ]


def _grown_groups(pairs: Sequence[tuple[float, bool, Part, Part]]) -> dict[frozenset[Part], float]:
    """Join the pairs in their order, and return the likely groups with a rank that is low if so."""
    group_of, found = {part: [part] for pair in pairs for part in pair[2:]}, {}
    for _, is_unresolved, first, second in pairs:
        if group_of[first] is not group_of[second]:
            group = group_of[first] + group_of[second]
            group_of |= dict.fromkeys(group, group)
            unsteadiness = _unsteadiness(group) if is_unresolved or len(group) > 2 else math.inf
            if is_unresolved or unsteadiness < 0.6:
                found[frozenset(group)] = min(unsteadiness, 1) / len(group)
    return found


def summed(
    parts: Sequence[Part], start: int, stop: int, term: Callable[[Part], np.ndarray]
) -> np.ndarray:
    total = np.zeros(stop - start, term(parts[0]).dtype)
    for part in parts:
        first, last = max(part.start, start), min(part.stop, stop)
        if first < last:
            total[first - start : last - start] += term(part)[
                first - part.start : last - part.start
            ]
    return total


def analytic(part: Part) -> np.ndarray:
    return part.envelope * part.carrier


def _unsteadiness(group: Sequence[Part]) -> float:
    """Return the size of the beats in a group's power, over that for unrelated parts."""
    span = min(part.start for part in group), max(part.stop for part in group)
    powers = summed(group, *span, lambda part: part.envelope**2)
    beats = abs(summed(group, *span, analytic)) ** 2 - powers
    expected = powers @ powers - sum(np.sum(part.envelope**4) for part in group)
    return beats @ beats / (expected + 1e-300)


def merged(group: Sequence[Part]) -> Part:
    """Return one part with the amplitude and the phase of a group's sum."""
    strongest = max(group, key=lambda part: part.energy)
    start, stop = min(part.start for part in group), max(part.stop for part in group)
    total = summed(group, start, stop, analytic)
    guide = np.arange(stop - start) * strongest.mean_frequency
    phases = np.unwrap(np.angle(total * np.exp(-1j * guide))) + guide
    means = sorted(part.mean_frequency for part in group)
    rate = max(np.diff(means).max(), *(bandwidth(part) for part in group))
    grid = Grid(start, stop, power_of_two(min(0.7 / rate, (stop - start) / 8)))
    samples = grid.probe_times() - start
    inside = samples.clip(0, stop - start - 1)
    slopes = np.where(samples < 0, phases[1] - phases[0], phases[-1] - phases[-2])
    return drawn(
        grid,
        abs(total[inside]),
        phases[inside] + slopes * (samples - inside),
        strongest.is_real,
        4 * grid.spacing,
    )
