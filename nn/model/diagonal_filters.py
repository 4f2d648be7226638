"""The default filters: one complex number for each mode, branch and channel.

The pointwise network that follows mixes the channels anyway, so a matrix for each mode would cost
a factor of the width more and add little.
"""

import math
from collections.abc import Sequence

import torch

from nn.acceleration import full_precision

HIDDEN = 64


class DiagonalFilters(torch.nn.Module):
    """Every layer's filters, from one small sine network of the mode's index."""

    def __init__(self, n_modes: Sequence[int], channels: int, n_layers: int) -> None:
        super().__init__()
        self.n_modes, self.channels = tuple(n_modes), channels
        n_dims = len(n_modes)
        self.first = torch.nn.Linear(4 * n_dims + 2, HIDDEN)
        self.second = torch.nn.Linear(HIDDEN, HIDDEN)
        self.heads = torch.nn.ModuleList(
            torch.nn.Linear(HIDDEN, 2**n_dims * channels) for _ in range(n_layers)
        )

    def forward(self) -> list[torch.Tensor]:
        """Return each layer's filters, as `apply_diagonal_filters` takes them."""
        like, n_dims = self.first.weight, len(self.n_modes)
        with full_precision(like):
            hidden = torch.sin(3 * self.first(_mode_features(self.n_modes, like)))
            hidden = torch.sin(2 * self.second(hidden))
        # The last axis lies outermost in memory, as it does in the coefficients.
        order = (n_dims, *range(n_dims - 1, -1, -1), n_dims + 1, n_dims + 2)
        return [
            head(hidden).unflatten(-1, (-1, 2, self.channels)).permute(order)[None]
            for head in self.heads
        ]


def _mode_features(n_modes: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """Describe each mode on linear, logarithmic and inverse scales, and by its direction."""
    lines = [torch.arange(n, dtype=like.dtype, device=like.device) for n in n_modes[::-1]]
    index = torch.stack(torch.meshgrid(lines, indexing="ij"), dim=-1)
    size = torch.linalg.vector_norm(index, dim=-1, keepdim=True)
    scale = 1 / math.log1p(max(n_modes))
    return torch.cat(
        [
            2 * index / max(n_modes) - 1,
            2 * scale * index.log1p() - 1,
            2 / (1 + index),
            index / size.clamp_min(1),
            2 * scale * size.log1p() - 1,
            3 / (1 + size),
        ],
        dim=-1,
    )
