"""Writing a file so that a crash, Ctrl-C or a full disk leaves the earlier version whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` once it is written.

    The temporary name starts with ``.partial-`` and keeps the suffix, from which many libraries
    choose the format.
    """
    target = Path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: the folder {target.parent} is missing.")
    temporary = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename is None:  # a full disk does not say which file
            error.filename = str(target)
        raise
    finally:
        temporary.unlink(missing_ok=True)
