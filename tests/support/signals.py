"""Generated signals, and the plain measures that their decompositions are held to."""

import numpy as np

from hardy.arrays import to_numpy

METHODS = ["greedy", "n-best", "unwinding", "damped", "auto"]


def angles(n_samples):
    return 2 * np.pi * np.arange(n_samples) / n_samples


def kernels(n_samples, poles, weights):
    """Return the real part of a weighted sum of unnormalized Szegő kernels."""
    z = np.exp(1j * angles(n_samples))
    return (np.asarray(weights) @ (1 / (1 - np.outer(np.conj(poles), z)))).real


def heartbeats(n_samples, n_beats=3, seed=0):
    """Return sharp spikes, each followed by a broad wave, with a little noise."""
    rng, time = np.random.default_rng(seed), np.arange(n_samples) * n_beats / n_samples
    x = 0.003 * rng.standard_normal(n_samples)
    for start in np.arange(n_beats) + rng.uniform(0.25, 0.4, n_beats):
        for delay, width, height in (0, 0.02, 1), (0.04, 0.02, -0.3), (0.3, 0.08, 0.25):
            x += height * rng.uniform(0.8, 1.2) * np.exp(-(((time - start - delay) / width) ** 2))
    return x


def noise(*shape, seed=0, complex_values=False):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(shape)
    return x + 1j * rng.standard_normal(shape) if complex_values else x


def relative_error(x, y, axis=-1):
    return np.linalg.norm(x - to_numpy(y), axis=axis) / np.linalg.norm(x, axis=axis)


def fourier_error(x, n_terms):
    """Return the error of the `n_terms` largest terms of a real signal's spectrum."""
    spectrum = np.fft.rfft(x)
    spectrum[np.argsort(-abs(spectrum))[n_terms:]] = 0
    return relative_error(x, np.fft.irfft(spectrum, len(x)))


def assert_close(actual, expected, atol=1e-9):
    actual, expected = to_numpy(actual), to_numpy(expected)
    assert expected.ndim == 0 or actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol)
