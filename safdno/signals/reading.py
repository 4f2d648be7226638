"""Read a signal from any supported file."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from hardy.arguments import check_sampling_rate
from safdno.signals.array_files import read_mat, read_npy, read_npz
from safdno.signals.recorder_files import read_edf, read_wav, read_wfdb
from safdno.signals.signal import ContentError, Layout, ReadOptions, Signal, TimeAxis
from safdno.signals.tables import read_table

_READERS: dict[str, Callable[[Path, ReadOptions], Signal]] = {
    ".csv": read_table,
    ".tsv": read_table,
    ".tab": read_table,
    ".txt": read_table,
    ".wav": read_wav,
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    ".edf": read_edf,
    ".bdf": read_edf,
    ".hea": read_wfdb,
    ".dat": read_wfdb,
}


def read_signal(
    path: str | os.PathLike[str],
    *,
    columns: str | Sequence[str] = (),
    variable: str | None = None,
    layout: Layout = "auto",
    sampling_rate: float | None = None,
    time_column: str | None = None,
    keep_gaps: bool = False,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    skip_lines: int = 0,
) -> Signal:
    """Read a CSV, TSV, WAV, NPY, NPZ, MAT, EDF, BDF or WFDB file.

    Parameters
    ----------
    path : path
        The extension tells the format.
    columns : str or sequence of str
        Names of the channels to read, or their positions counting from 1. By default, every
        numeric one that is not time.
    variable : str, optional
        The array to read from a MAT or NPZ file that holds several.
    layout : {"auto", "columns", "rows", "image"}
        Whether a matrix holds a signal in each column, one in each row, or an image. "auto"
        goes by its shape, and refuses a shape that could be either.
    sampling_rate : float, optional
        In Hz. It replaces the rate that the file gives.
    time_column : str, optional
        The column or variable that holds time, if it is not found by itself, or "none" to
        take the rows as evenly spaced whatever their times.
    keep_gaps : bool
        Return NaN for rows that the time column shows to be absent, instead of raising.
    decimal : {".", ","}, optional
        The decimal mark of a table whose numbers leave it in doubt.
    encoding : str
        The encoding of a table.
    skip_lines : int
        Lines to pass over at the top of a table. A title needs none.

    Returns
    -------
    Signal
        Its ``samples`` are ``(channels, samples)``, with NaN for missing values.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous or too large. The message names the file and the cause.
    """
    path = Path(path)
    if layout not in get_args(Layout):
        raise ValueError(f"Got {layout=}; choose from {get_args(Layout)}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"Got {decimal=}; choose '.' or ','.")
    if skip_lines < 0:
        raise ValueError(f"Got {skip_lines=}; it cannot be negative.")
    if sampling_rate is not None:
        check_sampling_rate(sampling_rate)
    if not path.exists() and path.with_name(f"{path.name}.hea").is_file():
        path = path.with_name(f"{path.name}.hea")  # WFDB tools name a record without extension
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file in it.")
    if path.stat().st_size == 0:
        raise ValueError(f"Cannot read {path}: it is empty.")
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(
            f"Cannot read {path}: its extension is none of {', '.join(_READERS)}. Save a "
            "workbook as CSV, and a picture as NPY."
        )

    options = ReadOptions(
        columns=[columns] if isinstance(columns, str) else [str(name) for name in columns],
        variable=variable,
        layout=layout,
        time_column=time_column,
        decimal=decimal,
        encoding=encoding,
        skip_lines=skip_lines,
        keep_gaps=keep_gaps,
    )
    try:
        signal = reader(path, options)
    except (ImportError, PermissionError):
        raise
    except ContentError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    except Exception as error:  # on a damaged file, the formats' libraries raise any type
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        if reader is read_table and isinstance(error, UnicodeError):
            cause = "wrong encoding: save it as UTF-8, or pass --encoding, such as cp1252 or utf-16"
        raise ValueError(f"Cannot read {path} as a {path.suffix} file ({cause}).") from error
    if not signal.samples.size:
        raise ValueError(f"Cannot read {path}: it holds no samples.")
    if sampling_rate is not None:
        signal = replace(signal, time=TimeAxis(sampling_rate, "s"))
    return signal
