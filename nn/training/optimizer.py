"""One optimizer for any module: Muon on the hidden matrices, fused AdamW on all else.

``torch.optim.Muon`` is not used because it takes one matrix at a time, always in bfloat16, which
is many times slower on a processor without that type.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import torch
from torch.optim.adamw import adamw

from nn.model.tensor_files import as_real
from nn.training.config import TrainingConfig

_MATRIX_MODULES = (torch.nn.Linear, torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d)
_SMALLEST_SIDE = 16  # narrower matrices meet the inputs or outputs, and do better with AdamW
_MOMENTUM = 0.95
_BETAS = (0.9, 0.99)
_QUINTIC = (3.4445, -4.7750, 2.0315)  # Newton-Schulz coefficients of Jordan et al. (2024)


OptimizerChoice: TypeAlias = str | torch.optim.Optimizer | Callable[[Any], torch.optim.Optimizer]


def optimizer_for(
    model: torch.nn.Module, config: TrainingConfig, choice: OptimizerChoice | None
) -> torch.optim.Optimizer:
    """Give the user's own optimizer, or else the one that the settings name."""
    if choice is None or isinstance(choice, str):
        rates = {"learning_rate": config.learning_rate, "weight_decay": config.weight_decay}
        return make_optimizer(model, config.optimizer, **rates)
    optimizer = choice if isinstance(choice, torch.optim.Optimizer) else choice(model.parameters())
    updated = {each for group in optimizer.param_groups for each in group["params"]}
    if updated.isdisjoint(model.parameters()):
        raise ValueError(
            "`optimizer` has none of the model's parameters, so nothing would be learned."
        )
    if isinstance(optimizer, torch.optim.LBFGS) and (config.accumulation or 1) > 1:
        raise ValueError(
            "L-BFGS needs each batch whole; lower `batch_size`, with `accumulation=1`."
        )
    optimizer.zero_grad()
    return optimizer


def describe_optimizer(optimizer: torch.optim.Optimizer) -> dict[str, Any]:
    """Give the class and the plain settings of each group, for a run's record."""
    groups = [
        {key: value for key, value in group.items() if isinstance(value, int | float | str)}
        for group in optimizer.param_groups
    ]
    return {"class": type(optimizer).__name__, "groups": groups}


def make_optimizer(
    model: torch.nn.Module,
    name: Literal["muon", "adamw"] = "muon",
    *,
    learning_rate: float,
    weight_decay: float = 0.0,
) -> "MuonAdamW":
    """Return an optimizer for `model`, which may have complex parameters.

    With ``"muon"``, the weights of the hidden linear and convolution layers get orthogonalized
    updates of the size that AdamW's would have, so one learning rate serves both.
    """
    if name not in ("muon", "adamw"):
        raise ValueError(f"The optimizer must be 'muon' or 'adamw'; got {name!r}.")
    matrices = {
        module.weight
        for module in model.modules()
        if name == "muon" and isinstance(module, _MATRIX_MODULES)
        if min(module.weight.flatten(1).shape) >= _SMALLEST_SIDE and not module.weight.is_complex()
    }
    groups = [
        {"params": chosen, "muon": muon}
        for muon in (False, True)
        if (chosen := [each for each in model.parameters() if (each in matrices) == muon])
    ]
    betas = _BETAS if name == "muon" else (0.9, 0.999)
    return MuonAdamW(groups, {"lr": learning_rate, "weight_decay": weight_decay, "betas": betas})


class MuonAdamW(torch.optim.Optimizer):
    """Muon for the groups marked ``"muon"`` and AdamW for the others; see `make_optimizer`.

    A step never waits for the GPU, so a CUDA graph can record it.
    """

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient."""
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            if parameters := [each for each in group["params"] if each.grad is not None]:
                (self._muon if group["muon"] else self._adamw)(parameters, group)
                torch.autograd.graph.increment_version(parameters)
        return loss

    def _adamw(self, parameters: list[Any], group: dict[str, Any]) -> None:
        states = [self.state[each] for each in parameters]
        for each, state in zip(parameters, states, strict=True):
            if not state:
                state["exp_avg"], state["exp_avg_sq"] = (torch.zeros_like(each) for _ in range(2))
                state["step"] = torch.zeros((), dtype=torch.float32)  # as the kernel reads it
            state["step"] = state["step"].to(each.device)  # loading a state leaves it on the host
        adamw(
            [as_real(each) for each in parameters],
            [as_real(each.grad) for each in parameters],
            [as_real(state["exp_avg"]) for state in states],
            [as_real(state["exp_avg_sq"]) for state in states],
            [],
            [state["step"] for state in states],
            fused=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )

    def _muon(self, parameters: list[Any], group: dict[str, Any]) -> None:
        for each in parameters:
            if not self.state[each]:
                self.state[each]["momentum"] = torch.zeros_like(each)
        gradients = [each.grad for each in parameters]
        momenta = [self.state[each]["momentum"] for each in parameters]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        directions = torch._foreach_lerp(gradients, momenta, _MOMENTUM)
        # Matrices of one shape, or its transpose, are orthogonalized together.
        batches = defaultdict(list)
        for each, direction in zip(parameters, directions, strict=True):
            is_tall = len(each) ** 2 > each.numel()
            wide = direction.flatten(1).T if is_tall else direction.flatten(1)
            batches[wide.shape].append((each, wide, is_tall))
        if group["weight_decay"]:
            torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
        for (_, n_columns), batch in batches.items():
            targets, wides, are_tall = zip(*batch, strict=True)
            steps = _orthogonalize(torch.stack(wides)) * (0.2 * math.sqrt(n_columns) * group["lr"])
            shaped = [
                (step.T if is_tall else step).reshape(target.shape)
                for step, target, is_tall in zip(steps, targets, are_tall, strict=True)
            ]
            torch._foreach_sub_(targets, shaped)


def _orthogonalize(matrices: torch.Tensor) -> torch.Tensor:
    """Bring the singular values of a batch of wide matrices near to 1."""
    linear, cubic, quintic = _QUINTIC
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp_min(1e-20)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear
        )
    return x
