"""One step of Newton's method toward the pole that captures the most energy.

A pole a captures ``(1 - |a|²) Σ |f(a)|²``, summed over the channels. The step climbs the logarithm
of that in the coordinate w = b_a(z), where the pole is the origin and all peaks have about the same
width. Everything here works on arrays and, compiled by `climbing`, on numbers.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from tm.backends import TINY

Value: TypeAlias = Any  # a number, or an array of any backend

MAX_STEPS = 40

_LONGEST_STEP = 0.4


class Ratios(NamedTuple):
    """What a step needs to know of f at the pole. Channels are averaged with the weights |f|²."""

    squared: Value  # Σ |f|²
    first: Value  # a f' / f
    second: Value  # a² f'' / 2 f
    variance: Value  # of `first` over the channels


class Step(NamedTuple):
    """Where a step leads, and what it saw on leaving."""

    pole: Value  # the next one
    captured: Value  # the energy at the pole that it left
    length: Value  # |w| of the next pole
    gain: Value  # the relative gain in energy that it expects
    curvature: Value  # the least, over all directions; positive near a summit


def ratios_of_one(value: Value, first: Value, second: Value) -> Ratios:
    """Take the three `Derivatives` of a single channel."""
    value = value + 1e-150
    return Ratios(abs(value) ** 2, first / value, second / value, 0.0)


def ratios_of_many(with_value: Sequence[Value], first_squared: Value) -> Ratios:
    """Take the channels' sums of conj(f) times each of the `Derivatives`, and of |a f'|²."""
    squared = abs(with_value[0]) + TINY
    first = with_value[1] / squared
    second = with_value[2] / squared
    variance = abs(first_squared) / squared - abs(first) ** 2
    return Ratios(squared, first, second, variance)


def newton_step(pole: Value, ratios: Ratios, xp: Any) -> Step:
    """Go to the top of the quadratic model of the logarithm. `xp` is the values' namespace.

    To second order, the logarithm changes by ``2 Re(slope w) + Re(twist w²) - bend |w|²``.
    """
    mirror = xp.conj(pole)
    room = 1 - abs(pole) ** 2  # dz / dw
    scale = room / pole  # turns a f' into the derivative by w
    log_derivative = scale * ratios.first
    slope = log_derivative - mirror
    turned = log_derivative + mirror
    twist = 2 * (scale * (scale * ratios.second) + mirror * mirror) - turned * turned
    bend = 1 - abs(scale) ** 2 * ratios.variance
    twist_size = abs(twist)
    curvature = bend - twist_size

    # Where the model has no maximum within the longest step, more bend gives it one.
    least_bend = twist_size + abs(slope) / _LONGEST_STEP + 1e-11
    bend = (bend + least_bend + abs(bend - least_bend)) / 2  # the larger, with no `max` or `where`
    w = (bend * xp.conj(slope) + xp.conj(twist) * slope) / (bend * bend - twist_size * twist_size)

    moved = (pole + w) / (1 + mirror * w)
    captured = room * ratios.squared
    length, gain = abs(w), abs(slope * w)
    return Step(moved, captured, length, gain, curvature)
