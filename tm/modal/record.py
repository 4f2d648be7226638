"""The channels whose resonances are sought, and which of their samples can be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hardy.arrays import batch_shape
from tm.modal.sensors import are_pulses, clipped


@dataclass(frozen=True, eq=False)
class Record:
    """Three views of the samples, each ``(n_channels, n_samples)``, and the caller's layout."""

    channels: np.ndarray  # as they were given
    responses: np.ndarray  # with zeros for a channel of force
    usable: np.ndarray  # and with NaN for each clipped sample
    is_force: np.ndarray  # (n_channels,)
    n_clipped: np.ndarray  # (n_channels,)
    shape: tuple[int, ...]
    axis: int
    rate: float

    @classmethod
    def of(cls, channels: np.ndarray, shape: tuple[int, ...], axis: int, rate: float) -> Self:
        """Look for a hammer's force and for clipping."""
        is_force = are_pulses(channels)
        responses = np.where(is_force[:, None], 0, channels) if is_force.any() else channels
        is_clipped = np.array([clipped(row) for row in responses])
        usable = np.where(is_clipped, np.nan, responses) if is_clipped.any() else responses
        return cls(channels, responses, usable, is_force, is_clipped.sum(axis=1), shape, axis, rate)

    def by_channel(self, values: np.ndarray) -> np.ndarray:
        """Give the first axis of `values` the shape of the caller's channels."""
        return values.reshape((*batch_shape(self.shape, [self.axis]), *values.shape[1:]))


def side_by_side(channels: np.ndarray, stretches: Sequence[range]) -> np.ndarray:
    """Make more channels of stretches of one length, so that they share their poles."""
    return np.concatenate([channels[:, each.start : each.stop] for each in stretches])
