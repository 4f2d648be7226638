"""A recipe whose data have been opened and checked, and training one model on it."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from nn.acceleration import keep_freed_memory
from nn.data import Dataset
from nn.experiments.observer import Observer
from nn.experiments.splits import absolute, grouped, may_overlap, named, open_split
from nn.model import PRESETS, SAFDNO, ModelConfig, format_1
from nn.recipes import Recipe, Split
from nn.training import Epoch, TrainingResult, count_parameters, split_for_training, train
from nn.training.feedback import placement
from nn.training.run_folder import check_folder, is_format_1

_LINES_PER_RUN = 25


@dataclasses.dataclass(frozen=True)
class Experiment:
    """The settings and the data sets of one run, or of the runs of a comparison."""

    recipe: Recipe
    training: Dataset
    validation: Dataset | None
    tests: Mapping[str, Dataset]
    is_format_1: bool = False  # whether it goes on with a run of the first release

    @classmethod
    def open(
        cls, recipe: Recipe, out: Path | None, observer: Observer, like: SAFDNO | None = None
    ) -> "Experiment":
        """Open and check every file, so that none is refused after the training."""
        is_old = out is not None and is_format_1(out)
        if is_old:
            settings = recipe.training.with_format_1_defaults()
            recipe = recipe.replace(
                {"data": recipe.data.replace({"coordinates": False}), "training": settings}
            )
        fields = recipe.data.to_dict()
        training = open_split(recipe.train, observer, like=like, subset="train", **fields)
        observer.say(training.summary())
        recipe = recipe.replace({"test": grouped(recipe.test, training.description)})
        tests = {}
        for name, split in named(recipe.test).items():
            tests[name] = open_split(split, observer, like=training)
            _check_apart(training, recipe.train, tests[name], split, name, observer)
        validation = None
        if recipe.validation.files:
            validation = open_split(recipe.validation, observer, like=training, subset="validation")
            for name, test in tests.items():
                if validation.count_shared(test):
                    raise ValueError(
                        f"{validation.name} shares samples with the test set {name}, which must "
                        "have no say in the choice of the best epoch."
                    )
        return cls(recipe, training, validation, tests, is_old)

    def with_training(self, **settings: Any) -> "Experiment":
        """Change some training settings."""
        recipe = self.recipe.replace({"training": self.recipe.training.replace(settings)})
        return dataclasses.replace(self, recipe=recipe)

    def split(self) -> tuple[Dataset, Dataset | None]:
        """Give the samples that are trained on, and those that choose the best epoch."""
        if self.validation is not None or (self.is_format_1 and self.training.n_samples == 1):
            return self.training, self.validation
        return split_for_training(self.training, self.recipe.training)

    def build(self, preset: str | None = None) -> SAFDNO:
        """Build the recipe's model, or a variant of it, from the recipe's seed."""
        options = dict(self.recipe.model)
        own = options.pop("preset", "default")
        if preset not in (None, own):
            # A variant is defined by where it differs from the recipe's preset.
            defining = {key for key, v in PRESETS[preset].items() if PRESETS[own].get(key) != v}
            options = {key: value for key, value in options.items() if key not in defining}
        if self.is_format_1:
            options = format_1.DEFAULTS | PRESETS[preset or own] | options
            options |= format_1.model_options(options)
        seed = self.recipe.training.seed
        return SAFDNO.for_dataset(self.training, preset=preset or own, seed=seed, **options)

    def record(self) -> dict[str, Any]:
        """Describe the files and the test sets, for a run's config.json."""
        return {
            "files": {
                "train": vars(absolute(self.recipe.train)),
                "test": [vars(absolute(split)) for split in self.recipe.test],
            },
            "test_data": {
                "names": list(self.tests),
                "fingerprint": [each.fingerprint for each in self.tests.values()],
            },
        }

    def fit(
        self,
        model: torch.nn.Module,
        out: Path | None,
        observer: Observer,
        *,
        device: str,
        title: str = "Training",
        is_quiet: bool = False,
    ) -> TrainingResult:
        """Call `train`, telling the observer of each step and of every few epochs."""
        config, record = self.recipe.training, self.record()
        if out is not None:
            check_folder(out, {"test_data": record["test_data"]})
        keep_freed_memory()
        say = Observer().say if is_quiet else observer.say
        note, shown, share = "", -1, 0.0

        def on_step(done: int, total: int) -> None:
            nonlocal share
            if not share:
                place = placement(model)[0]
                resumed = f", resumed after step {done - 1:,}" if done > 1 else ""
                say(f"Training {count_parameters(model):,} parameters on {place}{resumed}")
                if isinstance(model, SAFDNO) and self.training.task.kind == "trajectory":
                    say(_motion_in_words(model.config))
            share = done / total
            update(done, total, note)

        def on_epoch(epoch: Epoch) -> None:
            nonlocal note, shown
            planned = f"/{config.epochs}" if config.epochs else ""
            note = f"epoch {epoch.epoch}{planned}  loss {epoch.loss:.4g}"
            if epoch.validation is not None:
                note += f"  validation {epoch.validation:.4g}"
            if math.floor(share * _LINES_PER_RUN) > shown:
                shown = math.floor(share * _LINES_PER_RUN)
                say(f"{note}  {epoch.seconds:.1f} s")

        with observer.stage(title) as update:
            return train(
                model,
                self.training,
                config,
                validation_data=self.validation,
                out=out,
                device=device,
                progress=on_step,
                on_epoch=on_epoch,
                notes=record,
            )


def _motion_in_words(config: ModelConfig) -> str:
    poles = (
        f"has moving poles, of reach {config.reach}"
        if config.moving_layers
        else "has no moving poles"
    )
    target = "the next frame" if config.change_from is None else "the change from the last frame"
    return f"The model {poles}, and predicts {target}"


def _check_apart(
    training: Dataset, files: Split, test: Dataset, split: Split, name: str, observer: Observer
) -> None:
    """Refuse ranges of one file that overlap, and point out other data that are in both sets."""
    if test.task.output_names != training.task.output_names:
        observer.say(test.summary())
    if n_shared := training.count_shared(test):
        if split.samples and may_overlap(split, files, training.n_samples):
            raise ValueError(
                f"{n_shared} of the test samples {split.samples} of {name} are training samples "
                "too; keep them apart with `samples` and `test_samples`."
            )
        observer.remark(f"{n_shared} sample(s) of {name} are in the training data too.")
    elif training.task.kind == "trajectory" and (n_frames := test.count_shared_frames(training)):
        observer.remark(f"{n_frames} frame(s) of {name} are in the training data too.")
