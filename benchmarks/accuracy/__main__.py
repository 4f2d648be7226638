"""Print the tables of docs/results.md. Finished runs are kept, so the command can be repeated."""

import argparse
from pathlib import Path

import torch

from benchmarks.accuracy import default_model, paper_trial
from benchmarks.accuracy.runs import Lab
from benchmarks.harness import describe_machine
from nn.acceleration import keep_freed_memory

TABLES = {
    "equal_time": default_model.equal_time,
    "moving_poles": default_model.moving_poles,
    "long_rollouts": default_model.long_rollouts,
    "super_resolution": default_model.super_resolution,
    "paper": paper_trial.paper,
    "paper_finer_grids": paper_trial.paper_finer_grids,
    "ablations": paper_trial.ablations,
    "pole_count": paper_trial.pole_count,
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
