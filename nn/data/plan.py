"""What will be read, worked out and checked from the shapes alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nn.data import limits
from nn.data.description import DataDescription, per_axis
from nn.data.formats.stored import Container
from nn.data.layouts import recognize
from nn.data.naming import choose_variables, infer_axes
from nn.data.selection import Selection
from nn.data.task import Task
from nn.data.variables import GRID_ROLES, Variable, positions

_DEFAULT_FRAMES_OUT = 4
_WINDOW_OPTIONS = ("frames_in", "frames_out", "window_step", "segment_frames")


@dataclass(frozen=True)
class Part:
    """The used arrays of one container: the inputs, then the targets."""

    selections: tuple[Selection, ...]

    def length(self, role: str) -> int:
        """Give the common length of an axis, which is 1 if no array has it."""
        shortest = 2 if role in GRID_ROLES else 1  # a grid axis of length 1 is repeated
        having = [s for s in self.selections if (s.length(role) or 0) >= shortest]
        if len({selection.length(role) for selection in having}) > 1:
            what = {"sample": "samples", "time": "frames"}.get(role, f"points along {role}")
            counts = ", ".join(f"{s.name!r} has {s.length(role)}" for s in having)
            shapes = ", ".join(str(selection.array.shape) for selection in having)
            raise ValueError(
                f"{self.name}: the counts of {what} differ: {counts}. The shapes are {shapes}."
            )
        return (having and having[0].length(role)) or 1

    def cut(self, role: str, part: slice) -> "Part":
        """Keep a part of an axis."""
        self.length(role)  # counts that differ could agree once they are cut
        return Part(tuple(selection.cut(role, part) for selection in self.selections))

    @property
    def name(self) -> str:
        """The container's name."""
        return self.selections[0].container.name


@dataclass(frozen=True)
class Plan:
    """The parts to read, and the task and complete description that they make."""

    parts: list[Part]
    n_inputs: int
    task: Task
    description: DataDescription
    grid_shape: tuple[int, ...]
    has_targets: bool


def make_plan(
    name: str,
    containers: Sequence[Container],
    description: DataDescription,
    *,
    samples: slice,
    inputs_only: bool,
) -> Plan:
    """Complete a description from the files, and refuse data that do not fit it."""
    first = containers[0]
    layout = recognize(first)
    inputs, targets = choose_variables(first, description, layout, inputs_only=inputs_only)
    given = description.to_dict()
    options = {key: value for key, value in layout.options.items() if key not in given}
    kind = _kind(first, targets, given.get("query_time", options.get("query_time")))
    read = targets if kind == "trajectory" or not inputs_only else []
    variables = infer_axes(containers, inputs, read)
    inputs, targets = variables[: len(inputs)], variables[len(inputs) :] or targets
    grid_roles = _grid_roles(first, inputs + targets)
    if kind != "trajectory":
        options = {key: value for key, value in options.items() if key not in _WINDOW_OPTIONS}
        _refuse_window_options(name, given, kind)
    description = replace(
        description,
        inputs=tuple(map(str, inputs)),
        targets=tuple(map(str, targets)),
        axes=None,
        **options,
    )
    parts = [_select(c, variables, len(inputs), grid_roles, description, kind) for c in containers]
    _check_alike(parts)
    if not description.segment_frames:
        parts = _pick_samples(name, parts, samples)
    if kind == "trajectory":
        description = _with_windows(parts, description, given, inputs_only=inputs_only)
        if inputs_only or not (description.window_step or description.segment_frames):
            n_used = (description.frames_in or 0) + (description.frames_out or 0) * (
                not inputs_only
            )
            parts = [part.cut("time", slice(n_used)) for part in parts]
    grid_shape = _grid_shape(parts[0], description, use_recorded=inputs_only)
    if kind == "query" and not inputs_only:
        description = replace(description, frames_out=_common_frames(parts))
    if kind != "trajectory" and not inputs_only and not _inputs_span_grid(parts[0], len(inputs)):
        description = replace(description, grid_shape=grid_shape)
    _check_limits(name, parts, grid_shape, description)
    task = _task(parts[0], len(inputs), kind, description)
    return Plan(parts, len(inputs), task, description, grid_shape, not inputs_only)


def _kind(container: Container, targets: list[Variable], is_query: bool | None) -> Any:
    timed = ["time" in target.roles for target in targets]
    if (any(timed) or is_query) and not all(timed):
        raise ValueError(
            f"{container.name}: the target {targets[timed.index(False)].name!r} has no time axis, "
            "which every target needs in a trajectory or with a query time."
        )
    return "query" if is_query else "trajectory" if any(timed) else "field"


def _refuse_window_options(name: str, given: dict[str, Any], kind: str) -> None:
    for option in _WINDOW_OPTIONS:
        if option in given and (kind, option) != ("query", "frames_out"):
            raise ValueError(
                f"{option} is for trajectories, but {name} is read as a {kind} task. Trajectories "
                "are targets with a time axis, as in --targets NAME:sample,time,x,y."
            )


def _grid_roles(container: Container, variables: list[Variable]) -> tuple[str, ...]:
    used = {role for variable in variables for role in variable.roles}
    if used.isdisjoint(GRID_ROLES):
        raise ValueError(f"{container.name}: no variable has a grid axis (x, y or z).")
    return tuple(role for role in GRID_ROLES if role in used)


def _select(
    container: Container,
    variables: list[Variable],
    n_inputs: int,
    grid_roles: tuple[str, ...],
    description: DataDescription,
    kind: str,
) -> Part:
    selections = []
    for place, variable in enumerate(variables):
        selection = Selection.of(container, variable, grid_roles, description.fill_missing)
        if place < n_inputs and "time" in selection.roles:
            if kind != "field":
                raise ValueError(
                    f"{container.name}: the input {variable.name!r} has a time axis, as the "
                    "targets do. List it among the targets to predict it too; or call that axis "
                    "sample, if each time is a separate example, or channel, to map all at once."
                )
            roles = tuple(role.replace("time", "channel") for role in selection.roles)
            frames = slice(None, None, description.time_stride)
            selection = replace(selection.cut("time", frames), roles=roles)
        selections.append(selection)
    part = Part(tuple(selections)).cut("time", slice(None, None, description.time_stride))
    strides = per_axis(description.stride, len(grid_roles), "stride")
    for role, stride in zip(grid_roles, strides, strict=True):
        part = part.cut(role, slice(None, None, stride))
    return part


def _check_alike(parts: list[Part]) -> None:
    for part in parts[1:]:
        for ours, theirs in zip(part.selections, parts[0].selections, strict=True):
            if ours.row_shape != theirs.row_shape or set(ours.roles) != set(theirs.roles):
                raise ValueError(
                    f"{ours.name!r} has the shape {ours.array.shape} in {part.name} but "
                    f"{theirs.array.shape} in {parts[0].name}; channels and grids must agree."
                )


def _pick_samples(name: str, parts: list[Part], samples: slice) -> list[Part]:
    counts = [part.length("sample") for part in parts]
    remaining = positions(samples, sum(counts), f"samples in {name}")
    picked, offset = [], 0
    for part, count in zip(parts, counts, strict=True):
        own = range(remaining.start, min(remaining.stop, offset + count), remaining.step)
        if own:
            picked.append(
                part.cut("sample", slice(own.start - offset, own.stop - offset, own.step))
            )
        remaining, offset = remaining[len(own) :], offset + count
    return picked


def _with_windows(
    parts: list[Part], description: DataDescription, given: dict[str, Any], *, inputs_only: bool
) -> DataDescription:
    shortest = min(parts, key=lambda part: part.length("time"))
    n_frames, segment = shortest.length("time"), description.segment_frames
    frames_in, frames_out = (
        description.frames_in or 1,
        description.frames_out or _DEFAULT_FRAMES_OUT,
    )
    if "frames_out" not in given:
        frames_out = max(min(frames_out, (segment or n_frames) - frames_in), 1)
    n_needed = frames_in if inputs_only else max(frames_in + frames_out, segment or 0)
    if segment and segment < frames_in + frames_out:
        raise ValueError(f"segment_frames is {segment}, less than frames_in plus frames_out.")
    if n_frames < n_needed:
        raise ValueError(
            f"{shortest.name} has {n_frames} frame(s) in use, but {n_needed} are needed "
            f"({frames_in} in, {0 if inputs_only else frames_out} out)."
        )
    step = frames_out if description.window_step is None else description.window_step
    return replace(description, frames_in=frames_in, frames_out=frames_out, window_step=step)


def _common_frames(parts: list[Part]) -> int:
    for part in parts:
        if part.length("time") != parts[0].length("time"):
            raise ValueError(
                f"{part.name} has {part.length('time')} frames and {parts[0].name} has "
                f"{parts[0].length('time')}; a query time needs the same frames in all."
            )
    return parts[0].length("time")


def _inputs_span_grid(part: Part, n_inputs: int) -> bool:
    inputs = Part(part.selections[:n_inputs])
    return all(inputs.length(role) > 1 for role in part.selections[0].grid_roles)


def _grid_shape(part: Part, description: DataDescription, *, use_recorded: bool) -> tuple[int, ...]:
    roles = part.selections[0].grid_roles
    for option in ("grid", "periodic"):
        per_axis(getattr(description, option), len(roles), option)
    recorded = per_axis((use_recorded and description.grid_shape) or 1, len(roles), "grid_shape")
    lengths = zip(map(part.length, roles), recorded, strict=True)
    shape = tuple(length if length > 1 else default for length, default in lengths)
    if min(shape) < 2:
        raise ValueError(
            f"{part.name}: the grid in use is {shape}, but each axis needs at least 2 points."
        )
    return shape


def _check_limits(
    name: str, parts: list[Part], grid_shape: tuple[int, ...], description: DataDescription
) -> None:
    selections = [selection for part in parts for selection in part.selections]
    n_points = math.prod(grid_shape)
    n_channels = sum(selection.row_shape[0] for selection in parts[0].selections)
    frames_in, frames_out = description.frames_in or 0, description.frames_out or 1
    n_fields = sum(selection.n_rows * selection.row_shape[0] for selection in selections)
    for what, size, limit in (
        ("samples", sum(part.length("sample") for part in parts), limits.MAX_SAMPLES),
        ("grid points", n_points, limits.MAX_GRID_POINTS),
        ("channels", n_channels * max(frames_in, 1), limits.MAX_CHANNELS),
        (
            "values per item",
            n_channels * (frames_in + frames_out) * n_points,
            limits.MAX_ITEM_VALUES,
        ),
        ("fields (samples by frames by channels)", n_fields, limits.MAX_FIELDS),
        ("bytes", 4 * sum(math.prod(s.shape) for s in selections), limits.MAX_DATA_BYTES),
    ):
        limits.check_limit(name, what, size, limit)


def _task(part: Part, n_inputs: int, kind: Any, description: DataDescription) -> Task:
    def channels(selections: Sequence[Selection]) -> tuple[str, ...]:
        return tuple(
            selection.name + f"[{channel}]" * (selection.row_shape[0] > 1)
            for selection in selections
            for channel in range(selection.row_shape[0])
        )

    outputs, frames_in = channels(part.selections[n_inputs:]), description.frames_in or 0
    past = tuple(f"{name}@{frame - frames_in}" for frame in range(frames_in) for name in outputs)
    return Task(
        kind=kind,
        n_dims=len(part.selections[0].grid_roles),
        input_names=past + channels(part.selections[:n_inputs]) + ("time",) * (kind == "query"),
        output_names=outputs,
        frames_in=frames_in,
        n_steps=description.frames_out or 1,
    )
