"""A forecast has its coordinates, times and units, in xarray and in NetCDF."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import nn
from nn.data import open_dataset
from support.labelled import globe, trained, with_land
from support.small_problems import refusal, smoothing, succeed, waves


@pytest.fixture(scope="module")
def models():
    data = open_dataset(with_land(globe()), targets=["u", "T"])
    return [trained(data, options={"seed": seed}) for seed in range(3)]


def test_a_lone_state_goes_on_from_its_own_time(models):
    start = with_land(globe(seed=1)).isel(member=2, time=3)
    forecast = nn.predict(models[0], start, frames_out=6)
    assert_array_equal(forecast.time, xr.date_range("2000-01-02", periods=6, freq="6h"))
    assert forecast["T"].dims == ("time", "lat", "lon")
    assert forecast["T"].attrs == {"units": "K"}
    assert forecast.lat.variable.identical(start.lat.variable)
    x = torch.tensor(start.to_dataarray().values).mT[None]
    with torch.no_grad():
        expected = nn.rollout(models[0], x, models[0].data_record.task, n_steps=6)
    assert_allclose(forecast.u, expected[0, :, 0].mT, atol=1e-4)


def test_the_command_writes_the_mean_and_the_spread_of_several_runs(models, tmp_path):
    start = with_land(globe(2, seed=1)).isel(lat=slice(None, None, -1))
    start.to_netcdf(tmp_path / "start.nc")
    paths = [tmp_path / f"{number}.safetensors" for number in range(3)]
    for model, path in zip(models, paths, strict=True):
        nn.save(model, path)
    succeed("predict", *paths, tmp_path / "start.nc", "--out", tmp_path / "forecast.nc")
    written = xr.load_dataset(tmp_path / "forecast.nc")
    members = xr.concat([nn.predict(model, start) for model in models], "model")
    xr.testing.assert_allclose(written.u, members.u.mean("model"), atol=1e-5)
    xr.testing.assert_allclose(
        written.u_spread, members.u.std("model", ddof=1, skipna=False), atol=1e-5
    )
    assert_array_equal(written.lat, start.lat)
    assert written.T_spread.attrs["units"] == "K"


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_months_go_on_by_the_calendar(calendar):
    months = xr.date_range("2001-01-01", periods=16, freq="MS", calendar=calendar)
    data = globe().assign_coords(time=months[:5])
    forecast = nn.predict(
        trained(open_dataset(data, targets="u")), data.isel(time=4), frames_out=11
    )
    assert_array_equal(forecast.time, months[5:])


@pytest.mark.parametrize("days", [28, 30, 365])
def test_a_fixed_number_of_days_is_not_taken_for_a_month_or_a_year(days):
    dates = xr.date_range("2001-01-01", periods=12, freq=f"{days}D")
    data = globe().assign_coords(time=dates[:5])
    forecast = nn.predict(trained(open_dataset(data, targets="u")), data.isel(time=4), frames_out=7)
    assert_array_equal(forecast.time, dates[5:])


@pytest.mark.parametrize("units", ["months since 1960-01-01", "days since the start"])
def test_times_that_are_no_dates_stay_numbers(units):
    data = globe().assign_coords(time=("time", 30.4 * np.arange(5), {"units": units}))
    forecast = nn.predict(trained(open_dataset(data, targets="u")), data.isel(time=4))
    assert_allclose(forecast.time, 30.4 * np.arange(5, 9))
    assert forecast.time.attrs["units"] == units


def test_starts_at_different_times_get_a_lead_and_a_valid_time(models):
    data = with_land(globe(1, 8))
    forecast = nn.predict(models[0], [data.isel(time=[0]), data.isel(time=[3])], frames_out=2)
    assert_array_equal(forecast.valid_time, data.time.values[[[1, 2], [4, 5]]])


@pytest.mark.parametrize("labels", [["a", "b"], [0.5, 7], xr.date_range("1990", periods=2)])
def test_a_forecast_lines_up_with_the_samples_and_components_of_its_truth(labels):
    truth = xr.concat([globe(2).u, -globe(2).u], "component").assign_coords(member=labels)
    forecast = nn.predict(trained(open_dataset(truth)), truth)
    assert (forecast.u - truth).shape == (2, 2, 4, 6, 8)


def test_a_target_named_y_is_not_taken_for_the_axis():
    x, y = smoothing(4)
    model = trained((x, y))
    with torch.no_grad():
        expected = model(torch.tensor(x[:, None]))[:, 0]
    for inputs in (x, xr.DataArray(x, {"x": np.arange(8)}, ["sample", "x", "y"], "f")):
        assert_allclose(nn.predict(model, inputs).data_vars["y"], expected, rtol=1e-5)


def test_a_name_that_the_format_cannot_hold_is_refused(tmp_path, capsys):
    nn.save(trained(open_dataset(globe().u.rename("wind speed"))), tmp_path / "m.safetensors")
    line = refusal(
        capsys, "predict", tmp_path / "m.safetensors", "a.nc", "--out", tmp_path / "p.mat"
    )
    assert "'wind speed'" in line


def test_runs_for_other_variables_are_not_averaged():
    runs = [trained(open_dataset(globe(), targets=name)) for name in ("u", "T")]
    with pytest.raises(ValueError, match=r"cannot be averaged.*\(u\).*\(T\)"):
        nn.predict(runs, globe())


@pytest.mark.parametrize("entries", [[850.0, 500.0], ["east", "north"]])
def test_a_forecast_keeps_the_labels_of_its_channels(entries, tmp_path):
    data = xr.concat([globe(2).u, -globe(2).u], "inHPa").assign_coords(inHPa=entries)
    nn.save(trained(open_dataset(data)), tmp_path / "m.safetensors")
    nn.experiments.write_predictions(tmp_path / "m.safetensors", data, tmp_path / "p.nc")
    assert_array_equal(xr.load_dataset(tmp_path / "p.nc").inHPa, entries)
    with pytest.raises(ValueError, match="coordinate 'inHPa' is"):
        nn.predict(tmp_path / "m.safetensors", data.isel(inHPa=[1, 0]))


def test_a_forecast_far_outside_the_training_data_is_pointed_out():
    u = waves()
    model = nn.Normalized(torch.nn.Conv1d(1, 1, 1, bias=False), 1, 1)
    nn.train(model, nn.data.from_arrays(None, {"u:sample,time,x": u}), steps=1)
    model.module.weight.data.fill_(2)  # doubles the field at each step
    start = xr.Dataset({"u": (("sample", "time", "x"), u[:, :1])})
    nn.predict(model, start, frames_out=2)
    with pytest.warns(UserWarning, match="The input 'u' lies far outside"):
        nn.predict(model, start + 273, frames_out=1)
    with pytest.warns(UserWarning, match="last step, the forecast of 'u' lies far"):
        nn.predict(model, start, frames_out=8)


def test_the_state_of_a_run_is_not_taken_for_a_model(tmp_path):
    nn.train(nn.SAFDNO((2, 2), 1, 1, 4, 1), smoothing(), steps=1, out=tmp_path)
    with pytest.raises(ValueError, match="load its folder"):
        nn.load(tmp_path / "last.safetensors")
