"""`tm.resonances`, against known systems, SciPy's least squares and repeated trials."""

import numpy as np
import pytest
import scipy.optimize
import scipy.signal

import tm
from support.signals import assert_close, noise

RATE = 200
T = np.arange(400) / RATE
TRUTH = np.array([[12, 31], [1.5, -0.6], [1, 0.3], [0.5, -1]])  # the second mode grows
NAMES = "frequency", "decay_rate", "amplitude", "phase"


def response(parameters=TRUTH):
    frequency, decay, amplitude, phase = np.reshape(parameters, (4, -1, 1))
    return np.sum(amplitude * np.exp((2j * np.pi * frequency - decay) * T + 1j * phase), axis=0)


def values(table, suffix=""):
    return np.array([getattr(table, name + suffix) for name in NAMES])


def test_an_exact_response_on_a_line_is_recovered_on_every_backend(xp):
    x = response().real + 1000 + 3 * T
    table = tm.resonances(xp.asarray(x), sampling_rate=RATE)
    assert_close(values(table), TRUTH, 1e-7)
    natural = np.hypot(2 * np.pi * TRUTH[0], TRUTH[1])
    assert_close(table.damping_ratio, TRUTH[1] / natural)
    assert_close(table.natural_frequency, natural / (2 * np.pi), 1e-7)
    assert_close(table.trend(), 1000 + 3 * T, 1e-7)
    assert_close(table.reconstruct(), x, 1e-7)


def test_a_complex_signal_has_signed_frequencies_each_with_its_own_damping():
    truth = np.array([[-40, 0.7, 40], [3, 4, 1], [1, 1, 2], [0, 1, 2]])
    assert_close(values(tm.resonances(response(truth), sampling_rate=RATE)), truth, 1e-6)


def test_estimates_and_errors_are_those_of_nonlinear_least_squares():
    x = response().real + 0.02 * noise(400)
    found, covariance = scipy.optimize.curve_fit(
        lambda _, offset, *rest: offset + response(rest).real, T, x, [0, *TRUTH.ravel()]
    )
    errors = np.sqrt(covariance.diagonal()[1:]).reshape(4, 2)
    table = tm.resonances(x, sampling_rate=RATE)
    assert_close((values(table) - found[1:].reshape(4, 2)) / errors, 0, 0.02)
    np.testing.assert_allclose(values(table, "_error"), errors, rtol=0.01)
    by_chain_rule = errors[1] / (2 * np.pi * table.frequency)
    np.testing.assert_allclose(table.damping_ratio_error, by_chain_rule, rtol=0.01)


@pytest.mark.parametrize(("memory", "is_complex"), [(0, False), (0, True), (0.8, False)])
def test_the_count_is_right_and_the_errors_are_honest(memory, is_complex):
    scores = []
    for seed in range(30):
        white = noise(400, seed=seed, complex_values=is_complex)
        x = response() + scipy.signal.lfilter([0.05], [1, -memory], white)
        table = tm.resonances(x if is_complex else x.real, sampling_rate=RATE)
        if len(table) == 2:
            scores.append((values(table) - TRUTH) / values(table, "_error"))
    assert len(scores) >= 28
    assert 0.85 < np.sqrt(np.mean(np.square(scores))) < 1.2


def test_channels_in_any_units_share_the_modes_and_a_noisy_one_does_no_harm():
    quiet = response().real + 0.01 * noise(400)
    loud = 1e6 * (response(TRUTH * [[1], [1], [2], [-1]]).real + noise(400, seed=1))
    alone = tm.resonances(quiet, sampling_rate=RATE)
    table = tm.resonances(np.column_stack([quiet, loud, 0 * T]), sampling_rate=RATE, axis=0)
    assert_close(table.frequency, alone.frequency, alone.frequency_error.max())
    assert_close(table.amplitude / [[1], [2e6], [1]], TRUTH[2] * [[1], [1], [0]], 0.15)
    np.testing.assert_allclose(table.noise_level, [0.01, 1e6, 0], rtol=0.1)
    assert table.components().shape == (2, 400, 3)


def test_gaps_are_left_out_and_a_given_count_takes_the_strongest():
    x = response().real + 0.01 * noise(400)
    x[50:120] = np.nan
    assert_close(values(tm.resonances(x, sampling_rate=RATE, allow_gaps=True)), TRUTH, 0.02)
    loud = response([[12, 31], [1.5, 0], [9, 0.3], [0, 0]]).real
    assert_close(tm.resonances(loud, 1, sampling_rate=RATE).frequency, [12], 0.01)


def test_noise_a_constant_and_a_drift_have_no_resonances_and_a_decay_has_no_frequency():
    for x in noise(300), np.full(20, 3.0), T + 0.01 * noise(400):
        assert len(tm.resonances(x)) == 0
    table = tm.resonances(np.exp(-5 * T) + 0.005 * noise(400), sampling_rate=RATE)
    assert_close(values(table), [[0], [5], [1], [0]], 0.05)


def test_the_table_prints_each_value_to_the_digits_of_its_error():
    text = repr(tm.resonances(response().real + 0.02 * noise(400), sampling_rate=RATE))
    assert len(text.splitlines()) == 4 and " 12.00" in text and "± 0.00" in text


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (noise(5), {}, "too few"),
        (noise(20), {"n_modes": 9}, "too few"),
        (noise(20), {"n_modes": 0}, "n_modes"),
        (noise(20, 20), {"axis": (0, 1)}, "one axis"),
        (np.r_[noise(20), np.nan], {}, "1 missing"),
    ],
)
def test_bad_input_names_the_cause(x, options, cause):
    with pytest.raises(ValueError, match=cause):
        tm.resonances(x, **options)


@pytest.mark.parametrize("n_quiet", [5, 60, 900])
@pytest.mark.parametrize("n_modes", [None, 2])
def test_a_response_is_found_after_a_quiet_stretch(n_quiet, n_modes):
    truth = np.array([[12, 31], [1.5, 3], [1, 0.6], [-np.pi / 2, -np.pi / 2]])
    clean = np.append(np.zeros(n_quiet), response(truth).real)
    table = tm.resonances(7 + clean + 0.01 * noise(len(clean)), n_modes, sampling_rate=RATE)
    assert n_quiet <= table.start < n_quiet + 5
    assert_close(values(table)[:2], truth[:2], 0.06)
    assert_close(table.reconstruct()[table.start :], 7 + clean[table.start :], 0.01)
    assert_close(table.reconstruct()[:n_quiet], 7, 0.01)


def test_a_mode_that_grows_out_of_the_noise_starts_at_the_first_sample():
    table = tm.resonances(response([12, -2, 0.05, 1]).real + 0.05 * noise(400), sampling_rate=RATE)
    assert table.start == 0
    assert_close(table.amplitude, [0.05], 0.005)
