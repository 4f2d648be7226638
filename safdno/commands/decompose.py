"""`safdno decompose`: decompose the signals or the image in a file."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from safdno.signals import Layout, analyze, read_signal, write_results
from safdno.signals.file_changes import unchanged
from safdno.signals.printing import print_summary
from safdno.terminal import progress_bar, say, with_flags
from safdno_io.outputs import new_folder
from tm import Method

_METHOD = Parameter(group="Method", negative=())
_READING = Parameter(group="Reading", negative=())
_WINDOWS = Parameter(group="Windows")


def decompose(
    file: Path,
    *,
    n_modes: Annotated[int | None, Parameter(name="--modes")] = None,
    columns: Annotated[list[str] | None, Parameter(name="--column", negative=())] = None,
    out: Path | None = None,
    as_json: Annotated[bool, Parameter(name="--json", negative=())] = False,
    method: Annotated[Method, _METHOD] = "greedy",
    tolerance: Annotated[float | None, _METHOD] = None,
    noise_level: Annotated[float | None, _METHOD] = None,
    shared_poles: Annotated[bool, _METHOD] = False,
    periodic: Annotated[bool, _METHOD] = False,
    keep_gaps: Annotated[bool, _READING, Parameter(name="--fill")] = False,
    sampling_rate: Annotated[float | None, _READING, Parameter(name="--rate")] = None,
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
        A table of text such as CSV, or a WAV, NPY, NPZ, MAT, EDF, BDF or WFDB file.
    n_modes
        The most modes for each channel, window or axis of an image. 20 unless a target is given.
    columns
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
    keep_gaps
        Interpolate missing values and absent rows linearly.
    sampling_rate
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
    claim = nullcontext() if out is None else new_folder(out)  # before the work, not after it
    with claim as folder, unchanged(file):
        signal = read_signal(
            file,
            columns=columns or (),
            variable=variable,
            layout=layout,
            sampling_rate=sampling_rate,
            time_column=time_column,
            keep_gaps=keep_gaps,
            decimal=decimal,
            encoding=encoding,
            skip_lines=skip_lines,
        )
        with progress_bar("Decomposing") as update:
            analysis = analyze(
                signal.between(start, stop),
                n_modes,
                keep_gaps=keep_gaps,
                window=window,
                max_gap=max_gap,
                workers=workers,
                method=method,
                tolerance=tolerance,
                noise_level=noise_level,
                shared_poles=shared_poles,
                periodic=periodic,
                progress=update,
            )
        analysis.summary["notes"] = [with_flags(note) for note in analysis.summary["notes"]]
        summary = analysis.summary if folder is None else write_results(analysis, folder)
    if as_json:
        print(json.dumps(summary))
        return
    print_summary(summary)
    if out is not None:
        say(f"The results are in {out}.")
