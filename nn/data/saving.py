"""Writing named arrays in the format that a file's name asks for."""

import re
import zipfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from nn.data.torch_files import save_tensors

HDF5_SUFFIXES = (".hdf5", ".h5")


def check_format(path: Path, names: Collection[str], suffixes: Collection[str]) -> None:
    """Refuse a suffix that is not among `suffixes`, or a format that cannot hold these names."""
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise ValueError(f"The name of {path} must end in one of {', '.join(suffixes)}.")
    if suffix == ".npy" and len(names) > 1:
        raise ValueError(f"{path} can hold one array, not {len(names)}; write to a .npz file.")
    allowed = {".mat": r"[A-Za-z][A-Za-z0-9_]{0,62}", ".nc": r"\w[^/]*"}.get(suffix, ".+")
    for name in names:
        if not re.fullmatch(allowed, name):
            raise ValueError(
                f"A {suffix} file cannot hold the name {name!r}; write to a .npz file."
            )


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write arrays, and any text, to an NPZ, NPY, PyTorch or MATLAB file."""
    with path.open("wb+") as file:  # opened for writing alone, NumPy hides why a write failed
        _SAVERS[path.suffix.lower()](file, arrays)


def _save_npz(file: IO[bytes], arrays: Mapping[str, Any]) -> None:
    # numpy.savez would take arrays named "file" or "allow_pickle" for its own arguments.
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)


def _save_matlab(file: IO[bytes], arrays: Mapping[str, Any]) -> None:
    import scipy.io  # slow to import

    scipy.io.savemat(file, arrays)


_SAVERS: dict[str, Callable[[IO[bytes], Mapping[str, Any]], None]] = {
    ".npz": _save_npz,
    ".npy": lambda file, arrays: np.save(file, *arrays.values()),
    ".pt": save_tensors,
    ".mat": _save_matlab,
}
SUFFIXES = (*HDF5_SUFFIXES, *_SAVERS)
