"""One training step on the fastest path that the machine has."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch.nn.parallel import DistributedDataParallel

from nn.acceleration import Precision, can_compile, fusing, is_compiler_failure, uses_bfloat16
from nn.model.network import SAFDNO
from nn.model.tensor_files import as_real
from nn.training.cuda_graphs import Graphs
from nn.training.optimizer import MuonAdamW


class TrainingStep:
    """Compute a loss and its gradient, and update the weights.

    Parameters
    ----------
    objective : torch.nn.Module
        Maps the tensors of a batch to a scalar loss. It may be a ``DistributedDataParallel``.
    optimizer : torch.optim.Optimizer
        Its learning rates are the peaks that `set_rate_share` scales. CUDA graphs are used only
        with one from `make_optimizer`.
    clip_norm : float, optional
        The largest norm of the gradient.
    precision : {"auto", "float32", "bfloat16"}
        ``"auto"`` takes bfloat16 products where the hardware has them.
    compile : bool or "auto"
        ``"auto"`` compiles if the machine has a compiler that works.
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
        compile: bool | Literal["auto"] = False,
        graphs: bool = False,
    ) -> None:
        self.objective, self.optimizer, self.clip_norm = objective, optimizer, clip_norm
        self.parameters = [each for group in optimizer.param_groups for each in group["params"]]
        self.peak_rates = [float(group["lr"]) for group in optimizer.param_groups]
        self.device = self.parameters[0].device
        self.bfloat16 = uses_bfloat16(precision, self.parameters[0])
        self.must_compile = compile is True
        compile = can_compile(self.device) if compile == "auto" else compile
        is_ours = any(isinstance(each, SAFDNO) for each in objective.modules())
        self.is_fused = compile and is_ours
        self.loss: Callable[..., torch.Tensor] = (
            torch.compile(objective, dynamic=False) if compile and not is_ours else objective
        )
        self.is_distributed = isinstance(objective, DistributedDataParallel)
        self.is_accumulating = False
        self.graphs: Graphs | None = None
        can_record = isinstance(optimizer, MuonAdamW) and not self.is_distributed
        if graphs and can_record and self.device.type == "cuda":
            self.graphs = Graphs(self.device)
            # The fused kernel reads the rate as float32, whatever torch's default type is.
            self.rate = torch.tensor(self.peak_rates[0], dtype=torch.float32, device=self.device)

    def set_rate_share(self, share: float) -> float:
        """Use this share of the peak learning rates from the next step on; return the first."""
        for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * share
        if self.graphs:
            self.rate.fill_(self.peak_rates[0] * share)
        return self.peak_rates[0] * share

    def __call__(self, *batch: Any, weight: float = 1.0, update: bool = True) -> torch.Tensor:
        """Return the loss of a batch, without waiting for the GPU.

        `weight` scales the gradient. With ``update=False`` it is kept and added to the next one.
        """
        if self.graphs and update and weight == 1 and not self.is_accumulating:
            return self.graphs.call(self._step_at_device_rate, batch)
        self.is_accumulating = not update
        return self._step(batch, weight, update)

    def _step(self, batch: tuple[Any, ...], weight: float, update: bool) -> torch.Tensor:
        if isinstance(self.optimizer, torch.optim.LBFGS):  # it asks for the loss again and again
            return self.optimizer.step(lambda: self._fresh_gradient(batch))
        loss = self._gradient_or_fall_back(batch, weight, update)
        if update:
            if self.clip_norm is not None:
                # torch's norm is many times slower on complex numbers.
                gradients = [as_real(p.grad) for p in self.parameters if p.grad is not None]
                norm = torch.nn.utils.get_total_norm(gradients)
                torch.nn.utils.clip_grads_with_norm_(self.parameters, self.clip_norm, norm)
            self.optimizer.step()
            self.optimizer.zero_grad()
        return loss

    def _fresh_gradient(self, batch: tuple[Any, ...]) -> torch.Tensor:
        self.optimizer.zero_grad()
        return self._gradient_or_fall_back(batch, 1.0, True)

    def _gradient_or_fall_back(self, *arguments: Any) -> torch.Tensor:
        try:
            return self._gradient(*arguments)
        except RuntimeError as error:
            if not is_compiler_failure(error):
                raise
            cause = str(error).strip().partition("\n")[0][:200]
            if self.must_compile:
                raise OSError(f"Compiling failed ({cause}); pass `compile=False`.") from error
        warnings.warn(f"Compiling failed, so training goes on without it ({cause}).", stacklevel=2)
        self.is_fused, self.loss = False, self.objective
        self.optimizer.zero_grad()
        return self._gradient(*arguments)

    def _gradient(self, batch: tuple[Any, ...], weight: float, update: bool) -> torch.Tensor:
        objective: Any = self.objective
        alone = self.is_distributed and not update
        with objective.no_sync() if alone else contextlib.nullcontext(), fusing(self.is_fused):
            # A cached cast would be recorded in a CUDA graph once, and never renewed.
            with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16, not self.graphs):
                loss = self.loss(*batch)
            (loss if weight == 1 else loss * weight).backward()
        return loss.detach()

    def _step_at_device_rate(self, *batch: Any) -> torch.Tensor:
        """Read the learning rate from the device: a graph would freeze a Python number."""
        groups = self.optimizer.param_groups
        rates = [group["lr"] for group in groups]
        self.optimizer.zero_grad()  # a recording that failed may have left gradients
        try:
            for group in groups:
                group["lr"] = self.rate
            return self._step(batch, 1.0, True)
        finally:
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate
