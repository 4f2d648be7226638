"""The panels, lines and names that all the pictures of signals are made of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hardy.arrays import Array, to_numpy
from safdno.signals.signal import TimeAxis
from safdno_io.figures import label, new_figure

MOST_ROWS = 12
_PIXELS = 2000


def panels(
    n_channels: int, title: str, *, row_height: float | None = None, most: int = MOST_ROWS
) -> tuple[Figure, list[Axes]]:
    """Make a panel for each channel: wide ones in rows of `row_height`, or else square ones."""
    n_shown = min(n_channels, most)
    n_columns = 1 if row_height else min(n_shown, 4)
    n_rows = -(-n_shown // n_columns)
    figure = new_figure(
        10 if row_height else 2.4 + 3.2 * n_columns, 1.6 + (row_height or 3) * n_rows
    )
    figure.suptitle(heading(title, n_shown, n_channels))
    axes = list(figure.subplots(n_rows, n_columns, sharex=bool(row_height), squeeze=False).flat)
    for spare in axes[n_shown:]:
        spare.remove()
    return figure, axes[:n_shown]


def draw_line(ax: Axes, values: np.ndarray, time: TimeAxis, **style: Any) -> None:
    """Draw the real part of the values against time."""
    indices, values = np.arange(len(values)), values.real
    if len(values) > 4 * _PIXELS:  # the extremes of each pixel's samples look the same
        starts = indices[:: len(values) // _PIXELS]
        extremes = [extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax)]
        indices, values = np.repeat(starts, 2), np.ravel(extremes, order="F")
    ax.plot(time.times(indices), values, **style)
    ax.margins(x=0)


def as_channels(x: Array, axis: int) -> np.ndarray:
    """Arrange signals as ``(channels, samples)``."""
    rows = np.moveaxis(to_numpy(x), axis, -1)
    return rows.reshape(-1, rows.shape[-1])


def time_axis(sampling_rate: float) -> TimeAxis:
    """Return the axis of a result that comes with none: seconds, unless its rate is one."""
    return TimeAxis() if sampling_rate == 1 else TimeAxis(sampling_rate, "s")


def heading(text: str, n_shown: int, n_channels: int) -> str:
    """Add to a title how many of the channels are shown, unless all are."""
    return text if n_shown == n_channels else f"{text}: first {n_shown} of {n_channels} channels"


def channel_name(names: Sequence[str], index: int) -> str:
    """Give a channel's name, or its number if it has none that the fonts can draw."""
    name = label(names[index][:60]) if len(names) else ""
    families = [font_manager.FontProperties(family=[each]) for each in rcParams["font.family"]]
    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in families]
    if not name or not all(any(font.get_char_index(ord(c)) for font in fonts) for c in name):
        name = str(index + 1)
    return f"channel {name}" if name.isdecimal() else name
