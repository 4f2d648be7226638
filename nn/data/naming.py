"""Deciding which arrays are the inputs and the targets, and what their axes mean."""

import math
from collections.abc import Sequence
from dataclasses import replace

from nn.data.description import DataDescription
from nn.data.formats.stored import Container
from nn.data.layouts import Layout
from nn.data.shapes import possible_grids, readings
from nn.data.variables import GRID_ROLES, ROLE_OF, Variable


def choose_variables(
    container: Container, description: DataDescription, layout: Layout, *, inputs_only: bool
) -> tuple[list[Variable], list[Variable]]:
    """Give the inputs and the targets, with the axes that the description or layout names."""

    def parsed(texts: Sequence[str]) -> list[Variable]:
        return [_with_known_axes(container, Variable.parse(t), description, layout) for t in texts]

    inputs, targets = parsed(description.inputs), parsed(description.targets or layout.targets)
    if not (inputs or targets):
        targets = _only_trajectory(container, description, layout)
    is_trajectory = any("time" in v.roles for v in targets)
    is_query = description.query_time or layout.options.get("query_time")
    if not inputs and not (description.targets and is_trajectory and not is_query):
        taken = {container.find(target.name) for target in targets}
        inputs = parsed([name for name in layout.inputs if container.find(name) not in taken])
    arrays = [name for name, array in container.arrays.items() if array.size > 1]
    if inputs_only and not (inputs or targets) and len(arrays) == 1:
        inputs = parsed(arrays)
    if description.targets and not inputs_only:
        for variable in targets:
            container[variable.name]  # a wrong name is the likelier cause of what follows
    if not (inputs or is_trajectory) or not (targets or inputs_only):
        raise ValueError(
            f"Cannot tell the inputs and targets of {container.name}, which holds "
            f"{container.listing()}. Name them, as in --inputs NAME --targets NAME, or for "
            "trajectories --targets NAME:sample,time,x,y."
        )
    return inputs, targets


def infer_axes(
    containers: Sequence[Container], inputs: list[Variable], targets: list[Variable]
) -> list[Variable]:
    """Name by their shapes the axes that nothing else names; give the inputs, then the targets."""
    container, variables = containers[0], inputs + targets
    unknown = [variable for variable in variables if variable.axes_text is None]
    if not unknown:
        return variables
    shapes = {variable: container[variable.name].shape for variable in variables}
    reference = max(targets or inputs, key=lambda variable: len(shapes[variable]))
    if reference.axes_text is None:
        lead = _leading_axes(containers, reference.name)
        if lead is None:
            raise _unclear(containers, shapes)
        others = [shapes[variable][len(lead) :] for variable in unknown if variable != reference]
        grids = possible_grids(shapes[reference][len(lead) :], others)
        if len(grids) != 1:
            raise _unclear(containers, shapes)
        grid = dict(zip(GRID_ROLES, grids[0], strict=False))
    else:
        lead, array = ["sample"] * ("sample" in reference.roles), container[reference.name]
        axes = reference.axes_for(array.shape, array.dims, f"{container.name}: {reference.name!r}")
        sizes = zip(axes, array.shape, strict=True)
        grid = {axis.role: size for axis, size in sizes if axis.role in GRID_ROLES}

    def inferred(variable: Variable) -> Variable:
        shape = shapes[variable]
        found = [lead + roles for roles in readings(shape[len(lead) :], grid)]
        if math.prod(shape) == 1:
            found = [[]]
        elif lead and variable in inputs and shape == tuple(grid.values()):  # one for all samples
            could_count_samples = shape == shapes[reference][:1]
            found = [] if could_count_samples else [list(grid)]
        if len(found) != 1:
            raise _unclear(containers, shapes)
        return replace(variable, axes_text=",".join(found[0]))

    return [inferred(variable) if variable in unknown else variable for variable in variables]


def _only_trajectory(
    container: Container, description: DataDescription, layout: Layout
) -> list[Variable]:
    """Find the array that is known to have both time and space, if there is just one."""
    found = []
    for name, array in container.arrays.items():
        variable = _with_known_axes(container, Variable(name), description, layout)
        roles = variable.roles
        if len(roles) == len(array.shape) and "time" in roles and set(roles) & set(GRID_ROLES):
            found.append(variable)
    return found if len(found) == 1 else []


def _with_known_axes(
    container: Container, variable: Variable, description: DataDescription, layout: Layout
) -> Variable:
    key = container.find(variable.name)
    if variable.axes_text is not None:
        return variable
    if description.axes is None:
        dims = [dim.lower() for dim in container.arrays[key].dims] if key else []
        roles = {ROLE_OF[dim] for dim in dims if dim in ROLE_OF}
        from_file = ",".join(dims) if dims and len(roles) == len(dims) else None
        return replace(variable, axes_text=layout.axes.get(key or "", from_file))
    words = description.axes.split(",")
    # The common axes also serve a variable that has no channels, or is a single number.
    choices = [
        words,
        [word for word in words if "channel" not in word.lower()],
        [word for word in words if "sample" in word.lower()],
        [],
    ]
    rank = len(container.arrays[key].shape) if key else len(words)
    fitting = next((choice for choice in choices if len(choice) == rank), words)
    return replace(variable, axes_text=",".join(fitting))


def _leading_axes(containers: Sequence[Container], name: str) -> list[str] | None:
    """Say if the first axis counts samples; None if each file could as well be one sample."""
    if containers[0].is_group:
        return []
    lengths = {container[name].shape[:1] for container in containers}
    if len(containers) == 1 or len(lengths) > 1:
        return ["sample"]
    return [] if len(containers[0][name].shape) == 1 else None


def _unclear(
    containers: Sequence[Container], shapes: dict[Variable, tuple[int, ...]]
) -> ValueError:
    listed = ", ".join(f"{variable.name!r} {shape}" for variable, shape in shapes.items())
    advice = " Leave out sample if each file is one sample." * (len(containers) > 1)
    return ValueError(
        f"{containers[0].name}: the layout of {listed} is ambiguous, or their grids differ. Name "
        "the axes in their stored order (sample, time, channel, x, y, z), as in --axes "
        f"sample,x,y,channel, or for one variable --targets NAME:sample,channel,x,y.{advice}"
    )
