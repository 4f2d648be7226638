"""Run the GPU tests and benchmarks, and write each one's output to a folder.

A call ends within `--minutes`. Repeat it until it says that all is done: finished pieces are kept.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import torch

from benchmarks.speed import CASES
from safdno_io.outputs import atomic_write

TESTS = ["pytest", "-q", "-k", "cuda or cupy"]
PIECES = {
    "core-tests": [*TESTS, "tests/hardy", "tests/tm", "tests/operators", "tests/validation"],
    "network-tests": [*TESTS, "tests/nn", "tests/safdno"],
    "verify": ["safdno", "verify", "--backend", "cupy"],
    "decomposition": ["benchmarks.gpu_decomposition"],
    **{
        f"speed-{name}": ["benchmarks.speed", "--device", "cuda", "--cases", name] for name in CASES
    },
    "generators": ["benchmarks.generators", "--tables", "speed", "--device", "cuda"],
}


def run_pieces(pieces, out, seconds):
    """Run the pieces that have no result yet; return the names of those that still have none.

    Those that failed or ran out of time go last, the latest try last, so none blocks the rest.
    """
    deadline = time.monotonic() + seconds
    out.mkdir(parents=True, exist_ok=True)

    def last_try(name):
        path = out / f"{name}.failed"
        return path.stat().st_mtime_ns if path.exists() else 0

    for name in sorted(pieces, key=last_try):
        seconds_left = deadline - time.monotonic()
        if (out / f"{name}.md").exists() or seconds_left <= 0:
            continue
        command = [sys.executable, "-m", *pieces[name]]
        try:
            result = subprocess.run(command, capture_output=True, text=True, timeout=seconds_left)
            has_failed = result.returncode != 0
            text = result.stdout + (result.stderr if has_failed else "")
        except subprocess.TimeoutExpired:
            has_failed, text = True, f"Stopped after {seconds_left:.0f} seconds; see --minutes.\n"
        print(f"## {name}\n\n{text}", flush=True)
        with atomic_write(out / f"{name}{'.failed' if has_failed else '.md'}") as path:
            path.write_text(text, "utf-8")
    return [name for name in pieces if not (out / f"{name}.md").exists()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"))
    parser.add_argument("--minutes", type=float, default=9.0)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("Error: torch finds no CUDA device.")
    print(torch.cuda.get_device_name())
    if left := run_pieces(PIECES, options.out, 60 * options.minutes):
        sys.exit(
            f"Failed or not yet run: {', '.join(left)}. See {options.out}, and run this again."
        )
    print(f"All is done; the results are in {options.out}.")


if __name__ == "__main__":
    main()
