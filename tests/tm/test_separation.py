"""`tm.separate`, on mixtures whose parts are known."""

import numpy as np
import pytest
import scipy.interpolate
import scipy.signal

import tm
from support.signals import assert_close, noise
from tm.separation.splines import Grid, times_gram

RATE = 1000
T = np.arange(1500) / RATE
U = T / 1.5


def wave(hertz, amplitude=1.0):
    return amplitude * np.exp(2j * np.pi * np.cumsum(hertz + 0 * T) / RATE)


def swing(hertz):
    return np.sin(2 * np.pi * hertz * T)


def decibels(parts, found):
    return 10 * np.log10(
        np.sum(abs(parts) ** 2, axis=-1) / np.sum(abs(parts - found) ** 2, axis=-1)
    )


MIXTURES = {  # by rising mean frequency
    "chirps that cross": [wave(300 - 250 * U), wave(60 + 250 * U)],
    "a shallow crossing": [wave(130 - 40 * U), wave(100 + 40 * U, 0.8)],
    "vibrato across a tone": [wave(150 + 50 * swing(2)), wave(165, 0.8)],
    "fast vibrato and tremolo": [wave(90, 1 + 0.6 * swing(7)), wave(250 + 8 * swing(11))],
    "tones a bin and a half apart": [wave(80), wave(81)],
    "parallel chirps": [wave(100 + 100 * U), wave(114 + 100 * U, 0.7)],
    "a struck note": [wave(60), wave(210, (U > 0.4) * np.exp(3 * (0.4 - U)))],
    "a tone that is switched": [wave(100, swing(2.5) > 0), wave(300)],
    "harmonics": [wave(k * (60 + 5 * np.sin(6 * U)), 1 / k) for k in (1, 2, 3, 4)],
    "a sweep over five octaves": [wave(10 * 32**U), wave(440, 0.5)],
}


@pytest.mark.parametrize("name", MIXTURES)
def test_each_oscillation_is_one_part(name):
    parts = np.real(MIXTURES[name])
    result = tm.separate(parts.sum(axis=0) + 0.05 * noise(1500))
    assert len(result) == len(parts)
    assert decibels(parts, result.components()).min() > 26
    assert result.noise_level == pytest.approx(0.05, rel=0.06)


def test_frequency_envelope_trend_and_picture_are_the_true_ones(xp):
    hertz, envelope, trend = 200 + 20 * swing(2), 2 + np.cos(5 * U), 1e4 + 3 * U**2
    x = wave(hertz, envelope).real + trend + 0.01 * noise(1500)
    result = tm.separate(xp.asarray(x), sampling_rate=RATE)
    assert_close(result.instantaneous_frequency(), hertz[None], 0.2)
    assert_close(result.amplitude(), envelope[None], 0.01)
    assert_close(result.trend(), trend, 0.005)
    assert_close(result.components().sum(axis=0) + result.trend(), result.reconstruct())
    assert_close(result.centered_error, np.std(x - result.reconstruct()) / np.std(x), 1e-6)
    _, frequencies, power = result.time_frequency(n_times=1500, n_frequencies=500)
    assert_close(frequencies[power.argmax(axis=0)], hertz, 0.7)
    assert_close(power.max(axis=0), envelope**2, 0.05)


def test_a_sudden_start_is_found_to_the_sample():
    is_on = (U >= 0.3) & (U < 0.7)
    result = tm.separate(wave(130, is_on).real + 0.01 * noise(1500), sampling_rate=RATE)
    assert np.count_nonzero((result.amplitude()[0] > 0) != is_on) <= 1
    assert_close(result.instantaneous_frequency(), 130, 0.01)


def test_a_complex_signal_has_signed_frequencies_and_bands():
    parts = np.array([wave(-120), wave(-50 + 200 * U, 2), wave(300, 0.5)])
    x = parts.sum(axis=0) + 1j + 0.02 * noise(1500, complex_values=True)
    result = tm.separate(x, sampling_rate=RATE)
    assert decibels(parts, result.components()).min() > 40
    assert_close(result.keep(-130, -110), parts[0], 0.01)
    assert_close(result.remove(low=200), parts[:2].sum(axis=0) + 1j, 0.02)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1e-3, 1e5)])
def test_units_and_offsets_change_nothing(scale, offset):
    x = np.real(sum(MIXTURES["chirps that cross"])) + 0.1 * noise(1500)
    assert_close(
        tm.separate(scale * x + offset).components() / scale, tm.separate(x).components(), 1e-4
    )


def test_noise_of_any_color_and_constants_have_no_parts():
    white = noise(4, 1500)
    x = np.vstack([white, scipy.signal.lfilter([1], [1, -0.9], white), np.ones(1500), U])
    assert np.count_nonzero(tm.separate(x).component_counts) <= 1
    assert tm.separate(np.zeros(40)).components().shape == (0, 40)


def test_a_batch_is_padded_and_keeps_its_axis_and_precision():
    x = np.real([wave(50) + wave(200, 0.5), wave(300)]).T.astype(np.float32)
    result = tm.separate(x, axis=0)
    assert list(result.component_counts) == [2, 1]
    assert (result.components().shape, result.components().dtype) == ((2, 1500, 2), np.float32)
    assert not result.components()[1, :, 1].any()
    assert_close(result.take([1]).reconstruct(), x.T[1:], 1e-4)


def test_a_given_count_keeps_the_strongest_and_a_given_window_is_used():
    parts = np.real([wave(40, 0.2), wave(150), wave(330, 0.6)])
    x = parts.sum(axis=0) + 0.01 * noise(1500)
    two = tm.separate(x, 2)
    assert decibels(parts[1:], two.components()).min() > 40
    assert two.noise_level == pytest.approx(parts[0].std(), rel=0.01)
    assert not tm.separate(x, 4).components()[3].any()
    assert len(tm.separate(x, window=300)) == 3
    assert len(tm.separate(wave(8).real, window=32)) == 0  # too short to hold its cycles


def test_a_long_signal_is_followed_from_segment_to_segment():
    t = np.arange(40_000)
    phases = np.array([t / 900, 0.3 * t + t**2 / 1e5, 0.9 * t + 40 * np.sin(t / 500)])
    calls = []
    x = np.cos(phases).sum(axis=0) + 0.1 * noise(len(t))
    result = tm.separate(x, progress=lambda *call: calls.append(call))
    assert decibels(np.cos(phases), result.components()).min() > 40
    done, totals = zip(*calls, strict=True)
    assert list(done) == sorted(done) and len(set(done)) > 3 and set(totals) == {done[-1]}


@pytest.mark.parametrize("spacing", [4, 16384])
def test_the_splines_are_scipys(spacing):
    grid = Grid(spacing + 1, 4 * spacing - 1, spacing)
    knots = (grid.first_knot + np.arange(-2, grid.size + 2)) * float(spacing)
    samples, coefficients = np.arange(grid.start, grid.stop), noise(grid.size)
    design = scipy.interpolate.BSpline.design_matrix(samples * 1.0, knots, 3).toarray()
    weights = noise(len(samples)) ** 2
    assert_close(grid.values(coefficients), design @ coefficients)
    slopes = scipy.interpolate.BSpline(knots, coefficients, 3)(samples, 1)
    assert_close(grid.values(coefficients, slope=True), slopes)
    assert_close(grid.products(weights), weights @ design, 1e-7)
    assert_close(
        times_gram(grid.gram(weights), np.eye(grid.size)), design.T * weights @ design, 1e-7
    )


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (noise(31), {}, "at least 32"),
        (noise(100), {"n_components": 0}, "n_components"),
        (noise(100), {"window": 101}, "window.*16 to 100"),
        (np.r_[noise(50), np.nan], {}, "fill_gaps"),
    ],
)
def test_bad_input_names_the_cause(x, options, cause):
    with pytest.raises(ValueError, match=cause):
        tm.separate(x, **options)


@pytest.mark.parametrize("level", [0, 0.05])
def test_a_steady_tone_of_two_cycles_is_a_part(level):
    parts = np.real([wave(4 / 3), wave(16, 0.25), wave(288, 0.1)])
    result = tm.separate(parts.sum(axis=0) + level * noise(1500))
    assert len(result) == 3
    assert decibels(parts, result.components()).min() > 22


def test_a_strong_drift_does_not_bend_a_slow_part():
    drift, part = 4 / (1.3 + np.cos(2 * np.pi * U)), wave(16).real
    result = tm.separate(drift + part + 0.03 * noise(1500))
    assert len(result) == 1
    assert decibels(part, result.components()[0]) > 25


def test_chirps_that_are_muted_while_they_cross_go_on_as_themselves():
    parts = np.real(MIXTURES["chirps that cross"]) * (abs(U - 0.48) > 0.06)
    result = tm.separate(parts.sum(axis=0) + 0.05 * noise(1500), 2)
    assert decibels(parts, result.components()).min() > 20
