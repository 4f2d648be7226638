"""Time a batch of greedy decompositions on a GPU, with CuPy, beside one CPU core."""

import argparse
import os
import time

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import numpy as np

import tm
from benchmarks.harness import describe_machine, markdown_table, time_side_by_side

CASES = [(1024, 20), (4096, 20), (4096, 50)]


def pulse_trains(n_signals, n_samples):
    """Return pulses of random place, width and height, with a little noise."""
    rng, x = np.random.default_rng(0), np.zeros((n_signals, n_samples))
    for _ in range(12):
        center, width, height = rng.uniform(size=(3, n_signals, 1))
        distance = (np.arange(n_samples) / n_samples - center) / (0.002 + 0.02 * width)
        x += (2 * height - 1) / (1 + distance**4)
    return x + 0.01 * rng.standard_normal(x.shape)


def compare(cupy, n_signals, n_samples, n_modes):
    x = pulse_trains(n_signals, n_samples)

    def errors(signals):
        return tm.decompose(signals, n_modes, axis=-1).relative_error

    def round_trip():
        return errors(cupy.asarray(x)).get()

    errors(x[:2])
    start = time.perf_counter()
    expected = errors(x)
    on_cpu = time.perf_counter() - start
    on_gpu = time_side_by_side({"gpu": round_trip})["gpu"]
    n_same = np.count_nonzero(np.isclose(round_trip(), expected, rtol=1e-3, atol=0))
    return n_samples, n_modes, on_cpu, on_gpu, on_cpu / on_gpu, f"{n_same} of {n_signals}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signals", type=int, default=1000, help="the size of the batch")
    n_signals = parser.parse_args().signals
    try:
        import cupy

        gpu = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    except (ImportError, RuntimeError) as error:
        parser.exit(1, f"This needs CuPy (the extra cuda12 or cuda13) and a GPU: {error}\n")
    header = ["samples", "modes", "one core, s", "GPU, s", "speed-up", "same error to 0.1%"]
    print(markdown_table(header, (compare(cupy, n_signals, *case) for case in CASES)))
    print("\nWall time in float64; the GPU's includes copying the signals to it.")
    print(f"{gpu}, CuPy {cupy.__version__}, {describe_machine('numpy', 'scipy')}.")


if __name__ == "__main__":
    main()
