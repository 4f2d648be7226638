"""A joint step for parts that come close in frequency.

Fitted in turn, two such parts would pass what they share back and forth for ever. Conjugate
gradients, with each curve's own equations as the preconditioner, settle it in a few steps.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tm.separation.curves import Curve
from tm.separation.parts import Part

_MAX_STEPS = 16
_CLOSE = 3.0  # times the sum of two parts' bandwidths


class _Unknown(NamedTuple):
    curve: Curve
    effect: np.ndarray  # the derivative of the signal by the curve
    samples: slice
    rows: slice  # of the vector of all the coefficients


def close_parts(parts: Sequence[Part]) -> list[Part]:
    """Return the parts that at some time are near enough to another to share its energy."""
    return list(dict.fromkeys(part for pair in _close_pairs(parts) for part in pair))


def neighbors(part: Part, parts: Sequence[Part]) -> list[Part]:
    """Return a part, and then those that are close to it."""
    pairs = [pair for pair in _close_pairs(parts) if part in pair]
    return list(dict.fromkeys([part, *(each for pair in pairs for each in pair)]))


def _close_pairs(parts: Sequence[Part]) -> Iterator[tuple[Part, Part]]:
    for first, second, distances in distances_between(parts, _CLOSE):
        if distances.min() < _CLOSE * (first.bandwidth + second.bandwidth):
            yield first, second


def distances_between(
    parts: Sequence[Part], reach: float = math.inf
) -> Iterator[tuple[Part, Part, np.ndarray]]:
    """Yield the pairs that overlap in time, and how far apart their frequencies are meanwhile.

    The earlier part comes first. Pairs that are plainly `reach` bandwidths apart are left out.
    """
    ordered = sorted(parts, key=lambda part: part.start)
    lows = [part.frequencies().min() - reach * part.bandwidth for part in ordered]
    highs = [part.frequencies().max() + reach * part.bandwidth for part in ordered]
    for one, first in enumerate(ordered):
        for other, second in enumerate(itertools.islice(ordered, one + 1, None), one + 1):
            length = min(first.stop, second.stop) - second.start
            if length <= 0:
                break
            if lows[one] < highs[other] and lows[other] < highs[one]:
                own = first.frequencies()[second.start - first.start :][:length]
                yield first, second, abs(own - second.frequencies()[:length])


def step_together(parts: Sequence[Part], residual: np.ndarray) -> None:
    """Take one Gauss-Newton step for all the curves of these parts, if it lowers the cost."""
    unknowns: list[_Unknown] = []
    for part in parts:
        effects = part.amplitude_effect(), part.phase_effect()
        for curve, effect in zip((part.amplitude, part.phase), effects, strict=True):
            first = unknowns[-1].rows.stop if unknowns else 0
            unknowns.append(
                _Unknown(curve, effect, part.span, slice(first, first + curve.grid.size))
            )
    start = np.concatenate([each.curve.coefficients for each in unknowns])
    step = _joint_step(unknowns, start, residual, min(part.variance for part in parts))
    if not step.any():
        return

    def cost() -> float:
        return np.vdot(residual, residual).real + sum(each.curve.penalty() for each in unknowns)

    before = cost()
    for share in 1, 0.4, 0:
        for each in unknowns:
            each.curve.coefficients = start[each.rows] + share * step[each.rows]
        for part in parts:
            part.update_in(residual)
        if cost() < before:
            return


def _joint_step(
    unknowns: Sequence[_Unknown], start: np.ndarray, residual: np.ndarray, variance: float
) -> np.ndarray:
    """Solve the normal equations, until a step gains little beside the noise or those before."""
    from scipy.linalg.lapack import dpbtrs

    def pulls(samples: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [
                each.curve.grid.products((each.effect.conj() * samples[each.samples]).real)
                for each in unknowns
            ]
        )

    def roughness(vector: np.ndarray) -> np.ndarray:
        return np.concatenate([each.curve.roughness(vector[each.rows]) for each in unknowns])

    def curvature(vector: np.ndarray) -> np.ndarray:
        change = np.zeros_like(residual)
        for each in unknowns:
            change[each.samples] += each.effect * each.curve.grid.values(vector[each.rows])
        return pulls(change) + roughness(vector)

    factor = np.asfortranarray(np.concatenate([each.curve.factor for each in unknowns], axis=1))
    left = pulls(residual) - roughness(start)
    step, direction, last_size, gain = np.zeros_like(start), np.zeros_like(start), 1.0, 0.0
    for _ in range(_MAX_STEPS):
        guess, _ = dpbtrs(factor, left, lower=1)
        size = guess @ left
        if size < 0.01 * variance + 1e-5 * gain:
            break
        direction = guess + direction * (size / last_size)
        curved = curvature(direction)
        length = size / (direction @ curved)
        step, left, last_size = step + length * direction, left - length * curved, size
        gain += length * size
    return step
