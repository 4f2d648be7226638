"""Burgers' equation, u_t + (u² / 2)_x = viscosity u_xx, on the periodic unit interval.

Finite volumes with limited slopes, Godunov's flux and the midpoint rule. The viscosity is
PDEBench's ν over π, and the steps shrink with it times the square of the resolution.
"""

import math
from functools import partial

import torch

from nn.pde import finite_volume
from nn.pde.batch import Batch, Fields
from nn.pde.initial_states import random_profile
from nn.pde.stepping import compiled, frames

VISCOSITY = 0.001 / math.pi
FRAME_INTERVAL = 0.01


def sample(batch: Batch, *, viscosity: float = VISCOSITY) -> Fields:
    """Draw trajectories like those of PDEBench's file for ν = 0.001."""
    x = finite_volume.cell_centers(batch.solver_resolution)
    initial = batch.draw(lambda stream: random_profile(stream, x, n_waves=4, window_chance=0.1))
    solver = partial(compiled(step) if batch.compiled else step, viscosity=viscosity)
    states = frames(solver, initial.float(), FRAME_INTERVAL, batch.n_frames)
    return {"tensor": torch.stack([finite_volume.coarsen(u, batch.resolution) for u in states], 1)}


def step(
    velocity: torch.Tensor, time_left: torch.Tensor, viscosity: float = VISCOSITY
) -> tuple[torch.Tensor, torch.Tensor]:
    """Advance cell values ``(batch, n)`` by one step, with Godunov's flux."""
    spacing = 1 / velocity.shape[-1]

    def outflow(u: torch.Tensor) -> torch.Tensor:
        left, right, jump = finite_volume.face_states(finite_volume.with_ghost_cells(u, -1), -1)
        upwind = torch.maximum(left, -right).clamp(min=0)  # |u| at the face, by Riemann's problem
        viscous_flux = jump * (-viscosity / spacing)
        return torch.addcmul(viscous_flux, upwind, upwind, value=0.5).diff()

    speed = velocity.abs().amax(-1, keepdim=True) + 2 * viscosity / spacing
    return finite_volume.midpoint_step(outflow, velocity, time_left, spacing=spacing, speed=speed)
