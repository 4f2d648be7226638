"""`safdno decompose`: decompose the signals or the image in a file."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from safdno.signals import analyze, write_results
from safdno.signals.file_changes import unchanged
from safdno.signals.flags import DEFAULT_READING, AsJson, Reading
from safdno.signals.printing import print_summary
from safdno.terminal import progress_bar, say, with_flags
from safdno_io.outputs import new_folder
from tm import Method

_METHOD = Parameter(group="Method", negative=())
_WINDOWS = Parameter(group="Windows")


def decompose(
    file: Path,
    *,
    n_modes: Annotated[int | None, Parameter(name="--modes")] = None,
    out: Path | None = None,
    as_json: AsJson = False,
    method: Annotated[Method | None, _METHOD] = None,
    tolerance: Annotated[float | None, _METHOD] = None,
    noise_level: Annotated[float | None, _METHOD] = None,
    shared_poles: Annotated[bool, _METHOD] = False,
    periodic: Annotated[bool, _METHOD] = False,
    reading: Reading = DEFAULT_READING,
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
        The most modes for each channel, window or axis of an image. With no stop, the data choose.
    out
        A new or empty folder for the decomposition, tables and pictures.
    method
        How modes are chosen; auto tries the others and keeps the best. The default is greedy if a
        stop is given, and auto if not.
    tolerance
        Stop when the error is this fraction of the signal less its mean.
    noise_level
        Stop when the error is as small as noise of this standard deviation.
    shared_poles
        Give all the channels one set of poles.
    periodic
        Expand the signal as it is, without taking out its mean or the jump between its ends.
    window
        Work in overlapping windows of this many samples. A long signal gets 4096 by default.
    max_gap
        The longest gap that --fill bridges in windows, in samples: an eighth of one by default.
    workers
        Processes for the windows; one for each core by default.
    """
    claim = nullcontext() if out is None else new_folder(out)  # before the work, not after it
    with claim as folder, unchanged(file):
        signal = reading.read(file)
        with progress_bar("Decomposing") as update:
            analysis = analyze(
                signal,
                n_modes,
                keep_gaps=reading.keep_gaps,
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
