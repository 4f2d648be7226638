"""Each channel's mean and spread, which a sample far outside the rest does not set."""

from typing import NamedTuple

import numpy as np
import torch

from nn.data.columns import Column

_FAR, _TOO_FAR = 20, 100  # times the size that nine samples in ten stay under
FEWEST_SAMPLES = 3  # among which one can stand out


class Statistics(NamedTuple):
    """The mean and standard deviation of each channel, over samples, frames and grid points."""

    input_mean: torch.Tensor
    input_std: torch.Tensor
    output_mean: torch.Tensor
    output_std: torch.Tensor


class Outlier(NamedTuple):
    """A sample that is `factor` times as large as is usual, in the `place` that is named."""

    place: str
    factor: float

    @property
    def is_left_out(self) -> bool:
        """Whether it is too far out to be trained on: its gradients would drown all others."""
        return self.factor > _TOO_FAR

    def __str__(self) -> str:
        effect = "is left out of the training" if self.is_left_out else "does not set the scales"
        return f"{self.place} is {self.factor:.3g} times as large as is usual, so it {effect}."


def moments(column: Column, rows: np.ndarray) -> np.ndarray:
    """Give the means of the channels over these rows, and below them the standard deviations."""
    means = column.rows.means[rows]
    variance = column.rows.variances[rows].mean(axis=0) + means.var(axis=0)
    mean, spread = means.mean(axis=0), np.sqrt(variance)
    is_rounding = spread <= np.finfo(column.rows.dtype).eps / 4 * abs(mean)
    return np.stack([mean, np.where(is_rounding, 0, spread)])


def far_samples(column: Column, samples: np.ndarray, rows: np.ndarray) -> dict[int, float]:
    """Find the samples that are far larger than the rest, each with the factor.

    `samples` gives the sample of each of the `rows`, in rising order.
    """
    starts = np.flatnonzero(np.diff(samples, prepend=-1))
    if len(starts) < FEWEST_SAMPLES:
        return {}
    means = column.rows.means[rows]
    squares = column.rows.variances[rows] + (means - np.median(means, axis=0)) ** 2
    sizes = np.sqrt(np.maximum.reduceat(squares, starts))
    usual = np.quantile(sizes, 0.9, axis=0, method="lower")
    factors = (sizes / np.where(usual > 0, usual, np.inf)).max(axis=1)
    return {int(sample): float(factors[sample]) for sample in np.flatnonzero(factors > _FAR)}
