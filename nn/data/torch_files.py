"""Files of ``torch.save``, loaded with ``weights_only`` so that they cannot run code."""

import itertools
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from nn.data.limits import MAX_TORCH_ENTRIES, MAX_TORCH_REPEATS, MEMORY_BYTES
from safdno_io.arrays import CHECKSUM_BYTES, MemoryArray, StoredArray, UnsupportedFileError
from safdno_io.numpy_files import UNNAMED


def read_torch(path: Path) -> dict[str, StoredArray]:
    """List the tensors of a saved tensor, dictionary or list."""
    can_map = zipfile.is_zipfile(path) and _check_archive(path)
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=can_map)
    except pickle.UnpicklingError as error:
        raise UnsupportedFileError(
            "it is damaged or holds objects other than tensors, which could run code and are "
            "never loaded. Save the tensors with torch.save({'x': x, 'y': y}, path)."
        ) from error
    entries = list(itertools.islice(_walk(content, ()), MAX_TORCH_ENTRIES + 1))
    if len(entries) > MAX_TORCH_ENTRIES:
        raise UnsupportedFileError(
            f"it has more entries than the limit of {MAX_TORCH_ENTRIES:,}; stack them into tensors."
        )
    return {
        name or UNNAMED: wrap_array(value, path)
        for name, value in entries
        if _is_array(name, value)
    }


def wrap_array(values: Any, source: object) -> MemoryArray:
    """Wrap an array, a tensor or a number; a tensor is copied only if NumPy cannot share it."""
    if isinstance(values, torch.Tensor):
        is_narrow = values.is_floating_point() and values.dtype.itemsize < 4
        values = (values.float() if is_narrow else values).numpy(force=True)
    return MemoryArray.wrap(values, source)


def save_tensors(file: IO[bytes], entries: Mapping[str, Any]) -> None:
    """Write a dictionary that ``weights_only`` can load, its arrays as tensors."""
    tensors = {
        k: torch.as_tensor(v) if isinstance(v, np.ndarray) else v for k, v in entries.items()
    }
    try:
        torch.save(tensors, file)
    except RuntimeError as error:
        if isinstance(error.__context__, OSError):  # torch hides a full disk behind its own error
            raise error.__context__ from None
        raise


def _check_archive(path: Path) -> bool:
    """Verify the checksums, which torch does not, and say if the records can be mapped."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        has_checksums = any(member.CRC for member in members)
        if has_checksums and sum(member.file_size for member in members) <= CHECKSUM_BYTES:
            damaged = archive.testzip()
            if damaged is not None:
                raise ValueError(f"wrong checksum of {damaged!r}")
        return all(member.compress_type == zipfile.ZIP_STORED for member in members)


def _walk(content: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    yield "/".join(keys), content
    if isinstance(content, Mapping | list | tuple) and len(keys) < 3:  # lists can be cyclic
        items = content.items() if isinstance(content, Mapping) else enumerate(content)
        for key, value in items:
            yield from _walk(value, (*keys, str(key)))


def _is_array(name: str, value: Any) -> bool:
    if not (isinstance(value, torch.Tensor) and value.layout == torch.strided):
        return isinstance(value, int | float)
    # An expanded tensor repeats what it stores, so a tiny file can declare any size.
    stored = value.untyped_storage().nbytes()
    if value.nbytes > max(MEMORY_BYTES, MAX_TORCH_REPEATS * stored):
        raise UnsupportedFileError(
            f"{name!r} declares the shape {tuple(value.shape)} but stores only {stored:,} bytes."
        )
    return True
