"""Deciding which arrays are the inputs and the targets, and what their axes mean."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from nn.data.coordinates import (
    auxiliary_coordinates,
    named_vectors,
    role_of_dimension,
    scalar_time,
)
from nn.data.description import DataDescription
from nn.data.layouts import Layout
from nn.data.shapes import FEW, is_refinement, possible_grids, readings
from nn.data.sources import Part
from nn.data.variables import (
    GRID_ROLES,
    ROLE_OF,
    Axis,
    Variable,
    parse_axes,
    plain_name,
    repeats_a_role,
)
from safdno_io.arrays import StoredArray


@dataclass
class Inference:
    """Works out what a description leaves out, from the first of the `parts`."""

    parts: Sequence[Part]
    description: DataDescription
    layout: Layout
    may_lack: tuple[str, ...]  # see `Variable.axes_in`
    _axis_of_dim: dict[str, Axis] = field(default_factory=dict)

    def variables(self, *, inputs_only: bool) -> tuple[list[Variable], list[Variable]]:
        """Give the inputs and the targets. Targets that will not be read may lack their axes."""
        part, description, layout = self.parts[0], self.description, self.layout
        targets = self._labelled(description.targets or layout.targets)
        inputs = self._labelled(description.inputs)
        if not (inputs or targets):
            targets = self._only_trajectory()
        is_query = description.query_time or layout.options.get("query_time")
        is_trajectory = any("time" in target.roles for target in targets) and not is_query
        if not inputs and not (description.targets and is_trajectory):
            taken = {part.find(target.name) for target in targets}
            inputs = self._labelled([x for x in layout.inputs if part.find(x) not in taken])
        if inputs_only and not (inputs or targets) and len(part.fields()) == 1:
            inputs = self._labelled(part.fields())
        if not inputs and not is_trajectory and targets:
            targets = [self._as_trajectory(target) for target in targets]
        elif not (inputs or is_trajectory) or not (targets or inputs_only):
            raise ValueError(
                f"Cannot tell the inputs and targets of {part.name}, which holds "
                f"{part.listing()}. Name them with `inputs` and `targets`; trajectories need only "
                "targets, as NAME:sample,time,x,y."
            )
        if inputs_only and inputs and not is_trajectory:
            return self._by_shapes(inputs, [])[0], targets
        return self._by_shapes(inputs, targets)

    def points(self, targets: Sequence[Variable], grid_roles: Sequence[str]) -> list[Variable]:
        """Give the variables that hold the positions of targets with a point axis."""
        part, points = self.parts[0], self._labelled(self.description.points)
        if not any("point" in target.roles for target in targets):
            if points:
                raise ValueError("`points` needs targets with a point axis, as NAME:sample,point.")
            return []
        if not points:
            listed = auxiliary_coordinates(part, part[targets[0].name])
            names = {role_of_dimension(part, name, among=grid_roles): name for name in listed}
            points = self._labelled([names[role] for role in grid_roles if role in names])
        if not points:
            raise ValueError(
                f"{part.name}: name the variables that hold the positions of the points of "
                f"{targets[0].name!r} with `points`; it holds {part.listing()}."
            )
        lead = ["point"] if len(points) == len(grid_roles) else ["point", "channel"]

        def with_axes(variable: Variable) -> Variable:
            shape = part[variable.name].shape
            roles = ["point", "channel"] if shape[-1:] == (1,) else lead
            return variable.with_roles(["sample"] * (len(shape) - len(roles)) + roles)

        points = self._in_order_of_axes(points, grid_roles)
        return [with_axes(each) if each.axes is None else each for each in points]

    def _in_order_of_axes(self, points: list[Variable], roles: Sequence[str]) -> list[Variable]:
        """Sort positions such as lat and lon, if their names match the grid's dimensions."""
        part = self.parts[0]
        meaning_of = {
            axis.role: role_of_dimension(part, dim) for dim, axis in self._axis_of_dim.items()
        }
        meanings = [meaning_of.get(role) for role in roles]
        named = {role_of_dimension(part, each.name, among=GRID_ROLES): each for each in points}
        is_clear = len(named) == len(points) == len(roles) and named.keys() == set(meanings)
        return [named[meaning] for meaning in meanings] if is_clear else points

    def _labelled(self, texts: Sequence[str]) -> list[Variable]:
        """Name the axes that the description, the layout or the file's dimensions tell."""
        variables = [self._with_stated_axes(Variable.parse(text)) for text in texts]
        return [self._with_file_axes(variable) for variable in variables]

    def _with_stated_axes(self, variable: Variable) -> Variable:
        key = self.parts[0].find(variable.name)
        array = self.parts[0].arrays.get(key or "")
        if variable.axes is None and self.description.axes is not None:
            variable = replace(variable, axes=self._common_axes(array))
        elif variable.axes is None and key in self.layout.axes:
            variable = replace(variable, axes=parse_axes(self.layout.axes[key]))
        if array is None or variable.axes is None or len(array.dims) != len(variable.axes):
            return variable
        stored = variable.axes_in(array, self.may_lack)
        if sorted(axis.role for axis in stored) != sorted(variable.roles):
            return variable
        # With the file's names noted, a file that has another order can be matched by them.
        axes = [axis.called(dim) for axis, dim in zip(stored, array.dims, strict=True)]
        for axis, dim in zip(axes, array.dims, strict=True):
            self._axis_of_dim.setdefault(dim, replace(axis, pick=""))
        return replace(variable, axes=tuple(axes))

    def _common_axes(self, array: StoredArray | None) -> tuple[Axis, ...] | None:
        """Fit the axes that serve all variables to one that may lack some."""
        axes = parse_axes(self.description.axes or "")
        if array is None or len(array.shape) >= len(axes):
            return axes
        without_channels = tuple(axis for axis in axes if ROLE_OF[axis.label] != "channel")
        return without_channels if len(array.shape) == len(without_channels) else None

    def _with_file_axes(self, variable: Variable) -> Variable:
        part = self.parts[0]
        if variable.axes is not None or not part.find(variable.name):
            return variable
        array, home = part[variable.name], part.home_of(variable.name)
        roles = [
            self._axis_of_dim[dim].role
            if dim in self._axis_of_dim
            else role_of_dimension(home, dim)
            for dim in array.dims
        ]
        if not any(roles):
            return variable
        # Names such as x1 and x2 tell of space, but not of which axis.
        roles = [None if r in GRID_ROLES and roles.count(r) > 1 else r for r in roles]
        axes = []
        for dim, role in zip(array.dims, _completed(roles, array), strict=True):
            if role is None:
                return variable
            label = plain_name(dim) if ROLE_OF.get(plain_name(dim)) == role else role
            axes.append(Axis(label).called(dim))
        if repeats_a_role(axes):
            return variable
        self._axis_of_dim = dict(zip(array.dims, axes, strict=True)) | self._axis_of_dim
        return replace(variable, axes=tuple(axes))

    def _only_trajectory(self) -> list[Variable]:
        """Find the array that is known to have both time and space, if there is just one."""
        found = []
        for name, array in self.parts[0].arrays.items():
            if len(array.shape) > 1 and array.size not in array.shape and ":" not in name:
                [variable] = replace(self, _axis_of_dim={})._labelled([name])
                roles = set(self._with_time(variable).roles)
                if "time" in roles and roles & set(GRID_ROLES):
                    found.append(name)
        return [self._with_time(each) for each in self._labelled(found)] if len(found) == 1 else []

    def _as_trajectory(self, target: Variable) -> Variable:
        """Find the time axis of a target that has no inputs, and so must have one."""
        part = self.parts[0]
        array, timed = part[target.name], self._with_time(target)
        if "time" not in timed.roles:
            dims = f" and the dimensions {', '.join(array.dims)}" if array.dims else ""
            raise ValueError(
                f"{part.name}: the target {target.name!r} has the shape {array.shape}{dims}, with "
                "no axis that is known to be time. Name its axes, as NAME:sample,time,x,y, or "
                f"name `inputs` among {part.listing()}."
            )
        return timed

    def _with_time(self, variable: Variable) -> Variable:
        """Add the time axis that one time in each file, or a vector of times, implies."""
        part = self.parts[0]
        array, home = part[variable.name], part.home_of(variable.name)
        if variable.axes is not None:
            is_frame = len(self.parts) > 1 and scalar_time(home, array)
            if is_frame and "time" not in variable.roles:
                return replace(variable, axes=(Axis("time"), *variable.axes))
            return variable
        if self.description.axes is not None:  # a frame in each file lacks the time axis
            return replace(variable, axes=parse_axes(self.description.axes))
        lengths = {role: vector.size for role, vector in named_vectors(home).items()}
        roles = ["sample"] if len(array.shape) == len(lengths) + 1 else []
        fitting = [
            order
            for order in itertools.permutations(lengths)
            if tuple(lengths[role] for role in order) == array.shape[len(roles) :]
        ]
        if "time" not in lengths or len({order.index("time") for order in fitting}) != 1:
            return variable
        return variable.with_roles([*roles, *min(fitting)])

    def _by_shapes(
        self, inputs: list[Variable], targets: list[Variable]
    ) -> tuple[list[Variable], list[Variable]]:
        """Name by their shapes the axes that nothing else names."""
        part, variables = self.parts[0], inputs + targets
        shapes = {variable: part[variable.name].shape for variable in variables}
        unknown = [variable for variable in variables if variable.axes is None]
        if not unknown:
            return inputs, targets
        on_grid = [] if self.description.points else [t for t in targets if "point" not in t.roles]
        reference = max(on_grid or inputs, key=lambda variable: len(shapes[variable]))
        others = [shapes[v] for v in inputs + on_grid if v.axes is None and v != reference]
        lengths = self._lengths_of(reference, others)
        if lengths and reference.axes is None:
            stated = [self._lengths_of(v, []) or {} for v in inputs if v.axes is not None]
            if any(_disagree(lengths, each) for each in stated):
                lengths = None

        def named(variable: Variable) -> Variable:
            if variable.axes is not None:
                return variable
            is_input = variable in inputs
            if lengths is None:
                found = []
            elif self.description.points and not is_input:
                found = [["sample", *["channel"] * (len(shapes[variable]) - 2), "point"]]
            else:
                found = readings(shapes[variable], lengths, is_input=is_input)
            if len(found) != 1:
                raise self._unclear(shapes)
            return variable.with_roles(found[0])

        return list(map(named, inputs)), list(map(named, targets))

    def _lengths_of(
        self, reference: Variable, others: list[tuple[int, ...]]
    ) -> dict[str, int] | None:
        """Give the length of each axis of the variable that spans the grid, but for channels."""
        array = self.parts[0][reference.name]
        if reference.axes is not None:
            axes = zip(reference.axes_in(array, self.may_lack), array.shape, strict=True)
            return {axis.role: size for axis, size in axes if axis.role != "channel"}
        counts = {part[reference.name].shape[:1] for part in self.parts}
        is_batch = len(self.parts) == 1 or len(counts) > 1
        if not (is_batch or self.parts[0].is_group or len(array.shape) == 1):
            return None  # each file could as well be one sample
        lead = {"sample": array.shape[0]} if is_batch and array.shape else {}
        own, others = array.shape[len(lead) :], [shape[len(lead) :] for shape in others]
        grids = possible_grids(own, others)
        return lead | dict(zip(GRID_ROLES, grids[0], strict=False)) if len(grids) == 1 else None

    def _unclear(self, shapes: dict[Variable, tuple[int, ...]]) -> ValueError:
        listed = ", ".join(f"{variable.name!r} {shape}" for variable, shape in shapes.items())
        advice = " Leave out sample if each file is one sample." if len(self.parts) > 1 else ""
        return ValueError(
            f"{self.parts[0].name}: the layout of {listed} is ambiguous, or their grids differ. "
            "Name the axes in their stored order (sample, time, channel, x, y, z), as in "
            f'`axes="sample,x,y,channel"`, or for one variable as NAME:sample,channel,x,y.{advice}'
        )


def _completed(roles: list[str | None], array: StoredArray) -> list[str | None]:
    """Give a role to each dimension whose name tells none, where the others leave no doubt."""
    completed = list(roles)
    has_space = any(role in (*GRID_ROLES, "point") for role in roles)
    if roles[0] is None and "sample" not in roles and (has_space or "time" in roles):
        completed[0] = "sample" if "time" in roles or len(roles) > 2 else None
    free = [role for role in GRID_ROLES if role not in roles]
    is_on_grid = has_space or "time" in roles
    # By name, so that the order in which a file stores its axes changes nothing.
    for place in sorted(range(len(roles)), key=array.dims.__getitem__):
        if completed[place] is None and array.shape[place] <= FEW:
            completed[place] = "channel"
        elif completed[place] is None and (place or "sample" in roles) and is_on_grid and free:
            completed[place] = free.pop(0)
    return completed


def _disagree(guessed: dict[str, int], known: dict[str, int]) -> bool:
    """Tell a guessed grid that is not a known one, at any resolution."""
    shared = [role for role in GRID_ROLES if role in guessed and known.get(role, 1) > 1]
    first, second = (tuple(lengths[role] for role in shared) for lengths in (guessed, known))
    return first != second and not is_refinement(first, second)
