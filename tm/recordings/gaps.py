"""Missing samples: filling the short gaps, and finding the stretches between long ones."""

from typing import Any, Literal

import numpy as np

from hardy.arguments import check_choice
from hardy.arrays import Axis, bridge_gaps, signal_and_axis, to_numpy
from hardy.labels import labeled_like
from tm.decomposition import decompose

_PIECE = 4096  # samples that are fitted at once, unless a gap needs more around it


def fill_gaps(
    x: Any, axis: Axis | None = None, *, method: Literal["linear", "damped"] = "linear"
) -> Any:
    """Return a copy of `x` with a value for each missing (NaN or masked) sample.

    A pandas or xarray object keeps its labels, and so its rate. Any other gives a NumPy array.

    Parameters
    ----------
    x, axis
        As for `decompose`.
    method : {"linear", "damped"}
        "linear" draws straight lines, and repeats the nearest sample at either end. "damped"
        carries the signal's oscillations across each gap; see `Decomposition.fill`.

    Examples
    --------
    >>> fill_gaps([np.nan, 1, np.nan, np.nan, 4])
    array([1., 1., 2., 3., 4.])
    """
    check_choice("method", method, ("linear", "damped"))
    samples, axis = signal_and_axis(x, axis)
    filled = np.array(to_numpy(samples))
    rows = np.moveaxis(filled, axis, -1)
    for index in np.ndindex(rows.shape[:-1]):
        row = rows[index]
        if np.isnan(row).all():
            raise ValueError("A signal has only missing values, so there is nothing to fill from.")
        if method == "damped":
            _fill_from_modes(row)
        else:
            bridge_gaps(row)
    return labeled_like(x, filled)


def _fill_from_modes(row: np.ndarray) -> None:
    """Fill the gaps in place, each from a fit to a piece that reaches well past it."""
    given = row.copy()
    edges = np.flatnonzero(np.diff(np.isnan(given), prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    done = 0
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        if stop <= done:
            continue
        length = min(max(_PIECE, 4 * (stop - start)), len(row))
        first = min(max(start - 3 * length // 8, 0), len(row) - length)
        piece = given[first : first + length]
        values = decompose(piece, allow_gaps=True).fill(piece)
        # The piece also serves the later gaps that end well before it does.
        reach = len(row) if first + length == len(row) else first + 3 * length // 4
        done = stops[stops <= reach].max()
        row[start:done] = values[start - first : done - first]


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
