"""Classic NetCDF files. NetCDF-4 files are HDF5."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import netcdf_file

from safdno_io.arrays import MappedArray, MemoryArray, StoredArray
from safdno_io.attributes import NAMES, plain_attributes

# What the NetCDF library leaves wherever nothing was written.
_DEFAULT_FILL = {"h": -32767, "i": -2147483647, "f": 15 * 2.0**119, "d": 15 * 2.0**119}


def read_netcdf(path: Path) -> dict[str, StoredArray]:
    """List the variables, and the global attributes that are numbers."""
    with path.open("rb") as stream, netcdf_file(stream, mmap=True) as file:
        numbers = {
            name: MemoryArray.wrap(value, path)
            for name, value in vars(file)["_attributes"].items()
            if isinstance(value, np.number)
        }
        return numbers | {name: _locate(path, file.variables[name]) for name in file.variables}


def _locate(path: Path, variable: Any) -> StoredArray:
    """Note where SciPy found the values, so that no view of its mapping outlives the file."""
    values = whole_file = variable.data
    while isinstance(whole_file.base, np.ndarray):
        whole_file = whole_file.base
    attributes = {key: getattr(variable, key) for key in NAMES if hasattr(variable, key)}
    if variable.typecode() in _DEFAULT_FILL:
        attributes.setdefault("_FillValue", _DEFAULT_FILL[variable.typecode()])
    return MappedArray(
        source=str(path),
        shape=values.shape,
        dtype=values.dtype,
        strides=values.strides,
        dims=variable.dimensions,
        attributes=plain_attributes(attributes),
        offset=values.ctypes.data - whole_file.ctypes.data,
    )
