"""Making a run folder from an experiment, and opening one again."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import torch

from nn.acceleration import keep_freed_memory
from nn.checkpoint import load, read_metadata
from nn.data import DataDescription, Dataset, Task
from nn.model import SAFDNO
from nn.recipes import Split
from nn.training import Epoch, TrainingResult, choose_device, count_parameters, train
from nn.training.processes import process_rank
from nn.training.run_folder import CONFIG_FILE, check_folder, read_config, write_json
from nn.training.stepping import placement
from safdno.learning.experiment import Experiment, open_split
from safdno.learning.models import build_model
from safdno.learning.scores import METRICS_FILE, print_scores, score, score_record
from safdno.outputs import console, printable, progress_bar

_LINES_PER_RUN = 25


@dataclasses.dataclass(frozen=True)
class Run:
    """A trained model, and how its training data were read."""

    model: SAFDNO
    description: DataDescription
    task: Task | None

    def open(self, split: Split, **options: Any) -> Dataset:
        """Read a file as the training data were read; `options` go to `open_dataset`."""
        return open_split(split, self.description, task=self.task, **options)


def open_run(path: Path, device: str = "cpu") -> Run:
    """Open a run folder, or a file that `nn.save` wrote."""
    keep_freed_memory()
    model = load(path, device=choose_device(device))
    data = read_metadata(path).get("data")
    if data is None:
        return Run(model, DataDescription(), None)
    try:
        return Run(
            model, DataDescription.from_dict(data["description"]), Task.from_dict(data["task"])
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"The record of the training data in {path} is damaged.") from error


def recorded_splits(run: Path) -> tuple[Split, list[Split]]:
    """Return the training files and the test files that a run was given, if it was given files."""
    config = read_config(run) if (run / CONFIG_FILE).is_file() else {}
    try:
        tests = [Split(**each) for each in config["files"]["test"]]
        return Split(**config["files"]["train"]), [each for each in tests if each.files]
    except (KeyError, TypeError):
        return Split(), []


def train_and_test(experiment: Experiment, out: Path, *, device: str, plots: bool) -> None:
    """Train or resume the experiment in `out`, then score and draw it."""
    model = build_model(experiment.recipe, experiment.training)
    result = fit(model, experiment, out, device=device, title="Training", verbose=True)
    if process_rank() > 0:
        return
    evaluations = score(model, experiment.tests)
    write_json(out / METRICS_FILE, score_record(evaluations) | training_record(model, result))
    print_scores(evaluations, experiment.tests)
    if plots:
        from safdno.learning.pictures import save_run_pictures  # matplotlib is slow to import

        shown = experiment.tests
        if not shown:
            first = range(min(experiment.training.n_samples, 8))
            shown = {"training data": experiment.training.select(first)}
        save_run_pictures(out, model, shown, evaluations or score(model, shown), result.history)
    console.print(printable(f"The model of epoch {result.best.epoch} and its results are in {out}"))


def fit(
    model: torch.nn.Module,
    experiment: Experiment,
    out: Path,
    *,
    device: str,
    title: str,
    verbose: bool,
) -> TrainingResult:
    """Call `train` with a progress bar and, if `verbose`, a line every few epochs."""
    config, record = experiment.recipe.training, experiment.record()
    check_folder(out, {"test_data": record["test_data"]})
    keep_freed_memory()
    note, has_begun = "", False

    def say(line: str) -> None:
        if verbose:
            print(line, flush=True)  # unlike the console's lines, this one is put above the bar

    with progress_bar(title) as update:

        def on_step(done: int, total: int) -> None:
            nonlocal has_begun
            if not has_begun:
                start = (done - 1) * config.epochs // total
                resumed = f", resumed after epoch {start}" if start else ""
                place = placement(model)[0]
                say(f"Training {count_parameters(model):,} parameters on {place}{resumed}")
            has_begun = True
            update(done, total, note)

        def on_epoch(epoch: Epoch) -> None:
            nonlocal note
            note = f"epoch {epoch.epoch}/{config.epochs}  loss {epoch.loss:.4g}"
            if epoch.validation is not None:
                note += f"  validation {epoch.validation:.4g}"
            if (config.epochs - epoch.epoch) % math.ceil(config.epochs / _LINES_PER_RUN) == 0:
                say(f"{note}  {epoch.seconds:.1f} s")

        return train(
            model,
            experiment.training,
            config,
            validation_data=experiment.validation,
            out=out,
            device=device,
            progress=on_step,
            on_epoch=on_epoch,
            notes=record,
        )


def training_record(model: torch.nn.Module, result: TrainingResult) -> dict[str, Any]:
    """Give the entries of metrics.json that describe the training."""
    return {
        "validation": result.best.validation,
        "best_epoch": result.best.epoch,
        "training_loss": result.best.loss,
        "training_seconds": result.seconds,
        "parameters": count_parameters(model),
    }
