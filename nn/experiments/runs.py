"""A trained run: opening it again, scoring it on other files, and drawing it."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import torch

from nn.acceleration import keep_freed_memory
from nn.data import DataDescription, Dataset, open_dataset
from nn.data.record import record_of
from nn.diagnostics import LayerReport, inspect_layers
from nn.experiments.amending import Files
from nn.experiments.observer import Observer
from nn.experiments.splits import grouped, may_overlap, named, open_split
from nn.model import SAFDNO, load
from nn.model.checkpoint import MODEL_FILE
from nn.recipes import Split
from nn.training import Epoch, Evaluation, TrainingResult, choose_device, evaluate
from nn.training.applied import Applied
from nn.training.run_folder import CONFIG_FILE, STATE_FILE, read_config, read_json, write_json
from nn.training.state import TrainingState
from safdno_io.outputs import new_folder

METRICS_FILE = "metrics.json"

PlotFormat = Literal["png", "pdf", "svg"]


@dataclasses.dataclass(frozen=True)
class Scores:
    """A model's `evaluations` on some `datasets`, each under the name of its file."""

    datasets: Mapping[str, Dataset] = dataclasses.field(default_factory=dict)
    evaluations: Mapping[str, Evaluation] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(
        cls, model: torch.nn.Module, datasets: Mapping[str, Dataset], observer: Observer
    ) -> "Scores":
        """Evaluate the model on each data set."""
        evaluations = {}
        for name, dataset in datasets.items():
            with observer.stage(f"Testing on {name}") as update:
                evaluations[name] = evaluate(model, dataset, progress=update)
        return cls(datasets, evaluations)

    def to_dict(self) -> dict[str, Any]:
        """Give each data set's relative L2 error under "test", and the rest under "details"."""
        return {
            "test": {name: each.relative_l2 for name, each in self.evaluations.items()},
            "details": {name: each.to_dict() for name, each in self.evaluations.items()},
        }


@dataclasses.dataclass(frozen=True)
class Run:
    """A trained model, from `run` or `open_run`.

    Attributes
    ----------
    model : SAFDNO
    folder : Path, optional
        Where the run is kept.
    result : TrainingResult, optional
        The training, if this call did it.
    scores : Scores
        On the test sets, if this call scored them; with none, on the validation set,
        or else on some training samples.
    """

    model: SAFDNO
    folder: Path | None = None
    result: TrainingResult | None = None
    scores: Scores = dataclasses.field(default_factory=Scores)

    @property
    def history(self) -> list[Epoch]:
        """Each epoch's loss, validation error, learning rate and seconds."""
        if self.result is not None:
            return self.result.history
        if self.folder is None or not (self.folder / STATE_FILE).is_file():
            return []
        return [each for each in TrainingState.read(self.folder / STATE_FILE).history if each.epoch]

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of the run's ``metrics.json``."""
        return read_json(self.folder / METRICS_FILE) if self.folder else self.scores.to_dict()

    def open(self, source: Any, **options: Any) -> Dataset:
        """Read data as the training data were read; `options` go to `nn.data.open_dataset`."""
        return open_dataset(source, like=self.model, **options)

    def evaluate(
        self,
        files: Files = (),
        *,
        samples: str | None = None,
        out: str | os.PathLike[str] | None = None,
        plot_format: PlotFormat = "png",
        observer: Observer | None = None,
        **fields: Any,
    ) -> Scores:
        """Score the model on test sets, by default the run's own.

        Parameters
        ----------
        files : path or list of paths
            Each is a test set: a file, a folder or a pattern.
        samples : str, optional
            The range of each to use, such as ``"1000:1200"``.
        out : path, optional
            A new folder for ``metrics.json`` and the pictures.
        plot_format : {"png", "pdf", "svg"}
        observer : Observer, optional
        **fields
            Changes to how the files are read; see `nn.data.DataDescription`.
        """
        observer = observer or Observer()
        if out is None:
            return Scores.of(
                self.model, self._test_sets(files, samples, fields, observer), observer
            )
        with new_folder(out) as folder:
            scores = self.evaluate(files, samples=samples, observer=observer, **fields)
            write_json(folder / METRICS_FILE, scores.to_dict())
            Run(self.model).draw(folder, scores, plot_format=plot_format)
        return scores

    def figures(self, scores: Scores | None = None) -> dict[str, Any]:
        """Draw the loss, the errors, the predictions and the poles, as matplotlib's figures."""
        from nn.experiments.plots import run_figures  # matplotlib is slow to import

        scores = scores or (self.scores if self.scores.datasets else self.evaluate())
        return dict(run_figures(self.model, scores.datasets, scores.evaluations, self.history))

    def draw(
        self,
        out: str | os.PathLike[str],
        scores: Scores | None = None,
        *,
        plot_format: PlotFormat = "png",
    ) -> list[Path]:
        """Save the `figures` in the folder `out`, and list the files."""
        from nn.experiments.plots import save_figures

        return save_figures(self.figures(scores), Path(out), plot_format)

    def inspect(
        self,
        source: Any,
        *,
        samples: str | None = "0:1",
        observer: Observer | None = None,
        **fields: Any,
    ) -> list[LayerReport]:
        """Measure each layer's kernel operator on the inputs of `source`; see `inspect_layers`."""
        dataset = self.open(source, samples=samples, inputs_only=True, **fields)
        [batch] = dataset.load([range(len(dataset))])
        x = batch.x.flip(Applied(self.model, dataset).input_flips)
        with (observer or Observer()).stage("Measuring") as update:
            return inspect_layers(self.model, x, progress=update)

    def _test_sets(
        self, files: Files, samples: str | None, fields: dict[str, Any], observer: Observer
    ) -> dict[str, Dataset]:
        config = {}
        if self.folder is not None and (self.folder / CONFIG_FILE).is_file():
            config = read_config(self.folder)
        recorded = config.get("files", {})
        training = Split.from_dict(recorded.get("train", {}))
        record = record_of(self.model)
        given = [Split((file,)) for file in Split(files).files]  # type: ignore[arg-type]
        splits = grouped(given, record.description if record else DataDescription())
        splits = splits or tuple(Split.from_dict(each) for each in recorded.get("test", ()))
        if not splits:
            raise ValueError(f"{self.folder or 'The model'} records no test files; name one.")
        datasets = {}
        for name, split in named([Split(s.files, samples or s.samples) for s in splits]).items():
            datasets[name] = dataset = open_split(split, observer, like=self.model, **fields)
            if record and dataset.task.output_names != record.task.output_names:
                observer.remark(dataset.summary())
            elif may_overlap(split, training):
                observer.remark(
                    f"The model was trained on {name} [{training.samples or ':'}]; see `samples`."
                )
        if not (given or samples or fields):
            for dataset, expected in zip(
                datasets.values(), config["test_data"]["fingerprint"], strict=False
            ):
                if dataset.fingerprint != expected:
                    raise ValueError(
                        f"The values of {dataset.name} have changed since the run was tested on "
                        "it. To score it as a new test set, name it."
                    )
        return datasets


def open_run(path: str | os.PathLike[str], *, device: str | torch.device = "cpu") -> Run:
    """Open a run's folder, or a file that `nn.save` wrote."""
    keep_freed_memory()
    model = load(path, device=choose_device(device))
    return Run(model, Path(path) if Path(path).is_dir() else None)


def leading_runs(paths: Sequence[str]) -> int:
    """Count the paths at the start that are runs or saved models."""
    for count, path in enumerate(map(Path, paths)):
        if path.suffix != ".safetensors" and not (path / MODEL_FILE).is_file():
            return count
    return len(paths)
