"""The used arrays of each file, turned and joined so that all the simulations agree."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from nn.data.coordinates import coordinates_of
from nn.data.description import DataDescription
from nn.data.grids import GridAxis
from nn.data.layouts import Layout
from nn.data.selection import Selection
from nn.data.sources import Part
from nn.data.times import in_units_of
from nn.data.variables import GRID_ROLES, Variable, positions

Use = Literal["input", "forcing", "target", "points"]


@dataclass(frozen=True, eq=False)
class Track:
    """One variable of a simulation: a single selection, or one for each file along time."""

    use: Use
    selections: tuple[Selection, ...]

    @property
    def first(self) -> Selection:
        """The selection with the first frame."""
        return self.selections[0]

    @property
    def n_frames(self) -> int:
        """Frames in all the selections."""
        return sum(selection.length("time") for selection in self.selections)

    @property
    def times(self) -> np.ndarray | None:
        """The time of each frame, if the files give it."""
        if not all("time" in selection.coordinates for selection in self.selections):
            return None
        return np.concatenate([each.coordinates["time"].values for each in self.selections])

    def cut_frames(self, frames: slice) -> "Track":
        """Keep some of the frames."""
        counts = [selection.length("time") for selection in self.selections]
        shares = shares_of(range(sum(counts))[frames], counts)
        kept = [self.selections[number].cut("time", own) for number, own in shares.items()]
        return replace(self, selections=tuple(kept))


@dataclass(frozen=True, eq=False)
class Simulation:
    """The variables of one simulation, or of a batch of them that share their files."""

    name: str
    tracks: tuple[Track, ...]

    def used_as(self, *uses: Use) -> list[Track]:
        """List the tracks that have one of these uses."""
        return [track for track in self.tracks if track.use in uses]

    def length(self, role: str, *uses: Use) -> int:
        """Give the common length of an axis, along which an array of length 1 is repeated."""
        tracks = self.used_as(*uses) if uses else self.tracks
        counts = {t: t.n_frames if role == "time" else t.first.length(role) for t in tracks}
        if role != "time":
            shortest = 1 if role == "sample" else 2
            counts = {t: n for t, n in counts.items() if role in t.first.roles and n >= shortest}
        if len(set(counts.values())) > 1:
            what = {"sample": "samples", "time": "frames"}.get(role, f"points along {role}")
            listed = ", ".join(f"{track.first.name!r} has {n}" for track, n in counts.items())
            shapes = ", ".join(str(track.first.array.shape) for track in counts)
            raise ValueError(
                f"{self.name}: the counts of {what} differ: {listed}. The shapes are {shapes}."
            )
        return max(counts.values(), default=1)

    def axis(self, role: str, *uses: Use) -> GridAxis | None:
        """Describe an axis of the grid, by an array that has coordinates on it if there is one."""
        spanning = [t.first for t in self.used_as(*uses) if t.first.length(role) > 1]
        self.length(role, *uses)
        axes = [GridAxis.of(selection, role) for selection in spanning]
        return min(axes, key=lambda axis: axis.values is None, default=None)

    def changed(self, change: Callable[[Selection], Selection]) -> "Simulation":
        """Apply `change` to every selection."""
        tracks = [replace(t, selections=tuple(map(change, t.selections))) for t in self.tracks]
        return replace(self, tracks=tuple(tracks))

    def cut(self, role: str, part: slice) -> "Simulation":
        """Keep a part of the samples, or of an axis of the grid."""
        return self.changed(lambda selection: selection.cut(role, part))

    def cut_frames(self, frames: slice, *uses: Use) -> "Simulation":
        """Keep some frames of the tracks that have one of these uses."""
        tracks = [t.cut_frames(frames) if t.use in uses else t for t in self.tracks]
        return replace(self, tracks=tuple(tracks))


def select(
    part: Part,
    variable: Variable,
    description: DataDescription,
    layout: Layout,
    may_lack: Sequence[str],
) -> Selection:
    """Select what the variable's axes say, with its coordinates."""
    array = part[variable.name]
    where = f"{array.source}: {variable.name!r}"
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{where} does not hold real numbers, but {array.dtype}.")
    if not array.size:
        raise ValueError(f"{where} is empty: its shape is {array.shape}.")
    axes = variable.axes_in(array, may_lack)
    roles = tuple(axis.role for axis in axes)
    picks = [
        positions(axis.part, size, f"{axis.label} positions of {where} {array.shape}")
        for axis, size in zip(axes, array.shape, strict=True)
    ]
    found = {}
    if description.coordinates:
        found = coordinates_of(part.home_of(variable.name), array, roles, layout.coordinates)
    for role, pick in zip(roles, picks, strict=True):
        if role in found:
            found[role] = found[role][pick.start : pick.stop : pick.step]
    grid_roles = ("point",) if "point" in roles else GRID_ROLES
    return Selection(
        variable.name, array, roles, tuple(picks), grid_roles, found, description.fill_missing
    )


def aligned(simulations: Sequence[Simulation]) -> list[Simulation]:
    """Turn every array's axes the way of the first that has coordinates, and time forward."""
    first_found: dict[str, Selection] = {}
    for track in itertools.chain.from_iterable(each.tracks[::-1] for each in simulations):
        for role, coordinate in track.first.coordinates.items():
            if coordinate.size > 1 or role == "time":
                first_found.setdefault(role, track.first)
    descends = {
        r: GridAxis.of(s, r).is_descending for r, s in first_found.items() if r in GRID_ROLES
    }

    def turned(selection: Selection) -> Selection:
        for role, is_descending in descends.items():
            is_known = role in selection.coordinates and selection.length(role) > 1
            if is_known and GridAxis.of(selection, role).is_descending != is_descending:
                selection = selection.cut(role, slice(None, None, -1))
        if "time" not in selection.coordinates:
            return selection
        times = in_units_of(selection.coordinates["time"], first_found["time"].coordinates["time"])
        selection = replace(selection, coordinates={**selection.coordinates, "time": times})
        runs_backward = times.size > 1 and (np.diff(times.values) < 0).all()
        return selection.cut("time", slice(None, None, -1)) if runs_backward else selection

    return [simulation.changed(turned) for simulation in simulations]


def with_forcing_from_start(simulation: Simulation) -> Simulation:
    """Leave out the frames of a forcing that come before the trajectory begins."""
    frames = simulation.used_as("target")[0].times
    tracks = list(simulation.tracks)
    for place, track in enumerate(tracks):
        times = track.times if track.use == "forcing" else None
        if frames is not None and times is not None and len(times) > 1:
            first = int(np.searchsorted(times, frames[0] - (times[1] - times[0]) / 4))
            tracks[place] = track.cut_frames(slice(min(first, len(times) - 1), None))
    return replace(simulation, tracks=tuple(tracks))


def joined_in_time(simulations: Sequence[Simulation]) -> list[Simulation]:
    """Join the files of each folder into trajectories.

    Files with different times are sorted by them. Otherwise they are taken in the order of their
    names, and a new trajectory begins where the time starts again.
    """
    folders: dict[Path, list[Simulation]] = {}
    for simulation in simulations:
        source = simulation.used_as("target")[0].first.array.source
        folders.setdefault(Path(source).parent, []).append(simulation)
    return [_joined(run) for files in folders.values() for run in _runs_among(files)]


def _runs_among(files: list[Simulation]) -> list[list[Simulation]]:
    found = [each.used_as("target")[0].times for each in files]
    times = [each for each in found if each is not None]
    if len(times) < len(files):
        return [files]
    order = list(range(len(files)))
    if len({each[0] for each in times}) == len(files):
        order.sort(key=lambda number: times[number][0])
    runs = [[files[order[0]]]]
    for before, number in itertools.pairwise(order):
        if times[number][0] <= times[before][-1]:
            runs.append([])
        runs[-1].append(files[number])
    return runs


def _joined(files: list[Simulation]) -> Simulation:
    first = files[0]
    for other in files[1:]:
        if other.length("sample") != first.length("sample"):
            raise ValueError(
                f"{other.name} has {other.length('sample')} samples and {first.name} has "
                f"{first.length('sample')}, so they cannot be joined along time."
            )
    tracks = [
        replace(track, selections=tuple(each.tracks[place].first for each in files))
        if track.use in ("target", "forcing")
        else track
        for place, track in enumerate(first.tracks)
    ]
    more = f" and {len(files) - 1} more" if len(files) > 1 else ""
    return Simulation(first.name + more, tuple(tracks))


def shares_of(picked: range, counts: Sequence[int]) -> dict[int, slice]:
    """Share positions out among pieces of these lengths; give those that get any, by number."""
    shares, offset = {}, 0
    for number, count in enumerate(counts):
        own = range(picked.start, min(picked.stop, offset + count), picked.step)
        if own:
            shares[number] = slice(own.start - offset, own.stop - offset, own.step)
        picked, offset = picked[len(own) :], offset + count
    return shares
