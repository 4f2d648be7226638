"""Worker processes that end when the process that started them does, however that ends."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import TypeVar

Task = TypeVar("Task")
Answer = TypeVar("Answer")


def map_in_workers(
    function: Callable[[Task], Answer], tasks: Iterable[Task], workers: int | None
) -> Iterator[Answer]:
    """Yield the answers in the order of the tasks. With `workers` None, every core is used."""
    if workers == 1:
        yield from map(function, tasks)
        return
    # Unlike multiprocessing's, these workers start afresh without running the user's script again.
    import joblib

    lifeline, _ = _lifeline()
    with joblib.parallel_config("loky", initializer=_watch_parent, initargs=(lifeline,)):
        parallel = joblib.Parallel(
            workers or -1, return_as="generator", batch_size=1, max_nbytes=None
        )
    try:
        yield from parallel(joblib.delayed(function)(task) for task in tasks)
    except BrokenExecutor:
        raise ChildProcessError(
            "A worker process was killed, perhaps for lack of memory. Try fewer `workers`."
        ) from None


@cache
def _lifeline() -> tuple[Connection, Connection]:
    """Return a pipe whose writing end only this process holds, and so closes by ending."""
    return multiprocessing.Pipe(duplex=False)


def _watch_parent(lifeline: Connection) -> None:
    def wait_and_exit() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()
