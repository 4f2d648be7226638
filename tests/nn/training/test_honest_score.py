"""Each variable's error, the trivial predictions and the drifts, against their formulas."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose

import nn
from nn.data import DataRecord, open_dataset
from support.labelled import globe, with_land
from support.small_problems import TINY, read_json, succeed


class Scaling(torch.nn.Module):
    def __init__(self, *factors):
        super().__init__()
        self.factors = torch.tensor(factors).view(-1, 1, 1)

    def forward(self, x):
        return self.factors * x


def test_the_figures_are_those_of_their_formulas():
    training, test = with_land(globe()), with_land(globe(seed=1))
    model = Scaling(0.9, 1.01)
    model.data_record = DataRecord.of(open_dataset(training, targets=["u", "T"]))
    errors = nn.evaluate(model, test)
    start, truth = test.isel(time=0, drop=True), test.isel(time=slice(1, None))
    steps = xr.DataArray(np.arange(1, 5), dims="time")
    prediction = start * xr.Dataset({"u": 0.9**steps, "T": 1.01**steps})
    mean_field = training.isel(time=slice(1, None)).mean(["member", "time"])

    def check(actual, expected):
        assert_allclose(actual, expected.to_dataarray().T, rtol=1e-3, atol=1e-5)

    def scaled(guess):
        return ((guess - truth) ** 2).mean() ** 0.5 / test.std()

    def energy(fields):
        return ((fields - test.mean()) ** 2).mean(["member", "lat", "lon"])

    check(errors.by_variable, scaled(prediction))
    check(errors.trivial["last frame"], scaled(start))
    check(errors.trivial["mean field"], scaled(mean_field))
    check(errors.mean_drift, (prediction - truth).mean(["member", "lat", "lon"]) / test.std())
    check(errors.energy_drift, energy(prediction) / energy(truth) - 1)


def test_a_tiny_relative_error_does_not_hide_a_model_that_learned_nothing():
    errors = nn.evaluate(Scaling(1.0, 1.0), open_dataset(globe(), targets=["u", "T"]))
    assert errors.relative_l2 < 0.03
    assert errors.not_learned == ["u", "T"]
    assert "For u, T, the model is no better" in str(errors)


def test_a_model_that_is_right_gets_no_warning():
    x = np.random.default_rng(0).normal(size=(6, 1, 8, 8))
    assert nn.evaluate(Scaling(2.0), (x, 2.1 * x)).verdict() == ""


@pytest.mark.parametrize(("suffix", "mark"), [("pdf", b"%PDF"), ("svg", b"<svg")])
def test_the_command_prints_records_and_draws_the_verdict(suffix, mark, tmp_path, capsys):
    data = with_land(globe()).isel(time=[0, 1])
    if suffix == "svg":  # a curved mesh
        mesh = {"east": data.lon + data.lat, "north": data.lat + 0 * data.lon}
        data = data.assign_coords(mesh).drop_vars(["lat", "lon"])
    data.to_netcdf(tmp_path / "a.nc")
    flags = ["--targets", "T", *TINY, "--steps", 1, "--plot-format", suffix]
    succeed("train", tmp_path / "a.nc", *flags, "--out", tmp_path / "run")
    assert "Warning: For T, the model is no better" in capsys.readouterr().out
    assert read_json(tmp_path / "run/metrics.json")["validation_details"]["not_learned"] == ["T"]
    picture = (tmp_path / "run" / f"predictions.{suffix}").read_bytes()
    assert mark in picture[:300]
    assert suffix == "pdf" or b"north" in picture
