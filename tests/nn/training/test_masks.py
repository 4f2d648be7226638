"""Missing points that stay in place: the model sees them, and nothing is scored there."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import nn
from nn.data import from_arrays, open_dataset
from nn.training import TrainingConfig
from nn.training.objective import Objective
from support.labelled import globe, trained, weights, with_land


def obstacles(n_samples, marker, size=10, seed=0):
    """A field round a disk that each sample has elsewhere, and an input that marks the disk."""
    x = (np.arange(size) + 0.5) / size
    center = np.random.default_rng(seed).uniform(0.3, 0.7, (2, n_samples, 1, 1))
    distance = np.hypot(x[:, None] - center[0], x - center[1]) - 0.2
    u = np.where(distance < 0, np.nan, np.exp(-distance))
    given = {"distance": distance, "solid": distance < 0, "fluid": distance >= 0, "nan": 0 * u}
    dims = ("sample", "x", "y")
    return xr.Dataset({"g": (dims, given[marker]), "u": (dims, u)}, {"x": x, "y": x})


@pytest.mark.parametrize("loss", ["scaled-l2", "scaled-h1", "l2", "h1"])
def test_land_stays_missing_and_the_sea_stays_finite(loss):
    data = with_land(globe())
    data["u"][3, :, 4, 5] = np.nan  # one variable of one run has an island too
    model = trained(open_dataset(data, targets=["u", "T"]), loss=loss)
    forecast = nn.predict(model, data)
    assert forecast.isnull().equals(data.isel(time=slice(1, None)).isnull())
    assert weights(model).isfinite().all()


def test_the_model_tells_land_from_a_sea_at_its_mean():
    data = open_dataset(with_land(globe()), targets="u")
    model, x = trained(data), data[0][0][None]
    filled = x.nan_to_num(model.normalization.in_mean.item())
    assert (model(x) - model(filled)).nan_to_num().abs().max() > 1e-4


@pytest.mark.parametrize("loss", ["scaled-l2", "l2"])
def test_the_loss_and_the_errors_are_those_of_the_points_that_are_there(loss):
    x, y = np.random.default_rng(0).normal(size=(2, 4, 1, 12))
    cut = from_arrays(x[..., 3:], y[..., 3:].copy())
    y[..., :3] = np.nan
    model, figures = torch.nn.Identity(), []
    for data in (cut, from_arrays(x, y)):
        [batch] = data.load([range(4)])
        errors = nn.evaluate(model, data)
        value = Objective(model, data, TrainingConfig(loss=loss))(*batch)
        figures.append([value, errors.relative_l2, *errors.by_variable, *errors.best_trivial])
    assert_allclose(*figures, rtol=1e-5)


@pytest.mark.parametrize("marker", ["distance", "solid", "fluid", "nan"])
def test_each_samples_obstacle_is_missing_from_its_prediction(marker):
    model = trained(open_dataset(obstacles(40, marker), inputs="g", targets="u"))
    test = obstacles(2, marker, seed=1)
    assert_array_equal(nn.predict(model, test[["g"]]).u.isnull(), test.u.isnull())
    assert np.isfinite(nn.evaluate(model, obstacles(2, marker, size=20)).relative_l2)


def test_a_mask_of_the_targets_alone_is_remembered():
    data = globe().isel(time=0, drop=True)
    data["T"] = with_land(data["T"])
    model = trained(open_dataset(data, inputs="u", targets="T"))
    turned = data.isel(lat=slice(None, None, -1))
    assert nn.predict(model, turned[["u"]])["T"].isnull().equals(turned["T"].isnull())


def test_a_value_that_goes_missing_on_the_way_is_no_mask():
    data = with_land(globe())
    data["u"][2, 3, 4, 5] = np.nan
    with pytest.raises(ValueError, match=r"sample 2, at index \[2, 3, 4, 5\]"):
        open_dataset(data, targets="u")
