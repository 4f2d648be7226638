"""Putting predictions back into the layout of the user's own targets, and labelling them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from nn.data.dataset import Dataset
from nn.data.description import DataDescription
from nn.data.task import Task, variable_of
from nn.data.times import is_break
from nn.data.variables import GRID_ROLES, Variable, plain_name

if TYPE_CHECKING:
    import xarray as xr

SPREAD = "_spread"  # ends the name of a variable's standard deviation over several models


class Output(NamedTuple):
    """One target variable: its channels among the model's, and the role of each stored axis."""

    channels: list[int]
    roles: list[str]
    channel_name: str  # what its file calls the axis of channels


def target_arrays(
    prediction: torch.Tensor, task: Task, description: DataDescription
) -> dict[str, np.ndarray]:
    """Split a batch of predictions into the target variables, each with its stored axes.

    Samples come first if the targets had no axis for them. Several channel axes stay merged,
    and an axis from which one index was taken is left out.

    Examples
    --------
    >>> from nn.data import from_arrays
    >>> data = from_arrays(np.ones((5, 16, 16)), np.ones((5, 16, 16, 2)))
    >>> target_arrays(torch.zeros(5, 2, 16, 16), data.task, data.description)["y"].shape
    (5, 16, 16, 2)
    """
    values = prediction.numpy(force=True)
    leading = _leading_roles(task)
    arrays = {}
    for name, output in outputs_of(task, description, values.ndim - len(leading)).items():
        array = values.take(output.channels, axis=len(leading) - 1)
        roles = leading + sorted(set(output.roles) - set(leading))
        if "channel" not in output.roles:
            array = array.squeeze(roles.index("channel"))
            roles.remove("channel")
        arrays[name] = array.transpose([roles.index(role) for role in output.roles])
    return arrays


def outputs_of(task: Task, description: DataDescription, n_space: int) -> dict[str, Output]:
    """Lay out each target variable of a prediction that has `n_space` axes of space."""
    variables = {variable.name: variable for variable in map(Variable.parse, description.targets)}
    owners = [variable_of(channel) for channel in task.output_names]
    outputs = {}
    for name in dict.fromkeys(owners):
        channels = [channel for channel, owner in enumerate(owners) if owner == name]
        axes = variables[name].axes or () if name in variables else ()
        stored = list(dict.fromkeys(axis.role for axis in axes if isinstance(axis.part, slice)))
        stored = stored if "sample" in stored else ["sample", *stored]
        space = sorted(set(stored) & {*GRID_ROLES, "point"})
        if len(space) != n_space:
            space = list(GRID_ROLES[:n_space])
        needed = _leading_roles(task) + space
        if len(channels) == 1 and "channel" not in stored:
            needed.remove("channel")
        # The standard order serves if the file's axes cannot hold the prediction.
        roles = stored if set(stored) == set(needed) else needed
        names = [axis.name for axis in axes if axis.role == "channel" and not axis.pick]
        outputs[name] = Output(channels, roles, names[0] if len(names) == 1 else "channel")
    return outputs


def labelled(arrays: Mapping[str, np.ndarray], dataset: Dataset) -> "xr.Dataset":
    """Give `target_arrays` of all the items their dimensions, coordinates and units.

    Times stay numbers, as in a file; ``xarray.decode_cf`` turns them into dates.
    """
    import xarray as xr  # slow to import

    domain, task = dataset.domain, dataset.task
    axes = domain.output_axes or domain.axes
    outputs = outputs_of(task, dataset.description, len(axes))
    space = sorted(set(next(iter(outputs.values())).roles) & {*GRID_ROLES, "point"})
    dims = {role: axis.name for role, axis in zip(space, axes, strict=True)}
    dims |= {"sample": domain.sample_name or "sample", "time": domain.time.name}
    # A variable named as a dimension is, such as y, would be taken for its coordinate.
    dims = {role: f"{dim}_axis" if dim in arrays else dim for role, dim in dims.items()}
    result, spelling = xr.Dataset(), {plain_name(dim): dim for dim in domain.channels}
    for name, values in arrays.items():
        variable = name if name in outputs else name.removesuffix(SPREAD)
        channels, roles, channel_name = outputs[variable]
        channel_name = spelling.get(channel_name, channel_name)
        if result.sizes.get(channel_name, len(channels)) != len(channels):
            channel_name = f"{variable}_channel"
        own = [dims.get(role, channel_name) for role in roles]
        attributes = dict(domain.attributes.get(variable, {}))
        if name != variable:
            attributes.pop("standard_name", None)
            attributes["long_name"] = f"standard deviation of {variable} over the models"
        result[name] = xr.Variable(own, values, attributes)
    coordinates = {
        dims[role]: xr.Variable(dims[role], axis.values, axis.attributes)
        for role, axis in zip(space, axes, strict=True)
        if axis.values is not None
    }
    for dim, entries in domain.channels.items():
        if result.sizes.get(dim) == len(entries):
            coordinates[dim] = xr.Variable(dim, entries)
    stored_order = result[next(iter(arrays))].dims
    for name, each in domain.mesh.items():
        names = [axes[0].name] if domain.has_points else each.dims
        if all(result.sizes.get(dim) == size for dim, size in zip(names, each.shape, strict=True)):
            mesh = xr.Variable(names, each.values, each.attrs)
            coordinates[name] = mesh.transpose(*stored_order, missing_dims="ignore")
    if domain.has_points and not domain.mesh:  # each sample has its own
        for name, values in dataset.positions().items():
            coordinates[name] = xr.Variable((dims["sample"], axes[0].name), values)
    labels = dataset.labels_of_items()
    if domain.sample_attributes is not None or (labels != np.arange(len(labels))).any():
        labels = labels.astype(int) if (labels == labels.round()).all() else labels
        coordinates[dims["sample"]] = xr.Variable(dims["sample"], labels, domain.sample_attributes)
    if task.kind != "field":
        coordinates |= _times(dataset, dims["sample"])
    result = result.assign_coords({k: v for k, v in coordinates.items() if k not in arrays})
    if domain.sample_name is None and len(dataset) == 1:
        result = result.squeeze(dims["sample"], drop=True)
    return result


def _leading_roles(task: Task) -> list[str]:
    return ["sample", "channel"] if task.kind == "field" else ["sample", "time", "channel"]


def _times(dataset: Dataset, sample_dim: str) -> "dict[str, xr.Variable]":
    """Give the predicted times; if they differ between the samples, their lead too."""
    import xarray as xr

    time, task = dataset.domain.time, dataset.task
    if task.kind == "query":
        is_known = len(time.queried) == task.n_steps
        queried = time.queried if is_known else task.query_time(np.arange(task.n_steps))
        return {
            time.name: xr.Variable(time.name, list(queried), time.attributes if is_known else {})
        }
    lead_units = {"units": time.unit} if time.unit and time.step else {}
    lead = xr.Variable(time.name, (time.step or 1) * np.arange(1, task.n_steps + 1), lead_units)
    lead.attrs["long_name"] = "time after the last given frame"
    rows = []
    for item in range(len(dataset)):
        known = dataset.times_of(item)[task.frames_in - 1 :][: task.n_steps + 1]
        if not len(known):
            return {time.name: lead}
        follows = len(known) > task.n_steps and not is_break(np.diff(known), time.step or 1).any()
        rows.append(known[1:] if follows else time.after(known[0], task.n_steps))
    if all(np.array_equal(row, rows[0]) for row in rows):
        return {time.name: xr.Variable(time.name, rows[0], time.attributes)}
    valid = xr.Variable((sample_dim, time.name), np.array(rows), time.attributes)
    return {time.name: lead, f"valid_{time.name}": valid}
