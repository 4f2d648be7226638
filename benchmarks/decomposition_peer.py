"""Run AFDCal 2.1.2, which needs an old NumPy, in a Python of its own.

As a script, this file answers one JSON request per line. `Peer` is the other end.
"""

import contextlib
import io
import json
import subprocess
import sys
import time
import tracemalloc

import numpy as np


def measure(run, repeats):
    """Return what `run` gives and its least CPU seconds or, for no repeats, its peak bytes."""
    if not repeats:
        tracemalloc.start()
        result, peak = run(), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result, peak
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = run()
        times.append(time.process_time() - start)
    return result, min(times)


class Peer:
    """A process of the Python in which AFDCal is installed."""

    def __init__(self, python):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([python, __file__], **pipes)

    def decompose(self, x, n_modes, *, repeats=1, shared_poles=False):
        """Return the reconstruction of ``(channels, samples)``, and its cost as `measure` does."""
        request = [np.atleast_2d(x).tolist(), n_modes, repeats, shared_poles]
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            sys.exit(
                "The peer ended with no answer; docs/results-signals.md says how to install it."
            )
        y, cost = json.loads(answer)
        return np.reshape(y, x.shape), cost

    def close(self):
        """End the process."""
        self.process.communicate()


def _answer(x, n_modes, repeats, shared_poles):
    from AFDCal import AFDCal

    x = np.array(x)

    def run():
        tool = AFDCal()
        tool.loadInputSignal(x)
        tool.setDecompMethod(4 if shared_poles else 2)
        tool.setDicGenMethod(2)
        tool.genDic(1 / 50, 1)
        tool.genEva()
        tool.decomp(n_modes - 1)  # it counts the modes after the first
        return tool

    tool, cost = measure(run, repeats)
    return tool.reconstrct(n_modes - 1).tolist(), cost


if __name__ == "__main__":
    for line in sys.stdin:
        with contextlib.redirect_stdout(io.StringIO()):  # AFDCal prints as it works
            answer = _answer(*json.loads(line))
        print(json.dumps(answer), flush=True)
