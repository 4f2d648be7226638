"""Choosing what to show of one sample, and where its points lie."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import torch

from nn.data import Dataset
from nn.data.grids import GridAxis
from nn.data.task import variable_of
from nn.training import Evaluation, predict_batches
from nn.training.feedback import with_step_axis

_MOST_CHANNELS = 4
_MOST_POINTS = 512  # on an axis of a map; the picture has fewer pixels than that


@dataclasses.dataclass(frozen=True, eq=False)
class Places:
    """Where the values of a line or a plane lie: on axes, on a curved mesh, or scattered."""

    coordinates: Sequence[np.ndarray]
    labels: Sequence[str]  # empty for an axis that only counts its points
    are_scattered: bool = False

    @property
    def is_curved(self) -> bool:
        """Whether each coordinate is a field."""
        return self.coordinates[0].ndim == 2


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """One row of a picture: a channel of one sample at one step."""

    title: str
    input_name: str
    output_name: str
    given: np.ndarray
    target: np.ndarray
    prediction: np.ndarray
    input_places: Places
    output_places: Places


def ranked_items(evaluation: Evaluation) -> tuple[int, int]:
    """Return the indices of the median and of the worst item."""
    order = np.argsort(evaluation.by_sample)
    return int(order[len(order) // 2]), int(order[-1])


def sample_views(
    model: torch.nn.Module, dataset: Dataset, item: int, title: str, *, detailed: bool = False
) -> list[View]:
    """Show an item's last step; if `detailed`, earlier steps and further channels too."""
    task, domain = dataset.task, dataset.domain
    [batch] = dataset.load([[item]])
    [pair] = predict_batches(model, dataset, items=[item])
    given = _on_plane(batch.x[0].numpy(force=True), task.n_dims)
    prediction, target = (
        _on_plane(with_step_axis(each, task)[0].numpy(force=True), len(dataset.output_shape))
        for each in pair
        if each is not None
    )
    input_places, output_places = _on_axes(domain.axes), _on_axes(domain.output_axes or domain.axes)
    first_input = 0
    if batch.points is not None:
        coordinates = list(batch.points[0].numpy(force=True).T[:2])
        output_places = Places(coordinates, input_places.labels, are_scattered=True)
        input_places = _on_axes(domain.axes, in_unit_domain=True)
    elif not domain.output_axes and _is_mesh(given[:2]):
        input_places = output_places = Places(list(given[:2]), task.input_names[:2])
        first_input = min(2, len(given) - 1)
    elif not domain.output_axes and (mesh := _file_mesh(dataset)):
        input_places = output_places = mesh
    last = len(target) - 1
    # A deforming body gives its positions as the first two outputs; the rest are the fields.
    moves = _is_mesh(target[last, :2]) and task.out_channels > 2
    channels = (
        np.linspace(2 if moves else 0, task.out_channels - 1, _MOST_CHANNELS).astype(int).tolist()
    )
    picks = [(last, channels[0])]
    if detailed:
        picks = [(0, channels[0]), (last // 2, channels[0]), *((last, c) for c in channels)]
    views = []
    for step, channel in dict.fromkeys(picks):
        source = task.last_frame.start + channel if task.frames_in else first_input
        if moves:
            input_places = output_places = Places(list(target[step, :2]), task.output_names[:2])
        view = View(
            title=title + (f"\nstep {step + 1} of {last + 1}" if last else ""),
            input_name=_with_units(task.input_names[source], dataset),
            output_name=_with_units(task.output_names[channel], dataset),
            given=given[source],
            target=target[step, channel],
            prediction=prediction[step, channel],
            input_places=input_places,
            output_places=output_places,
        )
        views.append(view)
    return views


def _with_units(channel: str, dataset: Dataset) -> str:
    return _labelled(channel, dataset.domain.attributes.get(variable_of(channel), {}).get("units"))


def _labelled(name: str, units: str | None) -> str:
    return f"{name} ({units})" if units else name


def _on_axes(axes: Sequence[GridAxis], *, in_unit_domain: bool = False) -> Places:
    coordinates, labels = [], []
    for axis in axes[:2]:
        counted = np.linspace(0, 1, axis.size) if in_unit_domain else np.arange(axis.size)
        values = counted if axis.values is None else axis.line
        coordinates.append(values[:: _thinning(axis.size)] if len(axes) > 1 else values)
        labels.append(
            "" if axis.values is None else _labelled(axis.name, axis.attributes.get("units"))
        )
    return Places(coordinates, labels)


def _file_mesh(dataset: Dataset) -> Places | None:
    """Give the two coordinate fields that the file lists, if it lists two."""
    fields = {k: v for k, v in dataset.domain.mesh.items() if v.shape == dataset.grid_shape}
    if len(fields) != 2 or dataset.task.n_dims != 2:
        return None
    names = sorted(fields, key=lambda name: "lat" in name.lower() or name.lower().startswith("y"))
    mesh = _on_plane(np.stack([fields[name].values for name in names]), 2)
    return Places(list(mesh), [_labelled(name, fields[name].attrs.get("units")) for name in names])


def _thinning(size: int) -> int:
    return -(-size // _MOST_POINTS)


def _on_plane(values: np.ndarray, n_dims: int) -> np.ndarray:
    """Cut a volume through the middle of its last axis, and thin a very fine plane."""
    if n_dims == 1:
        return values
    plane = values[..., values.shape[-1] // 2] if n_dims == 3 else values
    rows, columns = map(_thinning, plane.shape[-2:])
    return plane[..., ::rows, ::columns]


def _is_mesh(fields: np.ndarray) -> bool:
    """Tell whether two fields are the coordinates of a mesh: next to none of its cells fold."""
    if fields.ndim != 3 or len(fields) != 2 or min(fields.shape[1:]) < 3:
        return False
    (xu, xv), (yu, yv) = (np.gradient(each.astype(float)) for each in fields)
    return bool(abs(np.sign(xu * yv - xv * yu).mean()) > 0.98)
