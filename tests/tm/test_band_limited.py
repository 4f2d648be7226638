import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tm
from hardy.arrays import to_numpy
from support.literal import basis_function, circle, random_poles


def series_by_fft(poles, n_terms):
    samples = [basis_function(circle(512), poles, k) for k in range(len(poles))]
    return np.fft.fft(samples, norm="forward")[:, :n_terms]


@pytest.mark.parametrize("n_points", [1, 2, 9, 32])
@pytest.mark.parametrize(("dtype", "tolerance"), [("complex64", 1e-5), ("complex128", 1e-13)])
def test_batches_keep_their_backend_and_precision(xp, n_points, dtype, tolerance):
    poles = random_poles(np.random.default_rng(0), (2, 3, 5)).astype(dtype)
    samples = tm.band_limited_basis(xp.asarray(poles), n_points)
    assert samples.device == xp.asarray(poles).device
    assert to_numpy(samples).dtype == dtype
    series = series_by_fft(poles[1, 2].astype(complex), n_points // 2 + 1)
    expected = np.fft.ifft(series, n_points, norm="forward")
    assert_allclose(to_numpy(samples)[1, 2], expected, atol=tolerance)


def test_the_realization_gives_the_exact_basis(xp):
    poles, z = np.array([0.5j, 0, 0.5j, -0.99]), 0.6 + 0.8j
    shift, start = map(to_numpy, tm.shift_realization(xp.asarray(poles)))
    expected = [basis_function(z, poles, k) for k in range(4)]
    assert_allclose(np.linalg.solve(np.eye(4) - z * shift, start), expected, atol=1e-13)


def test_a_long_series_of_many_poles_stays_orthonormal():
    poles = random_poles(np.random.default_rng(1), 64, 0.99).astype(np.complex64)
    series = tm.taylor_coefficients(poles, 8192)
    assert_allclose(series @ series.conj().T, np.eye(64), atol=1e-4)


def test_gradients_at_zero_and_repeated_poles(device):
    poles = torch.tensor(np.array([0, 0, 0.5j, 0.5j]), device=device, requires_grad=True)
    assert torch.autograd.gradcheck(lambda a: tm.taylor_coefficients(a, 7), poles)


def test_unchecked_call_reads_no_values():
    poles = torch.empty(2, 5, dtype=torch.complex64, device="meta")
    assert tm.band_limited_basis(poles, 16, check=False).shape == (2, 5, 16)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (tm.taylor_coefficients, ([0.5], 0), "at least one term"),
        (tm.taylor_coefficients, ([1.0], 4), "open unit disk"),
        (tm.band_limited_basis, ([0.5], 0), "at least one point"),
        (tm.band_limited_basis, ([np.nan], 4), "NaN"),
        (tm.shift_realization, (0.5,), "put a single pole in a list"),
    ],
)
def test_bad_input_names_its_cause(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
