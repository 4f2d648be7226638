"""The sets of pictures that the commands save."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from nn.data import Dataset
from nn.model import SAFDNO
from nn.training import Epoch, Evaluation
from safdno.learning.charts import errors_figure, loss_figure, poles_figure
from safdno.learning.maps import maps_figure, ranked_items, sample_views
from safdno_io.figures import save_figure

_POLE_SAMPLES = 8
_POLE_POINTS = 2**20  # in all those samples together
_MOST_ROWS = 8


def save_run_pictures(
    folder: Path,
    model: torch.nn.Module,
    datasets: Mapping[str, Dataset],
    evaluations: Mapping[str, Evaluation],
    history: Sequence[Epoch] = (),
) -> None:
    """Save the loss curve, errors, poles and maps, and with several data sets a row for each."""
    if history:
        save_figure(loss_figure({"": history}), folder / "loss.png")
    save_figure(errors_figure(evaluations), folder / "errors.png")
    name, dataset = next(iter(datasets.items()))
    median, worst = ranked_items(evaluations[name])
    views = sample_views(model, dataset, median, f"median error (no. {median})", detailed=True)
    if worst != median:
        views += sample_views(model, dataset, worst, f"largest error (no. {worst})")
    save_figure(maps_figure(views), folder / "predictions.png")
    if len(datasets) > 1:
        # The same sample in each row, since test sets often differ only in resolution.
        views = [
            view
            for key, each in list(datasets.items())[:_MOST_ROWS]
            for view in sample_views(model, each, min(median, len(each) - 1), _title(key, each))
        ]
        save_figure(maps_figure(views), folder / "resolutions.png")
    if isinstance(model, SAFDNO):
        count = min(_POLE_SAMPLES, len(dataset), _POLE_POINTS // math.prod(dataset.grid_shape) or 1)
        [(x, _)] = dataset.batches([(median + torch.arange(count)) % len(dataset)])
        save_figure(poles_figure(model, x), folder / "poles.png")


def save_comparison_pictures(
    folder: Path,
    models: Mapping[str, torch.nn.Module],
    dataset: Dataset,
    evaluations: Mapping[str, Evaluation],
    histories: Mapping[str, Sequence[Epoch]],
) -> None:
    """Save the models' loss curves, their errors on one data set, and their maps of one sample."""
    save_figure(loss_figure(histories), folder / "loss.png")
    save_figure(errors_figure(evaluations), folder / "errors.png")
    median, _ = ranked_items(next(iter(evaluations.values())))
    views = [view for name, m in models.items() for view in sample_views(m, dataset, median, name)]
    save_figure(maps_figure(views, one_error_scale=True), folder / "predictions.png")


def _title(name: str, dataset: Dataset) -> str:
    return f"{name[-28:]}\n{'×'.join(map(str, dataset.grid_shape))}"
