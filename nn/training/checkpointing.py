"""Keeping a run's history and best weights, in memory and in its folder."""

import time
from pathlib import Path

import torch

from nn.model.checkpoint import MODEL_FILE, set_weights, weights_of, write_model
from nn.model.tensor_files import Tensors
from nn.training.run_folder import STATE_FILE, write_history
from nn.training.state import (
    Epoch,
    TrainingState,
    best_epoch,
    optimizer_tensors,
    set_optimizer_tensors,
)

# A checkpoint is due once the run has worked this many times as long as the last one took.
_WORK_PER_CHECKPOINT = 30


class Checkpoints:
    """Record each epoch, remember the best weights, and write checkpoints to `folder`, if any."""

    def __init__(
        self, model: torch.nn.Module, optimizer: torch.optim.Optimizer, folder: Path | None
    ) -> None:
        self.model, self.optimizer, self.folder = model, optimizer, folder
        self.history: list[Epoch] = []  # with epoch 0, if the first weights could be the best
        self.best_weights: Tensors = {}
        self._next_checkpoint = 0.0
        self._saved_best: Epoch | None = None

    @property
    def epochs(self) -> list[Epoch]:
        """The epochs that were trained."""
        return [record for record in self.history if record.epoch]

    def restore(self, state: TrainingState) -> None:
        """Go back to the end of a saved epoch."""
        set_weights(self.model, state.best_weights)  # which brings an older format's up to date
        self._keep_as_best()
        set_weights(self.model, state.weights)
        set_optimizer_tensors(self.optimizer, state.optimizer)
        self.history = state.history
        self.write_results()  # a kill may have come between the checkpoint and these files

    def record(self, epoch: Epoch) -> None:
        """Take note of a finished epoch."""
        self.history.append(epoch)
        if best_epoch(self.history) is epoch:
            self._keep_as_best()

    def write_if_due(self, *, is_last: bool) -> None:
        """Write a checkpoint, unless the last one was too recent to be worth the time."""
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
        if self.folder is None or not self.epochs:
            return
        best = best_epoch(self.history)
        if best is not self._saved_best:
            write_model(self.folder / MODEL_FILE, self.model, self.best_weights)
            self._saved_best = best
        write_history(self.folder, self.epochs)

    def _keep_as_best(self) -> None:
        self.best_weights = {name: each.clone() for name, each in weights_of(self.model).items()}
