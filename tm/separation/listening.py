"""What the residual holds around a part: noise, or sidebands that the part should have."""

import math

import numpy as np

from hardy.arrays import fft_module
from tm.separation.parts import Part
from tm.separation.splines import Grid, power_of_two

_PRECISION = 1e-7  # the least noise that is assumed, relative to a part's power
_NOISE_BINS = 60  # on each side, at least
_SIDEBAND_REACH = 0.42  # of the frequency; further out they would be harmonics
_SIDEBANDS_STAND_OUT = 7
_SIDEBAND_ANGLE = 0.8  # the most radians of the modulation from one knot to the next


def listen(part: Part, residual: np.ndarray, least_variance: float, *, wary: bool) -> float:
    """Measure the noise near a part, and give it closer knots if it lacks a pair of sidebands.

    Return their distance from it, or zero.
    """
    fft, length = fft_module(residual), part.stop - part.start
    size = fft.next_fast_len(3 * length // 2)
    weight = part.envelope @ part.envelope + 1e-100
    # The part's own frequency is at zero in this spectrum, whatever its course.
    spectrum = fft.fft(residual[part.span] * part.envelope * part.carrier.conj(), size)
    power = abs(spectrum) ** 2
    spacing = min(part.amplitude.grid.spacing, part.phase.grid.spacing, part.window // 4)
    reach = min(max(3 * size // (2 * spacing), _NOISE_BINS), (size - 1) // 2)
    least_level = max(least_variance, _PRECISION * weight / length) * weight
    level = max(_level(power, reach), least_level)
    per_value = weight if part.is_real else 2 * weight
    part.noise = part.variance = level / per_value

    # Noise is often strongest at low frequencies, where that band is too wide to show it.
    octave = int(abs(part.mean_frequency) * size / (2 * math.pi))
    if 4 < octave < reach:
        part.noise = max(part.noise, _level(power, octave) / per_value)
    if wary:
        # Another oscillation pulls on both curves alike, and the part's own misfit mostly on one.
        near = min(max(size // spacing, 12), reach)
        above, below = spectrum[1:near], spectrum[-1:-near:-1]
        foreign = power[1:near].sum() + power[-1:-near:-1].sum() - 2 * abs((above @ below).real)
        part.variance = max(level, foreign / (2 * near)) / per_value

    offset, is_of_amplitude = _sidebands(part, spectrum, power, level)
    curve = part.amplitude if is_of_amplitude else part.phase
    if offset and power_of_two(_SIDEBAND_ANGLE / offset) < curve.grid.spacing:
        finer = curve.on(Grid(part.start, part.stop, power_of_two(_SIDEBAND_ANGLE / offset)))
        if is_of_amplitude:
            part.amplitude = finer
        else:
            part.phase = finer
        part.update_in(residual)
    return offset


def _level(power: np.ndarray, reach: int) -> float:
    """Return the level of the noise within `reach` bins of zero, from their median."""
    near = np.concatenate([power[:reach], power[-reach:]])
    near.partition(reach)
    return near[reach] / math.log(2)


def _sidebands(
    part: Part, spectrum: np.ndarray, power: np.ndarray, level: float
) -> tuple[float, bool]:
    """Return the distance of a pair of equal sidebands, and whether they move the amplitude.

    The product of such a pair is positive, and that of a pair that moves the phase negative.
    """
    size = len(spectrum)
    reach = size // 2
    if part.is_real:
        reach = min(int(_SIDEBAND_REACH * size / part.longest_period), reach)
    if reach < 4:
        return 0.0, False
    products = (spectrum[2:reach] * spectrum[-2:-reach:-1]).real
    peak = 2 + int(abs(products).argmax())
    product, both = products[peak - 2], power[peak] + power[-peak]
    # The product of an equal pair is half their power, but for the noise.
    if abs(product) < max(0.45 * both - math.sqrt(level * both), _SIDEBANDS_STAND_OUT * level):
        return 0.0, False
    carrier = part.envelope @ part.envelope / (2 if part.is_real else 1)
    around = np.concatenate([power[3 : 3 * peak // 2 + 3], power[-3 * peak // 2 - 3 : -3]])
    # Among many such lines, or if they outweigh the part, they are another oscillation's.
    if np.count_nonzero(around > both / 6) > 6 or both > 0.9 * carrier**2:
        return 0.0, False
    return 2 * math.pi * peak / size, bool(product > 0)
