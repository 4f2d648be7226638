"""MATLAB's files before v7.3.

SciPy can only load a Level 5 variable whole, which is 1.45 GB for the 29 MB that the Darcy
benchmark uses, and some damage crashes it. This module finds where the numbers lie instead.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from safdno_io.arrays import (
    Index,
    MappedArray,
    MemoryArray,
    Readable,
    SequentialArray,
    StoredArray,
    dense_strides,
    read_exactly,
    skip,
)

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_NUMBER_TYPES |= {12: "i8", 13: "u8"}
_STRUCT_CLASS, _NUMBER_CLASSES, _COMPLEX_FLAG = 2, range(6, 16), 0x800
_LONGEST_NAME_LIST = 2**20


def read_old_matlab(path: Path) -> dict[str, StoredArray]:
    """Load the numeric arrays of a version 4 file."""
    import scipy.io  # slow to import

    return {
        name: MemoryArray.wrap(values, path)
        for name, values in scipy.io.loadmat(str(path), appendmat=False).items()
        if isinstance(values, np.ndarray) and values.dtype.kind in "biufc"
    }


def read_matlab(path: Path) -> dict[str, StoredArray]:
    """List the numeric arrays of a Level 5 file, with those of single structs."""
    arrays: dict[str, StoredArray] = {}
    file_size = path.stat().st_size
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}[read_exactly(file, _HEADER_BYTES)[-2:]]
        while (start := file.tell()) < file_size:
            kind, length = struct.unpack(order + "II", read_exactly(file, 8))
            if start + 8 + length > file_size:
                raise EOFError("it ends in the middle of a variable")
            if kind == _COMPRESSED:
                parser = _Parser(path, _Inflater(file), order, 0, compressed_at=start + 8)
            else:
                parser = _Parser(path, file, order, file.seek(start))
            arrays.update(parser.matrix(None))
            file.seek(start + 8 + length)
    return arrays


@dataclass(frozen=True, kw_only=True, eq=False)
class _ComplexArray(StoredArray):
    """MATLAB stores all the real parts, and then all the imaginary ones."""

    real: StoredArray
    imaginary: StoredArray
    is_seekable = False

    def _read_stored(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        indices = list(indices)
        parts = (part._read_stored(indices) for part in (self.real, self.imaginary))
        for real, imaginary in zip(*parts, strict=True):
            yield real + 1j * imaginary


@dataclass
class _Parser:
    """Walks the tagged elements of one variable."""

    path: Path
    stream: Readable
    order: str
    position: int
    compressed_at: int | None = None

    def take(self, size: int) -> bytes:
        self.position += size
        return read_exactly(self.stream, size)

    def move_to(self, position: int) -> None:
        if isinstance(self.stream, io.IOBase) and position >= self.position:
            self.stream.seek(position)
        else:
            skip(self.stream, position - self.position)
        self.position = position

    def tag(self) -> tuple[int, int, int]:
        """Read an element's type and length, and give also the padding after its data."""
        (word,) = struct.unpack(self.order + "I", self.take(4))
        if word >> 16:  # up to four bytes share their tag's eight
            return word & 0xFFFF, word >> 16, -(word >> 16) % 4
        (length,) = struct.unpack(self.order + "I", self.take(4))
        return word, length, -length % 8

    def small_element(self) -> bytes:
        _, length, padding = self.tag()
        if length > _LONGEST_NAME_LIST:
            raise ValueError("a variable's header is too long")
        return self.take(length + padding)[:length]

    def integers(self) -> list[int]:
        return np.frombuffer(self.small_element(), self.order + "u4").tolist()

    def matrix(self, name: str | None) -> Iterator[tuple[str, StoredArray]]:
        """Yield the arrays in the next element; a struct's fields are named by the caller."""
        kind, length, _ = self.tag()
        end, is_field = self.position + length, name is not None
        if kind != _MATRIX:
            raise ValueError(f"unknown element type {kind}")
        flags = self.integers()[0] if length else 0
        array_class = flags & 0xFF
        if array_class in (_STRUCT_CLASS, *_NUMBER_CLASSES):
            shape = tuple(self.integers())
            own_name = self.small_element().decode()
            name = name or own_name
            if array_class == _STRUCT_CLASS and math.prod(shape) == 1:
                yield from self.struct_fields(name)
            elif array_class != _STRUCT_CLASS and name:  # the nameless one is MATLAB's own record
                yield name, self.numbers(shape, is_complex=bool(flags & _COMPLEX_FLAG))
        if is_field:
            self.move_to(end)

    def struct_fields(self, name: str) -> Iterator[tuple[str, StoredArray]]:
        (width,) = self.integers()
        names = self.small_element()
        for start in range(0, len(names), width):
            field = names[start : start + width].partition(b"\0")[0].decode()
            yield from self.matrix(f"{name}/{field}")

    def numbers(self, shape: tuple[int, ...], *, is_complex: bool) -> StoredArray:
        kind, length, padding = self.tag()
        if kind not in _NUMBER_TYPES:
            raise ValueError(f"unknown number type {kind}")
        dtype = np.dtype(self.order + _NUMBER_TYPES[kind])
        if length != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{length:,} bytes do not make the declared shape {shape}")
        strides = dense_strides(shape, dtype, fortran=True)
        layout: dict[str, Any] = {"source": str(self.path), "shape": shape, "strides": strides}
        real: StoredArray
        if self.compressed_at is None:
            real = MappedArray(dtype=dtype, offset=self.position, **layout)
        else:
            opener = partial(_open_inflated, self.path, self.compressed_at)
            real = SequentialArray(dtype=dtype, offset=self.position, open_stream=opener, **layout)
        if not is_complex:
            return real
        self.move_to(self.position + length + padding)
        imaginary = self.numbers(shape, is_complex=False)
        return _ComplexArray(dtype=np.dtype(complex), real=real, imaginary=imaginary, **layout)


class _Inflater:
    """The decompressed bytes of the zlib stream at a file's current position."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._zlib = zlib.decompressobj()

    def read(self, size: int, /) -> bytes:
        parts = []
        while size and not self._zlib.eof:
            compressed = self._zlib.unconsumed_tail or self._file.read(2**16)
            parts.append(self._zlib.decompress(compressed, size))
            if not (compressed or parts[-1]):
                raise EOFError("it ends in the middle of a variable")
            size -= len(parts[-1])
        return b"".join(parts)


@contextmanager
def _open_inflated(path: Path, start: int) -> Iterator[_Inflater]:
    with path.open("rb") as file:
        file.seek(start)
        yield _Inflater(file)
