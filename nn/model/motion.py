"""Measuring how a trajectory changes from one frame to the next, and how far it is carried."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch.nn import functional

from hardy.arguments import per_axis
from nn.data.dataset import Dataset
from nn.data.record import survey
from nn.model.normalization import scale_of
from operators.reading import read_along

_MOST_POINTS = {1: 4096, 2: 128, 3: 24}  # on each axis; finer frames are averaged down
_MOST_VALUES = {1: 2**18, 2: 2**18, 3: 2**16}
_MOST_PAIRS = 32
_TRIED_SHIFTS = (0, 0.4, -0.4, 0.8, -0.8, 1.3, -1.3, 2, -2)  # in units of the reach
_BLOCKS, _SMALLEST_BLOCK = 16, 4  # on each axis; a smaller block would match by chance
# Shares of the change. Flows stay under 0.5 and 0.1; sound waves and reactions pass a limit.
_UNEXPLAINED_BY_SHIFTS, _UNEXPLAINED_BY_SORTING = 0.6, 0.13
_NEARLY_STILL = 0.1  # of the fastest channel's change; such a channel has no say
_LONGEST_REACH = 0.25
_POOLS: dict[int, Callable[..., torch.Tensor]] = {
    1: functional.adaptive_avg_pool1d,
    2: functional.adaptive_avg_pool2d,
    3: functional.adaptive_avg_pool3d,
}


def change_sizes(dataset: Dataset) -> torch.Tensor:
    """Give the root mean square of each channel's change from one frame to the next."""
    total = count = torch.zeros((), dtype=torch.float64)
    for x, y, *_ in survey(dataset):
        assert y is not None
        frames = torch.cat([x[:, None, dataset.task.last_frame], y], dim=1)
        squares = frames.diff(dim=1).double().square().movedim(2, 0).flatten(1).cpu()
        total, count = total + squares.nansum(dim=1), count + (~squares.isnan()).sum(dim=1)
    return (total / count).sqrt()


def reach_of(dataset: Dataset) -> tuple[float, ...] | float:
    """Give the share of each axis by which the fields are carried in a step; 0 if they are not.

    The change over the slope suggests a distance. The fields count as carried if the next frame
    holds nearly the same values in another order, and if shifting each block of a frame by about
    that distance accounts for most of its change.
    """
    before, after = _frame_pairs(dataset)
    sizes = (after - before).transpose(0, 1).flatten(1).abs().nanmean(dim=1).nan_to_num(0)
    is_changing = sizes >= _NEARLY_STILL * sizes.max()
    before, after = before[:, is_changing], after[:, is_changing]
    if not _left_by_sorting(before, after) < _UNEXPLAINED_BY_SORTING:
        return 0.0
    grid, change = before.shape[2:], (after - before).abs().nanmean()
    steps = []
    for dim, size in enumerate(grid, 2):
        distance = float(change / before.diff(dim=dim).abs().nanmean())
        steps.append(min(distance, _LONGEST_REACH * size) if math.isfinite(distance) else 0.0)
    periodic = per_axis("periodic", dataset.description.periodic or False, len(grid))
    if not _left_by_shifts(before, after, steps, periodic) < _UNEXPLAINED_BY_SHIFTS:
        return 0.0
    return tuple(float(f"{each / size:.1g}") for each, size in zip(steps, grid, strict=True))


def _left_by_sorting(before: torch.Tensor, after: torch.Tensor) -> float:
    """Give the share of the change that is no change of order; a flow may also grow or decay."""
    old, new = (each.flatten(2) for each in (before, after))
    old, new = (each - each.nanmean(dim=2, keepdim=True) for each in (old, new))
    gain = new.square().nansum((1, 2), keepdim=True) / old.square().nansum((1, 2), keepdim=True)
    old = old * gain.nan_to_num(1, 1).sqrt()
    left = (new.sort().values - old.sort().values).square().nansum()
    return float((left / (new - old).square().nansum()).sqrt())


def _left_by_shifts(
    before: torch.Tensor, after: torch.Tensor, steps: Sequence[float], periodic: Sequence[bool]
) -> float:
    """Give the share of the change that is left when each block takes its best shift."""
    blocks = [max(min(_BLOCKS, size // _SMALLEST_BLOCK), 1) for size in before.shape[2:]]
    still, errors = (after - before).square().nan_to_num(0), []
    for shifted in _shifted(before, steps, periodic):
        squares = (after - shifted).square()
        squares = torch.where(squares.isnan(), still, squares)  # beside missing points
        errors.append(_POOLS[len(blocks)](squares.sum(dim=1, keepdim=True), blocks))
    return float((torch.stack(errors).amin(dim=0).sum() / errors[0].sum()).sqrt())


def _frame_pairs(dataset: Dataset) -> tuple[torch.Tensor, torch.Tensor]:
    """Give some frames and the next ones, standardized: ``(pair, channel, *grid)``."""
    task, statistics = dataset.task, dataset.statistics()
    grid = [min(size, _MOST_POINTS[task.n_dims]) for size in dataset.grid_shape]
    count = _MOST_VALUES[task.n_dims] // (task.out_channels * math.prod(grid))
    mean, std = statistics.output_mean, scale_of(statistics.output_mean, statistics.output_std)
    mean, std = (each.view(-1, *[1] * task.n_dims) for each in (mean, std))
    pairs = []
    for x, y, *_ in survey(dataset.single_steps(), min(max(count, 2), _MOST_PAIRS)):
        assert y is not None
        frames = (((each.cpu() - mean) / std).float() for each in (x[:, task.last_frame], y[:, 0]))
        pairs.append([_POOLS[task.n_dims](each, grid) for each in frames])
    before, after = zip(*pairs, strict=True)
    return torch.cat(before), torch.cat(after)


def _shifted(
    frames: torch.Tensor, steps: Sequence[float], periodic: Sequence[bool]
) -> Iterator[torch.Tensor]:
    """Yield the frames at each tried shift of their last axes, the first of which is none."""
    if not steps:
        yield frames
        return
    dim = frames.ndim - len(steps)
    for factor in _TRIED_SHIFTS:
        positions = torch.arange(frames.shape[dim]).float() + factor * steps[0]
        if not periodic[0]:
            positions = positions.clamp(0, frames.shape[dim] - 1)
        moved = read_along(frames, positions, dim, periodic[0], order=2) if factor else frames
        yield from _shifted(moved, steps[1:], periodic[1:])
