"""Making one part of pieces that follow each other."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tm.separation.parts import Part, drawn
from tm.separation.splines import Grid

_SHORT_GAP = 16  # samples, in which nothing need be heard
_MAX_RATIO = 3.3  # of the amplitudes at a joint


class _Joint(NamedTuple):
    """Where one piece fades into the next, and what the next must be changed by to match."""

    middle: float
    width: float
    sign: float  # of its amplitude
    shift: float  # of its phase

    def fade(self, times: np.ndarray) -> np.ndarray:
        """Return the share of the later piece."""
        return np.sin(np.clip((times - self.middle) / self.width + 0.5, 0, 1) * math.pi / 2) ** 2


def join_pieces(parts: Sequence[Part], residual: np.ndarray) -> list[Part]:
    """Join each part to the one that best continues it, if the signal goes on between them."""
    parts = sorted(parts, key=lambda part: part.start)
    following: dict[Part, Part] = {}
    preceded = set()
    for _, first, second in sorted(_matches(parts), key=lambda match: match[0]):
        if first not in following and second not in preceded and _is_heard(first, second, residual):
            following[first] = second
            preceded.add(second)
    joined = []
    for head in parts:
        if head in preceded:
            continue
        chain = [head]
        while chain[-1] in following:
            chain.append(following[chain[-1]])
        joined.append(chain[0] if len(chain) == 1 else _joined(chain, residual))
    return joined


def _matches(parts: Sequence[Part]) -> Iterator[tuple[float, Part, Part]]:
    """Yield the pairs whose phases agree where they would meet, each with a mismatch below one."""
    starts = np.array([part.start for part in parts])
    for first in parts:
        length = first.stop - first.start
        low, high = np.searchsorted(starts, [first.stop - length / 2, first.stop + 2 * length])
        for second in parts[low:high]:
            shorter, gap = min(length, second.stop - second.start), second.start - first.stop
            if not -shorter / 2 < gap < 2 * shorter:
                continue
            reach = max(gap / 2, min(first.window, second.window, shorter) / 4)
            ratio = second.envelope[0] / (first.envelope[-1] + 1e-100)
            is_far = abs(first.frequencies()[-1] - second.frequencies()[0]) * reach > 40
            if is_far or not 1 / _MAX_RATIO < abs(ratio) < _MAX_RATIO:
                continue
            times = (first.stop + second.start) / 2 + reach * np.array([-1, 0, 1])
            before, middle, after = (first.phase.at(times) - second.phase.at(times)).tolist()
            slip = math.remainder(middle + (math.pi if ratio < 0 else 0), 2 * math.pi)
            slope, bend = after - before, after + before - 2 * middle
            mismatch = math.hypot(slip / 2.2, slope / 5, bend / 5)
            if mismatch < 1:
                yield mismatch, first, second


def _joint(first: Part, second: Part) -> _Joint:
    middle = (first.stop + second.start) / 2
    sign = math.copysign(1, first.envelope[-1] * second.envelope[0])
    half_turn = math.pi if sign < 0 else 0
    (difference,) = first.phase.at(np.array([middle])) - second.phase.at(np.array([middle]))
    shift = 2 * math.pi * round((difference - half_turn) / (2 * math.pi)) + half_turn
    shorter = min(first.stop - first.start, second.stop - second.start)
    width = max(abs(second.start - first.stop), min(first.window, second.window, shorter) / 4)
    return _Joint(middle, width, sign, shift)


def _faded(chain: Sequence[Part], times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return amplitudes and phases that fade from each piece to the next."""
    joints = [_joint(first, second) for first, second in pairwise(chain)]
    amplitudes, phases = np.zeros((2, len(times)))
    sign, shift = 1.0, 0.0
    for piece, before, after in zip(chain, [None, *joints], [*joints, None], strict=True):
        low = np.searchsorted(times, before.middle - before.width / 2) if before else 0
        high = np.searchsorted(times, after.middle + after.width / 2) if after else len(times)
        own, rows = times[low:high], slice(low, high)
        if before:
            sign, shift = sign * before.sign, shift + before.shift
        if len(own):
            share = before.fade(own) if before else 1
            amplitude = sign * piece.amplitude.at(own.clip(piece.start, piece.stop))
            amplitudes[rows] += share * (amplitude - amplitudes[rows])
            phases[rows] += share * (piece.phase.at(own) + shift - phases[rows])
    return amplitudes, phases


def _is_heard(first: Part, second: Part, residual: np.ndarray) -> bool:
    """Tell whether the residual in a gap has half the strength of the bridge, in any phase."""
    times = np.arange(first.stop, second.start)
    if len(times) <= _SHORT_GAP:
        return True
    amplitudes, phases = _faded([first, second], times)
    thirds = np.arange(3) * len(times) // 3
    heard = abs(np.add.reduceat(residual[times] * np.exp(-1j * phases), thirds)).sum()
    return bool(heard > abs(amplitudes).sum() / (4 if first.is_real else 2))


def _joined(chain: Sequence[Part], residual: np.ndarray) -> Part:
    """Return one part for the pieces, and put it in their place in the `residual`."""
    spacing = min(curve.grid.spacing for part in chain for curve in (part.amplitude, part.phase))
    grid, window = Grid(chain[0].start, chain[-1].stop, spacing), min(part.window for part in chain)
    whole = drawn(grid, *_faded(chain, grid.probe_times()), chain[0].is_real, window)
    for piece in chain:
        residual[piece.span] += piece.values
    residual[whole.span] -= whole.values
    return whole
