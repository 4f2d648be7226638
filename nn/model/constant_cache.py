"""Keeping what depends only on the weights between calls, where it needs no gradient."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from nn.model.cpu_kernels import is_plain_cpu

_Result = TypeVar("_Result")


class _Entry(NamedTuple):
    key: object
    weights: torch.Tensor
    result: Any


class ConstantCache:
    """The last result of a computation, and what it was computed from."""

    def __init__(self) -> None:
        self.entry: _Entry | None = None

    def get(
        self, compute: Callable[[], _Result], weights: Sequence[torch.Tensor], key: object
    ) -> _Result:
        """Return ``compute()``, which is called again only if `weights` or `key` have changed.

        Values are compared, since a change through ``.data`` leaves no other trace. On a GPU that
        would wait for the device, so nothing is kept there.
        """
        if not weights or torch.compiler.is_compiling() or not all(map(_is_constant, weights)):
            return compute()
        key = key, torch.is_inference_mode_enabled()  # its tensors cannot be trained with
        values, entry = torch.cat([each.flatten() for each in weights]), self.entry
        if entry is None or entry.key != key or not torch.equal(entry.weights, values):
            entry = self.entry = _Entry(key, values, compute())
        return entry.result


def _is_constant(weight: torch.Tensor) -> bool:
    needs_gradient = weight.requires_grad and torch.is_grad_enabled()
    is_real = type(weight) in (torch.Tensor, torch.nn.Parameter)  # and no tracer's stand-in
    return is_real and is_plain_cpu(weight) and not needs_gradient
