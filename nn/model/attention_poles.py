"""The paper's pole predictor (Eqs. 12-15): learned slots that attend to every grid point."""

import math
from collections.abc import Sequence

import torch

from nn.model.axes import Axis, coordinates
from nn.model.cpu_kernels import Linear, matrix_product
from nn.model.layers import perceptron

WIDTH = 64
N_HEADS = 4
N_BLOCKS = 2
N_FREQUENCIES = 8
MARGIN = 1e-2  # the ε of Eq. 15


class AttentionPoles(torch.nn.Module):
    """Map a field ``(batch, *grid, channels)`` to complex poles ``(batch, n_modes)`` per axis."""

    def __init__(self, n_modes: Sequence[int], channels: int) -> None:
        super().__init__()
        self.n_modes = list(n_modes)
        self.embed_field = Linear(channels, WIDTH)
        self.embed_position = Linear(2 * N_FREQUENCIES * len(n_modes), WIDTH, bias=False)
        self.slots = torch.nn.Parameter(torch.randn(sum(n_modes), WIDTH))
        self.blocks = torch.nn.ModuleList(_SlotBlock() for _ in range(N_BLOCKS))
        self.head = perceptron(WIDTH, WIDTH, 2)

    def forward(self, field: torch.Tensor, axes: Sequence[Axis]) -> list[torch.Tensor]:
        """Predict the poles."""
        octaves = torch.arange(N_FREQUENCIES, dtype=self.slots.dtype, device=field.device)
        angles = (math.pi * coordinates(axes, self.slots)[..., None] * 2**octaves).flatten(-2)
        position = self.embed_position(torch.cat([angles.sin(), angles.cos()], dim=-1))
        tokens = (self.embed_field(field) + position).flatten(1, -2)
        slots = self.slots.expand(field.shape[0], -1, -1)
        for block in self.blocks:
            slots = block(slots, tokens)
        raw_radius, raw_angle = self.head(slots).to(self.slots.dtype).unbind(-1)
        radius, angle = (1 - MARGIN) * raw_radius.sigmoid(), math.pi * raw_angle.tanh()
        poles = torch.complex(radius * angle.cos(), radius * angle.sin())
        return list(poles.split(self.n_modes, dim=-1))


class _SlotBlock(torch.nn.Module):
    """One update of the slots (Eqs. 28-31)."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (
            Linear(WIDTH, WIDTH, bias=False) for _ in range(4)
        )
        self.perceptron = perceptron(WIDTH, 2 * WIDTH, WIDTH)

    def forward(self, slots: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        # The maps of the keys and the values are applied to the few slots, not to every point.
        key, value = (each.weight.view(N_HEADS, -1, WIDTH) for each in (self.key, self.value))
        query = self.query(slots).unflatten(-1, (N_HEADS, -1)).transpose(1, 2)
        probes = (query / math.sqrt(WIDTH / N_HEADS) @ key).flatten(1, 2)
        attention = matrix_product(probes, tokens.mT).softmax(dim=-1)
        heads = matrix_product(attention, tokens).unflatten(1, (N_HEADS, -1)) @ value.mT
        slots = slots + self.output(heads.transpose(1, 2).flatten(2))
        return slots + self.perceptron(slots)
