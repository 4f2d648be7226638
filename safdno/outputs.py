"""What every command needs to print, to show progress and to claim a place for its results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: object) -> str:
    """Spell out control characters, so that a user's text cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def plain(text: object) -> Text:
    """Wrap a user's text for a rich table or progress bar, where brackets would be markup."""
    return Text(printable(text))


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


def new_file(path: Path) -> Path:
    """Refuse a path that is taken, and make the folder that will hold it."""
    if path.exists() or path.is_symlink():
        raise FileExistsError(f"{path} already exists; remove it or choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def check_free_folder(path: Path) -> None:
    """Refuse a path that is a file, or a folder with something in it."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        what = "a folder that is not empty" if path.is_dir() else "an existing file"
        raise FileExistsError(f"{path} is {what}; choose another --out.")


def new_folder(path: Path) -> Path:
    """Make a folder for results, unless something is already there."""
    check_free_folder(path)
    path.mkdir(parents=True, exist_ok=True)
    return path
