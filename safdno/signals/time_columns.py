"""Choose the columns of a table that hold its time."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from safdno.signals import time_names
from safdno.signals.read_options import ReadOptions, find_name
from safdno.signals.sampling import axis_of_numbers, check_rates_agree
from safdno.signals.table_header import Header


@dataclass(frozen=True)
class TimeColumns:
    """The columns that are no signal, and those among them that give the sampling rate."""

    reserved: list[int]
    used: list[int]
    form: Literal["numbers", "stamps", "calendar"] = "numbers"


def find_time_columns(header: Header, options: ReadOptions) -> TimeColumns:
    """Find the columns that hold times, dates or row numbers."""
    names, stamps, numeric = header.names, header.columns("stamp"), header.columns("number")
    titles = header.titles
    named = [index for index in numeric if time_names.names_time(names[index])]
    if not named and not stamps and len(numeric) > 1:
        hinted = [index for index in numeric if time_names.hints_at_time(titles[index])]
        named = [index for index in hinted if time_names.is_monotonic(header.numbers(index))]
        named = named[: len(numeric) - 1]
    ramps = [
        index
        for index in numeric
        if index not in named
        and (index == numeric[0] or names[index])
        and time_names.names_axis(titles[index])
        and len(numeric) > len(named) + 1
        and time_names.is_ramp(header.numbers(index))
    ]
    reserved = stamps + named + ramps

    if options.ignores_time or not (reserved or options.time_column):
        return TimeColumns(reserved, [])
    if options.time_column:
        return _one_column(header, reserved, find_name(names, options.time_column))
    if stamps:
        clocks = [index for index in stamps if any(":" in row[index] for row in header.first_rows)]
        dates = [index for index in stamps if index not in clocks]
        return TimeColumns(reserved, dates[:1] + clocks[:1], "stamps")
    parts = {"".join(time_names.words(names[index])): index for index in named}
    if "year" in parts and "month" in parts:
        present = itertools.takewhile(parts.__contains__, time_names.CALENDAR)
        return TimeColumns(reserved, [parts[part] for part in present], "calendar")
    if options.sampling_rate is None and len(named) > 1:
        _compare_rates(header, named)
    # Of a year and a decimal date, say, the one that changes most often is the finer.
    named.sort(key=lambda index: -len(np.unique(header.numbers(index))))
    return _one_column(header, reserved, (named + ramps)[0])


def _compare_rates(header: Header, columns: list[int]) -> None:
    rates = {}
    for index in columns:
        times = header.numbers(index)
        times = times[np.isfinite(times)]  # a slower channel may end sooner
        if time_names.is_ramp(times):
            step = (times[-1] - times[0]) / (len(times) - 1)
            axis = axis_of_numbers(times[0], step, header.titles[index])
            rates[f"column {index + 1}, {header.labels[index]!r}"] = axis.hertz or 0.0
    if rates:
        check_rates_agree(rates, min(len(header.first_rows), 100))


def _one_column(header: Header, reserved: list[int], index: int) -> TimeColumns:
    cell = header.first_rows[0][index]  # 19580329 or 195803
    is_compact = cell.isdecimal() and len(cell) in (6, 8) and 1000 <= int(cell[:4]) < 2400
    names_date = {"date", "day", "month"} & set(time_names.words(header.names[index]))
    holds_stamps = header.kinds[index] != "number" or (is_compact and names_date)
    return TimeColumns([*reserved, index], [index], "stamps" if holds_stamps else "numbers")
