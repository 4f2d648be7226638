"""Fitting a training step into the memory of its device."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from nn.data import Batch, Dataset
from nn.training.applied import Applied
from nn.training.config import TrainingConfig
from nn.training.feedback import evaluation_mode, placement

# Of the memory, for what is kept for the backward pass; temporaries and the data come on top.
_ACTIVATION_SHARE = 0.4
_STREAMING_BYTES = 2**29  # keeps a streamed run under 2 GB; a CPU gains little from larger parts
_FEW_POINTS = 2**16  # in all the calls of a step; too few to be worth measuring
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def choose_accumulation(
    model: torch.nn.Module, dataset: Dataset, config: TrainingConfig, n_processes: int
) -> int:
    """Return the fewest equal parts of a process's share of a batch that each fit the memory.

    Linux kills a process that takes too much, so there would be no error to act on afterwards.
    """
    share = math.ceil(min(config.batch_size, len(dataset)) / n_processes)
    n_calls = 1 if config.checkpoint_activations else dataset.task.n_steps
    n_points = max(math.prod(dataset.grid_shape), math.prod(dataset.output_shape))
    if share * n_calls * n_points <= _FEW_POINTS:
        return 1
    device = placement(model)[0]
    applied = Applied(model, dataset)
    with explaining_step(dataset, config):  # measure batches of one item and of two
        one, two = (n_calls * _kept_bytes(applied, batch) for batch in dataset.load([[0], [0, 0]]))
    memory = memory_bytes(device)
    if one > memory:
        raise MemoryError(
            f"Training on one sample takes over {one / 1e9:.3g} GB, and {device} has "
            f"{memory / 1e9:.3g} GB. Use {_remedies(dataset, config)}."
        )
    divisors = [n for n in range(1, share + 1) if share % n == 0]
    room = _ACTIVATION_SHARE * memory
    if dataset.is_streamed and device.type == "cpu":
        room = min(room, _STREAMING_BYTES)
    fitting = (n for n in divisors if one + (share / n - 1) * (two - one) <= room)
    return next(fitting, share)


def memory_bytes(device: torch.device) -> float:
    """Return this process's share of all the memory; free memory would differ between runs."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if not hasattr(os, "sysconf"):  # Windows refuses an allocation, which `explaining` reports
        return math.inf
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):  # no container, or one with no limit
        total = min(total, int(_CONTAINER_LIMIT.read_text()))
    return total / int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


@contextlib.contextmanager
def explaining(message: str) -> Iterator[None]:
    """Turn torch's report of a failed allocation into a MemoryError with this message."""
    try:
        yield
    except RuntimeError as error:
        # On a CPU, torch has no type of its own for this error.
        is_memory = any(words in str(error) for words in ("allocate memory", "not enough memory"))
        if not (is_memory or isinstance(error, torch.OutOfMemoryError)):
            raise
        raise MemoryError(message) from error


def explaining_step(
    dataset: Dataset, config: TrainingConfig
) -> contextlib.AbstractContextManager[None]:
    """Explain a failed allocation in a training step on the items of `dataset`."""
    return explaining(
        "A training step does not fit in memory. Raise `accumulation`, which does not change what "
        f"is learned, or use {_remedies(dataset, config)}."
    )


def _remedies(dataset: Dataset, config: TrainingConfig) -> str:
    # Checkpointing keeps one call in memory at a time, so it saves nothing on a single call.
    if dataset.task.n_steps > 1 and not config.checkpoint_activations:
        return "`checkpoint_activations=True`, `stride` or a smaller model"
    return "`stride` or a smaller model"


def _kept_bytes(model: Applied, batch: Batch) -> int:
    """Add up what a call would keep for its backward pass, without keeping it."""
    sizes: dict[StorageWeakRef, int] = {}

    def count(tensor: torch.Tensor) -> None:
        storage = tensor.untyped_storage()
        sizes[StorageWeakRef(storage)] = storage.nbytes()

    with evaluation_mode(model), torch.autograd.graph.saved_tensors_hooks(count, lambda _: batch.x):
        model(batch.x, batch.points)
    return sum(sizes.values())
