"""The random initial states of PDEBench's periodic problems."""

import numpy as np

_EDGE_WIDTH = 0.01
_WINDOW_LENGTH = 0.45
_PERIOD = 1023 / 1024  # of the domain: the published waves span the first to the last of 1024 cells


def random_window(stream: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """Draw a smoothed indicator of an interval inside [0.1, 0.9]."""
    offset = x - stream.uniform(0.1, 0.45)
    return (np.tanh(offset / _EDGE_WIDTH) - np.tanh((offset - _WINDOW_LENGTH) / _EDGE_WIDTH)) / 2


def random_profile(
    stream: np.random.Generator, x: np.ndarray, *, n_waves: int, window_chance: float
) -> np.ndarray:
    """Draw one or two sine waves plus a constant, sometimes folded or windowed.

    Two of the waves are chosen with replacement. As in the published data, a wave that is not
    chosen adds a constant, and one chosen twice has twice its frequency.
    """
    times_chosen = np.bincount(stream.integers(n_waves, size=2), minlength=n_waves)
    period = _PERIOD * len(x) * (x[1] - x[0])
    wavenumber = 2 * np.pi * np.arange(1, n_waves + 1) * times_chosen / period
    amplitude, phase = stream.random(n_waves), stream.uniform(0, 2 * np.pi, n_waves)
    profile = amplitude @ np.sin(wavenumber[:, None] * x + phase[:, None])
    if stream.random() < 0.1:
        profile = np.abs(profile)
    if stream.random() < 0.5:
        profile = -profile
    if stream.random() < window_chance:
        profile = profile * random_window(stream, x)
    return profile


def random_waves(stream: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """Draw a sum of 64 oblique plane waves on the square grid `x` by `x`."""
    modes = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
    amplitude = (2 * np.pi * np.hypot(modes[:, None], modes)) ** -0.5
    weights = amplitude * np.exp(2j * np.pi * stream.random(amplitude.shape))
    waves = np.exp(2j * np.pi * x[:, None] * modes)
    return (waves @ weights @ waves.T).imag


def unit_scaled(profile: np.ndarray) -> np.ndarray:
    """Shift and scale a profile to span [0, 1]."""
    return (profile - profile.min()) / np.ptp(profile)
