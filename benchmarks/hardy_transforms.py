"""Time `hardy.analytic_signal` beside `scipy.signal.hilbert`."""

import time

import numpy as np
import scipy.signal

import hardy
from benchmarks.harness import describe_machine, markdown_table, time_side_by_side

SHAPES = [(3,), (64,), (997,), (1024,), (3600,), (49_999,), (65_536,), (999_983,), (2**20,)]
SHAPES += [(12, 4096), (1000, 256)]


def compare(shape):
    x = np.random.default_rng(0).standard_normal(shape)
    n_calls = max(1, 20_000 // (x.size + 500))  # enough for the clock to resolve a short signal

    def repeated(function):
        return lambda: [function(x) for _ in range(n_calls)]

    seconds = time_side_by_side(
        {"hardy": repeated(hardy.analytic_signal), "scipy": repeated(scipy.signal.hilbert)},
        seconds=0.5,
        min_rounds=5,
        clock=time.process_time,
    )
    difference = np.abs(hardy.analytic_signal(x) - scipy.signal.hilbert(x)).max()
    microseconds = [1e6 * each / n_calls for each in seconds.values()]
    label = " × ".join(f"{length:,}" for length in shape)
    return label, *microseconds, seconds["scipy"] / seconds["hardy"], f"{difference:.0e}"


if __name__ == "__main__":
    header = ["samples", "hardy, µs", "SciPy, µs", "speed-up", "largest difference"]
    print(markdown_table(header, map(compare, SHAPES)))
    print(f"\nMedian CPU time, float64, one thread. {describe_machine('numpy', 'scipy')}.")
