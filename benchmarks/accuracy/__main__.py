"""Print the tables of docs/results.md. Finished runs are kept, so the command can be repeated."""

import argparse
import statistics
from pathlib import Path

import numpy as np
import torch

from benchmarks.accuracy.paper_trial import ablations, paper, paper_finer_grids, pole_count
from benchmarks.accuracy.problems import PROBLEMS
from benchmarks.accuracy.runs import Lab, Run, summary
from benchmarks.harness import describe_machine, markdown_table
from nn.acceleration import keep_freed_memory
from nn.experiments.comparison import best_rate

SECONDS = {
    "reaction-diffusion": 32,
    "cfd-1d": 32,
    "cfd-2d": 48,
    "burgers": 100,
    "navier-stokes": 200,
    "darcy": 200,
}


def tuned(lab, run):
    """Search the learning rate as `safdno compare` does, from that of `run`."""
    rate = best_rate(lambda rate: lab.validation_error(run._replace(rate=rate)), run.rate)
    return run._replace(rate=rate)


def sized_and_tuned(lab, name, model, **budget):
    """Choose between two sizes, and then the rate."""
    run = Run(name, model, **budget)
    other = {"width": 2 * run.width} if model == "unet" else {"modes": PROBLEMS[name].modes // 2}
    return tuned(lab, min(run, run._replace(**other), key=lab.validation_error))


def seed_errors(lab, run, n_seeds):
    return [lab.test_errors(run._replace(seed=seed))[0] for seed in range(n_seeds)]


def equal_time(lab, n_seeds):
    """Tune each model in a quarter of the time. The weaker baseline gets one seed."""
    rows = []
    for name, seconds in SECONDS.items():
        early = sized_and_tuned(lab, name, "default", seconds=seconds / 4)
        baselines = [
            sized_and_tuned(lab, name, model, seconds=seconds / 4)._replace(seconds=seconds)
            for model in ("fno", "unet")
        ]
        best = min(baselines, key=lab.validation_error)
        fno, unet = (seed_errors(lab, run, n_seeds if run == best else 1) for run in baselines)
        ours = seed_errors(lab, early._replace(seconds=seconds), n_seeds)
        ratio = statistics.mean(ours) / min(statistics.mean(fno), statistics.mean(unet))
        errors = fno, unet, ours, seed_errors(lab, early, n_seeds)
        rows.append([name, seconds, *map(summary, errors), f"**{ratio:.2f}**"])
    header = ["FNO", "U-Net", "ours", "ours in a quarter of the time", "ratio"]
    return markdown_table(["problem", "seconds", *header], rows)


def moving_poles(lab, n_seeds):
    """Compare at equal time, on the problems whose data make the poles move."""
    rows = []
    for name in ("burgers", "navier-stokes"):
        runs = [
            sized_and_tuned(lab, name, m, seconds=SECONDS[name] / 4)
            for m in ("zero-poles", "default")
        ]
        fixed, moving = (
            seed_errors(lab, run._replace(seconds=SECONDS[name]), n_seeds) for run in runs
        )
        ratio = statistics.mean(moving) / statistics.mean(fixed)
        rows.append([name, summary(fixed), summary(moving), f"**{ratio:.2f}**"])
    return markdown_table(["problem", "fixed poles", "moving poles", "ratio"], rows)


def super_resolution(lab, n_seeds):
    runs = [sized_and_tuned(lab, "darcy-pt", model, steps=400) for model in ("fno", "default")]
    fno, ours = (
        np.mean([lab.test_errors(run._replace(steps=1600, seed=s)) for s in range(n_seeds)], axis=0)
        for run in runs
    )
    rows = [["FNO", *fno], ["ours", *ours], ["ratio", *ours / fno]]
    return markdown_table(["model", "32×32", "64×64", "128×128"], rows)


TABLES = {
    each.__name__: each
    for each in (
        equal_time,
        moving_poles,
        super_resolution,
        paper,
        paper_finer_grids,
        ablations,
        pole_count,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    lab = Lab(options.out, options.device)
    print(describe_machine("torch", "neuraloperator"))
    for name in options.tables:
        print(f"\n## {name}\n\n{TABLES[name](lab, options.seeds)}", flush=True)


if __name__ == "__main__":
    main()
