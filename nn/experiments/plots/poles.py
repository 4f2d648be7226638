"""Pictures of a model's poles: in the disk, or over the field if every point has its own."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nn.diagnostics import point_poles
from nn.model.network import SAFDNO
from safdno_io.figures import draw_poles, label, new_figure

_MARKERS = "o^s"
_ARROWS = 22  # on each axis
_MOST_LAYERS = 4


def point_poles_figure(model: SAFDNO, x: torch.Tensor, channel: int, name: str) -> Figure:
    """Draw the way from each point to its poles, over one channel of the first input.

    There is a row for each layer with such poles, and a column for each group of channels. Of a
    volume, the middle slice is drawn.
    """
    ways = point_poles(model, x[:1])[0, -_MOST_LAYERS:].numpy(force=True)
    field = x[0, channel].numpy(force=True)
    lines = [axis.coordinates(torch.zeros(1)).numpy() for axis in model.axes_for(field.shape)]
    for dim in model.descending_dims:
        lines[dim - 2] = lines[dim - 2][::-1]
    if field.ndim == 3:
        middle = field.shape[2] // 2
        ways, field, lines = ways[:, :, :2, ..., middle], field[..., middle], lines[:2]
    figure = new_figure(3.3 * ways.shape[1], 3 * len(ways) + 0.4)
    panels = figure.subplots(*ways.shape[:2], squeeze=False, sharex=True, sharey=True)
    layers = model.config.moving_layers[-_MOST_LAYERS:]
    for (row, group), ax in np.ndenumerate(panels):
        (_draw_on_line if field.ndim == 1 else _draw_on_map)(ax, lines, field, ways[row, group])
        ax.set_title(f"layer {layers[row] + 1}, channel group {group + 1}", fontsize="medium")
    figure.supxlabel("position, as a share of the axis", fontsize="medium")
    if field.ndim == 1:
        figure.supylabel("way to the pole", color="C1", fontsize="medium")
    figure.suptitle(f"From each point to its pole, over {label(name)}", fontsize="medium")
    return figure


def _draw_on_line(ax: Axes, lines: list[np.ndarray], field: np.ndarray, way: np.ndarray) -> None:
    ax.plot(lines[0], way[0], color="C1")
    ax.axhline(0, color="C1", linewidth=0.5)
    ax.tick_params(axis="y", colors="C1")
    behind = ax.twinx()
    behind.plot(lines[0], field, color="0.3", linewidth=1)
    behind.set_yticks([])


def _draw_on_map(ax: Axes, lines: list[np.ndarray], field: np.ndarray, way: np.ndarray) -> None:
    ax.pcolormesh(*lines, field.T, shading="nearest", cmap="coolwarm", rasterized=True)
    rows, columns = (slice(None, None, -(-n // _ARROWS)) for n in field.shape)
    arrows = np.where(np.isnan(field), np.nan, way)[:, rows, columns].transpose(0, 2, 1)
    ax.quiver(lines[0][rows], lines[1][columns], *arrows, angles="xy", scale_units="xy", scale=1)
    ax.set_aspect(1)


def poles_figure(model: SAFDNO, x: torch.Tensor) -> Figure:
    """Draw each layer's poles in the disk (the paper's Figs. 2 and 4).

    Those of the first input are solid; the faint ones of the others show how far the poles adapt.
    """
    with torch.no_grad():
        found = model.layer_poles(x.to(next(model.parameters()).device))
    layers = [[poles.numpy(force=True) for poles in layer] for layer in found]
    n_columns = min(len(layers), 4)
    n_rows = -(-len(layers) // n_columns)
    figure = new_figure(3 * n_columns, 3 * n_rows + 0.5)
    for index, poles_by_axis in enumerate(layers):
        ax = figure.add_subplot(n_rows, n_columns, index + 1, title=f"layer {index + 1}")
        for axis, poles in enumerate(poles_by_axis):
            style = {"color": f"C{axis}", "marker": _MARKERS[axis]}
            draw_poles(ax, poles[1:], s=8, alpha=0.2, linewidths=0, **style)
            name = f"{'xyz'[axis]} axis" if index == 0 else None
            draw_poles(
                ax,
                poles[0],
                edgecolors="white",
                linewidths=0.4,
                s=26,
                label=name,
                **style,
            )
    if model.config.poles == "zero":
        figure.suptitle("These poles stay at the origin: the Fourier basis", fontsize="medium")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
