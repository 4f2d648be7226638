"""Symmetries of a problem, applied at random to a sample's inputs and targets alike."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
import torch

from nn.data import Dataset, Task
from nn.data.task import variable_of, without_frame

_AXES = "xyz"
_NAME = re.compile(r"(flip|swap|shift)(?:-([xyz]+))?(?::(.+))?")


class Augmentation(torch.nn.Module):
    """Apply each named symmetry to each sample at random, with no transfer to the host.

    The axes are x, y and z, in the order of the grid. With no axis named, all are meant.

    - ``flip-x`` mirrors an axis. ``flip-x:u,v`` also changes the sign of channels u and v.
    - ``swap-xy`` exchanges two axes. ``swap-xy:u,v`` also exchanges channels u and v.
    - ``shift-x`` moves a periodic axis round by a whole number of points.

    On the grid j/N, point 0 stands for its own mirror image, which is exact on a periodic axis.

    Inputs: ``x`` of shape ``(batch, channels, *grid)``, ``y`` of shape ``(batch, steps, channels,
    *grid)``, and ``draws`` of shape ``(batch, n_draws)``, uniform in [0, 1).
    """

    def __init__(
        self,
        names: Sequence[str],
        dataset: Dataset,
        conventions: Sequence[str | None],
        periodic: Sequence[bool],
    ) -> None:
        super().__init__()
        axes = dataset.domain.axes
        self.descending = [dim for dim, axis in enumerate(axes, -len(axes)) if axis.is_descending]
        names = [each for name in names for each in ([name] if ":" in name else name.split(","))]
        self.symmetries = torch.nn.ModuleList(
            symmetry for name in names for symmetry in _parse(name, dataset, conventions, periodic)
        )

    @property
    def n_draws(self) -> int:
        """Random numbers that one sample needs."""
        return len(self.symmetries)

    def forward(
        self,
        x: torch.Tensor,
        y: torch.Tensor,
        draws: torch.Tensor,
        forcing: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
        """Return the transformed inputs, targets and forcing."""
        x, y = self._image(x, "input", draws), self._image(y, "output", draws)
        return x, y, None if forcing is None else self._image(forcing, "forcing", draws)

    def _image(self, field: torch.Tensor, side: str, draws: torch.Tensor) -> torch.Tensor:
        """Transform with every coordinate rising, or a swap would take the other diagonal."""
        field = field.flip(self.descending) if self.descending else field
        for symmetry, draw in zip(self.symmetries, draws.unbind(1), strict=True):
            field = symmetry(field, side, draw)
        return field.flip(self.descending) if self.descending else field


class _Reflection(torch.nn.Module):
    """A flip (one dim) or a swap (two dims) of the grid, for half of the samples."""

    def __init__(
        self, dims: Sequence[int], channels: Sequence[str], task: Task, *, starts_on_edge: bool
    ) -> None:
        super().__init__()
        self.dims, self.n_dims, self.starts_on_edge = tuple(dims), task.n_dims, starts_on_edge
        self.moves_channels = bool(channels)
        inputs, outputs = list(map(without_frame, task.input_names)), list(task.output_names)
        forcing = inputs[task.in_channels - task.forcing_channels :]
        for channel in channels:
            if not _indices(channel, inputs + outputs):
                known = ", ".join(dict.fromkeys(inputs + outputs))
                raise ValueError(f"`augment` names the channel {channel!r}; the data have {known}.")
        for side, names in (("input", inputs), ("output", outputs), ("forcing", forcing)):
            order, signs = torch.arange(len(names)), torch.ones(len(names))
            groups = [_indices(channel, names) for channel in channels]
            if len(dims) == 1:
                signs[list(itertools.chain(*groups))] = -1
            elif groups:
                if len(groups) != 2 or len(groups[0]) != len(groups[1]):
                    raise ValueError(f"A swap exchanges two like channels, not {list(channels)}.")
                order[groups[0] + groups[1]] = order[groups[1] + groups[0]]
            self.register_buffer(f"{side}_order", order, persistent=False)
            self.register_buffer(
                f"{side}_signs", signs.view(-1, *[1] * self.n_dims), persistent=False
            )

    def forward(self, field: torch.Tensor, side: str, draw: torch.Tensor) -> torch.Tensor:
        image = field.transpose(*self.dims) if len(self.dims) == 2 else field.flip(self.dims)
        if self.starts_on_edge:
            # On the grid j/N the mirror image of point j is point N - j, and point 0 stays.
            image = image.roll(1, self.dims)
        if self.moves_channels:
            image = image.index_select(-self.n_dims - 1, getattr(self, f"{side}_order"))
            image = image * getattr(self, f"{side}_signs")
        return torch.where(_per_sample(draw, field) < 0.5, image, field)


class _Shift(torch.nn.Module):
    """A shift round a periodic dim. The last of periodic nodes is the first again, and stays so."""

    def __init__(self, dim: int, *, repeats_first: bool) -> None:
        super().__init__()
        self.dim, self.repeats_first = dim, repeats_first

    def forward(self, field: torch.Tensor, side: str, draw: torch.Tensor) -> torch.Tensor:
        size = field.shape[self.dim]
        period = size - 1 if self.repeats_first else size
        points = torch.arange(size, device=field.device).view(-1, *[1] * (-self.dim - 1))
        sources = (points + (_per_sample(draw, field) * period).long()) % period
        return field.gather(self.dim, sources.expand_as(field))


def _parse(
    name: str, dataset: Dataset, conventions: Sequence[str | None], periodic: Sequence[bool]
) -> list[torch.nn.Module]:
    task, n_dims = dataset.task, dataset.task.n_dims
    match = _NAME.fullmatch(name)
    if match is None or (match[3] and not (match[2] and match[1] != "shift")):
        raise ValueError(
            f"Unknown symmetry {name!r} in `augment`; write flip, swap or shift, or name axes "
            "and vector components, as in flip-x, flip-x:Vx, swap-xy:Vx,Vy or shift-y."
        )
    axes = sorted({_AXES.index(letter) for letter in match[2] or _AXES[:n_dims]})
    channels = match[3].split(",") if match[3] else []
    if axes[-1] >= n_dims or (match[1] == "swap" and len(axes) < 2):
        raise ValueError(f"The symmetry {name!r} does not fit a grid of {n_dims} dimension(s).")
    if dataset.domain.output_axes or any(dataset.domain.axes[a].is_stretched for a in axes):
        _check_uneven(name, match[1], axes, dataset)
    if match[1] == "shift":
        if not all(periodic[axis] for axis in axes):
            raise ValueError(f"The symmetry {name!r} needs periodic axes; see `periodic`.")
        return [_Shift(a - n_dims, repeats_first=conventions[a] == "nodes") for a in axes]
    if match[1] == "swap":
        if len({(dataset.grid_shape[a], conventions[a], periodic[a]) for a in axes}) > 1:
            raise ValueError(f"The symmetry {name!r} needs axes of one length and one kind.")
        return [
            _Reflection((a - n_dims, b - n_dims), channels, task, starts_on_edge=False)
            for a, b in itertools.combinations(axes, 2)
        ]
    if any(conventions[axis] is None for axis in axes):
        raise ValueError(
            f"The symmetry {name!r} needs to know where the points lie. Give the data's `grid`: "
            "nodes if the first and the last lie on the walls, centers for cells, or left."
        )
    return [
        _Reflection((a - n_dims,), channels, task, starts_on_edge=conventions[a] == "left")
        for a in axes
    ]


def _check_uneven(name: str, kind: str, axes: Sequence[int], dataset: Dataset) -> None:
    """Refuse a symmetry that would not take the grid's points to its points."""
    lines = [dataset.domain.axes[axis].values for axis in axes]
    steps = [np.diff(np.sort(line)) for line in lines if line is not None]
    images = [each[::-1] for each in steps] if kind == "flip" else steps[:1] * len(steps)
    is_kept = all(
        a.shape == b.shape and np.allclose(a, b, rtol=0.02, atol=0)
        for a, b in zip(steps, images, strict=True)
    )
    if dataset.domain.output_axes or kind == "shift" or not is_kept:
        raise ValueError(
            f"The symmetry {name!r} needs inputs and targets on one grid that it leaves unchanged."
        )


def _indices(channel: str, names: Sequence[str]) -> list[int]:
    """Find a channel by its own name, or all those of a variable by the variable's."""
    return [i for i, name in enumerate(names) if channel in (name, variable_of(name))]


def _per_sample(draw: torch.Tensor, field: torch.Tensor) -> torch.Tensor:
    return draw.view(-1, *[1] * (field.ndim - 1))
