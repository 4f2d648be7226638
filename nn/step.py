"""One training step on the fastest path that the machine has."""

import contextlib
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch.nn.parallel import DistributedDataParallel

from nn.acceleration import Precision, can_compile, fusing, uses_bfloat16
from nn.cuda_graphs import Graphed
from nn.model import SAFDNO
from nn.optimizer import MuonAdamW, as_real

STEPS_WORTH_COMPILING = 10_000  # it takes about half a minute, and saves a sixth of each step


class TrainingStep:
    """Compute a loss and its gradient, and update the weights.

    Parameters
    ----------
    objective : torch.nn.Module
        Maps the tensors of a batch to a scalar loss. It may be a ``DistributedDataParallel``.
    optimizer : torch.optim.Optimizer
        CUDA graphs are used only with one from `make_optimizer`.
    clip_norm : float, optional
        The largest norm of the gradient.
    precision : {"auto", "float32", "bfloat16"}
        ``"auto"`` takes bfloat16 products where the hardware has them.
    compile : bool or "auto"
        ``"auto"`` compiles if `n_steps` repays it and the machine has a compiler.
    n_steps : int, optional
        How many steps will be taken.
    graphs : bool
        Whether the whole step becomes one CUDA graph on a GPU. Then `objective` must neither wait
        for the device nor copy from the host, and its Python code runs only in the first calls.
    """

    def __init__(
        self,
        objective: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        *,
        clip_norm: float | None = None,
        precision: Precision = "auto",
        compile: bool | Literal["auto"] = "auto",
        n_steps: int | None = None,
        graphs: bool = False,
    ) -> None:
        self.objective, self.optimizer, self.clip_norm = objective, optimizer, clip_norm
        self.parameters = [each for group in optimizer.param_groups for each in group["params"]]
        self.device = self.parameters[0].device
        self.bfloat16 = uses_bfloat16(precision, self.parameters[0])
        if compile == "auto":
            compile = (n_steps or 0) >= STEPS_WORTH_COMPILING and can_compile(self.device)
        is_ours = any(isinstance(each, SAFDNO) for each in objective.modules())
        self.is_fused = compile and is_ours
        self.loss: Callable[..., torch.Tensor] = (
            torch.compile(objective, dynamic=False) if compile and not is_ours else objective
        )
        self.is_distributed = isinstance(objective, DistributedDataParallel)
        self.is_accumulating = False
        self.graphed: Graphed | None = None
        can_record = isinstance(optimizer, MuonAdamW) and not self.is_distributed
        if graphs and can_record and self.device.type == "cuda":
            self.graphed = Graphed(self._step_at_device_rate, self.device)
            self.rate = torch.tensor(float(optimizer.param_groups[0]["lr"]), device=self.device)

    def set_learning_rate(self, value: float) -> None:
        """Use this learning rate from the next step on."""
        for group in self.optimizer.param_groups:
            group["lr"] = value
        if self.graphed:
            self.rate.fill_(value)

    def __call__(self, *batch: Any, weight: float = 1.0, update: bool = True) -> torch.Tensor:
        """Return the loss of a batch, without waiting for the GPU.

        `weight` scales the gradient. With ``update=False`` it is kept and added to the next one.
        """
        if self.graphed and update and weight == 1 and not self.is_accumulating:
            return self.graphed(*batch)
        self.is_accumulating = not update
        return self._step(batch, weight, update)

    def _step(self, batch: tuple[Any, ...], weight: float, update: bool) -> torch.Tensor:
        objective: Any = self.objective
        alone = self.is_distributed and not update
        with objective.no_sync() if alone else contextlib.nullcontext(), fusing(self.is_fused):
            # A cached cast would be recorded in a CUDA graph once, and never renewed.
            with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16, not self.graphed):
                loss = self.loss(*batch)
            (loss if weight == 1 else loss * weight).backward()
        if update:
            if self.clip_norm is not None:
                # torch's norm is many times slower on complex numbers.
                gradients = [as_real(p.grad) for p in self.parameters if p.grad is not None]
                norm = torch.nn.utils.get_total_norm(gradients)
                torch.nn.utils.clip_grads_with_norm_(self.parameters, self.clip_norm, norm)
            self.optimizer.step()
            self.optimizer.zero_grad()
        return loss.detach()

    def _step_at_device_rate(self, *batch: Any) -> torch.Tensor:
        """Read the learning rate from the device: a graph would freeze a Python number."""
        groups = self.optimizer.param_groups
        rates = [group["lr"] for group in groups]
        try:
            for group in groups:
                group["lr"] = self.rate
            return self._step(batch, 1.0, True)
        finally:
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate
