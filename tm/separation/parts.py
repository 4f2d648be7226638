"""One oscillation: an amplitude and a phase between a start and a stop."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tm.separation.curves import Curve
from tm.separation.laws import PRICE, Law
from tm.separation.splines import Grid, from_probes

_STEADY = 0.05


@dataclass(eq=False)
class Part:
    """``amplitude * exp(i phase)``, or its real part, on the samples of the curves' grids."""

    amplitude: Curve
    phase: Curve
    is_real: bool
    window: int  # of the spectrogram that showed it
    noise: float = math.inf  # the variance of one real value of the noise near it,
    variance: float = math.inf  # and the one that it is smoothed against
    envelope: np.ndarray = field(init=False)
    carrier: np.ndarray = field(init=False)
    values: np.ndarray = field(init=False)
    _frequencies: np.ndarray | None = field(init=False)

    def __post_init__(self) -> None:
        self.start, self.stop = self.phase.grid.start, self.phase.grid.stop
        self.span = slice(self.start, self.stop)
        self.update()

    @property
    def energy(self) -> float:
        """The sum of its squares."""
        return np.vdot(self.values, self.values).real

    @property
    def cost(self) -> float:
        """Twice the nats that describe it, with its place. A change of sign is unlikely."""
        return self.amplitude.cost + self.phase.cost + PRICE * (9 if self.passes_zero else 3)

    @property
    def passes_zero(self) -> bool:
        """Whether its amplitude changes sign, as that of two equal tones does."""
        return abs(self.envelope @ abs(self.envelope)) < 0.8 * (self.envelope @ self.envelope)

    @property
    def is_fitted(self) -> bool:
        """Whether its curves have been smoothed since they were drawn or moved to other knots."""
        return self.amplitude.factor is not None and self.phase.factor is not None

    @property
    def is_final(self) -> bool:
        """Whether a fit that is not wary would leave it as it is."""
        return not (self.amplitude.cutoff or self.phase.cutoff or self.variance > 1.6 * self.noise)

    @property
    def is_steady(self) -> bool:
        """Whether its frequency and its amplitude hardly change."""
        curves = self.frequencies(), self.envelope
        return all(each.std() < _STEADY * abs(each.mean()) for each in curves)

    @property
    def mean_frequency(self) -> float:
        """Roughly its mean frequency."""
        own = self.phase.coefficients
        return (own[-2] - own[1]) / (len(own) - 3) / self.phase.grid.spacing

    @property
    def longest_period(self) -> float:
        """Its longest period in samples, but no longer than itself."""
        own = self.phase.coefficients
        slowest = abs(own[2:-1] - own[1:-2]).min() / self.phase.grid.spacing
        return 2 * math.pi / max(slowest, 2 * math.pi / (self.stop - self.start))

    @property
    def bandwidth(self) -> float:
        """How far from its own frequency it can take energy."""
        rates = [curve.cutoff + curve.law.swing / 2 for curve in (self.amplitude, self.phase)]
        return max(rates) + 4 / (self.stop - self.start)

    def update(self, *, phase: bool = True) -> None:
        """Evaluate the curves after a change."""
        self.envelope = self.amplitude.values()
        if phase:
            phases = self.phase.values()
            self.carrier, self._frequencies = np.empty(len(phases), complex), None
            np.cos(phases, out=self.carrier.real)
            np.sin(phases, out=self.carrier.imag)
        self.values = self.envelope * self.amplitude_effect()

    def update_in(self, residual: np.ndarray) -> None:
        """Evaluate the curves after a change, and take that change from the `residual`."""
        residual[self.span] += self.values
        self.update()
        residual[self.span] -= self.values

    def frequencies(self) -> np.ndarray:
        """Return the derivative of its phase."""
        if self._frequencies is None:
            self._frequencies = self.phase.values(slope=True)
        return self._frequencies

    def analytic(self) -> np.ndarray:
        """Return its complex values."""
        return self.envelope * self.carrier

    def amplitude_effect(self) -> np.ndarray:
        """Return the derivative of the values by the amplitude."""
        return self.carrier.real if self.is_real else self.carrier

    def phase_effect(self) -> np.ndarray:
        """Return the derivative of the values by the phase."""
        return -self.envelope * self.carrier.imag if self.is_real else 1j * self.values

    def copy(self) -> "Part":
        """Return a part that can change without changing this one."""
        other = copy.copy(self)
        other.amplitude, other.phase = copy.copy(self.amplitude), copy.copy(self.phase)
        return other

    def with_curves(self, amplitude: Curve, phase: Curve) -> "Part":
        """Return a part like this one, with other curves."""
        return Part(amplitude, phase, self.is_real, self.window, self.noise, self.variance)

    def on(self, start: int, stop: int) -> "Part":
        """Return the part cut or continued to other samples."""
        curves = self.amplitude, self.phase
        return self.with_curves(*(each.on(Grid(start, stop, each.grid.spacing)) for each in curves))


def drawn(
    grid: Grid, amplitudes: np.ndarray, phases: np.ndarray, is_real: bool, window: int
) -> Part:
    """Return the part that has these values at the grid's `probe_times`."""
    amplitude = Curve(grid, from_probes(amplitudes), Law(1), cutoff=1 / grid.spacing)
    phase = Curve(grid, from_probes(phases), Law(3), cutoff=1 / grid.spacing)
    return Part(amplitude, phase, is_real, window)


def summed(
    parts: Sequence[Part], start: int, stop: int, term: Callable[[Part], np.ndarray] = Part.analytic
) -> np.ndarray:
    """Add up a `term` of each part, on the samples from `start` up to `stop`."""
    total = np.zeros(stop - start, complex)
    for part in parts:
        first, last = max(part.start, start), min(part.stop, stop)
        if first < last:
            total[first - start : last - start] += term(part)[
                first - part.start : last - part.start
            ]
    return total
