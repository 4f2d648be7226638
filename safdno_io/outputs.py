"""Claiming a place for an output, and writing it whole or not at all."""

import os
import shutil
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PARTIAL = ".partial-"
_LOCK = ".safdno-lock"
_COMPLETE = ".safdno-complete"


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and a request to terminate back, until a few quick steps are all done."""
    if threading.current_thread() is not threading.main_thread():  # no other is interrupted
        yield
        return
    received: list[int] = []
    # A handler that was not set from Python reads as None, and could not be put back.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is not None]
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces `path` once it is written.

    The temporary name keeps the suffix, from which many libraries choose the format.
    """
    target = Path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: the folder {target.parent} is missing.")
    temporary = target.with_name(f"{_PARTIAL}{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        with _blaming(target):
            yield temporary
            _flush(temporary)
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def new_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Claim a name that is free, and yield a hidden path whose file gets that name on success."""
    target = Path(path)
    with _staged(target.parent, target.name, shown=target) as staging:
        check_free([target])
        yield staging / target.name


@contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Claim a new or empty folder, and yield a hidden one whose files move there on success."""
    folder = Path(path)
    with _staged(folder, "results", shown=folder) as staging:
        if content_of(folder):
            raise FileExistsError(f"{folder} is a folder that is not empty; choose another `out`.")
        yield staging


@contextmanager
def locked_folder(folder: Path, *, shown: Path | None = None) -> Iterator[None]:
    """Make a folder, keep other processes out of it, and clear what a killed one left.

    The system drops the lock when its process dies. Folders that were made here are removed
    again if they stay empty. Messages name the path `shown`.
    """
    import filelock  # slow to import, and most programs never need it

    _check_is_folder(folder)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = filelock.FileLock(folder / _LOCK)

    @uninterrupted()
    def release() -> None:
        with suppress(OSError):  # Windows removes it on release instead
            (folder / _LOCK).unlink()
        lock.release()
        remove_if_empty(created)

    with ExitStack() as stack:
        with uninterrupted():
            try:
                folder.mkdir(parents=True, exist_ok=True)
                lock.acquire(blocking=False)
            except (filelock.Timeout, FileNotFoundError):  # the other may have just cleared up
                raise FileExistsError(f"Another process is working in {shown or folder}.") from None
            stack.callback(release)
        for leftover in folder.glob(f"{_PARTIAL}*"):
            if leftover.is_file():
                leftover.unlink()
        yield


def content_of(folder: Path) -> list[Path]:
    """List what a folder holds, apart from locks and unfinished files; nothing if it is absent."""
    _check_is_folder(folder)
    entries = folder.iterdir() if folder.exists() else ()
    return [path for path in entries if not path.name.startswith((_PARTIAL, _LOCK, _COMPLETE))]


def check_free(paths: Iterable[Path]) -> None:
    """Raise FileExistsError if one of the names is taken."""
    for path in paths:
        if os.path.lexists(path):
            raise FileExistsError(f"{path} already exists; remove it or choose another name.")


def publish(staging: Path, folder: Path) -> None:
    """Move the files of `staging` into `folder`, replacing none."""
    files = content_of(staging)
    for file in files:
        _flush(file)
    check_free(folder / file.name for file in files)
    with uninterrupted():
        (staging / _COMPLETE).touch()
        finish_publishing(staging, folder)


def finish_publishing(staging: Path, folder: Path) -> bool:
    """Move the rest of the files, if `publish` had begun to; return whether it had."""
    if not (staging / _COMPLETE).exists():
        return False
    for file in content_of(staging):
        check_free([folder / file.name])
        file.rename(folder / file.name)
    (staging / _COMPLETE).unlink()
    return True


@contextmanager
def _staged(folder: Path, name: str, *, shown: Path) -> Iterator[Path]:
    """Yield a locked, empty folder within `folder`, and publish its files on success."""
    _check_is_folder(folder)
    staging = folder / f"{_PARTIAL}{name}"
    with ExitStack() as stack:
        stack.callback(remove_if_empty, [staging])  # also if a killed process made it
        stack.enter_context(locked_folder(staging, shown=shown))
        finish_publishing(staging, folder)
        _clear(staging)
        stack.callback(_clear, staging)
        with _blaming(shown):
            yield staging
            publish(staging, folder)


def _clear(staging: Path) -> None:
    if (staging / _COMPLETE).exists():  # a finished result, which the next claim moves
        return
    for path in staging.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != _LOCK:
            path.unlink()


@uninterrupted()
def remove_if_empty(folders: Iterable[Path]) -> None:
    """Remove each folder in turn, as long as it is empty."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _check_is_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is an existing file; choose another `out`.")


def _flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Name the path that the user knows: a full disk names no file, or a hidden one."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or _PARTIAL in str(error.filename)):
            error.filename, error.filename2 = str(path), None
        raise
