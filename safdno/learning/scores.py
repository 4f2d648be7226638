"""Scoring a model on named data sets, for the terminal and for metrics.json."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from rich.cells import cell_len

from nn.data import Dataset
from nn.training import Evaluation, evaluate
from safdno.outputs import console, printable, progress_bar

METRICS_FILE = "metrics.json"


def score(model: torch.nn.Module, datasets: Mapping[str, Dataset]) -> dict[str, Evaluation]:
    """Evaluate the model on each data set, with a progress bar."""
    evaluations = {}
    for name, dataset in datasets.items():
        with progress_bar(f"Testing on {name}") as update:
            evaluations[name] = evaluate(model, dataset, progress=update)
    return evaluations


def score_record(evaluations: Mapping[str, Evaluation]) -> dict[str, Any]:
    """Give each data set's relative L2 error under "test", and its parts under "details"."""
    return {
        "test": {name: each.relative_l2 for name, each in evaluations.items()},
        "details": {
            name: {part: values.tolist() for part, values in vars(each).items()}
            for name, each in evaluations.items()
        },
    }


def print_scores(evaluations: Mapping[str, Evaluation], datasets: Mapping[str, Dataset]) -> None:
    """Print one row for each data set."""
    rows = [
        [
            name,
            "x".join(map(str, datasets[name].grid_shape)),
            str(datasets[name].n_samples),
            *(
                f"{v:.4g}"
                for v in (each.relative_l2, np.median(each.by_sample), max(each.by_sample))
            ),
        ]
        for name, each in evaluations.items()
    ]
    if rows:
        print_table(["test set", "grid", "samples", "relative L2", "median", "worst"], rows)
    for name, each in evaluations.items():
        if len(each.by_step) > 1:
            _print_parts(f"{name} by step", (f"{error:.3g}" for error in each.by_step))
        if len(each.by_channel) > 1:
            pairs = zip(datasets[name].task.output_names, each.by_channel, strict=True)
            _print_parts(f"{name} by channel", (f"{key} {error:.3g}" for key, error in pairs))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns; unlike rich's tables, never cutting a figure to fit the terminal."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (cell + " " * (n - cell_len(cell)) for cell, n in zip(line, widths, strict=True))
        console.print("  ".join(cells).rstrip(), style=None if number else "bold")


def note(text: str) -> None:
    """Print a remark on standard error, where it cannot spoil JSON."""
    print("Note:", printable(text), file=sys.stderr)


def _print_parts(title: str, parts: Iterable[str]) -> None:
    console.print(printable(f"{title}: {', '.join(parts)}"))
