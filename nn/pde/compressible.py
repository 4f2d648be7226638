"""Compressible viscous flow of an ideal gas, in a periodic box of one or two dimensions.

A state is ``(batch, 2 + n_dims, *cells)``: density, energy and momenta when conserved; density,
pressure and velocities when primitive. As in PDEBench, viscosity is kinematic and acts along each
axis separately, and heat is not conducted.
"""

import math
from functools import partial

import numpy as np
import torch

from nn.pde import finite_volume, profiles
from nn.pde.batch import Batch, Fields
from nn.pde.stepping import compiled, frames

GAMMA = 5 / 3
VISCOSITY = 0.01  # shear and bulk alike
MACH_NUMBER = 0.1
DOMAIN_1D = (-1.0, 1.0)
FRAME_INTERVAL_1D, FRAME_INTERVAL_2D = 0.01, 0.05

_DEEPEST_TROUGH = 0.9  # of the resting density or pressure; a rare draw would go below zero
_ALONG_AXIS = 4 / 3 + 1  # viscosity of the velocity along an axis, over that of one across it


def sample_1d(batch: Batch) -> Fields:
    """Draw trajectories like those of PDEBench's periodic file for η = ζ = 0.01."""
    x = profiles.cell_centers(batch.solver_resolution, DOMAIN_1D)
    initial = batch.draw(partial(_random_line, x=x))
    return _trajectories(batch, initial, DOMAIN_1D[1] - DOMAIN_1D[0], FRAME_INTERVAL_1D)


def sample_2d(batch: Batch) -> Fields:
    """Draw trajectories like those of PDEBench's periodic file for M = 0.1 and η = ζ = 0.01."""
    initial = batch.draw(partial(_random_square, x=profiles.cell_centers(batch.solver_resolution)))
    return _trajectories(batch, initial, 1.0, FRAME_INTERVAL_2D)


def _random_line(stream: np.random.Generator, x: np.ndarray) -> np.ndarray:
    density, pressure, velocity = (
        profiles.random_profile(stream, x, n_waves=3, window_chance=0.5) for _ in range(3)
    )
    spans, floors = 10 ** stream.random((2, 2))
    density = spans[0] * profiles.unit_scaled(density) + floors[0]
    pressure = 10 * (spans[1] * profiles.unit_scaled(pressure) + floors[1])
    return np.stack([density, pressure, velocity])


def _random_square(stream: np.random.Generator, x: np.ndarray) -> np.ndarray:
    waves = np.stack([profiles.random_waves(stream, x) for _ in range(4)])
    density, temperature = stream.uniform(0.1, 10, 2)
    rest = np.array([density, density * temperature, 0, 0])[:, None, None]
    contrast = stream.uniform(0.01, 0.2, (2, 1, 1))
    scale = contrast / np.abs(waves[:2]).mean((1, 2), keepdims=True)
    deepest = np.abs(waves[:2].min((1, 2), keepdims=True))
    waves[:2] *= rest[:2] * scale / np.maximum(scale * deepest / _DEEPEST_TROUGH, 1)
    waves[2:] *= MACH_NUMBER * math.sqrt(GAMMA * temperature) / np.hypot(*waves[2:]).mean()
    if stream.random() < 0.5:
        waves *= profiles.random_window(stream, x)[:, None] * profiles.random_window(stream, x)
    return rest + waves


def _trajectories(batch: Batch, initial: torch.Tensor, width: float, interval: float) -> Fields:
    n_dims = initial.ndim - 2
    solver = partial(compiled(step) if batch.compiled else step, width=width)
    states = frames(solver, to_conserved(initial).float(), interval, batch.n_frames)
    stored = [to_primitive(finite_volume.coarsen(s, batch.resolution, n_dims)) for s in states]
    names = ("density", "pressure", "Vx", "Vy")
    return dict(zip(names, torch.stack(stored, 2).unbind(1), strict=False))


def to_conserved(primitive: torch.Tensor) -> torch.Tensor:
    """Turn density, pressure and velocities into density, energy and momenta."""
    density, pressure, *velocity = primitive.unbind(1)
    energy = pressure / (GAMMA - 1) + density / 2 * _dot(velocity, velocity)
    return torch.stack([density, energy, *(density * v for v in velocity)], 1)


def to_primitive(conserved: torch.Tensor) -> torch.Tensor:
    """Undo `to_conserved`."""
    density, energy, *momentum = conserved.unbind(1)
    velocity = [m / density for m in momentum]
    pressure = (GAMMA - 1) * energy.sub(_dot(momentum, velocity), alpha=0.5)
    return torch.stack([density, pressure, *velocity], 1)


def step(
    state: torch.Tensor, time_left: torch.Tensor, *, width: float, viscosity: float = VISCOSITY
) -> tuple[torch.Tensor, torch.Tensor]:
    """Advance a conserved state by one step, in a box of side `width`."""
    n_dims, spacing = state.ndim - 2, width / state.shape[-1]
    start = to_primitive(state)

    def outflow(conserved: torch.Tensor) -> torch.Tensor:
        primitive = start if conserved is state else to_primitive(conserved)
        first, *others = (
            _flux(primitive, axis, viscosity / spacing).diff(dim=2 + axis) for axis in range(n_dims)
        )
        return sum(others, first)

    density, pressure, *velocity = start.unbind(1)
    sound = (n_dims**2 * GAMMA * pressure / density).sqrt()
    speed = sum((v.abs() for v in velocity), sound).flatten(1).amax(1).view_as(time_left)
    speed = speed + 2 * viscosity * (_ALONG_AXIS + n_dims - 1) / spacing
    return finite_volume.midpoint_step(outflow, state, time_left, spacing=spacing, speed=speed)


def _flux(primitive: torch.Tensor, axis: int, friction: float) -> torch.Tensor:
    """Give the flux through the faces across `axis`; `friction` is viscosity over spacing."""
    padded = finite_volume.with_ghost_cells(primitive, 2 + axis)
    left, right, jump = finite_volume.face_states(padded, 2 + axis)
    mass, energy, *momentum = _hllc_flux(left, right, axis)
    density, _, *velocity = torch.add(
        padded.narrow(2 + axis, 1, jump.shape[2 + axis]), jump, alpha=0.5
    ).unbind(1)
    for index, shear in enumerate(jump.unbind(1)[2:]):
        stress, weight = density * shear, friction * (_ALONG_AXIS if index == axis else 1)
        momentum[index] = momentum[index].sub(stress, alpha=weight)
        energy = energy.addcmul(stress, velocity[index], value=-weight)
    return torch.stack([mass, energy, *momentum], 1)


def _hllc_flux(left: torch.Tensor, right: torch.Tensor, axis: int) -> list[torch.Tensor]:
    """Give the inviscid flux between primitive states, by the HLLC Riemann solver.

    The outer waves' speeds are clipped at zero, which folds the supersonic cases into the others.
    """
    normal = 2 + axis
    sound = (GAMMA * torch.maximum(left[:, 1] / left[:, 0], right[:, 1] / right[:, 0])).sqrt()
    slowest = (torch.minimum(left[:, normal], right[:, normal]) - sound).clamp(max=0)
    fastest = (torch.maximum(left[:, normal], right[:, normal]) + sound).clamp(min=0)
    swept_left = left[:, 0] * (slowest - left[:, normal])
    swept_right = right[:, 0] * (fastest - right[:, normal])
    push = (right[:, 1] - left[:, 1]).addcmul(swept_right, left[:, normal] - right[:, normal])
    contact = left[:, normal].addcdiv(push, swept_left - swept_right)
    pressure = left[:, 1].addcmul(swept_left, contact - left[:, normal])

    from_right = (-contact).sign().clamp(min=0)  # lerp is several times faster than where
    side_density, side_pressure, *velocity = left.lerp(right, from_right[:, None]).unbind(1)
    wave = slowest.lerp(fastest, from_right)
    inflow, share = wave - velocity[axis], contact / (wave - contact)
    side_energy = (side_pressure / (GAMMA - 1)).addcmul(
        side_density, _dot(velocity, velocity), value=0.5
    )
    mass = share * inflow * side_density
    energy = (inflow * side_energy).addcmul(pressure, wave)
    energy = share * energy.addcmul(side_pressure, velocity[axis], value=-1)
    momentum = [
        pressure.addcmul(mass, contact) if index == axis else mass * v
        for index, v in enumerate(velocity)
    ]
    return [mass, energy, *momentum]


def _dot(first: list[torch.Tensor], second: list[torch.Tensor]) -> torch.Tensor:
    head, *others = map(torch.mul, first, second)
    return sum(others, head)
