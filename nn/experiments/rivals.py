"""The models of a comparison: SAFDNO's presets, FNO, a U-Net, and the user's own."""

import copy
import functools
import importlib
import inspect
import math
import runpy
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch

from hardy.arguments import per_axis
from nn.experiments.experiment import Experiment
from nn.experiments.unet import UNet
from nn.model import PRESETS, ModelConfig, Normalized
from nn.model.seeding import built_within_limit, seeded
from nn.training.applied import normalization_of

FNO, UNET = "fno", "unet"
_COARSEST = 8  # points on the longest axis, at the bottom of the U-Net

Rival: TypeAlias = str | torch.nn.Module | Callable[..., torch.nn.Module]
Rivals: TypeAlias = str | Sequence[Rival] | Mapping[str, Rival]


def named_rivals(models: Rivals) -> dict[str, Rival]:
    """Give each model a name, and find those that are written as ``FILE.py:NAME``."""
    if isinstance(models, Mapping):
        pairs = list(models.items())
    else:
        listed = [word.strip() for word in models.split(",")] if isinstance(models, str) else models
        pairs = [(_name_of(each), each) for each in dict.fromkeys(listed)]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError("`models` needs at least one model, and a name of its own for each.")
    return {name: _found(rival) if isinstance(rival, str) else rival for name, rival in pairs}


def build_rival(rival: Rival, experiment: Experiment) -> torch.nn.Module:
    """Build a model from the experiment's seed, with the scales and the change that ours has."""
    if isinstance(rival, str) and rival in PRESETS:
        return experiment.build(rival)
    ours, seed = experiment.build().config, experiment.recipe.training.seed
    channels = ours.in_channels, ours.out_channels
    if isinstance(rival, str):
        build = _fno_like if rival == FNO else _unet_like
        in_channels = 2 * ours.in_channels if ours.masked else ours.in_channels
        network = built_within_limit(functools.partial(build, ours, in_channels, experiment), seed)
        return Normalized(network, *channels, masked=ours.masked, change_from=ours.change_from)
    if isinstance(rival, torch.nn.Module):
        module = copy.deepcopy(rival)
    else:
        parameters = inspect.signature(rival).parameters.values()
        n_needed = sum(
            p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters
        )
        arguments = {0: (), 1: (experiment.training,), 2: channels}.get(n_needed)
        if arguments is None:
            raise ValueError(
                f"{_name_of(rival)} must take nothing, the data set, or the two counts of channels."
            )
        module = seeded(lambda: rival(*arguments), seed)
    if normalization_of(module) is not None:
        return module
    return Normalized(module, *channels, change_from=ours.change_from)


def _name_of(rival: Rival) -> str:
    if isinstance(rival, str):
        return rival.rpartition(":")[2] if ":" in rival else rival.lower()
    return getattr(rival, "__name__", type(rival).__name__)


def _found(text: str) -> Rival:
    source, _, name = text.rpartition(":")
    if not source:
        if text.lower() not in (*PRESETS, FNO, UNET):
            raise ValueError(
                f"Unknown model {text!r}; choose from {', '.join(PRESETS)}, {FNO}, {UNET}, or "
                "write your own as FILE.py:NAME."
            )
        return text.lower()
    names = (
        runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
    )
    if not callable(names.get(name)):
        raise ValueError(f"{source} has no module, class or function named {name!r}.")
    return names[name]


def _fno_like(ours: ModelConfig, in_channels: int, experiment: Experiment) -> torch.nn.Module:
    """Give FNO the frequencies, width, depth and padding that our model has."""
    try:
        with warnings.catch_warnings(action="ignore"):  # it warns, and sets filters, on import
            from neuralop.models import FNO as Network
    except ImportError as error:
        raise ImportError(
            "FNO needs neuraloperator: pip install neuraloperator, or leave fno out of `models`."
        ) from error
    options: dict[str, Any] = {
        "n_modes": [2 * count for count in ours.n_modes],  # theirs count both signs
        "hidden_channels": ours.hidden_channels,
        "n_layers": ours.n_layers,
        **experiment.recipe.fno,
    }
    axes = zip(experiment.training.grid_shape, ours.per_axis("periodic"), strict=True)
    padding = [0 if wraps else _fast_padding(size, ours.padding) for size, wraps in axes]
    n_modes = per_axis("n_modes", options.pop("n_modes"), ours.n_dims)
    return Network(n_modes, in_channels, ours.out_channels, domain_padding=padding, **options)


def _unet_like(ours: ModelConfig, in_channels: int, experiment: Experiment) -> torch.nn.Module:
    """Give the U-Net half our width, which it doubles twice, and levels that span the grid."""
    n_levels = max(round(math.log2(max(experiment.training.grid_shape) / _COARSEST)), 1)
    width = max(ours.hidden_channels // 2, 1)
    return UNet(in_channels, ours.out_channels, ours.per_axis("periodic"), width, n_levels)


def _fast_padding(size: int, share: float) -> float:
    """Return FNO's padding of each end: near half of `share`, and to a length with a fast FFT."""
    from scipy.fft import next_fast_len

    wanted = round(size * share / 2)
    fast = [n for n in range(2 * wanted + 1) if next_fast_len(size + 2 * n) == size + 2 * n]
    return min(fast, key=lambda n: abs(n - wanted), default=wanted) / size
