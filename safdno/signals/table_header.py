"""Work out a table's separator, header and kinds of column from its first lines."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from safdno.signals.cell_dates import are_stamps, looks_like_stamp
from safdno.signals.cell_numbers import find_decimal_mark, is_missing, is_number, parse_number
from safdno.signals.read_options import ContentError
from safdno.signals.time_names import UNITS, hints_at_time, names_axis, names_time

Kind = Literal["number", "stamp", "text", "empty"]

COMMENT = re.compile(r"[ \t]*(#(?!N/A|[A-Za-z/0]+[!?])|```)")
_UNIT = re.compile(
    r"|-+|[(\[].*[)\]]|[kMmµμun]?(V|A|s|m|g|Hz|Pa|N|T|W|bar|rad|l)|%|.?[CFK]|ppmv?|mmHg|[br]pm|dB.?"
    r"|(?i:(milli|micro)?(volt|amp|ampere|watt|count|unit|deg|degree)s?)|\w{1,3}/\w{1,3}.{0,2}"
    r"|a\.u\.|NU|h*:?m+:ss.*"
)
_GARBLED = re.compile(r"\W*\d[\W\d]*")
_SINGLE_COLUMN = "\x1f"  # a separator that no table uses


class Row(NamedTuple):
    """The cells of a row, and the number of its last line."""

    line: int
    cells: list[str]


@dataclass(frozen=True, kw_only=True)
class Header:
    """What the first lines of a table say about all of it."""

    delimiter: str
    decimal: str | None
    names: list[str]  # empty for a column that has none
    units: list[str]
    kinds: list[Kind]
    first_row: int  # the number of the line under the header
    first_rows: list[list[str]]
    most_cells: int  # in one of those, with any empty ones past the last column

    @cached_property
    def labels(self) -> list[str]:
        """The name of each column, or else its position from 1."""
        return [name or str(index + 1) for index, name in enumerate(self.names)]

    @cached_property
    def titles(self) -> list[str]:
        """The name of each column, with its unit in brackets."""
        pairs = zip(self.names, self.units, strict=True)
        return [f"{name} ({unit})" if unit else name for name, unit in pairs]

    @property
    def present(self) -> list[int]:
        """The columns that have a name or any content."""
        return [i for i, kind in enumerate(self.kinds) if kind != "empty" or self.names[i]]

    def columns(self, kind: Kind) -> list[int]:
        """List the columns of one kind."""
        return [index for index, each in enumerate(self.kinds) if each == kind]

    def numbers(self, index: int) -> np.ndarray:
        """Give the first numbers of a column."""
        return np.array([parse_number(row[index], self.decimal) for row in self.first_rows], float)


def split_rows(
    lines: Iterable[str], delimiter: str, first_line: int, *, strict: bool = False
) -> Iterator[Row]:
    """Split lines into trimmed cells, leaving out comments."""
    if delimiter == " ":
        lines = (re.sub(r"[ \t]+", " ", line.strip()) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = first_line - 1
    try:
        for cells in reader:
            line = first_line + reader.line_num - 1
            if not (cells and COMMENT.match(cells[0])):
                yield Row(line, [_unquoted(cell.strip()) for cell in cells])
    except csv.Error as error:
        raise ContentError(f"line {line + 1} has a stray quote or is not text ({error}).") from None


def find_header(lines: list[str], first_line: int, decimal: str | None) -> Header:
    """Find the header in the first `lines`, of which the first has the number `first_line`."""
    delimiter = _find_delimiter(lines, decimal)
    rows = [row for row in split_rows(lines, delimiter, first_line) if any(row.cells)]
    body = _typical_rows(rows)
    width = statistics.mode(len(cells) for cells in body)
    kinds = [_kind_of(column) for column in zip(*_padded(body, width), strict=True)]
    if "number" not in kinds:
        raise ContentError(f"no column holds plain numbers; a row reads {body[-1][:6]}.")

    n_header_rows = _count_header_rows(rows, kinds)
    header = [cells for _, cells in rows[:n_header_rows]] or _commented_header(lines, delimiter)
    names, units = _names_and_units(header, kinds, delimiter)
    if names and any(kind != "empty" for kind in kinds[len(names) :]):
        raise ContentError(
            f"its header names {len(names)} columns but its rows have {width} cells, as in "
            f"{body[-1][:6]}. Name every column; numbers with commas need quotes or semicolons. "
            "If that line is no header, pass over it with `skip_lines`."
        )
    width = max(width, len(names))
    kinds += ["empty"] * (width - len(kinds))
    first_rows = _padded([cells for _, cells in rows[n_header_rows:]], width)
    numbers = (
        cell
        for cells in first_rows[:: 1 + len(first_rows) * width // 4000]
        for cell, kind in zip(cells, kinds, strict=True)
        if kind == "number"
    )
    return Header(
        delimiter=delimiter,
        decimal=decimal or find_decimal_mark(numbers, delimiter),
        names=_padded([names], width)[0],
        units=_padded([units], width)[0],
        kinds=kinds,
        first_row=rows[n_header_rows - 1].line + 1 if n_header_rows else first_line,
        most_cells=max(len(row.cells) for row in rows[n_header_rows:]),
        first_rows=first_rows,
    )


def _unquoted(cell: str) -> str:
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == "'" else cell


def _typical_rows(rows: list[Row]) -> list[list[str]]:
    """Return the end of the longest run of rows with values, or of the last if all are short."""
    runs = itertools.groupby((row.cells for row in rows), lambda cells: any(map(_is_value, cells)))
    bodies = [list(run) for has_values, run in runs if has_values]
    if not bodies:
        raise ContentError("it has no rows of numbers.")
    body = max(bodies, key=len)
    if len(body) < 20 and len(bodies[-1]) > 2:  # the settings above may be longer than the table
        body = bodies[-1]
    return body[len(body) // 3 :][-60:]


def _padded(rows: list[list[str]], width: int) -> list[list[str]]:
    return [(cells + [""] * width)[:width] for cells in rows]


def _is_value(cell: str) -> bool:
    return is_number(cell) or looks_like_stamp(cell)


def _find_delimiter(lines: list[str], decimal: str | None) -> str:
    bare = [re.sub(r'"[^"]*"', "0", line).strip(" \n") for line in lines]
    bare = [line for line in bare if re.search(r"\d", line) and not COMMENT.match(line)]
    bare = bare[len(bare) // 3 :]
    for delimiter in "\t;|":
        if 2 * sum(delimiter in line for line in bare) > len(bare):
            return delimiter
    spaced = [re.split(" +", line) for line in bare[-20:]]
    n_spaced = sum(
        len(cells) > 1 and all(_is_value(cell) and cell[-1] != "," for cell in cells)
        for cells in spaced
    )
    if 2 * n_spaced > len(spaced) and not any(re.search(r",.*[:.]|[:.].*,", line) for line in bare):
        return " "
    if 2 * sum("," in line for line in bare) <= len(bare):
        return _SINGLE_COLUMN
    # A spreadsheet that writes decimal commas saves one column with no separator at all.
    if all(re.fullmatch(r"[-+−]?[\d.]+(,\d+)?([eE][-+]?\d+)?", line) for line in bare):
        titles = [line for line in lines if re.search(r"[^\W\deE]", line)]
        has_one_name = bool(titles) and "," not in titles[-1]
        has_split_numbers = any("," not in line or re.search(r",0\d", line) for line in bare[:-1])
        if decimal == "," or (decimal is None and (has_one_name or has_split_numbers)):
            return _SINGLE_COLUMN
    return ","


def _kind_of(column: Iterable[str]) -> Kind:
    cells = [cell for cell in column if not is_missing(cell)]
    if not cells:
        return "empty"
    if 2 * sum(map(is_number, cells)) >= len(cells):
        return "number"
    return "stamp" if are_stamps(cells) else "text"


def _count_header_rows(rows: list[Row], kinds: list[Kind]) -> int:
    """Find the first complete row of data, then go up to the nearest row of names.

    Rows in between count as data, so a faulty cell in them is reported and not skipped.
    """
    columns = [index for index, kind in enumerate(kinds) if kind in ("number", "stamp")]
    table = _padded([cells for _, cells in rows], len(kinds))
    values = [[cells[index] for index in columns] for cells in table]
    numbered = [str(number) for number in range(len(kinds))]
    if (len(kinds) > 2 and table[0] == numbered) or table[0] == ["", *numbered[:-1]]:
        return 1  # as pandas names columns by default
    unused = [index for index, kind in enumerate(kinds) if kind == "empty"]
    complete = [n for n, cells in enumerate(values) if all(map(_is_value, cells))]
    # A row of settings may have a number for each channel, but has its label where data have none.
    unlabeled = (n for n in complete if all(is_missing(table[n][index]) for index in unused))
    first = next(unlabeled, complete[0] if complete else len(rows) // 2)
    for n in reversed(range(first)):
        cells = values[n]
        if any(names_time(cell) for cell in cells):
            return n + 1
        is_under_a_name = len(columns) == 1 and n and rows[n - 1].line + 1 == rows[n].line
        if is_under_a_name and re.search(r"(?<![\w(\[])\d", cells[0]):
            continue  # such as 'about 1.5', a faulty value
        has_number = any(_is_value(cell) or (n and _GARBLED.fullmatch(cell)) for cell in cells)
        if not has_number and not all(map(is_missing, cells)):
            return n + 1
        if not any(cells) and (n == 0 or rows[n].cells[0].startswith("sep=")):
            return n + 1  # a title in a column of labels
    return 0


def _commented_header(lines: list[str], delimiter: str) -> list[list[str]]:
    """Return the names in the last leading comment, where ``numpy.savetxt`` puts them."""
    comments = []
    for line in lines:
        if not COMMENT.match(line):
            break
        comments.append(line.strip().lstrip("#`"))
    return [cells for _, cells in split_rows(comments[-1:], delimiter, 1) if any(cells)]


def _is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell)) or cell.casefold() in UNITS


def _describes(lower: list[str], upper: list[str]) -> bool:
    """Whether a row holds units or the like, and the row above it their columns' names."""
    if sum(map(bool, upper[1:])) < sum(map(bool, lower[1:])):
        return False
    if any(map(_is_value, upper)):  # channels may be numbered
        return hints_at_time(upper[0]) and len(upper[0].split()) == 1 and all(map(_is_unit, lower))
    if all(map(_is_unit, lower)) or (upper[0] and not lower[0] and len(lower) > 2):
        return True
    if len(lower) == 1 or any(hints_at_time(cell) and not _is_unit(cell) for cell in lower):
        return False
    if names_time(upper[0]) or upper[0] == "t":
        return True
    if names_axis(upper[0]) and all(map(_is_unit, lower[1:])):
        return True
    # Names seldom repeat, but units and notes such as 'average' do.
    upper_repeats, lower_repeats = (len(set(row[1:])) < len(row[1:]) for row in (upper, lower))
    return lower_repeats and (not upper_repeats or all(map(_is_unit, upper[1:])))


def _with_units_joined(cells: list[str]) -> list[str]:
    """Put a name and its unit together again, as in ``Time [ms]``, where spaces part the cells."""
    return re.split(r" (?![(\[])", " ".join(cells))


def _names_and_units(
    header: list[list[str]], kinds: list[Kind], delimiter: str
) -> tuple[list[str], list[str]]:
    """Pick the row of names from the rows above the data, and the row of units under it."""
    if not header:
        return [], []
    if delimiter == " ":
        header = [row if len(row) == len(kinds) else _with_units_joined(row) for row in header]
    columns = [index for index, kind in enumerate(kinds) if kind != "empty"]
    cells = [[row[index] for index in columns] for row in _padded(header, len(kinds))]
    n = len(header) - 1
    while n and _describes(cells[n], cells[n - 1]):
        n -= 1
    names, units = header[n], header[n + 1] if n + 1 < len(header) else []
    is_title = len(kinds) > 1 and len(names) == 1
    if is_title or (delimiter == " " and len(names) != len(kinds)):
        return [], []
    return names, units
