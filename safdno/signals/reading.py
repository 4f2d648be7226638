"""Read a signal from any supported file."""

import math
import os
import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from hardy.arguments import positive_number
from safdno.signals.file_changes import unchanged
from safdno.signals.read_options import ContentError, Layout, ReadOptions
from safdno.signals.signal import Signal, TimeAxis

# Each is imported only when it is needed, since pandas in particular is slow to import.
_READERS = {
    **dict.fromkeys([".npy", ".npz", ".mat"], "array_files:read_arrays"),
    **dict.fromkeys([".edf", ".bdf"], "physio_files:read_edf"),
    **dict.fromkeys([".hea", ".dat"], "physio_files:read_wfdb"),
    ".wav": "wav_files:read_wav",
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
    """Read a table of text, or a WAV, NPY, NPZ, MAT, EDF, BDF or WFDB file.

    Parameters
    ----------
    path : path
        The extension tells the format; a file with any other is read as a table.
    columns : str or sequence of str
        Names of the channels to read, or their positions counting from 1. By default, every
        numeric one that is not time.
    variable : str, optional
        The array to read from a MAT or NPZ file that holds several.
    layout : {"auto", "columns", "rows", "image"}
        Whether a matrix holds a signal in each column, one in each row, or an image. "auto"
        goes by its shape, and refuses a shape that could be either.
    sampling_rate : float, optional
        In Hz. It replaces the rate that the file gives, and no time column can then refuse it.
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
        raise ValueError(f"`layout` is {layout!r}; choose from {get_args(Layout)}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` is {decimal!r}; choose '.' or ','.")
    if skip_lines < 0:
        raise ValueError(f"`skip_lines` is {skip_lines}; it cannot be negative.")
    if sampling_rate is not None:
        positive_number("sampling_rate", sampling_rate)
    if not path.exists() and path.with_name(f"{path.name}.hea").is_file():
        path = path.with_name(f"{path.name}.hea")  # WFDB tools name a record without extension
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file in it.")
    if path.stat().st_size == 0:
        raise ValueError(f"Cannot read {path}: it is empty.")
    options = ReadOptions(
        columns=[columns] if isinstance(columns, str) else [str(name) for name in columns],
        variable=variable,
        layout=layout,
        sampling_rate=sampling_rate,
        time_column=time_column,
        decimal=decimal,
        encoding=encoding,
        skip_lines=skip_lines,
        keep_gaps=keep_gaps,
    )
    reader = _READERS.get(path.suffix.lower(), "table_files:read_table")
    with unchanged(path), _naming(path):
        signal: Signal = pkgutil.resolve_name(f"safdno.signals.{reader}")(path, options)
        if not signal.samples.size:
            raise ContentError("it holds no samples.")
        if sampling_rate is None and not 0 < signal.time.rate < math.inf:
            raise ContentError(f"its sampling rate is {signal.time.rate}. Pass `sampling_rate`.")
    if sampling_rate is not None:
        if signal.time.hertz and not math.isclose(signal.time.hertz, sampling_rate, rel_tol=1e-6):
            signal = signal.with_note(
                f"`sampling_rate` replaces the file's {signal.time.hertz:g} Hz."
            )
        signal = replace(signal, time=TimeAxis(sampling_rate, "s"))
    return replace(signal, file=str(path))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn a reader's failure into one ValueError that names the file."""
    try:
        yield
    except (ImportError, PermissionError):
        raise
    except ContentError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    except Exception as error:  # on a damaged file, the formats' libraries raise any type
        if isinstance(error, ValueError) and str(path) in str(error):
            raise
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise ValueError(f"Cannot read {path} as a {path.suffix} file ({cause}).") from error
