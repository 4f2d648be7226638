"""Read CSV, TSV and other delimited text, as spreadsheets and instruments save it."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from safdno.signals.array_files import signal_from_array
from safdno.signals.read_options import (
    MAX_CHANNELS,
    ContentError,
    ReadOptions,
    check_size,
    listing,
    select_channels,
)
from safdno.signals.sampling import Times, with_times
from safdno.signals.signal import Signal
from safdno.signals.table_body import Body
from safdno.signals.table_header import Header, find_header
from safdno.signals.time_columns import TimeColumns, find_time_columns
from safdno.signals.time_names import is_ramp

_HEAD_CHARACTERS = 2**16
_LONGEST_HEADER = 2**17


def read_table(path: Path, options: ReadOptions) -> Signal:
    """Read the numeric columns of a table, taking the sampling rate from its time column."""
    try:
        with path.open(encoding=options.encoding) as file:
            return _read_text(file, options)
    except UnicodeError:
        raise ContentError(
            "it is not text in the expected encoding. Save a table or a workbook as UTF-8 CSV, or "
            "pass `encoding`, such as cp1252 or utf-16. Save a picture as NPY."
        ) from None


def _read_text(file: TextIO, options: ReadOptions) -> Signal:
    _go_to_line(file, options.skip_lines + 1)
    head = file.readlines(_HEAD_CHARACTERS) + list(itertools.islice(file, 8))
    if head and len(head[0]) > _LONGEST_HEADER:
        return _read_long_rows(itertools.chain(head, file), head[0], options)
    header = find_header(head, options.skip_lines + 1, options.decimal)
    is_wide = len(header.names) > 16 or len(header.first_rows) == 1
    is_matrix = options.layout in ("rows", "image") or (
        options.layout == "auto" and is_wide and not any(header.names)
    )
    time = TimeColumns([], []) if is_matrix else find_time_columns(header, options)
    channels = _choose_channels(
        header, time, replace(options, columns=()) if is_matrix else options
    )
    _go_to_line(file, header.first_row)
    body = Body(file, header, channels, time, options)
    samples = body.samples if time.used else _with_empty_rows(body, options)
    if is_matrix:
        return signal_from_array(samples.T, options)

    has_values = np.array([not np.isnan(channel).all() for channel in samples])
    if not options.columns and has_values.any() and not has_values.all():
        samples, channels = samples[has_values], list(itertools.compress(channels, has_values))
    n_rows = samples.shape[1]
    if len(channels) > MAX_CHANNELS or (options.layout == "auto" and len(channels) > n_rows):
        raise ContentError(
            f'it has {len(channels)} columns and only {n_rows} row(s). Pass `layout="rows"` if '
            'each row is a signal, or `layout="columns"` if each column is.'
        )
    signal = Signal(samples, tuple(header.labels[index] for index in channels))
    if time.used:
        source = f"column {listing([header.labels[index] for index in time.used])}"
        label = header.titles[time.used[0]] if time.form == "numbers" else None
        times = Times(body.times, source, label, body.locate)
        signal = with_times(signal, times, options)
    elif options.time_column is None and len(channels) > 1 and is_ramp(samples[0, :1000]):
        first = listing(signal.names[:1])
        signal = signal.with_note(f"If column {first} is time, name it with `time_column`.")
    left_out = sorted(set(header.present) - {*channels, *time.used})
    if left_out and not options.columns:
        names = listing([header.labels[index] for index in left_out])
        signal = signal.with_note(f"Left out as text, time or empty: column {names}.")
    return signal


def _go_to_line(file: TextIO, number: int) -> None:
    file.seek(0)
    for _ in itertools.islice(iter(file.readline, ""), number - 1):
        pass


def _read_long_rows(lines: Iterable[str], first_line: str, options: ReadOptions) -> Signal:
    """Read signals saved as rows, which have too many cells for pandas."""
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


def _choose_channels(header: Header, time: TimeColumns, options: ReadOptions) -> list[int]:
    if options.columns:
        channels = select_channels(header.labels, options.columns)
        times = [header.labels[index] for index in channels if index in time.used]
        if times and options.sampling_rate is None:
            raise ContentError(
                f"column {listing(times)} is the time column, which is not decomposed. If it is "
                'a signal, pass `time_column="none"`.'
            )
        return channels
    if set(header.columns("number")) <= set(time.reserved):
        raise ContentError(
            f"none of its columns ({listing(header.labels)}) holds a signal, only times or text. "
            'Name one with `columns`, and pass `time_column="none"` if it was taken for time.'
        )
    others = {*time.reserved, *header.columns("text")}
    return [index for index in header.present if index not in others]


def _with_empty_rows(body: Body, options: ReadOptions) -> np.ndarray:
    """With no time column to tell, take a row of empty cells for a missing sample."""
    inner = {row: n for row, n in body.empty_rows.items() if 0 < n < body.samples.shape[1]}
    if not inner:
        return body.samples
    if not options.keep_gaps:
        raise ContentError(
            f"row {min(inner)} is empty, and with no time column it may be a missing sample. "
            "Delete the row if it is not, or pass `keep_gaps=True` if it is."
        )
    return np.insert(body.samples, list(inner.values()), np.nan, axis=1)
