"""A signal as read from a file: named channels on one evenly spaced time axis."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

TimeUnit = Literal["sample", "s", "min", "h", "day", "year"]
SECONDS = {"s": 1, "min": 60, "h": 3600, "day": 86400, "year": 365.25 * 86400}


@dataclass(frozen=True)
class TimeAxis:
    """Evenly spaced times: sample ``j`` lies at ``start + j / rate``, in `unit`."""

    rate: float = 1.0
    unit: TimeUnit = "sample"
    start: float = 0.0

    @property
    def frequency_unit(self) -> str:
        """The unit of `rate` and of frequencies, as a label."""
        return "Hz" if self.unit == "s" else f"cycles per {self.unit}"

    @property
    def hertz(self) -> float | None:
        """Samples per second, or None if the axis only counts samples."""
        return None if self.unit == "sample" else self.rate / SECONDS[self.unit]

    @property
    def label(self) -> str:
        """A title for an axis or a column of these times."""
        return "sample" if self.unit == "sample" else f"time ({self.unit})"

    def times(self, indices: np.ndarray) -> np.ndarray:
        """Return the times of the samples with these indices."""
        return self.start + indices / self.rate

    def from_sample(self, index: int) -> Self:
        """Return the axis of the part of the signal that begins at sample `index`."""
        return replace(self, start=self.start + index / self.rate)


@dataclass(frozen=True, eq=False)
class Signal:
    """The samples of a file, with what the file says about them.

    Attributes
    ----------
    samples : numpy.ndarray
        ``(channels, samples)``, or ``(channels, rows, columns)`` for an image. A missing
        value is NaN.
    names : tuple of str
        One for each channel.
    time : TimeAxis
        Counts samples if the file gives no rate.
    notes : tuple of str
        What the reader decided for itself, such as which column is time.
    file : str
        Where the samples were read.
    """

    samples: np.ndarray
    names: tuple[str, ...]
    time: TimeAxis = TimeAxis()
    notes: tuple[str, ...] = ()
    file: str = ""

    @property
    def is_image(self) -> bool:
        """Whether each channel has two axes."""
        return self.samples.ndim == 3

    @property
    def sampling_rate(self) -> float | None:
        """Samples per ``time.unit``, or None if it is not known."""
        return None if self.time.unit == "sample" else self.time.rate

    def between(self, start: float | None = None, stop: float | None = None) -> Self:
        """Return the part from time `start` up to, but without, time `stop`."""
        if start is None and stop is None:
            return self
        if self.is_image:
            raise ValueError("An image has no time range; leave out `start` and `stop`.")
        n_samples = self.samples.shape[-1]
        first = 0 if start is None else self._index_at(start)
        end = n_samples if stop is None else self._index_at(stop)
        if first >= end:
            begins, ends = self.time.times(np.array([0, n_samples]))
            raise ValueError(
                f"No sample lies between `start` and `stop`: the signal runs from "
                f"{begins:.10g} to {ends:.10g} (unit: {self.time.unit})."
            )
        return replace(self, samples=self.samples[:, first:end], time=self.time.from_sample(first))

    def with_note(self, note: str) -> Self:
        """Return the signal with one more of its `notes`."""
        return replace(self, notes=(*self.notes, note))

    def _index_at(self, time: float) -> int:
        if math.isnan(time):
            raise ValueError("`start` and `stop` must be numbers, not NaN.")
        position = (time - self.time.start) * self.time.rate - 1e-6
        return math.ceil(min(max(position, 0), self.samples.shape[-1]))
