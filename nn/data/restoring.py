"""Putting predictions back into the layout of the user's own targets."""

import numpy as np
import torch

from nn.data.description import DataDescription
from nn.data.task import Task, variable_of
from nn.data.variables import GRID_ROLES, Variable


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
    leading = ["sample", "channel"] if task.kind == "field" else ["sample", "time", "channel"]
    variables = {variable.name: variable for variable in map(Variable.parse, description.targets)}
    owners = [variable_of(channel) for channel in task.output_names]
    arrays = {}
    for name in dict.fromkeys(owners):
        channels = [channel for channel, owner in enumerate(owners) if owner == name]
        array = values.take(channels, axis=len(leading) - 1)
        axes = variables[name].axes if name in variables else ()
        stored = list(dict.fromkeys(axis.role for axis in axes if isinstance(axis.pick, slice)))
        if "sample" not in stored:
            stored.insert(0, "sample")
        roles = leading + sorted(set(stored) & set(GRID_ROLES))
        if len(channels) == 1 and "channel" not in stored:
            array = array.squeeze(roles.index("channel"))
            roles.remove("channel")
        if array.ndim == len(roles) == len(stored):  # or else the file's axes cannot hold it
            array = array.transpose([roles.index(role) for role in stored])
        arrays[name] = array
    return arrays
