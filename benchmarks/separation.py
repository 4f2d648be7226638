"""Compare `tm.separate`, untuned, with VMD, EMD, SSA and synchrosqueezing at their best."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads
os.environ["NUMBA_NUM_THREADS"] = "1"
os.environ["SSQ_PARALLEL"] = "0"

import numpy as np
from scipy.optimize import linear_sum_assignment

import tm
from benchmarks import mixtures
from benchmarks import separation_peers as peers
from benchmarks.harness import describe_machine, markdown_table, time_side_by_side

CEILING = 100  # decibels; beyond it, a difference is one of rounding


def decibels(parts, estimates):
    """Return the mean over the parts of each one's energy over its error's, in decibels."""
    errors = np.sum((parts - estimates) ** 2, axis=1) / np.sum(parts**2, axis=1)
    return float(np.mean(np.minimum(-10 * np.log10(errors + 1e-300), CEILING)))


def one_for_each(parts, components):
    """Give each true part a single component, or none."""
    components = np.vstack([components, np.zeros_like(parts)])
    errors = np.array([np.sum((components - part) ** 2, axis=1) / (part @ part) for part in parts])
    return components[linear_sum_assignment(errors)[1]]


def best_sums(parts, pieces):
    """Give each piece to the true part that it helps most, or to none, until nothing changes."""
    errors, owners = parts.copy(), np.full(len(pieces), -1)
    for _ in range(3):
        for index, piece in enumerate(pieces):
            if owners[index] >= 0:
                errors[owners[index]] += piece
            gains = (2 * errors @ piece - piece @ piece) / np.sum(errors**2, axis=1)
            owners[index] = gains.argmax() if gains.max() > 0 else -1
            if owners[index] >= 0:
                errors[owners[index]] -= piece
    return parts - errors


class Trial(NamedTuple):
    """A peer at one setting."""

    run: Callable[[], np.ndarray]
    score: float
    seconds: float


def _trial(parts, run):
    start = time.process_time()
    pieces = run()
    seconds = time.process_time() - start
    return Trial(run, decibels(parts, best_sums(parts, pieces)), seconds)


def compare(mixture, seed):
    x, parts = mixture.signal(seed), mixture.parts
    level = x - mixture.trend  # the peers are spared a generated trend
    ours = tm.separate(x)
    trials = {
        peer: [_trial(parts, run) for run in peer(level, len(parts))]
        for peer in (peers.vmd, peers.emd, peers.ssa)
    }
    scores = [max(each.score for each in own) for own in trials.values()]
    scores.append(
        max(decibels(parts, run()) for run in peers.synchrosqueezing(level, mixture.frequencies))
    )
    # VMD is timed at its quickest setting that comes within a decibel of its best.
    good = [each for each in trials[peers.vmd] if each.score > scores[0] - 1]
    quickest = min(good, key=lambda each: each.seconds)
    contenders = {"ours": lambda: tm.separate(x).components(), "VMD": quickest.run}
    seconds = time_side_by_side(contenders, seconds=0.3, clock=time.process_time)
    own = decibels(parts, one_for_each(parts, ours.components()))
    return [
        len(parts),
        len(ours),
        own,
        *scores,
        own - max(scores),
        1e3 * seconds["ours"],
        1e3 * seconds["VMD"],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--set", choices=["reported", "random", "real", "development"], default="reported"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the phases and the noise")
    parser.add_argument("--signals", type=Path, help="the folder of real signals, for that set")
    arguments = parser.parse_args()
    folder = [arguments.signals] if arguments.set == "real" else []
    named = getattr(mixtures, f"{arguments.set}_mixtures")(*folder, arguments.seed)
    results = {name: compare(mixture, arguments.seed) for name, mixture in named.items()}
    header = [
        "mixture",
        "parts",
        "found",
        "ours",
        "VMD",
        "EMD",
        "SSA",
        "SST",
        "lead",
        "ms",
        "VMD's ms",
    ]
    print(markdown_table(header, [[name, *map(round, row)] for name, row in results.items()]))
    n_parts, n_found, *_, lead, ours, theirs = np.transpose(list(results.values()))
    print(
        f"\nLead over the best peer: {np.median(lead):.1f} dB in the median, {lead.min():.1f} at "
        f"least. The count is right in {np.sum(n_parts == n_found)} of {len(lead)}. Our time over "
        f"VMD's: {np.median(ours / theirs):.2f} in the median and "
        f"{ours.sum() / theirs.sum():.2f} in all; slower in {np.sum(ours > theirs)}."
    )
    print(describe_machine("numpy", "scipy", "vmdpy", "EMD-signal", "ssqueezepy"))


if __name__ == "__main__":
    main()
