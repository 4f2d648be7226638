"""`safdno separate`: split the signals in a file into oscillations."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from safdno.signals.file_changes import unchanged
from safdno.signals.flags import DEFAULT_READING, AsJson, Reading
from safdno.signals.oscillations import find_oscillations
from safdno.signals.printing import print_findings
from safdno.terminal import progress_bar, with_flags
from safdno_io.outputs import new_folder


def separate(
    file: Path,
    *,
    n_components: Annotated[int | None, Parameter(name="--components")] = None,
    window: int | None = None,
    out: Path | None = None,
    as_json: AsJson = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Split a signal into oscillations whose frequency and amplitude drift.

    Parameters
    ----------
    file
        A table of text such as CSV, or a WAV, NPY, NPZ, MAT, EDF, BDF or WFDB file.
    n_components
        Keep this many of the strongest. By default, all that stand out from the noise.
    window
        Look for them only in spectrograms of about this many samples, and not in all.
    out
        A new or empty folder for the tables and pictures.
    """
    claim = nullcontext() if out is None else new_folder(out)  # before the work, not after it
    with claim as folder, unchanged(file), progress_bar("Separating") as update:
        found = find_oscillations(
            reading.read(file),
            n_components,
            window=window,
            keep_gaps=reading.keep_gaps,
            progress=update,
        )
        found.notes[:] = map(with_flags, found.notes)
        if folder is not None:
            found.write(folder)
    if as_json:
        print(json.dumps(found.summary()))
    else:
        print_findings(found, out)
