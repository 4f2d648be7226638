"""Compressible viscous flow of an ideal gas, in a periodic box of one or two dimensions.

A state is ``(batch, 2 + n_dims, *cells)``: density, energy and momenta when conserved; density,
pressure and velocities when primitive. As in PDEBench, viscosity is kinematic and acts along each
axis separately, and heat is not conducted.

Finite volumes with limited slopes, the HLLC flux and the midpoint rule. Viscous fluxes are part
of each step, where PDEBench splits them from it.
"""

import math
from functools import partial

import numpy as np
import torch

from nn.pde import finite_volume, initial_states
from nn.pde.batch import Batch, Fields
from nn.pde.stepping import compiled, frames

GAMMA = 5 / 3
VISCOSITY = 0.01  # shear and bulk alike
MACH_NUMBER = 0.1
DOMAIN_1D = (-1.0, 1.0)
FRAME_INTERVAL_1D, FRAME_INTERVAL_2D = 0.01, 0.05

# Of the resting density or pressure. A rare draw would go below zero; PDEBench discards those.
_DEEPEST_TROUGH = 0.9
_ALONG_AXIS = 4 / 3 + 1  # viscosity of the velocity along an axis, over that of one across it


def sample_1d(batch: Batch, *, viscosity: float = VISCOSITY, gamma: float = GAMMA) -> Fields:
    """Draw trajectories like those of PDEBench's periodic file for η = ζ = 0.01."""
    x = finite_volume.cell_centers(batch.solver_resolution, DOMAIN_1D)
    return _trajectories(
        batch,
        batch.draw(partial(_random_line, x=x)),
        width=DOMAIN_1D[1] - DOMAIN_1D[0],
        interval=FRAME_INTERVAL_1D,
        viscosity=viscosity,
        gamma=gamma,
    )


def sample_2d(
    batch: Batch,
    *,
    viscosity: float = VISCOSITY,
    gamma: float = GAMMA,
    mach_number: float = MACH_NUMBER,
) -> Fields:
    """Draw trajectories like those of PDEBench's periodic file for M = 0.1 and η = ζ = 0.01."""
    x = finite_volume.cell_centers(batch.solver_resolution)
    return _trajectories(
        batch,
        batch.draw(partial(_random_square, x=x, gamma=gamma, mach_number=mach_number)),
        width=1.0,
        interval=FRAME_INTERVAL_2D,
        viscosity=viscosity,
        gamma=gamma,
    )


def _random_line(stream: np.random.Generator, x: np.ndarray) -> np.ndarray:
    density, pressure, velocity = (
        initial_states.random_profile(stream, x, n_waves=3, window_chance=0.5) for _ in range(3)
    )
    spans, floors = 10 ** stream.random((2, 2))
    density = spans[0] * initial_states.unit_scaled(density) + floors[0]
    pressure = 10 * (spans[1] * initial_states.unit_scaled(pressure) + floors[1])
    return np.stack([density, pressure, velocity])


def _random_square(
    stream: np.random.Generator, x: np.ndarray, *, gamma: float, mach_number: float
) -> np.ndarray:
    """Draw waves of density, pressure and two velocities, on a gas at rest."""
    waves = np.stack([initial_states.random_waves(stream, x) for _ in range(4)])
    thermal, velocity = waves[:2], waves[2:]  # views
    density, temperature = stream.uniform(0.1, 10, 2)
    rest = np.array([density, density * temperature, 0, 0])[:, None, None]

    contrast = stream.uniform(0.01, 0.2, (2, 1, 1))  # the waves' mean size, over the resting value
    scale = contrast / np.abs(thermal).mean((1, 2), keepdims=True)
    deepest = np.abs(thermal.min((1, 2), keepdims=True))
    thermal *= rest[:2] * scale / np.maximum(scale * deepest / _DEEPEST_TROUGH, 1)
    sound_speed = math.sqrt(gamma * temperature)
    velocity *= mach_number * sound_speed / np.hypot(*velocity).mean()
    if stream.random() < 0.5:
        waves *= initial_states.random_window(stream, x)[:, None] * initial_states.random_window(
            stream, x
        )
    return rest + waves


def _trajectories(
    batch: Batch,
    initial: torch.Tensor,
    *,
    width: float,
    interval: float,
    viscosity: float,
    gamma: float,
) -> Fields:
    if gamma <= 1:
        raise ValueError(f"The ratio of specific heats, gamma, must be above 1; got {gamma}.")
    n_dims = initial.ndim - 2
    solver = partial(
        compiled(step) if batch.compiled else step, width=width, viscosity=viscosity, gamma=gamma
    )
    stored = []
    for state in frames(solver, to_conserved(initial, gamma).float(), interval, batch.n_frames):
        stored.append(to_primitive(finite_volume.coarsen(state, batch.resolution, n_dims), gamma))
    names = ("density", "pressure", "Vx", "Vy")[: 2 + n_dims]
    return dict(zip(names, torch.stack(stored, 2).unbind(1), strict=True))


def to_conserved(primitive: torch.Tensor, gamma: float = GAMMA) -> torch.Tensor:
    """Turn density, pressure and velocities into density, energy and momenta."""
    density, pressure, *velocity = primitive.unbind(1)
    energy = pressure / (gamma - 1) + density / 2 * _dot(velocity, velocity)
    return torch.stack([density, energy, *(density * v for v in velocity)], 1)


def to_primitive(conserved: torch.Tensor, gamma: float = GAMMA) -> torch.Tensor:
    """Undo `to_conserved`."""
    density, energy, *momentum = conserved.unbind(1)
    velocity = [m / density for m in momentum]
    pressure = (gamma - 1) * energy.sub(_dot(momentum, velocity), alpha=0.5)
    return torch.stack([density, pressure, *velocity], 1)


def step(
    state: torch.Tensor,
    time_left: torch.Tensor,
    *,
    width: float,
    viscosity: float = VISCOSITY,
    gamma: float = GAMMA,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Advance a conserved state by one step, in a box of side `width`."""
    n_dims, spacing = state.ndim - 2, width / state.shape[-1]
    start = to_primitive(state, gamma)

    def outflow(conserved: torch.Tensor) -> torch.Tensor:
        primitive = start if conserved is state else to_primitive(conserved, gamma)
        first, *others = (
            _flux(primitive, axis, viscosity / spacing, gamma).diff(dim=2 + axis)
            for axis in range(n_dims)
        )
        return sum(others, first)

    # The step is limited by the sum over the axes of |v|, the speed of sound and that of diffusion.
    density, pressure, *velocity = start.unbind(1)
    sound = (n_dims**2 * gamma * pressure / density).sqrt()
    speed = sum((v.abs() for v in velocity), sound).flatten(1).amax(1).view_as(time_left)
    speed = speed + 2 * viscosity * (_ALONG_AXIS + n_dims - 1) / spacing
    return finite_volume.midpoint_step(outflow, state, time_left, spacing=spacing, speed=speed)


def _flux(primitive: torch.Tensor, axis: int, friction: float, gamma: float) -> torch.Tensor:
    """Give the flux through the faces across `axis`; `friction` is viscosity over spacing."""
    padded = finite_volume.with_ghost_cells(primitive, 2 + axis)
    left, right, jump = finite_volume.face_states(padded, 2 + axis)
    mass, energy, *momentum = _hllc_flux(left, right, axis, gamma)

    # Viscous stress carries momentum and does work. A face takes the mean of its two cells.
    cells_before = padded.narrow(2 + axis, 1, jump.shape[2 + axis])
    density, _, *velocity = torch.add(cells_before, jump, alpha=0.5).unbind(1)
    for index, shear in enumerate(jump.unbind(1)[2:]):
        stress = density * shear
        weight = friction * _ALONG_AXIS if index == axis else friction
        momentum[index] = momentum[index].sub(stress, alpha=weight)
        energy = energy.addcmul(stress, velocity[index], value=-weight)
    return torch.stack([mass, energy, *momentum], 1)


def _hllc_flux(
    left: torch.Tensor, right: torch.Tensor, axis: int, gamma: float
) -> list[torch.Tensor]:
    """Give the inviscid flux between primitive states, by the HLLC Riemann solver.

    The outer waves' speeds are clipped at zero, which folds the supersonic cases into the others.
    """
    left_density, left_pressure, left_speed = left[:, 0], left[:, 1], left[:, 2 + axis]
    right_density, right_pressure, right_speed = right[:, 0], right[:, 1], right[:, 2 + axis]
    temperature = torch.maximum(left_pressure / left_density, right_pressure / right_density)
    sound = (gamma * temperature).sqrt()
    slowest = (torch.minimum(left_speed, right_speed) - sound).clamp(max=0)
    fastest = (torch.maximum(left_speed, right_speed) + sound).clamp(min=0)

    # Between the outer waves lies a contact, with one speed and one pressure on both its sides.
    # They follow from the momentum of the mass that each outer wave sweeps up.
    swept_left = left_density * (slowest - left_speed)
    swept_right = right_density * (fastest - right_speed)
    push = (right_pressure - left_pressure).addcmul(swept_right, left_speed - right_speed)
    contact = left_speed.addcdiv(push, swept_left - swept_right)
    pressure = left_pressure.addcmul(swept_left, contact - left_speed)

    # The face lies on one side of the contact. Its flux is that behind the outer wave there.
    from_right = (-contact).sign().clamp(min=0)  # lerp is several times faster than where
    side_density, side_pressure, *velocity = left.lerp(right, from_right[:, None]).unbind(1)
    wave = slowest.lerp(fastest, from_right)
    inflow, share = wave - velocity[axis], contact / (wave - contact)
    side_energy = (side_pressure / (gamma - 1)).addcmul(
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
