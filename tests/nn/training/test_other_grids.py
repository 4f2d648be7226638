"""Stretched grids, targets on another grid or at sensors, and output anywhere."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose

import nn
from nn.data import from_arrays, open_dataset
from nn.model import axes
from support.labelled import poisson, sines, trained


def even(size):
    return np.linspace(0, 1, size)


def chebyshev(size):
    return (1 - np.cos(np.pi * even(size))) / 2


def solver(data):
    return trained(open_dataset(data, inputs="f", targets="u"), 60, validation_fraction=0)


def error(prediction, truth):
    return np.std(np.asarray(prediction) - truth) / np.std(truth)


@pytest.fixture(scope="module")
def stretched():
    return solver(poisson(32, chebyshev(17)))


@pytest.mark.parametrize("x", [chebyshev(17), even(24), even(40) ** 2, chebyshev(33)[::-1]])
def test_a_model_trained_on_a_stretched_grid_serves_any_other(stretched, x):
    assert nn.evaluate(stretched, poisson(8, x, seed=1)).by_variable < 0.1


@torch.no_grad()
def test_output_on_a_finer_grid_or_at_points_is_the_solution_there(stretched):
    f = torch.tensor(sines(8, chebyshev(17), seed=1)[:, None], dtype=torch.float32)
    points = torch.rand(8, 30, 1, generator=torch.Generator().manual_seed(0))
    assert error(stretched(f, points=points)[:, 0], sines(8, points[..., 0].numpy(), 1, 2)) < 0.1
    fine = stretched(f, output_shape=(33,))
    torch.testing.assert_close(fine[..., ::2], stretched(f), atol=1e-4, rtol=0)
    labelled = nn.predict(stretched, poisson(8, chebyshev(17), seed=1), grid_shape=33)
    assert_allclose(labelled.u, fine[:, 0], atol=1e-4)
    assert error(labelled.u, sines(8, labelled.x.values, 1, 2)) < 0.1


@pytest.mark.parametrize("grid", ["left", "nodes", "centers"])
@torch.no_grad()
def test_the_points_of_a_grid_give_the_output_on_that_grid(grid):
    model, x = (
        nn.SAFDNO((3, 3), 1, 2, 4, 1, grid=grid, periodic=(True, False)),
        torch.rand(2, 1, 8, 6),
    )
    lines = {
        "left": lambda n: torch.arange(n) / n,
        "nodes": lambda n: torch.linspace(0, 1, n),
        "centers": lambda n: (torch.arange(n) + 0.5) / n,
    }[grid]
    points = torch.cartesian_prod(lines(5), lines(11))[None]
    torch.testing.assert_close(model(x, points=points), model(x, output_shape=(5, 11)).flatten(2))
    with pytest.raises(ValueError, match=r"must lie in \[0, 1\]"):
        model(x, points=3 * points)


@pytest.mark.parametrize("size", [48, 49])
def test_a_long_stretched_axis_gets_the_basis_that_a_short_one_would(size, monkeypatch):
    torch.manual_seed(0)
    model, x = nn.SAFDNO((24,), 1, 1, 4, 1, periodic=True).double(), torch.randn(2, 1, size)
    model.poles[0].points.data.normal_(std=3)
    coordinates = [chebyshev(size + 1)[:-1]]
    dense = model(x, coordinates=coordinates)
    monkeypatch.setattr(axes, "_MOST_DENSE_POINTS", 0)
    torch.testing.assert_close(model(x, coordinates=coordinates), dense, rtol=0, atol=1e-5)


def test_targets_may_lie_on_another_grid():
    model = solver(poisson(32, even(12), x_out=chebyshev(25)[::-1]))
    test = poisson(8, even(12), seed=1, x_out=chebyshev(25)[::-1])
    prediction = nn.predict(model, test[["f"]])
    assert_allclose(prediction.x_out, test.x_out)
    assert error(prediction.u, test.u.values) < 0.1


@pytest.mark.parametrize(
    ("x", "y", "grid"),
    [((2, 8, 8), (1, 16, 16), (16, 16)), ((9, 9), (17, 17, 3), (17, 17)), ((1, 16), (2, 8), (8,))],
)
def test_plain_arrays_may_differ_in_their_resolution(x, y, grid):
    assert from_arrays(np.ones((5, *x)), np.ones((5, *y))).output_shape == grid


def test_each_sample_may_have_its_own_sensors():
    points = np.random.default_rng(0).uniform(size=(32, 20, 1))
    f, u = sines(32, even(12)), sines(32, points[..., 0], power=2)
    data = from_arrays(f, {"u": u}, points=points, grid="nodes")
    model = trained(data, 60, validation_fraction=0)
    assert_allclose(nn.predict(model, data).points, points[..., 0], rtol=1e-6)
    assert error(nn.predict(model, f, grid_shape=30).u, sines(32, even(30), power=2)) < 0.15


def test_stations_are_found_by_their_coordinates_and_stand_for_the_whole_grid():
    def stations(n_samples, places, seed=0):
        data = poisson(n_samples, even(12), seed).assign_coords(x=5 * even(12))
        u = xr.Variable(("sample", "station"), sines(n_samples, places, seed, power=2))
        return data.assign(u=u).assign_coords(station_x=("station", 5 * places))

    model = solver(stations(32, np.random.default_rng(0).uniform(size=30)))
    others = stations(8, np.array([0.7, 0.2, 0.45]), seed=1)
    assert error(nn.predict(model, others.drop_vars("u")).u, others.u.values) < 0.15
    on_grid = poisson(8, even(12), seed=1).assign_coords(x=5 * even(12))
    assert nn.evaluate(model, on_grid).by_variable < 0.15
    with pytest.raises(ValueError, match="the points lie from"):
        solver(stations(8, np.array([0.5, 1.2])))


def stations():
    random = np.random.default_rng(0)
    fields = {"f": (("run", "lat", "lon"), random.normal(size=(8, 6, 7)))}
    fields["u"] = (("run", "station"), random.normal(size=(8, 5)) + 3 * np.arange(5))
    places = {f"station_{name}": ("station", random.uniform(size=5)) for name in ("lat", "lon")}
    return xr.Dataset(fields | places, {"lat": np.linspace(0, 1, 6), "lon": np.linspace(0, 1, 7)})


def test_positions_go_with_the_axes_that_they_are_named_after():
    data = stations()
    opened = open_dataset(data, inputs="f", targets="u", points=["station_lat", "station_lon"])
    [batch] = opened.load([[0]])
    np.testing.assert_allclose(batch.points[0].T, [data.station_lon, data.station_lat], rtol=1e-6)


def test_what_is_known_of_one_sensor_is_not_applied_to_another():
    data, points = stations(), ["station_lon", "station_lat"]
    data["u"][:, 0] = np.nan
    model = trained(open_dataset(data, inputs="f", targets="u", points=points))
    reordered = stations().isel(station=slice(None, None, -1))
    assert nn.predict(model, data).u[:, 0].isnull().all()
    assert nn.predict(model, reordered).u[:, -1].notnull().all()
    assert nn.predict(model, reordered).u[:, 0].notnull().all()
    assert nn.evaluate(model, reordered).trivial["mean field"] < 0.3
