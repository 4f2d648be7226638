"""Saving a model as one safetensors file, with its configuration as JSON in the header."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from nn.model import SAFDNO
from safdno_io.outputs import atomic_write

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
_HEADER_KEY = "safdno"


def save(
    model: SAFDNO, path: str | os.PathLike[str], *, metadata: dict[str, Any] | None = None
) -> None:
    """Write the weights, normalization and configuration; a failure leaves an older file whole.

    Parameters
    ----------
    model : SAFDNO
        It may be wrapped by ``torch.compile`` or ``DistributedDataParallel``.
    path : path
    metadata : dict, optional
        Anything that JSON can hold, for `read_metadata`.
    """
    while not isinstance(model, SAFDNO):
        inner = getattr(model, "_orig_mod", None)
        if isinstance(model, torch.nn.parallel.DistributedDataParallel):
            inner = model.module
        if inner is None:
            raise TypeError(f"`save` takes a SAFDNO; got a {type(model).__name__}.")
        model = inner
    tensors = {name: each.cpu().contiguous() for name, each in model.state_dict().items()}
    config = dataclasses.asdict(model.config)
    header = {
        "format": FORMAT_VERSION,
        "config": config,
        "sha256": _digest(config, tensors),
        "metadata": metadata or {},
    }
    content = safetensors.torch.save(tensors, metadata={_HEADER_KEY: json.dumps(header)})
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def load(path: str | os.PathLike[str], *, device: str | torch.device = "cpu") -> SAFDNO:
    """Rebuild a model from a file that `save` wrote, or from a run folder.

    The model is in evaluation mode, has the precision that it was saved with, and predicts in
    physical units. Nothing in the file is executed.
    """
    file = _model_file(path)
    header = _read_header(file)
    try:
        # Sizes are compared before any memory is spent on those that the header declares.
        with torch.device("meta"):
            model = SAFDNO(**header["config"])
        tensors = {name: each.clone() for name, each in safetensors.torch.load_file(file).items()}
        model.load_state_dict(tensors, assign=True)
        if header.get("sha256") != _digest(header["config"], tensors):
            raise ValueError("its checksum does not match")
    except (TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        cause = " ".join(str(error).split())[:300]
        raise ValueError(f"{file} is damaged: {cause}") from error
    return model.to(device).eval()


def read_metadata(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the `metadata` that was saved with a model."""
    return _read_header(_model_file(path))["metadata"]


def _digest(config: dict[str, Any], tensors: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode())
    for name, each in sorted(tensors.items()):
        digest.update(f"{name}:{each.dtype}".encode())
        digest.update(each.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _model_file(path: str | os.PathLike[str]) -> Path:
    file = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise FileNotFoundError(f"There is no saved model at {file}.")
    return file


def _read_header(file: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(file, "pt") as opened:
            header = json.loads((opened.metadata() or {})[_HEADER_KEY])
        is_newer = header["format"] > FORMAT_VERSION
        if not is_newer:
            header |= {name: dict(header[name]) for name in ("config", "metadata")}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(
            f"{file} is not a model that `nn.save` wrote, or it is cut short or damaged."
        ) from error
    if is_newer:
        raise ValueError(
            f"{file} has format {header['format']}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade safdno."
        )
    return header
