"""Poles that do not depend on the input."""

from collections.abc import Sequence

import torch

from nn.model.axes import Axis

MAX_RADIUS = 0.999
_RATE = 0.5  # poles that move fast change the basis under the filters, and training suffers


class FixedPoles(torch.nn.Module):
    """Poles that start at the origin, which gives the Fourier basis, and may be learned."""

    def __init__(self, n_modes: Sequence[int], *, learned: bool) -> None:
        super().__init__()
        self.n_modes = list(n_modes)
        start = torch.zeros(1, sum(n_modes), 2)
        self.points: torch.Tensor
        if learned:
            self.points = torch.nn.Parameter(start)
        else:
            self.register_buffer("points", start)

    def forward(self, field: torch.Tensor, axes: Sequence[Axis]) -> list[torch.Tensor]:
        """Return complex poles ``(1, n_modes)`` for each axis."""
        points = _RATE * self.points
        inside = MAX_RADIUS * points * (1 + points.square().sum(-1, keepdim=True)).rsqrt()
        return list(torch.view_as_complex(inside).split(self.n_modes, dim=-1))
