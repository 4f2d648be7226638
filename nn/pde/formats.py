"""Turning the finished HDF5 file of a data set into the format that a file name asks for."""

from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np
import scipy.io

from nn.data.formats.torch_files import save_tensors

MARK = "generated"
HDF5_SUFFIXES = (".hdf5", ".h5")
SUFFIXES = (*HDF5_SUFFIXES, ".mat", ".pt", ".npz", ".npy")


def file_names(path: Path, arrays: Iterable[str]) -> list[str]:
    """Name the files that `convert` makes. An NPY file holds one array, and no mark."""
    if path.suffix.lower() == ".npy":
        return [*(f"{path.stem}_{name}.npy" for name in arrays), f"{path.stem}.json"]
    return [path.name]


def convert(source: Path, target: Path) -> None:
    """Write the arrays and the mark of `source` in the format of `target`'s suffix."""
    with h5py.File(source) as file:
        mark = file.attrs[MARK]
        arrays = {name: values[()] for name, values in file.items()}
    suffix = target.suffix.lower()
    if suffix == ".npy":
        *array_names, mark_name = file_names(target, arrays)
        for name, values in zip(array_names, arrays.values(), strict=True):
            np.save(target.with_name(name), values)
        target.with_name(mark_name).write_text(mark + "\n")
        return
    with target.open("wb") as stream:
        if suffix == ".mat":
            scipy.io.savemat(stream, arrays | {MARK: mark})
        elif suffix == ".npz":
            np.savez(stream, **arrays, **{MARK: mark})
        else:
            save_tensors(stream, arrays | {MARK: mark})
