"""The solvers against exact solutions, independent methods and conservation laws."""

from functools import partial

import numpy as np
import pytest
import scipy.fft
import torch
from scipy.sparse.linalg import spsolve

from benchmarks import generator_references as references
from benchmarks.generator_references import relative_error
from nn import pde
from nn.pde import burgers, compressible, darcy, navier_stokes, profiles, stepping, trigonometric
from nn.pde.batch import Batch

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


def test_burgers_shock_at_the_published_viscosity_matches_cole_hopf():
    assert references.burgers_error(1024, burgers.VISCOSITY) < 3e-3  # the shock is one cell wide


def test_burgers_keeps_its_mean_and_its_range():
    u = pde.generate("burgers", 32, solver_resolution=256, n_frames=30)["tensor"]
    assert u.mean(-1).diff().abs().max() < 1e-6
    assert u.amax(-1).diff().max() < 1e-6 and u.amin(-1).diff().min() > -1e-6


def test_reaction_diffusion_frames_match_an_unsplit_integration():
    u = pde.generate("reaction-diffusion", 1, solver_resolution=33, n_frames=6)["tensor"][0]

    def rate(u):
        return references.derivative(references.derivative(u, 0), 0) / 2 + u * (1 - u)

    assert relative_error(u[5], references.integrate(rate, u[0].double().numpy(), 0.05)) < 2e-6


def test_navier_stokes_frames_match_the_equation_as_written():
    fields = pde.generate("navier-stokes", 1, solver_resolution=24, n_frames=3)
    initial = np.fft.rfft2(fields["a"][0].double().numpy())
    expected = np.fft.irfft2(references.integrate(references.vorticity_rate(24), initial, 3.0))
    assert relative_error(fields["u"][0, ..., -1], expected) < 1e-5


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
def test_gas_keeps_mass_momentum_and_energy_and_gains_entropy(problem, n_cells):
    fields = pde.generate(problem, 8, solver_resolution=n_cells, n_frames=5)
    density, pressure, *velocity = (values.double().flatten(2) for values in fields.values())
    energy = 1.5 * pressure + density * sum(v**2 for v in velocity) / 2
    for conserved in (density, energy, *(density * v for v in velocity)):
        assert (
            conserved.mean(-1).diff().abs() < 1e-5 * conserved.abs().amax((1, 2))[:, None]
        ).all()
    assert ((density * (pressure / density ** (5 / 3)).log()).mean(-1).diff() > 0).all()


@pytest.mark.parametrize("drift", [0.0, 4.0, -4.0])
def test_shock_has_the_rankine_hugoniot_speed_and_strength(drift):
    """Two streams of speed 1 collide, and rest between two shocks; `drift` makes it supersonic."""
    x, time = profiles.cell_centers(400), 0.1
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
