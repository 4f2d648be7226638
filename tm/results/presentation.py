"""Turning the arrays of the computation into those that the caller expects."""

import math
from typing import Any

import numpy as np

from hardy.arguments import whole_number
from hardy.arrays import Array, is_complex, to_numpy
from tm.backends import namespace
from tm.limits import MAX_SAMPLES


def present(x: Array, shape: tuple[int, ...], single_precision: bool) -> Array:
    """Give an array of the computation the caller's shape and precision."""
    xp = namespace(x)
    if single_precision:
        x = xp.astype(x, xp.complex64 if is_complex(x) else xp.float32)
    x = xp.reshape(x, shape)
    return x if shape else x[()]  # NumPy then gives a scalar


def present_labels(labels: np.ndarray, batch: tuple[int, ...]) -> Any:
    """Return one label as a Python value, and several as an array of the batch's shape."""
    return labels.reshape(batch) if batch else labels.item()


def describe_error(centered: Array, relative: Array) -> str:
    """Give the worst error for a repr: about the mean, unless the result's file did not hold it."""
    worst = to_numpy(centered).max()
    if np.isnan(worst):
        return f"relative_error={to_numpy(relative).max():.3g}"
    return f"centered_error={worst:.3g}"


def move_to_time(x: Array, n_batch_axes: int, axis: int) -> Array:
    """Move the axes that follow the batch's, together, to where the input had time."""
    source = tuple(range(n_batch_axes, x.ndim))
    return namespace(x).moveaxis(x, source, tuple(range(axis, axis + len(source))))


def check_length(name: str, n_points: int | None, default: int) -> int:
    """Return the number of samples to give, after checking one that the caller chose."""
    return default if n_points is None else whole_number(name, n_points, 1, MAX_SAMPLES)


def with_error(value: float, error: float) -> str:
    """Write a value and its error, both to the second digit of the error."""
    if not 0 < error < math.inf:
        return f"{value:.6g} ± {error:.2g}"
    n_decimals = 1 - math.floor(math.log10(error))
    if -4 <= n_decimals <= 7 and abs(value) < 1e7:
        pair = (f"{round(each, n_decimals):z.{max(n_decimals, 0)}f}" for each in (value, error))
        return " ± ".join(pair)
    n_digits = n_decimals + 1 + math.floor(math.log10(abs(value) or error))
    return f"{value:.{min(max(n_digits, 1), 10)}g} ± {error:.1e}"
