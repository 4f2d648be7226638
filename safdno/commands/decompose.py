"""`safdno decompose`: decompose the signals or the image in a file."""

import json
import warnings
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

import tm
from safdno.outputs import check_free_folder, progress_bar
from safdno.signals import Signal, read_signal
from safdno.signals.signal import Layout, listing
from safdno.signals.staging import staged_folder
from safdno.signals.summary import Result, print_summary, summarize
from tm import Method

DEFAULT_MODES, DEFAULT_WINDOW = 20, 4096
LONGEST_IN_ONE_PIECE = 2**20

_METHOD = Parameter(group="Method", negative=())
_READING = Parameter(group="Reading", negative=())
_WINDOWS = Parameter(group="Windows")


def decompose(
    file: Path,
    *,
    modes: int | None = None,
    column: Annotated[list[str] | None, Parameter(negative=())] = None,
    out: Path | None = None,
    as_json: Annotated[bool, Parameter(name="--json", negative=())] = False,
    method: Annotated[Method, _METHOD] = "greedy",
    tolerance: Annotated[float | None, _METHOD] = None,
    noise_level: Annotated[float | None, _METHOD] = None,
    shared_poles: Annotated[bool, _METHOD] = False,
    periodic: Annotated[bool, _METHOD] = False,
    fill: Annotated[bool, _READING] = False,
    rate: Annotated[float | None, _READING] = None,
    start: Annotated[float | None, _READING] = None,
    stop: Annotated[float | None, _READING] = None,
    time_column: Annotated[str | None, _READING] = None,
    variable: Annotated[str | None, _READING] = None,
    layout: Annotated[Layout, _READING] = "auto",
    decimal: Annotated[Literal[".", ","] | None, _READING] = None,
    encoding: Annotated[str, _READING] = "utf-8-sig",
    skip_lines: Annotated[int, _READING] = 0,
    window: Annotated[int | None, _WINDOWS] = None,
    max_gap: Annotated[int | None, _WINDOWS] = None,
    workers: Annotated[int | None, _WINDOWS] = None,
) -> None:
    """Decompose a signal or an image into adaptive Fourier modes.

    Parameters
    ----------
    file
        A CSV, TSV, WAV, NPY, NPZ, MAT, EDF, BDF or WFDB file.
    modes
        The most modes for each channel, window or axis of an image. 20 unless a target is given.
    column
        A channel to decompose, by name or by position from 1; repeat for several. All by default.
    out
        A new or empty folder for the decomposition, tables and pictures.
    as_json
        Print the summary as JSON.
    method
        How modes are chosen; auto tries the others and keeps the best.
    tolerance
        Stop when the error is this fraction of the signal less its mean.
    noise_level
        Stop when the error is as small as noise of this standard deviation.
    shared_poles
        Give all the channels one set of poles.
    periodic
        Expand the signal as it is, without taking out the jump between its ends.
    fill
        Interpolate missing values and absent rows linearly.
    rate
        Samples per second, in place of the file's own rate.
    start
        Begin at this time, in the file's unit, or in samples if it has no rate.
    stop
        End before this time.
    time_column
        The column that holds time, if it is not found, or none to ignore times.
    variable
        The array to read from a MAT or NPZ file.
    layout
        Whether a matrix has a signal in each column or in each row, or is an image.
    decimal
        The decimal mark of a table.
    encoding
        The text encoding of a table.
    skip_lines
        Lines to pass over at the top of a table.
    window
        Work in overlapping windows of this many samples. Past 1,048,576 samples, 4096 by default.
    max_gap
        The longest gap that --fill bridges in windows, in samples: an eighth of one by default.
    workers
        Processes for the windows; one for each core by default.
    """
    if out is not None:
        check_free_folder(out)
    signal = read_signal(
        file,
        columns=column or (),
        variable=variable,
        layout=layout,
        sampling_rate=rate,
        time_column=time_column,
        keep_gaps=fill,
        decimal=decimal,
        encoding=encoding,
        skip_lines=skip_lines,
    )
    if start is not None or stop is not None:
        signal = signal.between(start, stop)
    if window is None and signal.samples.shape[-1] > LONGEST_IN_ONE_PIECE and not shared_poles:
        window = DEFAULT_WINDOW
    if window is None and (max_gap is not None or workers is not None):
        raise ValueError("--max-gap and --workers apply to windows; pass --window too.")
    if window is not None and signal.is_image:
        raise ValueError("An image is decomposed in one piece; leave out --window.")
    n_missing = _count_missing(file, signal, may_fill=fill)
    if n_missing and window is None:
        signal = replace(signal, samples=tm.fill_gaps(signal.samples, axis=-1))

    options: dict[str, Any] = {
        "n_modes": DEFAULT_MODES if modes is tolerance is noise_level is None else modes,
        "method": method,
        "tolerance": tolerance,
        "noise_level": noise_level,
        "shared_poles": shared_poles,
        "periodic": periodic,
        "sampling_rate": signal.time.rate,
        "axis": (1, 2) if signal.is_image else 1,
    }
    if window is not None:
        max_gap = window // 8 if max_gap is None else max_gap
        options |= {"window": window, "max_gap": max_gap, "workers": workers}
    with nullcontext() if out is None else staged_folder(out) as folder:
        result, missed_targets = _run(signal, options)
        summary = {"file": str(file), "n_missing": n_missing, **summarize(signal, result)}
        summary["notes"] += [*_remarks(summary, options), *missed_targets]
        if folder is not None:
            from safdno.signals.writing import write_results  # matplotlib is slow to import

            write_results(folder, signal, result, summary)
    if as_json:
        print(json.dumps(summary))
    else:
        summary["notes"] += [f"The results are in {out}."] if out else []
        print_summary(summary)


def _count_missing(file: Path, signal: Signal, *, may_fill: bool) -> int:
    counts = [int(np.count_nonzero(np.isnan(channel))) for channel in signal.samples]
    for name, count, channel in zip(signal.names, counts, signal.samples, strict=True):
        if count == channel.size:
            raise ValueError(f"Channel {name!r} of {file} has only missing values; use --column.")
        if n_infinite := np.count_nonzero(np.isinf(channel)):
            raise ValueError(
                f"Channel {name!r} of {file} has {n_infinite} infinite value(s). Correct them, or "
                "make them NaN and pass --fill."
            )
    if any(counts) and (signal.is_image or not may_fill):
        names = [name for name, count in zip(signal.names, counts, strict=True) if count]
        first = np.argmax(np.isnan(signal.samples[np.flatnonzero(counts)[0]])) + 1
        remedy = "Pass --fill to interpolate them, or choose a part with --start and --stop"
        raise ValueError(
            f"{file} has {sum(counts)} missing value(s) in {listing(names)}, the first at sample "
            f"{first}. {'Fill them in first' if signal.is_image else remedy}."
        )
    return sum(counts)


def _run(signal: Signal, options: dict[str, Any]) -> tuple[Result, list[str]]:
    """Decompose under a progress bar; return the result and the text of any warnings."""
    run = tm.decompose_recording if "window" in options else tm.decompose
    with progress_bar("Decomposing") as update, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        result = run(signal.samples, progress=update, **options)
    return result, list(dict.fromkeys(str(warning.message) for warning in caught))


def _remarks(summary: dict[str, Any], options: dict[str, Any]) -> list[str]:
    remarks, error = [], summary["relative_error"]
    if "window" in options:
        remarks.append(f"Each window of {options['window']:,} samples has its own modes.")
        if summary["n_missing"]:
            remarks.append(
                f"{summary['n_missing']} value(s) were missing. Gaps of up to "
                f"{options['max_gap']} samples were interpolated, and longer ones stay missing."
            )
        return remarks
    if summary["n_missing"]:
        remarks.append(f"{summary['n_missing']} missing value(s) were interpolated.")
    if options["method"] != "auto" and error > max(summary["fourier_error"], 1e-6):
        remarks.append("As many Fourier terms leave less error here: try --method auto.")
    if len(summary["shape"]) == 1 and summary["shape"][0] > 4 * DEFAULT_WINDOW:
        remarks.append(
            f"A signal this long may fit better in pieces: try --window {DEFAULT_WINDOW}."
        )
    return remarks
