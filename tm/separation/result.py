"""The result of separating signals into oscillations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hardy.arrays import batch_shape
from tm.limits import MAX_OUTPUT_VALUES
from tm.results.bands import checked_band
from tm.results.presentation import move_to_time, present, present_labels
from tm.results.time_frequency import Canvas, TimeFrequency
from tm.separation.curves import Curve
from tm.separation.voices import Piece


class Separated(NamedTuple):
    """One signal. The curves describe it less its `offset`, over its `scale`."""

    voices: list[list[Piece]]
    trend: list[Curve]  # the real part, and for a complex signal the imaginary part
    offset: complex
    scale: float
    centered_error: float
    noise_level: float


@dataclass(frozen=True, eq=False, repr=False)
class Separation:
    """Signals as a trend plus oscillations, by rising mean frequency; made by `separate`.

    ``batch`` stands for the axes of the input other than time. A signal with fewer components than
    another is padded with zeros. Arrays are NumPy's, in the precision of the input.
    """

    _signals: list[Separated]
    shape: tuple[int, ...]
    axis: int
    n_components: int
    sampling_rate: float
    single_precision: bool

    def __len__(self) -> int:
        return self.n_components

    def __repr__(self) -> str:
        return (
            f"Separation(shape={self.shape}, n_components={self.n_components}, "
            f"centered_error={np.max(self.centered_error):.3g})"
        )

    @property
    def n_samples(self) -> int:
        """The length of each signal."""
        return self.shape[self.axis]

    @property
    def component_counts(self) -> int | np.ndarray:
        """The number of components that each signal has."""
        return present_labels(np.array([len(each.voices) for each in self._signals]), self._batch)

    @property
    def centered_error(self) -> np.ndarray:
        """``(*batch,)``: the norm of ``x - reconstruct()`` over that of x less its mean."""
        return self._by_signal(np.array([each.centered_error for each in self._signals]))

    @property
    def noise_level(self) -> np.ndarray:
        """``(*batch,)``: the standard deviation of ``x - reconstruct()``."""
        return self._by_signal(np.array([each.noise_level for each in self._signals]))

    def take(self, signals: Sequence[int]) -> "Separation":
        """Return some signals of the batch, by row-major number, as ``(signals, samples)``."""
        chosen = [self._signals[number] for number in signals]
        n_components = max(len(each.voices) for each in chosen)
        shape = (len(chosen), self.n_samples)
        return replace(self, _signals=chosen, shape=shape, axis=1, n_components=n_components)

    def components(self) -> np.ndarray:
        """Return each oscillation, on a new axis just before that of time."""
        return self._each(self._values, self._dtype)

    def amplitude(self) -> np.ndarray:
        """Return each envelope, shaped as `components`. It is zero where the part is absent."""
        return self._each(lambda voice, scale: scale * abs(self._analytic(voice)), float)

    def instantaneous_frequency(self) -> np.ndarray:
        """Return each frequency in the units of `sampling_rate`, shaped as `components`.

        It is signed for a complex signal. Where a part is absent it has none, and the nearest
        values are carried across.
        """
        return self._each(lambda voice, _: self._frequency(voice), float)

    def trend(self) -> np.ndarray:
        """Return what is slower than every component, with the mean."""
        return self._in_time(np.stack([self._trend(signal) for signal in self._signals]))

    def reconstruct(self) -> np.ndarray:
        """Sum the `trend` and the `components`."""
        return self.keep()

    def keep(self, low: float | None = None, high: float | None = None) -> np.ndarray:
        """Sum the components at the times when their frequency is from `low` to `high`.

        The trend has the frequency zero.
        """
        low, high = checked_band(low, high, self.sampling_rate, is_signed=self._is_complex)
        total: np.ndarray = np.zeros((len(self._signals), self.n_samples), self._dtype)
        for row, signal in zip(total, self._signals, strict=True):
            if low <= 0 <= high:
                row += self._trend(signal)
            for voice in signal.voices:
                for piece in voice:
                    frequency, values = self._in_units(piece), signal.scale * _analytic(piece)
                    values[(frequency < low) | (frequency > high)] = 0
                    row[_span(piece)] += values if self._is_complex else values.real
        return self._in_time(total)

    def remove(self, low: float | None = None, high: float | None = None) -> np.ndarray:
        """Return `reconstruct` less what `keep` gives for this band."""
        return self.reconstruct() - self.keep(low, high)

    def time_frequency(
        self, n_times: int = 512, n_frequencies: int = 256, max_frequency: float | None = None
    ) -> TimeFrequency:
        """Put each squared amplitude at its frequency, as `Decomposition.time_frequency` does."""
        canvas = Canvas(
            len(self._signals),
            self.n_samples,
            self.sampling_rate,
            n_times=n_times,
            n_frequencies=n_frequencies,
            max_frequency=max_frequency,
            is_signed=self._is_complex,
        )
        for index, signal in enumerate(self._signals):
            for voice in signal.voices:
                for piece in voice:
                    squares = (signal.scale * piece.amplitude.values()) ** 2
                    canvas.add(index, _span(piece), self._in_units(piece), squares)
        return canvas.picture(self._batch)

    @property
    def _batch(self) -> tuple[int, ...]:
        return batch_shape(self.shape, [self.axis])

    @property
    def _is_complex(self) -> bool:
        return len(self._signals[0].trend) == 2

    @property
    def _dtype(self) -> type:
        return complex if self._is_complex else float

    def _each(
        self, evaluate: Callable[[list[Piece], float], np.ndarray], dtype: type
    ) -> np.ndarray:
        shape = (len(self._signals), self.n_components, self.n_samples)
        if math.prod(shape) > MAX_OUTPUT_VALUES:
            raise ValueError(
                f"An array of shape {shape} is past the limit of {MAX_OUTPUT_VALUES:,} values. "
                "Separate with a smaller `n_components`, or a shorter piece."
            )
        values: np.ndarray = np.zeros(shape, dtype)
        for rows, signal in zip(values, self._signals, strict=True):
            for row, voice in zip(rows, signal.voices, strict=False):
                row[:] = evaluate(voice, signal.scale)
        return self._in_time(values)

    def _analytic(self, voice: Sequence[Piece]) -> np.ndarray:
        total = np.zeros(self.n_samples, complex)
        for piece in voice:
            total[_span(piece)] += _analytic(piece)
        return total

    def _values(self, voice: Sequence[Piece], scale: float) -> np.ndarray:
        total = scale * self._analytic(voice)
        return total if self._is_complex else total.real

    def _frequency(self, voice: Sequence[Piece]) -> np.ndarray:
        """Take the pieces' frequencies, weighted by their power where they overlap."""
        moments, powers = np.zeros((2, self.n_samples))
        for piece in voice:
            power = piece.amplitude.values() ** 2 + 1e-100
            moments[_span(piece)] += power * self._in_units(piece)
            powers[_span(piece)] += power
        present = np.flatnonzero(powers)
        return np.interp(np.arange(self.n_samples), present, moments[present] / powers[present])

    def _in_units(self, piece: Piece) -> np.ndarray:
        frequency = piece.phase.values(slope=True) / (2 * math.pi)
        return self.sampling_rate * ((frequency + 0.5) % 1 - 0.5 if self._is_complex else frequency)

    def _trend(self, signal: Separated) -> np.ndarray:
        values = signal.trend[0].values()
        if self._is_complex:
            values = values + 1j * signal.trend[1].values()
        return signal.offset + signal.scale * values

    def _by_signal(self, x: np.ndarray) -> np.ndarray:
        return present(x, (*self._batch, *x.shape[1:]), self.single_precision)

    def _in_time(self, x: np.ndarray) -> np.ndarray:
        return move_to_time(self._by_signal(x), len(self._batch), self.axis)


def _span(piece: Piece) -> slice:
    return slice(piece.phase.grid.start, piece.phase.grid.stop)


def _analytic(piece: Piece) -> np.ndarray:
    return piece.amplitude.values() * np.exp(1j * piece.phase.values())
