"""Choosing a model's options from its data, and refusing a model that contradicts them."""

from typing import Any

import numpy as np

from hardy.arguments import per_axis
from nn.data.dataset import Dataset
from nn.data.grids import GridAxis
from nn.model.config import ModelConfig, preset_options
from nn.model.motion import change_sizes, reach_of
from nn.model.normalization import scale_of

_MOST_MODES = {1: 48, 2: 24, 3: 12}  # on each axis, by the number of axes
_SMALL_CHANGE, _TINY_CHANGE = 0.5, 0.07  # of a variable's spread, from one frame to the next


def options_for(dataset: Dataset, preset: str, given: dict[str, Any]) -> dict[str, Any]:
    """Complete the `given` options of `SAFDNO` from a preset and from the data."""
    task, description = dataset.task, dataset.description
    options: dict[str, Any] = {
        "n_modes": tuple(_n_modes(axis, task.n_dims) for axis in dataset.domain.axes),
        "in_channels": task.in_channels,
        "out_channels": task.out_channels,
        "training_grid": dataset.grid_shape,
        "grid": description.grid or "left",
        "periodic": description.periodic or False,
        "masked": dataset.has_mask,
    }
    options |= preset_options(preset) | given
    # Measuring the motion takes time, and the paper's model has no use for it.
    is_settled = preset.startswith("paper") or {"reach", "change_from"} <= options.keys()
    if task.kind == "trajectory" and dataset.has_targets and not is_settled:
        options = _motion_options(dataset, options) | options
    return options | {"n_modes": per_axis("n_modes", options["n_modes"], task.n_dims)}


def _motion_options(dataset: Dataset, options: dict[str, Any]) -> dict[str, Any]:
    """Choose whether the poles move, and whether the change is predicted."""
    statistics = dataset.statistics()
    shares = change_sizes(dataset) / scale_of(statistics.output_mean, statistics.output_std)
    reach = reach_of(dataset) if shares.max() > _TINY_CHANGE else 0.0
    # The change of a carried field is sharper than the field, and harder to predict.
    is_change_easier = shares.min() < (_TINY_CHANGE if reach else _SMALL_CHANGE)
    change_from = dataset.task.last_frame.start if is_change_easier else None
    can_move = options.get("layer", ModelConfig.layer) == "bilinear"
    return {"reach": reach if can_move else 0.0, "change_from": change_from}


def check_fits(config: ModelConfig, dataset: Dataset) -> None:
    """Raise ValueError if a model's options say something else of the data than they do."""
    task, description = dataset.task, dataset.description
    remedy = "Build it with that option, or with nn.SAFDNO.for_dataset."
    if (config.n_dims, config.in_channels) != (task.n_dims, task.in_channels):
        raise ValueError(
            f"The model takes {config.in_channels} channel(s) on {config.n_dims} grid axes, but "
            f"{dataset.name} gives a {task}."
        )
    for name in ("periodic", "grid"):
        stated = per_axis(name, getattr(description, name), task.n_dims)
        for axis, theirs, ours in zip(
            dataset.domain.axes, stated, config.per_axis(name), strict=True
        ):
            # Points that have coordinates are placed by them, whatever the convention.
            is_free = theirs is None or (name == "grid" and axis.values is not None)
            if not is_free and theirs != ours:
                raise ValueError(
                    f"The model has {name}={getattr(config, name)!r}, but the data "
                    f"({dataset.name}) have {name}={getattr(description, name)!r}. {remedy}"
                )
    if dataset.has_input_mask and not config.masked:
        raise ValueError(
            f"The inputs of {dataset.name} have missing points, so the model needs masked=True. "
            f"{remedy} A trained one needs whole inputs, or `fill_missing`."
        )


def _n_modes(axis: GridAxis, n_dims: int) -> int:
    """Take the frequencies that even the widest cell resolves, up to a limit."""
    n_cells = axis.size
    if axis.is_stretched and axis.values is not None:
        n_cells = int(np.ptp(axis.values) / abs(np.diff(axis.values)).max()) + 1
    return min(max(n_cells // 2, 2), _MOST_MODES[n_dims])
