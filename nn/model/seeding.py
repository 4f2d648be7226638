"""Building any module from a seed, unless it would be too large."""

from collections.abc import Callable
from typing import TypeVar

import torch

MAX_PARAMETERS = 10**9

_Module = TypeVar("_Module", bound=torch.nn.Module)


def count_parameters(model: torch.nn.Module) -> int:
    """Count the real numbers that a model learns; a complex one counts twice."""
    return sum(p.numel() * (2 if p.is_complex() else 1) for p in model.parameters())


def built_within_limit(build: Callable[[], _Module], seed: int | None) -> _Module:
    """Count the parameters before any memory is spent on them, and then build the module."""
    with torch.device("meta"):
        size = count_parameters(build())
    if size > MAX_PARAMETERS:
        raise ValueError(
            f"The model would have {size:,} parameters, past the limit of {MAX_PARAMETERS:,}; "
            "lower `hidden_channels`, `n_layers` or `n_modes`."
        )
    return seeded(build, seed)


def seeded(build: Callable[[], _Module], seed: int | None) -> _Module:
    """Build a module from `seed`, leaving torch's generator as it was; or else from that."""
    with torch.random.fork_rng([], enabled=seed is not None):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        return build()
