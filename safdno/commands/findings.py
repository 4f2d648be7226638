"""What `safdno separate` and `safdno resonances` share: claim, read, find, write and print."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from safdno.signals import Oscillations, ResonanceTable
from safdno.signals.file_changes import unchanged
from safdno.signals.flags import Reading
from safdno.signals.printing import print_findings
from safdno.terminal import progress_bar, with_flags
from safdno_io.outputs import new_folder


def report(
    find: Callable[..., Oscillations | ResonanceTable],
    title: str,
    file: Path,
    reading: Reading,
    *,
    out: Path | None,
    as_json: bool,
) -> None:
    """Call ``find(signal, keep_gaps=, progress=)`` on a file, and show what it finds."""
    claim = nullcontext() if out is None else new_folder(out)  # before the work, not after it
    with claim as folder, unchanged(file), progress_bar(title) as update:
        found = find(reading.read(file), keep_gaps=reading.keep_gaps, progress=update)
        found.notes[:] = map(with_flags, found.notes)
        if folder is not None:
            found.write(folder)
    if as_json:
        print(json.dumps(found.summary()))
    else:
        print_findings(found, out)
