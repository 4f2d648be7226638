"""Training several models on one split, with the same settings, search and seeds."""

import dataclasses
import math
import os
import re
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import torch

from hardy.arguments import whole_number
from nn.experiments.amending import Files, RecipeSource, amended
from nn.experiments.comparison_table import Comparison, Entry
from nn.experiments.experiment import Experiment
from nn.experiments.observer import Observer
from nn.experiments.rivals import FNO, Rival, Rivals, build_rival, named_rivals
from nn.experiments.running import check_start, metrics_of, score
from nn.experiments.runs import METRICS_FILE, PlotFormat
from nn.model import PRESETS, ModelConfig
from nn.training import TrainingResult, choose_device, count_parameters, evaluate
from nn.training.processes import join_processes
from nn.training.run_folder import claim_folder, write_json

MAX_SEEDS = 1000
_MOST_RATES = 5


def compare(
    recipe: RecipeSource = None,
    files: Files = (),
    *,
    models: Rivals | None = None,
    seeds: int = 3,
    search: bool | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str = "auto",
    plots: bool = True,
    plot_format: PlotFormat = "png",
    observer: Observer | None = None,
    **settings: Any,
) -> Comparison:
    """Do what `safdno compare` does: train several models alike, and tabulate their errors.

    Parameters
    ----------
    recipe, files, device, plots, plot_format, observer, **settings
        As for `run`.
    models : list, dict by name, or names with commas between them
        Each is a preset, ``"fno"``, ``"unet"``, a module, ``"FILE.py:NAME"``, or a function or
        class that makes a module from nothing, from the data set, or from the input and output
        channels. By default: the preset in use, ``"zero-poles"`` if that differs, and ``"fno"``.
    seeds : int
        Runs of each model. A module that is already built starts each from its own weights.
    search : bool, optional
        Whether each model gets its own learning rate, chosen on the validation set. By default
        it does, unless a recipe or a learning rate is given.
    out : path, optional
        A folder for the tables, the pictures and each run. A comparison that was cut short goes on.
    """
    chosen, folder = amended(recipe, files, **settings), None if out is None else Path(out)
    rivals = named_rivals(models or [chosen.model.get("preset", "default"), "zero-poles", FNO])
    whole_number("seeds", seeds, 1, MAX_SEEDS)
    if not chosen.test:
        raise ValueError("A comparison needs a test set: give `test` or `test_samples`.")
    check_start(folder, device, plot_format)
    if join_processes(choose_device(device)) > 1:
        raise ValueError("A comparison runs in one process; torchrun is for a single training.")
    observer = observer or Observer()
    experiment = _level(Experiment.open(chosen, folder, observer))
    for rival in rivals.values():  # one that does not fit the data fails before any is trained
        evaluate(build_rival(rival, experiment), experiment.training.select([0]))
    for name, first in _twins(rivals, experiment).items():
        observer.say(f"On these data, {name} is the same model as {first}.")
        if not models:
            del rivals[name]
    if search is None:
        search = recipe is None and "learning_rate" not in settings
    contest = _Contest(experiment, folder, observer, device)
    search = search and experiment.validation is not None
    record = experiment.record()
    fixed = {
        "comparison": {"models": list(rivals), "seeds": seeds, "search": search},
        "data": {"fingerprint": experiment.training.fingerprint},
        "test_data": record["test_data"],
        "sizes": [chosen.model, chosen.fno],
        "training": dataclasses.asdict(experiment.recipe.training),
    }
    with nullcontext() if folder is None else claim_folder(folder, fixed, record):
        entries = {name: contest.entry(name, each, seeds, search) for name, each in rivals.items()}
        comparison = Comparison(entries)
        if folder is not None:
            comparison.write(folder)
        if folder is not None and plots:
            comparison.draw(folder, plot_format=plot_format)
    return comparison


def best_rate(error_at: Callable[[float], float], start: float) -> float:
    """Try `start`, its half and its double, and go further while the best is at an end."""
    errors = {rate: error_at(rate) for rate in (start / 2, start, start * 2)}
    while True:
        best = min(errors, key=errors.__getitem__)
        untried = {best / 2, best * 2} - errors.keys()
        if not untried or len(errors) == _MOST_RATES:
            return best
        errors |= {rate: error_at(rate) for rate in untried}


def _twins(rivals: dict[str, Rival], experiment: Experiment) -> dict[str, str]:
    """Find the presets that repeat an earlier one, as zero-poles does if nothing is carried."""
    first_of: dict[ModelConfig, str] = {}
    firsts = {
        name: first_of.setdefault(experiment.build(rival).config, name)
        for name, rival in rivals.items()
        if isinstance(rival, str) and rival in PRESETS
    }
    return {name: first for name, first in firsts.items() if name != first}


def _level(experiment: Experiment) -> Experiment:
    """Fix the split for all seeds, and turn off the speed-ups that only SAFDNO would get."""
    training, validation = experiment.split()
    config = experiment.recipe.training
    precision = "float32" if config.precision == "auto" else config.precision
    fixed = dataclasses.replace(experiment, training=training, validation=validation)
    return fixed.with_training(precision=precision, compile=bool(config.compile))


class _Trained(NamedTuple):
    model: torch.nn.Module
    result: TrainingResult
    folder: Path | None


@dataclasses.dataclass(frozen=True)
class _Contest:
    experiment: Experiment
    out: Path | None
    observer: Observer
    device: str

    def entry(self, name: str, rival: Rival, n_seeds: int, search: bool) -> Entry:
        """Train and test each seed; with `search`, at the rate that validates best on the first."""
        config = self.experiment.recipe.training
        searched: dict[float, _Trained | None] = {}

        def validation_error(rate: float) -> float:
            trained = searched[rate] = self.train(name, rival, config.seed, rate)
            error = math.inf if trained is None else trained.result.best.validation or 0.0
            self.observer.say(f"{name}, learning rate {rate:g}: validation error {error:.4g}")
            return error

        rate = best_rate(validation_error, config.learning_rate) if search else config.learning_rate
        runs, diverged, seconds, scores = [], [], [], []
        for seed in range(config.seed, config.seed + n_seeds):
            is_searched = search and seed == config.seed
            trained = searched[rate] if is_searched else self.train(name, rival, seed, rate)
            if trained is None:
                diverged.append(seed)
                self.observer.say(f"{name}, seed {seed}: diverged")
                continue
            start = time.perf_counter()
            tested, validated = score(self.experiment, trained.model, self.observer)
            seconds.append(time.perf_counter() - start)
            if trained.folder is not None:
                metrics = metrics_of(trained.model, trained.result, tested, validated)
                write_json(trained.folder / METRICS_FILE, metrics)
            runs.append(trained)
            scores.append(tested)
            errors = ", ".join(f"{each.relative_l2:.4g}" for each in tested.evaluations.values())
            self.observer.say(f"{name}, seed {seed}: test error {errors}")
        if not runs:
            raise FloatingPointError(
                f"{name} diverged with every seed; try a lower `learning_rate`."
            )
        return Entry(
            model=runs[0].model,
            results=[each.result for each in runs],
            scores=scores,
            learning_rate=rate,
            parameters=count_parameters(runs[0].model),
            testing_seconds=seconds,
            diverged_seeds=diverged,
        )

    def train(self, name: str, rival: Rival, seed: int, rate: float) -> _Trained | None:
        """Train one run, or read it back if it is finished; None if it diverges."""
        experiment = self.experiment.with_training(seed=seed, learning_rate=rate)
        title = re.sub(r"[^\w.-]", "_", f"{name}-rate{rate:g}-seed{seed}")
        model, folder = build_rival(rival, experiment), self.out and self.out / title
        try:
            result = experiment.fit(
                model, folder, self.observer, device=self.device, title=title, is_quiet=True
            )
        except FloatingPointError:
            return None
        return _Trained(model, result, folder)
