"""HDF5 files, which include NetCDF-4 and MATLAB v7.3."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from nn.data.formats.packing import PACKING_ATTRIBUTES
from nn.data.formats.stored import Index, MemoryArray, StoredArray, UnsupportedFileError
from nn.data.limits import MAX_HDF5_CHUNKS

_ARRAY_ATTRIBUTES = (*PACKING_ATTRIBUTES, "sample_varying", "time_varying", "dim_varying")
_GROUP_ATTRIBUTES = ("field_names", "spatial_dims", "bc_type", "associated_dims")


@dataclass(frozen=True, kw_only=True, eq=False)
class Hdf5Array(StoredArray):
    """One HDF5 data set. `shape`, `chunks` and indices are in the user's order of axes."""

    path: Path
    key: str
    chunks: tuple[int, ...] | None
    is_reversed: bool  # MATLAB stores its axes last to first

    @property
    def order(self) -> list[int]:
        """The axes as the file has them."""
        return list(self._as_stored(tuple(range(len(self.shape)))))

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        """The file's chunks."""
        return self.chunks or super().chunk_shape

    def first_unwritten(self, index: Index) -> tuple[int, ...] | None:
        """Look for a chunk that was never written."""
        if self._written_chunks is None:
            return None
        written = self._written_chunks.T if self.is_reversed else self._written_chunks
        picks = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
        chunks, firsts = zip(
            *(
                np.unique(np.arange(pick.start, pick.stop, pick.step) // step, return_index=True)
                for pick, step in zip(picks, self.chunk_shape, strict=True)
            ),
            strict=True,
        )
        used = written[np.ix_(*chunks)]
        where = np.unravel_index(used.argmin(), used.shape)
        return None if used[where] else tuple(int(f[i]) for f, i in zip(firsts, where, strict=True))

    def read(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        """Yield the slices, with NaN wherever nothing was ever written."""
        written = self._written_chunks
        with h5py.File(self.path, "r") as file:
            dataset = file[self.key]
            for index in map(self._as_stored, indices):
                values = _read_slice(dataset, index)
                if written is not None:
                    steps = zip(index, dataset.shape, dataset.chunks, strict=True)
                    chunks = [np.arange(*part.indices(n)) // step for part, n, step in steps]
                    values = np.where(written[np.ix_(*chunks)], values, np.nan)
                yield values.T if self.is_reversed else values

    def _as_stored(self, per_axis: tuple[Any, ...]) -> tuple[Any, ...]:
        return per_axis[::-1] if self.is_reversed else per_axis

    @cached_property
    def _written_chunks(self) -> np.ndarray | None:
        """Which chunks exist, or None if all do. HDF5 would give zeros for the others."""
        with h5py.File(self.path, "r") as file:
            dataset = file[self.key]
            if dataset.is_virtual:
                _check_virtual_sources(self.path, dataset)
            elif dataset.id.get_storage_size() == 0:
                raise UnsupportedFileError(f"{self.key!r} {self.shape} was never written.")
            if dataset.chunks is None:
                return None
            _check_filters(dataset)
            counts = [-(-n // step) for n, step in zip(dataset.shape, dataset.chunks, strict=True)]
            if math.prod(counts) > MAX_HDF5_CHUNKS:
                raise UnsupportedFileError(
                    f"{self.key!r} has more chunks than the limit of {MAX_HDF5_CHUNKS:,}."
                )
            if dataset.fletcher32:
                dataset.id.chunk_iter(_check_room_for_checksum)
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
    dense = (*index[:n_outer], *(slice(part.start, part.stop) for part in index[n_outer:]))
    steps = [slice(None, None, part.step if a >= n_outer else 1) for a, part in enumerate(index)]
    return np.asarray(dataset[dense])[tuple(steps) or ...]


def _check_virtual_sources(path: Path, dataset: h5py.Dataset) -> None:
    """HDF5 gives zeros for the parts of a virtual data set whose file is gone."""
    for source in dataset.virtual_sources():
        if not ((path.parent / source.file_name).exists() or Path(source.file_name).exists()):
            raise UnsupportedFileError(f"{dataset.name!r} needs the file {source.file_name}.")


def _check_room_for_checksum(chunk: Any) -> None:
    """HDF5 crashes on a chunk that is shorter than the checksum at its end."""
    if chunk.size < 4:
        raise ValueError(f"the chunk at {chunk.chunk_offset} has {chunk.size} bytes")


def _check_filters(dataset: h5py.Dataset) -> None:
    properties = dataset.id.get_create_plist()
    for position in range(properties.get_nfilters()):
        code, _, _, name = properties.get_filter(position)
        if not h5py.h5z.filter_avail(code):
            raise UnsupportedFileError(
                f"{dataset.name!r} is compressed with filter {code} ({name[:20]!r}), which h5py "
                "lacks. Rewrite it with gzip, or import hdf5plugin before opening it."
            )


def read_hdf5(
    path: Path, *, is_matlab: bool
) -> tuple[dict[str, StoredArray], dict[str, dict[str, Any]]]:
    """List the arrays (with the root attributes that are numbers) and the groups' attributes."""
    arrays: dict[str, StoredArray] = {}
    groups: dict[str, dict[str, Any]] = {}

    def visit(key: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Group):
            groups[key] = _attributes(node, _GROUP_ATTRIBUTES)
        elif isinstance(node, h5py.Dataset) and _holds_values(node):
            arrays[key] = _describe(path, key, node, is_matlab=is_matlab)

    with h5py.File(path, "r") as file:
        for name in file.attrs:
            attribute = file.attrs.get_id(name)
            is_number = attribute.dtype.kind in "iuf" and attribute.shape in ((), (1,))
            if is_number and not name.startswith("_"):
                arrays[name] = MemoryArray.wrap(file.attrs[name])
        file.visititems(visit)
    return arrays, groups


def _holds_values(dataset: h5py.Dataset) -> bool:
    """Leave out MATLAB's text and bookkeeping, and NetCDF's dimensions without coordinates."""
    marks = _attributes(dataset, ("MATLAB_class", "MATLAB_empty", "NAME"))
    return not (
        dataset.shape is None
        or dataset.name.startswith("/#")
        or "MATLAB_empty" in marks
        or marks.get("MATLAB_class") == ["char"]
        or "not a netCDF variable" in str(marks.get("NAME"))
    )


def _describe(path: Path, key: str, dataset: h5py.Dataset, *, is_matlab: bool) -> Hdf5Array:
    attributes = _attributes(dataset, _ARRAY_ATTRIBUTES)
    dtype = dataset.dtype
    if dtype.kind in "iuf" and dtype.itemsize > 1 and dataset.fillvalue != 0:
        attributes.setdefault("_FillValue", dataset.fillvalue)
    has_names = "DIMENSION_LIST" in dataset.attrs or "DIMENSION_LABELS" in dataset.attrs
    dims = tuple(map(_dimension_name, dataset.dims)) if has_names else ()
    direction = -1 if is_matlab else 1
    return Hdf5Array(
        shape=dataset.shape[::direction],
        dtype=dtype,
        dims=dims if all(dims) else (),
        attributes=attributes,
        path=path,
        key=key,
        chunks=dataset.chunks and dataset.chunks[::direction],
        is_reversed=is_matlab,
    )


def _dimension_name(dimension: Any) -> str:
    return dimension.label or (dimension[0].name.rpartition("/")[2] if len(dimension) else "")


def _attributes(node: h5py.HLObject, names: Iterable[str]) -> dict[str, Any]:
    """Read attributes as flat arrays of numbers or lists of text."""
    present = set(node.attrs)
    found = {name: np.ravel(node.attrs[name]) for name in names if name in present}
    return {
        name: values if values.dtype.kind in "biuf" else list(map(_text, values))
        for name, values in found.items()
    }


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
