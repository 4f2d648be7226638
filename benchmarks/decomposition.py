"""Compare `tm.decompose` with AFDCal 2.1.2, Fourier and wavelets, on real signals."""

import argparse
import math
import os
import resource
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import numpy as np
import pywt

import hardy
import tm
from benchmarks import decomposition_signals as signals
from benchmarks.decomposition_peer import Peer, measure
from benchmarks.harness import describe_machine, markdown_table

COUNTS = (10, 20, 50)
WAVELETS = ("db4", "sym8", "coif3", "bior4.4")
N_ROUNDS = 3


def error(x, y):
    return float(np.linalg.norm(x - y) / np.linalg.norm(x))


def largest(values, count):
    kept = values.copy()
    kept.flat[np.argsort(-abs(values), axis=None)[count:]] = 0
    return kept


def fourier_error(x, n_terms):
    """Return the error of the largest terms beside a free line, such as our modes have."""
    return float(hardy.fourier_errors(x, n_terms, trend=True)[-1])


def wavelet_error(x, n_terms):
    """Return the least error over the `WAVELETS`, and over periodic or mirrored ends."""
    errors = []
    for wavelet in WAVELETS:
        for mode in "periodization", "symmetric":
            values, slices = pywt.coeffs_to_array(pywt.wavedec(x, wavelet, mode))
            kept = pywt.array_to_coeffs(largest(values, n_terms), slices, "wavedec")
            errors.append(error(x, pywt.waverec(kept, wavelet, mode)[: len(x)]))
    return min(errors)


def run_case(peer, x, n_modes):
    """Return every figure of one signal at one count of modes."""
    ours, theirs = [], []
    for _ in range(N_ROUNDS):  # in turns, so that a change of load falls on both
        y, seconds = peer.decompose(x, n_modes + 1)  # its first term is the mean
        theirs.append(seconds)
        greedy, seconds = measure(partial(tm.decompose, x, n_modes), repeats=3)
        ours.append(seconds)
    auto = tm.decompose(x, n_modes, method="auto")
    # A term that is chosen for its size also needs its index.
    return {
        "peer, ms": 1e3 * min(theirs),
        "greedy, ms": 1e3 * min(ours),
        "speed-up": min(theirs) / min(ours),
        "peer": error(x, y),
        "greedy": error(x, greedy.reconstruct()),
        "auto": error(x, auto.reconstruct()),
        "Fourier": fourier_error(x, n_modes),
        "auto chose": auto.method,
        "numbers": auto.n_stored,
        "Fourier, same numbers": fourier_error(x, auto.n_stored // 3),
        "wavelets, same numbers": wavelet_error(x, auto.n_stored // 2),
    }


def summarize(cases):
    def ratio(ours, theirs, average=statistics.geometric_mean):
        ratios = [case[ours] / case[theirs] for case in cases]
        n_lost = sum(each > 1 + 1e-9 for each in ratios)
        return f"{average(ratios):.2f} (higher in {n_lost} of {len(cases)})"

    def mean(name):
        return statistics.fmean(case[name] for case in cases)

    speed_ups = [case["speed-up"] for case in cases]
    return {
        "greedy's speed over the peer's": statistics.geometric_mean(speed_ups),
        "the same, in the worst case": min(speed_ups),
        "mean error, greedy and peer": f"{mean('greedy'):.3f} and {mean('peer'):.3f}",
        "error, greedy over peer": ratio("greedy", "peer"),
        "error, auto over peer": ratio("auto", "peer"),
        "error, auto over Fourier": ratio("auto", "Fourier"),
        "error, peer over Fourier": ratio("peer", "Fourier"),
    } | {  # medians, since that many numbers can hold a short signal with no error at all
        f"same stored numbers, auto over {name} (median)": ratio(
            "auto", f"{name}, same numbers", statistics.median
        )
        for name in ("Fourier", "wavelets")
    }


def compare_signals(peer, folder):
    sets = {"standard": signals.standard_signals(folder), "other": signals.other_signals(folder)}
    summaries = []
    for title, named in sets.items():
        cases = {(name, n): run_case(peer, x, n) for name, x in named.items() for n in COUNTS}
        rows = [(*key, *case.values()) for key, case in cases.items()]
        show(f"The {title} signals", ["signal", "modes", *next(iter(cases.values()))], rows)
        summaries.append(summarize(cases.values()))
    rows = [(name, *(summary[name] for summary in summaries)) for name in summaries[0]]
    show("Geometric means", ["", *sets], rows)


def compare_hard_inputs(peer, folder):
    leads, sunspots = signals.twelve_leads(folder), signals.standard_signals(folder)["sunspots"]
    centered = leads[:, :1024] - leads[:, :1024].mean(axis=1, keepdims=True)
    z = np.exp(2j * np.pi * np.arange(4096) / 4096)
    rows = []
    for name, x, n_modes, shared in [
        ("12 ECG leads, each alone", leads, 20, False),
        ("12 ECG leads of 1024 samples, shared poles", centered, 21, True),
        ("32 sunspot numbers", sunspots[:32], 11, False),
        ("a kernel with its pole at 0.999", (1 / (1 - 0.999 * z)).real, 11, False),
        ("cos 40t", (z[::4] ** 40).real, 11, False),
    ]:
        results = [
            tm.decompose(x, n_modes, method=method, shared_poles=shared).reconstruct()
            for method in ("greedy", "auto")
        ]
        theirs = peer.decompose(x, n_modes + 1, shared_poles=shared)[0]
        rows.append((name, n_modes, *(error(x, y) for y in (theirs, *results))))
    show("Errors on channels and hard inputs", ["input", "modes", "peer", "greedy", "auto"], rows)


def compare_costs(peer, folder):
    x = signals.monitor_channels(folder)[0, :16_384]
    tm.decompose(x, 1)  # loads SciPy and Numba
    theirs = peer.decompose(x, 50, repeats=0)[1] / 2**20
    ours = measure(partial(tm.decompose, x, 50), repeats=0)[1] / 2**20
    n_best = max(
        measure(partial(tm.decompose, each, 20, method="n-best"), repeats=1)[1]
        for each in signals.standard_signals(folder).values()
        if len(each) == 4096
    )
    rows = [
        ("peer, 50 modes of 16,384 samples: MiB allocated", theirs),
        ("greedy, the same", ours),
        ("n-best, 20 modes of 4096 samples: seconds, the slowest of five signals", n_best),
    ]
    show("Costs", ["", "value"], rows)


def run_long(folder, n_samples):
    x = np.resize(signals.monitor_channels(folder)[0], n_samples)
    tm.decompose(x[:100], 2)  # loads SciPy and Numba
    seconds = measure(partial(tm.decompose, x, 50), repeats=1)[1]
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20
    return f"{n_samples:,}", seconds, 1e9 * seconds / (n_samples * math.log2(n_samples) ** 2), peak


def measure_growth(folder):
    # A process for each length, so that its peak is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(partial(run_long, folder), [10**4, 10**5, 10**6]))
    header = ["samples", "seconds", "ns over N log₂² N", "peak of the process, MiB"]
    show("Greedy, 50 modes in one piece", header, rows)


def show(title, header, rows):
    print(f"## {title}\n\n{markdown_table(header, rows)}\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("signals", type=Path, help="the folder of real signals")
    parser.add_argument("--peer", default=sys.executable, help="a Python that has AFDCal")
    arguments = parser.parse_args()
    peer = Peer(arguments.peer)
    for compare in compare_costs, compare_signals, compare_hard_inputs:
        compare(peer, arguments.signals)
    peer.close()
    measure_growth(arguments.signals)
    print(f"Least CPU time, one thread each. {describe_machine('numpy', 'scipy', 'numba')}.")


if __name__ == "__main__":
    main()
