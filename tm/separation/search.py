"""The search for the briefest description of a signal as parts.

A first answer can be wrong in two ways that no small step mends: one oscillation may be shared
among several parts, and one part may hold several oscillations. Where either looks likely, another
start is fitted, and kept if it describes the signal more briefly.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hardy.arguments import Progress
from tm.methods.progress import silent, within
from tm.separation import repairs
from tm.separation.coupling import neighbors
from tm.separation.merging import merge_candidates, merged
from tm.separation.mixture import Mixture
from tm.separation.parts import Part

_ROUNDS = 8
_REPAIR_ROUNDS = 3
_MAX_REPAIRS = 9
_MAX_CLUSTER = 6  # more parts around one are a texture, as of speech, and no tangle
_MAX_COMBS = 4
_MAX_FAILED_MERGES = 3
_OF_MERGES = 3  # times the effort of the other starts
_OF_A_PLACE = 40  # about what a part costs, and the trend does not, for its place and its phase
_MARGIN = 10  # twice the nats, within which fewer parts are preferred
_FAINT = 0.05  # of a part's energy, below which its neighbor is only what it leaves


class _Restart(NamedTuple):
    """Parts to take out, others to start from, and the windows in which to look for the rest."""

    removed: list[Part]
    added: list[Part]
    windows: Sequence[int]


def find_parts(best: Mixture, effort: int, progress: Progress) -> Mixture:
    """Complete a mixture that may have some parts. Other starts refit about `effort` samples."""
    best.settle(best.parts, wary=True)
    best.discover(best.windows, _ROUNDS, within(progress, 0, 3, 4))
    best.effort.limit = best.effort.spent + _OF_MERGES * effort
    best = _without_combs(_with_merges(best))
    best.effort.limit = min(best.effort.limit, best.effort.spent + effort)
    best = _untangled(best, within(progress, 3, 4, 4))
    for part in list(best.parts):
        if part in best.parts and (pieces := repairs.without_steep_ends(part)):
            patches = [each for each in neighbors(part, best.parts) if _is_faint(each, [part])]
            best.try_instead([part, *patches], pieces)
    best.release_trend()
    return _with_slow_tone(best)


def _with_slow_tone(best: Mixture) -> Mixture:
    """Make a part of a real trend that is one steady sinusoid, if that is about as brief."""
    trend = best.trend[0]
    tone = repairs.tone_in(trend) if trend.cutoff and len(best.trend) == 1 else None
    if tone is None:
        return best
    other = best.with_part_of_trend(tone)
    other.settle(other.parts, wary=False)
    added = other.description_length() + other.trend[0].cost - best.description_length()
    has_tone = len(other.parts) > len(best.parts)
    return other if has_tone and added < trend.cost + _OF_A_PLACE else best


def _with_merges(best: Mixture) -> Mixture:
    """Put one part for each group that is more briefly described so."""
    groups, n_failed = merge_candidates(best.parts), 0
    while groups and n_failed < _MAX_FAILED_MERGES and not best.effort.is_used_up:
        group = groups.pop()
        whole = merged(group)
        other = best.with_parts(group, [whole])
        other.settle([whole], wary=False, give_up_above=best.description_length() + _MARGIN)
        is_brief = other.description_length() < best.description_length() + _MARGIN
        if is_brief and len(other.parts) < len(best.parts):
            other.settle([part for part in other.parts if _is_faint(part, group)], wary=False)
            best, groups = other, merge_candidates(other.parts)
        else:
            n_failed += 1
    return best


def _without_combs(best: Mixture) -> Mixture:
    """Look again at lines that may be one oscillation, in windows too short to tell them apart."""
    for _ in range(_MAX_COMBS):
        lines, distance = next(repairs.combs(best.parts), ([], math.inf))
        windows = [window for window in best.windows if window * distance < 2 * math.pi]
        if not windows or best.effort.is_used_up:
            break
        other = _restarted(best, _Restart(lines, [], windows))
        if other.description_length() > best.description_length():
            break
        best = other
    return best


def _restarted(mixture: Mixture, restart: _Restart) -> Mixture:
    other = mixture.with_parts(restart.removed, restart.added)
    other.settle(restart.added, wary=True)
    other.discover(restart.windows, _REPAIR_ROUNDS, silent)
    # Faint parts anywhere may have held only what the removed ones left.
    other.settle([part for part in other.parts if _is_faint(part, restart.removed)], wary=False)
    return other


def _is_faint(part: Part, others: Sequence[Part]) -> bool:
    return part.energy < _FAINT * max(each.energy for each in others)


def _untangled(best: Mixture, progress: Progress) -> Mixture:
    """Start again around each part that looks like two, the worst first, for a limited time."""
    tried: set[Part] = set()
    n_restarts = 0
    while (suspicions := repairs.suspicions(best.parts)).keys() - tried:
        suspect = max(
            (part for part in suspicions if part not in tried), key=suspicions.__getitem__
        )
        tried.add(suspect)
        for restart in _restarts(best, suspect):
            if n_restarts == _MAX_REPAIRS or best.effort.is_used_up:
                return best
            n_restarts += 1
            other = _restarted(best, restart)
            progress(n_restarts, _MAX_REPAIRS + 1)
            if other.description_length() < best.description_length() - _MARGIN:
                best = _with_merges(other)
                break
    return best


def _restarts(mixture: Mixture, suspect: Part) -> Iterator[_Restart]:
    """Yield the other ways to start: from a rigid neighbor, a beat, calm stretches or a window."""
    cluster, windows = neighbors(suspect, mixture.parts), mixture.windows
    if len(cluster) > _MAX_CLUSTER:
        return
    hemmed, in_the_way = repairs.hemmed_in(mixture.parts, mixture.n_samples)
    if suspect in in_the_way:
        yield _Restart(hemmed + in_the_way, [part.copy() for part in hemmed], windows)
    faint = [part for part in cluster if _is_faint(part, [suspect])]
    strong = [part for part in cluster if part not in faint]
    for replaced in [cluster] if len(strong) == 1 else [cluster, [suspect, *faint]]:
        if repairs.tangle(suspect) and (pair := repairs.beating_pair(replaced, mixture.residual)):
            yield _Restart(replaced, pair, windows)
    if len(strong) > 1:
        pieces = repairs.calm_pieces(strong, cuts_rough=False)
        if len(pieces) > len(strong):
            yield _Restart(cluster, pieces, windows)
    pieces = repairs.calm_pieces(strong, cuts_rough=True)
    if pieces and any(map(repairs.tangle, strong)):
        yield _Restart(cluster, pieces, windows)
    if len(pieces) > 1:
        yield _Restart(cluster, [max(pieces, key=repairs.reliability)], windows)
    if len(windows) > 1:
        yield _Restart([suspect, *faint], [], [each for each in windows if each != suspect.window])
