"""Decomposing with no stop, and what a result then does: bands, forecasts and gaps."""

import numpy as np
import pytest
import scipy.signal

import tm
from hardy.arrays import to_numpy
from support.signals import angles, assert_close, heartbeats, kernels, noise


def ringing(t):
    return 5 + t / 200 + np.exp(-t / 400) * np.cos(0.3 * t) + 0.5 * np.sin(1.1 * t)


@pytest.mark.parametrize(
    ("clean", "method", "n_modes"),
    [
        (ringing(np.arange(600)), "damped", 2),
        (kernels(600, [0.95j, -0.9, 0.97], [0.1, 0.2, -0.1j]), "n-best", 3),
    ],
)
def test_the_data_choose_the_method_and_the_count_and_tell_the_noise(xp, clean, method, n_modes):
    result = tm.decompose(xp.asarray(clean + 0.05 * noise(600)))
    assert (result.method, result.n_modes, result.stop_reason) == (method, n_modes, "noise")
    assert float(result.noise_level) == pytest.approx(0.05, rel=0.06)
    assert np.std(to_numpy(result.reconstruct()) - clean) < 0.015


def test_noise_gets_no_modes_and_an_exact_signal_no_more_than_it_has():
    assert not tm.decompose(noise(10, 300)).mode_counts.any()
    exact = tm.decompose(ringing(np.arange(300)))
    assert (exact.n_modes, exact.stop_reason) == (2, "exact")


def test_a_given_stop_keeps_greedy_and_a_given_method_only_leaves_the_count():
    x = heartbeats(200)
    assert tm.decompose(x, 3).method == tm.decompose(x, tolerance=0.5).method == "greedy"
    result = tm.decompose(x, method="greedy")
    assert (result.method, result.stop_reason) == ("greedy", "noise")
    assert 0.002 < result.noise_level < 0.01


def test_a_recording_and_an_image_need_no_stop_either():
    clean = np.cos(0.2 * np.arange(1500))
    recording = tm.decompose_recording(9 + clean + 0.1 * noise(1500), window=256)
    assert (recording.window(0).method, recording.n_modes) == ("damped", 1)
    assert recording.centered_error == pytest.approx(0.1 / 0.71, rel=0.1)
    assert np.std(recording.keep(0.02, 0.04) - clean) < 0.03
    assert np.std(recording.remove(0.02, 0.04, 100, 900)) < 0.03
    image = np.outer(kernels(40, [0.5j], [1]), kernels(48, [-0.6], [2]))
    result = tm.decompose(image + 0.3 * noise(40, 48), axis=(0, 1))
    assert np.std(result.reconstruct() - image) < 0.12


def test_a_band_of_damped_modes_is_taken_whole(xp):
    t = np.arange(500)
    hum = 0.5 * np.sin(1.1 * t)
    result = tm.decompose(xp.asarray(ringing(t)), 2, method="damped", sampling_rate=2 * np.pi)
    assert_close(result.keep(1, 1.2), hum, 1e-7)
    assert_close(result.remove(low=1), ringing(t) - hum, 1e-7)
    assert_close(result.keep(high=0.1), 5 + t / 200, 1e-7)
    with pytest.raises(ValueError, match="from `low` up to `high`"):
        result.keep(2, 1)


@pytest.mark.parametrize("fit", [tm.decompose, tm.separate, tm.decompose_recording])
def test_a_band_that_the_sampling_rate_cannot_hold_is_refused(fit):
    x = np.cos(0.3 * np.arange(128))
    result = fit(x, sampling_rate=1.5)
    for method in result.keep, result.remove:
        for band in (0.9, 1.1), (-0.2, -0.1):
            with pytest.raises(ValueError, match=r"rate is 1\.5.*Nyquist frequency, 0\.75"):
                method(*band)
    assert_close(result.keep(0.05, 1.1), x, 0.02)


@pytest.mark.parametrize("method", ["damped", "unwinding"])
def test_a_band_of_a_complex_signal_is_signed(xp, method):
    up, down = np.exp(5j * angles(64)), 2 * np.exp(-5j * angles(64))
    result = tm.decompose(xp.asarray(up + down), 2, method=method, sampling_rate=64)
    assert_close(result.keep(-6, -4), down, 1e-7)
    assert_close(result.remove(high=0), up, 1e-7)


def test_a_band_of_rational_modes_is_that_of_their_fourier_series():
    result = tm.decompose(kernels(128, [0.5], [1]), 1, sampling_rate=128)
    assert_close(result.keep(2, 3), np.cos(2 * angles(128)) / 4 + np.cos(3 * angles(128)) / 8)


@pytest.mark.parametrize("scale", [1, 1e200])
def test_damped_modes_go_on_past_the_end(xp, scale):
    t = np.arange(700)
    x = scale * np.stack([ringing(t), np.exp(t / 300) * np.cos(t)], axis=1)
    later = tm.decompose(xp.asarray(x[:500]), 2, method="damped", axis=0).extend(200)
    assert_close(to_numpy(later) / scale, x[500:] / scale, 1e-6)


def test_a_forecast_keeps_the_season_and_does_not_repeat_the_accidents_of_red_noise():
    season, errors = 3 * np.cos(2 * np.pi * np.arange(900) / 50), []
    for seed in range(5):
        x = season + scipy.signal.lfilter([0.1], [1, -0.98], noise(900, seed=seed))
        errors.append(tm.decompose(x[:800], 12, method="damped").extend(100) - x[800:])
    assert np.sqrt(np.mean(np.square(errors))) < 0.75  # the red noise alone has 0.5


def test_what_cannot_be_extended_says_why():
    with pytest.raises(ValueError, match='method="damped"'):
        tm.decompose(heartbeats(64), 2).extend(5)
    growing = tm.decompose(np.exp(np.arange(64) / 4) * np.cos(np.arange(64)), 1, method="damped")
    with pytest.raises(ValueError, match="overflows"):
        growing.extend(10_000)


def test_the_fit_goes_around_gaps(xp):
    whole = ringing(np.arange(400))
    x = whole.copy()
    x[:7] = x[100:180] = x[::11] = np.nan
    result = tm.decompose(xp.asarray(x), allow_gaps=True)
    assert (result.n_modes, result.stop_reason) == (2, "exact")
    assert_close(result.fill(xp.asarray(x)), whole, 1e-7)
    with pytest.raises(ValueError, match="only missing"):
        tm.decompose(xp.asarray(x * np.nan), allow_gaps=True)


def test_gaps_of_a_long_noisy_signal_are_filled_and_its_samples_are_kept():
    t = np.arange(9000)
    clean = np.cos(0.1 * t + t**2 / 4e7) + 0.5 * np.cos(0.37 * t)
    x = clean + 0.05 * noise(9000)
    x[:30] = x[3000:3100] = x[8950:] = np.nan
    filled, is_missing = tm.fill_gaps(x, method="damped"), np.isnan(x)
    np.testing.assert_array_equal(filled[~is_missing], x[~is_missing])
    assert (
        np.std((filled - clean)[is_missing])
        < 0.04
        < 0.5
        < np.std((tm.fill_gaps(x) - clean)[is_missing])
    )
