"""The Fisher-KPP equation, u_t = diffusivity u_xx + u (1 - u), on the periodic unit interval."""

import math

import torch

from nn.pde.batch import Batch, Fields
from nn.pde.finite_volume import coarsen
from nn.pde.profiles import cell_centers, random_profile, unit_scaled

DIFFUSIVITY = 0.5
FRAME_INTERVAL = 0.01


def sample(batch: Batch) -> Fields:
    """Draw trajectories like those of PDEBench's file for ν = 0.5 and ρ = 1."""
    x = cell_centers(batch.solver_resolution)
    state = batch.draw(
        lambda stream: unit_scaled(random_profile(stream, x, n_waves=4, window_chance=0.1))
    )
    stored = [coarsen(state, batch.resolution).float()]
    for frame in range(1, batch.n_frames):
        # The error of splitting comes from steep gradients, which diffusion soon removes.
        state = advance(state, FRAME_INTERVAL, n_steps=math.ceil(160 / frame**1.5))
        stored.append(coarsen(state, batch.resolution).float())
    return {"tensor": torch.stack(stored, 1)}


def advance(state: torch.Tensor, duration: float, *, n_steps: int) -> torch.Tensor:
    """Advance ``(batch, n)`` values by Strang splitting; each of the two parts is exact."""
    n_cells, length = state.shape[-1], duration / n_steps
    modes = torch.arange(n_cells // 2 + 1, dtype=state.dtype, device=state.device)
    # The floor keeps products clear of denormal numbers, which are slow.
    decay = torch.exp((-DIFFUSIVITY * length * (2 * math.pi * modes) ** 2).clamp(min=-50))
    for index in range(n_steps):
        state = _react(state, length if index else length / 2)
        state = torch.fft.irfft(torch.fft.rfft(state) * decay, n_cells)
    return _react(state, length / 2)


def _react(state: torch.Tensor, duration: float) -> torch.Tensor:
    return state / (math.exp(-duration) - math.expm1(-duration) * state)
