"""Each solver's error against an exact solution or an independent method, as it is refined."""

from functools import cache, partial

import numpy as np
import scipy.sparse
import torch
from scipy.integrate import solve_ivp
from scipy.special import logsumexp

from nn import pde
from nn.pde import burgers, compressible, darcy, navier_stokes, reaction_diffusion
from nn.pde.finite_volume import cell_centers
from nn.pde.stepping import advance

GAMMA = 5 / 3


def relative_error(actual, expected):
    return float(np.linalg.norm(np.asarray(actual) - expected) / np.linalg.norm(expected))


def integrate(rate, initial, duration):
    """Solve d state / dt = rate(state) with SciPy's eighth-order method."""

    def flat_rate(_, state):
        return rate(state.reshape(initial.shape)).ravel()

    result = solve_ivp(flat_rate, (0, duration), initial.ravel(), "DOP853", rtol=1e-11, atol=1e-12)
    return result.y[:, -1].reshape(initial.shape)


def derivative(values, axis):
    """Differentiate on the periodic unit interval, by the FFT."""
    n = values.shape[axis]
    spectrum = np.fft.rfft(values.swapaxes(axis, -1)) * 2j * np.pi * np.arange(n // 2 + 1)
    return np.fft.irfft(spectrum, n).swapaxes(axis, -1)


def darcy_system(coefficient):
    """Assemble the five-point matrix for the inner nodes."""
    n = len(coefficient) - 1
    difference = scipy.sparse.diags([n, -n], [0, -1], (n, n - 1), dtype=float)
    same = scipy.sparse.identity(n - 1)
    along_x, along_y = scipy.sparse.kron(difference, same), scipy.sparse.kron(same, difference)
    faces_x = scipy.sparse.diags((coefficient[1:, 1:-1] + coefficient[:-1, 1:-1]).ravel() / 2)
    faces_y = scipy.sparse.diags((coefficient[1:-1, 1:] + coefficient[1:-1, :-1]).ravel() / 2)
    return (along_x.T @ faces_x @ along_x + along_y.T @ faces_y @ along_y).tocsc()


def darcy_error(n_cells):
    """Compare with u = sin(πx) sin(2πy), for a = 1 + x + 2y²."""
    x, y = np.meshgrid(*[np.linspace(0, 1, n_cells + 1)] * 2, indexing="ij")
    a, u = 1 + x + 2 * y**2, np.sin(np.pi * x) * np.sin(2 * np.pi * y)
    u_x = np.pi * np.cos(np.pi * x) * np.sin(2 * np.pi * y)
    u_y = 2 * np.pi * np.sin(np.pi * x) * np.cos(2 * np.pi * y)
    source = torch.tensor(5 * np.pi**2 * a * u - u_x - 4 * y * u_y)[1:-1, 1:-1]
    return relative_error(darcy.solve(torch.tensor(a)[None], source, bounds=(1, 4))[0], u)


def burgers_error(n_cells, viscosity=0.02):
    """Compare with the Cole-Hopf solution from 0.4 + sin(2πx), at t = 0.3."""
    faces, y, time = np.linspace(0, 1, n_cells + 1), np.linspace(-1, 2, 2001), 0.3

    def antiderivative(x):
        return 0.4 * x - np.cos(2 * np.pi * x) / (2 * np.pi)

    action = (faces[:, None] - y) ** 2 / (2 * time) + antiderivative(y)
    exact = -2 * viscosity * n_cells * np.diff(logsumexp(-action / (2 * viscosity), axis=1))
    initial = torch.tensor(n_cells * np.diff(antiderivative(faces)), dtype=torch.float32)
    result = advance(partial(burgers.step, viscosity=viscosity), initial[None], time)
    return relative_error(result[0], exact)


def reaction_diffusion_error(n_steps):
    """Compare with SciPy's integration of the unsplit equation, at t = 0.05."""
    initial = 0.5 + 0.5 * np.sin(2 * np.pi * cell_centers(25))
    exact = integrate(lambda u: derivative(derivative(u, 0), 0) / 2 + u * (1 - u), initial, 0.05)
    result = reaction_diffusion.advance(torch.tensor(initial)[None], 0.05, n_steps=n_steps)
    return relative_error(result[0], exact)


def vorticity_rate(n_points, viscosity=1e-5, forcing=0.1):
    """Give the right-hand side as the equation is written, for the real FFT of the vorticity."""
    x = np.arange(n_points) / n_points
    phase = 2 * np.pi * (x[:, None] + x)
    force = np.fft.rfft2(forcing * (np.sin(phase) + np.cos(phase)))
    k_x, k_y = np.fft.fftfreq(n_points, 1 / n_points)[:, None], np.arange(n_points // 2 + 1)
    is_kept = np.maximum(abs(k_x), k_y) < n_points / 3
    d_x, d_y = np.broadcast_arrays(2j * np.pi * k_x, 2j * np.pi * k_y)
    laplacian = (d_x**2 + d_y**2).real
    inverse = 1 / np.maximum(-laplacian, 1)
    factors = np.stack([d_y * inverse, -d_x * inverse, d_x, d_y])

    def rate(w):
        v_x, v_y, w_x, w_y = np.fft.irfft2(factors * w)
        return force + viscosity * laplacian * w - is_kept * np.fft.rfft2(v_x * w_x + v_y * w_y)

    return rate


@cache
def _vortex_pair():
    x, y = 2 * np.pi * np.mgrid[:32, :32] / 32
    initial = np.sin(x + 1) + 2 * np.cos(2 * x - y) + np.sin(3 * y)
    return initial, np.fft.irfft2(integrate(vorticity_rate(32), np.fft.rfft2(initial), 0.4))


def navier_stokes_error(n_steps):
    """Compare with SciPy's integration of the equation as it is written, at t = 0.4."""
    initial, exact = _vortex_pair()
    flow = navier_stokes.Flow(32, dtype=torch.float64)
    state = torch.fft.fft2(torch.tensor(initial), norm="forward")[flow.modes][None, :, flow.modes]
    for _ in range(n_steps):
        state, _ = flow.step(state, torch.full((1, 1, 1), 0.4 / n_steps, dtype=torch.float64))
    return relative_error(flow.vorticity(state)[0], exact)


def advance_gas(primitive, duration, viscosity):
    state = compressible.to_conserved(torch.tensor(primitive)[None])
    state = advance(partial(compressible.step, width=1.0, viscosity=viscosity), state, duration)
    return compressible.to_primitive(state)[0].numpy()


def sound_wave_error(n_cells):
    """Compare with Riemann's inviscid simple wave, a third of the way to its shock."""
    x, time = cell_centers(n_cells), 0.2

    def wave(time):
        velocity = 0 * x
        for _ in range(40):
            velocity = 0.2 * np.sin(2 * np.pi * (x - (1 + (GAMMA + 1) / 2 * velocity) * time))
        density = (1 + (GAMMA - 1) / 2 * velocity) ** (2 / (GAMMA - 1))
        return np.stack([density, density**GAMMA / GAMMA, velocity])

    return relative_error(advance_gas(wave(0), time, viscosity=0.0), wave(time))


def _smooth_gas(centers):
    x, y = 2 * np.pi * np.stack(np.meshgrid(centers, centers, indexing="ij"))
    waves = [np.sin(x + y), np.cos(x - y), np.sin(y) + np.cos(x), np.sin(x + 1) - np.sin(y)]
    return np.array([1, 1, 0.3, -0.2])[:, None, None] + 0.2 * np.stack(waves)


@cache
def _viscous_gas_spectrum():
    viscosity = 0.01 * (1 + 4 / 3 * np.eye(2))[..., None, None]

    def rate(state):
        density, pressure, velocity = state[0], state[1], state[2:]
        gradient = np.stack([derivative(state, axis) for axis in (1, 2)])
        stress = viscosity * density * gradient[:, 2:]
        expansion = np.trace(gradient[:, 2:])
        heating = (GAMMA - 1) * (stress * gradient[:, 2:]).sum((0, 1))
        force = derivative(stress[0], 1) + derivative(stress[1], 2) - gradient[:, 1]
        change = [-density * expansion, heating - GAMMA * pressure * expansion, *force / density]
        return np.stack(change) - (velocity[:, None] * gradient).sum(0)

    return np.fft.fft2(integrate(rate, _smooth_gas(np.arange(25) / 25), 0.05), norm="forward")


def viscous_gas_error(n_cells):
    """Compare with a spectral solution of the equations in primitive form, at t = 0.05."""
    x = cell_centers(n_cells)
    waves = np.exp(2j * np.pi * x[:, None] * np.fft.fftfreq(25, 1 / 25))
    exact = (waves @ _viscous_gas_spectrum() @ waves.T).real
    return relative_error(advance_gas(_smooth_gas(x), 0.05, viscosity=0.01), exact)


def pipe_error(n_cells):
    """Measure the divergence and the curl of the flow, by differences on its own mesh."""
    fields = pde.generate("curved-pipe", 4, resolution=n_cells + 1)
    x, y, flow = (fields[name].double().numpy() for name in "XYQ")
    along, across = partial(np.gradient, axis=1), partial(np.gradient, axis=2)
    z, analytic = x + 1j * y, flow[:, 0] - 1j * flow[:, 1]
    first, second = (d(analytic) / d(z) for d in (along, across))  # equal, by Cauchy-Riemann
    return relative_error(first[:, 1:-1, 1:-1], second[:, 1:-1, 1:-1])


# name: (error, its coarsest argument, what that counts, the order of the method)
STUDIES = {
    "darcy": (darcy_error, 16, "cells", 2),
    "navier-stokes": (navier_stokes_error, 6, "steps", 4),
    "burgers": (burgers_error, 64, "cells", 2),
    "reaction-diffusion": (reaction_diffusion_error, 4, "steps", 2),
    "cfd-1d": (sound_wave_error, 64, "cells", 2),
    "cfd-2d": (viscous_gas_error, 16, "cells", 2),
    "curved-pipe": (pipe_error, 64, "cells", 2),
}


def convergence(name):
    """Give the errors at three refinements, each by a factor of two, and the observed order."""
    error, coarsest, _, _ = STUDIES[name]
    errors = [error(coarsest * factor) for factor in (1, 2, 4)]
    return errors, float(np.log2(errors[0] / errors[2]) / 2)
