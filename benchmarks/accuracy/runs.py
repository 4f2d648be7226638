"""Training one model for a number of steps or of seconds, and keeping its result."""

import functools
import math
import time
from typing import NamedTuple

import torch

import nn
from benchmarks.accuracy.peak_poles import PeakPoles
from benchmarks.accuracy.problems import PROBLEMS, load_splits
from nn.recipes import Recipe
from nn.step import TrainingStep
from nn.training import count_parameters
from nn.training.objective import Objective
from nn.training.run_folder import read_json, write_json
from nn.training.schedule import learning_rate_at
from safdno.learning.models import FNO, build_model

PEAK_POLES = "peak-poles"
N_SHOWN = 3  # test samples whose poles are kept
_TICKS = 10**6  # of the schedule, which here follows the share of the budget that is spent


class Run(NamedTuple):
    """A preset, "fno" or "peak-poles", trained on a problem for `steps` or for `seconds`."""

    problem: str
    model: str
    steps: int = 0
    seconds: float = 0
    rate: float = nn.TrainingConfig.learning_rate
    modes: int = 0  # by default, the problem's
    seed: int = 0


class Lab:
    """A folder of data and finished runs."""

    def __init__(self, folder, device):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.device = folder, torch.device(device)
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
        """Train a model, and return its errors, size and poles."""
        problem = PROBLEMS[run.problem]
        training, validation, tests = self.splits(run.problem)
        config = nn.TrainingConfig(learning_rate=run.rate, augment=problem.augment, seed=run.seed)
        recipe = Recipe(model={"n_modes": run.modes or problem.modes}, training=config)
        model = build_model(recipe, training, run.model.replace(PEAK_POLES, "predicted-poles"))
        if run.model == PEAK_POLES:
            model.poles = torch.nn.ModuleList([PeakPoles(model)])
        model.to(self.device).normalization.fit(*training.statistics())
        objective = Objective(model, training, config).to(self.device)
        step = TrainingStep(
            objective,
            nn.make_optimizer(model, learning_rate=run.rate, weight_decay=config.weight_decay),
            clip_norm=config.clip_norm,
            precision="float32" if run.model == FNO else "auto",  # FNO gains nothing from bfloat16
            compile=False,
        )
        # A CPU's own clock leaves out the time that other processes take.
        clock = time.process_time if self.device.type == "cpu" else time.perf_counter
        start, n_steps = clock(), 0
        for x, y in training.batches(_shuffled(len(training), problem.batch_size)):
            spent = n_steps / run.steps if run.steps else (clock() - start) / run.seconds
            if spent >= 1:
                break
            step.set_learning_rate(learning_rate_at(int(spent * _TICKS), _TICKS, config))
            n_draws = objective.augmentation.n_draws
            step(x, y, torch.rand(len(x), n_draws, device=self.device) if n_draws else None).item()
            n_steps += 1
        seconds = clock() - start
        x = torch.stack([tests[0][index][0] for index in range(N_SHOWN)]).to(self.device)
        with torch.no_grad():
            model(x)  # peak poles see the input in a hook of this call
            layers = [[x.new_zeros(N_SHOWN, 1) * 1j]] if run.model == FNO else model.layer_poles(x)
        poles = torch.cat([axis for layer in layers for axis in layer], dim=1)
        return {
            "validation": nn.evaluate(model, validation).relative_l2,
            "test": [nn.evaluate(model, each).relative_l2 for each in tests],
            "parameters": count_parameters(model),
            "steps": n_steps,
            "seconds": seconds,
            "radius": poles.abs().max().item(),
            "poles": torch.view_as_real(poles).tolist(),
        }


def _shuffled(n_items, batch_size):
    generator = torch.Generator().manual_seed(torch.initial_seed())
    while True:
        order = torch.randperm(n_items, generator=generator)
        yield from order[: n_items - n_items % batch_size].view(-1, batch_size)
