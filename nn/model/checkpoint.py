"""Saving a model with its options, its normalization and the record of its training data."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from nn.acceleration import uncompiled
from nn.data.record import DataRecord, record_of
from nn.model.network import SAFDNO
from nn.model.tensor_files import Tensors, read_tensors, write_tensors

MODEL_FILE = "model.safetensors"

_MEAN_FIELD = "data/mean_field"
_COMPILED_PREFIX = "_orig_mod."  # of the weights' names, if `train` was given a compiled model


def save(
    model: SAFDNO, path: str | os.PathLike[str], *, metadata: dict[str, Any] | None = None
) -> None:
    """Write a model, and how its data were read; a failure leaves an older file whole.

    Parameters
    ----------
    model : SAFDNO
        It may be wrapped by ``torch.compile`` or ``DistributedDataParallel``.
    path : path
    metadata : dict, optional
        Anything that JSON can hold, for `read_metadata`.
    """
    inner = uncompiled(model)
    if isinstance(inner, torch.nn.parallel.DistributedDataParallel):
        inner = uncompiled(inner.module)
    if not isinstance(inner, SAFDNO):
        raise TypeError(f"`save` takes a SAFDNO; got a {type(inner).__name__}.")
    write_model(path, inner, weights_of(inner), metadata)


def load(path: str | os.PathLike[str], *, device: str | torch.device = "cpu") -> SAFDNO:
    """Rebuild a model from a file that `save` wrote, or from a run folder.

    The model is in evaluation mode, has the precision that it was saved with, and predicts in
    physical units. Nothing in the file is executed.
    """
    file = _model_file(path)
    tensors, header = read_tensors(file)
    if "history" in header:
        raise ValueError(f"{file} is the state from which a run resumes; load its folder instead.")
    if "config" not in header:
        raise ValueError(
            f"{file} holds the weights of {header.get('class', 'a module')}, not of a SAFDNO. "
            "Build that module in Python, and fill it with nn.training.load_weights."
        )
    try:
        record = _record(header, tensors)
        # Sizes are compared before any memory is spent on those that the header declares.
        with torch.device("meta"):
            model = SAFDNO(**header["config"])
        weights = {name.removeprefix(_COMPILED_PREFIX): each for name, each in tensors.items()}
        model.load_state_dict(weights, assign=True)
        model.data_record = record
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise ValueError(f"{file} is damaged: {cause}") from error
    return model.to(device).eval()


def load_weights(model: torch.nn.Module, run: str | os.PathLike[str]) -> None:
    """Put the best weights of a run into `model`, for modules that `nn.load` cannot rebuild."""
    tensors, header = read_tensors(_model_file(run))
    record = _record(header, tensors)
    set_weights(model, tensors)
    model.data_record = record  # type: ignore[assignment]


def read_metadata(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the `metadata` that was saved with a model."""
    return read_tensors(_model_file(path))[1].get("metadata", {})


def write_model(
    path: str | os.PathLike[str],
    model: torch.nn.Module,
    weights: Tensors,
    metadata: dict[str, Any] | None = None,
) -> None:
    """Write these weights of any module, with what is known of it."""
    model = uncompiled(model)
    record, inner = record_of(model), getattr(model, "module", model)
    header = {
        "class": type(inner).__name__,
        "data": record and record.to_dict(),
        "metadata": metadata or {},
    }
    if isinstance(model, SAFDNO):
        header["config"] = dataclasses.asdict(model.config)
    if record is not None and record.mean_field is not None:
        weights = {**weights, _MEAN_FIELD: record.mean_field}
    write_tensors(path, weights, header)


def weights_of(model: torch.nn.Module) -> Tensors:
    """Return the model's own parameters and persistent buffers, not copies."""
    # neuraloperator's models put their constructor's arguments in the dictionary too.
    return {name: v for name, v in model.state_dict().items() if isinstance(v, torch.Tensor)}


def set_weights(model: torch.nn.Module, weights: Mapping[str, torch.Tensor]) -> None:
    """Copy `weights` into the model, whose tensors stay where a captured CUDA graph has them."""
    own = weights_of(model)
    fits = all(name in own and own[name].shape == each.shape for name, each in weights.items())
    if not fits or own.keys() & set(
        model.load_state_dict(dict(weights), strict=False).missing_keys
    ):
        raise ValueError("The saved weights belong to a model with other layers or sizes.")


def _record(header: Mapping[str, Any], tensors: Tensors) -> DataRecord | None:
    mean_field = tensors.pop(_MEAN_FIELD, None)
    return DataRecord.from_dict(header["data"], mean_field) if header.get("data") else None


def _model_file(path: str | os.PathLike[str]) -> Path:
    file = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise FileNotFoundError(f"There is no saved model at {file}.")
    return file
