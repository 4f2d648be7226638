"""Read one cell of a table as a number or a time stamp."""

import functools
import math
import re
import warnings
from collections.abc import Iterable
from datetime import datetime

from safdno.signals.signal import ContentError

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "missing"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Za-z/0]+[!?]")
_ASCII_SIGNS = str.maketrans("−－＋．，", "--+.,")
_SYMBOL = re.compile(r"\s?(?:[$€£¥]\s?|%$)")
_ACCOUNTING_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:[,'’\s]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:[.'’\s]\d{3})+(?:,\d*)?"),
}
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_LOOKS_LIKE_STAMP = re.compile(
    rf"\d:\d\d|\d[-/.]\d\d?[-/.]\d|^\d{{4}}[-/]\d\d?$|^\d\d?/\d{{4}}$|\b(?:{_MONTHS})[a-z]*\W+\d",
    re.IGNORECASE,
)
_DATE_AND_CLOCK = re.compile(
    r"(?P<date>.*?)[\sT,]*(?<![\d:])(?P<clock>\d+:\d\d(?::\d\d)?(?:[.,]\d+)?)\s*(?P<half>[AP]M)?"
    r"(?:\s*(?:Z|UTC|GMT))?",
    re.IGNORECASE,
)
_EPOCH = datetime(1970, 1, 1)


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, says so, or holds a spreadsheet's error such as ``#DIV/0!``."""
    return cell.casefold() in _MISSING or _SPREADSHEET_ERROR.fullmatch(cell) is not None


def parse_number(cell: str, decimal: str | None) -> float | None:
    """Return a cell's number, NaN if it is missing, or None if it is text.

    Thousands separators are allowed only when the `decimal` mark is known.
    """
    if is_missing(cell):
        return math.nan
    if not cell.isascii():
        cell = cell.translate(_ASCII_SIGNS)
    scale = 100 if cell.endswith("%") else 1
    cell = _SYMBOL.sub("", cell)
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    if decimal and _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-+\d{decimal}]", "", cell)
    if "_" in cell or (decimal == "," and "." in cell):
        return None
    try:
        return float(cell.replace(",", ".") if decimal == "," else cell) / scale
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with either decimal mark."""
    return not is_missing(cell) and any(parse_number(cell, mark) is not None for mark in ".,")


def find_decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Return the decimal mark that the cells show, or None if they show none."""
    votes = {".": 0, ",": 0}
    doubtful = []
    has_whole_numbers = False
    for cell in cells:
        readings = {mark: parse_number(cell, mark) for mark in votes}
        marks = [mark for mark, number in readings.items() if number is not None]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and ("." in cell or "," in cell):
            doubtful.append(cell)
        else:
            has_whole_numbers |= cell.lstrip("-").isdecimal()
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    for cell in doubtful:
        if "," in cell or (delimiter == ";" and has_whole_numbers):
            raise ContentError(
                f"{cell!r} may have a decimal mark or a thousands separator. Pass --decimal . "
                "or --decimal , to say which mark is the decimal one."
            )
    return None


def is_stamp(cell: str) -> bool:
    """Whether a cell holds a date or a clock time."""
    return bool(_LOOKS_LIKE_STAMP.search(cell)) and parse_stamp(cell, day_first=False) is not None


def parse_stamp(cell: str, *, day_first: bool) -> float | None:
    """Return a date or clock time in seconds since 1970, or None if the cell holds neither."""
    cell = cell.strip("[]")
    try:
        moment = datetime.fromisoformat(cell)
        return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
    except (ValueError, OverflowError):
        match = _DATE_AND_CLOCK.fullmatch(cell[:80])
    if match is None:
        return _parse_date(cell[:80], day_first)
    midnight = _parse_date(match["date"], day_first) if match["date"] else 0.0
    if midnight is None:
        return None
    parts = [float(part) for part in match["clock"].replace(",", ".").split(":")]
    if len(parts) == 2:  # 1:05.250 counts minutes, and 1:05 hours
        parts = [*parts, 0] if match["clock"][-3] == ":" else [0, *parts]
    hours, minutes, seconds = parts
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"].upper() == "PM")
    return midnight + 3600 * hours + 60 * minutes + seconds


@functools.lru_cache(maxsize=64)
def _parse_date(text: str, day_first: bool) -> float | None:
    from dateutil import parser

    if re.match(r"\d{4}", text):
        day_first = False
    elif re.match(r"\d\d?\.\d\d?\.", text):
        day_first = True
    elif re.fullmatch(r"[A-Za-z]{3}-\d\d", text) and (day_first or text.endswith("00")):
        text = f"1-{text}"  # the other reading of Jan-24, in which 24 is the year
    try:
        with warnings.catch_warnings(action="ignore"):  # about unknown names of time zones
            moment = parser.parse(text, dayfirst=day_first, default=datetime(2000, 1, 1))
        return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
    except (ValueError, ArithmeticError):
        return None
