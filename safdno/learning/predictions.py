"""Writing a model's predictions, laid out as the targets of its training data were."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import torch

from nn.data.formats.torch_files import save_tensors
from safdno_io.outputs import atomic_write

Arrays = Mapping[str, np.ndarray]
_Allocate = Callable[[str, tuple[int, ...], np.dtype], Any]

_STREAMED = (".h5", ".hdf5")
_SAVERS: dict[str, Callable[[Any, Arrays], None]] = {
    ".npz": lambda file, arrays: np.savez(file, **arrays),  # type: ignore[arg-type]
    ".npy": lambda file, arrays: np.save(file, next(iter(arrays.values()))),
    ".pt": save_tensors,
    ".mat": scipy.io.savemat,
}


def check_format(path: Path, n_variables: int) -> None:
    """Refuse a name whose ending is not that of a format which can hold the predictions."""
    suffix, known = path.suffix.lower(), (*_SAVERS, *_STREAMED)
    if suffix not in known:
        raise ValueError(f"Cannot write {path}: end its name with one of {', '.join(known)}.")
    if suffix == ".npy" and n_variables > 1:
        raise ValueError(f"{path} can hold one array, but there are {n_variables}; use .npz.")


def write_predictions(
    path: Path,
    batches: Iterator[torch.Tensor],
    n_samples: int,
    lay_out: Callable[[torch.Tensor], Arrays],
) -> dict[str, tuple[int, ...]]:
    """Join the batches in one file, whole or not at all, and return each array's shape."""
    stores: dict[str, Any] = {}
    axes: dict[str, int] = {}
    start = 0
    with atomic_write(path) as temporary, _allocator(temporary) as allocate:
        for batch in batches:
            if not (is_finite := batch.flatten(1).isfinite().all(dim=1)).all():
                raise FloatingPointError(
                    f"The prediction for sample {start + int(is_finite.int().argmin())} is NaN or "
                    "infinite, so nothing was written. If it is a rollout, lower --frames-out."
                )
            if not stores:
                for name, empty in lay_out(batch[:0]).items():
                    axes[name] = empty.shape.index(0)
                    shape = tuple(size or n_samples for size in empty.shape)
                    stores[name] = allocate(name, shape, empty.dtype)
            for name, values in lay_out(batch).items():
                stores[name][*[slice(None)] * axes[name], start : start + len(batch)] = values
            start += len(batch)
        return {name: store.shape for name, store in stores.items()}


@contextmanager
def _allocator(path: Path) -> Iterator[_Allocate]:
    """Give arrays to fill: on disk for HDF5, and otherwise in memory until the end."""
    arrays: dict[str, np.ndarray] = {}
    with path.open("wb+") as file:
        if path.suffix.lower() in _STREAMED:
            with h5py.File(file, "w") as container:
                yield container.create_dataset
        else:
            yield lambda name, shape, dtype: arrays.setdefault(name, np.empty(shape, dtype))
            _SAVERS[path.suffix.lower()](file, arrays)
