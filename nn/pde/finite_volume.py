"""What the finite-volume solvers share: periodic cells, limited slopes, the midpoint rule."""

from collections.abc import Callable

import numpy as np
import torch

from nn.pde.stepping import fit_step

# Share of the longest stable step, 1 / sum over axes of (speed / h + 2 viscosity / h²).
COURANT_NUMBER = 0.7


def cell_centers(n_cells: int, domain: tuple[float, float] = (0, 1)) -> np.ndarray:
    """Give the centers of equal cells."""
    return domain[0] + (np.arange(n_cells) + 0.5) * (domain[1] - domain[0]) / n_cells


def neighbors(values: torch.Tensor, axis: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Pair each entry along `axis` with the next."""
    length = values.shape[axis] - 1
    return values.narrow(axis, 0, length), values.narrow(axis, 1, length)


def with_ghost_cells(cells: torch.Tensor, axis: int) -> torch.Tensor:
    """Continue periodic cells by two at each end."""
    return torch.cat([cells.narrow(axis, -2, 2), cells, cells.narrow(axis, 0, 2)], axis)


def face_states(padded: torch.Tensor, axis: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Give the value left of, the value right of, and the cells' difference across each face.

    `padded` has n cells and their ghosts, and the results have n + 1 faces. Slopes are limited by
    the monotonized central rule.
    """
    n_faces = padded.shape[axis] - 3
    jump = padded.diff(dim=axis)
    behind, ahead = neighbors(jump, axis)
    # The central slope, limited to twice each one-sided slope, and so zero at an extremum.
    half_slope = ((behind + ahead) * 0.25).clamp(
        torch.maximum(behind, ahead).clamp(max=0), torch.minimum(behind, ahead).clamp(min=0)
    )
    rise_left, rise_right = neighbors(half_slope, axis)
    left = padded.narrow(axis, 1, n_faces) + rise_left
    right = padded.narrow(axis, 2, n_faces) - rise_right
    return left, right, jump.narrow(axis, 1, n_faces)


def midpoint_step(
    outflow: Callable[[torch.Tensor], torch.Tensor],
    state: torch.Tensor,
    time_left: torch.Tensor,
    *,
    spacing: float,
    speed: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Take one step of ``d state / dt = -outflow(state) / spacing``; `speed` sets its length."""
    taken = fit_step(COURANT_NUMBER * spacing / speed, time_left)
    ratio = (taken / -spacing).to(state.dtype)
    middle = torch.addcmul(state, ratio / 2, outflow(state))
    return torch.addcmul(state, ratio, outflow(middle)), taken


def coarsen(cells: torch.Tensor, resolution: int, n_dims: int = 1) -> torch.Tensor:
    """Average blocks of cells over the last axes, which keeps the values at cell centers."""
    for axis in range(-n_dims, 0):
        if cells.shape[axis] != resolution:
            cells = cells.unflatten(axis, (resolution, -1)).mean(axis)
    return cells
