"""Xarray's objects and Zarr stores, as containers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from safdno_io.arrays import Index, MemoryArray, StoredArray, dense_strides, reading
from safdno_io.attributes import NAMES, plain_attributes
from safdno_io.containers import Container
from safdno_io.numpy_files import UNNAMED


@dataclass(frozen=True, kw_only=True, eq=False)
class _LabelledArray(StoredArray):
    variable: xr.Variable

    def _read_stored(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        for index in indices:
            yield self.variable[index].to_numpy()


def open_zarr(path: Path) -> Container:
    """List the arrays of a Zarr store, which must name their dimensions."""
    with reading(path):
        dataset = xr.open_zarr(path, chunks=None, decode_cf=False, consolidated=False)
    return from_xarray(dataset, str(path))


def from_xarray(data: xr.Dataset | xr.DataArray, name: str) -> Container:
    """List the variables, coordinates and numeric attributes, without loading lazy ones."""
    dataset = data.to_dataset(name=data.name or UNNAMED) if isinstance(data, xr.DataArray) else data
    arrays: dict[str, StoredArray] = {
        str(key): MemoryArray.wrap(value, name)
        for key, value in dataset.attrs.items()
        if isinstance(value, int | float | np.number)
    }
    for key in dataset.variables:
        variable = _with_numeric_times(dataset[key].variable)
        if variable.dtype.kind not in "biufc" and variable.dims != (key,):  # text may label an axis
            continue
        attributes = {"coordinates": " ".join(map(str, dataset[key].coords)), **variable.attrs}
        # Once xarray has unpacked the values, a range of packed ones no longer applies.
        is_unpacked = "scale_factor" in variable.encoding or "add_offset" in variable.encoding
        known = [each for each in NAMES if not (is_unpacked and each.startswith("valid_"))]
        chunks = variable.encoding.get("preferred_chunks", {})
        arrays[str(key)] = _LabelledArray(
            source=name,
            shape=variable.shape,
            dtype=variable.dtype,
            strides=dense_strides(variable.shape, variable.dtype, fortran=False),
            chunks=tuple(chunks.get(dim, 1) for dim in variable.dims),
            dims=tuple(map(str, variable.dims)),
            attributes=plain_attributes({k: v for k, v in attributes.items() if k in known}),
            variable=variable,
        )
    if not any(array.dtype.kind in "biufc" for array in arrays.values()):
        raise ValueError(f"There are no arrays of numbers in {name}.")
    return Container(name, arrays)


def _with_numeric_times(variable: xr.Variable) -> xr.Variable:
    """Write dates and durations as a file has them: as numbers with units."""
    if variable.dtype.kind not in "mMO" or not variable.size:
        return variable
    values = variable.to_numpy()
    first = values.flat[0]
    labels: dict[str, Any] = {"units": "seconds"}
    if values.dtype.kind == "m":
        seconds = values / np.timedelta64(1, "s")
    elif values.dtype.kind == "M":
        origin = first.astype("datetime64[s]")
        seconds = (values - origin) / np.timedelta64(1, "s")
        labels = {"units": f"seconds since {origin}", "calendar": "proleptic_gregorian"}
    elif hasattr(first, "calendar"):  # one of cftime's dates
        seconds = np.reshape([(date - first).total_seconds() for date in values.flat], values.shape)
        labels = {"units": f"seconds since {first}", "calendar": first.calendar}
    else:
        return variable
    return xr.Variable(variable.dims, seconds, variable.attrs | labels)
