"""Read CSV, TSV and other delimited text, as spreadsheets and instruments save it."""

import array
import bisect
import itertools
import math
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from safdno.signals import timing
from safdno.signals.arrays import signal_from_array
from safdno.signals.cells import parse_number
from safdno.signals.signal import (
    MAX_CHANNELS,
    ContentError,
    ReadOptions,
    Signal,
    TimeAxis,
    check_size,
    listing,
    select_channels,
)
from safdno.signals.table_layout import TableLayout, find_layout, split_rows
from safdno.signals.table_time import Stamps, TimeColumns, find_time_columns

_HEAD_CHARACTERS = 2**16
_LONGEST_HEADER = 2**17
_BLOCK_CHARACTERS = 2**20
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def read_table(path: Path, options: ReadOptions) -> Signal:
    """Read the numeric columns of a table, taking the sampling rate from its time column."""
    with path.open(encoding=options.encoding) as file:
        for _ in itertools.islice(file, options.skip_lines):
            pass
        head = file.readlines(_HEAD_CHARACTERS) + list(itertools.islice(file, 8))
        if head and len(head[0]) > _LONGEST_HEADER:
            return _read_long_rows(itertools.chain(head, file), head[0], options)
        layout = find_layout(head, options.skip_lines + 1, options.decimal)
        is_wide = len(layout.names) > 16 or len(layout.first_rows) == 1
        is_matrix = options.layout in ("rows", "image") or (
            options.layout == "auto" and not any(layout.names) and is_wide
        )
        time = TimeColumns([], []) if is_matrix else find_time_columns(layout, options)
        names = [name or str(index + 1) for index, name in enumerate(layout.names)]
        channels = _choose_channels(layout, names, time, () if is_matrix else options.columns)

        body = _Body(layout, names, channels, time, options)
        body.read(head[layout.n_header_lines :])
        while lines := file.readlines(_BLOCK_CHARACTERS):
            body.read(lines)
    if is_matrix:
        return signal_from_array(body.samples().T, options)
    return _assemble(body, options)


def _read_long_rows(lines: Iterable[str], first_line: str, options: ReadOptions) -> Signal:
    """Read signals saved as rows, which are too long to examine cell by cell."""
    delimiter = next((mark for mark in "\t;," if mark in first_line), None)
    lines = (line.rstrip(",; \t\n") for line in lines)
    if delimiter == ";" or options.decimal == ",":
        lines = (line.replace(",", ".") for line in lines)
    try:
        matrix = np.loadtxt(lines, delimiter=delimiter, quotechar='"')
    except ValueError as error:
        raise ContentError(f"rows this long must hold only numbers: {str(error)[:200]}") from None
    check_size(matrix.shape)
    return signal_from_array(matrix, options)


def _choose_channels(
    layout: TableLayout, names: list[str], time: TimeColumns, wanted: Sequence[str]
) -> list[int]:
    if wanted:
        channels = select_channels(names, wanted)
        for index in set(channels) & set(time.used):
            raise ContentError(
                f"column {names[index]!r} is the time column, which is not decomposed. If it is "
                "a signal, pass --time-column none."
            )
        return channels
    channels = [
        index
        for index, kind in enumerate(layout.kinds)
        if index not in time.reserved
        and (kind == "number" or (kind == "empty" and layout.names[index]))
    ]
    if not any(layout.kinds[index] == "number" for index in channels):
        raise ContentError(
            f"none of its columns ({listing(names)}) holds a signal, only times or text. Name "
            "one with --column, and pass --time-column none if it was taken for time."
        )
    return channels


class _Body:
    """The rows of a table, gathered block by block so that memory follows the numbers."""

    def __init__(
        self,
        layout: TableLayout,
        names: list[str],
        channels: list[int],
        time: TimeColumns,
        options: ReadOptions,
    ) -> None:
        self.layout, self.names, self.channels, self.time = layout, names, channels, time
        self.stamps = Stamps()
        self.times = array.array("d")
        self._values = array.array("d")
        self._keep_gaps = options.keep_gaps
        self._next_line = options.skip_lines + layout.n_header_lines + 1
        self._n_rows = 0
        self._jumps: list[tuple[int, int]] = []  # rows whose line does not follow the last row's
        self._empty_lines: list[int] = []

    def samples(self) -> np.ndarray:
        """Return the values as ``(channels, rows)``."""
        return np.frombuffer(self._values).reshape(-1, len(self.channels)).T

    def locate(self, row: int) -> str:
        """Name the line of the file that holds a row."""
        first_row, line = self._jumps[bisect.bisect(self._jumps, (row, math.inf)) - 1]
        return f"row {line + row - first_row}"

    def read(self, lines: list[str]) -> None:
        """Add a block of lines."""
        if not self._read_plain_numbers(lines):
            rows = split_rows(lines, self.layout.delimiter, self._next_line, strict=True)
            for line, cells in rows:
                self._read_row(line, cells)
        self._next_line += len(lines)
        check_size([self._n_rows, len(self.channels)])

    def _count_rows(self, line: int, n_rows: int) -> None:
        if not self._jumps or self._jumps[-1][1] - self._jumps[-1][0] != line - self._n_rows:
            self._jumps.append((self._n_rows, line))
        self._n_rows += n_rows

    def _read_plain_numbers(self, lines: list[str]) -> bool:
        """Read a block in compiled code, if it is a full rectangle of ordinary numbers."""
        delimiter, text, used = self.layout.delimiter, "".join(lines), self.time.used
        if self._empty_lines or not text.strip() or "#" in text:
            return False
        kinds = ["f8" if i in (*self.channels, *used) else "U16" for i in range(len(self.names))]
        if self.time.are_stamps:
            if len(used) > 1 or not _ISO_DATE.match(self.layout.first_rows[0][used[0]]):
                return False
            kinds[used[0]] = "M8[us]"
        if self.layout.decimal == ",":
            if "." in text or delimiter == ",":
                return False
            text = text.replace(",", ".")
        if used and delimiter in ",;\t":  # spell out the empty cells that follow a time
            for after in (delimiter, delimiter, "\n"):
                text = text.replace(delimiter + after, f"{delimiter}nan{after}")
        try:
            with warnings.catch_warnings(action="error"):  # NumPy only warns of a time zone
                table = np.loadtxt(
                    text.split("\n"),
                    dtype=[("", kind) for kind in kinds],
                    delimiter=delimiter.strip(" ") or None,
                    comments=None,
                    quotechar='"',
                    ndmin=1,
                )
        except (ValueError, Warning):
            return False
        values = np.column_stack([table[f"f{index}"] for index in self.channels])
        times = table[f"f{used[0]}"] if used else np.empty(0)
        labels = np.unique(table["f0"]) if kinds[0] == "U16" and not used else ()
        if len(table) != len(lines) or np.isinf(values).any() or not np.isfinite(times).all():
            return False
        if any(_SUMMARY_LABEL.fullmatch(label.strip()) for label in labels):
            return False
        self._values.frombytes(values.tobytes())
        if self.time.are_stamps:
            self.stamps.extend(times)
        else:
            self.times.frombytes(times.tobytes())
        self._count_rows(self._next_line, len(lines))
        return True

    def _read_row(self, line: int, cells: list[str]) -> None:
        width = len(self.names)
        if not any(cells):
            # With no time column to tell, a row of empty cells stands for a missing sample.
            if self._n_rows and not self.time.used and (len(cells) > 1 or width == 1):
                self._empty_lines.append(line)
            return
        if any(cells[width:]):
            raise ContentError(
                f"row {line} has {len(cells)} cells, but the table has {width} column(s). A "
                "number or a note that holds the separator must be in quotes."
            )
        if _SUMMARY_LABEL.fullmatch(cells[0]):
            raise ContentError(f"row {line} is a summary ({cells[0]!r}), not a sample. Delete it.")
        if self._empty_lines and not self._keep_gaps:
            raise ContentError(
                f"row {self._empty_lines[0]} is empty, and with no time column it may be a missing "
                "sample. Delete the row if it is not, or pass --fill to interpolate it."
            )
        for empty_line in self._empty_lines:
            self._values.extend([math.nan] * len(self.channels))
            self._count_rows(empty_line, 1)
        self._empty_lines.clear()

        cells += [""] * (width - len(cells))
        if not self.time.are_stamps:
            self.times.extend([self._number(line, cells, index) for index in self.time.used])
        elif not self.stamps.append(stamp := [cells[index] for index in self.time.used]):
            raise ContentError(
                f"row {line} has {' '.join(stamp)[:40]!r} for its date or time. Correct it, or "
                "pass --time-column none to take the rows as evenly spaced."
            )
        self._values.extend([self._number(line, cells, index) for index in self.channels])
        self._count_rows(line, 1)

    def _number(self, line: int, cells: list[str], index: int) -> float:
        number = parse_number(cells[index], self.layout.decimal)
        if number is None or math.isinf(number):
            remedy = "Correct it, or empty the cell and pass --fill"
            if not self._n_rows:
                remedy = "Correct it; if the table starts further down, pass --skip-lines"
            if re.fullmatch(r"[-+\d.,\s]*[.,][\d.,\s]*", cells[index]):
                remedy = "Pass --decimal . or --decimal , to say which mark is the decimal one"
            raise ContentError(
                f"row {line}, column {self.names[index]!r} holds {cells[index][:40]!r}, which is "
                f"not a finite number. {remedy}."
            )
        return number


def _assemble(body: _Body, options: ReadOptions) -> Signal:
    samples, channels, names = body.samples(), body.channels, body.names
    if not samples.size:
        raise ContentError("it has no rows of numbers.")
    if len(channels) > MAX_CHANNELS or (
        options.layout == "auto" and len(channels) > len(samples.T)
    ):
        raise ContentError(
            f"it has {len(channels)} columns and only {len(samples.T)} row(s). Pass --layout rows "
            "if each row is a signal, or --layout columns if each column is."
        )
    has_values = ~np.isnan(samples).all(axis=1)
    if not options.columns and has_values.any() and not has_values.all():
        samples, channels = samples[has_values], list(itertools.compress(channels, has_values))

    notes = []
    sampling = timing.Sampling(TimeAxis(), None)
    if used := body.time.used:
        if body.time.are_stamps:
            sampling = body.stamps.sampling(body.locate, keep_gaps=options.keep_gaps)
        else:
            label = f"{body.layout.names[used[0]]} {body.layout.units[used[0]]}"
            sampling = timing.sampling_from_numbers(
                np.frombuffer(body.times), label, body.locate, keep_gaps=options.keep_gaps
            )
        notes.append(f"Time is taken from column {listing([names[index] for index in used])}.")
    left_out = [
        name
        for index, name in enumerate(names)
        if index not in (*channels, *used)
        and (body.layout.names[index] or body.layout.kinds[index] != "empty")
    ]
    if left_out and not options.columns:
        notes.append(f"Left out as text, time or empty: column {listing(left_out)}.")
    channel_names = tuple(names[index] for index in channels)
    return Signal(sampling.arrange(samples), channel_names, sampling.axis, tuple(notes))
