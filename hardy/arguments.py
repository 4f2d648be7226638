"""Checks of the plain numbers that every layer takes."""

import math
from numbers import Integral
from typing import Any


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """Return `value` as a Python integer, or raise ValueError if it is none or is out of range."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= value <= most):
        raise ValueError(
            f"`{name}` must be a whole number from {least} to {most:,}; got {value!r}."
        )
    return int(value)


def plain_option(value: Any) -> Any:
    """Turn NumPy's scalars into Python's, and lists and arrays into tuples, so JSON can hold it."""

    def unwrapped(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else item

    value = unwrapped(value)
    return tuple(map(unwrapped, value)) if isinstance(value, list | tuple) else value


def check_sampling_rate(sampling_rate: float) -> None:
    """Raise ValueError unless the rate is a positive, finite number."""
    if not 0 < sampling_rate < math.inf:
        raise ValueError(f"`sampling_rate` must be a positive number; got {sampling_rate!r}.")
