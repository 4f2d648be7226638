"""Choose the time columns of a table, and gather their values."""

import array
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from safdno.signals import timing
from safdno.signals.cells import parse_number, parse_stamp
from safdno.signals.signal import ContentError, ReadOptions, find_name
from safdno.signals.table_layout import TableLayout

_CALENDAR = ("year", "month", "day", "hour", "minute", "second")


class TimeColumns(NamedTuple):
    """The columns that are no signal, and those among them that give the sampling rate."""

    reserved: list[int]
    used: list[int]
    are_stamps: bool = False


def find_time_columns(layout: TableLayout, options: ReadOptions) -> TimeColumns:
    """Find the columns that hold times, dates or row numbers."""
    names = layout.names
    stamps = [index for index, kind in enumerate(layout.kinds) if kind == "stamp"]
    numeric = [index for index, kind in enumerate(layout.kinds) if kind == "number"]
    named = [index for index in numeric if timing.names_time(names[index])]
    if not named and not stamps and len(numeric) > 1:
        hinted = (index for index in numeric if timing.hints_at_time(names[index]))
        named = [index for index in hinted if timing.is_monotonic(_sample(layout, index))][:1]
    ramps = [
        index
        for index in numeric
        if index not in named
        and (index == 0 or (names[index] and timing.names_counter(names[index])))
        and len(numeric) > len(named) + 1
        and timing.is_ramp(_sample(layout, index))
    ]
    reserved = stamps + named + ramps

    if options.ignores_time:
        return TimeColumns(reserved, [])
    if options.time_column is not None:
        index = find_name(names, options.time_column)
        return TimeColumns([*reserved, index], [index], _holds_stamps(layout, index))
    if stamps:
        clocks = [index for index in stamps if ":" in layout.first_rows[-1][index]]
        dates = [index for index in stamps if index not in clocks]
        return TimeColumns(reserved, dates[:1] + clocks[:1], are_stamps=True)
    parts = {"".join(timing.words(names[index])): index for index in named}
    if "year" in parts and "month" in parts:
        n_parts = next((n for n, part in enumerate(_CALENDAR) if part not in parts), 6)
        return TimeColumns(reserved, [parts[part] for part in _CALENDAR[:n_parts]], True)
    # Of a year and a decimal date, say, the one that changes most often is the finer.
    named.sort(key=lambda index: -len(np.unique(_sample(layout, index))))
    used = (named + ramps)[:1]
    return TimeColumns(reserved, used, bool(used) and _holds_stamps(layout, used[0]))


def _sample(layout: TableLayout, index: int) -> np.ndarray:
    numbers = [parse_number(cells[index], layout.decimal) for cells in layout.first_rows]
    return np.array(numbers, dtype=float)


def _holds_stamps(layout: TableLayout, index: int) -> bool:
    if layout.kinds[index] != "number":
        return True
    cell = layout.first_rows[0][index]  # 19580329 or 195803
    is_compact = cell.isdecimal() and len(cell) in (6, 8) and 1000 <= int(cell[:4]) < 2400
    return is_compact and bool({"date", "day", "month"} & set(timing.words(layout.names[index])))


class Stamps:
    """The time stamps of a table, read both month first and day first until the end decides."""

    def __init__(self) -> None:
        self._month_first = array.array("d")
        self._day_first: dict[int, float] = {}  # only where it differs

    def append(self, cells: list[str]) -> bool:
        """Add the stamp that one row's time cells spell, and return whether they spell one."""
        if len(cells) > 1 and all(cell.isdecimal() for cell in cells):
            text = (
                "-".join(cells[:3])
                + " " * (len(cells) > 3)
                + ":".join(cell.zfill(2) for cell in (cells[3:] + ["0"] * (len(cells) == 4)))
            )
        elif len(cells[0]) == 6 and cells[0].isdecimal():
            text = f"{cells[0][:4]}-{cells[0][4:]}"
        else:
            text = " ".join(cells)
        seconds = parse_stamp(text, day_first=False)
        if seconds is None:
            return False
        if not text[:4].isdecimal():
            swapped = parse_stamp(text, day_first=True)
            if swapped is not None and swapped != seconds:
                self._day_first[len(self._month_first)] = swapped
        self._month_first.append(seconds)
        return True

    def extend(self, moments: np.ndarray) -> None:
        """Add stamps that NumPy has read, and that therefore have the year first."""
        seconds = (moments - np.datetime64("1970-01-01")) / np.timedelta64(1, "s")
        self._month_first.frombytes(seconds.tobytes())

    def sampling(self, locate: Callable[[int], str], *, keep_gaps: bool) -> timing.Sampling:
        """Return the sampling, under the order of day and month that spaces the rows evenly."""
        seconds = np.frombuffer(self._month_first)
        if seconds.min() >= 0 and seconds.max() < timing.DAY:  # a clock, which may pass midnight
            passes = np.diff(seconds, prepend=seconds[0]) < -timing.DAY / 2
            seconds = seconds + timing.DAY * np.cumsum(passes)
        if self._day_first and len(seconds) > 1:
            swapped = seconds.copy()
            swapped[list(self._day_first)] = list(self._day_first.values())
            seconds = _more_even(seconds, swapped, locate)
        return timing.sampling_from_stamps(seconds, locate, keep_gaps=keep_gaps)


def _more_even(first: np.ndarray, second: np.ndarray, locate: Callable[[int], str]) -> np.ndarray:
    steps = [np.abs(np.diff(times)) for times in (first, second)]
    longest = [step.max() for step in steps]
    both_even = all(step.max() <= 1.2 * step.min() for step in steps)
    if both_even and not np.isclose(longest[0], longest[1], rtol=0.01):
        raise ContentError(
            f"the dates, as at {locate(1)}, may be day first or month first. Write them year "
            "first (2024-01-31), or pass --time-column none."
        )
    return first if longest[0] <= longest[1] else second
