"""Telling the grid from the channels, for arrays whose axes nobody named."""

from collections.abc import Mapping, Sequence

from nn.data.variables import GRID_ROLES

Shape = tuple[int, ...]

# An axis up to this long holds channels, unless no other reading fits.
_FEW = 4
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
    likely = [grid for grid in grids if min(grid) > _FEW]
    if reference in likely and not _may_have_channels(reference):
        return [reference]
    return likely or [grid for grid in grids if min(grid) >= _n_channels(reference, grid)]


def readings(shape: Shape, grid: Mapping[str, int]) -> list[list[str]]:
    """List the ways to name the axes of one sample's array, given the length of each grid axis."""
    sizes = tuple(grid.values())
    if shape == sizes:
        return [list(grid)]
    options = ((shape[1:], ["channel", *grid]), (shape[:-1], [*grid, "channel"]))
    found = [roles for rest, roles in options if rest == sizes]
    is_parameters = not found and len(shape) <= 1
    return [["channel"] * len(shape)] if is_parameters else found


def _all_fit(grid: Shape, reference: Shape, others: Sequence[Shape]) -> bool:
    fields = [shape for shape in others if grid in (shape, shape[1:], shape[:-1])]
    rest = [shape for shape in others if shape not in fields]
    # With no field beside it, a long vector is more likely a field on some other grid.
    if any(len(shape) > 1 or (not fields and sum(shape) > _FEW) for shape in rest):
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
