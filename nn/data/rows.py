"""One variable over all files, as a table whose rows are single frames of single samples."""

import copy
import itertools
import math
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from nn.data.selection import Selection
from nn.data.spool import Spool, SpooledSelection

MISSING = "a NaN or missing value"
FILL_ADVICE = " Correct the data, or replace missing values with `fill_missing`."

_SCAN_VALUES = 2**19  # few enough to stay in the processor's cache
_LARGEST_OFFSET = 32  # in standard deviations; past it, float32 would round the variation


def read_rows(
    selections: Sequence[Selection], *, most_bytes: float, advance: Callable[[int], None]
) -> "Rows":
    """Read a variable in float32, or in float64 if its file has digits that would be lost."""
    rows = Rows(selections, most_bytes=most_bytes, advance=advance)
    mean = rows.means.mean(axis=0)
    spread = np.sqrt(rows.variances.mean(axis=0) + rows.means.var(axis=0))
    is_tiny = np.hypot(mean, spread).max() < np.finfo(np.float32).tiny
    has_digits = any(
        not np.can_cast(each.array.dtype, np.float32) or "add_offset" in each.array.attributes
        for each in selections
    )
    if not (has_digits and (is_tiny or (abs(mean) > _LARGEST_OFFSET * spread).any())):
        return rows
    del rows
    wide = [replace(each, dtype=np.float64) for each in selections]
    rows = Rows(wide, most_bytes=most_bytes, advance=lambda _: None)
    largest = np.hypot(rows.means, np.sqrt(rows.variances)).max()
    if is_tiny and largest > 0:
        raise ValueError(
            f"{wide[0].array.source}: {wide[0].name!r} is at most {largest:.3g} in size, too "
            "small for float32. Store it in smaller units."
        )
    return rows


class Rows:
    """Rows of shape ``(channel, *grid)``, held in one tensor or read from the disk when needed.

    Attributes
    ----------
    means, variances : array
        Of each row's channels, over the points that are not missing.
    checksums : array
        Of each row's values.
    gaps : array
        A checksum of where each row's channels are missing; 0 if they are whole.
    """

    def __init__(
        self, selections: Sequence[Selection], *, most_bytes: float, advance: Callable[[int], None]
    ) -> None:
        """Read and check every value, telling `advance` of each twice: loaded, and measured."""
        self._selections = selections
        self.row_shape, self.dtype = selections[0].row_shape, np.dtype(selections[0].dtype)
        self.starts = np.cumsum([0, *(selection.n_rows for selection in selections)])
        self._shape = (int(self.starts[-1]), *self.row_shape)
        self.n_bytes = self.dtype.itemsize * math.prod(self._shape)
        self._held: torch.Tensor | None = None
        if self.n_bytes <= most_bytes:
            self._held = torch.from_numpy(self._load(advance))
        else:
            self._stamps = list(map(_stamp, selections))
            self._readers = self._open_readers(advance)
        self._measure(advance)

    @property
    def is_streamed(self) -> bool:
        """Whether `take` reads from the disk."""
        return self._held is None

    def release_files(self) -> None:
        """Let go of the caller's arrays and of mapped files, if the rows are held."""
        if not self.is_streamed:
            self._selections = ()

    def take(self, rows: np.ndarray) -> torch.Tensor:
        """Give the rows with these numbers, with the shape ``(*rows.shape, channel, *grid)``."""
        wanted = rows.ravel()
        if self._held is not None:
            index = torch.from_numpy(wanted).to(self._held.device, non_blocking=True)
            return self._held.index_select(0, index).unflatten(0, rows.shape)
        values = np.empty((len(wanted), *self.row_shape), self.dtype)
        parts = np.searchsorted(self.starts, wanted, side="right") - 1
        for part in np.unique(parts):
            selection, places = self._selections[part], np.flatnonzero(parts == part)
            if _stamp(selection) != self._stamps[part]:
                raise OSError(f"{selection.array.source} changed while it was in use.")
            samples, frames = np.divmod(wanted[places] - self.starts[part], selection.shape[1])
            # Frames that follow each other are read at once.
            ends = np.flatnonzero((np.diff(samples) != 0) | (np.diff(frames) != 1)) + 1
            runs = np.split(np.arange(len(places)), ends)
            requests = [(_span(samples[run]), _span(frames[run])) for run in runs]
            for run, block in zip(runs, self._readers[part].read(requests), strict=True):
                values[places[run]] = selection.oriented(block).reshape(-1, *self.row_shape)
        return torch.from_numpy(values).unflatten(0, rows.shape)

    def held_on(self, device: torch.device) -> "Rows":
        """Make a copy that holds all the rows on a device."""
        moved = copy.copy(self)
        if self._held is not None:
            moved._held = self._held.to(device)
            return moved
        moved._held = torch.empty(self._shape, dtype=getattr(torch, self.dtype.name), device=device)
        for start, values in self._in_order():
            moved._held[start : start + len(values)] = torch.tensor(values)
        return moved

    def refusal(self, row: int, is_wrong: np.ndarray, advice: str) -> ValueError:
        """Name the first of the missing values that `is_wrong` marks in a row."""
        part = int(np.searchsorted(self.starts, row, side="right")) - 1
        place = [int(at) for at in np.unravel_index(is_wrong.argmax(), is_wrong.shape)]
        return self._selections[part].refusal(MISSING, int(row - self.starts[part]), place, advice)

    def _load(self, advance: Callable[[int], None]) -> np.ndarray:
        rows = np.empty(self._shape, self.dtype)
        for selection, start in zip(self._selections, self.starts, strict=False):
            destination = rows[start : start + selection.n_rows].reshape(selection.shape)
            for index, values in selection.blocks():
                selection.oriented(destination)[index] = values
                advance(values.size)
        return rows

    def _open_readers(self, advance: Callable[[int], None]) -> list[Selection | SpooledSelection]:
        n_copied = sum(math.prod(s.shape) for s in self._selections if not s.has_rows_apart)
        advance(math.prod(self._shape) - n_copied)
        if not n_copied:
            return list(self._selections)
        spool = Spool(self._selections[0].array.source, self.dtype.itemsize * n_copied)
        return [
            selection if selection.has_rows_apart else SpooledSelection(selection, spool, advance)
            for selection in self._selections
        ]

    def _in_order(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield all the rows, a few at a time, with the number of the first."""
        count = max(_SCAN_VALUES // math.prod(self.row_shape), 1)
        if self._held is not None:
            for start in range(0, len(self._held), count):
                yield start, self._held[start : start + count].numpy()
            return
        start = 0
        for selection, reader in zip(self._selections, self._readers, strict=True):
            n_samples, n_frames = selection.shape[:2]
            samples, frames = _pieces(n_samples, count // n_frames or 1), _pieces(n_frames, count)
            for values in reader.read(itertools.product(samples, frames)):
                rows = np.ascontiguousarray(selection.oriented(values))
                yield start, rows.reshape(-1, *self.row_shape)
                start += rows.shape[0] * rows.shape[1]

    def _measure(self, advance: Callable[[int], None]) -> None:
        self.means, self.variances = np.empty((2, *self._shape[:2]))
        self.checksums = np.empty(self._shape[0], np.uint32)
        self.gaps = np.zeros(self._shape[:2], np.uint32)
        for start, rows in self._in_order():
            place = slice(start, start + len(rows))
            self.checksums[place] = [zlib.crc32(row.data) for row in rows.astype("f4", copy=False)]
            values = rows.reshape(*rows.shape[:2], -1).astype(np.float64)
            sums, counts = values.sum(axis=2), np.full(rows.shape[:2], values.shape[2])
            is_missing = np.isnan(values) if np.isnan(sums).any() else None
            if is_missing is not None:
                values[is_missing] = 0
                sums, counts = values.sum(axis=2), counts - is_missing.sum(axis=2)
                self._note_gaps(start, is_missing)
            self.means[place] = sums / counts
            values -= self.means[place, :, None]
            if is_missing is not None:
                values[is_missing] = 0
            self.variances[place] = np.einsum("rcp,rcp->rc", values, values) / counts
            advance(rows.size)

    def _note_gaps(self, start: int, is_missing: np.ndarray) -> None:
        for row, channel in np.argwhere(is_missing.any(axis=2)):
            if is_missing[row, channel].all():
                is_empty = is_missing[row] & is_missing[row].all(axis=1, keepdims=True)
                advice = " The whole field is missing, or was never written." + FILL_ADVICE
                raise self.refusal(start + row, is_empty.reshape(self.row_shape), advice)
            self.gaps[start + row, channel] = zlib.crc32(is_missing[row, channel].data) or 1


def _pieces(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def _span(positions: np.ndarray) -> slice:
    return slice(int(positions[0]), int(positions[-1]) + 1)


def _stamp(selection: Selection) -> tuple[int, int] | None:
    """Give the size and the time of change of the file, if the values come from one."""
    if not os.path.isfile(selection.array.source):
        return None
    status = os.stat(selection.array.source)
    return status.st_size, status.st_mtime_ns
