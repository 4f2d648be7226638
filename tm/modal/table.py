"""The table of resonances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hardy.arguments import whole_number
from tm.limits import MAX_SAMPLES
from tm.results.presentation import move_to_time, with_error


class Trend(NamedTuple):
    """A line for each channel, and the modes that only bend it."""

    offset: np.ndarray  # (n_channels, 1)
    slope: np.ndarray
    exponents: np.ndarray  # (n_modes,), per unit of time
    amplitudes: np.ndarray  # (n_channels, n_modes)

    def at(self, times: np.ndarray) -> np.ndarray:
        """Return ``(n_channels, n_times)``."""
        bend = self.amplitudes @ np.exp(self.exponents[:, None] * times)
        return (
            self.offset + self.slope * times + (bend if np.iscomplexobj(self.offset) else bend.real)
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Resonances:
    """Resonances by rising frequency, as NumPy arrays; made by `resonances`.

    Each is ``amplitude * exp(-decay_rate * t) * cos(2π * frequency * t + phase)``, with t = 0 at
    the sample `start`, and with exp(i·) for the cosine in a complex signal. Every ``_error`` is a
    standard error, so 1.96 of them make a 95% interval. ``channels`` are the axes other than time.

    Attributes
    ----------
    frequency, frequency_error : shape (n_modes,)
        That of the oscillation, in the units of `sampling_rate`; signed for complex signals.
    decay_rate, decay_rate_error : shape (n_modes,)
        Per unit of time; negative for a mode that grows.
    damping_ratio, damping_ratio_error : shape (n_modes,)
        The decay rate over 2π times the size of `natural_frequency`.
    amplitude, amplitude_error, phase, phase_error : shape (*channels, n_modes)
        In the signal's units, and in radians.
    noise_level, centered_error : shape (*channels,)
        The standard deviation of what is left, and its norm over that of the signal less its mean.
    start : int
        Zero or, if the response follows a quiet stretch, its first crest. The fit begins there.
    """

    frequency: np.ndarray
    frequency_error: np.ndarray
    decay_rate: np.ndarray
    decay_rate_error: np.ndarray
    damping_ratio: np.ndarray
    damping_ratio_error: np.ndarray
    amplitude: np.ndarray
    amplitude_error: np.ndarray
    phase: np.ndarray
    phase_error: np.ndarray
    noise_level: np.ndarray
    centered_error: np.ndarray
    shape: tuple[int, ...]
    axis: int
    sampling_rate: float
    start: int = 0
    _trend: Trend

    def __len__(self) -> int:
        return len(self.frequency)

    def __repr__(self) -> str:
        names = ["frequency", "damping_ratio"]
        if self.amplitude.ndim == 1:
            names += ["amplitude", "phase"]
        start = f", start={self.start}" if self.start else ""
        lines = [f"Resonances(shape={self.shape}, n_modes={len(self)}{start})"]
        if len(self):
            lines.append("".join(f"{name:>26}" for name in names))
        for k in range(len(self)):
            pairs = [(getattr(self, name)[k], getattr(self, f"{name}_error")[k]) for name in names]
            lines.append("".join(f" {with_error(*pair):>25}" for pair in pairs))
        return "\n".join(lines)

    @property
    def n_modes(self) -> int:
        """The number of resonances."""
        return len(self)

    @property
    def natural_frequency(self) -> np.ndarray:
        """``(n_modes,)``: the frequency that each would have without its damping."""
        return np.copysign(np.hypot(self.frequency, self.decay_rate / (2 * np.pi)), self.frequency)

    def components(self, n_samples: int | None = None) -> np.ndarray:
        """Return each resonance's first `n_samples`, on a new axis just before that of time."""
        exponents = 2j * np.pi * self.frequency - self.decay_rate
        values = np.exp(1j * self.phase[..., None] + exponents[:, None] * self._times(n_samples))
        values[..., : self.start] = 0
        values = values if np.iscomplexobj(self._trend.offset) else values.real
        return move_to_time(self.amplitude[..., None] * values, len(self.shape) - 1, self.axis)

    def trend(self, n_samples: int | None = None) -> np.ndarray:
        """Return the first `n_samples` of the line or slow drift on which the resonances ride."""
        values = self._trend.at(self._times(n_samples)).reshape(*self.amplitude.shape[:-1], -1)
        return move_to_time(values, len(self.shape) - 1, self.axis)

    def reconstruct(self, n_samples: int | None = None) -> np.ndarray:
        """Sum the `trend` and the `components`. More `n_samples` go past the signal's end."""
        return self.trend(n_samples) + self.components(n_samples).sum(axis=self.axis)

    def _times(self, n_samples: int | None) -> np.ndarray:
        count = self.shape[self.axis] if n_samples is None else n_samples
        samples = np.arange(whole_number("n_samples", count, 1, MAX_SAMPLES))
        return np.maximum(samples - self.start, 0) / self.sampling_rate
