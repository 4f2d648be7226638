"""Keeping a run's history and best weights, in memory and in its folder."""

import copy
import time
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from nn.checkpoint import MODEL_FILE, load, save
from nn.model import SAFDNO
from nn.training.run_folder import STATE_FILE, write_history
from nn.training.state import (
    Epoch,
    Tensors,
    TrainingState,
    best_epoch,
    optimizer_tensors,
    read_tensors,
    set_optimizer_tensors,
    set_weights,
    weights_of,
    write_tensors,
)

# A checkpoint is due once the run has worked this many times as long as the last one took.
_WORK_PER_CHECKPOINT = 30


class Keeper:
    """Record each epoch, remember the best weights, and write checkpoints to `folder`, if any."""

    def __init__(
        self,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        folder: Path | None,
        metadata: Mapping[str, Any],
    ) -> None:
        self.model, self.optimizer, self.folder, self.metadata = model, optimizer, folder, metadata
        self.history: list[Epoch] = []
        self.best_weights: Tensors = {}
        self._best_model = copy.deepcopy(model) if folder and isinstance(model, SAFDNO) else None
        self._next_checkpoint = 0.0
        self._saved_best: Epoch | None = None

    def saved_state(self) -> TrainingState | None:
        """Read the last checkpoint, if there is one."""
        if self.folder is None:
            return None
        if (self.folder / STATE_FILE).exists():
            return TrainingState.read(self.folder / STATE_FILE)
        if (self.folder / MODEL_FILE).exists():
            raise FileExistsError(
                f"{self.folder} has a trained model but no {STATE_FILE} to resume from; "
                "choose another --out."
            )
        return None

    def restore(self, state: TrainingState) -> None:
        """Go back to the end of a saved epoch."""
        set_weights(self.model, state.weights)
        set_optimizer_tensors(self.optimizer, state.optimizer)
        self.history, self.best_weights = state.history, state.best_weights
        self.write_results()  # a kill may have come between the checkpoint and these files

    def record(self, epoch: Epoch, *, is_last: bool) -> None:
        """Take note of a finished epoch, and write a checkpoint if one is due."""
        self.history.append(epoch)
        if best_epoch(self.history) is epoch:
            self.best_weights = {name: w.clone() for name, w in weights_of(self.model).items()}
        start = time.monotonic()
        if self.folder is not None and (is_last or start >= self._next_checkpoint):
            weights, optimizer = weights_of(self.model), optimizer_tensors(self.optimizer)
            state = TrainingState(self.history, weights, self.best_weights, optimizer)
            state.write(self.folder / STATE_FILE)
            self.write_results()
            end = time.monotonic()
            self._next_checkpoint = end + _WORK_PER_CHECKPOINT * (end - start)

    def write_results(self) -> None:
        """Bring the best model and the history in the folder up to date."""
        if self.folder is None or not self.history:
            return
        best = best_epoch(self.history)
        if best is not self._saved_best:
            if self._best_model is None:
                write_tensors(self.folder / MODEL_FILE, self.best_weights, {})
            else:
                set_weights(self._best_model, self.best_weights)
                save(self._best_model, self.folder / MODEL_FILE, metadata=dict(self.metadata))
            self._saved_best = best
        write_history(self.folder, self.history)


def load_weights(model: torch.nn.Module, run: str | PathLike[str]) -> None:
    """Put the best weights of a run into `model`, for modules that `nn.load` cannot rebuild."""
    if isinstance(model, SAFDNO):
        set_weights(model, weights_of(load(run)))
    else:
        set_weights(model, read_tensors(Path(run) / MODEL_FILE)[0])
