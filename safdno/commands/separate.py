"""`safdno separate`: split the signals in a file into oscillations."""

import functools
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from safdno.commands.findings import report
from safdno.signals.flags import DEFAULT_READING, AsJson, Reading
from safdno.signals.oscillations import find_oscillations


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
    find = functools.partial(find_oscillations, n_components=n_components, window=window)
    report(find, "Separating", file, reading, out=out, as_json=as_json)
