"""Keeping what depends only on the weights from one call at inference to the next."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

_Result = TypeVar("_Result")


class InferenceCache:
    """The last result of a computation, and what it was computed from."""

    def __init__(self) -> None:
        self.entry: tuple[object, torch.Tensor, Any] | None = None

    def get(
        self, compute: Callable[[], _Result], weights: Sequence[torch.Tensor], key: object
    ) -> _Result:
        """Return ``compute()``, which is called again only if `weights` or `key` have changed.

        Values are compared, since a change through ``.data`` leaves no other trace. On a GPU that
        would wait for the device, so nothing is kept there.
        """
        if torch.is_grad_enabled() or torch.compiler.is_compiling() or torch.jit.is_tracing():
            return compute()
        # Under torch.func, other tensors stand in for the parameters.
        if not weights or not all(
            type(each) is torch.nn.Parameter and each.is_cpu for each in weights
        ):
            return compute()
        values, entry = torch.cat([each.flatten() for each in weights]), self.entry
        if entry is None or entry[0] != key or not torch.equal(entry[1], values):
            entry = self.entry = (key, values, compute())
        return entry[2]
