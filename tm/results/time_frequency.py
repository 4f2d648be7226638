"""Time-frequency pictures: squared amplitudes, put at their frequencies on a grid of cells."""

from typing import Any, NamedTuple

import numpy as np

from hardy.arguments import positive_number, whole_number
from hardy.arrays import to_numpy
from tm.bases.columns import as_coefficients
from tm.bases.modes import time_blocks
from tm.limits import MAX_SAMPLES
from tm.results.expansion import Expansion


class TimeFrequency(NamedTuple):
    """A picture of where the modes put their power, as NumPy arrays."""

    times: np.ndarray  # (n_times,), the centers of the cells
    frequencies: np.ndarray  # (n_frequencies,)
    power: np.ndarray  # (*batch, n_frequencies, n_times)


class Canvas:
    """The cells of a picture for each signal; `Decomposition.time_frequency` has the keywords."""

    def __init__(
        self,
        n_signals: int,
        n_samples: int,
        sampling_rate: float,
        *,
        n_times: int,
        n_frequencies: int,
        max_frequency: float | None,
        is_signed: bool,
    ) -> None:
        self.sampling_rate = sampling_rate
        self.n_times = min(whole_number("n_times", n_times, 1, MAX_SAMPLES), n_samples)
        self.n_frequencies = whole_number("n_frequencies", n_frequencies, 1, MAX_SAMPLES)
        highest = sampling_rate / 2 if max_frequency is None else max_frequency
        self.highest = positive_number("max_frequency", highest)
        self.lowest = -self.highest if is_signed else 0
        self.height = (self.highest - self.lowest) / self.n_frequencies
        self.column_of_sample = np.arange(n_samples) * self.n_times // n_samples
        # Flat, for which `add.at` is fastest.
        self.power = np.zeros(n_signals * self.n_frequencies * self.n_times)

    def add(self, signal: Any, samples: Any, frequency: np.ndarray, squares: np.ndarray) -> None:
        """Add squared amplitudes at some `samples`. The other arguments broadcast."""
        row = np.clip((frequency - self.lowest) // self.height, 0, self.n_frequencies - 1)
        cells = (signal * self.n_frequencies + row.astype(int)) * self.n_times
        in_range = np.where(abs(frequency) <= self.highest, squares, 0)
        np.add.at(self.power, (cells + self.column_of_sample[samples]).ravel(), in_range.ravel())

    def picture(self, batch: tuple[int, ...]) -> TimeFrequency:
        """Return the mean over the samples of each cell."""
        widths = np.bincount(self.column_of_sample)
        return TimeFrequency(
            times=(np.cumsum(widths) - (widths + 1) / 2) / self.sampling_rate,
            frequencies=self.lowest + (np.arange(self.n_frequencies) + 0.5) * self.height,
            power=self.power.reshape(*batch, self.n_frequencies, self.n_times) / widths,
        )


def paint_modes(canvas: Canvas, expansion: Expansion, n_samples: int) -> None:
    """Add the modes of each signal."""
    modes = expansion.modes
    positive, negative = as_coefficients(expansion.weights)
    n_groups, n_channels, _ = positive.shape
    signal = np.arange(n_groups * n_channels).reshape(n_groups, n_channels, 1, 1)
    for block in time_blocks(n_samples, positive):
        moduli = to_numpy(abs(modes.sample(block, n_samples)))[:, None]
        rates = to_numpy(modes.frequencies(block, n_samples))[:, None] * canvas.sampling_rate
        if negative is None:  # a kernel's own frequency dips to minus half a cycle per record
            sides = [(positive, abs(rates))]
        else:
            sides = [(positive, rates), (negative, -rates)]
        for coefficients, frequency in sides:
            canvas.add(
                signal, block, frequency, (to_numpy(abs(coefficients))[..., None] * moduli) ** 2
            )
