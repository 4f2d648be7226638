"""NPY and NPZ files."""

import math
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from safdno_io.arrays import (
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
        layout = _read_header(file)
    if layout["dtype"].hasobject:
        raise UnsupportedFileError(
            "it holds pickled Python objects, which could run code and are never loaded. "
            "Save arrays of numbers, as in numpy.savez(path, x=x, y=y)."
        )
    return {UNNAMED: MappedArray(source=str(path), **layout)}


def read_npz(path: Path) -> dict[str, StoredArray]:
    """List the arrays of an NPZ file."""
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if not each.filename.startswith("__MACOSX")]
        arrays = {
            member.filename.removesuffix(".npy"): _read_member(path, archive, member)
            for member in members
            if member.filename.endswith(".npy")
        }
    if members and not arrays:
        names = ", ".join(member.filename for member in members[:4])
        raise UnsupportedFileError(f"it is a ZIP archive of {names}; unzip it first.")
    return arrays


def _read_header(file: IO[bytes]) -> dict[str, Any]:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if min(shape, default=0) < 0:
        raise ValueError(f"it declares the shape {shape}")
    strides = dense_strides(shape, dtype, fortran=fortran)
    return {"shape": shape, "dtype": dtype, "strides": strides, "offset": file.tell()}


def _read_member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> StoredArray:
    with archive.open(member) as file:
        layout = _read_header(file)
    size = layout["offset"] + math.prod(layout["shape"]) * layout["dtype"].itemsize
    if size != member.file_size and not layout["dtype"].hasobject:
        raise ValueError(f"{member.filename!r} does not hold the declared shape {layout['shape']}")
    if member.compress_type != zipfile.ZIP_STORED or member.file_size <= CHECKSUM_BYTES:
        opener = partial(_open_member, path, member.filename)
        return SequentialArray(source=str(path), open_stream=opener, **layout)
    with path.open("rb") as file:
        file.seek(member.header_offset)
        local_header = struct.Struct("<26xHH")  # ends with the lengths of what follows it
        layout["offset"] += sum(local_header.unpack(file.read(local_header.size))) + file.tell()
    return MappedArray(source=str(path), **layout)


@contextmanager
def _open_member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as file:
        yield file
