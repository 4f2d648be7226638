"""`tm.resonances` on records as a hammer and real sensors make them."""

import numpy as np
import pytest
import scipy.signal

import tm
from support.signals import assert_close, noise

RATE = 2048
NATURAL, DAMPING = np.array([42, 117, 123, 310]), np.array([0.02, 0.012, 0.015, 0.008])
SHAPES = np.array([[1, 0.6, 0.5, 0.3], [0.7, -0.5, 0.4, -0.25]])
FREQUENCY = NATURAL * np.sqrt(1 - DAMPING**2)
T = np.arange(3000) / RATE
ONE, THREE = {0.1: 1}, {0.1: 0.8, 0.55: 1.2, 1.0: 1}


def response(taps, t=T):
    """Return two channels for the strength of the tap at each time."""
    ages = np.maximum(t - np.array(list(taps))[:, None, None], 0)
    angles = 2 * np.pi * ages
    modes = np.exp(-(DAMPING * NATURAL)[:, None] * angles) * np.sin(FREQUENCY[:, None] * angles)
    return SHAPES @ np.tensordot(list(taps.values()), modes, 1)


def record(taps, level=0.01):
    return response(taps) + level * noise(2, len(T))


def assert_true_modes(table):
    assert len(table) == 4
    assert_close((table.frequency - FREQUENCY) / table.frequency_error, 0, 4)
    assert_close((table.damping_ratio - DAMPING) / table.damping_ratio_error, 0, 4)
    assert (table.damping_ratio_error < 0.15 * DAMPING).all()


@pytest.mark.parametrize("n_modes", [None, 4])
@pytest.mark.parametrize(
    "taps",
    [
        THREE,
        {0: 1, 0.7: 1},
        {0.1: 1, 0.16: 0.4},
        {0.1: 1, 0.105: 0.5},
        {0.1: 1, 0.16: 0.04},
        {0.1: 1, 1.45: 1},
    ],
    ids=str,
)
def test_several_taps_and_double_hits_give_the_true_modes(taps, n_modes):
    table = tm.resonances(record(taps), n_modes, sampling_rate=RATE)
    assert_true_modes(table)
    for stretch in table.stretches:
        assert not any(stretch.start < time * RATE < stretch.stop for time in taps)


def test_each_tap_has_its_own_amplitudes_and_all_of_them_count():
    table = tm.resonances(record(THREE).T, sampling_rate=RATE, axis=0)
    used = np.concatenate(table.stretches)
    assert len(table.stretches) == 3 and f"samples {table.start} to" in repr(table)
    assert_close(table.reconstruct().T[:, used], response(THREE)[:, used], 0.01)
    fading = np.exp(-table.decay_rate * (table.start / RATE - 0.1))
    assert_close(table.amplitude, 0.8 * abs(SHAPES) * fading, 0.01)
    assert_close(table.noise_level, 0.01, 5e-4)
    alone = tm.resonances(record(ONE), sampling_rate=RATE)
    assert (table.frequency_error < 0.7 * alone.frequency_error).all()


def test_soft_taps_are_found_among_far_more_samples_than_the_modes_need():
    t, pulse = np.arange(16_000) / (8 * RATE), np.hanning(40)
    clean = scipy.signal.lfilter(pulse, pulse.sum(), response({0.1: 1, 0.55: 1}, t)[0])
    assert_true_modes(tm.resonances(clean + 0.03 * noise(len(t)), 4, sampling_rate=8 * RATE))


def test_taps_are_found_in_a_complex_signal_with_a_gap():
    pole = np.exp(-0.01 - 0.4j)
    x = scipy.signal.lfilter([1], [1, -pole], np.isin(np.arange(1200), [50, 400, 830]))
    x[500:520] = np.nan
    table = tm.resonances(x + 0.01 * noise(1200, complex_values=True), allow_gaps=True)
    assert_close(table.frequency, [-0.4 / (2 * np.pi)], 1e-5)
    assert_close(table.decay_rate, [0.01], 1e-4)


@pytest.mark.parametrize("level", [0, 0.01])
@pytest.mark.parametrize(
    ("clean", "n_modes"),
    [
        (np.exp(4 * T) * np.sin(200 * T) / 300, 1),
        (np.sin(200 * T) - np.sin(215 * T), 2),
        (np.cos(2 * np.pi * 256 * T + np.pi / 8), 1),
    ],
    ids=["growth", "beats", "a tone whose crests repeat"],
)
def test_what_swells_or_lasts_is_neither_a_tap_nor_clipped(clean, n_modes, level):
    table = tm.resonances(clean + level * noise(len(T)))
    assert (len(table), table.stretches, table.notes()) == (n_modes, (range(len(T)),), [])


def test_a_spike_is_no_tap():
    x = response({0: 1}) + 0.01 * noise(2, len(T)) + 0.15 * (np.arange(len(T)) == 600)
    assert tm.resonances(x, sampling_rate=RATE).stretches == (range(len(T)),)


@pytest.mark.parametrize(("taps", "limit"), [(ONE, 1), (ONE, 0.3), (THREE, 0.9)])
def test_clipped_samples_are_left_out(taps, limit):
    x = record(taps)
    table = tm.resonances(np.clip(x, -limit, limit), sampling_rate=RATE)
    assert_true_modes(table)
    assert table.n_clipped[0] == np.count_nonzero(abs(x[0]) > limit)
    assert "Channel 0 is clipped" in repr(table)


@pytest.mark.parametrize("taps", [ONE, THREE], ids=str)
def test_the_hammers_force_changes_nothing(taps):
    force = sum(200 * np.exp(-(((T - time) / 7e-4) ** 2)) for time in taps) + 0.2 * noise(len(T))
    table = tm.resonances(np.vstack([force, record(taps)]), sampling_rate=RATE)
    without = tm.resonances(record(taps), sampling_rate=RATE)
    assert table.is_force.tolist() == [True, False, False] and not table.amplitude[0].any()
    assert_close(table.frequency, without.frequency, 1e-3)
    np.testing.assert_allclose(table.frequency_error, without.frequency_error, rtol=0.01)


SOFTENING = np.exp(-4 * T) * np.sin(2 * np.pi * (40 * T - 0.5 * np.exp(-8 * T)))


@pytest.mark.parametrize(
    ("clean", "n_modes"),
    [
        (SOFTENING, None),
        (SOFTENING, 1),
        (np.tanh(response(ONE))[0, :1800], None),
        (response(ONE), 2),
    ],
    ids=["drift", "drift as one mode", "overload", "too few modes"],
)
def test_a_bad_fit_comes_with_a_warning(clean, n_modes):
    with pytest.warns(RuntimeWarning, match="more than its standard errors"):
        table = tm.resonances(clean + 0.01 * noise(*clean.shape), n_modes, sampling_rate=RATE)
    assert table.doubt in repr(table)
