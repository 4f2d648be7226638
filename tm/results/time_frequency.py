"""The time-frequency picture of a decomposition."""

from typing import NamedTuple

import numpy as np

from hardy.arrays import to_numpy
from tm.bases.columns import as_coefficients
from tm.bases.modes import time_blocks
from tm.results.expansion import Expansion


class TimeFrequency(NamedTuple):
    """A picture of where the modes put their power, as NumPy arrays."""

    times: np.ndarray  # (n_times,), the centers of the cells
    frequencies: np.ndarray  # (n_frequencies,)
    power: np.ndarray  # (*batch, n_frequencies, n_times)


def bin_power(
    expansion: Expansion,
    *,
    n_samples: int,
    sampling_rate: float,
    n_times: int,
    n_frequencies: int,
    max_frequency: float,
) -> TimeFrequency:
    """Do the work of `Decomposition.time_frequency`, for the batch ``(n_groups, n_channels)``."""
    modes = expansion.modes
    positive, negative = as_coefficients(expansion.weights)
    min_frequency = 0 if negative is None else -max_frequency
    cell_height = (max_frequency - min_frequency) / n_frequencies
    column_of_sample = np.arange(n_samples) * n_times // n_samples
    n_groups, n_channels, _ = positive.shape
    signal = np.arange(n_groups * n_channels).reshape(n_groups, n_channels, 1, 1)

    power = np.zeros(signal.size * n_frequencies * n_times)  # flat, for which `add.at` is fastest
    for block in time_blocks(n_samples, positive):
        moduli = to_numpy(abs(modes.sample(block, n_samples)))[:, None]
        rates = to_numpy(modes.frequencies(block, n_samples))[:, None] * sampling_rate
        if negative is None:  # a kernel's own frequency dips to minus half a cycle per record
            sides = [(positive, abs(rates))]
        else:
            sides = [(positive, rates), (negative, -rates)]
        for coefficients, frequency in sides:
            row = np.clip((frequency - min_frequency) // cell_height, 0, n_frequencies - 1)
            cells = (signal * n_frequencies + row.astype(int)) * n_times + column_of_sample[block]
            squares = (to_numpy(abs(coefficients))[..., None] * moduli) ** 2
            in_range = np.where(abs(frequency) <= max_frequency, squares, 0)
            np.add.at(power, cells.ravel(), in_range.ravel())

    widths = np.bincount(column_of_sample)  # of the columns, in samples
    return TimeFrequency(
        times=(np.cumsum(widths) - (widths + 1) / 2) / sampling_rate,
        frequencies=min_frequency + (np.arange(n_frequencies) + 0.5) * cell_height,
        power=power.reshape(n_groups, n_channels, n_frequencies, n_times) / widths,
    )
