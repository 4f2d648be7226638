"""A signal as read from a file: named channels on one evenly spaced time axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

MAX_SAMPLES = 2**29  # over all channels; a week of two-lead ECG at 360 Hz has 435 million
MAX_CHANNELS = 2**14

Layout = Literal["auto", "columns", "rows", "image"]
TimeUnit = Literal["sample", "s", "min", "h", "day", "year"]


class ContentError(ValueError):
    """What is wrong with a file, worded to follow "Cannot read FILE: "."""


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
    """

    samples: np.ndarray
    names: tuple[str, ...]
    time: TimeAxis = TimeAxis()
    notes: tuple[str, ...] = ()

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
        if self.is_image:
            raise ValueError("An image has no time range; leave out --start and --stop.")
        n_samples = self.samples.shape[-1]
        first = 0 if start is None else self._index_at(start)
        end = n_samples if stop is None else self._index_at(stop)
        if first >= end:
            begins, ends = self.time.times(np.array([0, n_samples]))
            raise ValueError(
                f"No sample lies between --start and --stop: the signal runs from "
                f"{begins:.10g} to {ends:.10g} (unit: {self.time.unit})."
            )
        return replace(self, samples=self.samples[:, first:end], time=self.time.from_sample(first))

    def _index_at(self, time: float) -> int:
        if math.isnan(time):
            raise ValueError("--start and --stop must be numbers, not NaN.")
        position = (time - self.time.start) * self.time.rate - 1e-6
        return math.ceil(min(max(position, 0), self.samples.shape[-1]))


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file; `read_signal` describes the fields."""

    columns: Sequence[str] = ()
    variable: str | None = None
    layout: Layout = "auto"
    time_column: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    skip_lines: int = 0
    keep_gaps: bool = False

    @property
    def ignores_time(self) -> bool:
        """Whether the rows count as evenly spaced, whatever their times."""
        return self.time_column is not None and self.time_column.casefold() == "none"


def check_size(shape: Sequence[int]) -> None:
    """Refuse an array that is too large, before it is read."""
    n_values = math.prod(int(length) for length in shape)
    if n_values > MAX_SAMPLES:
        raise ContentError(
            f"it holds or declares {n_values:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Split it into shorter files."
        )


def listing(names: Sequence[str]) -> str:
    """Quote the first few names for a message."""
    shown = ", ".join(repr(name[:40]) for name in names[:16])
    return shown + (f" and {len(names) - 16} more" if len(names) > 16 else "")


def find_name(names: Sequence[str], wanted: str, kind: str = "column") -> int:
    """Find a name as typed, then in any letter case, then as a position that counts from 1."""
    wanted = wanted.strip()
    matches = [index for index, name in enumerate(names) if name == wanted] or [
        index for index, name in enumerate(names) if name.casefold() == wanted.casefold()
    ]
    if len(matches) > 1:
        positions = " or ".join(str(index + 1) for index in matches)
        raise ContentError(f"several {kind}s are named {wanted!r}; give the position, {positions}.")
    if matches:
        return matches[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise ContentError(
        f"there is no {kind} {wanted!r}. Choose from {listing(names)}, or give a position "
        f"from 1 to {len(names)}."
    )


def select_channels(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return the positions of the wanted channels; all of them if none is named."""
    if not wanted:
        return list(range(len(names)))
    return list(dict.fromkeys(find_name(names, name) for name in wanted))
