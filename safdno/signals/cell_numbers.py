"""Read one cell of a table as a number, however a spreadsheet has dressed it."""

import math
import re
from collections.abc import Iterable

from safdno.signals.read_options import ContentError

NAME_THE_MARK = 'Pass `decimal="."` or `decimal=","` to say which mark is the decimal one'

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "missing"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Za-z/0]+[!?]")
_ASCII_SIGNS = str.maketrans("−－＋．，", "--+.,")
_SYMBOL = re.compile(r"\s?(?:[$€£¥]\s?|%$)")
_ACCOUNTING_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:[,'’\s]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:[.'’\s]\d{3})+(?:,\d*)?"),
}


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
                f"{cell!r} may have a decimal mark or a thousands separator. {NAME_THE_MARK}."
            )
    return None
