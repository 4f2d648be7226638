"""Turning the finished HDF5 file of a data set into the format that a file name asks for."""

from collections.abc import Iterable
from pathlib import Path

import h5py

from nn.data.saving import save_arrays

MARK = "generated"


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
    if target.suffix.lower() != ".npy":
        save_arrays(target, arrays | {MARK: mark})
        return
    *array_names, mark_name = file_names(target, arrays)
    for name, (key, values) in zip(array_names, arrays.items(), strict=True):
        save_arrays(target.with_name(name), {key: values})
    target.with_name(mark_name).write_text(mark + "\n")
