"""Opening a file of named arrays. Each reader lists them, and leaves their values in the file."""

import warnings
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safdno_io.arrays import StoredArray, UnsupportedFileError, reading
from safdno_io.matlab import read_matlab, read_old_matlab
from safdno_io.numpy_files import read_npy, read_npz

Reader = Callable[[Path], dict[str, StoredArray]]


@dataclass(frozen=True, eq=False)
class Container:
    """The named arrays of a file, with ``group/name`` for those in groups or structs."""

    name: str
    arrays: Mapping[str, StoredArray]
    group_attributes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def find(self, name: str) -> str | None:
        """Give an array's key. It may be named as ``group.name``, or alone, in any case."""
        if name in self.arrays:
            return name
        ending = "/" + name.strip("/").casefold().replace(".", "/")
        keys = [k for k in self.arrays if f"/{k}".casefold().replace(".", "/").endswith(ending)]
        return keys[0] if len(keys) == 1 else None

    def __getitem__(self, name: str) -> StoredArray:
        key = self.find(name)
        if key is None:
            hint = " Give each name by itself, with no commas between." if "," in name else ""
            raise ValueError(
                f"{self.name} has no variable {name!r}; it holds {self.listing()}.{hint}"
            )
        return self.arrays[key]

    def listing(self, limit: int = 12) -> str:
        """List the largest arrays with their shapes, for messages."""
        names = sorted(self.arrays, key=lambda name: -self.arrays[name].size)
        shown = ", ".join(f"{name!r} {self.arrays[name].shape}" for name in names[:limit])
        return shown + (f" and {len(names) - limit} more" if len(names) > limit else "")


def open_container(path: Path, *, read_torch: Reader | None = None) -> Container:
    """List the arrays of an NPY, NPZ, MATLAB, HDF5 or NetCDF file, told by its content.

    This package imports no torch, so a caller that takes PyTorch's files passes their reader.
    """
    with reading(path), warnings.catch_warnings(action="ignore"):  # parsers remark on odd headers
        with path.open("rb") as file:
            start = file.read(128)
        groups: dict[str, dict[str, Any]] = {}
        if reader := _reader_for(path, start, read_torch):
            arrays = reader(path)
        else:
            from safdno_io.hdf5 import is_hdf5, read_hdf5  # h5py is slow to import

            if not is_hdf5(path):
                raise UnsupportedFileError(_why_unsupported(start))
            arrays, groups = read_hdf5(path, is_matlab=start.startswith(b"MATLAB"))
        if not arrays:
            raise UnsupportedFileError("it holds no arrays of numbers.")
    return Container(str(path), arrays, groups)


def _reader_for(path: Path, start: bytes, read_torch: Reader | None) -> Reader | None:
    if start.startswith(b"\x93NUMPY"):
        return read_npy
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            is_torch = any(name.endswith("data.pkl") for name in archive.namelist())
        return read_torch if is_torch else read_npz
    if start.startswith(b"\x80\x02\x8a\x0a"):  # torch before 1.6
        return read_torch
    if start.startswith((b"CDF\x01", b"CDF\x02")):
        from safdno_io.netcdf import read_netcdf  # SciPy is slow to import

        return read_netcdf
    if start[124:] in (b"\x00\x01IM", b"\x01\x00MI"):
        return read_matlab
    # Version 4 has no mark but a small number at its start.
    return read_old_matlab if path.suffix.lower() == ".mat" and 0 in start[:4] else None


def _why_unsupported(start: bytes) -> str:
    if not start:
        return "it is empty."
    if start.startswith(b"CDF\x05"):
        return "it is a CDF-5 file; convert it with nccopy -k nc4."
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the data; run git lfs pull."
    if start.lstrip().lower().startswith((b"<!doctype", b"<html")):
        return "it is a web page, which a failed download may have left."
    if start.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")):
        return "it is compressed as a whole; unpack it first."
    return "it is damaged, or is not an NPY, NPZ, PyTorch, MATLAB, HDF5 or NetCDF file."
