"""A long recording, held as the decompositions of overlapping windows."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hardy.arrays import batch_shape
from tm.limits import MAX_OUTPUT_VALUES
from tm.recordings.windows import blending_weights, equal_batches, place_windows
from tm.results import storage
from tm.results.decomposition import Decomposition, as_stored
from tm.results.presentation import describe_error, move_to_time

_MAX_LENGTH = 2**40  # of a saved recording, so that placing its windows cannot overflow


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A signal decomposed in windows; made by `decompose_recording` or `load`.

    It holds poles and coefficients, and no samples. Its arrays are NumPy's. A channel is a
    position along the axes other than `axis`, counted in row-major order.
    """

    shape: tuple[int, ...]
    axis: int
    overlap: int
    stretches: np.ndarray  # (n, 3): channel, start and stop of each run between long gaps
    channel_errors: np.ndarray
    centered_errors: np.ndarray
    _batch: Decomposition  # a row for each window; its length is that of a whole window

    def __repr__(self) -> str:
        return (
            f"Recording(shape={self.shape}, windows={len(self.windows)}, n_modes={self.n_modes}, "
            f"{describe_error(self.centered_errors, self.channel_errors)})"
        )

    @property
    def n_samples(self) -> int:
        """The length of each channel."""
        return self.shape[self.axis]

    @property
    def sampling_rate(self) -> float:
        """Samples per unit of time."""
        return self._batch.sampling_rate

    @property
    def n_modes(self) -> int:
        """The most modes that a window uses."""
        return self._batch.n_modes

    @property
    def n_stored(self) -> int:
        """The real numbers that describe all the windows."""
        return self._batch.n_stored

    @property
    def relative_error(self) -> np.ndarray:
        """For each channel, that of `reconstruct` over the samples that were not missing."""
        return self.channel_errors.reshape(self._channel_shape)[()]

    @property
    def centered_error(self) -> np.ndarray:
        """As `relative_error`, but against each channel less its mean."""
        return self.centered_errors.reshape(self._channel_shape)[()]

    @cached_property
    def windows(self) -> np.ndarray:
        """A structured array with each window's ``channel``, ``start`` and ``stop`` sample."""
        return place_windows(self.stretches, self._batch.n_samples, self.overlap)

    @property
    def window_errors(self) -> np.ndarray:
        """Each window's relative error, before blending."""
        return self._batch.relative_error

    @property
    def stop_reasons(self) -> np.ndarray:
        """Which rule ended each window."""
        return self._batch.expansion.stop_reasons

    def window(self, index: int) -> Decomposition:
        """Return the decomposition of one of the `windows`, padded with zeros to `n_modes`."""
        one = self._select(np.array([index]))
        return replace(one, shape=one.shape[1:], axis=0)

    def reconstruct(self, start: float = 0, stop: float | None = None) -> np.ndarray:
        """Return the approximation from time `start` up to time `stop`, with NaN in the gaps.

        Times are in seconds if a sampling rate was given, and in samples otherwise. Only the
        windows in that range are evaluated.
        """
        return self._blend(Decomposition.reconstruct, start, stop)

    def trend(self, start: float = 0, stop: float | None = None) -> np.ndarray:
        """Return the lines taken out of the windows: `reconstruct` less all the `components`."""
        return self._blend(Decomposition.trend, start, stop)

    def keep(
        self,
        low: float | None = None,
        high: float | None = None,
        start: float = 0,
        stop: float | None = None,
    ) -> np.ndarray:
        """Return a band of frequencies, as `Decomposition.keep` does, over a range of time."""
        return self._blend(lambda windows: windows.keep(low, high), start, stop)

    def remove(
        self,
        low: float | None = None,
        high: float | None = None,
        start: float = 0,
        stop: float | None = None,
    ) -> np.ndarray:
        """Return `reconstruct` less what `keep` gives for this band."""
        return self._blend(lambda windows: windows.remove(low, high), start, stop)

    def components(self, start: float = 0, stop: float | None = None) -> np.ndarray:
        """Return each mode over a range of time, on a new axis just before that of time.

        Component k joins the k-th modes of the windows, each of which chose its own poles.
        """
        return self._blend(Decomposition.components, start, stop, mode_axis=(self.n_modes,))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy ``.npz`` archive at exactly this path, for `tm.load`."""
        layout = {
            "shape": self.shape,
            "axis": self.axis,
            "overlap": self.overlap,
            "stretches": self.stretches.tolist(),
            "errors": self.channel_errors.tolist(),
            "centered_errors": self.centered_errors.tolist(),
        }
        storage.write(path, replace(as_stored(self._batch), recording=layout))

    @classmethod
    def from_saved(cls, batch: Decomposition, layout: Any, path: str | os.PathLike[str]) -> Self:
        """Rebuild what `save` wrote, after checking that the `layout` fits the windows."""
        try:
            errors = np.array(layout["errors"], float)
            recording = cls(
                shape=tuple(layout["shape"]),
                axis=layout["axis"],
                overlap=layout["overlap"],
                stretches=np.array(layout["stretches"]),
                channel_errors=errors,
                # The first format did not record these.
                centered_errors=np.array(layout.get("centered_errors", errors * np.nan), float),
                _batch=batch,
            )
            is_sound = recording._is_sound()
        except (KeyError, IndexError, TypeError, ValueError, OverflowError):
            is_sound = False
        if not is_sound:
            raise ValueError(f"{path} is damaged: its windows do not fit its recording.")
        return recording

    @property
    def _channel_shape(self) -> tuple[int, ...]:
        return batch_shape(self.shape, [self.axis])

    def _is_sound(self) -> bool:
        """Tell whether fields that came from a file fit together; odd ones may also raise."""
        numbers = (*self.shape, self.axis, self.overlap)
        if not all(type(number) is int and number >= 0 for number in numbers):
            return False
        if self.stretches.dtype.kind != "i" or 3 * self.overlap > self._batch.n_samples:
            return False
        n_channels = math.prod(self._channel_shape)
        if not self.channel_errors.shape == self.centered_errors.shape == (n_channels,):
            return False
        channel, start, stop = self.stretches.T
        if not np.array_equal(np.unique(channel), np.arange(n_channels)):
            return False
        if not np.all((start >= 0) & (start < stop) & (stop <= min(self.n_samples, _MAX_LENGTH))):
            return False
        has_a_row_each = self._batch.axis == 1 and self._batch.shape[:-1] == (len(self.windows),)
        return has_a_row_each and not self._batch.shared_poles

    def _select(self, rows: np.ndarray) -> Decomposition:
        """Return some windows, all of one length, as a batch."""
        first = self.windows[rows[0]]
        shape = (len(rows), int(first["stop"] - first["start"]))
        return replace(self._batch, expansion=self._batch.expansion.take(rows), shape=shape)

    def _blend(
        self,
        evaluate: Callable[[Decomposition], np.ndarray],
        start: float,
        stop: float | None,
        mode_axis: tuple[int, ...] = (),
    ) -> np.ndarray:
        """Add up what `evaluate` gives for each window in a range of time, faded at the joins."""
        first, end = self._sample_range(start, stop)
        shape = (len(self.channel_errors), *mode_axis, end - first)
        if math.prod(shape) > MAX_OUTPUT_VALUES:
            raise ValueError(
                f"An array of shape {shape} is past the limit of {MAX_OUTPUT_VALUES:,} values. "
                "Ask for a shorter range with `start` and `stop`."
            )
        # The gaps keep their NaN, and the stretches between them start from zero.
        total = np.full(shape, np.nan, self._batch.jump.dtype)
        for channel, low, high in self.stretches:
            total[channel, ..., max(low - first, 0) : max(high - first, 0)] = 0
        wanted = np.flatnonzero((self.windows["start"] < end) & (self.windows["stop"] > first))
        for rows in equal_batches(self.windows, wanted):
            for window, part in zip(self.windows[rows], evaluate(self._select(rows)), strict=True):
                low, high = max(window["start"], first), min(window["stop"], end)
                part = part * blending_weights(window, self.overlap)
                inside = part[..., low - window["start"] : high - window["start"]]
                total[window["channel"], ..., low - first : high - first] += inside
        total = total.reshape(*self._channel_shape, *shape[1:])
        return move_to_time(total, len(self._channel_shape), self.axis)

    def _sample_range(self, start: float, stop: float | None) -> tuple[int, int]:
        duration = self.n_samples / self.sampling_rate
        times = np.clip([start, duration if stop is None else stop], 0, duration)
        # The slack keeps 0.1 * 30, which rounds to just above 3, on sample 3.
        first, end = np.ceil(times * self.sampling_rate - 1e-6)
        if not (start >= 0 and first < end):
            raise ValueError(
                f"No samples lie between `{start=}` and `{stop=}`: the recording runs from 0 to "
                f"{duration:.10g}."
            )
        return int(first), int(end)
