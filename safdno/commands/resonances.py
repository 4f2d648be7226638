"""`safdno resonances`: measure the frequencies and the damping of the signals in a file."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from safdno.signals.file_changes import unchanged
from safdno.signals.flags import DEFAULT_READING, AsJson, Reading
from safdno.signals.printing import print_findings
from safdno.signals.resonances import find_resonances
from safdno.terminal import progress_bar, with_flags
from safdno_io.outputs import new_folder


def resonances(
    file: Path,
    *,
    n_modes: Annotated[int | None, Parameter(name="--modes")] = None,
    out: Path | None = None,
    as_json: AsJson = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Measure the frequencies and the damping of a free response, with standard errors.

    Parameters
    ----------
    file
        A table of text such as CSV, or a WAV, NPY, NPZ, MAT, EDF, BDF or WFDB file. Its channels
        share their resonances. Use --start and --stop to choose one of several impacts.
    n_modes
        The number of resonances. By default, as many as stand out from the noise.
    out
        A new or empty folder for the tables and pictures.
    """
    claim = nullcontext() if out is None else new_folder(out)  # before the work, not after it
    with claim as folder, unchanged(file), progress_bar("Fitting") as update:
        signal = reading.read(file)
        found = find_resonances(signal, n_modes, keep_gaps=reading.keep_gaps, progress=update)
        found.notes[:] = map(with_flags, found.notes)
        if folder is not None:
            found.write(folder)
    if as_json:
        print(json.dumps(found.summary()))
    else:
        print_findings(found, out)
