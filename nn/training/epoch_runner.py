"""Passes over a training set, each a pure function of the seed and its own number."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from hardy.arguments import Progress
from nn.data import Dataset
from nn.model.network import SAFDNO
from nn.training.config import TrainingConfig
from nn.training.objective import Objective
from nn.training.processes import mean_over_processes, process_rank
from nn.training.schedule import Budget
from nn.training.step import TrainingStep

# Compiling takes about half a minute, and saves a sixth of each step.
_STEPS_WORTH_COMPILING, _SECONDS_WORTH_COMPILING = 10_000, 600


class Pass(NamedTuple):
    """The mean loss of an epoch, its last learning rate, and the steps since the run began."""

    loss: float
    learning_rate: float
    steps: int


class EpochRunner:
    """Cut a data set into batches, and take this process's part in each optimizer step.

    The batches depend neither on the number of processes nor on gradient accumulation.
    """

    def __init__(
        self,
        objective: Objective,
        optimizer: torch.optim.Optimizer,
        dataset: Dataset,
        *,
        device: torch.device,
        n_processes: int,
    ) -> None:
        config, model = objective.config, objective.applied.model
        self.objective, self.config, self.dataset, self.device = objective, config, dataset, device
        self.n_draws = objective.augmentation.n_draws
        self.accumulation = config.accumulation or 1
        n_parts = n_processes * self.accumulation
        part_size = math.ceil(min(config.batch_size, len(dataset)) / n_parts)
        self.steps_per_epoch = math.ceil(len(dataset) / (part_size * n_parts))
        self.budget = Budget.of(config, self.steps_per_epoch)
        self.layout = (self.steps_per_epoch, n_processes, self.accumulation, part_size)
        # Other modules are sped up only on request: an FFT fails in bfloat16 on a GPU, and
        # torch.compile has given wrong gradients for complex numbers. A user's loss may take
        # derivatives, which magnify the rounding of bfloat16.
        is_ours = isinstance(model, SAFDNO) and not callable(objective.criterion.loss)
        is_long = self.budget.share_spent(_STEPS_WORTH_COMPILING, _SECONDS_WORTH_COMPILING) <= 1
        is_worth_compiling = config.compile is None and is_ours and is_long
        self.step = TrainingStep(
            torch.nn.parallel.DistributedDataParallel(objective) if n_processes > 1 else objective,
            optimizer,
            clip_norm=config.clip_norm or None,
            precision=config.precision if is_ours or config.precision != "auto" else "float32",
            compile="auto" if is_worth_compiling else bool(config.compile),
            graphs=is_ours and suits_cuda_graphs(model, config),
        )

    def run(self, epoch: int, elapsed: Callable[[], float], progress: Progress | None) -> Pass:
        """Train for the epoch after `epoch` others, or until the budget is spent."""
        config, budget, rank = self.config, self.budget, process_rank()
        random = np.random.default_rng([config.seed, epoch])
        # The last batch is filled from the first, so that every step has the same shapes.
        order = np.resize(random.permutation(len(self.dataset)), self.layout)
        draws = random.random((*self.layout, self.n_draws), dtype=np.float32)
        own_order = torch.from_numpy(order[:, rank]).flatten(0, 1)
        own_draws = torch.from_numpy(draws[:, rank]).flatten(0, 1).to(self.device)
        total = torch.zeros((), dtype=torch.float64, device=self.device)
        steps, seconds = epoch * self.steps_per_epoch, elapsed()
        self.objective.train()
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            self._seed_dropout(int(random.integers(2**62)) + rank)
            for n_parts, batch in enumerate(self.dataset.load(own_order), 1):
                rate = self.step.set_rate_share(budget.rate_share(steps, seconds, config))
                is_last = n_parts % self.accumulation == 0
                tensors = (*batch, own_draws[n_parts - 1] if self.n_draws else None)
                total += self.step(*tensors, weight=1 / self.accumulation, update=is_last)
                if not is_last:
                    continue
                steps, seconds = steps + 1, elapsed()
                if progress is not None:
                    progress(steps, budget.expected_steps(steps, seconds))
                if budget.share_spent(steps, seconds) >= 1:
                    break
        return Pass(mean_over_processes(total) / n_parts, rate, steps)

    def _seed_dropout(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)


def suits_cuda_graphs(model: torch.nn.Module, config: TrainingConfig) -> bool:
    """Tell whether a step runs only our own code, which is known never to wait for the device."""
    has_users_code = any(
        not type(part).__module__.startswith(("nn.", "torch.nn.modules."))
        or part._forward_hooks
        or part._forward_pre_hooks
        or part._backward_hooks
        for part in model.modules()
    )
    # Checkpointing reads the state of the random generator, which a recording forbids.
    is_wanted = config.cuda_graphs and not config.checkpoint_activations
    return is_wanted and isinstance(model, SAFDNO) and not has_users_code


def check_divisible(config: TrainingConfig, n_processes: int) -> None:
    """Refuse a batch that cannot be shared evenly."""
    n_parts = config.accumulation or 1
    if config.batch_size % (n_processes * n_parts):
        raise ValueError(
            f"`batch_size={config.batch_size}` cannot be shared evenly by {n_processes} "
            f"process(es) with `accumulation={n_parts}`."
        )
