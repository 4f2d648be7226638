"""Training one model for a number of steps or of seconds, and keeping its result."""

import functools
import math
import time
from typing import NamedTuple

import numpy as np
import torch

import nn
from benchmarks.accuracy.problems import PROBLEMS, load_splits
from nn.experiments.experiment import Experiment
from nn.experiments.rivals import build_rival
from nn.recipes import Recipe
from nn.training import count_parameters
from nn.training.run_folder import read_json, write_json


class Run(NamedTuple):
    """A preset, "fno" or "unet", trained on a problem for `steps` or for `seconds`."""

    problem: str
    model: str
    steps: int | None = None
    seconds: float | None = None
    rate: float = nn.TrainingConfig.learning_rate
    modes: int = 0  # by default, the problem's
    width: int = nn.ModelConfig.hidden_channels
    seed: int = 0


def summary(errors):
    spread = f" ± {np.std(errors, ddof=1):.1g}" if len(errors) > 1 else ""
    return f"{np.mean(errors):.3g}{spread}"


class Lab:
    """A folder of data and finished runs."""

    def __init__(self, folder, device):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.device = folder, device
        self.splits = functools.cache(lambda name: load_splits(PROBLEMS[name], folder, device))
        # A CPU's own clock leaves out the time that other processes take.
        self.clock = time.process_time if device == "cpu" else time.perf_counter

    def result(self, run):
        """Return the validation error and the size of a run, which is trained if it has to be."""
        path = self._path(run, "json")
        if not path.exists():
            write_json(path, self.train(run))
        return read_json(path)

    def validation_error(self, run):
        """Return the error by which settings are chosen; infinite if the run diverged."""
        return self.result(run)["validation"] or math.inf

    def test_errors(self, run, kind="test"):
        """Return the error at each resolution, "by_step" or "by_sample". Few runs are tested."""
        result = self.result(run)
        if result["validation"] is None:
            return [math.inf]
        if kind not in result:
            model, _ = self._prepare(run)
            model.load_state_dict(torch.load(self._path(run, "pt"), weights_only=True))
            scores = [nn.evaluate(model.to(self.device), t) for t in self.splits(run.problem)[2]]
            result["test"] = [each.relative_l2 for each in scores]
            result["by_step"] = scores[0].by_step.tolist()
            result["by_sample"] = scores[0].by_sample.tolist()
            write_json(self._path(run, "json"), result)
        return result[kind]

    def _path(self, run, suffix):
        return self.folder / f"{'_'.join(map(str, run))}.{suffix}"

    def _prepare(self, run):
        problem = PROBLEMS[run.problem]
        training, validation, _ = self.splits(run.problem)
        config = nn.TrainingConfig(
            steps=run.steps,
            seconds=run.seconds,
            learning_rate=run.rate,
            batch_size=problem.batch_size,
            augment=problem.augment,
            loss=problem.loss,
            teacher_forcing=False if problem.window else None,
            seed=run.seed,
            precision="float32",
            compile=False,
        )
        sizes = {"n_modes": run.modes or problem.modes, "hidden_channels": run.width}
        experiment = Experiment(Recipe(model=sizes, training=config), training, validation, {})
        return build_rival(run.model, experiment), config

    def train(self, run):
        """Train a model and keep its weights; return its validation error and its size."""
        training, validation, _ = self.splits(run.problem)
        model, config = self._prepare(run)
        try:
            result = nn.train(
                model,
                training,
                config,
                validation_data=validation,
                device=self.device,
                clock=self.clock,
            )
        except FloatingPointError:
            return {"validation": None}
        weights = {k: v for k, v in model.state_dict().items() if isinstance(v, torch.Tensor)}
        torch.save(weights, self._path(run, "pt"))
        return {
            "validation": result.best.validation,
            "parameters": count_parameters(model),
            "steps": result.steps,
            "seconds": result.seconds,
        }
