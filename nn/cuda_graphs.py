"""Replaying a function as a CUDA graph, which removes the cost of launching small kernels."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

_WARM_UP_CALLS = 2  # they create the optimizer's state, FFT plans and compiled code
_MAX_GRAPHS = 4  # each holds its own memory


class Graphed:
    """Call `function` on CUDA tensors, from a graph once their shapes have been seen twice.

    Every call has the effect of one plain call. `function` returns one tensor, and must neither
    wait for the device nor depend on Python values that change.
    """

    def __init__(self, function: Callable[..., torch.Tensor], device: torch.device) -> None:
        self.function, self.device = function, device
        self.stream = torch.cuda.Stream(device)
        self.calls: Counter[Any] = Counter()
        self.graphs: dict[Any, tuple[torch.cuda.CUDAGraph, list[Any], torch.Tensor]] = {}

    def __call__(self, *tensors: torch.Tensor | None) -> torch.Tensor:
        """Return ``function(*tensors)``."""
        with torch.cuda.device(self.device):  # a graph records the current device's work alone
            return self._call(tensors)

    def _call(self, tensors: tuple[torch.Tensor | None, ...]) -> torch.Tensor:
        key = tuple(each if each is None else (each.shape, each.dtype) for each in tensors)
        if key not in self.graphs:
            self.calls[key] += 1
            if self.calls[key] <= _WARM_UP_CALLS or len(self.graphs) >= _MAX_GRAPHS:
                return self._call_on_own_stream(tensors)
            inputs = [each if each is None else each.clone() for each in tensors]
            graph = torch.cuda.CUDAGraph()
            # A thread that loads data may use the device meanwhile.
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                output = self.function(*inputs)
            self.graphs[key] = graph, inputs, output
        graph, inputs, output = self.graphs[key]
        for recorded, given in zip(inputs, tensors, strict=True):
            if recorded is not None and given is not None:
                recorded.copy_(given, non_blocking=True)
        graph.replay()
        return output.clone()

    def _call_on_own_stream(self, tensors: tuple[torch.Tensor | None, ...]) -> torch.Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            output = self.function(*tensors)
        torch.cuda.current_stream().wait_stream(self.stream)
        return output.clone()
