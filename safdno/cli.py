"""The `safdno` command: find the subcommand, run it, and turn a failure into one line."""

import contextlib
import functools
import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence

import cyclopts

from safdno.terminal import flags_in_use, remark

COMMANDS = {
    "demo": "Solve an equation, learn it, test and plot.",
    "train": "Train a model on a data file, or run a recipe.",
    "evaluate": "Measure a trained model's error on a data file.",
    "predict": "Write a trained model's predictions for a data file.",
    "compare": "Train several models on one split, and tabulate their errors.",
    "recipe": "List the recipes, or print one to edit.",
    "generate": "Solve a PDE many times, to make a data set.",
    "inspect": "Report each layer's poles, norm and bound.",
    "decompose": "Decompose a signal or an image into adaptive Fourier modes.",
    "separate": "Split a signal into oscillations whose frequency and amplitude drift.",
    "resonances": "Measure frequencies and damping, with standard errors.",
    "verify": "Check the statements of the paper.",
}
USER_ERRORS = (ValueError, OSError, MemoryError, ImportError, FloatingPointError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    app = cyclopts.App(
        name="safdno",
        help="Adaptive Fourier decomposition of signals, and the neural operator built on it.",
        version=_version,
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for name, summary in COMMANDS.items():
        app.command(f"safdno.commands.{name}:{name}", name=name, help=summary)
    words = list(sys.argv[1:] if arguments is None else arguments)
    flags_in_use.set(functools.cache(lambda: _flags_of(app, words)))
    try:
        with _as_a_command():
            return app(words, exit_on_error=False, print_error=False) or 0
    except cyclopts.CycloptsError as error:
        return _fail(str(error), status=2)
    except USER_ERRORS as error:
        return _fail(str(error) or type(error).__name__, status=1)
    except KeyboardInterrupt:
        return _fail("Interrupted.", status=130)


@contextlib.contextmanager
def _as_a_command() -> Iterator[None]:
    """Print our warnings as notes, survive a narrow encoding, and clean up when terminated."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(), contextlib.ExitStack() as stack:
        warnings.filterwarnings("default", category=UserWarning, module=r"nn\.")
        warnings.showwarning = lambda message, *_, **__: remark(message)
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def _flags_of(app: cyclopts.App, words: list[str]) -> dict[str, str]:
    """Map each parameter of the command, named as the library's keyword is, to its flag."""
    if not words or words[0] not in COMMANDS:
        return {}
    arguments = app[words[0]].assemble_argument_collection()
    return {each.field_info.name: each.name for each in arguments if each.name.startswith("--")}


def _fail(message: str, *, status: int) -> int:
    remark(message, "Error")
    return status


def _version() -> str:
    from importlib.metadata import version  # slow to import, and rarely needed

    return version("safdno")
