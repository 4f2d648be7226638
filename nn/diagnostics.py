"""The kernel operators that a trained model applies to given inputs: poles, norms and bounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from hardy.arrays import check_finite, to_numpy
from nn.model import SAFDNO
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
    check_finite(sample, "the input")

    def unbatched(values: torch.Tensor, ndim: int) -> torch.Tensor:
        return (values[0] if values.ndim > ndim else values).detach()

    return [
        KernelOperator(
            [unbatched(poles, 1) for poles in layer.poles],
            unbatched(layer.filters, layer.per_branch + len(layer.grid) + 2),
            layer.grid,
            conjugate_poles=layer.conjugate_poles,
            per_branch=layer.per_branch,
        )
        for layer in model.layer_operators(sample[None])
    ]


def inspect_layers(
    model: SAFDNO, x: torch.Tensor, *, progress: Callable[[int, int], None] | None = None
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
    rows = []
    for sample in x:  # one at a time, since a sample's filters can take 100 MB
        layers = kernel_operators(model, sample)
        for layer in layers:
            poles = [to_numpy(each) for each in layer.poles]
            rows.append((poles, layer.norm(), layer.filter_norm(), layer.bound()))
            if progress is not None:
                progress(len(rows), len(x) * len(layers))
    reports = []
    for index, layer in enumerate(layers):
        by_sample, *numbers = zip(*rows[index :: len(layers)], strict=True)
        by_axis = tuple(map(np.array, zip(*by_sample, strict=True)))
        reports.append(LayerReport(layer.grid, by_axis, *map(np.array, numbers)))
    return reports
