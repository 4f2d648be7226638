"""A temporary copy, sample by sample, of data that are too large to hold and badly laid out."""

import mmap
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from nn.data.selection import Selection


class Spool:
    """A file with no name, so that it vanishes however the process ends."""

    def __init__(self, name: str, n_bytes: int) -> None:
        folder = tempfile.gettempdir()
        if n_bytes > (free := shutil.disk_usage(folder).free):
            raise OSError(
                f"Streaming {name} takes a temporary copy of {n_bytes:,} bytes, but {folder} has "
                f"{free:,} free. Set TMPDIR to another folder, or use less of the data."
            )
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)


class SpooledSelection:
    """A selection's blocks, each stored with its samples and frames outermost.

    Putting whole samples together on the disk would rewrite every page for each block of a
    column-major file, so a sample is gathered from its blocks when it is read.
    """

    def __init__(self, selection: Selection, spool: Spool, advance: Callable[[int], None]) -> None:
        self._shape, self._dtype, self._spool = selection.shape, selection.dtype, spool
        self._blocks, spans = [], []
        for index, values in selection.blocks():
            self._blocks.append((index[2:], values.shape, spool.file.tell()))
            spans.append([(index[a].start, index[a].start + values.shape[a]) for a in (0, 1)])
            spool.file.write(np.ascontiguousarray(values).data)
            advance(values.size)
        spool.file.flush()
        self._starts, self._stops = np.moveaxis(np.array(spans), -1, 0)

    def read(self, requests: Iterable[tuple[slice, slice]]) -> Iterator[np.ndarray]:
        """Yield the values of each pair of a range of samples and a range of frames."""
        for samples, frames in requests:
            start, stop = np.array([(samples.start, frames.start), (samples.stop, frames.stop)])
            lows, highs = np.maximum(self._starts, start), np.minimum(self._stops, stop)
            values = np.empty((*(stop - start), *self._shape[2:]), self._dtype)
            pages = mmap.mmap(self._spool.file.fileno(), 0, access=mmap.ACCESS_READ)
            for block in np.flatnonzero((lows < highs).all(axis=1)):
                index, shape, offset = self._blocks[block]
                low, high, corner = lows[block], highs[block], self._starts[block]
                stored = np.ndarray(shape, self._dtype, pages, offset)
                overlap = stored[*map(slice, low - corner, high - corner)]
                values[*map(slice, low - start, high - start), *index] = overlap
            yield values
