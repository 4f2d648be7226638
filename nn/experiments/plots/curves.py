"""Curves of a run: its loss by epoch, and its errors by sample, step and frequency."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nn.training import Epoch, Evaluation
from safdno_io.figures import label, new_figure


def loss_figure(histories: Mapping[str, Sequence[Epoch]]) -> Figure:
    """Draw each run's training loss, dashed, and its validation error (the paper's Fig. 11)."""
    figure = new_figure(6, 4)
    ax = figure.subplots()
    for index, (name, history) in enumerate(histories.items()):
        epochs = [record.epoch for record in history]
        style: dict[str, Any] = {"color": f"C{index}", "marker": "." if len(epochs) <= 30 else None}
        prefix = f"{label(name)}, " if len(histories) > 1 else ""
        ax.plot(epochs, [r.loss for r in history], "--", label=f"{prefix}training loss", **style)
        if history[0].validation is not None:
            errors = np.array([record.validation for record in history])
            ax.plot(epochs, errors, label=f"{prefix}validation error", **style)
    _finish(ax, "epoch", "error")
    _legend(ax)
    return figure


def errors_figure(evaluations: Mapping[str, Evaluation]) -> Figure:
    """Draw the errors by sample, by frequency and, for a rollout, by step (the paper's Fig. 1)."""
    finest = max(evaluations.values(), key=lambda each: len(each.target_spectrum))
    has_steps = any(len(each.by_step) > 1 for each in evaluations.values())
    panels = ["sample", "variable"]
    if len(finest.target_spectrum):
        panels.append("frequency")
    if has_steps:
        panels.append("step")
    figure = new_figure(4.2 * len(panels), 3.6)
    axes = dict(zip(panels, figure.subplots(1, len(panels)), strict=True))
    for name, each in evaluations.items():
        share = np.linspace(0, 100, len(each.by_sample))
        marker = "." if len(share) <= 30 else None
        axes["sample"].plot(share, np.sort(each.by_sample), marker=marker, label=label(name))
        axes["variable"].plot(each.by_variable, "o")
        if "frequency" in axes:
            axes["frequency"].plot(each.error_spectrum)
        if has_steps:
            axes["step"].plot(np.arange(1, len(each.by_step) + 1), each.by_step, marker=".")
    _finish(axes["sample"], "percentile of the samples", "relative L2 error")
    _legend(axes["sample"])
    first = next(iter(evaluations.values()))
    axes["variable"].plot(
        first.best_trivial, "_", markersize=16, color="0.3", label="trivial prediction"
    )
    _finish(axes["variable"], "", "error / standard deviation")
    _legend(axes["variable"])
    if len(first.names) <= 12:
        axes["variable"].set_xticks(range(len(first.names)), map(label, first.names))
    if "frequency" in axes:
        axes["frequency"].plot(finest.target_spectrum, ":", color="0.4", label="the target itself")
        _finish(axes["frequency"], "frequency (cycles per domain)", "error / norm of the target")
        _legend(axes["frequency"])
    if has_steps:
        _finish(axes["step"], "step", "relative L2 error")
    return figure


def _finish(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    values = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])
    positive = values[np.isfinite(values) & (values > 0)]
    if positive.size and positive.max() > 10 * positive.min():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=(1, 2, 5)))
    ax.grid(color="0.9")


def _legend(ax: Axes) -> None:
    # Given by hand, because matplotlib would leave out a name that starts with an underscore.
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    ax.legend(lines, [str(line.get_label()) for line in lines], fontsize="small")
