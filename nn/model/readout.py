"""A field's values on another grid, or at scattered points."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from nn.model.axes import Axis
from operators.reading import read_along, read_at


@dataclass(frozen=True, eq=False)
class Readout:
    """From samples on `axes` to the `targets`: other axes, or ``(batch, n_points, n_dims)``."""

    axes: Sequence[Axis]
    targets: Sequence[Axis] | torch.Tensor

    def __call__(self, field: torch.Tensor, order: int = 4) -> torch.Tensor:
        """Interpolate a field that has its channels last."""
        for index, axis in enumerate(self.axes, 1):
            field = axis.distinct(field, index)
        like = field.new_empty((), dtype=torch.promote_types(field.dtype, torch.float32))
        if isinstance(self.targets, torch.Tensor):
            points = self.targets.to(like).expand(len(field), -1, -1).unbind(-1)
            steps = [axis.steps_to(each) for axis, each in zip(self.axes, points, strict=True)]
            wraps = [axis.periodic for axis in self.axes]
            return read_at(field, torch.stack(steps, dim=-1), wraps, order=order)
        for index, (axis, target) in enumerate(zip(self.axes, self.targets, strict=True), 1):
            steps_to_target = axis.steps_to(target.coordinates(like))
            field = read_along(field, steps_to_target, index, axis.periodic, order=order)
        return field

    def physical(self, field: torch.Tensor, *, masked: bool) -> torch.Tensor:
        """Interpolate ``(batch, channels, *grid)``; if `masked`, from the points that are there."""
        field = field.movedim(1, -1)
        if not masked:
            return self(field).movedim(-1, 1)
        is_missing = field.isnan()
        share = self((~is_missing).to(field.dtype), order=2)
        values = self(field.masked_fill(is_missing, 0), order=2) / share.clamp_min(0.25)
        return values.masked_fill(share < 0.5, torch.nan).movedim(-1, 1)
