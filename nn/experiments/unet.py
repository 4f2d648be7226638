"""A U-Net (Ronneberger and others, 2015), the usual baseline that is not a neural operator."""

import itertools
from collections.abc import Sequence

import torch
from torch.nn import functional

from nn.model.axes import Axis, position_waves

_WIDEST = 4  # times the first level's channels


class UNet(torch.nn.Module):
    """Convolutions at `n_levels` halvings of the grid, which wrap around the periodic axes.

    It maps ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``, and is told each
    point's position as SAFDNO is.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        width: int,
        n_levels: int,
    ) -> None:
        super().__init__()
        self.periodic = tuple(periodic)
        widths = [width * min(2**level, _WIDEST) for level in range(n_levels + 1)]
        first = in_channels + 2 * len(periodic)
        self.down = torch.nn.ModuleList(
            _block(*sizes, periodic) for sizes in itertools.pairwise([first, *widths])
        )
        self.up = torch.nn.ModuleList(
            _block(fine + coarse, fine, periodic) for fine, coarse in itertools.pairwise(widths)
        )
        self.project = torch.nn.Linear(width, out_channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Apply the network."""
        grid, x = x.shape[2:], x.movedim(1, -1)
        axes = [Axis(n, "left", wraps, 0) for n, wraps in zip(grid, self.periodic, strict=True)]
        field = torch.cat([x, position_waves(axes, x).expand(*x.shape[:-1], -1)], dim=-1)
        # A line becomes an image of one row: only then are its channels kept last, which is faster.
        field = field[:, None] if len(grid) == 1 else field
        field, skipped = self.down[0](field.movedim(-1, 1)), []
        pool = functional.avg_pool3d if len(grid) == 3 else functional.avg_pool2d
        for block in self.down[1:]:
            skipped.append(field)
            field = block(pool(field, [min(n, 2) for n in field.shape[2:]], ceil_mode=True))
        for block, fine in zip(self.up[::-1], skipped[::-1], strict=True):
            field = block(torch.cat([functional.interpolate(field, fine.shape[2:]), fine], dim=1))
        return self.project(field.movedim(1, -1)).reshape(len(x), *grid, -1).movedim(-1, 1)


def _block(inputs: int, outputs: int, periodic: Sequence[bool]) -> torch.nn.Sequential:
    first, second = (_Convolution(n, outputs, periodic) for n in (inputs, outputs))
    return torch.nn.Sequential(first, torch.nn.GELU(), second, torch.nn.GELU())


class _Convolution(torch.nn.Module):
    def __init__(self, inputs: int, outputs: int, periodic: Sequence[bool]) -> None:
        super().__init__()
        self.wrapped = [dim for dim, wraps in enumerate(periodic, -len(periodic)) if wraps]
        kernel, zeros = [3] * len(periodic), [int(not wraps) for wraps in periodic]
        if len(periodic) == 1:
            kernel, zeros = [1, *kernel], [0, *zeros]
        kind = torch.nn.Conv3d if len(periodic) == 3 else torch.nn.Conv2d
        self.convolve = kind(inputs, outputs, tuple(kernel), padding=tuple(zeros))  # type: ignore[arg-type]

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        points = field.movedim(1, -1)
        for dim in self.wrapped:  # torch's circular padding would put the channels first
            ends = points.narrow(dim - 1, -1, 1), points.narrow(dim - 1, 0, 1)
            points = torch.cat([ends[0], points, ends[1]], dim=dim - 1)
        return self.convolve(points.movedim(-1, 1))
