"""Ideal flow through a curved channel, known exactly, on a mesh like that of the Pipe benchmark.

A random conformal map z = f(ζ) bends the strip |Im ζ| ≤ 1/2 into the channel. The flow of unit
flux that follows its walls has the complex potential ζ, and so the velocity conj(1 / f').
"""

import math

import numpy as np
import torch

from nn.pde.batch import Batch, Fields

LENGTH = 10.0  # the channel repeats after this
_N_WAVES = 3
_DISTORTION = 0.75  # bound on |f' - 1| in the strip: below 1, no wall folds back
_NEWTON_STEPS = 5


def sample(batch: Batch) -> Fields:
    """Draw meshes `X` and `Y`, and in `Q` the two velocities and the pressure."""
    weights = batch.draw(_random_weights)[..., None, None]
    across = torch.linspace(0, 1, batch.resolution, dtype=torch.float64, device=batch.device)
    x = LENGTH * across[:, None]

    # Newton's method finds the ζ on each wall that maps to each x.
    walls = x + torch.tensor([-0.5j, 0.5j], device=batch.device)
    for _ in range(2 * _NEWTON_STEPS):
        position, derivative = _conformal_map(weights, walls)
        walls = walls - ((position.real - x) / derivative.real).clamp(-0.5, 0.5)
    bottom, top = _conformal_map(weights, walls)[0].imag.split(1, -1)
    y = bottom.lerp(top, across)

    # Then it finds the ζ of every mesh point, starting on the line between those two.
    mesh = x + 1j * y
    potential = walls[..., :1] + across * walls.diff()
    for _ in range(_NEWTON_STEPS):
        position, derivative = _conformal_map(weights, potential)
        potential = potential - (position - mesh) / derivative
    velocity = 1 / derivative.conj()
    pressure = (1 - velocity.real**2 - velocity.imag**2) / 2
    flow = torch.stack([velocity.real, velocity.imag, pressure], 1)
    return {"X": x.expand_as(y).float(), "Y": y.float(), "Q": flow.float()}


def _random_weights(stream: np.random.Generator) -> np.ndarray:
    """Draw the weights of exp(±iκζ) in f' - 1, as ``(wave, sign)``."""
    modes = np.arange(1, _N_WAVES + 1)
    weights = (stream.standard_normal((_N_WAVES, 2, 2)) @ [1, 1j]) / modes[:, None]
    growth = np.exp(math.pi * modes / LENGTH)  # from the center line to a wall
    # Toward a wall, one sign of each wave grows and the other shrinks.
    size = np.abs(weights)
    bound = size.max(1) @ growth + size.min(1) @ (1 / growth)
    return weights * _DISTORTION / bound


def _conformal_map(weights: torch.Tensor, zeta: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Evaluate f and f'."""
    position, derivative = zeta, torch.ones_like(zeta)
    base = torch.exp(2j * math.pi / LENGTH * zeta)
    for sign, factor, waves in zip((1, -1), (base, 1 / base), weights.unbind(2), strict=True):
        power = factor
        for mode, weight in enumerate(waves.unbind(1), 1):
            derivative = derivative.addcmul(weight, power)
            position = position.addcmul(weight * (LENGTH / (2j * math.pi * sign * mode)), power)
            power = power * factor
    return position, derivative
