import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.signal

import hardy
from hardy.arrays import to_numpy

# Each route of hardy.hilbert_routes, odd and even: a matrix, the FFT, and a padded convolution.
LENGTHS = [1, 2, 3, 8, 127, 128, 243, 256, 2 * 131, 997, 49_999]
ONE_SIGNAL = [
    hardy.hilbert_transform,
    hardy.analytic_signal,
    hardy.hardy_projection,
    hardy.envelope,
    hardy.instantaneous_phase,
    hardy.instantaneous_frequency,
    lambda x, **options: hardy.inner_outer(x, **options).outer,
]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-13), ("float32", 1e-5)])
def test_analytic_signal_and_hilbert_transform_match_scipy(xp, dtype, tolerance):
    for n in LENGTHS:
        x = noise(n).astype(dtype)
        expected = scipy.signal.hilbert(x.astype(float))
        given = xp.asarray(x)
        analytic, transform = hardy.analytic_signal(given), hardy.hilbert_transform(given)
        assert analytic.device == transform.device == given.device
        assert to_numpy(analytic).dtype == np.result_type(dtype, np.complex64)
        assert transform.dtype == given.dtype
        np.testing.assert_allclose(to_numpy(analytic), expected, atol=tolerance, rtol=0)
        np.testing.assert_allclose(to_numpy(transform), expected.imag, atol=tolerance, rtol=0)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_any_axis_of_a_batch(xp, axis):
    x = noise(131, 5, 144)
    actual = to_numpy(hardy.analytic_signal(xp.asarray(x), axis))
    np.testing.assert_allclose(actual, scipy.signal.hilbert(x, axis=axis), atol=1e-13)


def test_complex_exponentials_follow_the_multipliers(xp):
    z = np.exp(2j * np.pi * np.arange(16) / 16)
    x = xp.asarray(5 + z**3 + 2 * z**-2 + 7 * z**8)
    transform, projection = hardy.hilbert_transform(x), hardy.hardy_projection(x)
    np.testing.assert_allclose(to_numpy(transform), -1j * z**3 + 2j * z**-2, atol=1e-13)
    np.testing.assert_allclose(to_numpy(projection), 5 + z**3 + 7 * z**8, atol=1e-13)


def test_projection_over_two_axes_keeps_one_quadrant(xp):
    x = noise(6, 7)
    spectrum = np.fft.fft2(x)
    spectrum[4:], spectrum[:, 4:] = 0, 0
    actual = to_numpy(hardy.hardy_projection(xp.asarray(x), (0, 1)))
    np.testing.assert_allclose(actual, np.fft.ifft2(spectrum), atol=1e-14)


def test_szego_kernel_reproduces_values_under_the_inner_product(xp):
    z, a = np.exp(2j * np.pi * np.arange(128) / 128), 0.3 - 0.4j
    value = hardy.inner_product(xp.asarray(np.exp(z)), xp.asarray(1 / (1 - np.conj(a) * z)))
    assert complex(value) == pytest.approx(np.exp(a), abs=1e-14)


@pytest.mark.parametrize("n", [7, 8])
def test_analytic_weights_are_scipys_multiplier(xp, n):
    expected = np.fft.fft(scipy.signal.hilbert(np.eye(n)[0]))[: n // 2 + 1]
    actual = hardy.analytic_weights(n, xp.asarray([1.0]))
    np.testing.assert_allclose(to_numpy(actual), expected, atol=1e-14)


def test_nyquist_term_is_kept_once_on_every_axis(xp):
    line = (-1.0) ** np.arange(8)
    for x, axis in [(line, 0), (np.outer(line, line), (0, 1))]:
        actual = to_numpy(hardy.analytic_signal(xp.asarray(x), axis))
        np.testing.assert_allclose(actual, x, atol=1e-14)


@pytest.mark.parametrize("shape", [(9,), (6, 7), (4, 5, 6)])
def test_branches_match_their_fourier_definition_and_recombine(xp, shape):
    x, axes = noise(*shape), tuple(range(len(shape)))
    branches = hardy.analytic_branches(xp.asarray(x), axes)
    for signs, branch in zip(hardy.branch_signs(len(shape)), to_numpy(branches), strict=True):
        expected = np.zeros(shape, complex)
        for index in itertools.product(*(range(n // 2 + 1) for n in shape)):
            weight = np.prod([2 if 0 < 2 * k < n else 1 for k, n in zip(index, shape, strict=True)])
            expected[index] = weight * np.fft.fftn(x)[tuple(np.multiply(signs, index))]
        np.testing.assert_allclose(np.fft.fftn(branch), expected, atol=1e-11)
    np.testing.assert_allclose(to_numpy(hardy.combine_branches(branches, axes)), x, atol=1e-13)


def test_gradients_flow_through_torch():
    torch = pytest.importorskip("torch")
    x = torch.tensor(noise(10), requires_grad=True)
    for function in (hardy.analytic_signal, hardy.hardy_projection, hardy.envelope):
        assert torch.autograd.gradcheck(function, x)


@pytest.mark.parametrize("function", ONE_SIGNAL)
class TestInputs:
    def test_a_column_needs_an_axis(self, function):
        with pytest.raises(ValueError, match="axis=0"):
            function(noise(1000, 1))
        np.testing.assert_allclose(function(noise(1000, 1), axis=0)[:, 0], function(noise(1000)))

    def test_integers_lists_and_series_equal_floats(self, function):
        counts = np.array([32767, -32767, 32767, 5, -32767, 9, 32767], dtype=np.int16)
        for x in (counts, counts.astype(">i2"), counts > 0, counts.tolist(), pd.Series(counts)):
            np.testing.assert_array_equal(function(x), function(np.asarray(x, dtype=float)))

    def test_views_are_accepted_and_never_modified(self, function):
        x = noise(3, 200)
        for view in (x[:, ::-1], np.asfortranarray(x)):
            view.flags.writeable = False
            np.testing.assert_allclose(function(view), function(view.copy("C")), atol=1e-11)

    def test_missing_values_are_counted(self, function):
        masked = np.ma.masked_equal([1, 2, -999, 4, -999], -999)
        for x in (masked, masked.astype(float).filled(np.nan)):
            with pytest.raises(ValueError, match="2 missing"):
                function(x)

    @pytest.mark.parametrize("x", [[], 3.0, ["a", "b"]])
    def test_what_is_no_signal_is_refused(self, function, x):
        with pytest.raises(ValueError, match=r"samples|numbers"):
            function(x)

    def test_zeros_give_no_nan(self, function):
        assert np.isfinite(function(np.zeros(16))).all()


def test_analytic_signal_refuses_to_drop_negative_frequencies():
    with pytest.raises(ValueError, match="negative frequencies"):
        hardy.analytic_signal(np.exp(-1j * np.arange(8)))
