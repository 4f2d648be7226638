"""What a `Decomposition` gives: components, values, envelopes and frequencies."""

import numpy as np
import pytest

import tm
from hardy.arrays import to_numpy
from support.signals import METHODS, angles, assert_close, heartbeats, kernels, noise


@pytest.mark.parametrize("complex_values", [False, True])
def test_components_and_trend_add_up(xp, complex_values):
    x = noise(2, 64, complex_values=complex_values) / 50 + angles(64)
    result = tm.decompose(xp.asarray(x), 3)
    assert (abs(to_numpy(result.jump)) > 1).all()
    for length in None, 100:
        total = to_numpy(result.components(length)).sum(axis=1) + to_numpy(result.trend(length))
        assert_close(result.reconstruct(length), total)


def test_components_are_coefficients_times_the_basis():
    result = tm.decompose(heartbeats(128), 5)
    basis = tm.basis(np.exp(1j * angles(128)), [0, *result.poles])
    terms = result.coefficients[:, None] * basis[1:]
    assert_close(result.components(), terms.real)
    assert_close(result.amplitude(), abs(terms))


def test_values_in_the_disk_and_on_other_grids(xp):
    result = tm.decompose(xp.asarray(kernels(128, [0.6j], [2])), 1)
    z = np.array([[0, 0.5j], [-0.3, 1]])
    assert_close(result.evaluate(xp.asarray(z)), 2 / (1 + 0.6j * z))
    for length in 7, 301:
        assert_close(result.reconstruct(length), kernels(length, [0.6j], [2]))


@pytest.mark.parametrize("method", METHODS)
def test_a_finer_grid_passes_through_the_coarse_one(method):
    result = tm.decompose(heartbeats(100) + angles(100), 4, method=method)
    assert_close(result.reconstruct(300)[::3], result.reconstruct())


@pytest.mark.parametrize("method", ["greedy", "unwinding", "damped"])
def test_frequency_is_the_slope_of_the_phase_in_hertz(method):
    z = np.exp(1j * angles(200))
    result = tm.decompose(z**9 * np.exp(z), 3, method=method, sampling_rate=360)
    if method == "damped":
        expected = np.angle(result.poles)[:, None] * np.ones(200) * 360 / (2 * np.pi)
    else:
        fine = result.components(200 * 500)
        expected = np.angle(fine[:, 1::500] / np.roll(fine, 1, axis=1)[:, ::500])
        expected *= 500 * 360 / (4 * np.pi)
    assert_close(result.instantaneous_frequency(), expected, 1e-2)


def test_the_picture_shows_two_tones_with_their_power(xp):
    time = np.arange(400) / 100
    x = 2 * np.cos(2 * np.pi * 10.25 * time) + np.cos(2 * np.pi * 30.5 * time)
    result = tm.decompose(xp.asarray(x), 2, method="damped", sampling_rate=100)
    picture, expected = result.time_frequency(8, 50), np.zeros((50, 8))
    expected[10], expected[30] = 4, 1
    assert_close(picture.power, expected, 1e-5)
    assert_close(picture.frequencies, np.arange(50) + 0.5)
    assert_close(picture.times, time.reshape(8, -1).mean(axis=1))


def test_impossible_requests_are_named():
    result = tm.decompose(heartbeats(64), 2)
    with pytest.raises(ValueError, match="outside the closed unit disk"):
        result.evaluate(1.1)
    with pytest.raises(ValueError, match=r"n_samples.*got 0"):
        result.reconstruct(0)
    with pytest.raises(ValueError, match=r"`n_times`.*got 0"):
        result.time_frequency(0)
    with pytest.raises(ValueError, match="no values inside the disk"):
        tm.decompose(heartbeats(64), 2, method="damped").evaluate(0)
