"""What pandas and xarray objects say about their axes. Neither library is imported."""

from typing import Any

import numpy as np

_SECOND = np.timedelta64(1, "s")
_JITTER = 0.5  # of a step: months and rounded clocks pass, and a missing sample does not


def is_pandas(x: Any) -> bool:
    """Tell whether `x` is a Series or a DataFrame."""
    return hasattr(x, "iloc") and hasattr(x, "axes")


def pandas_values(x: Any, name: str) -> np.ndarray:
    """Return the numbers of a Series or a DataFrame, with NaN for what nullable columns lack."""
    x = x.infer_objects()
    dtypes = x.dtypes.items() if x.ndim == 2 else [(x.name, x.dtype)]
    plain = []
    for column, dtype in dtypes:
        if dtype.kind not in "biufc":
            raise ValueError(
                f"`{name}` must hold numbers; its column {column!r} holds {dtype}. Leave that "
                "column out or, if it is the time, make it the index."
            )
        plain.append(getattr(dtype, "numpy_dtype", dtype) if dtype.kind in "fc" else np.float64)
    return x.to_numpy(dtype=np.result_type(np.float32, *plain), na_value=np.nan)


def labeled_like(x: Any, values: np.ndarray) -> Any:
    """Give `values` the labels of `x`, which has their shape, if it is of pandas or xarray."""
    if is_pandas(x) and x.ndim == 1:
        return type(x)(values, index=x.index, name=x.name)
    if is_pandas(x):
        return type(x)(values, index=x.index, columns=x.columns)
    return x.copy(data=values) if hasattr(x, "coords") else values


def named_axis(x: Any, axis: Any) -> Any:
    """Turn the names in `axis` into positions, and None into the axis that `x` labels as time."""
    if type(x) is np.ndarray and not isinstance(axis, str | tuple | list):
        return axis
    if isinstance(axis, tuple | list):
        return tuple(named_axis(x, each) for each in axis)
    names = {name: position for position, name in enumerate(getattr(x, "dims", ()))}
    if is_pandas(x):
        for position, (name, labels) in enumerate(zip(("index", "columns"), x.axes, strict=False)):
            names |= {name: position, labels.name or name: position}
    if isinstance(axis, str):
        if axis not in names:
            known = f"its axes are {', '.join(map(repr, names))}" if names else "they have no names"
            raise ValueError(f"`axis={axis!r}` is none of the axes of `x`: {known}.")
        return names[axis]
    if axis is not None or not names:
        return axis
    for name, position in names.items():
        if str(name).lower() == "time" or _coordinate(x, position).dtype.kind in "mM":
            return position
    return 0 if is_pandas(x) and x.shape[0] >= x.shape[-1] else None


def stated_rate(x: Any, axis: int) -> float | None:
    """Return the samples per unit of the coordinate along `axis`, or per second if it is a time.

    Numbers that do not rise, and the row numbers of a table, state no rate.
    """
    values = _coordinate(x, axis)
    if len(values) < 2 or values.dtype.kind not in "mMfiu":
        return None
    steps = np.diff(values) / _SECOND if values.dtype.kind in "mM" else np.diff(values * 1.0)
    if values.dtype.kind not in "mM" and not (steps > 0).all():
        return None
    usual = np.median(steps)
    if usual < 0:
        raise ValueError("The times of `x` run backward, newest first. Sort it by time.")
    is_odd = ~(abs(steps - usual) < _JITTER * usual)
    if is_odd.any():
        row = int(is_odd.argmax()) + 1
        raise ValueError(
            f"The samples of `x` are not evenly spaced: {values[row]} follows {values[row - 1]}, "
            f"at position {row}. Resample it, or pass `sampling_rate` to take them as they are."
        )
    return float(1 / steps.mean())


def _coordinate(x: Any, axis: int) -> np.ndarray:
    """Return the labels along `axis`, or an empty array."""
    if is_pandas(x):
        labels = x.axes[axis]
        if labels.dtype.kind in "iu" and labels.name is None:
            return np.empty(0)
        if hasattr(labels, "asfreq"):  # periods, such as months
            labels = labels.to_timestamp()
        return np.asarray(labels.tz_convert(None) if getattr(labels, "tz", None) else labels)
    if hasattr(x, "dims") and x.dims[axis] in getattr(x, "coords", ()):
        return np.asarray(x.coords[x.dims[axis]])
    return np.empty(0)
