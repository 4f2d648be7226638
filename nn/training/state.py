"""What a run must remember to go on exactly."""

import dataclasses
import math
from pathlib import Path

import torch

from nn.model.tensor_files import Tensors, read_tensors, write_tensors

_PARTS = ("weights", "best_weights", "optimizer")


@dataclasses.dataclass(frozen=True)
class Epoch:
    """The record of one pass over the training set; the last may be cut short by the budget.

    Attributes
    ----------
    epoch : int
        Counted from 1. Epoch 0 stands for the weights that the run began with.
    loss : float
        The mean training loss.
    validation : float, optional
        The error that chooses the best epoch; None with no validation set.
    learning_rate, seconds : float
    steps : int
        Optimizer steps since the run began.
    """

    epoch: int
    loss: float
    validation: float | None
    learning_rate: float
    seconds: float
    steps: int = 0


def best_epoch(history: list[Epoch]) -> Epoch:
    """Return the epoch of least validation error; among equals, or with no such error, the last."""
    return min(
        reversed(history),
        key=lambda record: math.inf if record.validation is None else record.validation,
    )


@dataclasses.dataclass(frozen=True)
class TrainingState:
    """A run at the end of an epoch. Its schedule and data order follow from its history."""

    history: list[Epoch]
    weights: Tensors
    best_weights: Tensors
    optimizer: Tensors

    def write(self, path: Path) -> None:
        """Replace the file at `path`, whole or not at all."""
        tensors = {
            f"{part}/{name}": t for part in _PARTS for name, t in getattr(self, part).items()
        }
        write_tensors(path, tensors, {"history": list(map(dataclasses.asdict, self.history))})

    @classmethod
    def read(cls, path: Path) -> "TrainingState":
        """Open what `write` wrote."""
        tensors, header = read_tensors(path)
        parts: dict[str, Tensors] = {part: {} for part in _PARTS}
        try:
            for key, tensor in tensors.items():
                part, _, name = key.partition("/")
                parts[part][name] = tensor
            return cls([Epoch(**record) for record in header["history"]], **parts)
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path} is not the state of a training run.") from error


def optimizer_tensors(optimizer: torch.optim.Optimizer) -> Tensors:
    """Flatten the optimizer's state to named tensors."""
    return {
        f"{index}/{name}": torch.as_tensor(value)
        for index, entries in optimizer.state_dict()["state"].items()
        for name, value in entries.items()
        if isinstance(value, torch.Tensor | int | float)
    }


def set_optimizer_tensors(optimizer: torch.optim.Optimizer, tensors: Tensors) -> None:
    """Undo `optimizer_tensors`. L-BFGS, whose memory is not kept, builds it up again."""
    if isinstance(optimizer, torch.optim.LBFGS):
        return
    state: dict[int, Tensors] = {}
    for key, tensor in tensors.items():
        index, _, name = key.partition("/")
        state.setdefault(int(index), {})[name] = tensor
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
