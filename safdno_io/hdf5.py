"""HDF5 files, which include NetCDF-4 and MATLAB v7.3."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from safdno_io.arrays import Index, MemoryArray, StoredArray, UnsupportedFileError, dense_strides
from safdno_io.attributes import NAMES, plain_attributes

MAX_CHUNKS = 10**8  # of one variable

is_hdf5 = h5py.is_hdf5

# With these, The Well describes its arrays and its groups.
_ARRAY_ATTRIBUTES = (*NAMES, "sample_varying", "time_varying", "dim_varying")
_GROUP_ATTRIBUTES = ("field_names", "spatial_dims", "bc_type", "associated_dims")
_MATLAB_NUMBERS = {"double", "single", "logical"}
_MATLAB_NUMBERS |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


@dataclass(frozen=True, kw_only=True, eq=False)
class Hdf5Array(StoredArray):
    """One HDF5 data set. What was never written is missing, where HDF5 would give zeros."""

    key: str
    is_reversed: bool  # MATLAB stores its axes last to first
    _written: dict[str, np.ndarray | None] = field(default_factory=dict)  # once it is known

    def _read_stored(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        with h5py.File(self.source, "r") as file:
            dataset = file[self.key]
            if self.key not in self._written:
                _check_readable(dataset, Path(self.source).parent)
                self._written[self.key] = _written_chunks(dataset)
            written = self._written[self.key]
            for index in indices:
                stored_index = index[::-1] if self.is_reversed else index
                values = _read_slice(dataset, stored_index)
                if values.dtype.names:
                    values = values["real"] + 1j * values["imag"]
                if written is not None:
                    axes = zip(stored_index, dataset.shape, dataset.chunks, strict=True)
                    chunks = [np.arange(*part.indices(n)) // step for part, n, step in axes]
                    values = np.where(written[np.ix_(*chunks)], values, np.nan)
                yield values.T if self.is_reversed else values


def _written_chunks(dataset: h5py.Dataset) -> np.ndarray | None:
    """Mark the chunks that exist, or give None if all do."""
    if dataset.chunks is None:
        return None
    counts = [-(-n // step) for n, step in zip(dataset.shape, dataset.chunks, strict=True)]
    if math.prod(counts) > MAX_CHUNKS:
        raise UnsupportedFileError(
            f"{dataset.name!r} has more chunks than the limit of {MAX_CHUNKS:,}."
        )
    if dataset.id.get_num_chunks() >= math.prod(counts):
        return None
    corners: list[tuple[int, ...]] = []
    dataset.id.chunk_iter(lambda chunk: corners.append(chunk.chunk_offset))
    written = np.zeros(counts, bool)
    written[tuple((np.array(corners) // dataset.chunks).T)] = True
    return written


def _read_slice(dataset: h5py.Dataset, index: Index) -> np.ndarray:
    # HDF5 gathers strided points one at a time; NumPy does it many times faster.
    n_outer = max(1, len(index) - 2)
    outer, inner = index[:n_outer], index[n_outer:]
    dense = np.asarray(dataset[*outer, *(slice(part.start, part.stop) for part in inner)])
    steps = [slice(None)] * len(outer) + [slice(None, None, part.step) for part in inner]
    return dense[tuple(steps) or ...]


def _check_readable(dataset: h5py.Dataset, folder: Path) -> None:
    """Refuse what HDF5 would read as zeros, fail on obscurely, or crash on."""
    if dataset.external:
        raise UnsupportedFileError(f"{dataset.name!r} is stored as raw bytes in another file.")
    if dataset.is_virtual:
        for source in dataset.virtual_sources():
            if not ((folder / source.file_name).exists() or Path(source.file_name).exists()):
                raise UnsupportedFileError(f"{dataset.name!r} needs the file {source.file_name}.")
    elif dataset.id.get_storage_size() == 0:
        raise UnsupportedFileError(f"{dataset.name!r} {dataset.shape} was never written.")
    properties = dataset.id.get_create_plist()
    for position in range(properties.get_nfilters()):
        code, _, _, name = properties.get_filter(position)
        if not h5py.h5z.filter_avail(code):
            raise UnsupportedFileError(
                f"{dataset.name!r} is compressed with filter {code} ({name[:20]!r}), which h5py "
                "lacks. Rewrite it with gzip, or import hdf5plugin before opening it."
            )
    if dataset.fletcher32 and dataset.id.chunk_iter(lambda chunk: chunk.size < 4 or None):
        raise ValueError("a chunk is shorter than its checksum")


def read_hdf5(
    path: Path, *, is_matlab: bool
) -> tuple[dict[str, StoredArray], dict[str, dict[str, Any]]]:
    """List the arrays (with the root attributes that are numbers) and the groups' attributes."""
    arrays: dict[str, StoredArray] = {}
    groups: dict[str, dict[str, Any]] = {}

    def visit(key: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Group):
            groups[key] = _attributes(node, _GROUP_ATTRIBUTES)
        elif isinstance(node, h5py.Dataset) and _holds_values(node, is_matlab=is_matlab):
            arrays[key] = _describe(path, key, node, is_matlab=is_matlab)

    with h5py.File(path, "r") as file:
        for name in file.attrs:
            attribute = file.attrs.get_id(name)
            is_number = attribute.dtype.kind in "iuf" and attribute.shape in ((), (1,))
            if is_number and not name.startswith("_"):
                arrays[name] = MemoryArray.wrap(np.reshape(file.attrs[name], ()), path)
        file.visititems(visit)
    return arrays, groups


def _holds_values(dataset: h5py.Dataset, *, is_matlab: bool) -> bool:
    """Leave out MATLAB's text, objects and bookkeeping, and NetCDF's bare dimensions."""
    marks = _attributes(dataset, ("MATLAB_class", "MATLAB_empty", "NAME"))
    [matlab_class] = marks.get("MATLAB_class", ["double"])
    return not (
        dataset.shape is None
        or dataset.name.startswith("/#")
        or "MATLAB_empty" in marks
        or matlab_class not in _MATLAB_NUMBERS
        or (is_matlab and not _is_matlab_struct(dataset.parent))
        or "not a netCDF variable" in str(marks.get("NAME"))
    )


def _is_matlab_struct(group: h5py.Group) -> bool:
    """Tell a struct, or the file itself, from a sparse matrix or an object."""
    return _attributes(group, ["MATLAB_class"]).get("MATLAB_class", ["struct"]) == ["struct"]


def _describe(path: Path, key: str, dataset: h5py.Dataset, *, is_matlab: bool) -> Hdf5Array:
    attributes = _attributes(dataset, _ARRAY_ATTRIBUTES)
    dtype = np.dtype(complex) if dataset.dtype.names == ("real", "imag") else dataset.dtype
    if dtype.kind in "iuf" and dtype.itemsize > 1 and dataset.fillvalue != 0:
        attributes.setdefault("_FillValue", np.ravel(dataset.fillvalue))
    direction = -1 if is_matlab else 1
    shape = dataset.shape[::direction]
    return Hdf5Array(
        source=str(path),
        shape=shape,
        dtype=dtype,
        strides=dense_strides(shape, dtype, fortran=is_matlab),
        chunks=(dataset.chunks or ())[::direction],
        dims=_dimension_names(dataset),
        attributes=attributes,
        key=key,
        is_reversed=is_matlab,
    )


def _dimension_names(dataset: h5py.Dataset) -> tuple[str, ...]:
    if dataset.ndim == 1 and dataset.is_scale:
        return (dataset.name.rpartition("/")[2],)
    if "DIMENSION_LIST" not in dataset.attrs and "DIMENSION_LABELS" not in dataset.attrs:
        return ()
    names = tuple(
        dim.label or (dim[0].name.rpartition("/")[2] if len(dim) else "") for dim in dataset.dims
    )
    return names if all(names) else ()


def _attributes(node: h5py.HLObject, names: Iterable[str]) -> dict[str, Any]:
    present = set(node.attrs)
    return plain_attributes({name: node.attrs[name] for name in names if name in present})
