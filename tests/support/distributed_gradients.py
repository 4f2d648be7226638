"""Run under torchrun: DDP's gradients must equal those of one process on the joined batch."""

import atexit
import copy
from pathlib import Path

import torch
from torch import distributed

from nn.model import SAFDNO
from nn.model.config import PRESETS
from nn.training.processes import join_processes


def compare_gradients():
    for preset in PRESETS:
        torch.manual_seed(0)
        alone = SAFDNO.from_preset(preset, (4, 4), 1, 1, 8, 2).double()
        shared = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
        x = torch.randn(4, 1, 9, 8, dtype=torch.float64)
        for _ in range(2):  # DDP reports an unused parameter only at the second step
            alone(x).square().mean().backward()
            shared(x.chunk(2)[distributed.get_rank()]).square().mean().backward()
        for expected, actual in zip(alone.parameters(), shared.parameters(), strict=True):
            torch.testing.assert_close(actual.grad, expected.grad)


def print_threads():
    print([path.read_text() for path in Path("/proc/self/task").glob("*/comm")])


if __name__ == "__main__":
    atexit.register(print_threads)  # runs after the handler that leaves the group
    join_processes(torch.device("cpu"))
    compare_gradients()
