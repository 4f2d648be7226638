"""Missing samples: filling the short gaps, and finding the stretches between long ones."""

from typing import Any

import numpy as np

from hardy.arrays import as_float_array, resolve_axis, to_numpy


def fill_gaps(x: Any, axis: int | None = None) -> np.ndarray:
    """Return a copy of `x` with each missing (NaN or masked) value interpolated linearly.

    Missing values at either end repeat the nearest sample.

    Examples
    --------
    >>> fill_gaps([np.nan, 1, np.nan, np.nan, 4])
    array([1., 1., 2., 3., 4.])
    """
    filled = np.array(to_numpy(as_float_array(x)))
    rows = np.moveaxis(filled, resolve_axis(filled, axis), -1)
    for index in np.ndindex(rows.shape[:-1]):
        row = rows[index]
        is_missing = np.isnan(row)
        if is_missing.all():
            raise ValueError("A signal has only missing values, so there is nothing to fill from.")
        if is_missing.any():
            known = np.flatnonzero(~is_missing)
            row[is_missing] = np.interp(np.flatnonzero(is_missing), known, row[known])
    return filled


def find_stretches(channels: np.ndarray, max_gap: int) -> np.ndarray:
    """Return (channel, start, stop) for each run of samples with no gap longer than `max_gap`."""
    found = []
    for channel, row in enumerate(channels):
        # With the outside counted as missing, the edges alternate: a start of samples, a stop.
        edges = np.flatnonzero(np.diff(np.isnan(row), prepend=True, append=True))
        if not len(edges):
            raise ValueError(f"Channel {channel} (counting from 0) has only missing values.")
        starts, stops = edges[::2], edges[1::2]
        is_long_gap = starts[1:] - stops[:-1] > max_gap
        starts = np.append(starts[0], starts[1:][is_long_gap])
        stops = np.append(stops[:-1][is_long_gap], stops[-1])
        found.append(np.column_stack([np.full_like(starts, channel), starts, stops]))
    return np.concatenate(found)
