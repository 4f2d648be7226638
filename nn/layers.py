"""The pointwise half of a layer: from a field and its kernel output to the next field."""

from collections.abc import Sequence

import torch
from torch.nn.functional import gelu, silu

from nn.config import ModelConfig
from nn.domain import Axis, axes_of

PAPER_EXPANSION = 4


def perceptron(
    inputs: int, hidden: int, outputs: int, activation: type[torch.nn.Module] = torch.nn.GELU
) -> torch.nn.Sequential:
    """Return the pointwise network W₂ φ(W₁ x + b₁) + b₂."""
    return torch.nn.Sequential(
        torch.nn.Linear(inputs, hidden), activation(), torch.nn.Linear(hidden, outputs)
    )


class BasicUpdate(torch.nn.Module):
    """The paper's layer (Eq. 21)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.hidden_channels
        self.perceptron = perceptron(width, PAPER_EXPANSION * width, width)

    def forward(self, field: torch.Tensor, mixed: torch.Tensor, _: Sequence[Axis]) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        return field + self.perceptron(mixed)


class GatedUpdate(torch.nn.Module):
    """The default layer: Eq. 21 with products of fields, which most equations contain.

    Both gates are bounded, so an outlier grows no faster than it would in a linear network.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.hidden_channels
        self.kernel_gate, self.value, self.gate, self.output = (
            torch.nn.Linear(width, width) for _ in range(4)
        )

    def forward(self, field: torch.Tensor, mixed: torch.Tensor, _: Sequence[Axis]) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        joined = torch.addcmul(field, mixed, self.kernel_gate(field).sigmoid(), value=2)
        return field + self.output(silu(self.value(joined)) * self.gate(joined).tanh())


class AugmentedUpdate(torch.nn.Module):
    """The paper's layer for structured meshes (Eqs. 22, 62), which also sees differences."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.hidden_channels
        grid = config.training_grid and config.per_axis("training_grid")
        self.trained_steps = grid and [axis.n_steps for axis in axes_of(config, grid)]
        self.perceptron = perceptron((config.n_dims + 2) * width, PAPER_EXPANSION * width, width)

    def forward(
        self, field: torch.Tensor, mixed: torch.Tensor, axes: Sequence[Axis]
    ) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        slopes, laplacian = [], torch.zeros_like(mixed)
        for index, axis in enumerate(axes):
            ratio = axis.n_steps / self.trained_steps[index] if self.trained_steps else 1.0
            after, before = mixed.roll(-1, index + 1), mixed.roll(1, index + 1)
            slopes.append((after - before) * (ratio / 2))
            laplacian = laplacian + (after + before - 2 * mixed) * ratio**2
        return field + self.perceptron(torch.cat([mixed, *slopes, laplacian], dim=-1))


class FourierUpdate(torch.nn.Module):
    """FNO's layer (Eq. 4), for the ablations of section 5.3."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(config.hidden_channels, config.hidden_channels)

    def forward(self, field: torch.Tensor, mixed: torch.Tensor, _: Sequence[Axis]) -> torch.Tensor:
        """Return the next field; `mixed` is the kernel operator's output."""
        return gelu(self.linear(field) + mixed)


UPDATES = {
    "gated": GatedUpdate,
    "basic": BasicUpdate,
    "augmented": AugmentedUpdate,
    "fourier": FourierUpdate,
}
