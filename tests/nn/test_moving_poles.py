"""A pole for every point: what it reads, and when the data ask for it."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import nn
from nn.data import from_arrays
from nn.model.axes import Axis
from nn.model.moving_poles import MovingPoles


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("grid", [(17,), (9, 12), (5, 6, 7)])
def test_each_group_is_read_where_scipy_reads_it(grid, periodic):
    torch.manual_seed(0)
    poles, field = MovingPoles(8, [1.0] * len(grid)).double(), torch.randn(2, *grid, 8).double()
    poles.shifts.weight.data *= 10
    with torch.no_grad():
        read = poles(field, [Axis(n, "centers", periodic, 0) for n in grid])
        ways = torch.stack(poles.displacements(field)).numpy()
    for sample, channel in np.ndindex(2, 8):
        own = ways[:, sample, ..., channel * poles.n_groups // 8]
        places = [
            index + n * way for index, n, way in zip(np.indices(grid), grid, own, strict=True)
        ]
        mode = "grid-wrap" if periodic else "nearest"
        expected = ndimage.map_coordinates(field[sample, ..., channel], places, order=1, mode=mode)
        np.testing.assert_allclose(read[sample, ..., channel], expected, atol=1e-12)


@pytest.mark.parametrize(
    "axes",
    [
        [Axis(6, "nodes", True, 0), Axis(1, "left", False, 0)],
        [Axis(5, "nodes", False, 0).at([0, 0.1, 0.3, 0.7, 1]), Axis(3, "centers", True, 0)],
    ],
)
def test_the_gradient_is_that_of_finite_differences(axes):
    torch.manual_seed(0)
    poles = MovingPoles(4, [1.0, 1.0]).double()
    field = torch.randn(2, *(axis.n_points for axis in axes), 4).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: poles(x, axes), field)


@pytest.mark.parametrize(("convention", "periodic"), [("left", True), ("nodes", False)])
def test_a_finer_grid_is_read_as_the_training_grid_is(convention, periodic):
    torch.manual_seed(0)
    coarse = [Axis(n, convention, periodic, 0) for n in (7, 5)]
    fine = [
        axis.resized(axis.n_points + extra * axis.n_steps)
        for axis, extra in zip(coarse, (1, 2), strict=True)
    ]
    poles = MovingPoles(4, [3.0, 3.0], coarse).double()
    field = torch.randn(2, *(axis.n_points for axis in fine), 4).double().requires_grad_()
    torch.testing.assert_close(poles(field, fine)[:, ::2, ::3], poles(field[:, ::2, ::3], coarse))
    assert torch.autograd.gradcheck(lambda x: poles(x, fine), field, fast_mode=True)


@pytest.mark.parametrize("n_points", [24, 48, 64])
def test_the_blur_is_that_of_the_training_grid_on_any_other(n_points):
    poles = MovingPoles(4, [0.5 / 32], [Axis(32, "left", True, 0)])  # half a step
    poles.shifts.weight.data.zero_()
    poles.shifts.bias.data.fill_(1)
    angle = 4 * torch.pi * torch.arange(n_points) / n_points
    read = poles(angle.sin()[None, :, None].expand(1, -1, 4), [Axis(n_points, "left", True, 0)])
    expected = (angle.sin() + (angle + 4 * torch.pi / 32).sin()) / 2
    torch.testing.assert_close(read[0, :, 0], expected, atol=1e-3, rtol=0)


def test_on_a_stretched_axis_the_way_is_in_coordinates():
    axis = Axis(20, "nodes", False, 0).at(np.linspace(0, 1, 20) ** 2)
    poles, line = MovingPoles(4, [0.1]), axis.coordinates(torch.zeros(1))
    poles.shifts.weight.data.zero_()
    poles.shifts.bias.data.fill_(1)
    read = poles(line[None, :, None].expand(1, -1, 4), [axis])
    torch.testing.assert_close(read[0, :, 0], (line + 0.1).clamp(max=1))


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e30])
def test_a_wild_input_spoils_only_its_own_sample(value, periodic):
    model = nn.SAFDNO((4, 4), 1, 1, 8, reach=0.1, periodic=periodic)
    x = torch.randn(2, 1, 12, 10)
    x[0, 0, 3, 3] = value
    y = model(x)
    y.sum().backward()
    torch.testing.assert_close(y[1:], model(x[1:]))


def evolved(rate, n=128, n_samples=24):
    """Trajectories in which each frequency k is multiplied by exp(rate(k, c)) in a step."""
    rng, k = np.random.default_rng(0), np.arange(n // 2 + 1)
    smooth = np.fft.irfft(np.fft.rfft(rng.normal(size=(n_samples, 1, n))) * (k < 6))
    speeds = rng.choice([-1, 1], (n_samples, 1, 1)) * rng.uniform(0.01, 0.03, (n_samples, 1, 1))
    spectra = np.fft.rfft(np.tanh(8 * smooth)) * np.exp(rate(k, speeds) * np.arange(6)[:, None])
    return np.fft.irfft(spectra)


def carried(k, speed):
    return -2j * np.pi * k * speed


def trajectories(u, **options):
    axes = ",".join(["sample", "time", "x", "y"][: u.ndim])
    return from_arrays(None, {"u": u}, axes=axes, periodic=True, frames_out=1, **options)


def test_a_carried_field_gets_its_speed_as_the_reach_in_any_unit_and_on_any_grid():
    u = evolved(carried)
    config = nn.SAFDNO.for_dataset(trajectories(u)).config
    assert config.reach == (0.02,)
    assert config.change_from is None
    for same in (1e5 + 3 * u, u[..., ::-1].copy(), evolved(carried)[..., ::2]):
        assert nn.SAFDNO.for_dataset(trajectories(same)).config.reach == config.reach


def test_land_does_not_hide_the_motion():
    u = evolved(carried)
    u[..., 40:60] = np.nan
    assert nn.SAFDNO.for_dataset(trajectories(u)).config.reach == (0.02,)


def test_a_field_that_only_spreads_keeps_its_poles_and_predicts_its_change():
    config = nn.SAFDNO.for_dataset(trajectories(evolved(lambda k, _: -0.01 * k**2))).config
    assert (config.reach, config.change_from) == (0, 0)


def test_the_papers_model_and_other_layers_keep_their_poles():
    data = trajectories(evolved(carried))
    for options in ({"preset": "paper"}, {"preset": "zero-poles"}, {"layer": "basic"}):
        assert not nn.SAFDNO.for_dataset(data, **options).config.moving_layers
    with pytest.raises(ValueError, match="`reach` needs the bilinear layer"):
        nn.SAFDNO.for_dataset(data, layer="basic", reach=0.1)


def test_moving_poles_learn_transport_better_than_fixed_ones_and_are_saved(tmp_path):
    data = trajectories(evolved(carried, n_samples=64), frames_in=2)
    errors = {}
    for preset in ("zero-poles", "default"):
        model = nn.SAFDNO.for_dataset(data, preset=preset, n_modes=8, n_layers=2, seed=0)
        nn.train(model, data.select(range(56)), steps=200, precision="float32")
        nn.save(model, tmp_path / f"{preset}.safetensors")
        loaded = nn.load(tmp_path / f"{preset}.safetensors")
        errors[preset] = nn.evaluate(loaded, data.select(range(56, 64))).relative_l2
    assert errors["default"] < 0.7 * errors["zero-poles"]


@pytest.mark.parametrize(("n_modes", "layers"), [((4,), [3]), ((4, 4), [1, 3])])
def test_a_single_axis_is_read_in_the_last_layer_only(n_modes, layers):
    model = nn.SAFDNO(n_modes=n_modes, in_channels=1, out_channels=1, n_layers=4, reach=0.1)
    assert list(model.config.moving_layers) == layers
    assert sum(isinstance(each, MovingPoles) for each in model.modules()) == len(layers)


def test_waves_that_run_both_ways_keep_their_poles():
    u = evolved(carried)
    assert nn.SAFDNO.for_dataset(trajectories(u + u[..., ::-1])).config.reach == 0


def test_a_flow_that_grows_is_still_carried():
    u = evolved(lambda k, speed: carried(k, speed) + 0.15)
    assert nn.SAFDNO.for_dataset(trajectories(u)).config.moving_layers


def test_a_still_variable_does_not_hide_a_carried_one():
    u = evolved(carried)
    still = np.broadcast_to(np.random.default_rng(0).normal(size=(24, 1, 128)), u.shape).copy()
    data = from_arrays(None, {"u": u, "still": still}, axes="sample,time,x", periodic=True)
    assert nn.SAFDNO.for_dataset(data).config.reach == (0.02,)
