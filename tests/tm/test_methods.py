"""Each method of `tm.decompose`, its stopping rules, batches and shared poles."""

import numpy as np
import pytest
import scipy.signal

import tm
from hardy.arrays import to_numpy
from support.signals import (
    METHODS,
    angles,
    assert_close,
    fourier_error,
    heartbeats,
    kernels,
    noise,
    relative_error,
)
from validation import dense_search

every_method = pytest.mark.parametrize("method", METHODS)


def shortfalls(signals, poles):
    """Return the share of the best pole's energy that each pole misses, by polynomial division."""
    n_samples, missed = signals.shape[-1], []
    taylor = np.fft.fft(scipy.signal.hilbert(signals))[:, : n_samples // 2 + 1] / n_samples
    for pole in poles:
        missed.append(1 - dense_search.energy(taylor, pole) / dense_search.best_energy(taylor))
        products = [np.convolve(row, [1, -pole.conj()])[::-1] for row in taylor]
        taylor = np.array([scipy.signal.deconvolve(row, [1, -pole])[0][::-1] for row in products])
    return np.array(missed)


@pytest.mark.parametrize("n_samples", [9, 64, 201])
def test_greedy_finds_the_highest_of_many_rival_peaks(xp, n_samples):
    x = noise(4, n_samples, seed=n_samples)
    poles = to_numpy(tm.decompose(xp.asarray(x), 5, axis=-1, periodic=True).poles)
    for signal, own in zip(x, poles, strict=True):
        assert shortfalls(signal[None], own).max() < 1e-9


@pytest.mark.parametrize("level", [1e-1, 1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("frequency", [1, 3, 9])
def test_greedy_finds_the_top_of_the_ridge_of_a_nearly_pure_tone(frequency, level):
    for x in np.cos(frequency * angles(24)) + level * noise(4, 24, seed=frequency):
        assert shortfalls(x[None], tm.decompose(x, 2, periodic=True).poles).max() < 1e-11


def test_no_backend_steps_off_the_ridge_of_a_nearly_pure_tone(xp):
    x = np.cos(np.arange(1, 25)[:, None] * angles(64)) + 1e-4 * noise(24, 64)
    poles = to_numpy(tm.decompose(xp.asarray(x), 1, periodic=True).poles)
    for signal, own in zip(x, poles, strict=True):
        assert shortfalls(signal[None], own).max() < 1e-3  # a GPU stops on the way along it


def test_tensors_on_the_cpu_get_the_best_of_dozens_of_rival_peaks():
    torch = pytest.importorskip("torch")
    x = np.cos(300 * angles(1024)) + np.cos(420 * angles(1024)) + 1e-3 * noise(8, 1024)
    assert_close(tm.decompose(torch.asarray(x), 1).poles, tm.decompose(x, 1).poles)


def test_greedy_tells_apart_peaks_that_the_grid_cannot():
    poles = 0.999 * np.exp(2j * np.pi * (np.arange(30) / 30 + 0.0123))
    for winner in 0, 11, 29:
        x = kernels(2**15, poles, 1 + 1e-4 * (np.arange(30) == winner))
        assert np.argmin(abs(poles - tm.decompose(x, 1).poles)) == winner


def test_shared_poles_capture_the_most_mean_energy(xp):
    x = noise(3, 48)
    result = tm.decompose(xp.asarray(x), 5, shared_poles=True, periodic=True)
    assert (result.poles.shape, result.coefficients.shape) == ((5,), (3, 5))
    assert shortfalls(x, to_numpy(result.poles)).max() < 1e-9


def test_without_refit_the_coefficients_are_inner_products(xp):
    x = heartbeats(128)
    result = tm.decompose(xp.asarray(x), 6, refit=False, periodic=True)
    fine = scipy.signal.hilbert(scipy.signal.resample(x, 8192))  # where the basis does not alias
    basis = tm.basis(np.exp(1j * angles(8192)), to_numpy(result.poles))
    assert_close(result.coefficients, basis.conj() @ fine / 8192)
    assert_close(result.relative_error, relative_error(x, result.reconstruct()))


def test_the_error_after_each_mode_is_that_of_least_squares(xp):
    x = heartbeats(128)
    result = tm.decompose(xp.asarray(x), 6, periodic=True)
    basis = tm.basis(np.exp(1j * angles(128)), to_numpy(result.poles))
    for k, error in enumerate(to_numpy(result.errors), start=1):
        columns = np.concatenate([basis[:k].real, basis[:k].imag]).T
        assert_close(error, relative_error(x, columns @ np.linalg.lstsq(columns, x)[0]))


def test_n_best_recovers_poles_that_greedy_misses(xp):
    poles = np.array([-0.6 + 0.3j, 0.5 + 0.6j, 0.8 + 0.2j])
    x = xp.asarray(kernels(128, poles, [1, -1j, 0.7]))
    assert float(tm.decompose(x, 3).relative_error) > 1e-2
    assert_close(np.sort(to_numpy(tm.decompose(x, 3, method="n-best").poles)), poles, 1e-6)


def test_damped_recovers_frequencies_decays_and_amplitudes(xp):
    poles, weights = np.exp([-0.02 + 1.1j, 0.5j]), np.array([2 - 1j, 0.5j])
    x = (weights @ poles[:, None] ** np.arange(200)).real
    result = tm.decompose(xp.asarray(x), 2, method="damped")
    order = np.argsort(to_numpy(result.poles))
    assert_close(to_numpy(result.poles)[order], poles, 1e-7)
    assert_close(to_numpy(result.coefficients)[order], weights, 1e-5)


def test_unwinding_divides_out_the_inner_factor(xp):
    z, zeros = np.exp(1j * angles(256)), np.array([-0.4 + 0.2j, 0.5j])
    inner = z**7 * np.prod([(z - zero) / (1 - zero.conj() * z) for zero in zeros], axis=0)
    result = tm.decompose(xp.asarray((inner / (1 - 0.3 * z)).real), 1, method="unwinding")
    delays, found = map(to_numpy, result.inner_factors)
    assert delays == [6]  # the pole at zero, which takes the mean, has given one z
    assert_close(np.sort(found[~np.isnan(found)]), zeros, 1e-7)
    assert_close(result.poles, [0.3], 1e-6)
    assert result.n_stored == 4 + 1 + 2 * 2 + 1  # pole and coefficient, power, zeros, offset


def test_auto_takes_the_least_error_for_each_signal():
    x = np.stack([kernels(128, [0.9, -0.8j], [1, 1]), np.cos(17.3 * angles(128)), noise(128)])
    result = tm.decompose(x, 2, method="auto")
    errors = [tm.decompose(x, 2, method=method).relative_error for method in METHODS[:-1]]
    assert_close(result.relative_error, np.min(errors, axis=0))
    assert list(result.method[:2]) == ["n-best", "damped"]


@pytest.mark.parametrize("x", [noise(100), np.sign(np.sin(5 * angles(99) + 0.1)), heartbeats(200)])
@pytest.mark.parametrize("n_modes", [1, 7])
def test_auto_is_never_worse_than_fourier(x, n_modes):
    error = tm.decompose(x, n_modes, method="auto").relative_error
    assert error <= fourier_error(x, n_modes) + 1e-12


@every_method
def test_backends_agree_and_report_the_true_error(xp, method):
    x = np.stack([heartbeats(96, 1), np.cos(9.5 * angles(96)) + angles(96) + noise(96) / 10])
    given = xp.asarray(x)
    result, on_numpy = (tm.decompose(each, 2, method=method) for each in (given, x))
    assert type(result.poles) is type(given)
    assert result.reconstruct().device == given.device
    assert_close(result.relative_error, relative_error(x, result.reconstruct()))
    assert_close(result.relative_error, on_numpy.relative_error, 1e-5)


@every_method
def test_complex_signals_report_the_true_error(method):
    x = noise(2, 60, complex_values=True)
    result = tm.decompose(x, 4, method=method)
    assert_close(result.relative_error, relative_error(x, result.reconstruct()))
    assert (result.relative_error < 0.95).all()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_precision_is_kept(xp, dtype):
    x = xp.asarray(heartbeats(64).astype(dtype))
    result = tm.decompose(x, 2)
    assert result.reconstruct().dtype == result.components().dtype == x.dtype
    assert to_numpy(result.poles).dtype == np.result_type(dtype, np.complex64)


@every_method
def test_a_batch_gives_what_each_signal_gives_alone(method):
    x = np.stack([heartbeats(80, 1), np.zeros(80), kernels(80, [0.5], [1]), noise(80)])
    result = tm.decompose(np.moveaxis(x.reshape(2, 2, 80), 2, 1), 3, axis=1, method=method)
    assert result.components().shape == (2, 3, 80, 2)
    for index, signal in zip(np.ndindex(2, 2), x, strict=True):
        alone = tm.decompose(signal, 3, method=method)
        assert result.stop_reason[index] == alone.stop_reason
        assert_close(result.reconstruct()[index[0], :, index[1]], alone.reconstruct(), 1e-6)
        assert not result.coefficients[index][alone.n_modes :].any()
        assert not result.poles[index][alone.n_modes :].any()


def test_a_batch_of_several_chunks_keeps_its_order():
    radii = np.linspace(0.1, 0.9, 40)
    result = tm.decompose([kernels(2048, [radius], [1]) for radius in radii], 1)
    assert_close(result.poles[:, 0], radii)


@every_method
def test_a_tolerance_is_met_and_named(method):
    x = heartbeats(128, 1)
    result = tm.decompose(x, tolerance=0.2, method=method)
    assert result.stop_reason == "tolerance"
    assert np.std(x) * 0.2 >= np.sqrt(np.mean((x - result.reconstruct()) ** 2))
    assert tm.decompose(x, 1, tolerance=1e-3, method=method).stop_reason == "n_modes"


def test_each_signal_stops_at_the_first_mode_that_meets_the_tolerance(xp):
    x = np.stack([heartbeats(128, 1), heartbeats(128, 2)])
    result = tm.decompose(xp.asarray(x), tolerance=0.2)
    limits = 0.2 * x.std(axis=1) / np.sqrt(np.mean(x**2, axis=1))
    needed = 1 + np.argmax(tm.decompose(x, 30).errors <= limits[:, None], axis=1)
    assert needed[0] < needed[1]
    assert list(result.mode_counts) == list(needed)


def test_stopping_at_the_noise_level_denoises(xp):
    clean = kernels(512, [0.9j, -0.85], [1, 1])
    result = tm.decompose(xp.asarray(clean + 0.3 * noise(512)), noise_level=0.31)
    assert result.stop_reason == "noise"
    assert np.std(to_numpy(result.reconstruct()) - clean) < 0.15


def test_a_target_out_of_reach_is_a_warning(monkeypatch):
    monkeypatch.setattr(tm.limits, "MAX_MODES", 4)
    with pytest.warns(RuntimeWarning, match="not met with 4 modes"):
        assert tm.decompose(noise(64), tolerance=0.01).stop_reason == "limit"


def test_poles_of_an_ensemble_fit_new_signals(xp):
    x = kernels(128, [0.7j, -0.8], noise(7, 2, complex_values=True))
    learned = tm.decompose(xp.asarray(x[:5]), 2, method="n-best", shared_poles=True)
    for poles in learned, learned.poles:
        assert_close(tm.project(xp.asarray(x[5:]), poles).reconstruct(), x[5:], 1e-5)


def test_projection_on_zero_poles_is_the_fourier_series(xp):
    x = noise(32)
    expected = np.fft.rfft(x)[:5] * [1, 2, 2, 2, 2] / 32
    assert_close(tm.project(xp.asarray(x), [0] * 5, periodic=True).coefficients, expected)


@every_method
def test_projection_on_a_result_repeats_it(method):
    x = heartbeats(100)
    result = tm.decompose(x, 3, method=method)
    assert_close(tm.project(x, result).reconstruct(), result.reconstruct())


@pytest.mark.parametrize("options", [{}, {"shared_poles": True}, {"method": "unwinding"}])
def test_more_modes_read_no_more_values_from_the_device(monkeypatch, options):
    strict = pytest.importorskip("array_api_strict")
    x, reads = strict.asarray(noise(2, 64), device=strict.Device("device1")), []
    for name in "__bool__", "__int__", "__float__", "__complex__", "__index__", "to_device":

        def counted(*arguments, original=getattr(type(x), name)):  # noqa: B008
            reads[-1] += 1
            return original(*arguments)

        monkeypatch.setattr(type(x), name, counted)
    for n_modes in 1, 3:
        reads.append(0)
        tm.decompose(x, n_modes, **options)
    assert reads[0] == reads[1] > 0


def test_no_method_uses_the_clip_that_waits_for_a_gpu(monkeypatch):
    strict = pytest.importorskip("array_api_strict")
    monkeypatch.delattr(strict, "clip")
    x = heartbeats(100)
    result = tm.decompose(strict.asarray(x), 2, method="auto", noise_level=1e-6)
    assert_close(result.relative_error, tm.decompose(x, 2, method="auto").relative_error, 1e-4)


@pytest.mark.parametrize("method", ["greedy", "n-best", "unwinding", "damped"])
def test_signals_that_converge_at_different_steps_get_their_own_results_in_a_batch(method):
    x = np.vstack([noise(4, 90).cumsum(axis=1), heartbeats(90), np.cos(np.arange(90.0)), noise(90)])
    alone = [tm.decompose(row, 4, method=method).reconstruct() for row in x]
    assert_close(tm.decompose(x, 4, method=method).reconstruct(), np.array(alone), 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"allow_gaps": True, "method": "greedy"}, "allow_gaps"),
        ({"n_modes": 0}, "n_modes.*got 0"),
        ({"n_modes": 2.5}, "whole number"),
        ({"n_modes": 2049}, "1 to 2,048"),
        ({"n_modes": 257, "method": "auto"}, "1 to 256"),
        ({"n_modes": (2, 2)}, r"axis=\(0, 1\)"),
        ({"tolerance": np.nan}, "positive"),
        ({"noise_level": -1}, "positive"),
        ({"n_modes": 2, "method": "fast"}, "choose one of"),
        ({"n_modes": 2, "method": "damped", "refit": False}, "refit"),
        ({"n_modes": 2, "sampling_rate": 0}, "sampling_rate"),
        ({"n_modes": 2, "axis": 1}, "out of range"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tm.decompose(noise(32), **options)


def test_bad_signals_and_poles_are_named():
    with pytest.raises(ValueError, match="no samples"):
        tm.decompose([], 2)
    with pytest.raises(ValueError, match="decompose_recording"):
        tm.decompose(np.broadcast_to(1.0, 2**24 + 1), 2)
    with pytest.raises(ValueError, match="poles"):
        tm.project(noise(32), [1.0])
    with pytest.raises(ValueError, match="batch of shape"):
        tm.project(noise(3, 32), np.zeros((2, 4)))
