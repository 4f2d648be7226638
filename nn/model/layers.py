"""The pointwise half of a layer: from a field and its kernel output to the next field."""

from collections.abc import Sequence

import torch
from torch.nn.functional import gelu, silu

from nn.model.axes import Axis, refinements, trained_axes
from nn.model.bilinear import gated_sum, plus_product
from nn.model.config import ModelConfig
from nn.model.cpu_kernels import Linear
from nn.model.moving_poles import MovingPoles
from operators.reading import read_along

PAPER_EXPANSION = 4


def perceptron(
    inputs: int, hidden: int, outputs: int, activation: type[torch.nn.Module] = torch.nn.GELU
) -> torch.nn.Sequential:
    """Return the pointwise network W₂ φ(W₁ x + b₁) + b₂."""
    return torch.nn.Sequential(Linear(inputs, hidden), activation(), Linear(hidden, outputs))


class BasicUpdate(torch.nn.Module):
    """The paper's layer (Eq. 21)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.hidden_channels
        self.perceptron = perceptron(width, PAPER_EXPANSION * width, width)

    def forward(self, field: torch.Tensor, mixed: torch.Tensor, _: Sequence[Axis]) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        return field + self.perceptron(mixed)


class BilinearUpdate(torch.nn.Module):
    """The default layer: Eq. 21 with products of fields, which most equations contain.

    Both gates are bounded, so an outlier grows no faster than it would in a linear network.
    """

    def __init__(self, config: ModelConfig, index: int) -> None:
        super().__init__()
        width = config.hidden_channels
        self.kernel_gate, self.factor, self.gate, self.output = (
            Linear(width, width) for _ in range(4)
        )
        self.moving = None
        if index in config.moving_layers:
            self.moving = MovingPoles(width, config.per_axis("reach"), trained_axes(config))

    def forward(
        self, field: torch.Tensor, mixed: torch.Tensor, axes: Sequence[Axis]
    ) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        joined = gated_sum(field, mixed, self.kernel_gate)
        if self.moving is not None:
            field = joined = self.moving(joined, axes)
        return plus_product(field, joined, self.output, self.factor, self.gate)


class GatedUpdate(torch.nn.Module):
    """The bilinear layer with a SiLU on its first factor, which models of format 1 have."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.hidden_channels
        self.kernel_gate, self.value, self.gate, self.output = (
            Linear(width, width) for _ in range(4)
        )

    def forward(self, field: torch.Tensor, mixed: torch.Tensor, _: Sequence[Axis]) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        joined = gated_sum(field, mixed, self.kernel_gate)
        return field + self.output(silu(self.value(joined)) * self.gate(joined).tanh())


class AugmentedUpdate(torch.nn.Module):
    """The paper's layer for structured meshes (Eqs. 22, 62), which also sees differences."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.hidden_channels
        self.wraps_all = config.wrap_differences
        self.trained_axes = trained_axes(config)
        self.perceptron = perceptron((config.n_dims + 2) * width, PAPER_EXPANSION * width, width)

    def forward(
        self, field: torch.Tensor, mixed: torch.Tensor, axes: Sequence[Axis]
    ) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        slopes, laplacian = [], torch.zeros_like(mixed)
        ratios = refinements(axes, self.trained_axes)
        for index, (axis, ratio) in enumerate(zip(axes, ratios, strict=True)):
            if self.wraps_all:  # between neighbors, scaled to the training grid's step
                before, after, scale = mixed.roll(1, index + 1), mixed.roll(-1, index + 1), ratio
            else:
                (before, after), scale = _either_side(mixed, index + 1, axis, ratio), 1.0
            slopes.append((after - before) * (scale / 2))
            laplacian = laplacian + (after + before - 2 * mixed) * scale**2
        return field + self.perceptron(torch.cat([mixed, *slopes, laplacian], dim=-1))


def _either_side(
    field: torch.Tensor, dim: int, axis: Axis, distance: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Give the values `distance` steps before and after each point; past a wall, on a parabola.

    Central differences then become the one-sided ones of second order.
    """
    samples = axis.distinct(field, dim)
    index = torch.arange(axis.n_points, device=field.device)
    last = axis.n_points - 1

    def at(n_steps: int) -> torch.Tensor:
        if distance == round(distance):
            moved = index + n_steps * round(distance)
            return samples.index_select(
                dim, moved % axis.n_steps if axis.periodic else moved.clamp(0, last)
            )
        return read_along(samples, index + n_steps * distance, dim, axis.periodic)

    before, after = at(-1), at(1)
    if axis.periodic:
        return before, after
    place = index.view(-1, *[1] * (field.ndim - dim - 1))
    return (
        torch.where(place < distance, 3 * (field - after) + at(2), before),
        torch.where(place > last - distance, 3 * (field - before) + at(-2), after),
    )


class FourierUpdate(torch.nn.Module):
    """FNO's layer (Eq. 4), for the ablations of section 5.3."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.linear = Linear(config.hidden_channels, config.hidden_channels)

    def forward(self, field: torch.Tensor, mixed: torch.Tensor, _: Sequence[Axis]) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        return gelu(self.linear(field) + mixed)


def update_of(config: ModelConfig, index: int) -> torch.nn.Module:
    """Build the pointwise half of the layer of this number."""
    if config.layer == "bilinear":
        return BilinearUpdate(config, index)
    return _OTHER_UPDATES[config.layer](config)


_OTHER_UPDATES = {
    "gated": GatedUpdate,
    "basic": BasicUpdate,
    "augmented": AugmentedUpdate,
    "fourier": FourierUpdate,
}
