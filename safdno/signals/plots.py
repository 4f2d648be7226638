"""Pictures of a decomposition. Each function returns a matplotlib figure.

`names` label the channels, and `time` is a `TimeAxis` for a signal that is not timed in seconds
from zero. Of many channels, the first few are drawn; of a complex signal, the real part.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hardy.arrays import to_numpy
from safdno.signals.drawing import (
    MOST_ROWS,
    as_channels,
    channel_name,
    draw_line,
    heading,
    panels,
    time_axis,
)
from safdno.signals.signal import Signal, TimeAxis
from safdno.signals.summary import Result, count_terms, fourier_about_the_mean
from safdno_io.figures import draw_poles, new_figure
from tm import Decomposition, ProductDecomposition, Recording

_MOST_COLUMNS, _MOST_MODES = 3, 10
_FAINTEST = 1e-4
_MOST_COMPONENT_VALUES = 2**25

Signals = TypeVar("Signals", bound=Decomposition | Recording)


def all_figures(signal: Signal, result: Result) -> Iterator[tuple[str, Figure]]:
    """Yield each picture that applies to `result`, with its name."""
    x, names, time = signal.samples, signal.names, signal.time
    if isinstance(result, ProductDecomposition):
        yield "reconstruction", image(x, result)
    else:
        yield "reconstruction", reconstruction(x, result, names=names, time=time)
        yield "components", components(result, names=names, time=time)
    if isinstance(result, Recording):
        yield "errors", window_errors(result, names=names, time=time)
    else:
        yield "poles", poles(result, names=names)
        yield "errors", errors(x, result, names=names)
    if isinstance(result, Decomposition):
        yield "time-frequency", time_frequency(result, names=names, time=time)


def reconstruction(
    x: Any,
    result: Decomposition | Recording,
    *,
    names: Sequence[str] = (),
    time: TimeAxis | None = None,
) -> Figure:
    """Draw each channel with its reconstruction; of a recording, the first two windows."""
    time = time or time_axis(result.sampling_rate)
    fitted = _first_channels(result, MOST_ROWS).reconstruct(**_excerpt(result))
    fitted, signals = to_numpy(fitted), as_channels(x, result.axis)[:, : fitted.shape[-1]]
    figure, axes = panels(len(signals), "Signal and reconstruction", row_height=1.5)
    errors = np.ravel(to_numpy(result.centered_error))
    for index, ax in enumerate(axes):
        draw_line(ax, signals[index], time, color="0.65", linewidth=1.6, label="signal")
        draw_line(ax, fitted[index], time, color="C3", linewidth=0.8, label="reconstruction")
        title = channel_name(names, index)
        if not np.isnan(errors[index]):  # a file of the first format does not hold it
            title += f": error {errors[index]:.3g} of the signal less its mean"
        ax.set_title(title, loc="left", fontsize="medium")
    axes[-1].set_xlabel(time.label)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower right", ncols=2)
    return figure


def components(
    result: Decomposition | Recording, *, names: Sequence[str] = (), time: TimeAxis | None = None
) -> Figure:
    """Draw the first modes one above the other, then the sum of the others and the trend."""
    time, excerpt = time or time_axis(result.sampling_rate), _excerpt(result)
    n_channels, result = _count_channels(result), _first_channels(result, _MOST_COLUMNS)
    coarsening = 1 + math.prod(result.shape) * result.n_modes // _MOST_COMPONENT_VALUES
    if isinstance(result, Decomposition) and coarsening > 1:
        excerpt = {"n_samples": max(result.n_samples // coarsening, 1)}
        time = replace(time, rate=time.rate * excerpt["n_samples"] / result.n_samples)
    trends, modes = to_numpy(result.trend(**excerpt)), to_numpy(result.components(**excerpt))
    rows = {f"mode {k + 1}": modes[:, k] for k in range(min(modes.shape[1], _MOST_MODES))}
    if modes.shape[1] > _MOST_MODES:
        rows[f"{_MOST_MODES + 1} to {modes.shape[1]}"] = modes[:, _MOST_MODES:].sum(axis=1)
    rows["trend"] = trends
    n_columns = len(trends)
    width, height = 5 + 4 * n_columns, 1.4 + 0.65 * len(rows)
    figure = new_figure(width, height)
    figure.set_layout_engine(None)  # placing so many panels automatically takes seconds
    figure.subplots_adjust(1.6 / width, 0.6 / height, 1 - 0.2 / width, 1 - 0.8 / height, 0.18, 0.3)
    figure.suptitle(heading("Components", n_columns, n_channels), y=1 - 0.15 / height)
    grid = figure.subplots(len(rows), n_columns, squeeze=False)
    for ax in grid[:-1].flat:
        ax.set_xticks([])
    for index, column in enumerate(grid.T):
        for ax, values in zip(column, rows.values(), strict=True):
            draw_line(ax, values[index], time, linewidth=0.7)
            ax.yaxis.set_major_locator(MaxNLocator(2))
            ax.yaxis.set_major_formatter("{x:.4g}")
            ax.tick_params(labelsize="small")
        column[0].set_title(channel_name(names, index))
        column[-1].set_xlabel(time.label)
    for ax, title in zip(grid[:, 0], rows, strict=True):
        figure.text(0.1 / width, ax.get_position().intervaly.mean(), title, va="center")
    return figure


def poles(result: Decomposition | ProductDecomposition, *, names: Sequence[str] = ()) -> Figure:
    """Draw the poles in the unit disk, colored by the order in which they were chosen."""
    if isinstance(result, ProductDecomposition):
        sets = [np.atleast_2d(to_numpy(each))[0].ravel() for each in result.poles]
        titles = [f"axis {index + 1}" for index in range(len(sets))]
    elif result.poles.ndim < result.coefficients.ndim:
        sets, titles = [to_numpy(result.poles)], ["all channels"]
    else:
        counts = np.ravel(to_numpy(result.mode_counts))
        padded = to_numpy(result.poles).reshape(len(counts), result.n_modes)
        sets = [row[:count] for row, count in zip(padded, counts, strict=True)]
        titles = [channel_name(names, index) for index in range(len(sets))]
    figure, axes = panels(len(sets), "Poles in the unit disk")
    most = max(2, *(each.size for each in sets))
    for ax, each, title in zip(axes, sets, titles, strict=False):
        dots = draw_poles(ax, each, c=1 + np.arange(each.size), vmin=1, vmax=most, zorder=3)
        ax.set_title(title)
    figure.colorbar(dots, ax=axes, label="mode", shrink=0.8, ticks=MaxNLocator(integer=True))
    return figure


def errors(
    x: Any, result: Decomposition | ProductDecomposition, *, names: Sequence[str] = ()
) -> Figure:
    """Draw the error after each mode, beside that of as many of the largest Fourier terms."""
    ours = to_numpy(result.errors)
    ours = ours.reshape(np.size(to_numpy(result.relative_error)), ours.shape[-1])
    counts = 1 + np.arange(ours.shape[-1])
    terms = np.array([count_terms(result, count) for count in counts.tolist()], np.int64)
    if isinstance(result, ProductDecomposition):
        drawn, axis = x, result.axes
    else:
        drawn, axis = as_channels(x, result.axis)[:MOST_ROWS], (-1,)
    fourier, shares = fourier_about_the_mean(to_numpy(drawn), terms.max(initial=1), axis)
    fourier, shares = fourier.reshape(-1, fourier.shape[-1]), shares.ravel()
    figure, axes = panels(len(ours), "Error against the number of modes")
    for index, ax in enumerate(axes):
        for values, style, name in [
            (ours[index] / (shares[index] or 1), "C3.-", "adaptive modes"),
            (fourier[index, terms - 1], "C0--", "as many of the largest Fourier terms"),
        ]:
            ax.plot(counts, np.maximum(values, 1e-16), style, label=name)
        ax.set(title=channel_name(names, index), xlabel="modes", xlim=(0, len(counts) + 1))
        is_steep = len(counts) and ax.dataLim.ymin < ax.dataLim.ymax / 30
        ax.set(**{"yscale": "log"} if is_steep else {"ylim": (0, None)})
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.grid(color="0.92")
    axes[0].set_ylabel("error, of the signal less its mean")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def time_frequency(
    result: Decomposition, *, names: Sequence[str] = (), time: TimeAxis | None = None
) -> Figure:
    """Draw the power of the modes along their instantaneous frequencies."""
    time = time or time_axis(result.sampling_rate)
    n_channels, result = _count_channels(result), _first_channels(result, _MOST_COLUMNS)
    weights = result.expansion.weights  # scaled, so that their squares stay in range
    scaled = result.expansion._replace(weights=weights / (abs(to_numpy(weights)).max() or 1))
    _, frequencies, power = replace(result, expansion=scaled).time_frequency(n_frequencies=512)
    step = frequencies[1] - frequencies[0]
    # 0 dB is the strongest oscillation, or a large mean would outshine all else.
    oscillates = abs(frequencies) > max(step, 2 * result.sampling_rate / result.n_samples)
    peak = power[:, oscillates].max(axis=(1, 2), initial=np.finfo(float).tiny)
    relative = power / np.maximum(peak, 1e-12 * power.max(axis=(1, 2)))[:, None, None]
    # Show the band that holds visible power, in at most about 100 rows so that dots show.
    (visible,) = np.nonzero(relative.max(axis=(0, 2)) > 10 * _FAINTEST)
    low = 0 if frequencies[0] > 0 else max(visible.min(initial=256) - 16, 0)
    high = min(visible.max(initial=low) + 16, len(frequencies))
    pooled = np.maximum.reduceat(relative[:, :high], range(low, high, 1 + (high - low) // 100), 1)
    band = (
        (frequencies[0] + step * (np.array([low, high]) - 0.5)) * time.rate / result.sampling_rate
    )
    extent = (*time.times(np.array([0, result.n_samples])), *band)
    figure, axes = panels(n_channels, "Time and frequency", row_height=2.6, most=_MOST_COLUMNS)
    for index, ax in enumerate(axes):
        decibels = 10 * np.log10(np.maximum(pooled[index], _FAINTEST))
        picture = ax.imshow(decibels, "cubehelix_r", origin="lower", extent=extent)
        picture.set_clim(10 * np.log10(_FAINTEST), 0)
        ax.set(aspect="auto", ylabel=f"frequency ({time.frequency_unit})")
        ax.set_title(channel_name(names, index), loc="left", fontsize="medium")
    axes[-1].set_xlabel(time.label)
    figure.colorbar(picture, ax=axes, label="power (dB)")
    return figure


def window_errors(
    result: Recording, *, names: Sequence[str] = (), time: TimeAxis | None = None
) -> Figure:
    """Draw the error of each window of a recording, which shows where it needs more modes."""
    time, windows = time or time_axis(result.sampling_rate), result.windows
    middles = time.times((windows["start"] + windows["stop"]) / 2)
    figure, axes = panels(result.relative_error.size, "Error of each window", row_height=1.5)
    for index, ax in enumerate(axes):
        own = windows["channel"] == index
        ax.plot(middles[own], result.window_errors[own], ".", markersize=3)
        ax.set(ylabel="relative error", ylim=(0, None))
        ax.set_title(channel_name(names, index), loc="left", fontsize="medium")
    axes[-1].set_xlabel(time.label)
    return figure


def image(x: Any, result: ProductDecomposition) -> Figure:
    """Draw a gray or color image, its reconstruction and their difference."""
    original, fitted = (
        np.moveaxis(to_numpy(each).real.astype(float), result.axes, (0, 1))
        for each in (x, result.reconstruct())
    )
    low, span = original.min(), np.ptp(original) or 1
    pictures = {
        "image": (original - low) / span,
        "reconstruction": (fitted - low) / span,
        "difference (gray is none)": 0.5 + (original - fitted) / span,
    }
    figure = new_figure(12, 4.4)
    for ax, (title, values) in zip(figure.subplots(1, 3), pictures.items(), strict=True):
        values = values.reshape(*values.shape[:2], -1).clip(0, 1)
        is_color = values.shape[-1] in (3, 4)
        ax.imshow(values[..., :3] if is_color else values[..., 0], "gray", vmin=0, vmax=1)
        ax.set(title=title, xticks=(), yticks=())
    return figure


def _count_channels(result: Decomposition | Recording) -> int:
    return math.prod(result.shape) // result.n_samples


def _first_channels(result: Signals, most: int) -> Signals:
    """Cut a result down to ``(channels, samples)`` of its first channels, which alone are drawn."""
    count = min(most, _count_channels(result))
    shape = (count, result.n_samples)
    if isinstance(result, Recording):
        rows = np.flatnonzero(result.windows["channel"] < count)
        return replace(
            result,
            shape=shape,
            axis=1,
            stretches=result.stretches[result.stretches[:, 0] < count],
            channel_errors=result.channel_errors[:count],
            centered_errors=result.centered_errors[:count],
            _batch=_first_channels(result._batch, len(rows)),
        )
    assert isinstance(result, Decomposition)
    whole = result.expansion
    if result.shared_poles:
        by_channel = "weights", "offsets", "errors", "centered_errors", "noise_levels"
        part = whole._replace(**{name: getattr(whole, name)[:, :count] for name in by_channel})
    else:
        part = whole.take(np.arange(count))
    return replace(result, expansion=part, shape=shape, axis=1)


def _excerpt(result: Decomposition | Recording) -> dict[str, Any]:
    if not isinstance(result, Recording):
        return {}
    return {"stop": result.windows["stop"][:2].max() / result.sampling_rate}
