"""What will be read, worked out and checked from the shapes and coordinates alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hardy.arguments import per_axis
from nn.data import limits
from nn.data.description import DataDescription
from nn.data.domain import Domain
from nn.data.grids import GridAxis
from nn.data.inference import Inference
from nn.data.layouts import recognize
from nn.data.locating import check_alike, domain_of, time_axis_of, with_conventions
from nn.data.selection import Selection
from nn.data.simulations import (
    Simulation,
    Track,
    Use,
    aligned,
    joined_in_time,
    select,
    shares_of,
    with_forcing_from_start,
)
from nn.data.sources import Part
from nn.data.task import Kind, Task
from nn.data.variables import GRID_ROLES, Variable, positions

_DEFAULT_FRAMES_OUT = 4
_WINDOW_OPTIONS = ("frames_in", "frames_out", "window_step", "segment_frames")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is wanted of a source; for a trained model, with its task and its domain."""

    name: str
    description: DataDescription
    samples: slice
    inputs_only: bool
    task: Task | None = None
    domain: Domain | None = None


@dataclass(frozen=True)
class Plan:
    """The simulations to read, and the task, domain and complete description that they make."""

    simulations: list[Simulation]
    timelines: list[Simulation]  # the same, with the frames that will not be read
    sample_numbers: range
    task: Task
    domain: Domain
    description: DataDescription
    unused: tuple[str, ...]


def make_plan(parts: Sequence[Part], request: Request) -> Plan:
    """Complete a description from the files, and refuse data that do not fit it."""
    simulations, kind, description = _choose_arrays(parts, request)
    simulations, domain = _on_one_grid(simulations, parts, kind, description, request)
    description = with_conventions(description, domain.axes)
    if kind == "trajectory" and _are_pieces(simulations, request):
        simulations = joined_in_time(simulations)
    if simulations[0].used_as("forcing"):
        simulations = list(map(with_forcing_from_start, simulations))
    thinned = slice(None, None, description.time_stride)
    simulations = [each.cut_frames(thinned, "target", "forcing") for each in simulations]
    counts = [simulation.length("sample") for simulation in simulations]
    wanted = slice(None) if description.segment_frames else request.samples
    numbers = positions(wanted, sum(counts), f"samples in {request.name}")
    simulations = [
        simulations[n].cut("sample", own) for n, own in shares_of(numbers, counts).items()
    ]
    timelines, sees_next = simulations, False
    if kind == "trajectory":
        sees_next = _sees_next_forcing(simulations, request)
        description = _with_windows(simulations, description, request)
        simulations = [_used_frames(each, description, request, sees_next) for each in simulations]
    if kind == "query" and not request.inputs_only:
        description = replace(description, frames_out=_common_frames(simulations))
    if kind != "field" and simulations[0].used_as("target"):
        time = time_axis_of(simulations, is_even=kind == "trajectory")
        domain = replace(domain, time=time)
    shape = tuple(axis.size for axis in domain.axes)
    spans_grid = all(simulations[0].length(axis.role, "input") > 1 for axis in domain.axes)
    if kind != "trajectory" and not request.inputs_only and not spans_grid:
        description = replace(description, grid_shape=shape)
    _check_limits(request.name, simulations, shape, description)
    task = _task(simulations[0], kind, len(shape), description, sees_next)
    unused = _unused(parts[0], timelines[0])
    return Plan(simulations, timelines, numbers, task, domain, description, unused)


def _choose_arrays(
    parts: Sequence[Part], request: Request
) -> tuple[list[Simulation], Kind, DataDescription]:
    """Select the arrays of each part, and say what kind of task they make."""
    description, layout = request.description, recognize(parts[0])
    may_lack: tuple[str, ...] = ("time",) if len(parts) > 1 else ()
    if request.task is not None:
        needs_one_frame = request.inputs_only and request.task.frames_in == 1
        may_lack = ("time", "sample") if needs_one_frame else ("sample", "time")
    inference = Inference(parts, description, layout, may_lack)
    inputs, targets = inference.variables(inputs_only=request.inputs_only)
    given = description.to_dict()
    options = {key: value for key, value in layout.options.items() if key not in given}
    kind = _kind(parts[0], targets, given.get("query_time", options.get("query_time")))
    read = targets if kind == "trajectory" or not request.inputs_only else []
    roles = [role for role in GRID_ROLES if any(role in v.roles for v in inputs + targets)]
    points = inference.points(targets, roles) if read or description.points else []
    if points and kind == "trajectory":
        raise ValueError(
            f"{request.name}: a trajectory is fed back to the model, so it must lie on the grid. "
            "For frames at points, name `inputs` and pass `query_time=True`."
        )
    uses: list[tuple[Use, Variable]] = [("input", each) for each in inputs]
    uses += [("points", each) for each in points] + [("target", each) for each in read]
    simulations = [
        Simulation(
            part.name,
            tuple(Track(use, (select(part, v, description, layout, may_lack),)) for use, v in uses),
        )
        for part in parts
    ]
    if kind == "trajectory" and inputs and request.task is None and _are_snapshots(simulations):
        kind, targets = "field", [_without_time(target) for target in targets]
    simulations = [
        _with_input_times(each, inputs, kind, description) for each in aligned(simulations)
    ]
    if kind != "trajectory":
        options = {key: value for key, value in options.items() if key not in _WINDOW_OPTIONS}
        _refuse_window_options(request.name, given, kind)
    named = {"inputs": inputs, "targets": targets, "points": points}
    options |= {side: list(map(str, variables)) for side, variables in named.items()}
    return simulations, kind, description.replace({**options, "axes": None})


def _kind(part: Part, targets: list[Variable], is_query: bool | None) -> Kind:
    timed = ["time" in target.roles for target in targets]
    if (any(timed) or is_query) and not all(timed):
        raise ValueError(
            f"{part.name}: the target {targets[timed.index(False)].name!r} has no time axis, "
            "which every target needs in a trajectory or with a query time."
        )
    return "query" if is_query else "trajectory" if any(timed) else "field"


def _are_snapshots(simulations: Sequence[Simulation]) -> bool:
    """Tell a time axis of length one that is not a step of a trajectory over several files."""
    if any(each.length("time", "target") > 1 for each in simulations):
        return False
    has_times = simulations[0].used_as("target")[0].times is not None
    return not has_times or len(joined_in_time(aligned(simulations))) == len(simulations)


def _without_time(variable: Variable) -> Variable:
    axes = [replace(a, pick=a.pick or "0") if a.role == "time" else a for a in variable.axes or ()]
    return replace(variable, axes=tuple(axes))


def _with_input_times(
    simulation: Simulation, inputs: Sequence[Variable], kind: Kind, description: DataDescription
) -> Simulation:
    """Make an input with a time axis a forcing or, beside other targets, its frames channels."""
    tracks = list(simulation.tracks)
    for place, variable in enumerate(inputs):
        if "time" in variable.roles and kind == "trajectory":
            tracks[place] = replace(tracks[place], use="forcing")
        elif "time" in variable.roles:
            frames = tracks[place].first.cut("time", slice(None, None, description.time_stride))
            roles = tuple("channel" if role == "time" else role for role in frames.roles)
            tracks[place] = Track("input", (replace(frames, roles=roles),))
    return replace(simulation, tracks=tuple(tracks))


def _refuse_window_options(name: str, given: dict[str, object], kind: Kind) -> None:
    for option in _WINDOW_OPTIONS:
        if option in given and (kind, option) != ("query", "frames_out"):
            raise ValueError(
                f"`{option}` is for trajectories, but {name} is read as a {kind} task. "
                "Trajectories are targets with a time axis, as NAME:sample,time,x,y."
            )


def _on_one_grid(
    simulations: list[Simulation],
    parts: Sequence[Part],
    kind: Kind,
    description: DataDescription,
    request: Request,
) -> tuple[list[Simulation], Domain]:
    """Thin the grid, describe it, and check that every file has it."""
    fallback = _default_axes(simulations[0], description, request)
    roles = tuple(axis.role for axis in fallback)

    def on_grid(selection: Selection) -> Selection:
        if "point" in selection.roles:
            return selection
        for role, stride in zip(roles, strides, strict=True):
            selection = selection.cut(role, slice(None, None, stride))
        return replace(selection, grid_roles=roles)

    strides = per_axis("stride", description.stride, len(roles))
    simulations = [simulation.changed(on_grid) for simulation in simulations]
    domains = [
        domain_of(
            each,
            part,
            fallback,
            is_trajectory=kind == "trajectory",
            is_labelled=description.coordinates,
        )
        for each, part in zip(simulations, parts, strict=True)
    ]
    check_alike(simulations, domains)
    shape = tuple(axis.size for axis in domains[0].axes)
    if min(shape) < 2:
        raise ValueError(
            f"{parts[0].name}: the grid in use is {shape}, but each axis needs at least 2 points."
        )
    return simulations, domains[0]


def _default_axes(
    simulation: Simulation, description: DataDescription, request: Request
) -> list[GridAxis]:
    """List the grid's axes, as they are where no array spans them: an absent target's."""
    long = {r for t in simulation.tracks for r in GRID_ROLES if t.first.length(r) > 1}
    if request.inputs_only and not simulation.used_as("target"):
        long |= {role for text in description.targets for role in Variable.parse(text).roles}
    roles = [role for role in GRID_ROLES if role in long]
    if request.domain is not None and len(roles) > len(request.domain.axes):
        roles = [role for role in roles if any(axis.role == role for axis in request.domain.axes)]
    if not roles:
        raise ValueError(f"{simulation.name}: no variable has a grid axis (x, y or z).")
    wanted = description.grid_shape if request.inputs_only else None
    sizes = per_axis("grid_shape", wanted, len(roles))
    trained = {axis.role: axis for axis in request.domain.axes} if request.domain else {}
    conventions = per_axis("grid", description.grid or "left", len(roles))
    return [
        trained[role].resized(size or trained[role].size, convention)
        if role in trained and request.inputs_only
        else GridAxis(role, role, size or 1)
        for role, size, convention in zip(roles, sizes, conventions, strict=True)
    ]


def _are_pieces(simulations: Sequence[Simulation], request: Request) -> bool:
    """Tell files of which some are too short to be trajectories by themselves."""
    description = request.description
    needed = description.frames_in or 1
    if not request.inputs_only or simulations[0].used_as("forcing"):
        needed += description.frames_out or 1
    counts = [simulation.length("time", "target") for simulation in simulations]
    has_times = all(each.used_as("target")[0].times is not None for each in simulations)
    is_short = min(counts) <= (needed - 1) * description.time_stride
    return len(simulations) > 1 and is_short and (has_times or max(counts) == 1)


def _sees_next_forcing(simulations: Sequence[Simulation], request: Request) -> bool:
    """Tell a forcing with a value at every frame from one with a value for every step."""
    if request.task is not None or not simulations[0].used_as("forcing"):
        return request.task is not None and request.task.sees_next_forcing
    return simulations[0].length("time", "forcing") >= simulations[0].length("time", "target")


def _with_windows(
    simulations: list[Simulation], description: DataDescription, request: Request
) -> DataDescription:
    shortest = min(simulations, key=lambda simulation: simulation.length("time", "target"))
    n_frames, segment = shortest.length("time", "target"), description.segment_frames
    frames_in = description.frames_in or 1
    frames_out = description.frames_out or _DEFAULT_FRAMES_OUT
    if request.description.frames_out is None:
        frames_out = max(min(frames_out, (segment or n_frames) - frames_in), 1)
    if segment and segment < frames_in + frames_out and not request.inputs_only:
        raise ValueError(f"`segment_frames` is {segment}, less than `frames_in` plus `frames_out`.")
    n_needed = frames_in if request.inputs_only else max(frames_in + frames_out, segment or 0)
    if n_frames < n_needed:
        raise ValueError(
            f"{shortest.name} has {n_frames} frame(s) in use, but {n_needed} are needed "
            f"({frames_in} in, {0 if request.inputs_only else frames_out} out). Files are joined "
            "along time if they lie in one folder and their times follow each other."
        )
    step = frames_out if description.window_step is None else description.window_step
    return replace(description, frames_in=frames_in, frames_out=frames_out, window_step=step)


def _used_frames(
    simulation: Simulation, description: DataDescription, request: Request, sees_next: bool
) -> Simulation:
    """Leave out the frames that no item needs, and check that the forcing covers the rest."""
    frames_in = description.frames_in or 1
    n_frames = frames_in + (description.frames_out or 1)
    if not request.inputs_only and (description.window_step or description.segment_frames):
        n_frames = simulation.length("time", "target")
    n_forced = n_frames if sees_next else n_frames - 1
    for track in simulation.used_as("forcing"):
        if track.n_frames < n_forced:
            raise ValueError(
                f"{simulation.name}: the forcing {track.first.name!r} has {track.n_frames} "
                f"frame(s), but {n_forced} are needed for {n_frames - frames_in} step(s)."
            )
    n_read = frames_in if request.inputs_only else n_frames
    return simulation.cut_frames(slice(n_read), "target").cut_frames(slice(n_forced), "forcing")


def _common_frames(simulations: list[Simulation]) -> int:
    counts = [simulation.length("time", "target") for simulation in simulations]
    for simulation, count in zip(simulations, counts, strict=True):
        if count != counts[0]:
            raise ValueError(
                f"{simulation.name} has {count} frames and {simulations[0].name} has "
                f"{counts[0]}; a query time needs the same frames in all."
            )
    return counts[0]


def _check_limits(
    name: str, simulations: list[Simulation], grid: tuple[int, ...], description: DataDescription
) -> None:
    selections = [s for each in simulations for track in each.tracks for s in track.selections]
    n_channels = sum(track.first.row_shape[0] for track in simulations[0].tracks)
    frames_in, frames_out = description.frames_in or 0, description.frames_out or 1
    n_values = n_channels * (frames_in + frames_out) * math.prod(grid)
    n_fields = sum(selection.n_rows * selection.row_shape[0] for selection in selections)
    for what, size, limit in (
        ("samples", sum(each.length("sample") for each in simulations), limits.MAX_SAMPLES),
        ("grid points", math.prod(grid), limits.MAX_GRID_POINTS),
        ("channels", n_channels * max(frames_in, 1), limits.MAX_CHANNELS),
        ("values per item", n_values, limits.MAX_ITEM_VALUES),
        ("fields (samples by frames by channels)", n_fields, limits.MAX_FIELDS),
        ("bytes", 4 * sum(math.prod(s.shape) for s in selections), limits.MAX_DATA_BYTES),
    ):
        limits.check_limit(name, what, size, limit)


def _task(
    simulation: Simulation, kind: Kind, n_dims: int, description: DataDescription, sees_next: bool
) -> Task:
    def channels(use: Use) -> list[str]:
        names = []
        for track in simulation.used_as(use):
            name, count = track.first.name, track.first.row_shape[0]
            names += [f"{name}[{channel}]" for channel in range(count)] if count > 1 else [name]
        return names

    outputs, frames_in = channels("target"), description.frames_in or 0
    past = [f"{name}@{frame}" for frame in range(-frames_in, 0) for name in outputs]
    forced_frames = (-1, 0) if sees_next else (-1,)
    forcing = [f"{name}@{frame}" for frame in forced_frames for name in channels("forcing")]
    return Task(
        kind=kind,
        n_dims=n_dims,
        input_names=(*past, *channels("input"), *forcing, *(["time"] if kind == "query" else [])),
        output_names=tuple(outputs),
        frames_in=frames_in,
        n_steps=description.frames_out or 1,
        forcing_channels=len(forcing),
    )


def _unused(part: Part, simulation: Simulation) -> tuple[str, ...]:
    """Name the arrays that are neither read nor a coordinate of one that is."""
    used = set()
    for selection in (track.first for track in simulation.tracks):
        listed = str(selection.array.attributes.get("coordinates", "")).split()
        used |= {part.find(selection.name), *selection.array.dims, *listed}
        used |= {coordinate.encoding.get("source") for coordinate in selection.coordinates.values()}
    used |= {array.attributes.get("bounds") for array in part.arrays.values()}
    return tuple(name for name, array in part.arrays.items() if used.isdisjoint({name, array}))
