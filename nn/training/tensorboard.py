"""Logging a run's epochs for TensorBoard."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path

from nn.training.state import Epoch


def tensorboard_log(folder: Path, stack: contextlib.ExitStack) -> Callable[[Epoch], None]:
    """Give a function that logs an epoch in `folder`, whose writer `stack` closes."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise ImportError("TensorBoard is not installed: pip install tensorboard") from error
    writers: list[SummaryWriter] = []

    def log(epoch: Epoch) -> None:
        if not writers:  # made at the first epoch, from which a killed run's events are dropped
            writer = SummaryWriter(str(folder / "tensorboard"), purge_step=epoch.epoch)
            writers.append(stack.enter_context(writer))
        for name, value in dataclasses.asdict(epoch).items():
            if name != "epoch" and value is not None:
                writers[0].add_scalar(name, value, epoch.epoch)

    return log
