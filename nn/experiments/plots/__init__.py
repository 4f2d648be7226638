"""The sets of pictures of a run and of a comparison."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch
from matplotlib.figure import Figure

from nn.data import Dataset
from nn.data.task import without_frame
from nn.experiments.plots.curves import errors_figure, loss_figure
from nn.experiments.plots.fields import fields_figure
from nn.experiments.plots.poles import point_poles_figure, poles_figure
from nn.experiments.plots.views import ranked_items, sample_views
from nn.model import SAFDNO
from nn.training import Epoch, Evaluation
from nn.training.applied import Applied
from safdno_io.figures import save_figure

_POLE_SAMPLES = 8
_POLE_POINTS = 2**20  # in all those samples together
_MOST_ROWS = 8


def run_figures(
    model: torch.nn.Module,
    datasets: Mapping[str, Dataset],
    evaluations: Mapping[str, Evaluation],
    history: Sequence[Epoch],
) -> Iterator[tuple[str, Figure]]:
    """Draw the loss curve, errors, fields and poles, and with several data sets a row for each."""
    if history:
        yield "loss", loss_figure({"": history})
    yield "errors", errors_figure(evaluations)
    name, dataset = next(iter(datasets.items()))
    median, worst = ranked_items(evaluations[name])
    views = sample_views(model, dataset, median, f"median error (no. {median})", detailed=True)
    if worst != median:
        views += sample_views(model, dataset, worst, f"largest error (no. {worst})")
    yield "predictions", fields_figure(views)
    if len(datasets) > 1:
        # The same sample in each row, since test sets often differ only in resolution.
        views = [
            view
            for key, each in list(datasets.items())[:_MOST_ROWS]
            for view in sample_views(model, each, min(median, len(each) - 1), _title(key, each))
        ]
        yield "resolutions", fields_figure(views)
    if isinstance(model, SAFDNO):
        count = min(_POLE_SAMPLES, len(dataset), _POLE_POINTS // math.prod(dataset.grid_shape) or 1)
        [batch] = dataset.load([(median + torch.arange(count)) % len(dataset)])
        x, task = batch.x.flip(Applied(model, dataset).input_flips), dataset.task
        if model.config.moving_layers:
            channel = task.last_frame.start if task.frames_in else 0
            name = without_frame(task.input_names[channel])
            yield "poles", point_poles_figure(model, x, channel, name)
        else:
            yield "poles", poles_figure(model, x)


def comparison_figures(
    models: Mapping[str, torch.nn.Module],
    dataset: Dataset,
    evaluations: Mapping[str, Evaluation],
    histories: Mapping[str, Sequence[Epoch]],
) -> dict[str, Figure]:
    """Draw the models' loss curves, their errors on one data set, and one sample of each."""
    median, _ = ranked_items(next(iter(evaluations.values())))
    views = [view for name, m in models.items() for view in sample_views(m, dataset, median, name)]
    return {
        "loss": loss_figure(histories),
        "errors": errors_figure(evaluations),
        "predictions": fields_figure(views, one_error_scale=True),
    }


def save_figures(figures: Mapping[str, Figure], folder: Path, plot_format: str) -> list[Path]:
    """Save each figure under its name, and list the files."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.{plot_format}" for name in figures]
    for figure, path in zip(figures.values(), paths, strict=True):
        save_figure(figure, path)
    return paths


def _title(name: str, dataset: Dataset) -> str:
    return f"{name[-28:]}\n{'×'.join(map(str, dataset.grid_shape))}"
