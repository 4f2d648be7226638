"""Notice that a file was written to while it was in use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def unchanged(*paths: Path) -> Iterator[None]:
    """Raise ValueError, in place of any other outcome, if a file changes within the block."""
    before = {path: _version(path) for path in paths if path.exists()}
    try:
        yield
    finally:
        for path, version in before.items():
            if path.exists() and _version(path) != version:
                raise ValueError(
                    f"{path} changed while it was in use. Wait until it is written, or use a copy."
                )


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
