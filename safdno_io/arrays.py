"""Arrays that stay in their file until a part of them is asked for."""

import math
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np

from safdno_io.attributes import unpack

Index = tuple[slice, ...]

# Checksums cover whole arrays, so checking one means reading parts that are not used.
CHECKSUM_BYTES = 2**28


class UnsupportedFileError(ValueError):
    """The file is whole, but is of a kind that is not read."""


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into one ValueError that names the file."""
    try:
        yield
    except UnsupportedFileError as error:
        raise ValueError(f"Cannot read {name}: {error}") from error
    except (FileNotFoundError, PermissionError, BlockingIOError, ImportError):
        raise
    except Exception as error:
        detail = str(error).partition("\n")[0][:200] or type(error).__name__
        raise ValueError(f"{name} is truncated or damaged ({detail}).") from error


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredArray(ABC):
    """An array's shape, type and labels, and a way to read slices of it.

    Attributes
    ----------
    source : str
        The file, for messages.
    dims : tuple of str
        The names of the axes, if the file has them.
    attributes : mapping
        Units, packing and the like, as NetCDF's conventions name them.
    strides : tuple of int
        Bytes between neighbors along each axis, as stored.
    chunks : tuple of int
        The extents of the pieces that can only be read whole; empty if there are none.
    """

    source: str
    shape: tuple[int, ...]
    dtype: np.dtype
    strides: tuple[int, ...]
    chunks: tuple[int, ...] = ()
    dims: tuple[str, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    is_seekable: ClassVar[bool] = True

    @property
    def size(self) -> int:
        """Number of values."""
        return math.prod(self.shape)

    @property
    def order(self) -> list[int]:
        """The axes, from the one that varies most slowly in the storage to the fastest."""
        return sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]))

    def read(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        """Yield the physical values at each index, with NaN for missing ones.

        The file is opened once. A result may be a view of it.
        """
        with reading(self.source):
            for stored in self._read_stored(indices):
                yield unpack(stored, self.attributes)

    def load(self) -> np.ndarray:
        """Read all the values."""
        [values] = self.read([(slice(None),) * len(self.shape)])
        return values

    @abstractmethod
    def _read_stored(self, indices: Iterable[Index]) -> Iterator[np.ndarray]: ...


def dense_strides(shape: tuple[int, ...], dtype: np.dtype, *, fortran: bool) -> tuple[int, ...]:
    """Give the strides in bytes of an array without gaps."""
    return tuple(
        dtype.itemsize * math.prod(shape[:axis] if fortran else shape[axis + 1 :])
        for axis in range(len(shape))
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class MemoryArray(StoredArray):
    """A NumPy array that already exists; masked values count as missing."""

    values: np.ndarray

    @classmethod
    def wrap(cls, values: Any, source: object, **labels: Any) -> "MemoryArray":
        """Wrap without copying."""
        values = np.asanyarray(values)
        layout = {"shape": values.shape, "dtype": values.dtype, "strides": values.strides}
        return cls(source=str(source), values=values, **layout, **labels)

    def _read_stored(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        for index in indices:
            part = self.values[index or ...]
            if isinstance(part, np.ma.MaskedArray):
                part = np.ma.filled(part.astype(np.result_type(part, np.float32)), np.nan)
            yield np.asarray(part)


@dataclass(frozen=True, kw_only=True, eq=False)
class MappedArray(StoredArray):
    """Values that lie uncompressed in the file `source`, from `offset` on."""

    offset: int

    def _read_stored(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        with open(self.source, "rb") as file:
            for index in indices:
                # A mapping per slice: its pages leave this process when the view is dropped.
                pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                whole = np.ndarray(self.shape, self.dtype, pages, self.offset, self.strides)
                yield whole[index or ...]

    def __post_init__(self) -> None:
        last = sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        end, available = self.offset + last + self.dtype.itemsize, Path(self.source).stat().st_size
        if self.size and end > available:
            raise ValueError(f"shape {self.shape} needs {end:,} bytes; it has {available:,}")


class Readable(Protocol):
    """A stream of bytes."""

    def read(self, size: int, /) -> bytes:
        """Give the next `size` bytes, or fewer at the end."""


def read_exactly(stream: Readable, size: int) -> bytes:
    """Read `size` bytes or raise EOFError."""
    data = stream.read(size)
    if len(data) != size:
        raise EOFError("it ends too early")
    return data


def skip(stream: Readable, size: int) -> None:
    """Pass over `size` bytes of a stream that cannot seek."""
    if size < 0:
        raise ValueError("its parts overlap")
    while size:
        size -= len(read_exactly(stream, min(size, 2**22)))


@dataclass(frozen=True, kw_only=True, eq=False)
class SequentialArray(StoredArray):
    """Values in a compressed or checksummed stream. Each slice must lie after the one before."""

    open_stream: Callable[[], AbstractContextManager[Readable]]
    offset: int
    is_seekable: ClassVar[bool] = False

    def _read_stored(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        with self.open_stream() as stream:
            position = -self.offset
            for index in indices:
                picks = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
                axes = list(zip(picks, self.strides, strict=True))
                start = sum(pick[0] * stride for pick, stride in axes)
                end = sum(pick[-1] * stride for pick, stride in axes) + self.dtype.itemsize
                skip(stream, start - position)
                data, position = read_exactly(stream, end - start), end
                strides = [pick.step * stride for pick, stride in axes]
                yield np.ndarray([len(pick) for pick in picks], self.dtype, data, strides=strides)
            if self.size * self.dtype.itemsize - position <= CHECKSUM_BYTES:
                while stream.read(2**22):  # the checksum is verified at the end
                    pass
