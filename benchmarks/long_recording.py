"""Time and memory of `safdno decompose` on a generated two-lead ECG at 360 Hz.

    python -m benchmarks.long_recording --hours 24

Memory is the peak of the resident sizes of the command and its workers together, so it counts
shared libraries once for each process. It is read from /proc, which needs Linux.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.harness import describe_machine, markdown_table

RATE = 360
WAVES = [(0.15, 0.2, 0.04), (1.0, 0.4, 0.012), (-0.25, 0.44, 0.012), (0.3, 0.7, 0.06)]


def write_ecg(path, hours, dtype):
    """Save (samples, 2) raw counts, with a drifting heart rate and noise."""
    n_samples, random = round(hours * 3600 * RATE), np.random.default_rng(0)
    leads = np.lib.format.open_memmap(path, "w+", dtype, (n_samples, 2))
    for start in range(0, n_samples, 2**18):
        t = np.arange(start, min(start + 2**18, n_samples)) / RATE
        phase = (1.2 * t + 0.3 * np.sin(t / 4)) % 1
        beat = sum(size * np.exp(-(((phase - at) / width) ** 2)) for size, at, width in WAVES)
        noise = random.normal(scale=2, size=(len(t), 2))
        leads[start : start + len(t)] = 1024 + np.outer(beat, [200, 120]) + noise
    leads.flush()


def resident_bytes(pid):
    """Add up the memory of a process and its descendants."""
    total, process = 0, Path(f"/proc/{pid}")
    with suppress(OSError, IndexError):  # it has just ended
        total = 1024 * int((process / "status").read_text().split("VmRSS:")[1].split()[0])
        for children in process.glob("task/*/children"):
            total += sum(map(resident_bytes, children.read_text().split()))
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=float, default=2)
    parser.add_argument("--modes", default="20")
    parser.add_argument("--workers", default="2")
    parser.add_argument("--dtype", default="float64", help="of the samples in the file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        file, out = Path(name, "ecg.npy"), Path(name, "result")
        write_ecg(file, options.hours, options.dtype)
        command = [sys.executable, "-m", "safdno", "decompose", file, "--out", out]
        command += ["--window", "4096", "--modes", options.modes, "--workers", options.workers]
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, resident_bytes(process.pid))
                time.sleep(0.05)
        seconds = time.perf_counter() - start
        if process.returncode:
            sys.exit(process.returncode)
        summary = json.loads((out / "summary.json").read_text())
        row = {
            "samples": f"{2 * summary['shape'][0]:,}",
            "file, MB": file.stat().st_size / 1e6,
            "seconds": seconds,
            "peak memory, MB": peak / 1e6,
            "result, MB": (out / "decomposition.npz").stat().st_size / 1e6,
            "relative error": summary["relative_error"],
        }
    print(describe_machine("numpy", "scipy"), end="\n\n")
    print(markdown_table(list(row), [list(row.values())]))


if __name__ == "__main__":
    main()
