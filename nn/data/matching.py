"""Applying the description of a model's training data to a file that was saved in another way."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from nn.data.description import DataDescription
from nn.data.formats.stored import Container
from nn.data.variables import GRID_ROLES, Variable

Subset = Literal["test", "validation"]

_VALIDATION_WORDS = ("validation", "valid", "val")
_WORDS = {"test": ("test", *_VALIDATION_WORDS), "validation": (*_VALIDATION_WORDS, "test")}


def held_out(
    description: DataDescription, container: Container, subset: Subset, *, only_absent: bool
) -> DataDescription:
    """Replace names such as ``x_train`` by their counterparts in the file, such as ``x_test``."""

    def renamed(variable: Variable) -> str:
        name = variable.name.casefold()
        if "train" not in name or (only_absent and container.find(variable.name)):
            return str(variable)
        others = (
            name.replace("training", "train").replace("train", word) for word in _WORDS[subset]
        )
        key = next(filter(None, map(container.find, others)), variable.name)
        return str(replace(variable, name=key))

    return _rewritten(description, renamed)


def loosened(
    description: DataDescription, container: Container, *, inputs_only: bool
) -> DataDescription:
    """Forget what a description says about its first file rather than about the problem."""
    skips_targets = inputs_only and not description.frames_in
    needed = description.inputs + description.targets * (not skips_targets)
    names = [Variable.parse(text).name for text in description.inputs + description.targets]
    new_names = {}
    if not any(map(container.find, names)):
        if not len(container.arrays) == len(needed) == 1:
            return replace(description, inputs=(), targets=())
        new_names[names[0]] = next(iter(container.arrays))

    def plain(variable: Variable) -> str:
        variable = replace(variable, name=new_names.get(variable.name, variable.name))
        words = (variable.axes_text or "").split(",")
        grid = [word for word in words if word not in ("sample", "channel")]
        is_plain = "sample" in words and grid == list(GRID_ROLES[: len(grid)])
        return variable.name if is_plain else str(variable)

    return _rewritten(description, plain)


def _rewritten(description: DataDescription, text_of: Callable[[Variable], str]) -> DataDescription:
    inputs, targets = (
        tuple(text_of(Variable.parse(text)) for text in side)
        for side in (description.inputs, description.targets)
    )
    return replace(description, inputs=inputs, targets=targets)
