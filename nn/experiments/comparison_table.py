"""The result of a comparison, as figures, as JSON, CSV and LaTeX, and as pictures."""

import csv
import dataclasses
import os
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nn.experiments.runs import PlotFormat, Scores
from nn.training import TrainingResult
from nn.training.run_folder import write_json
from safdno_io.outputs import atomic_write
from safdno_io.text import latex_text, spreadsheet_text


@dataclasses.dataclass(frozen=True, kw_only=True)
class Entry:
    """One model: its first seed's weights, and the results and scores of each seed."""

    model: torch.nn.Module
    results: list[TrainingResult]
    scores: list[Scores]
    learning_rate: float
    parameters: int
    testing_seconds: list[float]
    diverged_seeds: list[int]

    def to_dict(self) -> dict[str, Any]:
        """Give each test set's errors over the seeds, the size and the median times."""
        tests = {
            name: [each.evaluations[name] for each in self.scores]
            for name in self.scores[0].evaluations
        }
        return {
            "test": {name: _spread([e.relative_l2 for e in each]) for name, each in tests.items()},
            "scaled": {
                name: _spread([float(e.by_variable.mean()) for e in each])
                for name, each in tests.items()
            },
            "trivial": {name: float(each[0].best_trivial.mean()) for name, each in tests.items()},
            "parameters": self.parameters,
            "training_seconds": statistics.median(result.seconds for result in self.results),
            "testing_seconds": statistics.median(self.testing_seconds),
            "learning_rate": self.learning_rate,
            "diverged_seeds": self.diverged_seeds,
        }


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The `entries` of a comparison, by the models' names.

    For each test set it has the relative L2 error, and the scaled one: the mean over the
    variables of the error over the standard deviation.
    """

    entries: Mapping[str, Entry]

    def to_dict(self) -> dict[str, Any]:
        """Give the content of ``comparison.json``."""
        return {name: entry.to_dict() for name, entry in self.entries.items()}

    def table(self) -> list[list[str]]:
        """Give a header and a row for each model, with means and standard deviations."""
        summaries = self.to_dict()
        trivial = next(iter(summaries.values()))["trivial"]
        titles = [title for name in trivial for title in (name, "scaled")]
        rows = [["model", *titles, "parameters", "rate", "train (s)", "test (s)"]]
        for name, each in summaries.items():
            n_diverged = len(each["diverged_seeds"])
            rows.append(
                [
                    f"{name} ({n_diverged} diverged)" if n_diverged else name,
                    *(_shown(each[kind][test]) for test in trivial for kind in ("test", "scaled")),
                    f"{each['parameters']:,}",
                    f"{each['learning_rate']:g}",
                    f"{each['training_seconds']:.1f}",
                    f"{each['testing_seconds']:.2f}",
                ]
            )
        errors = [cell for error in trivial.values() for cell in ("", f"{error:.4g}")]
        return [*rows, ["trivial prediction", *errors, "", "", "", ""]]

    def to_latex(self) -> str:
        """Give the `table` as a ``tabular``, which needs no package."""
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in self.table())
        columns = "l" + "r" * (len(self.table()[0]) - 1)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
        return "\n".join([*lines, r"\end{tabular}", ""])

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write ``comparison.json``, ``comparison.csv`` and ``comparison.tex``."""
        write_json(Path(folder, "comparison.json"), self.to_dict())
        with atomic_write(Path(folder, "comparison.tex")) as path:
            path.write_text(self.to_latex(), encoding="utf-8")
        rows = self._csv_rows()
        with (
            atomic_write(Path(folder, "comparison.csv")) as path,
            path.open("w", newline="", encoding="utf-8-sig") as file,
        ):
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def _csv_rows(self) -> list[dict[str, Any]]:
        costs = ("parameters", "learning_rate", "training_seconds", "testing_seconds")
        return [
            {
                "model": spreadsheet_text(name),
                "test_set": spreadsheet_text(test),
                "relative_l2": each["test"][test]["mean"],
                "relative_l2_std": each["test"][test]["std"],
                "scaled": each["scaled"][test]["mean"],
                "scaled_std": each["scaled"][test]["std"],
                "trivial": each["trivial"][test],
                "seeds": len(each["test"][test]["by_seed"]),
                **{key: each[key] for key in costs},
            }
            for name, each in self.to_dict().items()
            for test in each["test"]
        ]

    def draw(self, out: str | os.PathLike[str], *, plot_format: PlotFormat = "png") -> list[Path]:
        """Save the first seed's loss curves, errors and predictions, on the first test set."""
        from nn.experiments.plots import comparison_figures, save_figures  # slow to import

        test, dataset = next(iter(next(iter(self.entries.values())).scores[0].datasets.items()))
        figures = comparison_figures(
            {name: entry.model for name, entry in self.entries.items()},
            dataset,
            {name: entry.scores[0].evaluations[test] for name, entry in self.entries.items()},
            {name: entry.results[0].history for name, entry in self.entries.items()},
        )
        return save_figures(figures, Path(out), plot_format)


def _spread(values: Sequence[float]) -> dict[str, Any]:
    std = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "std": std, "by_seed": values}


def _shown(errors: Mapping[str, Any]) -> str:
    return f"{errors['mean']:.4g}" + ("" if errors["std"] is None else f" ± {errors['std']:.2g}")
