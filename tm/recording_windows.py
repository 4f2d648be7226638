"""Where the windows of a long recording lie, and how neighbors are blended."""

import math
from typing import Any

import numpy as np

from hardy.arrays import as_float_array, resolve_axis, to_numpy

MAX_WINDOWS = 2**20
_BATCH_SAMPLES = 2**16

WINDOW = np.dtype([(name, np.int64) for name in ("channel", "start", "stop", "enter", "leave")])
"""A window covers the samples `start` to `stop`; it takes over at `enter` and hands on at `leave`.

Blending is centered on those two. At the edge of a recording or of a gap there is none.
"""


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
        edges = np.flatnonzero(np.diff(np.isnan(row), prepend=True, append=True))
        if not len(edges):
            raise ValueError(f"Channel {channel} (counting from 0) has only missing values.")
        gaps = edges[1:-1].reshape(-1, 2)
        long_gaps = gaps[gaps[:, 1] - gaps[:, 0] > max_gap]
        bounds = np.concatenate([edges[:1], long_gaps.ravel(), edges[-1:]]).reshape(-1, 2)
        found.append(np.insert(bounds, 0, channel, axis=1))
    return np.concatenate(found)


def place_windows(stretches: np.ndarray, length: int, overlap: int) -> np.ndarray:
    """Cover each stretch with evenly spaced windows. Saved recordings rely on this layout."""
    channel, first, end = stretches.T
    size = np.minimum(end - first, length)
    slack = end - first - size
    n_hops = -(-slack // (length - overlap))
    n_windows = len(n_hops) + int(n_hops.sum())
    if n_windows > MAX_WINDOWS:
        raise ValueError(
            f"The recording needs {n_windows:,} windows, and the limit is {MAX_WINDOWS:,}. Choose "
            "a longer window or, if gaps cut it into short pieces, a larger `max_gap`."
        )
    stretch = np.repeat(np.arange(len(n_hops)), n_hops + 1)
    hop = np.arange(n_windows) - np.searchsorted(stretch, stretch)

    windows = np.empty(n_windows, WINDOW)
    windows["channel"] = channel[stretch]
    start = first[stretch] + hop * slack[stretch] // np.maximum(n_hops[stretch], 1)
    stop = start + size[stretch]
    windows["start"], windows["stop"] = start, stop
    windows["enter"] = np.where(hop > 0, (start + np.roll(stop, 1)) // 2, start)
    windows["leave"] = np.where(hop < n_hops[stretch], np.roll(windows["enter"], -1), stop)
    return windows


def equal_batches(windows: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Split the indices `rows` into small runs of windows that have one length."""
    batches = []
    lengths = windows["stop"] - windows["start"]
    for run in np.split(rows, np.flatnonzero(np.diff(lengths[rows])) + 1) if len(rows) else []:
        size = max(1, _BATCH_SAMPLES // int(lengths[run[0]]))
        batches += [run[first : first + size] for first in range(0, len(run), size)]
    return batches


def blending_weights(window: np.void, overlap: int) -> np.ndarray:
    """Return a window's share of each of its samples. The shares of all windows add up to 1."""
    _, start, stop, enter, leave = window.item()
    weights = np.zeros(stop - start)
    weights[enter - start : leave - start] = 1
    half = overlap // 2
    rise = np.sin((np.arange(2 * half) + 0.5) * (math.pi / (4 * half or 1))) ** 2
    if enter > start:
        weights[enter - start - half : enter - start + half] = rise
    if leave < stop:
        weights[leave - start - half : leave - start + half] = 1 - rise
    return weights
