"""Working out the domain of a set of simulations, and refusing files that disagree on it."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hardy.arguments import per_axis
from nn.data.coordinates import auxiliary_coordinates, entries_along, labels_of
from nn.data.description import DataDescription
from nn.data.domain import Domain, are_same_entries
from nn.data.grids import IGNORE_ADVICE, GridAxis
from nn.data.selection import Selection
from nn.data.simulations import Simulation
from nn.data.sources import Part
from nn.data.times import TimeAxis, are_fixed_days, is_break, usual_step
from nn.data.variables import ROLE_OF, plain_name, position_names

if TYPE_CHECKING:
    import xarray as xr


def domain_of(
    simulation: Simulation,
    part: Part,
    fallback: Sequence[GridAxis],
    *,
    is_trajectory: bool,
    is_labelled: bool,
) -> Domain:
    """Describe one file. The `fallback` gives the grid's roles, and axes that no array spans."""
    _check_same_samples(simulation)
    axes, output_axes = [], []
    for default in fallback:
        role = default.role
        wanted = simulation.axis(role, "target")
        given = simulation.axis(role, "input", "forcing")
        if is_trajectory:  # the targets are given too
            simulation.length(role)
            given = wanted = wanted or given
        axes.append(given or wanted or default)
        output_axes.append(wanted or axes[-1])
        _check_one_grid(simulation, role, axes[-1], output_axes[-1])
    if all(map(GridAxis.has_points_of, output_axes, axes)):
        output_axes = []
    targets = [track.first for track in simulation.used_as("target")]
    if points := simulation.axis("point", "points", "target"):
        output_axes = [points]
    named = [track.first for track in simulation.tracks]
    batched = [each for each in named if "sample" in each.roles]
    sample_name = batched[0].dim_of("sample") if batched else None
    labels = [each.coordinates["sample"] for each in batched if "sample" in each.coordinates]
    if not is_labelled:
        return Domain(
            tuple(axes),
            tuple(output_axes),
            sample_name=sample_name,
            mesh=_shared_points(simulation),
        )
    _entries(part, named, "sample")  # which refuses names in another order
    widest = max(targets or named, key=lambda selection: len(selection.roles))
    return Domain(
        tuple(axes),
        tuple(output_axes),
        sample_name=sample_name,
        sample_attributes=labels[0].attrs if labels else None,
        attributes={each.name: labels_of(each.array) for each in named},
        mesh=_shared_points(simulation) if points else _mesh(part, widest),
        channels=_entries(part, named, "channel"),
    )


def check_alike(simulations: Sequence[Simulation], domains: Sequence[Domain]) -> None:
    """Refuse files whose samples cannot stand in one batch."""
    first, reference = simulations[0], domains[0]
    for simulation, domain in zip(simulations[1:], domains[1:], strict=True):
        for ours, theirs in zip(simulation.tracks, first.tracks, strict=True):
            if ours.first.row_shape != theirs.first.row_shape:
                raise ValueError(
                    f"{ours.first.name!r} has the shape {ours.first.array.shape} in "
                    f"{simulation.name} but {theirs.first.array.shape} in {first.name}; channels "
                    "and grids must agree."
                )
        domain.check_matches(reference, simulation.name, first.name)
        all_axes = [each.axes + (each.output_axes or each.axes) for each in (domain, reference)]
        for axis, other in zip(*all_axes, strict=True):
            if not axis.has_points_of(other):
                raise ValueError(
                    f"The coordinate {axis.name!r} has other points in {simulation.name} than in "
                    f"{first.name}. Bring them onto one grid, {IGNORE_ADVICE}."
                )


def time_axis_of(simulations: Sequence[Simulation], *, is_even: bool) -> TimeAxis:
    """Give the targets' time axis. If it must be even, all the files must agree on its step."""
    found: dict[str, TimeAxis] = {}
    for simulation in simulations:
        for track in simulation.used_as("target") + simulation.used_as("forcing"):
            if track.times is None:
                continue
            coordinate = track.first.coordinates["time"]
            name = str(coordinate.dims[0])
            step = usual_step(track.times, name, simulation.name) if is_even else None
            queried = () if is_even else tuple(track.times.tolist())
            is_fixed = are_fixed_days(track.times, coordinate.attrs.get("units"))
            axis = TimeAxis(name, coordinate.attrs, step, queried, is_fixed)
            found[f"{track.first.name!r} of {simulation.name}"] = axis
    if not found:
        return TimeAxis()
    where, reference = min(found.items(), key=lambda item: item[1].step is None)
    for name, axis in found.items():
        axis.check_step(reference, name, where)
    if reference.step is not None:
        for simulation in simulations:
            _check_same_times(simulation, reference.step)
    return replace(next(iter(found.values())), step=reference.step)


def with_conventions(description: DataDescription, axes: Sequence[GridAxis]) -> DataDescription:
    """Fill in which axes wrap and where their points lie, as far as the coordinates tell."""
    periodic = description.periodic
    if isinstance(periodic, tuple) and any(isinstance(each, str) for each in periodic):
        wrapped = [_axis_called(str(word), axes) for word in periodic]
        periodic = tuple(axis in wrapped for axis in axes)
    elif periodic is None and any(axis.is_whole_circle for axis in axes):
        periodic = tuple(axis.is_whole_circle for axis in axes)
    wraps = per_axis("periodic", periodic, len(axes))
    grid = description.grid
    per_axis("grid", grid, len(axes))
    if grid is None and any(axis.values is not None for axis in axes):
        found = [a.convention(periodic=w) or "left" for a, w in zip(axes, wraps, strict=True)]
        grid = found[0] if len(set(found)) == 1 else tuple(found)
    return replace(description, periodic=periodic, grid=grid)


def _axis_called(word: str, axes: Sequence[GridAxis]) -> GridAxis:
    named = [axis for axis in axes if axis.name.lower() == word.lower()]
    named += [axis for axis in axes if axis.role == ROLE_OF.get(word.lower())]
    if not named:
        listed = ", ".join(axis.name for axis in axes)
        raise ValueError(f"`periodic` is {word!r}, but must be true, false or among {listed}.")
    return named[0]


def _check_same_samples(simulation: Simulation) -> None:
    """Refuse variables whose files list other samples, or list them in another order."""
    simulation.length("sample")
    labelled = [track.first for track in simulation.tracks if "sample" in track.first.coordinates]
    for first, other in itertools.pairwise(labelled):
        ours, theirs = (each.coordinates["sample"].values for each in (first, other))
        if not np.allclose(ours, theirs, rtol=1e-7, atol=0):
            raise ValueError(
                f"{simulation.name}: {other.name!r} has other values of "
                f"{other.dim_of('sample')!r} than {first.name!r}, or another order. Sort both by "
                f"it, {IGNORE_ADVICE}."
            )


def _entries(part: Part, selections: Sequence[Selection], role: str) -> dict[str, list[Any]]:
    """Give the labels along each dimension that has this role; all the files must agree."""
    found: dict[str, list[Any]] = {}
    for selection in selections:
        for dim, own in zip(selection.array.dims, selection.roles, strict=False):
            if own != role or ROLE_OF.get(plain_name(dim)) == "time":  # frames may be channels
                continue
            entries = entries_along(part.home_of(selection.name), dim) or []
            if len(entries) > 1 and not are_same_entries(found.setdefault(dim, entries), entries):
                raise ValueError(
                    f"{part.name}: {selection.name!r} has other values of {dim!r} than the rest, "
                    f"or another order. Sort all by it, {IGNORE_ADVICE}."
                )
    return found


def _check_same_times(simulation: Simulation, step: float) -> None:
    """Refuse variables whose frames lie at other times, as when only one of them lacks a frame."""
    first, *others = simulation.used_as("target") + simulation.used_as("forcing")
    for track in others:
        ours, theirs = track.times, first.times
        if ours is None or theirs is None:
            continue
        # A forecast's frames follow the given ones by the usual step.
        n_later = max(len(ours) - len(theirs), 0)
        expected = np.append(theirs, theirs[-1] + step * np.arange(1, n_later + 1))[: len(ours)]
        is_apart = abs(ours - expected) > 0.75 * step  # a forcing may lie halfway between frames
        is_apart[len(theirs) :] = is_break(np.diff(ours)[len(theirs) - 1 :], step)
        if is_apart.any():
            frame = int(is_apart.argmax())
            verb = f"has its frame {frame}" if frame else "starts"
            raise ValueError(
                f"{simulation.name}: {track.first.name!r} {verb} at the "
                f"{track.first.coordinates['time'].dims[0]} {ours[frame]:.10g}, and "
                f"{first.first.name!r} at {expected[frame]:.10g}. Cut them to the same times, "
                f"{IGNORE_ADVICE}."
            )


def _check_one_grid(simulation: Simulation, role: str, given: GridAxis, wanted: GridAxis) -> None:
    """Refuse variables that lie elsewhere. Those of a staggered grid count as at one point."""
    for track in simulation.tracks:
        if track.first.length(role) > 1:
            own, common = GridAxis.of(track.first, role), wanted if track.use == "target" else given
            if not own.has_points_of(common, slack=0.75):
                raise ValueError(
                    f"{simulation.name}: {track.first.name!r} lies at other values of "
                    f"{own.name!r} than the rest. Bring them onto one grid, {IGNORE_ADVICE}."
                )
    if not wanted.has_points_of(given, slack=0.75):
        wanted.check_covers(given, f"the targets of {simulation.name}", "its inputs")


def _mesh(part: Part, selection: Selection) -> "dict[str, xr.Variable]":
    """Read the coordinates that vary over the grid alone, at the positions in use."""
    array, mesh = selection.array, {}
    pick_of = dict(zip(array.dims, selection.picks, strict=False))
    role_of = dict(zip(array.dims, selection.roles, strict=False))
    for name, each in auxiliary_coordinates(part.home_of(selection.name), array).items():
        if all(role_of.get(dim) in selection.grid_roles for dim in each.dims):
            import xarray as xr  # slow to import

            whole = xr.Variable(each.dims, each.load().astype(float), labels_of(each))
            picked = whole[{dim: list(pick_of[dim]) for dim in each.dims}]
            mesh[name] = picked.transpose(*sorted(each.dims, key=role_of.__getitem__))
    return mesh


def _shared_points(simulation: Simulation) -> "dict[str, xr.Variable]":
    """Read the positions of the targets' points, if all the samples have the same."""
    selections = [track.first for track in simulation.used_as("points")]
    if not selections or any(selection.n_rows > 1 for selection in selections):
        return {}
    import xarray as xr  # slow to import

    positions = {}
    for selection in selections:
        [values] = replace(selection, dtype=np.float64).read([(slice(None), slice(None))])
        rows = values.reshape(-1, values.shape[-1])
        for name, row in zip(position_names(selection.name, len(rows)), rows, strict=False):
            positions[name] = xr.Variable("point", row.copy(), labels_of(selection.array))
    return positions
