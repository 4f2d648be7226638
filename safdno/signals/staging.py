"""Filling a folder of results completely or not at all."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safdno.outputs import new_folder


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """Claim a new or empty `folder`, and yield a hidden one whose files move there on success.

    After a failure or Ctrl-C nothing is left, so the same command can be run again.
    """
    created = list(itertools.takewhile(lambda path: not path.exists(), [folder, *folder.parents]))
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=new_folder(folder)) as name:
            yield Path(name)
            for path in list(Path(name).iterdir()):
                path.replace(folder / path.name)
    except BaseException as error:
        with suppress(OSError):
            for path in created:
                path.rmdir()
        if isinstance(error, OSError) and error.errno:  # name the folder that the user knows
            raise OSError(error.errno, error.strerror, str(folder)) from None
        raise
