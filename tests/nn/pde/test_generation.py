"""Generating in memory: the distributions, the seeding and the refusals."""

import numpy as np
import pytest
import torch

from nn import pde
from nn.pde import darcy, generation, stepping
from nn.pde.batch import Batch
from support.generated import SMALL


def assert_same_samples(actual, expected, rows=slice(None)):
    assert list(actual) == list(expected)
    for name, values in expected.items():
        rounding = 2e-5 * float(values.float().abs().max())
        torch.testing.assert_close(actual[name].cpu(), values[rows], rtol=0, atol=rounding)


@pytest.mark.parametrize("problem", pde.PROBLEMS)
def test_a_sample_depends_on_its_seed_and_index_alone(problem, device):
    options = SMALL[problem]
    whole = pde.generate(problem, 5, seed=3, **options)
    part = pde.generate(problem, 3, seed=3, start=2, batch_size=2, device=device, **options)
    assert all(values.device.type == device for values in part.values())
    assert_same_samples(part, whole, slice(2, None))
    ours, others = (list(f.values())[-1] for f in (whole, pde.generate(problem, 5, **options)))
    assert len(torch.cat([ours, others]).unique(dim=0)) == 10


@pytest.mark.parametrize("problem", pde.PROBLEMS)
def test_global_torch_settings_change_nothing(problem):
    expected, state = pde.generate(problem, 2, **SMALL[problem]), torch.get_rng_state()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            assert_same_samples(pde.generate(problem, 2, **SMALL[problem]), expected)
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("problem", ["burgers", "cfd-1d"])
def test_a_long_job_compiles_one_graph_for_all_batch_sizes(problem, monkeypatch):
    graphs, compile = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    expected = pde.generate(problem, 6, **SMALL[problem])
    monkeypatch.setattr(torch, "compile", lambda f, **k: compile(f, backend=backend, **k))
    monkeypatch.setattr(generation, "_is_worth_compiling", lambda *_: True)
    stepping.compiled.cache_clear()
    try:
        assert_same_samples(pde.generate(problem, 6, batch_size=5, **SMALL[problem]), expected)
    finally:
        stepping.compiled.cache_clear()
    assert len(graphs) == 1


def test_darcy_has_the_published_statistics():
    field = darcy.gaussian_field(
        Batch(0, range(400), 33, 33, 1, torch.device("cpu")), 33, decay=2, scale=3
    )
    assert field.std() == pytest.approx(0.29, rel=0.05)
    solution = pde.generate("darcy", 100, solver_resolution=85)["sol"]
    assert solution.mean() == pytest.approx(5.5e-3, rel=0.05)
    assert solution.std() == pytest.approx(3.8e-3, rel=0.05)


def test_binary_darcy_has_the_statistics_of_neuraloperators_files():
    fields = pde.generate("darcy-pt", 100, resolution=16)
    assert fields["x"].dtype == torch.bool
    assert fields["x"].float().mean() == pytest.approx(0.5, abs=0.02)
    assert (fields["y"].mean(), fields["y"].std()) == pytest.approx((0.39, 0.34), rel=0.05)


def test_initial_states_have_the_published_spread():
    vorticity = pde.generate("navier-stokes", 300, solver_resolution=24, n_frames=1)["a"]
    assert vorticity.std() == pytest.approx(0.262, rel=0.04)
    assert pde.generate("burgers", 1000, n_frames=1)["tensor"].std() == pytest.approx(
        0.78, rel=0.05
    )
    u = pde.generate("reaction-diffusion", 20, n_frames=1)["tensor"]
    assert (u.amin(-1) == 0).all() and (u.amax(-1) == 1).all()


def test_gas_starts_in_the_published_ranges():
    line = pde.generate("cfd-1d", 200, solver_resolution=64, n_frames=1)
    for values, least in ((line["density"], 1), (line["pressure"], 10)):
        for size in (values.amin(-1), values.amax(-1) - values.amin(-1)):
            assert 0.999 * least < size.min() < 1.1 * least and 9 * least < size.max() < 10 * least
    density, pressure, *velocity = pde.generate(
        "cfd-2d", 60, solver_resolution=32, n_frames=1
    ).values()
    sound = (5 / 3 * pressure.mean((1, 2, 3)) / density.mean((1, 2, 3))).sqrt()
    mach = torch.hypot(*velocity).mean((1, 2, 3)) / sound
    is_unwindowed = (mach - 0.1).abs() < 1e-4
    assert 20 <= is_unwindowed.sum() <= 40 and (mach[~is_unwindowed] < 0.04).all()


@pytest.mark.parametrize(
    ("problem", "field", "coarse", "fine", "options"),
    [
        ("burgers", "tensor", 256, 512, {"resolution": 64, "n_frames": 5}),
        ("darcy", "sol", 65, 129, {"resolution": 33}),
        ("navier-stokes", "u", 64, 96, {"resolution": 32, "n_frames": 1}),
    ],
)
def test_a_finer_solver_refines_the_same_sample(problem, field, coarse, fine, options):
    first, second = (
        pde.generate(problem, 2, solver_resolution=n, **options)[field] for n in (coarse, fine)
    )
    assert 0 < (first - second).norm() / second.norm() < 0.03


def test_stored_grids_are_parts_of_the_solvers():
    def both(problem, field, coarse, fine, **options):
        runs = (
            pde.generate(problem, 2, resolution=n, solver_resolution=fine, **options)
            for n in (coarse, fine)
        )
        return (fields[field] for fields in runs)

    for problem, field, sizes in [
        ("darcy", "sol", (5, 17)),
        ("darcy-pt", "y", (4, 16)),
        ("navier-stokes", "u", (4, 16)),
    ]:
        coarse, fine = both(problem, field, *sizes)
        assert torch.equal(coarse, fine[:, ::4, ::4])
    coarse, fine = both("cfd-2d", "density", 8, 16, n_frames=2)
    torch.testing.assert_close(coarse, torch.nn.functional.avg_pool2d(fine, 2))


@pytest.mark.parametrize("problem", pde.PROBLEMS)
def test_every_listed_constant_has_its_default_and_an_effect(problem):
    def last_field(constants):
        return list(pde.generate(problem, 2, constants=constants, **SMALL[problem]).values())[-1]

    usual, listed = last_field(None), pde.PROBLEMS[problem].constants
    assert torch.equal(last_field(listed), usual)
    for name, value in listed.items():
        assert not torch.equal(last_field({name: 2 * value}), usual), name


def test_the_gas_starts_at_the_mach_number_that_is_asked_for():
    constants = {"mach_number": 0.8, "gamma": 1.4}
    fields = pde.generate("cfd-2d", 8, solver_resolution=32, n_frames=1, constants=constants)
    density, pressure, *velocity = fields.values()
    sound = (1.4 * pressure.mean((1, 2, 3)) / density.mean((1, 2, 3))).sqrt()
    mach = torch.hypot(*velocity).mean((1, 2, 3)) / sound
    assert mach.max() == pytest.approx(0.8, rel=1e-3)  # a window slows the other samples


def test_progress_counts_samples():
    calls = []
    pde.generate(
        "darcy", np.int64(5), batch_size=2, progress=lambda *c: calls.append(c), **SMALL["darcy"]
    )
    assert calls == [(2, 5), (4, 5), (5, 5)]


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ("airfoil", {}, "choose one of darcy"),
        ("darcy", {"n_samples": 0}, "n_samples"),
        ("darcy", {"n_samples": 2.5}, "whole number"),
        ("darcy", {"seed": -1}, "seed"),
        ("darcy", {"start": -1}, "start"),
        ("darcy", {"batch_size": 0}, "batch_size"),
        ("darcy", {"n_frames": 3}, "steady"),
        ("darcy", {"resolution": 10**6}, "from 2 to 4,097"),
        ("darcy", {"resolution": 32, "solver_resolution": 64}, "of 94 would fit"),
        ("darcy", {"device": "gpu"}, "device 'gpu'"),
        ("darcy", {"device": "meta"}, "device 'meta'"),
        ("darcy", {"device": "cuda:99"}, "device 'cuda:99'"),
        ("burgers", {"resolution": 128, "solver_resolution": 64}, "of 128 would fit"),
        ("burgers", {"n_frames": 0}, "n_frames"),
        ("burgers", {"constants": {"nu": 0.1}}, "names 'nu', but burgers has viscosity"),
        ("burgers", {"constants": {"viscosity": -1}}, "viscosity must be a number from 0 up"),
        ("burgers", {"constants": {"viscosity": "0.1"}}, "viscosity must be a number"),
        ("burgers", {"constants": {"viscosity": np.nan}}, "viscosity must be a number"),
        ("cfd-1d", {"constants": {"gamma": 1}}, "gamma, must be above 1"),
        ("darcy", {"constants": {"low_coefficient": 12}}, "below the high one"),
        ("curved-pipe", {"constants": {"viscosity": 1}}, "curved-pipe has none"),
        ("cfd-2d", {"resolution": 4096}, "One sample would hold"),
        ("curved-pipe", {"solver_resolution": 64}, "solved exactly"),
    ],
)
def test_a_bad_request_is_refused_by_name(problem, options, message):
    with pytest.raises(ValueError, match=message):
        pde.generate(problem, **{"n_samples": 1} | options)


def test_a_result_larger_than_memory_is_refused_before_any_work():
    with pytest.raises(MemoryError, match=r"pde\.write"):
        pde.generate("cfd-2d", 10**7)


def test_a_draw_that_would_have_negative_density_is_solved():
    fields = pde.generate(
        "cfd-2d", 1, seed=1, start=560, resolution=32, solver_resolution=32, n_frames=3
    )
    assert min(fields["density"].min(), fields["pressure"].min()) > 0


@pytest.mark.filterwarnings("ignore:Compiling failed")
@pytest.mark.parametrize("fails", ["at once", "later"])
def test_a_long_job_needs_no_working_compiler(fails, monkeypatch):
    class InductorError(RuntimeError):
        pass

    def broken(*arguments, **options):
        raise InductorError("the linker is broken")

    expected = pde.generate("burgers", 3, **SMALL["burgers"])
    monkeypatch.setenv("CXX", "/bin/false")
    monkeypatch.setitem(generation._WORTH_COMPILING, "cpu", 0)
    monkeypatch.setattr(torch, "compile", None if fails == "at once" else lambda *_, **__: broken)
    if fails == "later":
        monkeypatch.setattr(generation, "can_compile", lambda _: True)
    stepping.compiled.cache_clear()
    try:
        assert_same_samples(pde.generate("burgers", 3, **SMALL["burgers"]), expected)
    finally:
        stepping.compiled.cache_clear()
