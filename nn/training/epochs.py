"""Passes over a training set, each a pure function of the seed and its own number."""

import math
from collections.abc import Callable

import numpy as np
import torch

from nn.data import Dataset
from nn.model import SAFDNO
from nn.step import TrainingStep
from nn.training.config import TrainingConfig
from nn.training.objective import Objective
from nn.training.processes import mean_over_processes, process_rank
from nn.training.schedule import learning_rate_at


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
        config = objective.config
        self.config, self.dataset, self.device = config, dataset, device
        self.n_draws = objective.augmentation.n_draws
        self.accumulation = config.accumulation or 1
        n_parts = n_processes * self.accumulation
        part_size = math.ceil(min(config.batch_size, len(dataset)) / n_parts)
        self.steps_per_epoch = math.ceil(len(dataset) / (part_size * n_parts))
        self.n_steps = config.epochs * self.steps_per_epoch
        self.layout = (self.steps_per_epoch, n_processes, self.accumulation, part_size)
        self.objective = objective
        # Other modules are sped up only on request: an FFT fails in bfloat16 on a GPU, and
        # torch.compile has given wrong gradients for complex numbers.
        is_ours = isinstance(objective.model, SAFDNO)
        self.step = TrainingStep(
            torch.nn.parallel.DistributedDataParallel(objective) if n_processes > 1 else objective,
            optimizer,
            clip_norm=config.clip_norm or None,
            precision=config.precision if is_ours or config.precision != "auto" else "float32",
            compile="auto" if is_ours and config.compile is None else bool(config.compile),
            n_steps=self.n_steps,
            graphs=suits_cuda_graphs(objective.model, config),
        )

    def run(self, epoch: int, progress: Callable[[int, int], None] | None) -> tuple[float, float]:
        """Train for the epoch after `epoch` others; return its mean loss and last learning rate."""
        config, rank = self.config, process_rank()
        random = np.random.default_rng([config.seed, epoch])
        # The last batch is filled from the first, so that every step has the same shapes.
        order = np.resize(random.permutation(len(self.dataset)), self.layout)
        draws = random.random((*self.layout, self.n_draws), dtype=np.float32)
        own_order = torch.from_numpy(order[:, rank]).flatten(0, 1)
        own_draws = torch.from_numpy(draws[:, rank]).flatten(0, 1).to(self.device)
        total = torch.zeros((), dtype=torch.float64, device=self.device)
        self.objective.train()
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            self._seed_dropout(int(random.integers(2**62)) + rank)
            for index, (x, y) in enumerate(self.dataset.batches(own_order)):
                step, part = divmod(index, self.accumulation)
                step += epoch * self.steps_per_epoch
                learning_rate = learning_rate_at(step, self.n_steps, config)
                self.step.set_learning_rate(learning_rate)
                tensors = (x, y, own_draws[index]) if self.n_draws else (x, y)
                is_last = part == self.accumulation - 1
                total += self.step(*tensors, weight=1 / self.accumulation, update=is_last)
                if is_last and progress is not None:
                    progress(step + 1, self.n_steps)
        return mean_over_processes(total) / len(own_order), learning_rate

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
    is_wanted = config.compile is not False and not config.checkpoint_activations
    return is_wanted and isinstance(model, SAFDNO) and not has_users_code


def check_divisible(config: TrainingConfig, n_processes: int) -> None:
    """Refuse a batch that cannot be shared evenly."""
    n_parts = config.accumulation or 1
    if config.batch_size % (n_processes * n_parts):
        raise ValueError(
            f"batch_size {config.batch_size} cannot be shared evenly by {n_processes} "
            f"process(es) with accumulation {n_parts}."
        )
