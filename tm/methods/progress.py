"""Reporting the progress of tasks that are parts of larger ones."""

from hardy.arguments import Progress

TOTAL = 1000
"""The total that the caller sees. The parts count modes, steps or signals, each in its own way."""


def silent(done: int, total: int) -> None:
    """Report nothing."""


def within(progress: Progress, start: int, stop: int, total: int) -> Progress:
    """Return the callback for a task that takes a larger one from `start` to `stop` of `total`."""
    if progress is silent:
        return silent

    def report(done: int, own_total: int) -> None:
        progress(start * own_total + done * (stop - start), total * own_total)

    return report


def with_fixed_total(progress: Progress | None) -> Progress:
    """Return a callback that passes each report on to the caller's as a share of `TOTAL`."""
    if progress is None:
        return silent

    def report(done: int, total: int) -> None:
        progress(TOTAL * done // total, TOTAL)

    return report
