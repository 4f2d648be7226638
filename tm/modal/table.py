"""The table of resonances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hardy.arguments import whole_number
from tm.limits import MAX_SAMPLES
from tm.results.presentation import move_to_time, with_error

_MOST_SPANS = 8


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


class Decay(NamedTuple):
    """What one stretch has of its own, at its first sample."""

    amplitudes: np.ndarray  # (n_channels, n_modes), complex
    trend: Trend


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
    stretches : tuple of range
        The samples that were fitted: all, those from the first crest after a quiet start, or free
        decays between taps. These share the resonances, and each has its own amplitudes and phases.
    n_clipped : shape (*channels,)
        The samples that are stuck at the sensor's limit. Their times are left out of the fit.
    is_force : shape (*channels,)
        Whether the channel holds only brief pulses, as a hammer's does. It is then left out.
    doubt : str
        Why the standard errors may be too small; empty for a good fit.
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
    stretches: tuple[range, ...]
    n_clipped: np.ndarray
    is_force: np.ndarray
    doubt: str
    shape: tuple[int, ...]
    axis: int
    sampling_rate: float
    _decays: tuple[Decay, ...]

    def __len__(self) -> int:
        return len(self.frequency)

    def __repr__(self) -> str:
        names = ["frequency", "damping_ratio"]
        if self.amplitude.ndim == 1:
            names += ["amplitude", "phase"]
        lines = [f"Resonances(shape={self.shape}, n_modes={len(self)})"]
        if len(self):
            lines.append("".join(f"{name:>26}" for name in names))
        for k in range(len(self)):
            pairs = [(getattr(self, name)[k], getattr(self, f"{name}_error")[k]) for name in names]
            lines.append("".join(f" {with_error(*pair):>25}" for pair in pairs))
        return "\n".join(lines + self.notes())

    def notes(self, names: Sequence[str] = ()) -> list[str]:
        """Say in sentences what was left out, and any `doubt`. The `names` are the channels'."""
        names = names or [f"Channel {index}" for index in range(np.size(self.is_force))]
        channels = zip(names, np.ravel(self.is_force), np.ravel(self.n_clipped), strict=True)
        notes = []
        for name, is_force, n_clipped in channels:
            if is_force:
                notes.append(f"{name} holds only pulses, like a hammer's force, and is left out.")
            if n_clipped:
                notes.append(f"{name} is clipped at {n_clipped:,} samples, which are left out.")
        if self.stretches != (range(self.shape[self.axis]),):
            spans = [f"{each.start} to {each.stop - 1}" for each in self.stretches]
            more = f" and {len(spans) - _MOST_SPANS} more" if len(spans) > _MOST_SPANS else ""
            notes.append(
                "The fit uses only free decay, after the signal was excited: "
                f"samples {', '.join(spans[:_MOST_SPANS])}{more}."
            )
        return [*notes, self.doubt] if self.doubt else notes

    @property
    def start(self) -> int:
        """The first sample that was fitted."""
        return self.stretches[0].start

    @property
    def n_modes(self) -> int:
        """The number of resonances."""
        return len(self)

    @property
    def natural_frequency(self) -> np.ndarray:
        """``(n_modes,)``: the frequency that each would have without its damping."""
        return np.copysign(np.hypot(self.frequency, self.decay_rate / (2 * np.pi)), self.frequency)

    def components(self, n_samples: int | None = None) -> np.ndarray:
        """Return each resonance's first `n_samples`, on a new axis just before that of time.

        They are zero before `start`, and those of each of the `stretches` go on until the next.
        """
        exponents = 2j * np.pi * self.frequency[:, None] - self.decay_rate[:, None]
        parts = []
        for decay, times in self._times_by_decay(n_samples):
            values = decay.amplitudes[..., None] * np.exp(exponents * np.maximum(times, 0))
            values[..., times < 0] = 0
            parts.append(values if np.iscomplexobj(decay.trend.offset) else values.real)
        return self._in_time(parts)

    def trend(self, n_samples: int | None = None) -> np.ndarray:
        """Return the first `n_samples` of the line or slow drift on which the resonances ride."""
        spans = self._times_by_decay(n_samples)
        return self._in_time([decay.trend.at(np.maximum(times, 0)) for decay, times in spans])

    def reconstruct(self, n_samples: int | None = None) -> np.ndarray:
        """Sum the `trend` and the `components`. More `n_samples` go past the signal's end."""
        return self.trend(n_samples) + self.components(n_samples).sum(axis=self.axis)

    def _times_by_decay(self, n_samples: int | None) -> Iterator[tuple[Decay, np.ndarray]]:
        """Share out the samples among the decays, as times from the start of each."""
        count = self.shape[self.axis] if n_samples is None else n_samples
        samples = np.arange(whole_number("n_samples", count, 1, MAX_SAMPLES))
        starts = [each.start for each in self.stretches]
        shares = np.split(samples, starts[1:])
        for decay, start, own in zip(self._decays, starts, shares, strict=True):
            yield decay, (own - start) / self.sampling_rate

    def _in_time(self, parts: list[np.ndarray]) -> np.ndarray:
        values = np.concatenate(parts, axis=-1)
        values = values.reshape(*self.amplitude.shape[:-1], *values.shape[1:])
        return move_to_time(values, len(self.shape) - 1, self.axis)
