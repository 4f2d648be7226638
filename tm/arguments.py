"""Checking what the entry points are given, and arranging it for the methods."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from array_api_compat import is_torch_array

from hardy.arguments import per_axis, whole_number
from hardy.arrays import (
    Array,
    Axes,
    as_float_array,
    check_finite,
    check_not_transposed,
    real_dtype,
    resolve_axes,
)
from tm import limits
from tm.backends import namespace
from tm.methods.options import JOINT_METHODS, Method

_DOUBLE_ROUNDING = 1e-12
_SINGLE_ROUNDING = 2.0**-23
_FEW_SAMPLES = 16


class MethodKeywords(TypedDict, total=False):
    """The keywords of `decompose` that say how to fit, for functions that pass them on."""

    tolerance: float | None
    noise_level: float | None
    method: Method
    shared_poles: bool
    periodic: bool
    refit: bool
    zeros_per_mode: int


def checked_signals(x: Any, axis: Axes | None) -> tuple[Array, tuple[int, ...]]:
    """Return `x` as a floating-point array and `axis` as a tuple, or refuse them."""
    x = as_float_array(x.detach() if is_torch_array(x) else x)
    axes, shape = resolve_axes(x, axis), tuple(x.shape)
    if 0 in shape:
        raise ValueError(f"An array of shape {shape} holds no signal.")
    if axis is None:
        check_not_transposed(shape, few_samples=max(_FEW_SAMPLES, math.isqrt(max(shape))))
    n_samples = max(shape[each] for each in axes)
    if n_samples > limits.MAX_SAMPLES:
        raise ValueError(
            f"A signal of {n_samples:,} samples is past the limit of {limits.MAX_SAMPLES:,} for "
            "one piece. Decompose it in windows, with `tm.decompose_recording`."
        )
    check_finite(x)
    return x, axes


def check_stopping_rule(n_modes: object, tolerance: object, noise_level: object) -> None:
    """Raise ValueError unless at least one of the three is given."""
    if n_modes is None and tolerance is None and noise_level is None:
        raise ValueError("Say when to stop: pass `n_modes`, `tolerance` or `noise_level`.")


def mode_counts(n_modes: Any, lengths: Sequence[int], method: Method) -> list[int]:
    """Return the most modes for each axis."""
    limit = limits.MAX_JOINT_MODES if method in JOINT_METHODS else limits.MAX_MODES
    if n_modes is None:  # twice the samples leave room for the modes to be far from independent
        return [min(limit, 2 * length) for length in lengths]
    counts = per_axis("n_modes", n_modes, len(lengths), hint="For an image, pass `axis=(0, 1)`.")
    return [whole_number("n_modes", count, 1, limit) for count in counts]


def warn_of_missed_targets(stop_reasons: np.ndarray, limit: int, *, unit: str, remedy: str) -> None:
    """Relabel as "limit", in place, what ran out of modes though the caller set no `n_modes`."""
    is_missed = stop_reasons == "n_modes"
    if not is_missed.any():
        return
    stop_reasons[is_missed] = "limit"
    where = f" in {is_missed.sum()} of {len(is_missed)} {unit}" if len(is_missed) > 1 else ""
    warnings.warn(
        f"The target was not met with {limit} modes{where}. Loosen it, or {remedy}.",
        RuntimeWarning,
        stacklevel=3,  # the caller of the entry point
    )


def is_single_precision(x: Array) -> bool:
    """Tell whether the results for `x` are to be in single precision."""
    return bool(real_dtype(x) == namespace(x).float32)


def rounding_error(x: Array) -> float:
    """Return the relative error that counts as none for `x`."""
    return _SINGLE_ROUNDING if is_single_precision(x) else _DOUBLE_ROUNDING


def as_groups(x: Array, axes: tuple[int, ...], *, shared_poles: bool) -> Array:
    """Arrange `x` as ``(n_groups, n_channels, *lengths)``: one group, or one for each signal."""
    xp = namespace(x)
    lengths = [x.shape[axis] for axis in axes]
    last_axes = tuple(range(x.ndim - len(axes), x.ndim))
    if axes != last_axes:
        x = xp.moveaxis(x, axes, last_axes)
    return xp.reshape(x, (1, -1, *lengths) if shared_poles else (-1, 1, *lengths))
