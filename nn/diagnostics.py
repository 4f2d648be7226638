"""The kernel operators that a trained model applies to given inputs: poles, norms and bounds."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hardy.arguments import Progress
from hardy.arrays import check_finite, to_numpy
from nn.model import SAFDNO
from nn.model.moving_poles import MovingPoles
from operators import KernelOperator


@dataclass(frozen=True, eq=False)
class LayerReport:
    """One layer's kernel operator on each of a batch of inputs.

    The norm is that of the linear map with the poles and filters held fixed, as in Proposition 2.
    They depend on the input, so it is not a Lipschitz constant of the layer.
    """

    grid: tuple[int, ...]  # with the padding
    poles: tuple[np.ndarray, ...]  # per axis: (batch, n_modes)
    norm: np.ndarray  # (batch,)
    filter_norm: np.ndarray  # (batch,): M
    bound: np.ndarray  # (batch,): 2^(d/2) M

    def to_dict(self) -> dict[str, Any]:
        """Give the fields, ready for JSON, with each pole as a pair [real, imaginary]."""
        poles = [np.stack([each.real, each.imag], axis=-1).tolist() for each in self.poles]
        norms = {name: getattr(self, name).tolist() for name in ("norm", "filter_norm", "bound")}
        return {"grid": self.grid, "poles": poles, **norms}


@torch.no_grad()
def kernel_operators(model: SAFDNO, sample: torch.Tensor) -> list[KernelOperator]:
    """Return each layer's kernel operator for one input of shape ``(in_channels, *grid)``."""
    if not isinstance(model, SAFDNO):
        raise ValueError(f"Only a SAFDNO has kernel operators; got {type(model).__name__}.")
    sample = torch.as_tensor(sample, device=next(model.parameters()).device)
    if sample.ndim != model.config.n_dims + 1:
        raise ValueError(
            f"An input of this model has a channel axis and {model.config.n_dims} grid axes; "
            f"got the shape {tuple(sample.shape)}."
        )
    check_finite(sample.nan_to_num(0, torch.inf) if model.config.masked else sample, "the input")
    return [
        KernelOperator(
            [poles[0].detach() for poles in layer.poles],
            layer.filters[0].detach(),
            layer.grid,
            conjugate_poles=layer.conjugate_poles,
            per_branch=layer.per_branch,
        )
        for layer in model.layer_operators(sample[None])
    ]


@torch.no_grad()
def point_poles(model: SAFDNO, x: torch.Tensor) -> torch.Tensor:
    """Give the way from each point to its own poles, as a share of each axis.

    The shape is ``(batch, layer, group, axis, *grid)``, for the layers in
    ``model.config.moving_layers`` and their groups of channels.

    Examples
    --------
    >>> point_poles(SAFDNO((4, 4), 1, 1, reach=0.05), torch.rand(3, 1, 16, 20)).shape
    torch.Size([3, 2, 2, 2, 16, 20])
    """
    movers = [each for each in model.modules() if isinstance(each, MovingPoles)]
    if not movers:
        raise ValueError("The points of this model have no poles of their own: its `reach` is 0.")
    ways = []

    def note(mover: MovingPoles, arguments: tuple[Any, ...]) -> None:
        ways.append(torch.stack(mover.displacements(arguments[0]), dim=1).movedim(-1, 1))

    with contextlib.ExitStack() as hooks:
        for mover in movers:
            hooks.enter_context(mover.register_forward_pre_hook(note))
        model(x.to(next(model.parameters()).device))
    return torch.stack(ways, dim=1).flip([dim + 2 for dim in model.descending_dims])


def inspect_layers(
    model: SAFDNO, x: torch.Tensor, *, progress: Progress | None = None
) -> list[LayerReport]:
    """Measure each layer's kernel operator on the inputs `x`, ``(batch, in_channels, *grid)``.

    `progress` is called with the number of operators measured and their total.

    Examples
    --------
    >>> model = SAFDNO(n_modes=(4,), in_channels=1, out_channels=1, hidden_channels=8)
    >>> first, *_ = inspect_layers(model, torch.rand(2, 1, 16))
    >>> first.poles[0].shape, bool((first.norm <= first.bound).all())
    ((2, 4), True)
    """
    if not len(x):
        raise ValueError("`x` holds no samples.")
    measured: dict[int, list[LayerReport]] = defaultdict(list)
    for number, sample in enumerate(x):  # one at a time, since a sample's filters can take 100 MB
        for index, layer in enumerate(kernel_operators(model, sample)):
            poles = tuple(to_numpy(each)[None] for each in layer.poles)
            norms = np.array([[layer.norm()], [layer.filter_norm()], [layer.bound()]])
            measured[index].append(LayerReport(layer.grid, poles, *norms))
            if progress is not None:
                n_layers = model.config.n_layers
                progress(number * n_layers + index + 1, len(x) * n_layers)
    return list(map(_joined, measured.values()))


def _joined(reports: list[LayerReport]) -> LayerReport:
    by_axis = zip(*(report.poles for report in reports), strict=True)
    return LayerReport(
        grid=reports[0].grid,
        poles=tuple(np.concatenate(poles) for poles in by_axis),
        norm=np.concatenate([report.norm for report in reports]),
        filter_norm=np.concatenate([report.filter_norm for report in reports]),
        bound=np.concatenate([report.bound for report in reports]),
    )
