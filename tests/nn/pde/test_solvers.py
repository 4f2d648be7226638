"""The solvers against exact solutions, independent methods and conservation laws."""

from functools import partial

import numpy as np
import pytest
import scipy.fft
import torch
from scipy.sparse.linalg import spsolve

from nn import pde
from nn.pde import (
    burgers,
    compressible,
    darcy,
    finite_volume,
    navier_stokes,
    stepping,
    trigonometric,
)
from nn.pde.batch import Batch
from support import solver_references as references
from support.solver_references import relative_error

FINEST_ERRORS = {
    "darcy": 1e-3,
    "navier-stokes": 1e-7,
    "burgers": 3e-4,
    "reaction-diffusion": 1e-5,
    "cfd-1d": 2e-4,
    "cfd-2d": 2e-4,
    "curved-pipe": 3e-2,  # the error of the check's own differences
}


@pytest.mark.parametrize("name", references.STUDIES)
def test_converges_at_its_order(name):
    errors, observed = references.convergence(name)
    assert errors[-1] < FINEST_ERRORS[name]
    assert observed > references.STUDIES[name][-1] - 0.35  # limiters flatten extrema


def test_darcy_at_the_published_size_matches_a_direct_solve(device):
    fields = pde.generate("darcy", 1, device=device)
    coefficient, solution = (fields[name][0].double().cpu().numpy() for name in ("coeff", "sol"))
    system = references.darcy_system(coefficient)
    expected = spsolve(system, np.ones(419**2), permc_spec="MMD_AT_PLUS_A").reshape(419, 419)
    assert relative_error(solution, np.pad(expected, 1)) < 5e-6
    assert set(np.unique(coefficient)) == {3, 12}


def test_binary_darcy_matches_a_direct_solve(monkeypatch):
    solved, solve = [], darcy.solve
    monkeypatch.setattr(darcy, "solve", lambda a, *f, **k: solved.append(a) or solve(a, *f, **k))
    fields = pde.generate("darcy-pt", 1, solver_resolution=32)
    coefficient = solved[0][0].double().numpy()
    expected = spsolve(references.darcy_system(coefficient), np.full(31**2, 51.0)).reshape(31, 31)
    assert relative_error(fields["y"][0], np.pad(expected, (1, 0))) < 5e-6
    assert np.array_equal(1 + 17 * fields["x"][0].numpy(), coefficient[:-1, :-1])


@pytest.mark.parametrize("transform", [scipy.fft.dstn, scipy.fft.dctn])
def test_the_gpu_form_of_the_transforms_agrees_with_scipy(transform, device):
    values = np.random.default_rng(0).standard_normal((2, 13, 13))
    result = trigonometric.transform_by_products(torch.tensor(values, device=device), transform)
    assert relative_error(result.cpu(), transform(values, type=1, axes=(1, 2))) < 1e-14


def test_darcy_with_other_constants_matches_a_direct_solve():
    constants = {"low_coefficient": 0.1, "high_coefficient": 10, "source": 7}
    fields = pde.generate("darcy", 1, solver_resolution=33, constants=constants)
    coefficient = fields["coeff"][0].double().numpy()
    expected = spsolve(references.darcy_system(coefficient), np.full(31**2, 7.0)).reshape(31, 31)
    assert relative_error(fields["sol"][0], np.pad(expected, 1)) < 1e-5
    np.testing.assert_allclose(np.unique(coefficient), [0.1, 10])


def test_binary_darcy_scales_with_its_source_over_its_coefficients():
    constants = {"low_coefficient": 2, "high_coefficient": 36, "source": 306}
    usual = pde.generate("darcy-pt", 1, solver_resolution=16)
    other = pde.generate("darcy-pt", 1, solver_resolution=16, constants=constants)
    torch.testing.assert_close(other["y"], 3 * usual["y"])


def test_burgers_with_another_viscosity_matches_a_spectral_solution():
    constants = {"viscosity": 0.05}
    u = pde.generate("burgers", 1, solver_resolution=129, n_frames=11, constants=constants)
    first, last = u["tensor"][0, [5, 10]].double().numpy()

    def rate(u):
        return references.derivative(0.05 * references.derivative(u, 0) - u**2 / 2, 0)

    assert relative_error(last, references.integrate(rate, first, 0.05)) < 1e-3


def test_burgers_shock_at_the_published_viscosity_matches_cole_hopf():
    assert references.burgers_error(1024, burgers.VISCOSITY) < 3e-3  # the shock is one cell wide


def test_burgers_keeps_its_mean_and_its_range():
    u = pde.generate("burgers", 32, solver_resolution=256, n_frames=30)["tensor"]
    assert u.mean(-1).diff().abs().max() < 1e-6
    assert u.amax(-1).diff().max() < 1e-6 and u.amin(-1).diff().min() > -1e-6


@pytest.mark.parametrize(
    ("constants", "n_frames", "tolerance"),
    [({}, 6, 2e-6), ({"diffusivity": 0.05, "reaction_rate": 10}, 41, 1e-5)],
)
def test_reaction_diffusion_frames_match_an_unsplit_integration(constants, n_frames, tolerance):
    options = {"solver_resolution": 33, "n_frames": n_frames, "constants": constants}
    u = pde.generate("reaction-diffusion", 1, **options)["tensor"][0]
    diffusivity, growth = constants.get("diffusivity", 0.5), constants.get("reaction_rate", 1)

    def rate(u):
        curvature = references.derivative(references.derivative(u, 0), 0)
        return diffusivity * curvature + growth * u * (1 - u)

    expected = references.integrate(rate, u[0].double().numpy(), 0.01 * (n_frames - 1))
    assert relative_error(u[-1], expected) < tolerance


def test_a_front_that_the_cells_cannot_hold_is_an_error():
    constants = {"diffusivity": 1e-5, "reaction_rate": 50}
    with pytest.raises(FloatingPointError, match="solver_resolution"):
        pde.generate("reaction-diffusion", 32, solver_resolution=32, constants=constants)


@pytest.mark.parametrize(
    ("constants", "tolerance"),
    [
        ({}, 1e-5),
        ({"viscosity": 0.2}, 1e-5),
        ({"viscosity": 0.01, "forcing": 3}, 5e-5),  # 900 steps, each rounded to single precision
    ],
)
def test_navier_stokes_frames_match_the_equation_as_written(constants, tolerance):
    fields = pde.generate("navier-stokes", 1, solver_resolution=24, n_frames=3, constants=constants)
    initial = np.fft.rfft2(fields["a"][0].double().numpy())
    rate = references.vorticity_rate(24, **constants)
    expected = np.fft.irfft2(references.integrate(rate, initial, 3.0))
    assert relative_error(fields["u"][0, ..., -1], expected) < tolerance


def test_forced_shear_flow_follows_its_closed_form():
    flow = navier_stokes.Flow(16, viscosity=0.01, dtype=torch.float64)
    state = stepping.advance(flow.step, torch.zeros(1, 11, 11, dtype=torch.complex128), 2.0)
    phase, decay = 2 * np.pi * np.mgrid[:16, :16].sum(0) / 16, 0.01 * 8 * np.pi**2
    expected = 0.1 * (np.sin(phase) + np.cos(phase)) * -np.expm1(-2 * decay) / decay
    assert relative_error(flow.vorticity(state)[0], expected) < 1e-7


def test_ideal_flow_keeps_its_energy_and_enstrophy():
    flow = navier_stokes.Flow(30, viscosity=0, forcing=0)
    before = flow.random_state(Batch(0, range(2), 30, 30, 1, torch.device("cpu")))
    after = stepping.advance(flow.step, before, 10.0)
    assert relative_error(after, before.numpy()) > 0.3
    for weight in (1, 1 / flow.wave_squared.clamp(min=1)):
        total_before, total_after = ((w.abs() ** 2 * weight).sum((1, 2)) for w in (before, after))
        torch.testing.assert_close(total_after, total_before, rtol=1e-4, atol=0)


@pytest.mark.parametrize(("problem", "n_cells"), [("cfd-1d", 64), ("cfd-2d", 16)])
@pytest.mark.parametrize("constants", [{}, {"gamma": 1.4, "viscosity": 0.1}], ids=str)
def test_gas_keeps_mass_momentum_and_energy_and_gains_entropy(problem, n_cells, constants):
    fields = pde.generate(problem, 8, solver_resolution=n_cells, n_frames=5, constants=constants)
    gamma = constants.get("gamma", 5 / 3)
    density, pressure, *velocity = (values.double().flatten(2) for values in fields.values())
    energy = pressure / (gamma - 1) + density * sum(v**2 for v in velocity) / 2
    for conserved in (density, energy, *(density * v for v in velocity)):
        assert (
            conserved.mean(-1).diff().abs() < 1e-5 * conserved.abs().amax((1, 2))[:, None]
        ).all()
    assert ((density * (pressure / density**gamma).log()).mean(-1).diff() > 0).all()


def test_a_sound_wave_has_the_speed_that_gamma_gives():
    x, gamma, size = finite_volume.cell_centers(128), 1.2, 1e-4

    def wave(time):
        change = size * np.sin(2 * np.pi * (x - np.sqrt(gamma) * time))
        return torch.tensor(np.stack([1 + change, 1 + gamma * change, np.sqrt(gamma) * change]))

    step = partial(compressible.step, width=1.0, viscosity=0.0, gamma=gamma)
    state = stepping.advance(step, compressible.to_conserved(wave(0)[None], gamma), 0.5)
    assert (compressible.to_primitive(state, gamma)[0] - wave(0.5)).abs().max() < size / 50


@pytest.mark.parametrize("drift", [0.0, 4.0, -4.0])
def test_shock_has_the_rankine_hugoniot_speed_and_strength(drift):
    """Two streams of speed 1 collide, and rest between two shocks; `drift` makes it supersonic."""
    x, time = finite_volume.cell_centers(400), 0.1
    initial = np.stack([1 + 0 * x, 1 + 0 * x, drift + np.sign(0.5 - x)])
    result = np.roll(references.advance_gas(initial, time, 0.0), round(-drift * time * 400), -1)
    inflow = 2 / 3 + np.sqrt(4 / 9 + 5 / 3)  # relative to the shock
    density, pressure, velocity = result[:, 170:190].mean(-1)
    expected = [inflow / (inflow - 1), 1 + inflow, 0]
    np.testing.assert_allclose([density, pressure, velocity - drift], expected, atol=0.02)
    assert np.sum(result[1] > 1 + inflow / 2) == pytest.approx(800 * time * (inflow - 1), abs=2)


def test_pipe_flow_follows_the_walls_with_unit_flux():
    fields = pde.generate("curved-pipe", 16)
    x, y, flow = (fields[name].double().numpy() for name in "XYQ")
    np.testing.assert_allclose(np.trapezoid(flow[:, 0], y, axis=2), 1, atol=1e-3)
    slope = (np.gradient(y, axis=1) / np.gradient(x, axis=1))[:, 1:-1, ::128]
    assert relative_error((flow[:, 1] / flow[:, 0])[:, 1:-1, ::128], slope) < 0.01
    np.testing.assert_allclose(flow[:, 2] + (flow[:, :2] ** 2).sum(1) / 2, 0.5, atol=1e-5)


def test_a_solution_that_blows_up_is_an_error_not_a_hang():
    negative_pressure = compressible.to_conserved(torch.tensor([1.0, -1, 0]).expand(1, 8, 3).mT)
    with pytest.raises(FloatingPointError, match="blew up"):
        stepping.advance(partial(compressible.step, width=1.0), negative_pressure, 1.0)
