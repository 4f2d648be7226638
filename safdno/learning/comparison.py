"""Training several models on one split, with the same settings, search and seeds."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nn.training import Epoch, Evaluation, TrainingResult, split_for_training
from nn.training.run_folder import write_json
from safdno.learning.experiment import Experiment
from safdno.learning.models import build_model
from safdno.learning.runs import fit, training_record
from safdno.learning.scores import METRICS_FILE, print_table, score, score_record
from safdno.outputs import console

_MOST_RATES = 5


@dataclasses.dataclass(frozen=True)
class Entry:
    """One model's figures over all the seeds, and its first seed's run, for the pictures."""

    summary: dict[str, Any]
    model: torch.nn.Module
    history: list[Epoch]
    evaluations: Mapping[str, Evaluation]


def with_fixed_split(experiment: Experiment) -> Experiment:
    """Hold the validation samples out once, so that they do not change with the seed."""
    if experiment.validation is not None:
        return experiment
    training, validation = split_for_training(experiment.training, experiment.recipe.training)
    return dataclasses.replace(experiment, training=training, validation=validation)


def best_rate(error_at: Callable[[float], float], start: float) -> float:
    """Try `start`, its half and its double, and go further while the best is at an end."""
    errors = {rate: error_at(rate) for rate in (start / 2, start, start * 2)}
    while True:
        best = min(errors, key=errors.__getitem__)
        untried = {best / 2, best * 2} - errors.keys()
        if not untried or len(errors) == _MOST_RATES:
            return best
        errors |= {rate: error_at(rate) for rate in untried}


def run_entry(
    name: str,
    experiment: Experiment,
    out: Path,
    *,
    n_seeds: int,
    search: bool,
    device: str,
) -> Entry:
    """Train and test each seed; with `search`, at the rate that validates best with the first."""

    def trained(seed: int, rate: float) -> tuple[torch.nn.Module, TrainingResult, Path]:
        config = experiment.recipe.training.replace({"seed": seed, "learning_rate": rate})
        recipe = dataclasses.replace(experiment.recipe, training=config)
        model, folder = (
            build_model(recipe, experiment.training, name),
            out / f"{name}-rate{rate:g}-seed{seed}",
        )
        run = dataclasses.replace(experiment, recipe=recipe)
        return (
            model,
            fit(model, run, folder, device=device, title=folder.name, verbose=False),
            folder,
        )

    def validation_error(rate: float) -> float:
        try:
            error = trained(first_seed, rate)[1].best.validation or 0.0
        except FloatingPointError:
            error = math.inf
        console.print(f"{name}, learning rate {rate:g}: validation error {error:.4g}")
        return error

    first_seed, rate = experiment.recipe.training.seed, experiment.recipe.training.learning_rate
    if search:
        rate = best_rate(validation_error, rate)
    records, diverged, first = [], [], None
    for seed in range(first_seed, first_seed + n_seeds):
        try:
            model, result, folder = trained(seed, rate)  # a finished run is only read back
        except FloatingPointError:
            diverged.append(seed)
            console.print(f"{name}, seed {seed}: diverged")
            continue
        start = time.perf_counter()
        evaluations = score(model, experiment.tests)
        seconds = time.perf_counter() - start
        record = score_record(evaluations) | training_record(model, result)
        write_json(folder / METRICS_FILE, record)
        records.append(record | {"testing_seconds": seconds})
        first = first or (model, result.history, evaluations)
        errors = ", ".join(f"{error:.4g}" for error in record["test"].values())
        console.print(f"{name}, seed {seed}: test error {errors}")
    if first is None:
        raise FloatingPointError(f"{name} diverged with every seed; try a lower --learning-rate.")
    return Entry(_summary(records) | {"learning_rate": rate, "diverged_seeds": diverged}, *first)


def print_comparison(entries: Mapping[str, Entry], test_names: Sequence[str]) -> None:
    """Print each model's mean error and its standard deviation over the seeds, size and time."""
    rows = [
        [
            name + (f" ({n} diverged)" if (n := len(entry.summary["diverged_seeds"])) else ""),
            *(_mean_and_spread(entry.summary["test"][test]) for test in test_names),
            f"{entry.summary['parameters']:,}",
            f"{entry.summary['learning_rate']:g}",
            f"{entry.summary['training_seconds']:.1f}",
            f"{entry.summary['testing_seconds']:.2f}",
        ]
        for name, entry in entries.items()
    ]
    print_table(["model", *test_names, "parameters", "rate", "train (s)", "test (s)"], rows)


def _summary(records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    errors = {name: [each["test"][name] for each in records] for name in records[0]["test"]}
    return {
        "test": {
            name: {
                "mean": float(np.mean(values)),
                "std": float(np.std(values, ddof=1)) if len(values) > 1 else None,
                "by_seed": values,
            }
            for name, values in errors.items()
        },
        "parameters": records[0]["parameters"],
        **{
            key: statistics.median(each[key] for each in records)
            for key in ("training_seconds", "testing_seconds")
        },
    }


def _mean_and_spread(errors: Mapping[str, Any]) -> str:
    return f"{errors['mean']:.4g}" + ("" if errors["std"] is None else f" ± {errors['std']:.2g}")
