"""`safdno resonances`: measure the frequencies and the damping of the signals in a file."""

import functools
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from safdno.commands.findings import report
from safdno.signals.flags import DEFAULT_READING, AsJson, Reading
from safdno.signals.resonances import find_resonances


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
        share their resonances. So do several taps, which are found and fitted together.
    n_modes
        The number of resonances. By default, as many as stand out from the noise.
    out
        A new or empty folder for the tables and pictures.
    """
    find = functools.partial(find_resonances, n_modes=n_modes)
    report(find, "Fitting", file, reading, out=out, as_json=as_json)
