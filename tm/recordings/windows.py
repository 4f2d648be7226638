"""Where the windows of a long recording lie, and how neighbors are blended."""

import functools
import math

import numpy as np

MAX_WINDOWS = 2**20
_BATCH_SAMPLES = 2**16

WINDOW = np.dtype([(name, np.int64) for name in ("channel", "start", "stop", "enter", "leave")])
"""A window covers the samples `start` to `stop`; it takes over at `enter` and hands on at `leave`.

Blending is centered on those two. At the edge of a recording or of a gap there is none.
"""


def place_windows(stretches: np.ndarray, length: int, overlap: int) -> np.ndarray:
    """Cover each stretch with evenly spaced windows. Saved recordings rely on this layout."""
    channel, first, end = stretches.T
    size = np.minimum(end - first, length)
    slack = end - first - size  # how far the last window of a stretch lies from its first
    longest_hop = length - overlap
    n_hops = (slack + longest_hop - 1) // longest_hop
    n_windows = len(n_hops) + int(n_hops.sum())
    if n_windows > MAX_WINDOWS:
        raise ValueError(
            f"The recording needs {n_windows:,} windows, and the limit is {MAX_WINDOWS:,}. Choose "
            "a longer `window` or, if gaps cut it into short pieces, a larger `max_gap`."
        )
    # For each window: its stretch, and how many windows of that stretch come before it.
    stretch = np.repeat(np.arange(len(n_hops)), n_hops + 1)
    hop = np.arange(n_windows) - np.searchsorted(stretch, stretch)

    windows = np.empty(n_windows, WINDOW)
    windows["channel"] = channel[stretch]
    start = first[stretch] + hop * slack[stretch] // np.maximum(n_hops[stretch], 1)
    stop = start + size[stretch]
    windows["start"], windows["stop"] = start, stop
    # One window takes over from the one before in the middle of their overlap.
    windows["enter"] = np.where(hop > 0, (start + np.roll(stop, 1)) // 2, start)
    windows["leave"] = np.where(hop < n_hops[stretch], np.roll(windows["enter"], -1), stop)
    return windows


def equal_batches(windows: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Split the indices `rows` into small runs of windows that have one length."""
    if not len(rows):
        return []
    lengths = windows["stop"] - windows["start"]
    changes = np.flatnonzero(np.diff(lengths[rows])) + 1
    batches = []
    for run in np.split(rows, changes):
        size = max(1, _BATCH_SAMPLES // int(lengths[run[0]]))
        batches += [run[first : first + size] for first in range(0, len(run), size)]
    return batches


def fades(window: np.void, overlap: int) -> tuple[slice, slice]:
    """Return the parts of a window in which it fades in, and out. They are empty at an edge."""
    start, half = window["start"], overlap // 2
    enter, leave = window["enter"] - start, window["leave"] - start
    fade_in = fade_out = slice(0, 0)
    if window["enter"] > start:
        fade_in = slice(enter - half, enter + half)
    if window["leave"] < window["stop"]:
        fade_out = slice(leave - half, leave + half)
    return fade_in, fade_out


def blending_weights(window: np.void, overlap: int) -> np.ndarray:
    """Return a window's share of each of its samples. The shares of all windows add up to 1."""
    start = window["start"]
    weights = np.zeros(window["stop"] - start)
    weights[window["enter"] - start : window["leave"] - start] = 1
    fade_in, fade_out = fades(window, overlap)
    weights[fade_in] = _rise(fade_in.stop - fade_in.start)
    weights[fade_out] = 1 - _rise(fade_out.stop - fade_out.start)
    return weights


@functools.lru_cache(maxsize=2)  # a recording's fades are empty, or all of one length
def _rise(n_samples: int) -> np.ndarray:
    """Sample sin² from 0 to 1, at the centers of equal cells."""
    angle_step = math.pi / (2 * max(n_samples, 1))
    return np.sin((np.arange(n_samples) + 0.5) * angle_step) ** 2
