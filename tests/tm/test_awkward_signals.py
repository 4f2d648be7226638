"""Inputs on which other decomposition tools go wrong."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import tm
from hardy.arrays import to_numpy
from support.signals import (
    METHODS,
    angles,
    assert_close,
    heartbeats,
    kernels,
    noise,
    relative_error,
)

every_method = pytest.mark.parametrize("method", METHODS)


def test_channels_that_share_poles_keep_their_own_coefficients(xp):
    x = noise(12, 3) @ [heartbeats(512, 1, seed) for seed in range(3)]
    x -= x.mean(axis=1, keepdims=True)
    result = tm.decompose(xp.asarray(x), 21, shared_poles=True)
    assert relative_error(x, result.reconstruct()).max() < 0.2


@pytest.mark.parametrize("n_samples", [1, 2, 3, 32])
@every_method
def test_the_error_never_grows_on_a_short_signal(method, n_samples):
    x = 40 + 30 * np.sin(0.57 * np.arange(n_samples)) + 5 * noise(n_samples)
    result = tm.decompose(x, 31, method=method)
    assert (np.diff(result.errors, prepend=1) <= 0).all()
    assert relative_error(x, result.reconstruct()) < 1e-3


def test_asking_for_more_modes_never_raises_the_error():
    x = 40 + 30 * np.sin(0.57 * np.arange(32)) + 5 * noise(32)
    errors = [relative_error(x, tm.decompose(x, n).reconstruct()) for n in range(1, 32)]
    assert np.diff(errors).max() < 1e-6


def test_a_pole_near_the_circle_is_found(xp):
    x = kernels(4096, [0.999], [1])
    assert relative_error(x, tm.decompose(xp.asarray(x), 2).reconstruct()) < 0.02


def test_n_best_finds_a_pole_near_the_circle_exactly():
    assert_close(tm.decompose(kernels(4096, [0.999], [1]), 1, method="n-best").poles, [0.999])


@pytest.mark.parametrize("method", ["unwinding", "damped", "auto"])
def test_a_pure_tone_is_one_mode(method):
    x = np.cos(40 * angles(1024))
    result = tm.decompose(x, 10, method=method)
    assert (result.n_modes, result.stop_reason) == (1, "exact")
    assert_close(result.reconstruct(), x)


def test_greedy_says_how_much_of_a_pure_tone_it_leaves():
    x = np.cos(40 * angles(1024))
    result = tm.decompose(x, 10)
    assert result.stop_reason == "n_modes"
    assert_close(result.relative_error, relative_error(x, result.reconstruct()))


def test_missing_values_are_counted(xp):
    x = noise(200)
    x[100:159] = np.nan
    for given in xp.asarray(x), np.ma.array(noise(200), mask=np.isnan(x)):
        with pytest.raises(ValueError, match=r"59 missing.*Fill them"):
            tm.decompose(given, 5)


@pytest.mark.parametrize("shape", [(256, 12), (1000, 1)])
def test_columns_need_an_axis(shape):
    x = noise(*shape)
    with pytest.raises(ValueError, match="axis=0"):
        tm.decompose(x, 2)
    assert_close(tm.decompose(x, 2, axis=0).reconstruct(), tm.decompose(x.T, 2).reconstruct().T)


def test_negative_frequencies_are_kept(xp):
    x = np.exp(1j * angles(1024)) + np.exp(-3j * angles(1024))
    result = tm.decompose(xp.asarray(x), 11)
    assert relative_error(x, to_numpy(result.components()).sum(axis=0)) < 0.05  # 0.707 without


def test_the_nyquist_term_is_kept_once():
    x = (-1.0) ** np.arange(8)
    assert_close(tm.decompose(x, 1, method="auto").reconstruct(), x)
    assert_close(tm.project(x, [0] * 5, refit=False).reconstruct(), x)
    board = np.outer(x, x)
    assert_close(tm.decompose(board, 2, axis=(0, 1), method="auto").reconstruct(), board, 1e-6)


@pytest.mark.parametrize("n_samples", [997, 49_999])
def test_prime_lengths_give_the_same_pole(xp, n_samples):
    result = tm.decompose(xp.asarray(kernels(n_samples, [0.9j], [2])), 1)
    assert_close(result.poles, [0.9j])
    assert_close(result.coefficients, [-1.8j / np.sqrt(1 - 0.81)], 1e-7)
    assert_close(result.offset, 2)


def _read_only(x):
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: (32767 * np.clip(2 * x, -1, 1)).astype(np.int16),
        lambda x: x > 0.1,
        list,
        pd.Series,
        _read_only,
        lambda x: x[::-1],
        lambda x: np.asfortranarray([x, x**2]),
    ],
)
def test_any_container_gives_the_result_of_float64_and_is_left_alone(convert):
    given = convert(heartbeats(128) - 0.5 * heartbeats(128, seed=1))
    plain = np.array(given, dtype=float, order="C")
    assert_close(tm.decompose(given, 4).poles, tm.decompose(plain.copy(), 4).poles)
    np.testing.assert_array_equal(given, plain)


@pytest.mark.parametrize("value", [0.0, 3.5])
@every_method
def test_a_constant_stops_early(method, value):
    for n_modes in 2, 20:
        result = tm.decompose(np.full(50, value), n_modes, method=method)
        assert (result.n_modes, result.stop_reason) == (0, "exact")
        assert_close(result.relative_error, 0, 1e-12)
        assert_close(result.reconstruct(), value, 1e-11)


def test_a_constant_stops_early_on_every_backend(xp):
    x = np.outer([0, 3.5], np.ones(50))
    result = tm.decompose(xp.asarray(x), 3)
    assert list(result.mode_counts) == [0, 0]
    assert_close(result.reconstruct(), x)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scale_changes_only_the_coefficients(xp, dtype, scale):
    x = heartbeats(128)
    plain, scaled = tm.decompose(x, 3), tm.decompose(xp.asarray((x * scale).astype(dtype)), 3)
    assert_close(scaled.poles, plain.poles, 1e-5)
    assert_close(to_numpy(scaled.coefficients) / scale, plain.coefficients, 1e-5)


def test_a_jump_between_the_ends_uses_no_modes():
    t = angles(512)
    x = np.cos(8 * t) + t
    result, plain = (tm.decompose(x, 1, method="auto", periodic=flag) for flag in (False, True))
    assert_close(result.trend(), t)
    assert_close(result.reconstruct(), x)
    assert plain.jump == 0
    assert plain.stop_reason == "n_modes" != result.stop_reason
    smooth = kernels(512, [0.8j], [1])
    assert_close(tm.decompose(smooth + t - t.mean(), 1).reconstruct(), smooth + t - t.mean())


def test_a_tolerance_ignores_the_offset_of_raw_counts():
    x = np.round(1024 + 200 * heartbeats(1000))
    result = tm.decompose(x, tolerance=0.05)
    assert np.std(x - result.reconstruct()) <= 0.05 * np.std(x)


@every_method
@pytest.mark.parametrize(
    "options",
    [{"n_modes": 4}, {"tolerance": 0.3}, {"n_modes": 3, "axis": (0, 1)}],
    ids=["count", "target", "image"],
)
def test_progress_rises_to_its_total_and_can_interrupt(method, options):
    def interrupt(done, total):
        assert done < total
        raise KeyboardInterrupt

    x, calls = heartbeats(200).reshape(2, 100), []
    tm.decompose(x, method=method, progress=lambda *call: calls.append(call), **options)
    done, totals = zip(*calls, strict=True)
    assert list(done) == sorted(done) and len(set(done)) > 2
    assert set(totals) == {done[-1]}
    assert all(type(number) is int for number in done + totals)
    with pytest.raises(KeyboardInterrupt):
        tm.decompose(x, method=method, progress=interrupt, **options)


@pytest.mark.parametrize("zeros_per_mode", [4, 32])
def test_a_batch_of_short_signals_needs_little_memory(zeros_per_mode):
    x = noise(300 if zeros_per_mode == 4 else 12, 8)
    tracemalloc.start()
    tm.decompose(x, 1, method="unwinding", axis=-1, zeros_per_mode=zeros_per_mode)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6


def test_a_long_signal_needs_under_200_bytes_a_sample(monkeypatch):
    monkeypatch.setattr("tm.methods.pole_search._MAX_TURNS", 2**16)  # as for the longest
    x = kernels(2**18, [0.999j], [1])
    tm.decompose(x[:64], 1)  # loads SciPy
    tracemalloc.start()
    result = tm.decompose(x, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(x)
    assert_close(result.poles, [0.999j], 1e-7)


def test_memory_is_a_small_multiple_of_the_signal():
    x = heartbeats(2**17, 100)
    tracemalloc.start()
    tm.decompose(x, 30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * x.nbytes  # the modes alone would be 60 times its size
