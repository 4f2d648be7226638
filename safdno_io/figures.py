"""Drawing that the pictures of signals and of trained models have in common."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from safdno_io.outputs import atomic_write
from safdno_io.text import printable


def new_figure(width: float, height: float) -> Figure:
    """Make a figure, sized in inches, that needs no display and no global state."""
    return Figure(figsize=(width, height), layout="constrained", dpi=120)


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` whole or not at all."""
    with atomic_write(path) as temporary, warnings.catch_warnings():
        # A letter that no font has is drawn as a box; the tables beside the picture have it.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        # Beside square maps, the layout can push a label over the edge.
        figure.savefig(temporary, bbox_inches="tight")


def label(text: object) -> str:
    """Escape a user's text, which matplotlib would read as mathematics between dollar signs."""
    return printable(text).replace("$", r"\$")


def draw_poles(ax: Axes, poles: np.ndarray, **style: Any) -> PathCollection:
    """Scatter `poles` in the unit disk; `style` goes to `Axes.scatter`."""
    if not ax.patches:
        ax.add_patch(Circle((0, 0), 1, fill=False, color="0.3", linewidth=1))
        ax.add_patch(Circle((0, 0), 0.5, fill=False, color="0.85", linewidth=0.6, zorder=0))
        ax.axhline(0, color="0.85", linewidth=0.6, zorder=0)
        ax.axvline(0, color="0.85", linewidth=0.6, zorder=0)
        ax.set(xlim=(-1.08, 1.08), ylim=(-1.08, 1.08), xticks=(-1, 0, 1), yticks=(-1, 0, 1))
        ax.set_aspect("equal")
    points = np.ravel(poles)
    defaults: dict[str, Any] = {"s": 18}
    return ax.scatter(points.real, points.imag, **(defaults | style))
