"""One variable over all files, as a table whose rows are single frames of single samples."""

import copy
import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from nn.data.selection import Selection
from nn.data.spool import Spool, SpooledSelection

_SCAN_VALUES = 2**19  # few enough to stay in the processor's cache


class Rows:
    """Rows of shape ``(channel, *grid)``, held in one tensor or read from the disk when needed.

    Attributes
    ----------
    means, variances : array
        Of each row's channels, over the grid.
    checksums : array
        Of each row's values.
    """

    def __init__(
        self, selections: Sequence[Selection], *, in_memory: bool, advance: Callable[[int], None]
    ) -> None:
        """Read and check every value, telling `advance` of each twice: loaded, and measured."""
        self._selections = selections
        self.row_shape = selections[0].row_shape
        self.starts = np.cumsum([0, *(selection.n_rows for selection in selections)])
        self._shape = (int(self.starts[-1]), *self.row_shape)
        self._held: torch.Tensor | None = None
        if in_memory:
            self._held = torch.from_numpy(self._load(advance))
            self._selections = ()  # lets go of the caller's arrays and of mapped files
        else:
            self._stamps = [_stamps(selection.container.paths) for selection in selections]
            self._readers = self._open_readers(advance)
        self._measure(advance)
        if np.sqrt(self.means**2 + self.variances).max() < np.finfo(np.float32).tiny:
            for selection in selections:
                selection.check_is_zero()

    @property
    def n_bytes(self) -> int:
        """Size of all the rows."""
        return 4 * math.prod(self._shape)

    @property
    def is_streamed(self) -> bool:
        """Whether `take` reads from the disk."""
        return self._held is None

    def take(self, first_rows: np.ndarray, count: int) -> torch.Tensor:
        """Give `count` consecutive rows of a sample from each start: ``(batch, count, *row)``."""
        if self._held is not None:
            rows = torch.from_numpy((first_rows[:, None] + np.arange(count)).ravel())
            taken = self._held.index_select(0, rows.to(self._held.device, non_blocking=True))
            return taken.unflatten(0, (-1, count))
        values = np.empty((len(first_rows), count, *self.row_shape), np.float32)
        parts = np.searchsorted(self.starts, first_rows, side="right") - 1
        for part in np.unique(parts):
            selection, places = self._selections[part], np.flatnonzero(parts == part)
            if _stamps(selection.container.paths) != self._stamps[part]:
                raise OSError(f"{selection.container.name} changed while it was in use.")
            samples, frames = np.divmod(first_rows[places] - self.starts[part], selection.shape[1])
            corners = zip(samples.tolist(), frames.tolist(), strict=True)
            requests = [(slice(s, s + 1), slice(f, f + count)) for s, f in corners]
            for place, window in zip(places, self._readers[part].read(requests), strict=True):
                values[place].reshape(window.shape)[...] = window
        return torch.from_numpy(values)

    def held_on(self, device: torch.device) -> "Rows":
        """Make a copy that holds all the rows on a device."""
        moved = copy.copy(self)
        if self._held is not None:
            moved._held = self._held.to(device)
            return moved
        moved._held = torch.empty(self._shape, dtype=torch.float32, device=device)
        for start, values in self._in_order():
            moved._held[start : start + len(values)] = torch.tensor(values)
        return moved

    def _load(self, advance: Callable[[int], None]) -> np.ndarray:
        rows = np.empty(self._shape, np.float32)
        for selection, start in zip(self._selections, self.starts, strict=False):
            destination = rows[start : start + selection.n_rows].reshape(selection.shape)
            for index, values in selection.blocks():
                destination[index] = values
                advance(values.size)
        return rows

    def _open_readers(self, advance: Callable[[int], None]) -> list[Selection | SpooledSelection]:
        n_copied = sum(math.prod(s.shape) for s in self._selections if not s.has_rows_apart)
        advance(math.prod(self._shape) - n_copied)
        if not n_copied:
            return list(self._selections)
        spool = Spool(self._selections[0].container.name, 4 * n_copied)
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
            for values in reader.read(list(itertools.product(samples, frames))):
                rows = np.ascontiguousarray(values).reshape(-1, *self.row_shape)
                yield start, rows
                start += len(rows)

    def _measure(self, advance: Callable[[int], None]) -> None:
        self.means, self.variances = np.empty((2, *self._shape[:2]))
        self.checksums = np.empty(self._shape[0], np.uint32)
        for start, rows in self._in_order():
            place = slice(start, start + len(rows))
            self.checksums[place] = [zlib.crc32(row.data) for row in rows]
            values = rows.reshape(*rows.shape[:2], -1).astype(np.float64)
            self.means[place] = values.mean(axis=2)
            values -= self.means[place, :, None]
            self.variances[place] = np.einsum("rcp,rcp->rc", values, values) / values.shape[2]
            advance(rows.size)


def _pieces(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def _stamps(paths: Sequence[Path]) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
