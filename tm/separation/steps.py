"""The steps that fit one part to what the others leave: its curves, its ends and its knots."""

import math

import numpy as np

from hardy.arrays import is_complex
from tm.separation.curves import Curve
from tm.separation.laws import AMPLITUDE, PHASE, PRICE, Kind
from tm.separation.parts import Part
from tm.separation.smoothing import smoothed
from tm.separation.splines import Grid, power_of_two

_MIN_SAMPLES = 8
_LEAST_KNOTS = 12
_DOUBT = 0.5
_FORESIGHT = 4  # radians at its cutoff, for which a flexible phase is continued at once


def refit(part: Part, residual: np.ndarray) -> None:
    """Take a step for the phase and then for the amplitude, and update the `residual`."""
    target = residual[part.span] + part.values

    def stepped(curve: Curve, kind: Kind, effect: np.ndarray) -> Curve:
        left = target - part.values
        if is_complex(effect):
            return smoothed(
                curve, kind, abs(effect) ** 2, (effect.conj() * left).real, part.variance
            )
        return smoothed(curve, kind, effect * effect, effect * left, part.variance)

    part.phase = stepped(part.phase, PHASE, part.phase_effect())
    part.update()
    part.amplitude = stepped(part.amplitude, AMPLITUDE, part.amplitude_effect())
    part.update(phase=False)
    residual[part.span] = target - part.values


def reshaped(part: Part, residual: np.ndarray, *, wary: bool) -> Part:
    """Return the part with the ends that lower the error most, and the knots that it needs."""
    start, stop = _best_span(part, residual, wary=wary)
    length, finest = stop - start, 2.0
    if part.is_real:  # closer knots could pass for the oscillation itself
        typical = math.sqrt(abs(part.mean_frequency) * 2 * math.pi / part.longest_period)
        finest = 1.5 * math.pi / max(min(typical, math.pi - part.mean_frequency), math.pi / length)
    slower, faster = sorted([part.amplitude.cutoff, part.phase.cutoff])
    if wary and slower > faster / 2:  # a neighbor makes both curves want closer knots
        finest = max(finest, part.window / 4)
    coarsest = max(length / _LEAST_KNOTS, part.window / 4 if length < 3 * part.window else 0)

    def respaced(curve: Curve) -> Curve:
        spacing, wanted = curve.grid.spacing, min(curve.wanted_spacing(), coarsest)
        if wanted < spacing and spacing >= 2 * finest:
            spacing //= 2
        elif wanted >= 4 * spacing:
            spacing = power_of_two(min(wanted / 2, 4 * spacing))
        grid = Grid(start, stop, spacing)
        return curve if grid == curve.grid else curve.on(grid)

    amplitude, phase = respaced(part.amplitude), respaced(part.phase)
    if amplitude is part.amplitude and phase is part.phase:
        return part
    changed = part.with_curves(amplitude, phase)
    residual[part.span] += part.values
    residual[changed.span] -= changed.values
    return changed


def _best_span(part: Part, residual: np.ndarray, *, wary: bool) -> tuple[int, int]:
    """Continue the part past both ends, and return the run of samples where it takes the most."""
    n_samples, length = len(residual), part.stop - part.start
    wide = part
    if length < n_samples:
        known = _FORESIGHT / part.phase.cutoff if part.phase.cutoff else math.inf
        reach = int(min(2 * length, known))
        wide = part.on(max(part.start - reach, 0), min(part.stop + reach, n_samples))
    own_start, own_stop = part.start - wide.start, part.stop - wide.start
    target = residual[wide.span].copy()
    target[own_start:own_stop] += part.values
    gains = (wide.values.conj() * (2 * target - wide.values)).real
    if part.phase.cutoff:  # it goes on only while it fits well, for a slipped cycle stays slipped
        for new in slice(own_start), slice(own_stop, None):
            gains[new] -= _DOUBT * abs(wide.values[new]) ** 2
    if part.is_real:  # below zero or past the Nyquist frequency, a frequency means nothing
        is_void = abs(wide.frequencies() - math.pi / 2) > math.pi / 2
        gains[is_void] = -abs(gains[is_void]) - part.variance

    # A run takes `until[stop] - since[start]`. An end is not moved for nothing.
    until = np.cumulative_sum(gains, include_initial=True)
    since = until.copy()
    since[own_start] -= part.variance
    until[own_stop] += part.variance
    if wide.start == 0:
        since[0] -= _worth_of_the_edge(part, residual[: part.start])
    if wide.stop == n_samples:
        until[-1] += _worth_of_the_edge(part, residual[part.stop :])
    stop = int((until - np.minimum.accumulate(since)).argmax())
    start = int(since[: stop + 1].argmin())
    if stop - start < _MIN_SAMPLES:
        return part.start, part.stop
    start, stop = wide.start + start, wide.start + stop
    margin = _near_the_edge(part) if wary else 0
    return 0 if start < margin else start, n_samples if stop > n_samples - margin else stop


def _near_the_edge(part: Part) -> float:
    """Return how many samples are few: beside its length, and beside how far its phase is known."""
    return min((part.stop - part.start) / 50, 2 * part.phase.wanted_spacing())


def _worth_of_the_edge(part: Part, lacking: np.ndarray) -> float:
    """Return the error that a part may add to reach an edge, given the residual up to there."""
    length = part.stop - part.start
    saved = 2 * PRICE * part.variance  # an end inside the signal is one more number to describe
    if len(lacking) >= _near_the_edge(part):
        return 0.0 if part.phase.cutoff else saved  # a flexible phase is not known that far
    if not len(lacking):
        return saved
    # Several parts may lack the same few samples, which none of them could take alone.
    return saved + 3 * np.vdot(lacking, lacking).real + 2 * part.energy / length
