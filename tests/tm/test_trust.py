"""Properties of every method: bounded parts, no dependence on an offset, no worse with more."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tm
from hardy.arrays import to_numpy
from support.signals import METHODS, angles, assert_close, heartbeats, kernels, noise

every_method = pytest.mark.parametrize("method", METHODS)


@st.composite
def hard_signals(draw):
    """Draw signals that tempt a fit to use huge weights."""
    n_samples, seed = draw(st.integers(12, 100)), draw(st.integers(0, 1000))
    time, random = np.arange(n_samples) / n_samples, np.random.default_rng(seed)
    shapes = [
        noise(n_samples, seed=seed),
        noise(n_samples, seed=seed, complex_values=True),
        noise(n_samples, seed=seed).cumsum(),
        random.standard_cauchy(n_samples),
        time**2,
        time * np.cos(random.uniform(0, np.pi) * np.arange(n_samples)),
        1.0 * (time > 0.4),
        1.0 * (abs(np.arange(n_samples) - 5.5) < 1),
    ]
    return draw(st.sampled_from(shapes)) + draw(st.sampled_from([0, 0.01])) * noise(n_samples)


def span(x):
    return np.hypot(np.ptp(x.real), np.ptp(x.imag))


@every_method
@settings(max_examples=20)
@given(
    x=hard_signals(), stop=st.sampled_from([{"n_modes": 4}, {"n_modes": 14}, {"tolerance": 0.1}])
)
def test_no_part_is_far_beyond_the_signals_range(method, x, stop):
    result = tm.decompose(x, method=method, **stop)
    assert abs(result.components(5 * len(x))).max() < 2.5 * span(x)
    assert abs(result.trend() - x.mean()).max() < 2 * span(x)
    assert abs(result.reconstruct(5 * len(x))[:-4] - x.mean()).max() < 2 * span(x)
    assert_close(
        result.centered_error, np.sqrt(np.mean(abs(x - result.reconstruct()) ** 2)) / x.std(), 1e-6
    )


@pytest.mark.parametrize("method", ["greedy", "n-best", "damped"])
@pytest.mark.parametrize("n_modes", [6, 14])
def test_no_shell_of_an_image_is_far_beyond_its_range(method, n_modes):
    x = 100 + noise(24, 24).cumsum(axis=0).cumsum(axis=1)
    result = tm.decompose(x, n_modes, axis=(0, 1), method=method)
    assert abs(result.components()[1:]).max() < 2 * np.ptp(x)
    assert abs(result.reconstruct((72, 72))[:-2, :-2] - x.mean()).max() < 1.5 * np.ptp(x)


def test_a_tight_tolerance_is_met_with_values_that_stay_near_the_samples(xp):
    x = abs(np.sin(0.29 * np.arange(120))) * (2 + noise(120) / 3)
    result = tm.decompose(xp.asarray(x), tolerance=0.01)
    assert result.stop_reason == "tolerance"
    assert np.std(x - to_numpy(result.reconstruct())) <= 0.01 * x.std()
    assert (np.diff(to_numpy(result.errors)) <= 0).all()
    assert to_numpy(result.reconstruct(480)).max() < 1.2 * x.max()


def test_a_season_on_a_curved_rise_gets_no_cycles_that_cancel():
    years = np.arange(800) / 40
    season = 3 * np.cos(2 * np.pi * years)
    x = (
        315
        + years
        + 0.03 * years**2
        + season
        + 0.02 * noise(800).cumsum()
        + 0.3 * noise(800, seed=1)
    )
    result = tm.decompose(x, 12, method="damped", sampling_rate=40)
    is_cycle = result.instantaneous_frequency()[:, 0] > 0.1
    assert result.amplitude()[is_cycle].mean(axis=1).max() == pytest.approx(3, abs=0.1)
    assert result.jump == pytest.approx(32, abs=6)


@every_method
@pytest.mark.parametrize("frequency", [0.07, 2])
def test_the_trend_of_a_tone_on_a_line_is_that_line(method, frequency):
    line = 50 + 20 * np.arange(400) / 400
    x = line + np.cos(frequency * np.arange(400)) + 0.3 * noise(400)
    for n_modes in 2, 12:
        assert_close(tm.decompose(x, n_modes, method=method).trend(), line, 1.2)


@every_method
@settings(max_examples=8)
@given(seed=st.integers(0, 100), power=st.integers(0, 8), n_modes=st.sampled_from([None, 3]))
def test_an_offset_changes_only_the_trend(method, seed, power, n_modes):
    x, offset = heartbeats(128, 2, seed), -(10.0**power)
    stop = {"n_modes": 3} if n_modes else {"tolerance": 0.4}
    plain, raised = (tm.decompose(each, method=method, **stop) for each in (x, x + offset))
    assert (raised.n_modes, raised.stop_reason) == (plain.n_modes, plain.stop_reason)
    assert_close(raised.components(), plain.components(), 1e-4)
    assert_close(raised.trend() - offset, plain.trend(), 1e-4)
    assert_close(raised.centered_error, plain.centered_error, 1e-5)


def test_an_offset_changes_only_the_first_shell_of_an_image():
    x = noise(16, 20).cumsum(axis=0)
    plain, raised = (tm.decompose(x + offset, 5, axis=(0, 1)) for offset in (0, 1e6))
    assert_close(raised.components()[1:], plain.components()[1:], 1e-6)
    assert_close(raised.centered_error, plain.centered_error, 1e-7)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize(("offset", "size", "dtype"), [(1e7, 1e-5, "d"), (101325, 0.1, "f")])
def test_a_fit_is_exact_only_down_to_the_samples_own_rounding(offset, size, dtype, periodic):
    x = (offset + size * heartbeats(256)).astype(dtype)
    result = tm.decompose(x, tolerance=0.05, periodic=periodic)
    rounding = np.spacing(x[0]) / np.sqrt(12) / x.astype(float).std()
    assert result.centered_error <= max(0.05, 4 * rounding)


@pytest.mark.parametrize("method", ["n-best", "damped"])
@pytest.mark.parametrize("x", [heartbeats(100), noise(50), np.linspace(0, 1, 60) ** 3])
def test_more_modes_never_fit_worse(method, x):
    errors = [tm.decompose(x, count, method=method).centered_error for count in range(1, 9)]
    assert np.diff(errors).max() <= 1e-14


@pytest.mark.parametrize("seed", range(4))
def test_an_exact_rational_model_is_found_whatever_the_count(seed):
    random = np.random.default_rng(seed)
    poles = random.uniform(0.4, 0.95, 4) * np.exp(2j * np.pi * random.random(4))
    result = tm.decompose(kernels(512, poles, noise(4, seed=seed)), 12, method="n-best")
    assert (result.n_modes, result.stop_reason) == (4, "exact")
    assert_close(np.sort(result.poles), np.sort(poles), 1e-6)


@pytest.mark.parametrize(("n_modes", "is_complex"), [(15, True), (10, False)])
@pytest.mark.parametrize("seed", range(2))
def test_crowded_damped_modes_are_found_exactly(n_modes, is_complex, seed):
    random = np.random.default_rng(seed)
    exponents = -random.uniform(0, 0.1, n_modes) + 1j * np.sort(random.uniform(0.3, 2.5, n_modes))
    x = np.exp(np.outer(np.arange(128), exponents)).sum(axis=1)
    result = tm.decompose(x if is_complex else x.real, n_modes, method="damped")
    assert_close(np.sort(np.angle(result.poles)), exponents.imag, 1e-5)


def test_a_known_noise_level_gives_the_right_count():
    t = np.arange(500)
    clean = np.exp(-t / 200) * np.sin(0.15 * t) + 0.5 * np.exp(-t / 300) * np.sin(0.6 * t)
    result = tm.decompose(clean + 0.01 * noise(20, 500), noise_level=0.01, method="damped")
    assert list(result.mode_counts) == [2] * 20
    assert set(result.stop_reason) == {"noise"}


@pytest.mark.parametrize("method", ["damped", "unwinding"])
def test_a_negative_frequency_keeps_its_sign(method):
    result = tm.decompose(np.exp(-20j * angles(100)), 1, method=method, sampling_rate=1000)
    assert_close(result.instantaneous_frequency(), -200, 1e-6)


@pytest.mark.parametrize("growth", [0.5, 12])
def test_a_growing_mode_is_reported_as_one(xp, growth, tmp_path):
    pole = np.exp(growth / 300 + 0.4j)
    result = tm.decompose(xp.asarray((2j * pole ** np.arange(300)).real), 1, method="damped")
    result.save(tmp_path / "growing.npz")
    for each in result, tm.load(tmp_path / "growing.npz"):
        assert_close(each.poles, [pole])
        assert_close(each.coefficients, [2j], 1e-6)


def test_a_projection_keeps_the_rate_and_fits_its_own_offset():
    x = np.exp(-np.arange(500) / 400) * np.cos(2 * np.pi * 12 * np.arange(500) / 500)
    learned = tm.decompose(x, 1, method="damped", sampling_rate=500)
    again = tm.project(3 * x + 7, learned)
    assert_close(again.instantaneous_frequency(), 12, 1e-6)
    assert_close(again.trend(), 7, 1e-6)
    assert tm.project(x, learned, sampling_rate=50).sampling_rate == 50
