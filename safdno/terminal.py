"""What the commands print: lines, tables and progress bars, with flags in place of keywords."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich.cells import cell_len
from rich.console import Console

from safdno_io.text import printable

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

flags_in_use: ContextVar[Callable[[], Mapping[str, str]]] = ContextVar("flags", default=dict)
"""Gives the running command's flag for each Python keyword."""

_KEYWORD = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`")


def with_flags(text: str) -> str:
    """Rewrite the keywords that the library's messages name, such as `stride=2`, as flags."""

    def flag(match: re.Match[str]) -> str:
        name, value = flags_in_use.get()().get(match["name"]), match["value"]
        if name is None:
            return match[0]
        if value in (None, "True"):
            return name
        if value == "False":
            return f"--no-{name[2:]}"
        return name + " " + re.sub(r"""["'()\[\]]|(?<=,) """, "", value)

    return _KEYWORD.sub(flag, text)


def say(text: object) -> None:
    """Print one line, above the progress bar if there is one."""
    print(printable(with_flags(str(text))), flush=True)


def remark(text: object, kind: str = "Note") -> None:
    """Print one line on standard error, where it cannot spoil JSON."""
    print(f"{kind}:", printable(with_flags(" ".join(str(text).split()))), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns; unlike rich's tables, never cutting a figure to fit the terminal."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (cell + " " * (n - cell_len(cell)) for cell, n in zip(line, widths, strict=True))
        console.print("  ".join(cells).rstrip(), style=None if number else "bold")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[..., None]]:
    """Draw a bar on a terminal's standard error; yield ``update(done, total, note="")``."""
    errors = Console(stderr=True)
    if not errors.is_terminal:
        yield lambda done, total, note="": None
        return
    from rich import progress  # a command that shows no bar should not wait for this import

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
    )
    # What is printed meanwhile goes above the bar, unless it is meant for a file or a pipe.
    shared = sys.stdout.isatty()
    with progress.Progress(*columns, console=errors, transient=True, redirect_stdout=shared) as bar:
        task = bar.add_task(printable(description), total=None, note="")
        yield lambda done, total, note="": bar.update(task, completed=done, total=total, note=note)
