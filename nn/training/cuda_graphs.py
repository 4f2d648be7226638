"""Replaying a function as a CUDA graph, which removes the cost of launching small kernels."""

import gc
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

_WARM_UP_CALLS = 2  # they create the optimizer's state, FFT plans and compiled code
_MAX_GRAPHS = 4  # each holds its own memory

_Tensors = Sequence[torch.Tensor | None]


class _Recording(NamedTuple):
    graph: Any
    inputs: _Tensors
    output: torch.Tensor


class Graphs:
    """The recordings of one function, which is not kept: its owner would form a cycle with them.

    In a cycle, dead graphs would keep their memory, and could be destroyed during a recording.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.calls: Counter[Any] = Counter()
        self.recordings: dict[Any, _Recording] = {}
        self.has_failed = False

    def call(self, function: Callable[..., torch.Tensor], tensors: _Tensors) -> torch.Tensor:
        """Return ``function(*tensors)``, from a graph once their shapes have been seen twice.

        Every call has the effect of one plain call. `function` must neither wait for the device
        nor depend on Python values that change. If it cannot be recorded, it runs plainly.
        """
        key = tuple(each if each is None else (each.shape, each.dtype) for each in tensors)
        self.calls[key] += 1
        with torch.cuda.device(self.device):  # a graph records the current device's work alone
            has_room = len(self.recordings) < _MAX_GRAPHS and not self.has_failed
            if key not in self.recordings and has_room and self.calls[key] > _WARM_UP_CALLS:
                self._record(key, function, tensors)
            if key not in self.recordings:
                return self._call_on_own_stream(function, tensors)
            recording = self.recordings[key]
            for recorded, given in zip(recording.inputs, tensors, strict=True):
                if recorded is not None and given is not None:
                    recorded.copy_(given, non_blocking=True)
            recording.graph.replay()
            return recording.output.clone()

    def _record(self, key: Any, function: Callable[..., torch.Tensor], tensors: _Tensors) -> None:
        inputs = [each if each is None else each.clone() for each in tensors]
        graph = torch.cuda.CUDAGraph()
        gc.collect()
        try:
            # The outer block restores the stream, which a recording that fails leaves changed.
            # A thread that loads data may use the device meanwhile.
            with (
                torch.cuda.stream(self.stream),
                torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"),
            ):
                output = function(*inputs)
        except RuntimeError as error:  # as when the caller still holds an output of the model
            self.has_failed = True
            cause = str(error).strip().partition("\n")[0][:200]
            warnings.warn(f"Training goes on without CUDA graphs ({cause}).", stacklevel=2)
        else:
            self.recordings[key] = _Recording(graph, inputs, output)

    def _call_on_own_stream(
        self, function: Callable[..., torch.Tensor], tensors: _Tensors
    ) -> torch.Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            output = function(*tensors)
        torch.cuda.current_stream().wait_stream(self.stream)
        return output.clone()
