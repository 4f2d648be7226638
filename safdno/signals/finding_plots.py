"""Pictures of a separation and of resonances. The keywords are those of `plots`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hardy.arrays import as_float_array
from safdno.signals.drawing import (
    as_channels,
    channel_name,
    draw_line,
    heading,
    panels,
    time_axis,
)
from safdno.signals.signal import TimeAxis
from safdno_io.figures import new_figure
from tm import Resonances, Separation

_MOST_CHANNELS, _MOST_PARTS = 3, 8
_POINTS = 3000  # along a track
_DECIBELS = 40


def oscillations(
    x: Any, result: Separation, *, names: Sequence[str] = (), time: TimeAxis | None = None
) -> Figure:
    """Draw the signal and its trend, the strongest components with envelopes, and the rest."""
    time, signals = time or time_axis(result.sampling_rate), as_channels(x, result.axis)
    n_shown, n_parts = min(len(signals), _MOST_CHANNELS), min(len(result), _MOST_PARTS)
    figure = new_figure(6 + 4 * n_shown, 1.2 + 0.95 * (n_parts + 2))
    figure.suptitle(heading("Oscillations", n_shown, len(signals)))
    grid = figure.subplots(n_parts + 2, n_shown, sharex=True, squeeze=False)
    for index, (top, *middle, bottom) in enumerate(grid.T):
        own = result.take([index])
        parts, envelopes, trend = own.components()[0], own.amplitude()[0], own.trend()[0]
        shown = np.sort(np.argsort(-envelopes.sum(axis=1))[:n_parts])
        draw_line(top, signals[index], time, color="0.6", linewidth=0.7)
        draw_line(top, trend, time, color="C1")
        top.set(title=channel_name(names, index), ylabel="signal,\ntrend")
        for ax, k in zip(middle, shown, strict=False):
            draw_line(ax, parts[k], time, linewidth=0.6)
            draw_line(ax, envelopes[k], time, color="C3", linewidth=1)
            ax.set_ylabel(f"part {k + 1}")
        for ax in middle[len(shown) :]:
            ax.set_axis_off()
        rest = signals[index] - trend - parts[shown].sum(axis=0)
        draw_line(bottom, rest, time, color="0.6", linewidth=0.6)
        bottom.set(xlabel=time.label, ylabel="the rest")
    for ax in grid.flat:
        ax.yaxis.set_major_locator(MaxNLocator(3))
    figure.align_ylabels()
    return figure


def tracks(
    result: Separation, *, names: Sequence[str] = (), time: TimeAxis | None = None
) -> Figure:
    """Draw each component's frequency against time, colored by its amplitude."""
    time, n_channels = time or time_axis(result.sampling_rate), np.size(result.centered_error)
    figure, axes = panels(n_channels, "Time and frequency", row_height=3.2, most=_MOST_CHANNELS)
    samples = np.unique(np.linspace(0, result.n_samples - 1, _POINTS).astype(int))
    times = time.times(samples)
    for index, ax in enumerate(axes):
        own = result.take([index])
        amplitudes = own.amplitude()[0][:, samples]
        frequencies = own.instantaneous_frequency()[0][:, samples] * (time.rate / own.sampling_rate)
        points = np.stack(np.broadcast_arrays(times, frequencies), axis=-1)
        sizes = np.minimum(amplitudes[:, 1:], amplitudes[:, :-1])
        segments = np.stack([points[:, :-1], points[:, 1:]], axis=2)[sizes > 0]
        decibels = 20 * np.log10(sizes[sizes > 0] / amplitudes.max(initial=0))
        lines = LineCollection(list(segments), array=decibels, cmap="viridis_r", capstyle="round")
        lines.set(clim=(-_DECIBELS, 0), linewidth=1.8)
        ax.add_collection(lines)
        for k, (amplitude, frequency) in enumerate(zip(amplitudes, frequencies, strict=True)):
            if amplitude.any():
                last = np.flatnonzero(amplitude)[-1]
                place = times[last], frequency[last]
                ax.annotate(str(k + 1), place, (3, 0), textcoords="offset points", va="center")
        ax.autoscale()
        ax.set(xlim=(times[0], times[-1]), ylabel=time.frequency_unit)
        if frequencies.min(initial=0) >= 0:
            ax.set_ylim(0, 1.05 * ax.get_ylim()[1] if len(segments) else time.rate / 2)
        ax.set_title(channel_name(names, index), loc="left", fontsize="medium")
    axes[-1].set_xlabel(time.label)
    figure.colorbar(lines, ax=axes, label="amplitude (dB)", shrink=0.8)
    return figure


def resonances(
    x: Any, result: Resonances, *, names: Sequence[str] = (), time: TimeAxis | None = None
) -> Figure:
    """Draw each channel and its spectrum, with the fit and what it leaves."""
    time = time or time_axis(result.sampling_rate)
    signals = as_channels(as_float_array(x), result.axis)
    fits, trends = (
        as_channels(each, result.axis) for each in (result.reconstruct(), result.trend())
    )
    n_shown = min(len(signals), _MOST_CHANNELS)
    figure = new_figure(12, 1.4 + 2.6 * n_shown)
    figure.suptitle(heading("Resonances", n_shown, len(signals)))
    grid = figure.subplots(n_shown, 2, sharex="col", squeeze=False)
    first = slice(result.start, result.stretches[0].stop)  # several taps would comb the spectra
    marks = result.frequency * (time.rate / result.sampling_rate)
    for index, (in_time, in_frequency) in enumerate(grid):
        signal, fit, trend = signals[index], fits[index], trends[index]
        draw_line(in_time, signal, time, color="0.65", linewidth=1.6)
        draw_line(in_time, fit, time, color="C3", linewidth=0.7)
        in_time.set_title(channel_name(names, index), loc="left", fontsize="medium")
        signal = np.where(np.isnan(signal), fit, signal)
        _draw_spectra(in_frequency, (signal - trend)[first], (fit - trend)[first], time)
        top = in_frequency.get_xaxis_transform()
        in_frequency.plot(
            marks, np.ones_like(marks), "kv", transform=top, clip_on=False, markersize=5
        )
        in_frequency.set_ylabel("amplitude")
    if len(marks):  # the band that holds the resonances, and half as much again
        low, high = grid[0, 1].get_xlim()
        reach = 1.5 * abs(marks).max() + 8 * time.rate / signals.shape[1]
        grid[0, 1].set_xlim(max(low, -reach), min(high, reach))
    grid[-1, 0].set_xlabel(time.label)
    grid[-1, 1].set_xlabel(time.frequency_unit)
    figure.legend(*grid[0, 1].get_legend_handles_labels(), loc="outside lower right", ncols=3)
    return figure


def _draw_spectra(ax: Axes, signal: np.ndarray, fit: np.ndarray, time: TimeAxis) -> None:
    """Draw the spectra of a signal, of its fit and of their difference, down to below the noise."""
    size, series = 2 * len(signal), [signal, signal - fit, fit]
    if np.iscomplexobj(signal):
        spectra, lowest = np.fft.fftshift(np.fft.fft(series, size), axes=1), -time.rate / 2
    else:
        spectra, lowest = 2 * np.fft.rfft(series, size), 0
    sizes = abs(spectra) / len(signal)
    top = 2 * sizes.max() or 1
    bottom = max(np.median(sizes[1]) / 20, 1e-6 * top)
    styles = [("signal", "0.65", 1.8), ("left over", "C0", 0.5), ("fit", "C3", 0.8)]
    for values, (name, color, width) in zip(np.maximum(sizes, bottom / 2), styles, strict=True):
        axis = TimeAxis(size / time.rate, start=lowest)
        draw_line(ax, values, axis, label=name, color=color, linewidth=width)
    ax.set(yscale="log", ylim=(bottom, top))
