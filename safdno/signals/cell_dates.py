"""Read columns of dates and clock times as Unix time, with NaN for a cell that holds neither."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from safdno.signals.time_names import CALENDAR

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_STAMP = re.compile(
    rf"\d:\d\d|\d[-/.]\d\d?[-/.]\d|^\d{{4}}[-/]\d\d?$|^\d\d?/\d{{4}}$|\b(?:{_MONTHS})[a-z]*\W+\d",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    r"(?:^|[\sT,_]+)(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?\s*([AaPp][Mm])?(?:\s*(?:Z|[A-Z]{3,4})\b)?"
)


def looks_like_stamp(cell: str) -> bool:
    """Whether a cell has the digits and marks of a date or a clock time."""
    return _STAMP.search(cell) is not None


def are_stamps(cells: list[str]) -> bool:
    """Whether at least half the cells hold a date or a clock time."""
    stamps = np.char.encode([cell if looks_like_stamp(cell) else "" for cell in cells], "utf-8")
    return bool(np.isfinite(read_stamps([stamps], [False])).mean() >= 0.5)


def day_first_choices(first: str) -> list[bool]:
    """List the orders of day and month that a column beginning with this stamp may have."""
    if re.match(r"\W*(\d{4}|[\d:.,]*:[\d:.,]*\W*$)", first):
        return [False]
    return [True] if re.match(r"\W*\d\d?\.\d\d?\.", first) else [False, True]


def read_stamps(columns: list[np.ndarray], choices: list[bool]) -> list[np.ndarray]:
    """Read a column of bytes, or a date and a clock, with the day first or not."""
    stamps = np.asarray(columns[0], bytes)
    if len(columns) > 1:
        stamps = stamps + b" " + np.asarray(columns[1], bytes)
    # NumPy is twice as fast on the commonest form, but only warns of a time zone.
    with suppress(ValueError, Warning), warnings.catch_warnings(action="error"):
        if np.all(np.char.find(stamps, b"-") == 4):
            return [_unix_time(stamps.astype("M8[us]"))] * len(choices)
    texts = [stamp.decode(errors="replace") for stamp in stamps.tolist()]
    with suppress(ValueError):
        return [_unix_time(pd.to_datetime(texts, format="ISO8601", utc=True))] * len(choices)
    # pandas reads other forms slowly, and no clock past 24 hours. So it gets only the days.
    days, seconds = zip(*map(_split_clock, texts), strict=True)
    codes, distinct = pd.factorize(np.array(days, object))
    return [_read_days(pd.Series(distinct), choice)[codes] + seconds for choice in choices]


def read_calendar(columns: list[np.ndarray]) -> np.ndarray:
    """Read a column each of years, months and, if there are more, days, hours and so on."""
    parts = {"day": 1} | dict(zip(CALENDAR, columns, strict=False))
    return _unix_time(pd.to_datetime(pd.DataFrame(parts), utc=True, errors="coerce"))


def _split_clock(stamp: str) -> tuple[str, float]:
    """Return the midnight before a stamp, as text, and the seconds since then."""
    stamp = stamp[:80].strip("[]' ")
    clock = _CLOCK.search(stamp)
    if clock is None:
        return stamp, 0.0
    hours, minutes, seconds, fraction, half = clock.groups("")
    if fraction and not seconds:  # 1:05.250 counts minutes, and 1:05 hours
        hours, minutes, seconds = "0", hours, minutes
    hour = float(hours) % 12 + (12 if half.upper() == "PM" else 0) if half else float(hours)
    second = float((seconds or "0") + fraction.replace(",", "."))
    before, after = stamp[: clock.start()], stamp[clock.end() :]
    midnight = f"{before} 00:00 {after}" if before else f"00:00 {after or '1970-01-01'}"
    return midnight, 3600 * hour + 60 * float(minutes) + second


def _read_days(days: pd.Series, day_first: bool) -> np.ndarray:
    days = days.str.replace(r"^(\d{4})(\d\d)$", r"\1-\2", regex=True)
    # Jan-24 is the first day of January 2024, or else the 24th in what may be a leap year.
    completed = r"1 \g<0>" if day_first else r"\g<0> 2000"
    days = days.str.replace(r"^[A-Za-z]{3}[- ]\d\d?$", completed, regex=True)
    with warnings.catch_warnings(action="ignore"):  # about dates that fit only the other order
        moments = pd.to_datetime(
            days, format="mixed", dayfirst=day_first, utc=True, errors="coerce"
        )
    return _unix_time(moments)


def _unix_time(moments: Any) -> np.ndarray:
    return (np.asarray(moments, "M8[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
