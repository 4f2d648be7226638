"""Predicting with one or several trained models, into xarray or into a file."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch

from nn.data import Dataset, open_dataset, target_arrays
from nn.data.labelling import SPREAD, labelled
from nn.data.record import record_of
from nn.data.saving import HDF5_SUFFIXES, SUFFIXES, check_format, save_arrays
from nn.data.variables import Variable
from nn.experiments.observer import Observer
from nn.experiments.runs import Run, open_run
from nn.training import predict_batches
from safdno_io.outputs import new_file

if TYPE_CHECKING:
    import xarray as xr

Trained: TypeAlias = Run | torch.nn.Module | str | os.PathLike[str]

_Allocate = Callable[[str, tuple[int, ...], np.dtype], Any]


def predict(
    run: Trained | Sequence[Trained],
    data: Any,
    *,
    device: str = "cpu",
    observer: Observer | None = None,
    **options: Any,
) -> "xr.Dataset":
    """Predict the targets, with their names, coordinates, times and units.

    A trajectory goes on from its first frames. Missing points, such as land, are NaN.

    Parameters
    ----------
    run : path, Run or model, or a list of them
        Of several, each variable ``u`` is their mean, and ``u_spread`` their standard deviation.
    data : xarray object, path, array or Dataset
        The inputs; no targets are needed.
    device : str
        For the runs that are given as paths.
    observer : Observer, optional
    **options
        For `nn.data.open_dataset`, such as ``frames_out=40`` or ``grid_shape=(128, 128)``.
    """
    import xarray as xr  # slow to import

    models, observer = _models(run, device), observer or Observer()
    dataset = _inputs(models, data, observer, options)
    result = labelled(_gathered(models, dataset, _in_memory, observer), dataset)
    try:
        return xr.decode_cf(result, decode_timedelta=False)
    except ValueError:  # such times as "months since 1960" are no dates, and stay numbers
        return result


def write_predictions(
    run: Trained | Sequence[Trained],
    data: Any,
    out: str | os.PathLike[str],
    *,
    device: str = "cpu",
    observer: Observer | None = None,
    **options: Any,
) -> dict[str, tuple[int, ...]]:
    """Write what `predict` gives to a new file, whole or not at all; return each array's shape.

    NetCDF (``.nc``) keeps the labels. ``.npz``, ``.npy``, ``.pt``, ``.mat`` and ``.h5`` hold the
    bare arrays, and only the last may be larger than memory.
    """
    models, observer, path = _models(run, device), observer or Observer(), Path(out)
    record = record_of(models[0])
    names = [Variable.parse(text).name for text in record.description.targets] if record else []
    spreads = [name + SPREAD for name in names] if len(models) > 1 else []
    check_format(path, names + spreads, (".nc", *SUFFIXES))
    with new_file(path) as hidden:
        dataset = _inputs(models, data, observer, options)
        if path.suffix.lower() in HDF5_SUFFIXES:
            import h5py

            with hidden.open("wb+") as file, h5py.File(file, "w") as container:
                stored = _gathered(models, dataset, container.create_dataset, observer)
                return {name: each.shape for name, each in stored.items()}
        arrays = _gathered(models, dataset, _in_memory, observer)
        if path.suffix.lower() != ".nc":
            save_arrays(hidden, arrays)
            return {name: each.shape for name, each in arrays.items()}
        result = labelled(arrays, dataset)
        # Through memory, since HDF5 reports a full disk badly. Coordinates have no missing values.
        encoding = {name: {"_FillValue": None} for name in result.coords}
        hidden.write_bytes(result.to_netcdf(engine="h5netcdf", encoding=encoding))
        return {name: result[name].shape for name in arrays}


def _models(run: Trained | Sequence[Trained], device: str) -> list[torch.nn.Module]:
    runs: Any = run if isinstance(run, list | tuple) else [run]
    if not runs:
        raise ValueError("Name at least one run.")
    opened = [open_run(r, device=device) if isinstance(r, str | os.PathLike) else r for r in runs]
    models = [each.model if isinstance(each, Run) else each for each in opened]
    records = filter(None, map(record_of, models))
    for first, other in itertools.pairwise(record.task for record in records):
        if (first.input_names, first.output_names) != (other.input_names, other.output_names):
            raise ValueError(
                f"The runs cannot be averaged: one is for a {first}, and another for a {other}."
            )
    return models


def _inputs(
    models: list[torch.nn.Module], data: Any, observer: Observer, options: dict[str, Any]
) -> Dataset:
    if isinstance(data, Dataset):
        if options:
            raise ValueError(
                f"The data set is open already, so {', '.join(options)} cannot be set."
            )
        return data
    with observer.stage("Reading") as update:
        dataset = open_dataset(data, like=models[0], inputs_only=True, progress=update, **options)
    if dataset.task.output_names:
        return dataset
    return dataset.with_outputs(models[0].config.out_channels)  # type: ignore[union-attr, arg-type]


def _in_memory(name: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return np.empty(shape, dtype)


def _gathered(
    models: list[torch.nn.Module], dataset: Dataset, allocate: _Allocate, observer: Observer
) -> dict[str, Any]:
    """Fill an array for each variable, batch by batch."""

    def laid_out(batch: dict[str, torch.Tensor]) -> Iterator[tuple[str, np.ndarray]]:
        for ending, values in batch.items():
            for name, array in target_arrays(values, dataset.task, dataset.description).items():
                yield name + ending, array

    stores: dict[str, Any] = {}
    sample_axes: dict[str, int] = {}
    start = 0
    with observer.stage("Predicting") as update:
        for batch in _mean_and_spread(models, dataset):
            if not stores:
                for name, empty in laid_out({key: each[:0] for key, each in batch.items()}):
                    sample_axes[name] = empty.shape.index(0)
                    shape = tuple(size or len(dataset) for size in empty.shape)
                    stores[name] = allocate(name, shape, empty.dtype)
            end = start + len(batch[""])
            for name, values in laid_out(batch):
                stores[name][*[slice(None)] * sample_axes[name], start:end] = values
            update(end, len(dataset))
            start = end
    return stores


def _mean_and_spread(
    models: list[torch.nn.Module], dataset: Dataset
) -> Iterator[dict[str, torch.Tensor]]:
    """Yield each batch's mean prediction and, of several models, their spread, by name's ending."""
    for pairs in zip(*(predict_batches(model, dataset) for model in models), strict=True):
        members = torch.stack([prediction.cpu() for prediction, _ in pairs])
        if len(members) == 1:
            yield {"": members[0]}
        else:
            yield {"": members.mean(0), SPREAD: members.std(0)}
