"""The default model against tuned baselines, and against itself with its poles held still."""

import statistics

import numpy as np

from benchmarks.accuracy.problems import PROBLEMS
from benchmarks.accuracy.runs import Run, summary
from benchmarks.harness import markdown_table
from nn.experiments.comparison import best_rate

SECONDS = {
    "reaction-diffusion": 32,
    "cfd-1d": 32,
    "cfd-2d": 48,
    "burgers": 100,
    "navier-stokes": 200,
    "darcy": 200,
}
MOVING_SECONDS = {"burgers": 100, "burgers-512": 50, "navier-stokes": 200}
ROLLOUT_SECONDS = 40
ROLLOUT_MODELS = {
    "FNO": ("cfd-1d-long", "fno"),
    "U-Net": ("cfd-1d-long", "unet"),
    "ours": ("cfd-1d-long", "default"),
    "ours, trained on rollouts of four steps": ("cfd-1d-long-windows", "default"),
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


def timed(lab, name, model, seconds):
    """Give the run of `seconds`, with the settings that are best in a quarter of that."""
    return sized_and_tuned(lab, name, model, seconds=seconds / 4)._replace(seconds=seconds)


def all_errors(lab, run, n_seeds, kind="test"):
    errors = [lab.test_errors(run._replace(seed=seed), kind) for seed in range(n_seeds)]
    return np.array(errors, dtype=float)


def seed_errors(lab, run, n_seeds):
    return all_errors(lab, run, n_seeds)[:, 0]


def equal_time(lab, n_seeds):
    """Tune each model in a quarter of the time. The weaker baseline gets one seed."""
    rows = []
    for name, seconds in SECONDS.items():
        early = sized_and_tuned(lab, name, "default", seconds=seconds / 4)
        baselines = [timed(lab, name, model, seconds) for model in ("fno", "unet")]
        best = min(baselines, key=lab.validation_error)
        fno, unet = (seed_errors(lab, run, n_seeds if run == best else 1) for run in baselines)
        ours = seed_errors(lab, early._replace(seconds=seconds), n_seeds)
        ratio = statistics.mean(ours) / min(statistics.mean(fno), statistics.mean(unet))
        errors = fno, unet, ours, seed_errors(lab, early, n_seeds)
        rows.append([name, seconds, *map(summary, errors), f"**{ratio:.2f}**"])
    header = ["FNO", "U-Net", "ours", "ours in a quarter of the time", "ratio"]
    return markdown_table(["problem", "seconds", *header], rows)


def moving_poles(lab, n_seeds):
    """Compare at equal time, where the data make the poles move, and on grids twice as fine."""
    rows = []
    for name, seconds in MOVING_SECONDS.items():
        fixed, moving = (
            all_errors(lab, timed(lab, name, model, seconds), n_seeds)
            for model in ("zero-poles", "default")
        )
        for grid, *errors in zip(["its own", "twice as fine"], fixed.T, moving.T, strict=False):
            ratio = errors[1].mean() / errors[0].mean()
            rows.append([name, seconds, grid, *map(summary, errors), f"**{ratio:.2f}**"])
    header = ["problem", "seconds", "tested on the grid", "fixed poles", "moving poles", "ratio"]
    return markdown_table(header, rows)


def long_rollouts(lab, n_seeds):
    """Count the rollouts that blow up apart, since one would swamp a mean."""
    rows = []
    for title, (name, model) in ROLLOUT_MODELS.items():
        run = timed(lab, name, model, ROLLOUT_SECONDS)
        by_sample, by_step = (all_errors(lab, run, n_seeds, k) for k in ("by_sample", "by_step"))
        by_sample = np.nan_to_num(by_sample, nan=np.inf)
        errors = by_step[:, 0], by_step[:, 9], np.median(by_sample, axis=1)
        rows.append([title, *map(summary, errors), f"{np.mean(by_sample > 1):.1%}"])
    return markdown_table(["model", "step 1", "step 10", "100 steps, median", "blown up"], rows)


def super_resolution(lab, n_seeds):
    runs = [sized_and_tuned(lab, "darcy-pt", model, steps=400) for model in ("fno", "default")]
    fno, ours = (all_errors(lab, run._replace(steps=1600), n_seeds).mean(axis=0) for run in runs)
    rows = [["FNO", *fno], ["ours", *ours], ["ratio", *ours / fno]]
    return markdown_table(["model", "32×32", "64×64", "128×128"], rows)
