"""NPY and NPZ files."""

import math
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from hardy.files import read_npy_header
from nn.data.formats.stored import (
    CHECKSUM_BYTES,
    MappedArray,
    SequentialArray,
    StoredArray,
    UnsupportedFileError,
    dense_strides,
)

UNNAMED = "array"  # the variable of a file that holds one array and no names


def read_npy(path: Path) -> dict[str, StoredArray]:
    """List the one array of an NPY file."""
    with path.open("rb") as file:
        shape, fortran, dtype = read_npy_header(file)
        offset = file.tell()
    if dtype.hasobject:
        raise UnsupportedFileError(
            "it holds pickled Python objects, which could run code and are never loaded. "
            "Save the arrays with numpy.savez(path, x=x, y=y)."
        )
    strides = dense_strides(shape, dtype.itemsize, fortran=fortran)
    return {
        UNNAMED: MappedArray(shape=shape, dtype=dtype, path=path, offset=offset, strides=strides)
    }


def read_npz(path: Path) -> dict[str, StoredArray]:
    """List the arrays of an NPZ file."""
    with zipfile.ZipFile(path) as archive:
        return {
            member.filename.removesuffix(".npy"): _read_member(path, archive, member)
            for member in archive.infolist()
            if member.filename.endswith(".npy") and not member.filename.startswith("__MACOSX")
        }


def _read_member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> StoredArray:
    with archive.open(member) as file:
        shape, fortran, dtype = read_npy_header(file)
        offset = file.tell()
    if not dtype.hasobject and offset + math.prod(shape) * dtype.itemsize != member.file_size:
        raise ValueError(f"{member.filename!r} does not hold the declared shape {shape}")
    strides = dense_strides(shape, dtype.itemsize, fortran=fortran)
    if member.compress_type != zipfile.ZIP_STORED or member.file_size <= CHECKSUM_BYTES:
        opener = partial(_open_member, path, member.filename)
        return SequentialArray(
            shape=shape, dtype=dtype, open_stream=opener, offset=offset, strides=strides
        )
    with path.open("rb") as file:
        file.seek(member.header_offset)
        local_header = struct.Struct("<26xHH")  # ends with the lengths of what follows it
        offset += sum(local_header.unpack(file.read(local_header.size))) + file.tell()
    return MappedArray(shape=shape, dtype=dtype, path=path, offset=offset, strides=strides)


@contextmanager
def _open_member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as file:
        yield file
