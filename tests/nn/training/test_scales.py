"""Units, offsets, the order of the storage and single samples do not decide what is learned."""

import numpy as np
import pytest
import torch
import xarray as xr

import nn
from nn.data import from_arrays, open_dataset
from support.labelled import built, globe, sines, trained, with_land

X = np.linspace(0, 1, 16)


def forecast(training, start):
    return nn.predict(trained(open_dataset(training, targets=["u", "T"]), steps=4), start)


@pytest.mark.parametrize("seed", range(6))
def test_the_same_physical_data_give_the_same_physical_predictions(seed):
    random = np.random.default_rng(seed)
    names = {"lat": "row", "lon": "column"} if seed % 2 else {}
    training, start = (with_land(globe(seed=n)).rename(names) for n in (0, 1))
    factors = xr.Dataset({name: 10 ** random.uniform(-9, 9) for name in training})
    offsets = xr.Dataset({name: random.normal() * 10 ** random.uniform(0, 8) for name in training})
    dims = list(training.u.dims)
    turned = {dim: slice(None, None, -1) for dim in dims[1:] if random.random() < 0.6}
    order = random.permutation(dims)

    def stored(data):
        return ((data + offsets) * factors).isel(turned).transpose(*order)

    expected = forecast(training, start)
    actual = forecast(stored(training), stored(start)) / factors - offsets
    errors = abs(actual - expected).max() / expected.std()  # xarray aligns them by coordinate
    assert (actual - expected).count() == expected.count()
    assert errors.to_dataarray().max() < 2e-3  # float32 holds 4096 spreads to 2e-4


def test_variables_of_any_size_and_offset_are_learned_side_by_side():
    def problem(seed):
        f, u = sines(32, X, seed), sines(32, X, seed, power=2)
        return from_arrays(f + 1e9, {"tiny": 1e-8 * u, "pressure": 1e11 + f})

    assert nn.evaluate(trained(problem(0), 100), problem(1)).by_variable.max() < 0.3


def test_a_slow_variable_is_learned_beside_a_fast_one():
    def problem(seed):
        data = globe(32, 2, seed)
        start = globe(32, 1, seed + 9).u.isel(time=0, drop=True)
        warming = data.u.isel(time=0, drop=True) * xr.DataArray([0, 1e-2], dims="time")
        return open_dataset(data.assign(T=280 + start + warming), targets=["u", "T"])

    errors = nn.evaluate(trained(problem(0), 40), problem(1))
    assert errors.by_variable[1] < 0.3 * errors.trivial["last frame"][1]


@pytest.mark.parametrize(("side", "value"), [(0, -9999), (1, 9.9e36)])
def test_a_sample_with_an_unmarked_fill_value_is_named_and_left_out(side, value):
    pair = np.stack([sines(12, X), sines(12, X, power=2)])
    expected = trained(from_arrays(*np.delete(pair, 7, axis=1)), validation_fraction=0)
    pair[side, 7, 3] = value
    with pytest.warns(UserWarning, match="sample 7 .* left out"):
        model = trained(from_arrays(*pair), validation_fraction=0)
    torch.testing.assert_close(model.state_dict(), expected.state_dict())


def test_a_large_sample_is_trained_on_but_sets_no_scale():
    f = sines(12, X)
    f[2] *= 50 / f[2].std()
    with pytest.warns(UserWarning, match="sample 2 .* does not set the scales"):
        model = trained(from_arrays(f, f), validation_fraction=0)
    assert model.normalization.in_std.item() == pytest.approx(np.delete(f, 2, axis=0).std())


def test_a_wild_frame_of_a_lone_trajectory_is_named_and_left_out():
    data = globe(1, 100)
    data["u"][0, 50] *= 1e6
    with pytest.warns(UserWarning, match="frames 48 to 52"):
        model = trained(open_dataset(data, targets="u"))
    assert model.normalization.in_std.item() < 5


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_weight_decay_leaves_the_sirens_frequencies_alone(optimizer):
    data = from_arrays(sines(8, X), sines(8, X))
    model = built(data, preset="paper-zero-poles")
    [siren] = model.filters
    before = siren.frequencies.clone()
    nn.train(model, data, steps=4, weight_decay=10, optimizer=optimizer)
    assert abs(siren.frequencies + siren.frequency_shift - before).max() < 0.03  # four full steps


@pytest.mark.parametrize("preset", nn.PRESETS)
def test_no_parameter_is_so_large_that_decay_would_outrun_its_gradient(preset):
    model = nn.SAFDNO.from_preset(preset, (3,), 1, 1, 4, 1)
    largest = max(each.detach().abs().max() for each in model.parameters())
    assert largest * nn.TrainingConfig.weight_decay < 0.1
