"""Where training runs: the device, and this process's place among those of ``torchrun``."""

import atexit
import gc
import importlib
import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import distributed

Result = TypeVar("Result")


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"`` to a device that exists.

    ``"auto"`` takes a CUDA GPU if there is one. Under ``torchrun``, each process
    gets the GPU of its local rank.
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (number == "" or number.isdecimal()):
        raise ValueError(f"Unknown device {name!r}; choose auto, cpu, cuda or cuda:N.")
    if kind == "cpu":
        return torch.device("cpu")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise ValueError(
            f"There is no device cuda:{index}: torch sees {torch.cuda.device_count()} GPU(s)."
        )
    return torch.device("cuda", index)


def process_rank() -> int:
    """Return this process's number, which is zero outside ``torchrun``."""
    if _is_joined():
        return distributed.get_rank()
    return int(os.environ["RANK"]) if _is_launched() else 0


def join_processes(device: torch.device) -> int:
    """Join the other processes that ``torchrun`` started, and return how many there are in all."""
    if _is_launched() and not _is_joined():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # If imported later, by an optimizer, its default arguments would keep the group alive.
        importlib.import_module("torch.distributed.nn")
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(_leave)
    return distributed.get_world_size() if _is_joined() else 1


def on_first_process(action: Callable[[], Result]) -> Result:
    """Run `action` in process zero alone; every process gets its result, or its error."""
    if not _is_joined():
        return action()
    outcome: list[Any] = [None, None]
    if process_rank() == 0:
        try:
            outcome[0] = action()
        except (ValueError, OSError, FloatingPointError, MemoryError) as error:
            outcome[1] = error
    distributed.broadcast_object_list(outcome)
    result, failure = outcome
    if failure is not None:
        raise failure
    return result


def mean_over_processes(value: torch.Tensor) -> float:
    """Average a scalar over the processes."""
    if not _is_joined():
        return float(value)
    distributed.all_reduce(value)
    return float(value) / distributed.get_world_size()


def _is_launched() -> bool:
    return distributed.is_available() and distributed.is_torchelastic_launched()


def _is_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _leave() -> None:
    """End the group's threads: one that is still at work when Python exits aborts the process."""
    if _is_joined():
        gc.collect()  # a DistributedDataParallel in a reference cycle holds the group too
        distributed.destroy_process_group()
