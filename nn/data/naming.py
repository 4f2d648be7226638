"""Deciding which arrays are the inputs and the targets, and what their axes mean."""

from collections.abc import Sequence
from dataclasses import replace

from nn.data.description import DataDescription
from nn.data.formats.stored import Container
from nn.data.layouts import Layout
from nn.data.shapes import possible_grids, readings
from nn.data.variables import GRID_ROLES, Variable

_ROLE_OF_DIMENSION = {
    name: role
    for role, names in {
        "sample": "sample samples simulation sim run member realization trajectory batch case",
        "time": "time t valid_time frame",
        "channel": "channel channels component variable",
        "x": "x lon longitude",
        "y": "y lat latitude",
        "z": "z depth height level lev",
    }.items()
    for name in names.split()
}


def choose_variables(
    container: Container, description: DataDescription, layout: Layout, *, inputs_only: bool
) -> tuple[list[Variable], list[Variable]]:
    """Give the inputs and the targets, with the axes that the description or layout names."""

    def parsed(texts: Sequence[str]) -> list[Variable]:
        return [_with_known_axes(container, Variable.parse(t), description, layout) for t in texts]

    inputs, targets = parsed(description.inputs), parsed(description.targets or layout.targets)
    is_trajectory = any("time" in with_dimension_names(container, v).roles for v in targets)
    is_query = description.query_time or layout.options.get("query_time")
    if not inputs and not (description.targets and is_trajectory and not is_query):
        taken = {container.find(target.name) for target in targets}
        inputs = parsed([name for name in layout.inputs if container.find(name) not in taken])
    arrays = [name for name, array in container.arrays.items() if array.size > 1]
    if inputs_only and not (inputs or targets) and len(arrays) == 1:
        inputs = parsed(arrays)
    for variable in targets:
        if not (inputs_only or container.find(variable.name)):
            container[variable.name]  # raises the error that lists what is there
    if not (inputs or is_trajectory) or not (targets or inputs_only):
        raise ValueError(
            f"Cannot tell the inputs and targets of {container.name}, which holds "
            f"{container.listing()}. Name them, as in --inputs NAME --targets NAME, or for "
            "trajectories --targets NAME:sample,time,x,y."
        )
    return inputs, targets


def with_dimension_names(container: Container, variable: Variable) -> Variable:
    """Take axes that are still unknown from the file, if it names them all in a familiar way."""
    if variable.axes_text is not None or container.find(variable.name) is None:
        return variable
    dims = container[variable.name].dims
    roles = [_ROLE_OF_DIMENSION.get(dim.lower(), "") for dim in dims]
    if not (roles and all(roles) and len(set(roles)) == len(roles)):
        return variable
    return replace(variable, axes_text=",".join(roles))


def infer_axes(containers: Sequence[Container], variables: list[Variable]) -> list[Variable]:
    """Name by their shapes the axes that nothing else names. The last variable spans the grid."""
    container = containers[0]
    named = [with_dimension_names(container, variable) for variable in variables]
    unknown = [variable for variable in named if variable.axes_text is None]
    if not unknown:
        return variables
    shapes = {variable: container[variable.name].shape for variable in named}
    reference = named[-1]
    if reference.axes_text is None:
        lead = _leading_axes(containers, reference.name)
        others = [shapes[variable][len(lead or ()) :] for variable in unknown[:-1]]
        grids = [] if lead is None else possible_grids(shapes[reference][len(lead) :], others)
        roles = list(GRID_ROLES[: len(grids[0])]) if grids else []
    else:
        lead = ["sample"] * ("sample" in reference.roles)
        axes = reference.axes_for(shapes[reference], f"{container.name}: {reference.name!r}")
        sizes = zip(axes, shapes[reference], strict=True)
        grid = {axis.role: size for axis, size in sizes if axis.role in GRID_ROLES}
        grids, roles = [tuple(grid.values())], list(grid)

    inferred = {}
    for variable in unknown:
        shape = shapes[variable]
        found = readings(shape[len(lead or ()) :], grids[0], roles) if len(grids) == 1 else []
        if len(found) != 1:
            raise _unclear(containers, shapes)
        inferred[variable] = replace(
            variable, axes_text=",".join([*(lead or ()), *found[0]][: len(shape)])
        )
    return [inferred.get(variable, variable) for variable in variables]


def _with_known_axes(
    container: Container, variable: Variable, description: DataDescription, layout: Layout
) -> Variable:
    key = container.find(variable.name)
    if variable.axes_text is not None:
        return variable
    if description.axes is None:
        return replace(variable, axes_text=layout.axes.get(key or ""))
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
