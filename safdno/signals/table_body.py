"""Read the rows of a table with pandas, block by block so that memory follows the numbers."""

import array
import bisect
import io
import math
import re
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import pandas as pd

from safdno.signals.cell_dates import day_first_choices, read_calendar, read_stamps
from safdno.signals.cell_numbers import NAME_THE_MARK, parse_number
from safdno.signals.read_options import ContentError, ReadOptions, check_size
from safdno.signals.table_header import COMMENT, Header, split_rows
from safdno.signals.time_columns import TimeColumns

_BLOCK_ROWS, _BLOCK_CELLS = 2**14, 2**20
_LONGEST_PREAMBLE = 100  # rows
_SUMMARY_LABEL = r'[ "]*(?i:(?:grand )?(?:totals?|sum|mean|average)):?"?'
_EMPTY, _NO_ROW, _SUMMARY = "<empty>", "<no-row>", "<summary>"


class Body:
    """The chosen columns of the table that begins at the position of `file`."""

    def __init__(
        self,
        file: TextIO,
        header: Header,
        channels: list[int],
        time: TimeColumns,
        options: ReadOptions,
    ) -> None:
        self._header = header
        # Text counts as missing in a column that began empty, as one of remarks does.
        self._lenient = set() if options.columns else set(header.columns("empty"))
        if options.sampling_rate is not None:
            self._lenient |= set(time.used)
        self._passed_over: list[int] = []  # for each line without data, the samples above it
        self.empty_rows: dict[int, int] = {}  # the same, for rows of empty cells, by their number
        self._n_samples = 0
        values = array.array("d")  # which grows in place
        choices = [False]
        if time.form == "stamps":
            choices = day_first_choices(header.first_rows[0][time.used[0]])
        times = [array.array("d") for _ in choices]
        for block in self._blocks(file, time):
            check_size([self._n_samples, len(channels)])
            values.frombytes(self._numbers(block, channels).tobytes())
            if time.form == "stamps":
                readings = read_stamps([block[index].to_numpy() for index in time.used], choices)
            elif time.form == "calendar":
                readings = [read_calendar(list(self._numbers(block, time.used).T))]
            else:
                readings = [self._numbers(block, time.used)]
            for gathered, reading in zip(times, readings, strict=True):
                gathered.frombytes(reading.tobytes())
        self.samples = np.frombuffer(values).reshape(-1, len(channels)).T
        self.times = [np.frombuffer(reading) for reading in times]

    def locate(self, sample: int) -> str:
        """Name the row of the file that holds a sample."""
        return f"row {self._header.first_row + sample + bisect.bisect(self._passed_over, sample)}"

    def _blocks(self, file: TextIO, time: TimeColumns) -> Iterator[pd.DataFrame]:
        """Yield the rows that hold data, indexed by their numbers in the file."""
        header, width, start = self._header, len(self._header.names), file.tell()
        text = _MarkedText(file, header.delimiter, width)
        try:
            for block in pd.read_csv(
                text,
                sep=r"\s+" if header.delimiter == " " else header.delimiter,
                decimal=header.decimal or ".",
                names=range(max(width, header.most_cells) + 1),
                dtype=dict.fromkeys(time.used, "S80") if time.form == "stamps" else None,
                index_col=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=min(_BLOCK_ROWS, _BLOCK_CELLS // width + 1),
            ):
                block.index += header.first_row
                yield self._rows_with_data(block)
        except pd.errors.ParserError:
            _find_broken_row(file, start, header)
            raise
        # A cell in quotes may hold a line break, but a stray quote swallows rows.
        if self._n_samples + len(self._passed_over) != text.n_lines:
            _find_broken_row(file, start, header)

    def _rows_with_data(self, block: pd.DataFrame) -> pd.DataFrame:
        width = len(self._header.names)
        is_marked = block.iloc[:, width:].notna().to_numpy().any(axis=1)
        for row, mark in block[width][is_marked].items():
            if mark == _SUMMARY:
                raise ContentError(f"row {row} is a summary, not a sample. Delete it.")
            if mark not in (_EMPTY, _NO_ROW):
                raise _too_many_cells(row, width)
            self._passed_over.append(row - self._header.first_row - len(self._passed_over))
            if mark == _EMPTY:
                self.empty_rows[row] = self._passed_over[-1]
        block = block[~is_marked] if is_marked.any() else block
        self._n_samples += len(block)
        return block

    def _numbers(self, block: pd.DataFrame, columns: list[int]) -> np.ndarray:
        """Give ``(rows, columns)``, reading the cells that pandas has left as text."""
        cells = block[columns]
        for index, dtype in cells.dtypes.items():
            if dtype.kind not in "iuf":
                cells = cells.copy(deep=False)
                cells[index] = cells[index].map(self._number, na_action="ignore")
        numbers = cells.to_numpy(float)
        is_text = np.isinf(numbers)
        if not is_text.any():
            return numbers
        is_strict = [index not in self._lenient for index in columns]
        if len(faults := np.argwhere(is_text & is_strict)):
            row, column = faults[0]
            raise self._not_a_number(block, block.index[row], columns[column])
        return np.where(is_text, np.nan, numbers)

    def _number(self, cell: object) -> float:
        number = parse_number(str(cell).strip().strip("'"), self._header.decimal)
        return math.inf if number is None else number

    def _not_a_number(self, block: pd.DataFrame, row: int, column: int) -> ContentError:
        cell = str(block.at[row, column])
        if re.fullmatch(r"[-+\d.,\s]*[.,][\d.,\s]*", cell):
            remedy = NAME_THE_MARK
        elif row < self._header.first_row + _LONGEST_PREAMBLE:
            remedy = "Correct it; if the table starts here or further down, pass `skip_lines`"
        else:
            remedy = "Correct it, or empty the cell and pass `keep_gaps=True`"
        return ContentError(
            f"row {row}, column {self._header.labels[column]!r} holds {cell[:40]!r}, which is not "
            f"a finite number. {remedy}."
        )


class _MarkedText(io.TextIOBase):
    """A file's text for pandas, with each line that is no sample marked past the last column.

    So rows keep their numbers, ``#N/A`` is no comment, and a blank row differs from one of NaN.
    """

    def __init__(self, file: TextIO, delimiter: str, width: int) -> None:
        self._file, self._delimiter, self._width = file, delimiter, width
        blank = rf'(?:[ \t\0{delimiter}]|"")*+'
        summary = rf"(?P<summary>{_SUMMARY_LABEL}[{delimiter}].*)"
        no_data = rf"{blank}|{COMMENT.pattern}.*|{summary}"
        self._no_data = re.compile(rf'\n(?!"?[-\d])(?:{no_data})(?=\n)')  # numbers fail at once
        self.n_lines = 0

    def read(self, size: int | None = -1, /) -> str:
        text = self._file.read(size or -1) + self._file.readline()
        if text and not text.endswith("\n"):
            text += "\n"
        self.n_lines += text.count("\n")
        return self._no_data.sub(self._marked, f"\n{text}")[1:]

    def _marked(self, line: re.Match[str]) -> str:
        has_cells = self._width == 1 or self._delimiter in line[0].strip(" \n")
        if line["summary"]:
            mark = _SUMMARY
        else:
            mark = _EMPTY if has_cells and not COMMENT.match(line[0], 1) else _NO_ROW
        return "\n" + self._delimiter.join(["nan"] * self._width + [mark])


def _find_broken_row(file: TextIO, start: int, header: Header) -> None:
    """Go through the table again, slowly, to name a row with a stray quote or too many cells."""
    file.seek(start)
    for row in split_rows(file, header.delimiter, header.first_row, strict=True):
        if any(row.cells[len(header.names) :]):
            raise _too_many_cells(row.line, len(header.names))


def _too_many_cells(row: int, width: int) -> ContentError:
    return ContentError(
        f"row {row} has more cells than the table's {width} column(s). A number or a note that "
        "holds the separator must be in quotes."
    )
