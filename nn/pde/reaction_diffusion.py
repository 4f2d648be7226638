"""The Fisher-KPP equation, u_t = diffusivity u_xx + reaction_rate u (1 - u), periodic on [0, 1]."""

import math

import torch

from nn.pde.batch import Batch, Fields
from nn.pde.finite_volume import cell_centers, coarsen
from nn.pde.initial_states import random_profile, unit_scaled

DIFFUSIVITY = 0.5
REACTION_RATE = 1.0
FRAME_INTERVAL = 0.01
_MOST_OVERSHOOT = 0.05


def sample(
    batch: Batch, *, diffusivity: float = DIFFUSIVITY, reaction_rate: float = REACTION_RATE
) -> Fields:
    """Draw trajectories like those of PDEBench's file for ν = 0.5 and ρ = 1."""
    x = cell_centers(batch.solver_resolution)
    state = batch.draw(
        lambda stream: unit_scaled(random_profile(stream, x, n_waves=4, window_chance=0.1))
    )
    stored = [coarsen(state, batch.resolution).float()]
    for frame in range(1, batch.n_frames):
        # The error of splitting comes from steep gradients. Diffusion soon removes those of the
        # initial state, and a fast reaction makes its own.
        n_steps = math.ceil(max(160 / frame**1.5, reaction_rate))
        state = advance(
            state,
            FRAME_INTERVAL,
            n_steps=n_steps,
            diffusivity=diffusivity,
            reaction_rate=reaction_rate,
        )
        stored.append(coarsen(state, batch.resolution).float())
    trajectories = torch.stack(stored, 1)
    # A front narrower than the cells leaves ripples below zero, which the reaction amplifies.
    if not (trajectories - 0.5).abs().max() <= 0.5 + _MOST_OVERSHOOT:
        raise FloatingPointError(
            "The solution left the range from 0 to 1; raise `solver_resolution` or the diffusivity."
        )
    return {"tensor": trajectories}


def advance(
    state: torch.Tensor,
    duration: float,
    *,
    n_steps: int,
    diffusivity: float = DIFFUSIVITY,
    reaction_rate: float = REACTION_RATE,
) -> torch.Tensor:
    """Advance ``(batch, n)`` values by Strang splitting; each of the two parts is exact."""
    n_cells, length = state.shape[-1], duration / n_steps
    modes = torch.arange(n_cells // 2 + 1, dtype=state.dtype, device=state.device)
    # The floor keeps products clear of denormal numbers, which are slow.
    decay = torch.exp((-diffusivity * length * (2 * math.pi * modes) ** 2).clamp(min=-50))
    growth = reaction_rate * length
    for index in range(n_steps):
        # The half step of reaction that ends one step is joined with the one that begins the next.
        state = _react(state, growth / 2 if index == 0 else growth)
        state = torch.fft.irfft(torch.fft.rfft(state) * decay, n_cells)
    return _react(state, growth / 2)


def _react(state: torch.Tensor, growth: float) -> torch.Tensor:
    """Follow the logistic curve, for `growth` equal to the rate times the duration."""
    return state / (math.exp(-growth) - math.expm1(-growth) * state)
