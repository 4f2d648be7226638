"""A joint step for parts that come close in frequency.

Fitted in turn, two such parts would pass what they share back and forth for ever. Conjugate
gradients, with each curve's own equations as the preconditioner, settle it in a few steps.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tm.separation.parts import Part
from tm.separation.smoothing import Curve

_MAX_STEPS = 16
_CLOSE = 3.0  # times the rates at which two parts can change


class _Unknown(NamedTuple):
    curve: Curve
    effect: np.ndarray  # the derivative of the signal by the curve
    samples: slice
    rows: slice  # of the vector of all the coefficients


def close_parts(parts: Sequence[Part]) -> list[Part]:
    """Return the parts that at some time are near enough to another to share its energy."""
    return list(dict.fromkeys(part for pair in _close_pairs(parts) for part in pair))


def neighbors(part: Part, parts: Sequence[Part]) -> list[Part]:
    """Return a part, and those that are close to it."""
    pairs = [pair for pair in _close_pairs(parts) if part in pair]
    return list(dict.fromkeys([part, *(each for pair in pairs for each in pair)]))


def _close_pairs(parts: Sequence[Part]) -> Iterator[tuple[Part, Part]]:
    for first, second, distances in distances_between(parts):
        if distances.min() < _CLOSE * (bandwidth(first) + bandwidth(second)):
            yield first, second


def distances_between(parts: Sequence[Part]) -> Iterator[tuple[Part, Part, np.ndarray]]:
    """Yield the pairs that overlap in time, and how far apart their frequencies are meanwhile."""
    frequencies = {part: part.frequencies() for part in parts}
    ordered = sorted(parts, key=lambda part: part.start)
    for index, first in enumerate(ordered):
        for second in ordered[index + 1 :]:
            length = min(first.stop, second.stop) - second.start
            if length <= 0:
                break
            own = frequencies[first][second.start - first.start :][:length]
            yield first, second, abs(own - frequencies[second][:length])


def bandwidth(part: Part) -> float:
    """Return how far from its own frequency a part can take energy."""
    rates = [curve.cutoff + curve.law.exponent.imag / 2 for curve in (part.amplitude, part.phase)]
    return max(rates) + 4 / (part.stop - part.start)


def step_together(parts: Sequence[Part], residual: np.ndarray) -> None:
    """Take one Gauss-Newton step for all the curves of these parts, if it lowers the cost."""
    from scipy.linalg.lapack import dpbtrs

    unknowns, n_rows = [], 0
    for part in parts:
        for curve, effect in (
            (part.amplitude, part.amplitude_effect()),
            (part.phase, part.phase_effect()),
        ):
            unknowns.append(
                _Unknown(curve, effect, part.span, slice(n_rows, n_rows + curve.grid.size))
            )
            n_rows += curve.grid.size
    factor = np.asfortranarray(np.concatenate([each.curve.factor for each in unknowns], axis=1))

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

    start = np.concatenate([each.curve.coefficients for each in unknowns])
    left = pulls(residual) - roughness(start)
    step, direction, last_size = np.zeros(n_rows), np.zeros(n_rows), 1.0
    variance, gain = min(part.variance for part in parts), 0.0
    for _ in range(_MAX_STEPS):
        guess = dpbtrs(factor, left, lower=1)[0]
        size = guess @ left
        if size < 0.01 * variance + 1e-5 * gain:
            break
        direction = guess + direction * (size / last_size)
        curved = curvature(direction)
        length = size / (direction @ curved)
        step, left, last_size = step + length * direction, left - length * curved, size
        gain += length * size

    def cost() -> float:
        penalties = [
            np.sum(
                np.correlate(each.curve.coefficients, each.curve.law.taps(each.curve.grid.spacing))
                ** 2
            )
            * each.curve.stiffness
            for each in unknowns
        ]
        return np.vdot(residual, residual).real + sum(penalties)

    if not gain:
        return
    before = cost()
    for share in 1, 0.4, 0:
        for each in unknowns:
            each.curve.coefficients = start[each.rows] + share * step[each.rows]
        for part in parts:
            residual[part.span] += part.values
            part.update()
            residual[part.span] -= part.values
        if cost() < before:
            break
