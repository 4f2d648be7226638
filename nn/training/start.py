"""The weights that a run begins with: whether they are trained, and a new model's scales."""

import dataclasses
import weakref
from pathlib import Path

import torch

from nn.data import DataRecord, Dataset
from nn.data.record import record_of
from nn.model.checkpoint import weights_of
from nn.model.motion import change_sizes
from nn.model.tensor_files import digest
from nn.training.applied import normalization_of
from nn.training.evaluation import evaluate
from nn.training.run_folder import read_config, saved_state
from nn.training.state import TrainingState

_TRIAL_SAMPLES = 8
_LEARNED = 0.7  # of the trivial prediction's error, which no random weights reach

_last_folders: weakref.WeakKeyDictionary[torch.nn.Module, Path | None] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class Start:
    """A checksum of a model's first weights, and whether they have learned something."""

    weights: str
    is_trained: bool

    @classmethod
    def of(cls, model: torch.nn.Module, dataset: Dataset) -> "Start":
        """Try the model on a few samples, which also meets any misfit before a file is written."""
        trial = evaluate(model, dataset.select(range(min(dataset.n_samples, _TRIAL_SAMPLES))))
        record = record_of(model)
        has_skill = bool(trial.by_variable.mean() < _LEARNED * trial.best_trivial.mean())
        return cls(digest({}, weights_of(model)), has_skill or bool(record and record.is_trained))

    def in_folder(
        self, folder: Path, model: torch.nn.Module
    ) -> tuple["Start", TrainingState | None]:
        """Give the start and the state of the run that `folder` holds, if it is this model's.

        Random weights give way to the folder's. Trained ones never do, and a run that began
        with trained ones passes for no other.
        """
        state = saved_state(folder)
        if state is None:
            return self, None
        saved = read_config(folder).get("start", {})
        first = Start(saved.get("weights", ""), saved.get("is_trained", False))
        own = {first.weights, digest({}, state.weights), digest({}, state.best_weights)}
        is_same_model = self.weights in own or _last_folders.get(model) == folder.resolve()
        if not is_same_model and (self.is_trained or first.is_trained):
            raise FileExistsError(
                f"{folder} holds another run: it started from other weights than this model's. "
                "Choose another `out`."
            )
        return first, state


def prepare(model: torch.nn.Module, training: Dataset, start: Start, folder: Path | None) -> bool:
    """Leave a record of the data on the model, and fit its scales if it is new; say if it was."""
    _last_folders[model] = folder and folder.resolve()
    before, record = record_of(model), DataRecord.of(training)
    if before is not None and before.is_trained:
        record = record.after(before)
    model.data_record = record  # type: ignore[assignment]
    normalization = normalization_of(model)
    if normalization is not None and normalization.masked:
        normalization.share_masks(record.missing_like())
    if normalization is None or normalization.is_fitted or start.is_trained:
        return False
    statistics = training.statistics()
    if normalization.change_from is not None and training.task.kind == "trajectory":
        # A variable that never changes may still do so a little.
        changes = change_sizes(training).maximum(1e-6 * statistics.output_std)
        statistics = statistics._replace(output_std=changes)
    normalization.fit(*statistics)
    return True
