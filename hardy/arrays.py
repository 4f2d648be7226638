"""Accepting arrays of any backend: conversion, precision, axes and value checks."""

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import (
    array_namespace,
    device,
    is_array_api_obj,
    is_cupy_array,
    is_numpy_array,
    is_torch_array,
)

from hardy.labels import is_pandas, named_axis, pandas_values

Array: TypeAlias = Any
"""A NumPy, CuPy or torch array, or any other that follows the array API standard."""

Axis: TypeAlias = int | str
"""The position of an axis or, for pandas and xarray objects, its name."""

Axes: TypeAlias = Axis | Sequence[Axis]

_FEW_SAMPLES = 16

# Finding an array's namespace takes longer than transforming a short signal, so the helpers that
# every call passes through answer for NumPy first.
_NUMPY_FLOATS = frozenset(map(np.dtype, "fdFD"))


def as_float_array(x: Any, name: str = "x") -> Array:
    """Return `x` as a floating-point array on its own backend and device.

    Single and double precision are kept, half precision becomes single, and integers, booleans,
    and lists become double. Masked values and pandas's missing ones become NaN.
    """
    if type(x) is np.ndarray and x.dtype in _NUMPY_FLOATS:
        return x
    if isinstance(x, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(x), np.nan, as_float_array(x.data, name))
    if is_numpy_array(x) or not is_array_api_obj(x):
        x = pandas_values(x, name) if is_pandas(x) else np.asarray(x)
        if x.dtype.kind not in "biufc":
            raise ValueError(f"`{name}` must hold numbers; got an array of {x.dtype}.")
        x = x.astype(x.dtype.newbyteorder("="), copy=False)
    xp = array_namespace(x)
    if x.dtype in (xp.float32, xp.float64, xp.complex64, xp.complex128):
        return x
    if xp.isdtype(x.dtype, "complex floating"):
        return xp.astype(x, xp.complex128)
    is_half = xp.isdtype(x.dtype, "real floating") and xp.finfo(x.dtype).bits < 32
    return xp.astype(x, xp.float32 if is_half else xp.float64)


def is_complex(x: Array) -> bool:
    """Tell whether `x` has a complex dtype."""
    if isinstance(x, np.ndarray):
        return x.dtype.kind == "c"
    xp = array_namespace(x)
    return x.dtype in (xp.complex64, xp.complex128)


def real_dtype(x: Array) -> Any:
    """Return the real dtype with the precision of `x`."""
    xp = np if isinstance(x, np.ndarray) else array_namespace(x)
    return xp.float32 if x.dtype in (xp.float32, xp.complex64) else xp.float64


def complex_dtype(x: Array) -> Any:
    """Return the complex dtype with the precision of `x`."""
    xp = array_namespace(x)
    return xp.complex64 if x.dtype in (xp.float32, xp.complex64) else xp.complex128


def as_complex_array(x: Any, name: str = "x", *, like: Array = None) -> Array:
    """Return `x` as a complex array; Python numbers and lists follow the array `like`."""
    if is_array_api_obj(like) and not is_array_api_obj(x):
        xp = array_namespace(like)
        return xp.asarray(as_float_array(x, name), dtype=complex_dtype(like), device=device(like))
    x = as_float_array(x, name)
    return array_namespace(x).astype(x, complex_dtype(x), copy=False)


def peak_scale(x: Array, axes: tuple[int, ...]) -> Array:
    """Return the largest modulus over `axes`, which are kept, or one where `x` is all zero.

    Dividing by it keeps squares from overflowing and underflowing.
    """
    xp = np if isinstance(x, np.ndarray) else array_namespace(x)
    peak = xp.max(abs(x), axis=axes, keepdims=True)
    return xp.where(peak > 0, peak, xp.ones_like(peak))


def clip(x: Array, *, min: Array = None, max: Array = None) -> Array:
    """Bound real values. CuPy's `clip` in array-api-compat uses masks, and so waits for the GPU."""
    # Tuples of types, since torch.compile cannot trace their union.
    xp = np if isinstance(x, (np.ndarray, np.generic)) else array_namespace(x)
    for bound, nearer in (min, xp.maximum), (max, xp.minimum):
        if bound is not None:
            needs_array = xp is not np and isinstance(bound, (int, float))
            x = nearer(x, xp.full_like(x, bound) if needs_array else bound)
    return x


def fft_module(x: Array) -> Any:
    """Return the FFT functions for `x`: SciPy's for NumPy arrays, since they are faster."""
    if isinstance(x, np.ndarray) or is_numpy_array(x):
        import scipy.fft  # a tenth of a second that importing this package should not cost

        return scipy.fft
    return array_namespace(x).fft


def to_numpy(x: Array) -> np.ndarray:
    """Copy `x` to the host if it is elsewhere, and return it as a NumPy array."""
    if type(x) is np.ndarray:
        return x
    if is_cupy_array(x):
        return x.get()
    if is_torch_array(x):
        return x.numpy(force=True)
    if is_numpy_array(x) or not is_array_api_obj(x):
        return np.asarray(x)
    host = array_namespace(x).__array_namespace_info__().default_device()
    return np.from_dlpack(x.to_device(host))


def check_finite(x: Array, name: str = "x") -> None:
    """Raise ValueError if `x` holds NaN or infinity. This waits for the GPU."""
    xp = np if isinstance(x, np.ndarray) else array_namespace(x)
    finite = xp.isfinite(x)
    if not bool(xp.all(finite)):
        raise ValueError(
            f"`{name}` has {int(xp.count_nonzero(~finite))} missing (NaN or masked) or infinite "
            "value(s). Fill them in, with `tm.fill_gaps` for example, or cut them out."
        )


def bridge_gaps(row: np.ndarray) -> None:
    """Replace each run of NaN, in place, by a straight line, or at an end by the nearest sample."""
    is_missing = np.isnan(row)
    if is_missing.any():
        known = np.flatnonzero(~is_missing)
        row[is_missing] = np.interp(np.flatnonzero(is_missing), known, row[known])


def signal_and_axis(x: Any, axis: Axis | None) -> tuple[Array, int]:
    """Apply `as_float_array` and `resolve_axis`: the one way in which a signal is accepted."""
    samples = as_float_array(x)
    return samples, resolve_axis(samples, named_axis(x, axis))


def signal_and_axes(x: Any, axis: Axes | None) -> tuple[Array, tuple[int, ...]]:
    """Do as `signal_and_axis`, for one axis or several."""
    samples = as_float_array(x)
    return samples, resolve_axes(samples, named_axis(x, axis))


def resolve_axis(x: Array, axis: Any) -> int:
    """Return `axis` counted from zero.

    None means the last axis, unless the array looks transposed: a few long columns are far more
    often a few signals than a great many short ones.
    """
    shape = tuple(x.shape)
    if not shape:
        raise ValueError("Expected an array of samples; got a single number.")
    if axis is None:
        check_not_transposed(shape, few_samples=max(_FEW_SAMPLES, math.isqrt(max(shape))))
    index = -1 if axis is None else operator.index(axis)
    if not -len(shape) <= index < len(shape):
        raise ValueError(f"`axis={axis}` is out of range for an array of shape {shape}.")
    if shape[index] == 0:
        raise ValueError(f"An array of shape {shape} has no samples along `axis={index}`.")
    return index % len(shape)


def check_not_transposed(shape: tuple[int, ...], *, few_samples: int) -> None:
    """Refuse to take the last axis for time if it has at most `few_samples`, and another more."""
    length, longest = shape[-1], max(shape)
    if 0 < length <= few_samples and length < longest:
        samples = "one sample" if length == 1 else f"only {length:,} samples"
        raise ValueError(
            f"An array of shape {shape} looks transposed: its last axis has {samples}. "
            f"Pass `axis={shape.index(longest)}` if time runs along that axis, or `axis=-1`."
        )


def resolve_axes(x: Array, axis: Any) -> tuple[int, ...]:
    """Apply `resolve_axis` to one axis or to several distinct ones."""
    if isinstance(axis, str) or not isinstance(axis, Sequence):
        return (resolve_axis(x, axis),)
    axes = tuple(resolve_axis(x, each) for each in axis)
    if not axes or len(set(axes)) < len(axes):
        raise ValueError(f"`axis={tuple(axis)}` must name at least one axis, and none twice.")
    return axes


def slice_along(x: Array, axis: int, start: int | None, stop: int | None) -> Array:
    """Return ``x[start:stop]`` along `axis`."""
    earlier_axes = (slice(None),) * (axis % x.ndim)
    return x[(*earlier_axes, slice(start, stop), ...)]


def batch_shape(shape: tuple[int, ...], axes: Sequence[int]) -> tuple[int, ...]:
    """Return `shape` without the nonnegative `axes`."""
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)
