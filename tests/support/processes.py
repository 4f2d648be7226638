"""Commands in processes of their own, forked from one that has imported everything."""

import multiprocessing
import os
import sys
from pathlib import Path

from safdno.cli import COMMANDS, main

_CHANGES = ("open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "fcntl.flock")
_SLOW_IMPORTS = ["torch._dynamo", "nn.experiments.plots", "safdno.signals.plots", "xarray"]


def forking():
    context = multiprocessing.get_context("forkserver")
    commands = [f"safdno.commands.{name}" for name in COMMANDS]
    context.set_forkserver_preload([*commands, *_SLOW_IMPORTS, "h5netcdf", "scipy.signal"])
    return context


class Command:
    """Runs `words` in `folder`, counting each time that it touches a file there.

    At the count `stop_at` it gets the signal. With a `barrier`, it first waits for the others.
    """

    def __init__(self, folder, words, *, stop_at=None, signal=None, barrier=None):
        self.count = forking().RawValue("i")
        arguments = (folder, words, self.count, stop_at, signal, barrier)
        self.process = forking().Process(target=_run, args=arguments)
        self.process.start()

    def status(self):
        self.process.join(120)
        self.process.kill()
        return self.process.exitcode


def _run(folder, words, count, stop_at, signal, barrier):
    from matplotlib.figure import Figure

    def watch(event, arguments):
        if event in _CHANGES and not os.path.isabs(str(arguments[0])):
            count.value += 1
            if count.value == stop_at:
                os.kill(os.getpid(), signal)

    # Rendering would take most of the time.
    Figure.savefig = lambda _, path, **options: Path(path).write_text("a picture")
    os.chdir(folder)
    if barrier is not None:
        barrier.wait()
    sys.addaudithook(watch)
    sys.exit(main(words.split()))
