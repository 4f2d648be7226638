"""The times of a trajectory: their step, the breaks in them, and times past the last."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from nn.data.grids import IGNORE_ADVICE
from nn.data.units import are_same_units, seconds_in

if TYPE_CHECKING:
    import xarray as xr

_JITTER = 0.12  # of the usual step, within one trajectory; February is a tenth short
_DRIFT = 0.02  # of the mean step, between trajectories
_DAY = 86400.0


@dataclass(frozen=True)
class TimeAxis:
    """The name, the units and the usual step of a data set's times."""

    name: str = "time"
    attributes: Mapping[str, str] = field(default_factory=dict)
    step: float | None = None
    queried: Sequence[float] = ()  # the times of a query task, which need not be even
    has_fixed_days: bool = False  # whether a step of, say, 30 days is known to be no month

    @property
    def unit(self) -> str:
        """The unit of `step`, without the date that it counts from."""
        return self.attributes.get("units", "").partition(" since ")[0]

    def step_in(self, other: "TimeAxis") -> float | None:
        """Give the step in the unit of the `other` axis."""
        ours, theirs = seconds_in(self.unit), seconds_in(other.unit)
        return self.step * ours / theirs if self.step and ours and theirs else self.step

    def check_step(
        self, other: "TimeAxis", name: str, other_name: str, *, stride: int | None = None
    ) -> None:
        """Refuse frames that are not as far apart as those of the `other` axis.

        `stride` is the one in use, if it can be changed without changing the other's.
        """
        if self.queried and other.queried and not self._has_queries_of(other):
            raise ValueError(
                f"{self.name!r} has other values in {name} than in {other_name}, and a query time "
                f"stands for one of them. Resample it, {IGNORE_ADVICE}."
            )
        step = self.step_in(other)
        if step is None or other.step is None:
            return
        is_converted = seconds_in(self.unit) and seconds_in(other.unit)
        remedy = "Convert it"
        if is_converted or are_same_units(self.unit.lower(), other.unit.lower()):
            if abs(step / other.step - 1) <= (_JITTER if other._n_months == 1 else _DRIFT):
                return
            needed = (stride or 0) * other.step / step
            is_whole = needed and abs(round(needed) / needed - 1) <= _DRIFT
            remedy = f"Pass `time_stride={round(needed)}`" if is_whole else "Resample it"
        thinned = f" with `time_stride={stride}`" if stride and stride > 1 else ""
        raise ValueError(
            f"The step of {self.name!r} is {self} in {name}{thinned}, but {other} in {other_name}. "
            f"{remedy}, {IGNORE_ADVICE}."
        )

    def after(self, last: float, count: int) -> np.ndarray:
        """Give the `count` times that follow `last`, by the calendar if they are months apart."""
        numbers = np.arange(1, count + 1)
        even = last + (self.step or 1.0) * numbers
        if self.has_fixed_days or not self._n_months:
            return even
        import cftime

        calendar = self.attributes["units"], self.attributes.get("calendar", "standard")
        try:
            start = cftime.num2date(last, *calendar)
        except ValueError:  # they count from no date, or in no known calendar
            return even
        dates = []
        for months in (start.month - 1 + self._n_months * numbers).tolist():
            first = start.replace(year=start.year + months // 12, month=months % 12 + 1, day=1)
            is_last_day = start.day == start.daysinmonth
            dates.append(
                first.replace(day=min(31 if is_last_day else start.day, first.daysinmonth))
            )
        return np.asarray(cftime.date2num(dates, *calendar), float)

    def _has_queries_of(self, other: "TimeAxis") -> bool:
        """Tell whether the times, counted from the first, are the other's at some resolution."""
        ours, theirs = (np.array(each.queried) - each.queried[0] for each in (self, other))
        ours = ours * (TimeAxis(self.name, self.attributes, 1.0).step_in(other) or 1)
        expected = np.interp(np.linspace(0, 1, len(ours)), np.linspace(0, 1, len(theirs)), theirs)
        return bool(abs(ours - expected).max() <= _DRIFT * abs(theirs[-1]))

    @property
    def _n_months(self) -> int:
        """The step in months, if it is a month or a year; otherwise 0."""
        days = (self.step or 0) * (seconds_in(self.unit) or 0) / _DAY
        return 1 if 27.9 <= days <= 31.1 else 12 if 359.9 <= days <= 366.1 else 0

    def __str__(self) -> str:
        seconds = (self.step or 0) * (seconds_in(self.unit) or 0)
        if seconds and " since " in self.attributes.get("units", ""):
            for unit in ("days", "hours"):  # whatever unit the dates happen to be counted in
                if seconds >= (length := seconds_in(unit) or 1):
                    return f"{seconds / length:.6g} {unit}"
        return f"{self.step:.6g} {self.unit}".rstrip()


def in_units_of(times: "xr.Variable", reference: "xr.Variable") -> "xr.Variable":
    """Express times in the units of the `reference`, which may count from another date."""
    ours, theirs = (each.attrs.get("units", "") for each in (times, reference))
    lengths = seconds_in(ours), seconds_in(theirs)
    if ours == theirs or lengths[0] is None or lengths[1] is None:
        return times
    converted = times.copy(data=times.values * (lengths[0] / lengths[1]))
    converted.attrs = reference.attrs
    if " since " in ours and " since " in theirs:
        import cftime

        calendar = reference.attrs.get("calendar", "standard")
        converted.values += cftime.date2num(cftime.num2date(0, ours, calendar), theirs, calendar)
    return converted


def usual_step(times: np.ndarray, name: str, where: str) -> float | None:
    """Give the mean of the steps that are no breaks, refusing times that are mostly breaks."""
    steps = np.diff(times)
    if not len(steps):
        return None
    typical = np.quantile(steps, 0.5, method="lower")
    is_usual = ~is_break(steps, typical)
    if not typical > 0 or 2 * is_usual.sum() <= len(steps):
        shown = ", ".join(f"{step:.6g}" for step in steps[:6])
        raise ValueError(
            f"{where}: {name!r} is unevenly spaced, with the steps {shown}, but a model takes one "
            f"fixed step. Resample it, {IGNORE_ADVICE}."
        )
    return float(steps[is_usual].mean())


def are_fixed_days(times: np.ndarray, units: str | None) -> bool:
    """Tell steps of one whole number of days. Of four months or four years, one would differ."""
    days = np.diff(times) * (seconds_in(units) or 0) / _DAY
    return len(days) >= 4 and bool((abs(days - days[0].round()) < 1e-3).all())


def is_break(steps: np.ndarray, usual: float) -> np.ndarray:
    """Mark the steps that no window may span."""
    return ~(abs(steps - usual) <= _JITTER * usual)
