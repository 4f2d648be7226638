"""What a run must remember to go on exactly, and its form on disk: tensors and JSON, no pickle."""

import dataclasses
import json
import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from safdno_io.outputs import atomic_write

STATE_FORMAT = 1
Tensors = dict[str, torch.Tensor]


@dataclasses.dataclass(frozen=True)
class Epoch:
    """The record of one pass over the training set."""

    epoch: int  # counted from 1
    loss: float
    validation: float | None  # relative L2; None with no validation set
    learning_rate: float
    seconds: float


def best_epoch(history: list[Epoch]) -> Epoch:
    """Return the epoch of least validation error; among equals, or with no such error, the last."""
    return min(
        reversed(history),
        key=lambda record: math.inf if record.validation is None else record.validation,
    )


@dataclasses.dataclass(frozen=True)
class TrainingState:
    """A run at the end of an epoch. Its schedule and data order follow from the epoch's number."""

    history: list[Epoch]
    weights: Tensors
    best_weights: Tensors
    optimizer: Tensors

    def write(self, path: Path) -> None:
        """Replace the file at `path`, whole or not at all."""
        tensors = {
            f"{part}/{name}": tensor
            for part in ("weights", "best_weights", "optimizer")
            for name, tensor in getattr(self, part).items()
        }
        history = json.dumps([dataclasses.asdict(record) for record in self.history])
        write_tensors(path, tensors, {"history": history})

    @classmethod
    def read(cls, path: Path) -> "TrainingState":
        """Open what `write` wrote."""
        tensors, metadata = read_tensors(path)
        parts: dict[str, Tensors] = {"weights": {}, "best_weights": {}, "optimizer": {}}
        try:
            for key, tensor in tensors.items():
                part, _, name = key.partition("/")
                parts[part][name] = tensor
            return cls([Epoch(**record) for record in json.loads(metadata["history"])], **parts)
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path} is not the state of a training run.") from error


def weights_of(model: torch.nn.Module) -> Tensors:
    """Return the model's own parameters and persistent buffers, not copies."""
    # neuraloperator's models put their constructor's arguments in the dictionary too.
    return {name: v for name, v in model.state_dict().items() if isinstance(v, torch.Tensor)}


def set_weights(model: torch.nn.Module, weights: Mapping[str, torch.Tensor]) -> None:
    """Copy `weights` into the model, whose tensors stay where a captured CUDA graph has them."""
    shapes = {name: tensor.shape for name, tensor in weights_of(model).items()}
    if shapes != {name: tensor.shape for name, tensor in weights.items()}:
        raise ValueError("The saved weights belong to a model with other layers or sizes.")
    model.load_state_dict(dict(weights), strict=False)


def optimizer_tensors(optimizer: torch.optim.Optimizer) -> Tensors:
    """Flatten the optimizer's state to named tensors."""
    return {
        f"{index}/{name}": torch.as_tensor(value)
        for index, entries in optimizer.state_dict()["state"].items()
        for name, value in entries.items()
    }


def set_optimizer_tensors(optimizer: torch.optim.Optimizer, tensors: Tensors) -> None:
    """Undo `optimizer_tensors`."""
    state: dict[int, Tensors] = {}
    for key, tensor in tensors.items():
        index, _, name = key.partition("/")
        state.setdefault(int(index), {})[name] = tensor
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], text: dict[str, str]) -> None:
    """Write a safetensors file with a checksum, storing complex tensors as real pairs."""
    stored = {
        name: (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor)
        .detach()
        .to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    complex_names = [name for name, tensor in tensors.items() if tensor.is_complex()]
    metadata = {**text, "state_format": str(STATE_FORMAT), "complex": json.dumps(complex_names)}
    metadata["checksum"] = _checksum(stored, metadata)
    with atomic_write(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(stored, metadata))


def read_tensors(path: Path) -> tuple[Tensors, dict[str, str]]:
    """Undo `write_tensors`, refusing a file that has been damaged since."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Copies, so that the file is not left mapped when it is next replaced.
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from error
    if metadata.get("state_format") != str(STATE_FORMAT):
        raise ValueError(f"{path} is damaged, or was not written by this release's trainer.")
    if metadata.pop("checksum", None) != _checksum(tensors, metadata):
        raise ValueError(f"{path} is damaged: its checksum does not match its content.")
    for name in json.loads(metadata["complex"]):
        tensors[name] = torch.view_as_complex(tensors[name])
    return tensors, metadata


def _checksum(tensors: Tensors, metadata: dict[str, str]) -> str:
    layout: dict[str, Any] = {name: [str(t.dtype), t.shape] for name, t in tensors.items()}
    checksum = zlib.crc32(json.dumps([layout, metadata], sort_keys=True).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
