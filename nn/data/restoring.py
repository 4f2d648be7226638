"""Putting predictions back into the layout of the user's own targets."""

import itertools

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
    arrays, start = {}, 0
    for name, channels in itertools.groupby(task.output_names, variable_of):
        count = len(list(channels))
        array = values.take(range(start, start + count), axis=len(leading) - 1)
        start += count
        axes = variables[name].axes if name in variables else ()
        stored = list(dict.fromkeys(a.role for a in axes if isinstance(a.pick, slice)))
        grid = sorted(set(stored) & set(GRID_ROLES))
        if len(grid) < task.n_dims:
            grid = list(GRID_ROLES[: task.n_dims])
            stored = [role for role in leading + grid if role != "channel" or count > 1]
        roles = leading + grid
        if "channel" not in stored and count == 1:
            array = array.squeeze(roles.index("channel"))
            roles.remove("channel")
        wanted = [role for role in roles if role not in stored] + stored
        arrays[name] = array.transpose([roles.index(role) for role in wanted])
    return arrays
