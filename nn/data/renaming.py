"""Applying the description of a model's training data to a file that was saved in another way."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

from nn.data.coordinates import named_vectors
from nn.data.description import DataDescription
from nn.data.layouts import recognize
from nn.data.sources import Part
from nn.data.task import Task
from nn.data.variables import GRID_ROLES, Axis, Variable
from safdno_io.arrays import StoredArray
from safdno_io.containers import Container

Subset = Literal["train", "test", "validation"]

_TEST_WORDS, _VALIDATION_WORDS = ("test", "testing"), ("validation", "valid", "val")


def fitted_to(
    part: Part,
    description: DataDescription,
    task: Task,
    *,
    subset: Subset,
    inputs_only: bool,
) -> DataDescription:
    """Give the variables the names and the order of axes that they have in `part`.

    For the `subset` "test", a name such as ``x_train`` gives way to ``x_test`` if both are there.
    """
    variables = [Variable.parse(text) for text in description.inputs + description.targets]
    n_inputs = len(description.inputs)
    n_read = n_inputs if inputs_only and task.kind != "trajectory" else len(variables)
    names = [_counterpart(part, variable.name, subset) for variable in variables]
    found = [key for key in map(part.find, names) if key]
    # Training arrays that were called x and y are not the coordinates of those names.
    if all(part.arrays[key].dims == (key,) for key in found):
        layout, fields = recognize(part), part.fields() or list(part.arrays)
        if len(fields) == n_read == 1:
            names[0] = fields[0]
        elif (len(layout.inputs), len(layout.targets)) == (n_inputs, len(variables) - n_inputs):
            names = [*layout.inputs, *layout.targets]
    texts = []
    for variable, name in zip(variables, names, strict=True):
        axes = variable.axes
        if axes is not None and part.find(name) and not part[name].dims:
            axes = _with_channels_placed(axes, part[name], task.n_channels_of(variable.name))
            if description.coordinates:
                axes = _in_order_of_vectors(axes, part[name], part.home_of(name))
        texts.append(str(Variable(name, axes)))
    return description.replace({"inputs": texts[:n_inputs], "targets": texts[n_inputs:]})


def without_absent_points(
    part: Part, description: DataDescription, *, inputs_only: bool
) -> DataDescription:
    """Forget the training data's sensors if `part` has none; its targets then lie on a grid."""
    if all(part.find(Variable.parse(text).name) for text in description.points):
        return description
    if inputs_only:
        return description.replace({"points": ()})
    names = [Variable.parse(text).name for text in description.targets]
    return description.replace({"points": (), "targets": names})


def _counterpart(part: Part, name: str, subset: Subset) -> str:
    if "train" not in name.casefold() or (subset == "train" and part.find(name)):
        return name
    pattern = name.casefold().replace("training", "train")
    words = (
        _VALIDATION_WORDS + _TEST_WORDS
        if subset == "validation"
        else _TEST_WORDS + _VALIDATION_WORDS
    )
    keys = (part.find(pattern.replace("train", word)) for word in words)
    return next(filter(None, keys), name)


def _with_channels_placed(
    axes: tuple[Axis, ...], array: StoredArray, n_channels: int
) -> tuple[Axis, ...]:
    """Move the channel axis of a plain field to where the array has that many entries."""
    others = tuple(axis for axis in axes if axis != Axis("channel"))
    is_plain = [str(axis) for axis in others] == ["sample", *GRID_ROLES[: len(others) - 1]]
    if not is_plain:
        return axes
    first = (others[0], Axis("channel"), *others[1:])
    choices = [axes, others, first, (*others, Axis("channel"))]
    fitting = [each for each in choices if len(each) == len(array.shape)]
    counted = [each for each in fitting if _count_channels(each, array.shape) == n_channels]
    return [*counted, *fitting, axes][0]


def _in_order_of_vectors(
    axes: tuple[Axis, ...], array: StoredArray, home: Container
) -> tuple[Axis, ...]:
    """Exchange axes where only that gives them the lengths of the file's ``t``, ``x`` and so on."""
    lengths = {role: vector.size for role, vector in named_vectors(home).items()}
    places = [place for place, axis in enumerate(axes) if axis.role in lengths]
    if len(axes) != len(array.shape):
        return axes
    fitting = [
        dict(zip(places, order, strict=True))
        for order in itertools.permutations(axes[place] for place in places)
        if [lengths[axis.role] for axis in order] == [array.shape[place] for place in places]
    ]
    moved = fitting[0] if len(fitting) == 1 else {}
    return tuple(moved.get(place, axis) for place, axis in enumerate(axes))


def _count_channels(axes: Sequence[Axis], shape: tuple[int, ...]) -> int:
    return math.prod(n for axis, n in zip(axes, shape, strict=True) if axis.role == "channel")
