"""Pictures of inputs, targets, predictions and errors (the paper's Figs. 3 and 5 to 10)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from nn.experiments.plots.views import Places, View
from safdno_io.figures import label, new_figure

_SEAM = 0.25  # of a mesh's width: a cell as wide as this crosses the date line


def fields_figure(views: Sequence[View], *, one_error_scale: bool = False) -> Figure:
    """Draw one row for each view: input, target, prediction and error."""
    is_line = views[0].given.ndim == 1
    figure = new_figure(13, 2.7 * len(views))
    rows = figure.subplots(len(views), 3 if is_line else 4, squeeze=False)
    for axes, view in zip(rows, views, strict=True):
        reach = max(map(_largest_error, views if one_error_scale else [view]))
        (_draw_lines if is_line else _draw_maps)(axes, view, reach)
        side = "" if is_line else view.input_places.labels[1]
        axes[0].set_ylabel("\n".join(map(label, filter(None, [*view.title.split("\n"), side]))))
    for ax in rows[-1]:
        ax.set_xlabel(label(views[-1].input_places.labels[0]))
    return figure


def _draw_lines(axes: Sequence[Axes], view: View, reach: float) -> None:
    [x] = view.output_places.coordinates
    line, dashes = (".", "x") if view.output_places.are_scattered else ("-", "--")
    axes[0].plot(view.input_places.coordinates[0], view.given, color="0.3")
    axes[1].plot(x, view.target, line, color="0.3", label="target")
    axes[1].plot(x, view.prediction, dashes, color="C1", label="prediction")
    axes[1].legend(fontsize="small", loc="upper right")
    axes[2].plot(x, view.prediction - view.target, line, color="C3")
    axes[2].set_ylim(-1.05 * reach, 1.05 * reach)
    titles = (f"input: {view.input_name}", view.output_name, "prediction − target")
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(label(title), fontsize="medium")


def _draw_maps(axes: Sequence[Axes], view: View, reach: float) -> None:
    scale = {"vmin": np.nanmin(view.target), "vmax": np.nanmax(view.target)}
    signed = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    panels = {
        f"input: {view.input_name}": draw_map(
            axes[0], view.given, view.input_places, cmap="cividis"
        ),
        f"target: {view.output_name}": draw_map(axes[1], view.target, view.output_places, **scale),
        "prediction": draw_map(axes[2], view.prediction, view.output_places, **scale),
        "prediction − target": draw_map(
            axes[3], view.prediction - view.target, view.output_places, **signed
        ),
    }
    for ax, (title, image) in zip(axes, panels.items(), strict=True):
        ax.set_title(label(title), fontsize="medium")
        bar = ax.figure.colorbar(image, ax=ax).ax
        bar.locator_params(nbins=4)
        bar.ticklabel_format(axis="y", scilimits=(-3, 4))


def draw_map(ax: Axes, values: np.ndarray, places: Places, **style: Any) -> ScalarMappable:
    """Draw a field at its true coordinates; missing points stay gray."""
    x, y = places.coordinates
    ax.set_facecolor("0.8")
    ax.tick_params(labelsize="x-small")
    ax.locator_params(nbins=4)
    if not any(places.labels):
        ax.set(xticks=(), yticks=())
    if places.are_scattered:
        return ax.scatter(x, y, c=values, s=14, **style)
    # As pixels, or a PDF would hold a polygon for every cell.
    if not places.is_curved:
        is_square = max(np.ptp(x), np.ptp(y)) <= 4 * min(np.ptp(x), np.ptp(y))
        ax.set_aspect(1 if is_square else "auto")
        return ax.pcolormesh(x, y, values.T, shading="nearest", rasterized=True, **style)
    jumps = [abs(x - np.roll(x, shift, axis)) for axis in (0, 1) for shift in (1, -1)]
    for jump, edge in zip(jumps, (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]), strict=True):
        jump[edge] = 0
    is_cut = np.max(jumps, axis=0) > _SEAM * np.ptp(x) if min(x.shape) > 16 else False
    ax.set(xlim=_extent(x), ylim=_extent(y))
    shown = np.where(is_cut, np.nan, values)
    return ax.pcolormesh(x, y, shown, shading="gouraud", rasterized=True, **style)


def _largest_error(view: View) -> float:
    error = np.abs(view.prediction - view.target)
    return float(error[np.isfinite(error)].max(initial=0)) or 1.0


def _extent(positions: np.ndarray) -> tuple[float, float]:
    """Span the mesh, or only its dense part if it stretches out to a far field."""
    lowest, low, high, highest = np.quantile(positions, [0, 0.25, 0.75, 1])
    margin = 2 * (high - low) or highest - lowest
    return max(lowest, low - margin), min(highest, high + margin)
