"""One axis of a grid: where its points lie, and whether another file's lie in the same place."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nn.data.coordinates import is_monotonic
from nn.data.description import Convention
from nn.data.selection import Selection
from nn.data.units import are_same_units

IGNORE_ADVICE = "or pass `coordinates=False` if the difference does not matter"
MAX_STRETCHED_POINTS = 2**16

_SLACK = 0.02  # of a step; coordinates are often stored in float32, or with few digits


@dataclass(frozen=True, eq=False)
class GridAxis:
    """An axis, with the name and the coordinates that its file gives it, if any."""

    role: str
    name: str
    size: int
    values: np.ndarray | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, selection: Selection, role: str) -> Self:
        """Describe the positions in use along one axis of an array."""
        name, coordinate = selection.dim_of(role), selection.coordinates.get(role)
        if coordinate is None:
            return cls(role, name, selection.length(role))
        axis = cls(role, name, coordinate.size, coordinate.values, coordinate.attrs)
        if not is_monotonic(axis.line):
            raise ValueError(
                f"{selection.array.source}: the coordinate {name!r} neither rises nor falls "
                f"throughout. Sort the data by it, {IGNORE_ADVICE}."
            )
        return axis

    @property
    def is_descending(self) -> bool:
        """Whether the coordinate falls from the first point to the last."""
        return self.values is not None and bool(self.line[-1] < self.line[0])

    @cached_property
    def is_stretched(self) -> bool:
        """Whether the points are unevenly spaced."""
        if self.values is None:
            return False
        even = np.linspace(self._rising[0], self._rising[-1], self.size)
        rounding = np.finfo(np.float32).eps * abs(even).max()
        return bool(abs(self._rising - even).max() > _SLACK * (even[1] - even[0]) + rounding)

    @property
    def is_whole_circle(self) -> bool:
        """Whether this is a longitude that goes all the way round."""
        if self.values is None or not self._is_longitude:
            return False
        lengths = (np.ptp(self.extent(convention)) for convention in ("left", "nodes"))
        return any(abs(length - 360) < _SLACK * 360 / self.size for length in lengths)

    def extent(self, convention: Convention) -> tuple[float, float]:
        """Give the ends of the interval that the points sample by this convention."""
        rising = self._rising
        steps = np.diff(rising)
        first, last = steps[[0, -1]] if self.is_stretched else (steps.mean(),) * 2
        before, after = {"left": (0, 1), "nodes": (0, 0), "centers": (0.5, 0.5)}[convention]
        return float(rising[0] - before * first), float(rising[-1] + after * last)

    def convention(self, *, periodic: bool) -> Convention | None:
        """Choose the convention that gives the interval the roundest ends, such as 0 and 2π."""
        if self.values is None:
            return None
        choices: list[Convention] = ["nodes", "centers", "left"]
        if periodic:
            choices = ["left", "centers", "nodes"]
        if self.is_whole_circle:
            return min(choices, key=lambda each: round(abs(np.ptp(self.extent(each)) - 360), 3))
        if self.is_stretched or self._counts_points:
            return choices[0]
        slack = _SLACK * np.ptp(self._rising) / self.size / 10
        return min(choices, key=lambda each: sum(_n_digits(x, slack) for x in self.extent(each)))

    def positions_in(self, trained: "GridAxis", convention: Convention) -> np.ndarray | None:
        """Place the points, rising, in the interval [0, 1] that stands for the `trained` axis."""
        if self.values is None or trained.values is None or trained._counts_points:
            return None
        start, end = trained.extent(convention)
        return (self._rising - start) / (end - start)

    def resized(self, size: int, convention: Convention) -> "GridAxis":
        """Sample the same interval, as unevenly and in the same direction, with `size` points."""
        if self.values is None or size == self.size:
            return replace(self, size=size)
        start, end = self.extent(convention)
        old, new = (even_positions(count, convention) for count in (self.size, size))
        rising = np.interp(new, [0, *old, 1], [start, *self._rising, end])
        return replace(self, size=size, values=rising[::-1] if self.is_descending else rising)

    def check_covers(self, other: "GridAxis", name: str, other_name: str) -> None:
        """Refuse an axis that is not the `other` one at some resolution."""
        if self.values is None or other.values is None:
            return
        units = [axis.attributes.get("units") for axis in (self, other)]
        if not are_same_units(*units):
            raise ValueError(
                f"The coordinate {self.name!r} is in {units[0]!r} in {name}, but in {units[1]!r} "
                f"in {other_name}. Convert it, {IGNORE_ADVICE}."
            )
        ends = [axis._rising[[0, -1]] for axis in (self, other)]
        # Whatever the conventions and strides, an end of the domain is within a step of each.
        cells = [abs(np.diff(axis._rising)[[0, -1]]) for axis in (self, other)]
        reach = _SLACK * cells[1] if self.size == other.size else (1 + _SLACK) * np.maximum(*cells)
        if self.size != other.size and self._counts_points and other._counts_points:
            return
        if (abs(np.subtract(ends[0], ends[1])) > reach).any():
            raise ValueError(
                f"The coordinate {self.name!r} has another extent in {name} ({self._span()}) than "
                f"in {other_name} ({other._span()}). Bring them onto one grid, {IGNORE_ADVICE}."
            )

    def opposes(self, other: "GridAxis") -> bool:
        """Tell whether both axes have coordinates, and these run opposite ways."""
        are_known = self.values is not None and other.values is not None
        return are_known and self.is_descending != other.is_descending

    def has_points_of(self, other: "GridAxis", slack: float = _SLACK) -> bool:
        """Tell whether each point is within `slack` steps of that of the `other` axis."""
        if self.size != other.size or self.values is None or other.values is None:
            return self.size == other.size
        if np.array_equal(self.values, other.values):  # the usual case, and far quicker
            return True
        steps = np.gradient(other._rising)
        return bool((abs(self._rising - other._rising) <= slack * steps).all())

    def _span(self) -> str:
        first, last = self.line[[0, -1]]
        return f"{self.size} points from {first:.6g} to {last:.6g}"

    def summary(self, *, periodic: bool) -> str:
        """Describe the axis in a few words."""
        words = [self.role if self.name == self.role else f"{self.role} = {self.name}"]
        if self.values is not None:
            ends = " to ".join(f"{value:.6g}" for value in self.values[[0, -1]])
            words[0] += f" from {ends} {self.attributes.get('units', '')}".rstrip()
        if self.is_stretched:
            words.append("stretched")
        return ", ".join([*words, "periodic" if periodic else "does not wrap"])

    def to_dict(self) -> dict[str, Any]:
        """Give the fields, ready for JSON."""
        return asdict(self) | {"values": None if self.values is None else self.values.tolist()}

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> Self:
        """Rebuild an axis from `to_dict`'s form."""
        values = None if table["values"] is None else np.array(table["values"], float)
        return cls(table["role"], table["name"], table["size"], values, dict(table["attributes"]))

    @property
    def _is_longitude(self) -> bool:
        units = self.attributes.get("units", "").lower()
        if self.name.lower() in ("lon", "longitude"):
            return are_same_units(units, "degrees")
        return units.startswith("degree") and units.endswith(("east", "_e"))

    @cached_property
    def line(self) -> np.ndarray:
        """The coordinates, with no jump where a longitude passes the date line."""
        values = np.arange(self.size, dtype=float) if self.values is None else self.values
        jumps = self._is_longitude and (abs(np.diff(values)) > 180).any()
        return np.unwrap(values, period=360) if jumps else values

    @cached_property
    def _rising(self) -> np.ndarray:
        return np.sort(self.line)

    @property
    def _counts_points(self) -> bool:
        """Whether the coordinate only numbers the points, and so says nothing of the extent."""
        rising = self._rising
        is_count = rising[0] in (0, 1) and bool((np.diff(rising) == 1).all())
        return is_count and "units" not in self.attributes


def even_positions(size: int, convention: Convention) -> np.ndarray:
    """Give the positions in [0, 1] of evenly spaced points."""
    n_steps = max(size - 1, 1) if convention == "nodes" else size
    return (np.arange(size) + (0.5 if convention == "centers" else 0)) / n_steps


def _n_digits(value: float, slack: float) -> int:
    """Count the digits that `value`, or its ratio to π, needs to be right within `slack`."""
    if abs(value) <= slack:
        return 0
    for digits in range(1, 9):
        # A multiple of π with many digits would match by chance.
        for unit in (1.0, math.pi) if digits <= 2 else (1.0,):
            if abs(float(f"{value / unit:.{digits}g}") * unit - value) <= slack:
                return digits
    return 9
