"""A known forcing is fed in at each step of a rollout."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose

import nn
from nn.data import from_arrays, open_dataset
from support.labelled import trained


def forced(n_frames=9, seed=0):
    """Each frame is the one before plus its forcing."""
    forcing = np.random.default_rng(seed).normal(size=(6, n_frames, 8))
    dims = ("run", "time", "x")
    variables = {"u": (dims, forcing.cumsum(axis=1) - forcing), "F": (dims, forcing)}
    return xr.Dataset(variables, {"time": 0.5 * np.arange(n_frames)})


class Solver(torch.nn.Module):
    def __init__(self, frames_in=1):
        super().__init__()
        self.last = frames_in - 1

    def forward(self, x):
        return x[:, self.last : self.last + 2].sum(dim=1, keepdim=True)


@pytest.mark.parametrize("frames_in", [1, 3])
@pytest.mark.parametrize("n_forced", [9, 8], ids=["for each frame", "for each step"])
def test_the_true_solver_makes_no_error_in_any_window(frames_in, n_forced):
    arrays = forced()
    inputs, targets = {"F": arrays.F.values[:, :n_forced]}, {"u:sample,time,x": arrays.u.values}
    data = from_arrays(inputs, targets, frames_in=frames_in, frames_out=3, window_step=1)
    assert len(data) == 6 * (7 - frames_in)
    assert nn.evaluate(Solver(frames_in), data).by_sample.max() < 1e-6


def test_a_forecast_takes_the_forcing_from_the_time_of_its_start(tmp_path):
    model, data = Solver(), forced(12)
    model.data_record = nn.data.DataRecord.of(open_dataset(forced(), inputs="F", targets="u"))
    data.u.isel(time=4).to_netcdf(tmp_path / "start.nc")
    data.F.to_netcdf(tmp_path / "forcing.nc")
    forecast = nn.predict(model, tmp_path, frames_out=7)
    xr.testing.assert_allclose(forecast.u, data.u[:, 5:], atol=1e-5)
    with pytest.raises(ValueError, match="forcing 'F' has 8 frame"):
        nn.predict(model, tmp_path, frames_out=8)
    data.F[:, 6:].to_netcdf(tmp_path / "forcing.nc")
    with pytest.raises(ValueError, match="'F' starts at the time 3"):
        nn.predict(model, tmp_path)


def test_one_number_for_each_time_forces_all_the_runs():
    data = forced().assign(F=("time", np.arange(9.0)))
    [batch] = open_dataset(data, inputs="F", targets="u").load([[1]])
    assert_allclose(batch.forcing[0, :, :, 3], [[4, 5], [5, 6], [6, 7], [7, 8]])


def test_a_model_learns_the_response_to_its_forcing():
    model = trained(open_dataset(forced(seed=1), inputs="F", targets="u", frames_out=2), 30)
    errors = nn.evaluate(model, forced())
    assert errors.by_variable < 0.4 * errors.best_trivial


@pytest.mark.parametrize("gapped", ["u", "F"])
def test_a_frame_that_only_one_variable_lacks_is_refused(gapped):
    data = forced(12)
    apart = [data[[name]].drop_isel(time=5 if name == gapped else -1) for name in "uF"]
    with pytest.raises(ValueError, match="'F' has its frame 5 at the time"):
        open_dataset(apart, inputs="F", targets="u")


def test_a_forecast_refuses_a_forcing_with_a_gap():
    model, data = Solver(), forced(12)
    model.data_record = nn.data.DataRecord.of(open_dataset(forced(), inputs="F", targets="u"))
    given = [data[["u"]].isel(time=2), data[["F"]].drop_isel(time=7)]
    xr.testing.assert_allclose(nn.predict(model, given).u, data.u[:, 3:7], atol=1e-5)
    with pytest.raises(ValueError, match=r"frame 5 at the time 4, and 'u' at 3\.5"):
        nn.predict(model, given, frames_out=6)
