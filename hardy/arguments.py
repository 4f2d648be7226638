"""The plain arguments that every layer takes, and their checks."""

import math
from collections.abc import Callable, Collection
from numbers import Integral
from typing import Any, TypeAlias

from hardy.labels import stated_rate

Progress: TypeAlias = Callable[[int, int], object]
"""A function that long jobs call as ``progress(done, total)``. What it returns is ignored."""


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """Return `value` as a Python integer, or raise ValueError if it is none or is out of range."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= value <= most):
        raise ValueError(
            f"`{name}` must be a whole number from {least} to {most:,}; got {value!r}."
        )
    return int(value)


def resolve_rate(sampling_rate: float | None, x: Any, axis: int, default: float = 1.0) -> float:
    """Return the rate that is given, or else that which the labels of `x` state, or `default`."""
    if sampling_rate is None:
        sampling_rate = stated_rate(x, axis) or default
    return positive_number("sampling_rate", sampling_rate)


def positive_number(name: str, value: Any) -> float:
    """Return `value` as a Python float, or raise ValueError unless it is positive and finite."""
    try:
        is_positive = bool(0 < value < math.inf)
    except (TypeError, ValueError):  # text, or an array of several numbers
        is_positive = False
    if not is_positive:
        raise ValueError(f"`{name}` must be a positive number; got {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Raise ValueError unless `value` is one of the `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"`{name}` cannot be {value!r}; choose one of {', '.join(choices)}.")


def per_axis(name: str, value: Any, n_axes: int, *, hint: str = "") -> tuple[Any, ...]:
    """Return a value for each axis, from a single one or from a sequence of that length.

    The `hint` is a sentence that ends the error for a sequence of another length.
    """
    is_sequence = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
    if not is_sequence:
        return (value,) * n_axes
    if len(value) != n_axes:
        raise ValueError(
            f"`{name}` must be one value, or one for each axis, of which there are {n_axes}; "
            f"got {value!r}. {hint}".rstrip()
        )
    return tuple(value)
