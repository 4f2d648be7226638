"""The steps that fit one part to what the others leave."""

import math

import numpy as np

from hardy.arrays import fft_module, is_complex
from tm.separation.parts import Part
from tm.separation.smoothing import AMPLITUDE, PHASE, PRICE, Curve, smoothed
from tm.separation.splines import Grid

_MIN_SAMPLES = 8
_PRECISION = 1e-7  # the least noise that is assumed, relative to a part's power
_NOISE_BINS = 60  # on each side, at least, from which the noise near a part is measured
_SIDEBAND_REACH = 0.42  # of the frequency; further out they would be harmonics
_SIDEBANDS_STAND_OUT = 7


def listen(part: Part, residual: np.ndarray, least_variance: float, *, wary: bool) -> float:
    """Measure the noise near a part, and give it closer knots if it lacks a pair of sidebands."""
    fft, length = fft_module(residual), part.stop - part.start
    size = fft.next_fast_len(3 * length // 2)
    weight = part.envelope @ part.envelope + 1e-300
    spectrum = fft.fft(residual[part.span] * part.envelope * part.carrier.conj(), size)
    spacing = min(part.amplitude.grid.spacing, part.phase.grid.spacing, part.window // 4)
    reach = min(max(3 * size // (2 * spacing), _NOISE_BINS), (size - 1) // 2)
    power = abs(spectrum) ** 2
    near = np.concatenate([power[:reach], power[-reach:]])
    near.partition(reach)
    least_variance = max(least_variance, _PRECISION * weight / length)
    level = max(near[reach] / math.log(2), least_variance * weight)
    part.noise = level / weight / (1 if part.is_real else 2)
    if wary:  # what is near may be another part that is yet to be found
        reach = min(max(size // spacing, 12), reach)
        above, below = spectrum[1:reach], spectrum[-1:-reach:-1]
        foreign = (
            np.vdot(above, above).real + np.vdot(below, below).real - 2 * abs((above @ below).real)
        )
        part.variance = max(level, foreign / (2 * reach))
    else:
        part.variance = level
    part.variance /= weight * (1 if part.is_real else 2)

    # Modulating the amplitude adds sidebands whose product is positive, and the phase negative.
    reach = size // 2
    if part.is_real:
        slowest = np.diff(part.phase.coefficients[1:-1]).min() / part.phase.grid.spacing
        reach = min(int(_SIDEBAND_REACH * slowest * size / (2 * math.pi)), reach)
    if reach < 4:
        return 0.0
    products = (spectrum[2:reach] * spectrum[-2:-reach:-1]).real
    peak = int(abs(products).argmax())
    product, both = products[peak], power[peak + 2] + power[-peak - 2]
    carrier = weight / 2 if part.is_real else weight
    around = np.concatenate([power[3 : 3 * peak // 2 + 6], power[-3 * peak // 2 - 6 : -3]])
    is_alone = np.count_nonzero(around > both / 6) <= 6
    if (
        is_alone
        and abs(product) > max(0.45 * both - math.sqrt(level * both), _SIDEBANDS_STAND_OUT * level)
        and both < 0.7 * carrier**2
    ):
        sideband = 2 * math.pi * (peak + 2) / size
        name = "amplitude" if product > 0 else "phase"
        curve = getattr(part, name)
        spacing = power_of_two(0.8 / sideband)
        if spacing < curve.grid.spacing:
            setattr(part, name, curve.on(Grid(part.start, part.stop, spacing)))
            residual[part.span] += part.values
            part.update()
            residual[part.span] -= part.values
        return sideband
    return 0.0


def refit(part: Part, residual: np.ndarray) -> None:
    """Take a step for the phase and then for the amplitude, and update the `residual`."""
    own = residual[part.span]
    target = own + part.values
    effect = part.phase_effect()
    part.phase = smoothed(part.phase, PHASE, *weights_and_pulls(effect, own), part.variance)
    part.update()
    effect = part.amplitude_effect()
    part.amplitude = smoothed(
        part.amplitude, AMPLITUDE, *weights_and_pulls(effect, target - part.values), part.variance
    )
    part.update(phase=False)
    own[:] = target - part.values


def weights_and_pulls(effect: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `smoothed` needs for a curve with this derivative of the values."""
    if is_complex(effect):
        return abs(effect) ** 2, (effect.conj() * residual).real
    return effect * effect, effect * residual


def reshaped(part: Part, residual: np.ndarray, wary: bool) -> Part:
    """Return the part with the ends that lower the error most, and the knots that it needs."""
    start, stop = _best_span(part, residual, wary)
    length = stop - start
    finest = 2.0
    if part.is_real:  # knots closer than half a cycle could pass for the oscillation itself
        mean = part.mean_frequency
        finest = 1.5 * math.pi / max(min(mean, math.pi - mean), math.pi / length)
    if wary and min(part.amplitude.cutoff, part.phase.cutoff) > 0.5 * max(
        part.amplitude.cutoff, part.phase.cutoff
    ):
        finest = max(finest, part.window / 4)
    curves = [
        respaced(
            curve,
            start,
            stop,
            finest,
            max(length / 12, part.window / 4) if length < 3 * part.window else length / 12,
        )
        for curve in (part.amplitude, part.phase)
    ]
    if curves[0] is part.amplitude and curves[1] is part.phase:
        return part
    changed = Part(curves[0], curves[1], part.is_real, part.window, part.variance)
    residual[part.span] += part.values
    residual[changed.span] -= changed.values
    return changed


def respaced(curve: Curve, start: int, stop: int, finest: float, coarsest: float) -> Curve:
    """Move a curve to these samples, with closer or wider knots if it has too few or too many."""
    spacing, wanted = curve.grid.spacing, min(curve.wanted_spacing(), coarsest)
    if wanted < spacing <= stop and spacing >= 2 * finest:
        spacing //= 2
    elif wanted >= 4 * spacing:
        spacing = power_of_two(min(wanted / 2, 4 * spacing))
    grid = Grid(start, stop, spacing)
    return curve if grid == curve.grid else curve.on(grid)


def _best_span(part: Part, residual: np.ndarray, wary: bool) -> tuple[int, int]:
    """Continue the part past both ends, and return the run of samples where it takes the most."""
    n_samples, length = len(residual), part.stop - part.start
    wide = part
    if length < n_samples:
        reach = int(min(2 * length, 12 * part.phase.wanted_spacing() + part.window))
        wide = part.on(max(part.start - reach, 0), min(part.stop + reach, n_samples))
    target = residual[wide.span].copy()
    target[part.start - wide.start : part.stop - wide.start] += part.values
    each = (wide.values.conj() * (2 * target - wide.values)).real
    if part.is_real:  # outside these bounds a frequency means nothing
        is_void = abs(wide.phase.values(slope=True) - math.pi / 2) > math.pi / 2
        each[is_void] = -abs(each[is_void]) - part.variance
    gains = np.cumulative_sum(each, include_initial=True)
    # An end inside the signal is one more number to describe, and an end is not moved for nothing.
    before, after = gains.copy(), gains
    before[part.start - wide.start] -= part.variance
    after[part.stop - wide.start] += part.variance
    # Nor is a short stretch there given up on the word of a residual that holds other things.
    for lacking, gain, sign, is_reached in (
        (residual[: part.start], before[:1], -1, wide.start == 0),
        (residual[part.stop :], after[-1:], 1, wide.stop == n_samples),
    ):
        if is_reached and (len(lacking) < length / 50 or not part.phase.cutoff):
            gain += sign * 2 * PRICE * part.variance
        if is_reached and 0 < len(lacking) < length / 50:
            gain += sign * (3 * np.vdot(lacking, lacking).real + 2 * part.energy / length)
    stop = int((after - np.minimum.accumulate(before)).argmax())
    start = int(before[: stop + 1].argmin())
    if stop - start < _MIN_SAMPLES:
        return part.start, part.stop
    start, stop = wide.start + start, wide.start + stop
    if wary and start < length / 50:
        start = 0
    if wary and stop > n_samples - length / 50:
        stop = n_samples
    return start, stop


def power_of_two(limit: float) -> int:
    return 1 << max(int(limit).bit_length() - 1, 1)
