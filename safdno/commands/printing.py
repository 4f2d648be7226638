"""Printing an experiment's progress and its scores."""

from typing import Any

import numpy as np

from nn.experiments import Observer, Scores
from safdno.terminal import print_table, progress_bar, remark, say


class Printer(Observer):
    """Shows an experiment on the terminal; with `is_data`, notes go to standard error."""

    def __init__(self, *, is_data: bool = False) -> None:
        self.is_data = is_data

    def say(self, line: str) -> None:
        """Print the line."""
        say(line)

    def remark(self, line: str) -> None:
        """Print the line as a note."""
        if self.is_data:
            remark(line)
        else:
            say(f"Note: {line}")

    def stage(self, title: str) -> Any:
        """Draw a progress bar."""
        return progress_bar(title)


def print_scores(scores: Scores) -> None:
    """Print a row for each data set, and then each variable beside the trivial predictions."""
    rows = []
    for name, each in scores.evaluations.items():
        dataset = scores.datasets[name]
        errors = (each.relative_l2, np.median(each.by_sample), max(each.by_sample))
        grid = "x".join(map(str, dataset.output_shape))
        rows.append([name, grid, dataset.n_samples, *(f"{error:.4g}" for error in errors)])
    if rows:
        print_table(["test set", "grid", "samples", "relative L2", "median", "worst"], rows)
    for name, each in scores.evaluations.items():
        if len(each.by_step) > 1:
            say(f"{name} by step: {', '.join(f'{error:.3g}' for error in each.by_step)}")
        if len(each.by_channel) > 1:
            pairs = zip(each.names, each.by_channel, strict=True)
            say(f"{name} by channel: {', '.join(f'{key} {error:.3g}' for key, error in pairs)}")
        say(f"{name}, each variable's error over its standard deviation:")
        header, *variables = each.table()
        print_table(header, variables)
        if each.verdict():
            say(f"Warning: {each.verdict()}")
