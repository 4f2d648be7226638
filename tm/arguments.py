"""Checking what the entry points are given, and arranging it for the methods."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, TypedDict, get_args

import numpy as np
from array_api_compat import is_torch_array

from hardy.arguments import check_choice, per_axis, positive_number, whole_number
from hardy.arrays import Array, Axes, check_finite, real_dtype, signal_and_axes
from tm import limits
from tm.backends import namespace
from tm.methods.options import JOINT_METHODS, Method, Options

_LOOSEST_TOLERANCE = 1e100  # its square must not overflow


class MethodKeywords(TypedDict, total=False):
    """The keywords of `decompose` that say how to fit, for functions that pass them on."""

    tolerance: float | None
    noise_level: float | None
    method: Method | None
    shared_poles: bool
    periodic: bool
    refit: bool
    zeros_per_mode: int


def checked_signals(
    x: Any, axis: Axes | None, *, allow_gaps: bool = False
) -> tuple[Array, tuple[int, ...]]:
    """Return `x` as a floating-point array and `axis` as a tuple, or refuse them."""
    x, axes = signal_and_axes(x.detach() if is_torch_array(x) else x, axis)
    xp, shape = namespace(x), tuple(x.shape)
    if 0 in shape:
        raise ValueError(f"An array of shape {shape} holds no signal.")
    n_samples = max(shape[each] for each in axes)
    if n_samples > limits.MAX_SAMPLES:
        raise ValueError(
            f"A signal of {n_samples:,} samples is past the limit of {limits.MAX_SAMPLES:,} for "
            "one piece. Decompose it in windows, with `tm.decompose_recording`."
        )
    check_finite(xp.where(xp.isnan(x), xp.zeros_like(x), x) if allow_gaps else x)
    return x, axes


def checked_along_one_axis(x: Any, axis: Any, *, allow_gaps: bool = False) -> tuple[Array, int]:
    """Do as `checked_signals`, for a job that has no meaning for images."""
    x, axes = checked_signals(x, axis, allow_gaps=allow_gaps)
    if len(axes) > 1:
        raise ValueError(f"`axis` must be one axis, that of time; got {axis!r}.")
    return x, axes[0]


def check_enough_known(signals: Array) -> None:
    """Refuse groups ``(n_groups, n_channels, n_samples)`` that have no time with every sample."""
    xp = namespace(signals)
    if not bool(xp.all(xp.any(~xp.any(xp.isnan(signals), axis=1), axis=1))):
        raise ValueError("A signal has only missing values, so there is nothing to fit.")


def checked_options(
    x: Array,
    lengths: Sequence[int],
    n_modes: Any,
    *,
    tolerance: float | None = None,
    noise_level: float | None = None,
    method: Method | None = None,
    periodic: bool = False,
    refit: bool = True,
    zeros_per_mode: int = 4,
    allow_gaps: bool = False,
    n_sharing: int = 1,
) -> list[Options]:
    """Check the keywords of `decompose`, and return the options for each axis of these lengths.

    `n_sharing` signals or images share their poles.
    """
    chooses_count = n_modes is None and tolerance is None and noise_level is None
    if method is None and allow_gaps:
        method = "damped"
    elif method is None:
        method = "auto" if chooses_count and refit and len(lengths) == 1 else "greedy"
    check_choice("method", method, get_args(Method))
    if tolerance is not None:
        tolerance = min(positive_number("tolerance", tolerance), _LOOSEST_TOLERANCE)
    if noise_level is not None:
        noise_level = positive_number("noise_level", noise_level)
    if not refit and (method not in ("greedy", "n-best") or len(lengths) > 1):
        raise ValueError('`refit=False` needs one axis, and "greedy" or "n-best" as the `method`.')
    if allow_gaps and (method != "damped" or len(lengths) > 1):
        raise ValueError('`allow_gaps=True` needs one axis, and "damped" as the `method`.')
    zeros_per_mode = whole_number("zeros_per_mode", zeros_per_mode, 0, limits.MAX_ZEROS_PER_MODE)

    limit = limits.MAX_JOINT_MODES if method in JOINT_METHODS else limits.MAX_MODES
    if n_modes is not None:
        hint = "For an image, pass `axis=(0, 1)`."
        given = per_axis("n_modes", n_modes, len(lengths), hint=hint)
        counts = [whole_number("n_modes", count, 1, limit) for count in given]
    elif chooses_count:
        counts = [
            affordable_modes(length, n_sharing * math.prod(lengths), method) for length in lengths
        ]
    else:  # modes that overlap much can need several times the samples
        counts = [min(limit, 4 * length) for length in lengths]
    return [
        Options(
            n_modes=count,
            method=method,
            tolerance=tolerance,
            noise_level=noise_level,
            chooses_count=chooses_count,
            periodic=periodic,
            refit=refit,
            zeros_per_mode=zeros_per_mode,
            single_precision=is_single_precision(x),
            has_gaps=allow_gaps,
            centered=not periodic or len(lengths) > 1,
        )
        for count in counts
    ]


def affordable_modes(n_samples: int, n_values: int, method: Method) -> int:
    """Return the most modes to try when the data choose the count.

    K modes of N values take time N K² one at a time, and N K³ if they move together each time.
    """
    work = limits.UNASKED_WORK / n_values
    if method in JOINT_METHODS:
        return min(round(work ** (1 / 3)), n_samples, limits.MAX_JOINT_MODES)
    return min(round(work ** (1 / 2)), n_samples, limits.MAX_MODES)


def warn_of_missed_targets(
    stop_reasons: np.ndarray, options: Options, *, unit: str, remedy: str
) -> None:
    """Relabel as "limit", in place, what ran out of modes though the caller set no `n_modes`."""
    is_missed = stop_reasons == "n_modes"
    if not is_missed.any():
        return
    stop_reasons[is_missed] = "limit"
    if options.chooses_count:  # there was no target to miss
        return
    where = f" in {is_missed.sum()} of {len(is_missed)} {unit}" if len(is_missed) > 1 else ""
    warnings.warn(
        f"The target was not met with {options.n_modes} modes{where}. Loosen it, or {remedy}.",
        RuntimeWarning,
        stacklevel=3,  # the caller of the entry point
    )


def is_single_precision(x: Array) -> bool:
    """Tell whether the results for `x` are to be in single precision."""
    return bool(real_dtype(x) == namespace(x).float32)


def as_groups(x: Array, axes: tuple[int, ...], *, shared_poles: bool) -> Array:
    """Arrange `x` as ``(n_groups, n_channels, *lengths)``: one group, or one for each signal."""
    xp = namespace(x)
    lengths = [x.shape[axis] for axis in axes]
    last_axes = tuple(range(x.ndim - len(axes), x.ndim))
    if axes != last_axes:
        x = xp.moveaxis(x, axes, last_axes)
    return xp.reshape(x, (1, -1, *lengths) if shared_poles else (-1, 1, *lengths))
