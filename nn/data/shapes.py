"""Telling the grid from the channels, for arrays whose axes nobody named."""

import itertools
import math
from collections.abc import Mapping, Sequence

from nn.data.variables import GRID_ROLES

Shape = tuple[int, ...]

# An axis up to this long holds channels, unless no other reading fits.
FEW = 4
# Up to this length, an axis that stands out from the others could be channels or frames.
_DOUBTFUL = 15


def possible_grids(reference: Shape, others: Sequence[Shape]) -> list[Shape]:
    """List the likely grids of one sample's arrays, of which `reference` spans the grid."""
    candidates = dict.fromkeys((reference, reference[1:], reference[:-1]))
    grids = [
        grid
        for grid in candidates
        if 1 <= len(grid) <= len(GRID_ROLES) and min(grid) > 1 and _all_fit(grid, reference, others)
    ]
    likely = [grid for grid in grids if min(grid) > FEW]
    if reference in likely and not _may_have_channels(reference):
        return [reference]
    return likely or [grid for grid in grids if min(grid) >= _n_channels(reference, grid)]


def readings(shape: Shape, lengths: Mapping[str, int], *, is_input: bool) -> list[list[str]]:
    """List the ways to name an array's axes, given the `lengths` of the samples, time and grid."""
    if math.prod(shape) == 1:
        return [[]]
    lead = ["sample"] if "sample" in lengths else []
    grid = {role: size for role, size in lengths.items() if role in GRID_ROLES}
    sizes, own = tuple(grid.values()), shape[len(lead) :]
    if is_input and lead and shape == sizes:  # one field for all samples, or a number for each
        return [] if shape == (lengths["sample"],) else [list(grid)]
    if own == sizes:
        return [[*lead, *grid]]
    if is_input and shape != (lengths.get("sample"),) and (forcings := _forcings(shape, lengths)):
        return forcings
    if is_refinement(own, sizes):
        return [[*lead, *grid]]
    options = ((own[1:], ["channel", *grid]), (own[:-1], [*grid, "channel"]))
    found = [lead + roles for rest, roles in options if rest == sizes]
    if not found and _resamples(own, sizes):
        return [lead + options[0 if own[0] <= FEW else 1][1]]
    is_parameters = not found and len(own) <= 1
    return [lead + ["channel"] * len(own)] if is_parameters else found


def is_refinement(shape: Shape, other: Shape) -> bool:
    """Tell two planes or volumes that differ only in their resolution."""
    if not 2 <= len(shape) == len(other) or min(*shape, *other) <= FEW or shape == other:
        return False
    ratios = [a / b for a, b in zip(shape, other, strict=True)]
    return max(ratios) < 1.1 * min(ratios) and not min(ratios) <= 1 <= max(ratios)


def _forcings(shape: Shape, lengths: Mapping[str, int]) -> list[list[str]]:
    """List the choices among a trajectory's axes that include time and have this shape."""
    if lengths.get("time", 0) <= FEW:
        return []
    by_step = {**lengths, "time": lengths["time"] - 1}  # a value for each step, not each frame
    for sizes in (lengths, by_step):
        found = [
            list(roles)
            for roles in itertools.combinations(sizes, len(shape))
            if "time" in roles and tuple(sizes[role] for role in roles) == shape
        ]
        if found:
            return found
    return []


def _resamples(shape: Shape, grid: Shape) -> bool:
    """Tell a few channels, first or last, on the `grid` at another resolution."""
    if len(shape) != len(grid) + 1 or min(shape[0], shape[-1]) > FEW:
        return False
    own = shape[1:] if shape[0] <= FEW else shape[:-1]
    return is_refinement(own, grid) or (len(grid) == 1 and own != grid and min(*own, *grid) > FEW)


def _all_fit(grid: Shape, reference: Shape, others: Sequence[Shape]) -> bool:
    others = [each for each in others if not (is_refinement(each, grid) or _resamples(each, grid))]
    fields = [shape for shape in others if grid in (shape, shape[1:], shape[:-1])]
    rest = [shape for shape in others if shape not in fields]
    # With no field beside it, a long vector is more likely a field on some other grid.
    if any(len(shape) > 1 or (not fields and sum(shape) > FEW) for shape in rest):
        return False
    # Likewise, arrays that all had more channels than points would really differ in their grids.
    return not fields or min(_n_channels(s, grid) for s in (reference, *fields)) <= min(grid)


def _n_channels(shape: Shape, grid: Shape) -> int:
    return 1 if shape == grid else shape[0] if shape[1:] == grid else shape[-1]


def _may_have_channels(shape: Shape) -> bool:
    for end, rest in ((shape[0], shape[1:]), (shape[-1], shape[:-1])):
        is_short = bool(rest) and end <= _DOUBTFUL and 2 * end <= min(rest)
        if is_short or (len(rest) == 2 and end != rest[0] == rest[1]):
            return True
    return False
