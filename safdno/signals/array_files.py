"""Read NumPy and MATLAB files."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hardy.files import read_npy_header
from safdno.signals.arrays import signal_from_array, signal_from_variables
from safdno.signals.matlab_check import check_mat5
from safdno.signals.signal import ContentError, ReadOptions, Signal, check_size

_MATLAB_NUMBERS = {"double", "single", "logical"}
_MATLAB_NUMBERS |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def read_npy(path: Path, options: ReadOptions) -> Signal:
    """Read one array, mapping the file instead of copying it."""
    with path.open("rb") as file:
        shape, _, dtype = read_npy_header(file)
    check_size(shape)
    if dtype.hasobject:
        raise ContentError("it holds pickled Python objects, which are never loaded. Save numbers.")
    return signal_from_array(np.asarray(np.load(path, mmap_mode="r")), options)


def read_npz(path: Path, options: ReadOptions) -> Signal:
    """Read the numeric arrays of a ``numpy.savez`` archive."""
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                shape, _, dtype = read_npy_header(file)
            if dtype.kind in "biufc":
                shapes[member.removesuffix(".npy")] = shape

        def load(name: str) -> np.ndarray:
            with archive.open(f"{name}.npy") as file:
                return np.lib.format.read_array(file, allow_pickle=False)

        return signal_from_variables(shapes, load, options)


def read_mat(path: Path, options: ReadOptions) -> Signal:
    """Read a MATLAB file of any version; fields of a struct are named ``struct.field``."""
    import scipy.io

    with path.open("rb") as file:
        version = scipy.io.matlab.matfile_version(file)[0]
        if version == 2:
            return _read_hdf5_mat(path, options)
        declared = scipy.io.whosmat(file)
        for _, shape, _ in declared:
            check_size(shape)
        if version == 1:
            check_mat5(file)
        wanted = [
            name
            for name, shape, kind in declared
            if kind in _MATLAB_NUMBERS or (kind == "struct" and shape == (1, 1))
        ]
        contents = scipy.io.loadmat(file, variable_names=wanted)
    arrays = dict(_numeric_fields({name: contents[name] for name in wanted}, ""))
    shapes = {name: array.shape for name, array in arrays.items()}
    return signal_from_variables(shapes, arrays.__getitem__, options)


def _numeric_fields(fields: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in fields.items():
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:
            members = {field: value[field].item() for field in value.dtype.names}
            yield from _numeric_fields(members, f"{prefix}{name}.")
        elif value.dtype.kind in "biufc":
            yield prefix + name, value


def _read_hdf5_mat(path: Path, options: ReadOptions) -> Signal:
    import h5py

    datasets = {}

    def collect(name: str, item: Any) -> None:
        if name.startswith("#") or not isinstance(item, h5py.Dataset):
            return
        if item.external or item.is_virtual:  # MATLAB writes neither; they read other files
            raise ContentError(f"its variable {name!r} is stored in another file.")
        kind = item.attrs.get("MATLAB_class", b"double")
        kind = kind.decode() if isinstance(kind, bytes) else kind
        is_numeric = item.dtype.kind in "biufc" or item.dtype.names == ("real", "imag")
        if is_numeric and kind in _MATLAB_NUMBERS and "MATLAB_empty" not in item.attrs:
            datasets[name.replace("/", ".")] = item

    def load(name: str) -> np.ndarray:
        values = np.asarray(datasets[name][()]).T  # MATLAB stores its axes in reverse
        return values["real"] + 1j * values["imag"] if values.dtype.names else values

    with h5py.File(path, "r") as file:
        file.visititems(collect)
        shapes = {name: dataset.shape[::-1] for name, dataset in datasets.items()}
        return signal_from_variables(shapes, load, options)
