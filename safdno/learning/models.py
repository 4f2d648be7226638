"""Building a recipe's model to fit its data."""

import warnings
from typing import Any

import torch
from scipy.fft import next_fast_len

from nn.config import PRESETS
from nn.data import Dataset
from nn.model import SAFDNO
from nn.normalization import Normalized
from nn.recipes import Recipe
from nn.training import count_parameters
from safdno.learning.defaults import model_size

FNO = "fno"
MAX_PARAMETERS = 10**9


def build_model(recipe: Recipe, dataset: Dataset, name: str | None = None) -> torch.nn.Module:
    """Build the preset `name`, or FNO, or else the recipe's own model, from the recipe's seed."""
    with torch.device("meta"):
        size = count_parameters(_build(recipe, dataset, name))
    if size > MAX_PARAMETERS:
        raise ValueError(
            f"The model would have {size:,} parameters, past the limit of {MAX_PARAMETERS:,}; "
            "lower its hidden channels, layers or modes."
        )
    torch.manual_seed(recipe.training.seed)
    return _build(recipe, dataset, name)


def _build(recipe: Recipe, dataset: Dataset, name: str | None) -> torch.nn.Module:
    task, description = dataset.task, dataset.description
    options: dict[str, Any] = {
        **model_size(dataset.grid_shape),
        "training_grid": dataset.grid_shape,
    }
    options |= {
        key: v for key in ("grid", "periodic") if (v := getattr(description, key)) is not None
    }
    options |= recipe.model
    preset = options.pop("preset", "default")
    if name not in (None, FNO, preset):
        # A variant is defined by where it differs from the recipe's preset.
        defining = {key for key, v in PRESETS[name].items() if PRESETS[preset].get(key) != v}
        options, preset = {key: v for key, v in options.items() if key not in defining}, name
    n_modes = _for_each_axis(options.pop("n_modes"), dataset)
    model = SAFDNO.from_preset(preset, n_modes, task.in_channels, task.out_channels, **options)
    return _fno_like(model, recipe, dataset) if name == FNO else model


def _fno_like(model: SAFDNO, recipe: Recipe, dataset: Dataset) -> torch.nn.Module:
    """Give FNO the frequencies, width, depth, padding and normalization that `model` has."""
    try:
        with warnings.catch_warnings(action="ignore"):  # it warns, and sets filters, on import
            from neuralop.models import FNO as Network
    except ImportError as error:
        raise ImportError(
            "FNO needs neuraloperator: pip install neuraloperator, or leave fno out of --models."
        ) from error
    config = model.config
    options = {
        "n_modes": [2 * count for count in config.n_modes],  # theirs count both signs
        "hidden_channels": config.hidden_channels,
        "n_layers": config.n_layers,
        **recipe.fno,
    }
    padding = [
        0 if wraps else _fast_padding(size, config.padding)
        for size, wraps in zip(dataset.grid_shape, config.per_axis("periodic"), strict=True)
    ]
    network = Network(
        _for_each_axis(options.pop("n_modes"), dataset),
        config.in_channels,
        config.out_channels,
        domain_padding=padding,
        **options,
    )
    return Normalized(network, config.in_channels, config.out_channels)


def _fast_padding(size: int, share: float) -> float:
    """Return FNO's padding of each end: near half of `share`, and to a length with a fast FFT."""
    wanted = round(size * share / 2)
    fast = [n for n in range(2 * wanted + 1) if next_fast_len(size + 2 * n) == size + 2 * n]
    return min(fast, key=lambda n: abs(n - wanted), default=wanted) / size


def _for_each_axis(n_modes: Any, dataset: Dataset) -> tuple[Any, ...]:
    n_dims = dataset.task.n_dims
    if not isinstance(n_modes, list | tuple):
        return (n_modes,) * n_dims
    if len(n_modes) != n_dims:
        raise ValueError(
            f"The model has modes for {len(n_modes)} axes, {list(n_modes)}, but "
            f"{dataset.name} has the grid {dataset.grid_shape}."
        )
    return tuple(n_modes)
