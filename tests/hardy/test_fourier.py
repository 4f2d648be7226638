import numpy as np
import pytest

import hardy

T = 2 * np.pi * np.arange(16) / 16


@pytest.mark.parametrize(
    ("x", "axis", "energies"),
    [
        (2 + 4 * np.cos(3 * T) + np.cos(8 * T), None, [8, 4, 1]),
        (3 * np.exp(1j * T) + 2 * np.exp(-1j * T), None, [9, 4]),
        (4 * np.cos(T[:, None] - 2 * T) + 2 * np.sin(T[:, None] + 2 * T), (0, 1), [8, 2]),
    ],
)
def test_errors_follow_parsevals_identity(xp, x, axis, energies):
    expected = np.zeros(20)
    expected[: len(energies)] = np.sqrt(1 - np.cumsum(energies) / sum(energies))
    actual = hardy.fourier_errors(xp.asarray(x), 20, axis)
    np.testing.assert_allclose(actual, expected, atol=1e-14)


def test_a_batch_with_a_zero_signal():
    x = np.stack([0 * T, 3 * np.cos(T) + 4 * np.cos(2 * T)], axis=1)
    np.testing.assert_allclose(hardy.fourier_errors(x, 1, axis=0), [[0], [0.6]])


@pytest.mark.parametrize("wave", [np.sin, lambda angle: np.exp(1j * angle)])
def test_a_free_trend_is_fitted_together_with_the_terms(wave):
    x = 5 + 2 * T + 4 * wave(T) + wave(5 * T)
    first = [np.ones(16), T, wave(T)] + ([] if np.iscomplexobj(x) else [np.cos(T)])
    left = np.sqrt(np.linalg.lstsq(np.transpose(first), x)[1][0]) / np.linalg.norm(x)
    np.testing.assert_allclose(hardy.fourier_errors(x, 2, trend=True), [left, 0], atol=1e-7)
    image = 3 * T[:, None] - T + wave(T[:, None] + 2 * T)
    np.testing.assert_allclose(hardy.fourier_errors(image, 1, (0, 1), trend=True), 0, atol=1e-7)
