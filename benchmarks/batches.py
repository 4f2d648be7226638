"""Time batches of 1000 short signals, beside AFDCal 2.1.2 and another checkout of this library."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import numpy as np

from benchmarks import decomposition_signals as signals
from benchmarks.decomposition_peer import Peer
from benchmarks.harness import describe_machine, markdown_table

N_SIGNALS = 1000
N_FOR_THE_PEER = 100  # it takes them one at a time, which is its quicker way
METHODS = ("greedy", "n-best", "unwinding", "damped", "auto")

# Each checkout runs this in a process of its own.
TIMING = """
import sys, time, numpy as np, tm
x, n_modes, method = np.load(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
tm.decompose(x[:20], n_modes, method=method, axis=1)
start = time.process_time()
result = tm.decompose(x, n_modes, method=method, axis=1)
seconds = time.process_time() - start
print([seconds, float(np.mean(np.std(result.reconstruct() - x, axis=1) / np.std(x, axis=1)))])
"""


def batches(folder):
    monitor = signals.monitor_channels(folder).ravel()
    starts = np.linspace(0, len(monitor) - 256, N_SIGNALS).astype(int)
    rows = np.load(folder / "camera.npy")[:500, 56:456].astype(float)
    return {
        "ECG and pulse, 256": monitor[starts[:, None] + np.arange(256)],
        "photograph, 200": rows.reshape(N_SIGNALS, 200),
    }


def seconds_and_error(checkout, path, n_modes, method):
    command = [sys.executable, "-c", TIMING, path, str(n_modes), method]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return json.loads(subprocess.check_output(command, cwd=path.parent, env=environment))


def compare(x, n_modes, peer, baseline):
    """Yield a row for each method."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "batch.npy", x)
        for method in METHODS:
            seconds, error = seconds_and_error(Path(__file__).parents[1], path, n_modes, method)
            over_peer = over_baseline = error_ratio = ""
            if method == "greedy":
                some = x[:: N_SIGNALS // N_FOR_THE_PEER]
                each = np.mean([peer.decompose(row, n_modes + 1)[1] for row in some])
                over_peer = float(N_SIGNALS * each / seconds)
            if baseline is not None:
                other_seconds, other_error = seconds_and_error(baseline, path, n_modes, method)
                over_baseline, error_ratio = other_seconds / seconds, error / other_error
            yield method, seconds, over_peer, over_baseline, error_ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("signals", type=Path, help="the folder of real signals")
    parser.add_argument("--peer", default=sys.executable, help="a Python that has AFDCal")
    parser.add_argument("--baseline", type=Path, help="another checkout, such as the last release")
    arguments = parser.parse_args()
    peer = Peer(arguments.peer)
    rows = [
        (name, n_modes, *row)
        for name, x in batches(arguments.signals).items()
        for n_modes in (10, 20)
        for row in compare(x, n_modes, peer, arguments.baseline)
    ]
    peer.close()
    ratios = ["speed over the peer's", "over the baseline's", "error over the baseline's"]
    print(markdown_table(["batch", "modes", "method", "seconds", *ratios], rows))
    print(f"\nCPU time, one thread each. {describe_machine('numpy', 'scipy', 'numba')}.")


if __name__ == "__main__":
    main()
