"""Training several models on one split, with the same settings, search and seeds."""

import dataclasses
import math
import statistics
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nn.training import Epoch, Evaluation, split_for_training
from nn.training.run_folder import write_json
from safdno.learning.experiment import Experiment
from safdno.learning.models import build_model
from safdno.learning.runs import fit, training_record
from safdno.learning.scores import METRICS_FILE, print_table, score, score_record
from safdno.outputs import console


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


def run_entry(
    name: str,
    experiment: Experiment,
    out: Path,
    *,
    n_seeds: int,
    rates: Sequence[float],
    device: str,
) -> Entry:
    """Choose the model's learning rate on the validation set, then train and test each seed."""

    def trained(seed: int, rate: float) -> tuple[torch.nn.Module, Any, Path]:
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
            error = trained(first_seed, rate)[1].best.validation
        except FloatingPointError:
            error = math.inf
        console.print(f"{name}, learning rate {rate:g}: validation error {error:.4g}")
        return error

    first_seed = experiment.recipe.training.seed
    rate = min(rates, key=validation_error) if len(rates) > 1 else rates[0]
    records, first = [], None
    for seed in range(first_seed, first_seed + n_seeds):
        model, result, folder = trained(seed, rate)  # a finished run is only read back
        start = time.perf_counter()
        evaluations = score(model, experiment.tests)
        seconds = time.perf_counter() - start
        record = score_record(evaluations) | training_record(model, result)
        write_json(folder / METRICS_FILE, record)
        records.append(record | {"testing_seconds": seconds})
        first = first or (model, result.history, evaluations)
        console.print(
            f"{name}, seed {seed}: " + ", ".join(f"{e:.4g}" for e in record["test"].values())
        )
    assert first is not None
    return Entry(_summary(records, rate), *first)


def print_comparison(entries: Mapping[str, Entry], test_names: Sequence[str]) -> None:
    """Print each model's mean error and its standard deviation over the seeds, size and time."""
    rows = [
        [
            name,
            *(_mean_and_spread(entry.summary["test"][test]) for test in test_names),
            f"{entry.summary['parameters']:,}",
            f"{entry.summary['learning_rate']:g}",
            f"{entry.summary['training_seconds']:.1f}",
            f"{entry.summary['testing_seconds']:.2f}",
        ]
        for name, entry in entries.items()
    ]
    print_table(["model", *test_names, "parameters", "rate", "train (s)", "test (s)"], rows)


def _summary(records: Sequence[Mapping[str, Any]], rate: float) -> dict[str, Any]:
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
        "learning_rate": rate,
        **{
            key: statistics.median(each[key] for each in records)
            for key in ("training_seconds", "testing_seconds")
        },
    }


def _mean_and_spread(errors: Mapping[str, Any]) -> str:
    return f"{errors['mean']:.4g}" + ("" if errors["std"] is None else f" ± {errors['std']:.2g}")
