"""Arrays that stay in their file until a part of them is asked for."""

import math
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
import torch

Index = tuple[slice, ...]

# Checksums cover whole arrays, so checking one means reading parts that are not used.
CHECKSUM_BYTES = 2**28


class UnsupportedFileError(ValueError):
    """The file is whole, but is of a kind that is not read."""


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into one ValueError that names the file."""
    try:
        yield
    except UnsupportedFileError as error:
        raise ValueError(f"Cannot read {name}: {error}") from error
    except (FileNotFoundError, PermissionError, BlockingIOError):
        raise
    except Exception as error:
        detail = str(error).partition("\n")[0][:200] or type(error).__name__
        raise ValueError(f"{name} is truncated or damaged ({detail}).") from error


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredArray(ABC):
    """The shape and type of an array, and a way to read slices of it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    dims: tuple[str, ...] = ()  # the names of the axes, if the file has them
    attributes: Mapping[str, Any] = field(default_factory=dict)
    is_seekable: ClassVar[bool] = True

    @property
    def size(self) -> int:
        """Number of values."""
        return math.prod(self.shape)

    @property
    @abstractmethod
    def order(self) -> list[int]:
        """The axes, from the one that varies most slowly in the storage to the fastest."""

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        """The extents of the pieces that can only be read whole."""
        return (1,) * len(self.shape)

    def first_unwritten(self, index: Index) -> tuple[int, ...] | None:
        """Find, without reading values, a position within `index` that holds none."""
        return None

    @abstractmethod
    def read(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        """Yield the stored values at each index, opening the file once."""


@dataclass(frozen=True, eq=False)
class Container:
    """The named arrays of one file, or of one simulation within a file."""

    name: str
    arrays: Mapping[str, StoredArray]
    format: str
    group_attributes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    paths: tuple[Path, ...] = ()
    is_group: bool = False  # one of a file's numbered groups, each a single simulation

    def find(self, name: str) -> str | None:
        """Give the key of an array, which may be named without its group or in another case."""
        if name in self.arrays:
            return name
        if self.format == "npy" and [path.stem for path in self.paths] == [name]:
            return next(iter(self.arrays))
        ending = "/" + name.strip("/").casefold()
        keys = [key for key in self.arrays if f"/{key}".casefold().endswith(ending)]
        return keys[0] if len(keys) == 1 else None

    def file_of(self, name: str) -> str:
        """Name the place of one array, which for NPY is a file of its own."""
        if self.format != "npy":
            return self.name
        return str(self.paths[list(self.arrays).index(self.find(name) or name)])

    def __getitem__(self, name: str) -> StoredArray:
        key = self.find(name)
        if key is None:
            hint = " Put spaces, not commas, between names." * ("," in name)
            raise ValueError(
                f"{self.name} has no variable {name!r}; it holds {self.listing()}.{hint}"
            )
        return self.arrays[key]

    def listing(self, limit: int = 12) -> str:
        """List the largest arrays with their shapes, for messages."""
        names = sorted(self.arrays, key=lambda name: -self.arrays[name].size)
        shown = ", ".join(f"{name!r} {self.arrays[name].shape}" for name in names[:limit])
        return shown + (f" and {len(names) - limit} more" if len(names) > limit else "")


def _by_stride(strides: Sequence[int]) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def dense_strides(shape: tuple[int, ...], itemsize: int, *, fortran: bool) -> tuple[int, ...]:
    """Give the strides in bytes of an array without gaps."""
    return tuple(
        itemsize * math.prod(shape[:axis] if fortran else shape[axis + 1 :])
        for axis in range(len(shape))
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class MemoryArray(StoredArray):
    """A NumPy array or a tensor that already exists."""

    values: Any

    @classmethod
    def wrap(cls, values: Any, **options: Any) -> "MemoryArray":
        """Wrap without copying."""
        if isinstance(values, torch.Tensor):
            values = values.detach()
            dtype = np.dtype(np.complex64 if values.is_complex() else np.float32)
        else:
            values = np.asanyarray(values)
            dtype = values.dtype
        return cls(shape=tuple(values.shape), dtype=dtype, values=values, **options)

    @property
    def order(self) -> list[int]:
        """The axes by falling stride."""
        values = self.values
        return _by_stride(values.stride() if isinstance(values, torch.Tensor) else values.strides)

    def read(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        """Yield the slices, with masked values as NaN."""
        for index in indices:
            part = self.values[index or ...]
            if isinstance(part, torch.Tensor):
                yield part.float().numpy(force=True)
            elif isinstance(part, np.ma.MaskedArray):
                yield np.ma.filled(part.astype(np.float64), np.nan)
            else:
                yield np.asarray(part)


@dataclass(frozen=True, kw_only=True, eq=False)
class MappedArray(StoredArray):
    """Values that lie uncompressed in a file."""

    path: Path
    offset: int
    strides: tuple[int, ...]

    def __post_init__(self) -> None:
        last = sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        end, available = self.offset + last + self.dtype.itemsize, self.path.stat().st_size
        if self.size and end > available:
            raise ValueError(f"shape {self.shape} needs {end:,} bytes; it has {available:,}")

    @property
    def order(self) -> list[int]:
        """The axes by falling stride."""
        return _by_stride(self.strides)

    def read(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        """Yield views of the file."""
        with self.path.open("rb") as file:
            for index in indices:
                # A mapping per slice: its pages leave this process when the view is dropped.
                pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                whole = np.ndarray(self.shape, self.dtype, pages, self.offset, self.strides)
                yield whole[index or ...]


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
    """Values in a compressed or checksummed stream, which is read from front to back."""

    open_stream: Callable[[], AbstractContextManager[Readable]]
    offset: int
    strides: tuple[int, ...]
    is_seekable: ClassVar[bool] = False

    @property
    def order(self) -> list[int]:
        """The axes by falling stride."""
        return _by_stride(self.strides)

    def read(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        """Yield slices, each of which must lie wholly after the one before."""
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
