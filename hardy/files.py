"""File handling that every layer needs: writing whole or not at all, and sizes before values."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np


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


def read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Return the shape, whether it is in Fortran order, and the dtype of an open NPY file."""
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    header = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)
    if min(header[0], default=0) < 0:
        raise ValueError(f"it declares the shape {header[0]}")
    return header
