"""MATLAB's Level 5 files (``save -v6`` and ``-v7``).

SciPy can only load a variable whole, which is 1.45 GB for the 29 MB that the Darcy benchmark
uses. This module finds where the numbers lie, so that they are read in pieces.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from nn.data.formats.stored import (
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


def read_matlab(path: Path) -> dict[str, StoredArray]:
    """List the numeric arrays, and those in single structs as ``struct/field``."""
    arrays: dict[str, StoredArray] = {}
    file_size = path.stat().st_size
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}[read_exactly(file, _HEADER_BYTES)[-2:]]
        while (start := file.tell()) < file_size:
            kind, length = struct.unpack(order + "II", read_exactly(file, 8))
            if start + 8 + length > file_size:
                raise EOFError("it ends in the middle of a variable")
            if kind == _COMPRESSED:
                parser = _Parser(_Inflater(file), order, 0)
            else:
                parser = _Parser(file, order, file.seek(start))
            for name, found in parser.matrix(None):
                arrays[name] = found.stored(path, start + 8 if kind == _COMPRESSED else None)
            file.seek(start + 8 + length)
    return arrays


@dataclass(frozen=True)
class _Numbers:
    """Where the column-major values of one array begin."""

    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int

    def stored(self, path: Path, compressed_at: int | None) -> StoredArray:
        shape, dtype, offset = self.shape, self.dtype, self.offset
        if dtype.kind == "c":  # listed only so that it is refused by name
            return MemoryArray.wrap(np.broadcast_to(dtype.type(0), shape))
        strides = dense_strides(shape, dtype.itemsize, fortran=True)
        if compressed_at is None:
            return MappedArray(shape=shape, dtype=dtype, path=path, offset=offset, strides=strides)
        opener = partial(_open_inflated, path, compressed_at)
        return SequentialArray(
            shape=shape, dtype=dtype, open_stream=opener, offset=offset, strides=strides
        )


@dataclass
class _Parser:
    """Walks the tagged elements of one variable."""

    stream: Readable
    order: str
    position: int

    def take(self, size: int) -> bytes:
        self.position += size
        return read_exactly(self.stream, size)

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

    def matrix(self, name: str | None) -> Iterator[tuple[str, _Numbers]]:
        """Yield the arrays in the next element; a struct's fields are named by the caller."""
        kind, length, _ = self.tag()
        end, is_field = self.position + length, name is not None
        if kind != _MATRIX:
            raise ValueError(f"unknown element type {kind}")
        flags = self.integers()[0] if length else 0
        if flags & 0xFF in (_STRUCT_CLASS, *_NUMBER_CLASSES):
            shape = tuple(self.integers())
            own_name = self.small_element().decode()
            name = name or own_name
            if flags & 0xFF == _STRUCT_CLASS:
                yield from self.struct_fields(name) if math.prod(shape) == 1 else ()
            elif name:  # the nameless one holds MATLAB's own records
                yield name, self.numbers(shape, is_complex=bool(flags & _COMPLEX_FLAG))
        if is_field:
            self.move_to(end)

    def struct_fields(self, name: str) -> Iterator[tuple[str, _Numbers]]:
        (width,) = self.integers()
        names = self.small_element()
        for start in range(0, len(names), width):
            field = names[start : start + width].partition(b"\0")[0].decode()
            yield from self.matrix(f"{name}/{field}")

    def numbers(self, shape: tuple[int, ...], *, is_complex: bool) -> _Numbers:
        kind, length, _ = self.tag()
        if kind not in _NUMBER_TYPES:
            raise ValueError(f"unknown number type {kind}")
        dtype = np.dtype(self.order + _NUMBER_TYPES[kind])
        if length != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{length:,} bytes do not make the declared shape {shape}")
        return _Numbers(shape, np.dtype(np.complex64) if is_complex else dtype, self.position)

    def move_to(self, position: int) -> None:
        if isinstance(self.stream, io.IOBase) and position >= self.position:
            self.stream.seek(position)
        else:
            skip(self.stream, position - self.position)
        self.position = position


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
