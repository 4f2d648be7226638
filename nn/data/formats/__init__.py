"""File formats. Each reader lists a file's arrays and leaves their values where they are."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import h5py

from nn.data.formats.hdf5 import read_hdf5
from nn.data.formats.matlab import read_matlab
from nn.data.formats.netcdf import read_netcdf
from nn.data.formats.numpy_files import read_npy, read_npz
from nn.data.formats.stored import Container, UnsupportedFileError, reading
from nn.data.formats.torch_files import read_torch

SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".mat", ".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".cdf")

_READERS = {
    "npy": read_npy,
    "npz": read_npz,
    "torch": read_torch,
    "matlab": read_matlab,
    "netcdf": read_netcdf,
}


def open_container(path: Path) -> Container:
    """List the arrays of a file, whose format is told by its content."""
    with reading(str(path)), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # parsers remark on old or odd headers
        kind = _format(path)
        groups: dict[str, dict[str, Any]] = {}
        if kind in _READERS:
            arrays = _READERS[kind](path)
        else:
            arrays, groups = read_hdf5(path, is_matlab=kind == "matlab-hdf5")
        if not arrays:
            raise UnsupportedFileError("it holds no arrays of numbers.")
    return Container(str(path), arrays, kind, groups, (path,))


def _format(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(128)
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            is_torch = any(name.endswith("data.pkl") for name in archive.namelist())
        return "torch" if is_torch else "npz"
    if start.startswith(b"\x80\x02\x8a\x0a"):  # torch before 1.6
        return "torch"
    if start.startswith((b"CDF\x01", b"CDF\x02")):
        return "netcdf"
    if h5py.is_hdf5(path):
        return "matlab-hdf5" if start.startswith(b"MATLAB") else "hdf5"
    if start[124:] in (b"\x00\x01IM", b"\x01\x00MI"):
        return "matlab"
    raise UnsupportedFileError(_why_unsupported(start))


def _why_unsupported(start: bytes) -> str:
    if not start:
        return "it is empty."
    if start.startswith(b"CDF\x05"):
        return "it is a CDF-5 file; convert it with `nccopy -k nc4`."
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the data; run `git lfs pull`."
    if start.lstrip().lower().startswith((b"<!doctype", b"<html")):
        return "it is a web page, which a failed download may have left."
    return "it is damaged, or is not an NPY, NPZ, PyTorch, MATLAB, HDF5 or NetCDF file."
