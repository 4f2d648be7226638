"""One oscillation: an amplitude and a phase between a start and a stop."""

import copy
import math
from dataclasses import dataclass, field

import numpy as np

from tm.separation.ridges import Ridge
from tm.separation.smoothing import PRICE, Curve, Law
from tm.separation.splines import Grid, from_probes


@dataclass(eq=False)
class Part:
    """``amplitude * exp(i phase)``, or its real part, on the samples of the curves' grids."""

    amplitude: Curve
    phase: Curve
    is_real: bool
    window: int  # of the spectrogram that showed it
    variance: float = math.inf  # that it is smoothed against,
    noise: float = math.inf  # and that of one real value of the noise near it
    envelope: np.ndarray = field(init=False)
    carrier: np.ndarray = field(init=False)
    values: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.update()

    @property
    def start(self) -> int:
        """Its first sample."""
        return self.phase.grid.start

    @property
    def stop(self) -> int:
        """The sample after its last."""
        return self.phase.grid.stop

    @property
    def span(self) -> slice:
        """Its samples."""
        return slice(self.start, self.stop)

    @property
    def energy(self) -> float:
        """The sum of its squares."""
        return np.vdot(self.values, self.values).real

    @property
    def cost(self) -> float:
        """Twice the nats that describe it, with the choice of its place."""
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
    def longest_period(self) -> float:
        """Its longest period in samples, but no longer than itself."""
        slowest = abs(np.diff(self.phase.coefficients[1:-1])).min() / self.phase.grid.spacing
        return 2 * math.pi / max(slowest, 2 * math.pi / (self.stop - self.start))

    @property
    def end_frequencies(self) -> tuple[float, float]:
        """Roughly its frequency at the start, and at the stop."""
        own, spacing = self.phase.coefficients, self.phase.grid.spacing
        return (own[2] - own[1]) / spacing, (own[-2] - own[-3]) / spacing

    def update(self, *, phase: bool = True) -> None:
        """Evaluate the curves after a change."""
        self.envelope = self.amplitude.values()
        if phase:
            self.carrier = _carrier(self.phase.values())
        self.values = self.envelope * self.amplitude_effect()

    def frequencies(self) -> np.ndarray:
        """Return the derivative of its phase."""
        return self.phase.values(slope=True)

    def amplitude_effect(self) -> np.ndarray:
        """Return the derivative of the values by the amplitude."""
        return self.carrier.real if self.is_real else self.carrier

    def phase_effect(self) -> np.ndarray:
        """Return the derivative of the values by the phase."""
        return -self.envelope * self.carrier.imag if self.is_real else 1j * self.values

    @property
    def mean_frequency(self) -> float:
        """Roughly its mean frequency."""
        own = self.phase.coefficients
        return (own[-2] - own[1]) / (len(own) - 3) / self.phase.grid.spacing

    def copy(self) -> "Part":
        """Return a part that can change without changing this one."""
        other = copy.copy(self)
        other.amplitude, other.phase = copy.copy(self.amplitude), copy.copy(self.phase)
        return other

    def on(self, start: int, stop: int) -> "Part":
        """Return the part cut or continued to other samples."""
        amplitude, phase = (
            curve.on(Grid(start, stop, curve.grid.spacing))
            for curve in (self.amplitude, self.phase)
        )
        return Part(amplitude, phase, self.is_real, self.window, self.variance)


def from_ridge(ridge: Ridge, is_real: bool) -> Part:
    """Draw the curves through the frames of a ridge, and a little past its ends."""
    grid = Grid(ridge.start, ridge.stop, ridge.hop)
    times = grid.probe_times()
    nearest = ((times - ridge.times[0]) // ridge.hop).clip(0, len(ridge.times) - 1)
    past = times - ridge.times[nearest]
    phases = ridge.phases[nearest] + past * (
        ridge.frequencies[nearest] + past * ridge.chirps[nearest] / 2
    )
    return drawn(grid, ridge.amplitudes[nearest], phases, is_real, ridge.window)


def drawn(
    grid: Grid, amplitudes: np.ndarray, phases: np.ndarray, is_real: bool, window: int
) -> Part:
    """Return the part that has these values at the grid's `probe_times`."""
    amplitude = Curve(grid, from_probes(amplitudes), Law(1), cutoff=1 / grid.spacing)
    phase = Curve(grid, from_probes(phases), Law(3), cutoff=1 / grid.spacing)
    return Part(amplitude, phase, is_real, window)


def _carrier(phases: np.ndarray) -> np.ndarray:
    carrier = np.empty(len(phases), complex)
    np.cos(phases, out=carrier.real)
    np.sin(phases, out=carrier.imag)
    return carrier
