"""Training one model for a number of steps or of seconds, and keeping its result."""

import functools
import math
import time
from typing import NamedTuple

import nn
from benchmarks.accuracy.problems import PROBLEMS, load_splits
from nn.experiments.experiment import Experiment
from nn.experiments.rivals import build_rival
from nn.recipes import Recipe
from nn.training import count_parameters
from nn.training.run_folder import read_json, write_json


class Run(NamedTuple):
    """A preset or "fno", trained on a problem for `steps` or for `seconds`."""

    problem: str
    model: str
    steps: int | None = None
    seconds: float | None = None
    rate: float = nn.TrainingConfig.learning_rate
    modes: int = 0  # by default, the problem's
    seed: int = 0


class Lab:
    """A folder of data and finished runs."""

    def __init__(self, folder, device):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.device = folder, device
        self.splits = functools.cache(lambda name: load_splits(PROBLEMS[name], folder, device))

    def result(self, run):
        """Return the errors of a run, which is trained unless it is in the folder."""
        path = self.folder / f"{'_'.join(map(str, run))}.json"
        if not path.exists():
            write_json(path, self.train(run))
        return read_json(path)

    def validation_error(self, run):
        """Return the error by which settings are chosen; infinite if the run diverged."""
        return self.result(run)["validation"] or math.inf

    def train(self, run):
        """Train a model, and return its errors and its size."""
        problem = PROBLEMS[run.problem]
        training, validation, tests = self.splits(run.problem)
        config = nn.TrainingConfig(
            steps=run.steps,
            seconds=run.seconds,
            learning_rate=run.rate,
            batch_size=problem.batch_size,
            augment=problem.augment,
            seed=run.seed,
            compile=False,
        )
        recipe = Recipe(model={"n_modes": run.modes or problem.modes}, training=config)
        model = build_rival(run.model, Experiment(recipe, training, validation, {}))
        # A CPU's own clock leaves out the time that other processes take.
        clock = time.process_time if self.device == "cpu" else time.perf_counter
        try:
            result = nn.train(
                model, training, config, validation_data=validation, device=self.device, clock=clock
            )
        except FloatingPointError:
            return {"validation": None}
        return {
            "validation": result.best.validation,
            "test": [nn.evaluate(model, each).relative_l2 for each in tests],
            "parameters": count_parameters(model),
            "steps": result.steps,
            "seconds": result.seconds,
        }
