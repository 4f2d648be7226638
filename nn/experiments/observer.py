"""What an experiment tells while it runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from warnings import warn


class Observer:
    """Hears of an experiment's progress. This one only warns; subclass it to show more."""

    def say(self, line: str) -> None:
        """Take a line about what is being done."""

    def remark(self, line: str) -> None:
        """Take a line about something that bears on how to read the results."""
        warn(line, stacklevel=3)

    @contextmanager
    def stage(self, title: str) -> Iterator[Callable[..., None]]:
        """Enclose a long job, and yield ``update(done, total, note="")`` for it."""
        yield lambda done, total, note="": None
