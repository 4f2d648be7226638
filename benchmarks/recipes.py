"""A few training steps of each recipe at the paper's grid, model and rollout.

The files have the published layouts and made-up values, so the errors mean nothing.
Run ``python -m benchmarks.recipes [--device cuda --full-batch] [NAME ...]``.
"""

import argparse
import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path

from benchmarks.harness import describe_machine, markdown_table
from nn.recipes import load_recipe
from nn.recipes.recipe import PAPER_NAMES
from safdno.cli import main as safdno
from tests.support.published_files import FULL_GRIDS, write_published

N_EPOCHS = 4


def measure(name, device, full_batch):
    batch = load_recipe(name).training.batch_size if full_batch else 1
    with tempfile.TemporaryDirectory() as scratch:
        folder, run = Path(scratch), Path(scratch, "run")
        write_published(name, folder, n_samples=batch + 1, grid=FULL_GRIDS[name])
        command = ["train", folder, "--recipe", name, "--out", run, "--device", device]
        command += ["--samples", f":{batch}", "--test-samples", "-1:", "--batch-size", batch]
        with contextlib.redirect_stdout(io.StringIO()):
            status = safdno([*map(str, command), "--epochs", str(N_EPOCHS), "--no-plots"])
        if status:
            raise SystemExit(f"The recipe {name} failed.")
        with (run / "history.csv").open() as file:
            history = list(csv.DictReader(file))
        config = json.loads((run / "config.json").read_text())
    task = config["data"]["task"]
    steps_per_epoch = task["n_steps"] if task["kind"] == "query" else 1
    return [
        name,
        "×".join(map(str, config["data"]["grid"])),
        task["n_steps"] if task["kind"] == "trajectory" else 1,
        f"{config['model']['n_parameters']:,}",
        batch,
        min(float(row["seconds"]) for row in history) / steps_per_epoch,
        " → ".join(f"{float(row['loss']):.3g}" for row in (history[0], history[-1])),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=PAPER_NAMES)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--full-batch", action="store_true", help="the recipe's batch, not 1")
    options = parser.parse_args()
    rows = [measure(name, options.device, options.full_batch) for name in options.names]
    header = ["recipe", "grid", "calls a step", "parameters", "batch", "s a step", "loss"]
    print(markdown_table(header, rows))
    print(f"\n{describe_machine('torch')}, device {options.device}")


if __name__ == "__main__":
    main()
