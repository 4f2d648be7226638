"""Pictures of inputs, targets, predictions and errors (the paper's Figs. 3 and 5 to 10)."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from hardy.arrays import to_numpy
from nn.data import Dataset
from nn.training import Evaluation, predict_batches
from nn.training.stepping import with_step_axis
from safdno_io.figures import label, new_figure

_MOST_CHANNELS = 4
_MOST_POINTS = 512  # on an axis of a map; the picture has fewer pixels than that


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """One row of a picture: a channel of one sample at one step, on a line or a plane."""

    title: str
    input_name: str
    output_name: str
    given: np.ndarray
    target: np.ndarray
    prediction: np.ndarray
    mesh: np.ndarray | None  # (2, *grid): where the points lie, if not on a regular grid


def ranked_items(evaluation: Evaluation) -> tuple[int, int]:
    """Return the indices of the median and of the worst item."""
    order = np.argsort(evaluation.by_sample)
    return int(order[len(order) // 2]), int(order[-1])


def sample_views(
    model: torch.nn.Module, dataset: Dataset, item: int, title: str, *, detailed: bool = False
) -> list[View]:
    """Show an item's last step; if `detailed`, earlier steps and further channels too."""
    task = dataset.task
    [(x, _)] = dataset.batches([torch.tensor([item])])
    [pair] = predict_batches(model, dataset, items=[item])
    given = _on_plane(to_numpy(x[0]), task.n_dims)
    prediction, target = (
        _on_plane(to_numpy(with_step_axis(each, task)[0]), task.n_dims)
        for each in pair
        if each is not None
    )
    last = len(target) - 1
    # A deforming body gives its positions as the first two outputs; the rest are the fields.
    moves = _is_mesh(target[last, :2]) and task.out_channels > 2
    channels = np.linspace(2 * moves, task.out_channels - 1, _MOST_CHANNELS).astype(int).tolist()
    picks = [(last, channels[0])]
    if detailed:
        picks = [(0, channels[0]), (last // 2, channels[0]), *((last, c) for c in channels)]
    views = []
    for step, channel in dict.fromkeys(picks):
        source = (task.frames_in - 1) * task.out_channels + channel if task.frames_in else 0
        mesh = target[step, :2] if moves else None
        if _is_mesh(given[:2]):
            mesh, source = given[:2], min(2, len(given) - 1)
        views.append(
            View(
                title + (f"\nstep {step + 1} of {last + 1}" if last else ""),
                task.input_names[source],
                task.output_names[channel],
                given[source],
                target[step, channel],
                prediction[step, channel],
                mesh,
            )
        )
    return views


def maps_figure(views: Sequence[View], *, one_error_scale: bool = False) -> Figure:
    """Draw one row for each view: input, target, prediction and error."""
    is_line = views[0].target.ndim == 1
    figure = new_figure(12, 2.6 * len(views))
    rows = figure.subplots(len(views), 3 if is_line else 4, squeeze=False)
    for axes, view in zip(rows, views, strict=True):
        reach = max(map(_largest_error, views if one_error_scale else [view]))
        (_draw_lines if is_line else _draw_maps)(axes, view, reach)
        axes[0].set_ylabel("\n".join(map(label, view.title.split("\n"))))
    return figure


def _draw_lines(axes: Sequence[Axes], view: View, reach: float) -> None:
    axes[0].plot(view.given, color="0.3")
    axes[1].plot(view.target, color="0.3", label="target")
    axes[1].plot(view.prediction, "--", color="C1", label="prediction")
    axes[1].legend(fontsize="small", loc="upper right")
    axes[2].plot(view.prediction - view.target, color="C3")
    axes[2].set_ylim(-1.05 * reach, 1.05 * reach)
    titles = (f"input: {view.input_name}", view.output_name, "prediction − target")
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(label(title), fontsize="medium")


def _draw_maps(axes: Sequence[Axes], view: View, reach: float) -> None:
    error = view.prediction - view.target
    scale = {"vmin": view.target.min(), "vmax": view.target.max()}
    panels = [
        (f"input: {view.input_name}", view.given, {"cmap": "cividis"}),
        (f"target: {view.output_name}", view.target, scale),
        ("prediction", view.prediction, scale),
        ("prediction − target", error, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}),
    ]
    image: ScalarMappable
    for ax, (title, values, style) in zip(axes, panels, strict=True):
        if view.mesh is None:
            image = ax.imshow(values.T, origin="lower", interpolation="nearest", **style)
            ax.set_aspect(1 if max(values.shape) <= 4 * min(values.shape) else "auto")
        else:
            image = ax.pcolormesh(*view.mesh, values, shading="gouraud", **style)
            ax.set(xlim=_extent(view.mesh[0]), ylim=_extent(view.mesh[1]))
        ax.set(xticks=(), yticks=())
        ax.set_title(label(title), fontsize="medium")
        bar = ax.figure.colorbar(image, ax=ax).ax
        bar.locator_params(nbins=4)
        bar.ticklabel_format(axis="y", scilimits=(-3, 4))


def _largest_error(view: View) -> float:
    error = np.abs(view.prediction - view.target)
    return float(error[np.isfinite(error)].max(initial=0)) or 1.0


def _on_plane(values: np.ndarray, n_dims: int) -> np.ndarray:
    """Cut a volume through the middle of its last axis, and thin a very fine plane."""
    if n_dims == 1:
        return values
    plane = values[..., values.shape[-1] // 2] if n_dims == 3 else values
    rows, columns = (-(-size // _MOST_POINTS) for size in plane.shape[-2:])
    return plane[..., ::rows, ::columns]


def _is_mesh(fields: np.ndarray) -> bool:
    """Tell whether two fields are the coordinates of a mesh: next to none of its cells fold."""
    if fields.ndim != 3 or len(fields) != 2 or min(fields.shape[1:]) < 3:
        return False
    (xu, xv), (yu, yv) = (np.gradient(each.astype(float)) for each in fields)
    return bool(abs(np.sign(xu * yv - xv * yu).mean()) > 0.98)


def _extent(positions: np.ndarray) -> tuple[float, float]:
    """Span the mesh, or only its dense part if it stretches out to a far field."""
    lowest, low, high, highest = np.quantile(positions, [0, 0.25, 0.75, 1])
    margin = 2 * (high - low) or highest - lowest
    return max(lowest, low - margin), min(highest, high + margin)
