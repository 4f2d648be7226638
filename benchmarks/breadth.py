"""Time the public functions and commands at a usual size, and at ten times as many points."""

import subprocess
import sys
import tracemalloc

import numpy as np
import torch

import hardy
import nn
import operators
import tm
from benchmarks.harness import describe_machine, markdown_table, time_side_by_side
from benchmarks.speed import contender, peak_megabytes
from nn.acceleration import keep_freed_memory

RANDOM = np.random.default_rng(0)
POLES = 0.9 * np.exp(2j * np.pi * RANDOM.random(16))
FILTERS = RANDOM.normal(size=(16, 16, 8, 8)) + 0j

LINES, PRIMES, SQUARES = [(10_000,), (100_000,)], [(9973,), (99_991,)], [(101, 51), (321, 161)]
SHORT_LINES = [(2000,), (20_000,)]
FUNCTIONS = {
    "hardy.analytic_signal": (hardy.analytic_signal, PRIMES),
    "hardy.hilbert_transform": (hardy.hilbert_transform, LINES),
    "hardy.hardy_projection": (lambda x: hardy.hardy_projection(x, axis=(0, 1)), SQUARES),
    "hardy.envelope": (hardy.envelope, LINES),
    "hardy.instantaneous_frequency": (hardy.instantaneous_frequency, LINES),
    "tm.basis": (lambda x: tm.basis(np.exp(1j * x), POLES), LINES),
    "tm.band_limited_basis": (lambda x: tm.band_limited_basis(POLES, len(x)), PRIMES),
    "tm.project": (lambda x: tm.project(x, POLES), LINES),
    **{
        f"tm.decompose, 10 modes, {name}": (
            lambda x, name=name: tm.decompose(x, 10, method=name),
            SHORT_LINES,
        )
        for name in ("greedy", "n-best", "unwinding", "damped")
    },
    "tm.decompose, image": (lambda x: tm.decompose(x, (8, 8), axis=(0, 1)), SQUARES),
    "operators.kernel_operator": (
        lambda x: operators.kernel_operator(np.stack([x] * 8)[None], [POLES] * 2, FILTERS),
        SQUARES,
    ),
}
MODELS = [
    ("default", (48,), [(4099,), (40_993,)]),
    ("default", (32, 32), [(133, 133), (421, 421)]),
    ("default", (16, 16), [(221, 51), (699, 161)]),
    ("default", (8, 8, 8), [(24, 24, 24), (52, 52, 52)]),
    ("paper", (16, 16), [(43, 43), (136, 136)]),
]
STARTS = {
    "import hardy, tm, operators": ["-c", "import hardy, tm, operators"],
    "safdno decompose --help": ["-m", "safdno", "decompose", "--help"],
    "safdno train --help": ["-m", "safdno", "train", "--help"],
}


def row(name, grids, calls, megabytes):
    small, large = time_side_by_side(dict(enumerate(calls)), seconds=0.3).values()
    sizes = ", ".join("×".join(map(str, grid)) for grid in grids)
    return [name, sizes, 1e3 * small, 1e3 * large, large / small, megabytes[1] / megabytes[0]]


def function_row(name, function, grids):
    inputs = [RANDOM.normal(size=grid).cumsum(-1) for grid in grids]
    calls, megabytes = [lambda x=x: function(x) for x in inputs], []
    for call in calls:
        tracemalloc.start()
        call()
        megabytes.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    return row(name, grids, calls, megabytes)


def model_row(preset, n_modes, grids):
    model = nn.SAFDNO.from_preset(preset, n_modes, 1, 1)
    inputs = [torch.randn(1, 1, *grid) for grid in grids]
    calls = [contender(model, x, "float32", compiled=False)["training"] for x in inputs]
    megabytes = [peak_megabytes(model, x, "float32") for x in inputs]
    return row(f"Training step, {preset}, {n_modes[0]} poles", grids, calls, megabytes)


def main():
    keep_freed_memory()
    print(describe_machine("numpy", "scipy", "torch"), end="\n\n")
    rows = [function_row(name, *each) for name, each in FUNCTIONS.items()]
    rows += [model_row(*each) for each in MODELS]
    header = ["call", "points", "small, ms", "large, ms", "time grows", "memory grows"]
    print(markdown_table(header, rows), end="\n\n")
    starts = {
        name: lambda each=each: subprocess.check_output([sys.executable, *each])
        for name, each in STARTS.items()
    }
    times = time_side_by_side(starts, seconds=0)
    print(markdown_table(["start-up", "seconds"], [[f"`{k}`", v] for k, v in times.items()]))


if __name__ == "__main__":
    main()
