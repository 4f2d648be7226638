"""Print the tables of docs/results.md. Finished runs are kept, so the command can be repeated."""

import argparse
import statistics
from pathlib import Path

import torch

from benchmarks.accuracy.problems import PROBLEMS
from benchmarks.accuracy.runs import Lab, Run
from benchmarks.harness import describe_machine, markdown_table
from nn import PRESETS
from nn.acceleration import keep_freed_memory
from nn.experiments.comparison import best_rate

SECONDS = {
    "darcy": 200,
    "burgers": 100,
    "navier-stokes": 100,
    "cfd-1d": 32,
    "cfd-2d": 48,
    "reaction-diffusion": 32,
}
FNO_RATE = 1.2e-2
LADDER = {
    "paper-static-fourier-layer": "Predicted poles, stored filters, FNO's layer",
    "paper-siren-fourier-layer": "+ SIREN filters",
    "paper": "+ the paper's layer: the paper's model",
    "paper-zero-poles": "The paper's model, with zero poles",
    "paper-learned-poles": "The paper's model, with poles that ignore the input",
    "paper-unlocked": "The paper's model, without the mirror lock",
    "default": "The default model",
    "zero-poles": "The default model, with zero poles",
    "predicted-poles": "The default model, with the paper's predictor",
}
LADDER_STEPS = 350
SEEDS = range(3)


def tuned(lab, run):
    """Search the learning rate as `safdno compare` does, from that of `run`."""
    rate = best_rate(lambda rate: lab.validation_error(run._replace(rate=rate)), run.rate)
    return run._replace(rate=rate)


def tuned_fno(lab, name, **budget):
    """Choose between our frequencies and half of them, and then choose the rate."""
    modes = PROBLEMS[name].modes
    sizes = [Run(name, "fno", rate=FNO_RATE, modes=k, **budget) for k in (modes, modes // 2)]
    return tuned(lab, min(sizes, key=lab.validation_error))


def spread(lab, run):
    results = [lab.result(run._replace(seed=seed)) for seed in SEEDS]
    errors = [each["test"][0] for each in results]
    return f"{statistics.mean(errors):.4f} ± {statistics.stdev(errors):.4f}", results[0]


def equal_time(lab):
    rows = []
    for name, seconds in SECONDS.items():
        peer = tuned_fno(lab, name, seconds=seconds / 4)
        fno = lab.result(peer._replace(seconds=seconds))
        early, ours = (lab.result(Run(name, "default", seconds=s)) for s in (seconds / 4, seconds))
        errors = [each["test"][0] for each in (fno, early, ours)]
        counts = [f"{ours[key]:,} / {fno[key]:,}" for key in ("steps", "parameters")]
        modes = f"{PROBLEMS[name].modes} / {peer.modes}"
        rows.append([name, modes, seconds, peer.rate, *errors, errors[2] / errors[0], *counts])
    errors = ["FNO", "ours, a quarter of the time", "ours", "ours over FNO"]
    counts = ["steps, ours / FNO", "parameters"]
    return markdown_table(["problem", "modes", "seconds", "FNO's rate", *errors, *counts], rows)


def super_resolution(lab):
    peer = tuned_fno(lab, "darcy-pt", steps=400)
    runs = peer._replace(steps=1600), Run("darcy-pt", "default", 1600)
    fno, ours = (lab.result(run)["test"] for run in runs)
    ratios = [a / b for a, b in zip(ours, fno, strict=True)]
    rows = [["FNO", *fno], ["default", *ours], ["ratio", *ratios]]
    return markdown_table(["model", "32×32", "64×64", "128×128"], rows)


def ladder_run(lab, preset):
    """Search each model's rate; the slow variants of the paper's model take that model's."""
    is_slow_variant = preset.startswith("paper") and PRESETS[preset]["poles"] == "predicted"
    searched = Run("darcy-29", "paper" if is_slow_variant else preset, LADDER_STEPS)
    return tuned(lab, searched)._replace(model=preset)


def ladder(lab):
    rows = []
    for preset, description in LADDER.items():
        error, first = spread(lab, run := ladder_run(lab, preset))
        sizes = [f"{first['parameters']:,}", round(first["seconds"])]
        rows.append([description, f"`{preset}`", run.rate, error, *sizes])
    header = ["model", "preset", "rate", "error", "parameters", "seconds"]
    return markdown_table(header, rows)


def pole_count(lab):
    counts = (4, 8, 12)
    own = PROBLEMS["darcy-29"].modes
    rows = [
        [f"`{preset}`"]
        + [spread(lab, ladder_run(lab, preset)._replace(modes=k * (k != own)))[0] for k in counts]
        for preset in ("paper", "default")
    ]
    return markdown_table(["poles on each axis", *counts], rows)


TABLES = {each.__name__: each for each in (equal_time, super_resolution, ladder, pole_count)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    lab = Lab(options.out, options.device)
    print(describe_machine("torch", "neuraloperator"))
    for name in options.tables:
        print(f"\n## {name}\n\n{TABLES[name](lab)}", flush=True)


if __name__ == "__main__":
    main()
