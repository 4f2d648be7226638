"""Whole experiments, as the commands run them: train, compare, reopen and draw."""

from nn.experiments.comparison import compare
from nn.experiments.comparison_table import Comparison, Entry
from nn.experiments.demonstration import demo
from nn.experiments.observer import Observer
from nn.experiments.predictions import write_predictions
from nn.experiments.running import run
from nn.experiments.runs import Run, Scores, open_run

__all__ = [
    "Comparison",
    "Entry",
    "Observer",
    "Run",
    "Scores",
    "compare",
    "demo",
    "open_run",
    "run",
    "write_predictions",
]
