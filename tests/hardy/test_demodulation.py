import numpy as np
import pytest
import scipy.signal

import hardy
from hardy.arrays import to_numpy

T = 2 * np.pi * np.arange(512) / 512


def test_modulated_tone_gives_back_its_amplitude_phase_and_frequency(xp):
    amplitude, phase = 2 + np.cos(3 * T), 60 * T + 4 * np.sin(T)
    x = xp.asarray(np.stack([amplitude * np.cos(phase)] * 2, axis=1))
    np.testing.assert_allclose(to_numpy(hardy.envelope(x, 0))[:, 1], amplitude, atol=1e-12)
    np.testing.assert_allclose(to_numpy(hardy.instantaneous_phase(x, 0))[:, 1], phase, atol=1e-11)
    hertz = to_numpy(hardy.instantaneous_frequency(x, 0, sampling_rate=512))[:, 1]
    # A difference over the step h is off by up to 4 h^2, which is 6e-4.
    np.testing.assert_allclose(hertz, 60 + 4 * np.cos(T), atol=6e-4)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_chirp_at_360_hz_has_no_spikes(xp, dtype):
    seconds = np.arange(3600) / 360
    x = xp.asarray(scipy.signal.chirp(seconds, 10, 10, 170).astype(dtype))
    hertz = hardy.instantaneous_frequency(x, sampling_rate=360)
    assert hertz.dtype == x.dtype
    # The ends do not meet, which ripples the first and last second.
    np.testing.assert_allclose(to_numpy(hertz)[360:-360], (10 + 16 * seconds)[360:-360], atol=0.3)


def test_a_complex_signal_may_turn_backwards(xp):
    frequency = hardy.instantaneous_frequency(xp.asarray(np.exp(-200j * T)))
    np.testing.assert_allclose(to_numpy(frequency), -200 / 512)


def test_the_nyquist_tone_has_a_positive_frequency():
    np.testing.assert_allclose(hardy.instantaneous_frequency((-1.0) ** np.arange(8)), 0.5)


@pytest.mark.parametrize("rate", [0, -1, np.nan, np.inf])
def test_bad_sampling_rate(rate):
    with pytest.raises(ValueError, match="sampling_rate"):
        hardy.instantaneous_frequency(np.cos(T), sampling_rate=rate)
