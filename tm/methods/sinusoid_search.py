"""Where damped sinusoids start from: the best one on a grid, and the largest Fourier terms."""

import math

from hardy.arrays import Array, fft_module, is_complex
from tm.backends import namespace

_DECAY_RATIO = 4  # between the decays that are tried for a new mode
_FADED = 8  # after falling by exp(-8), a mode no longer matters for the search


def best_sinusoid(residual: Array) -> Array:
    """Return the logarithm ``(n_groups, 1)`` of the pole, on a grid, that matches best.

    For one decay, the FFT of the signal times that envelope scores every frequency at once.
    """
    from scipy.fft import next_fast_len

    xp, n_samples = namespace(residual), residual.shape[-1]
    time = xp.arange(n_samples, dtype=xp.float64, device=residual.device)
    n_decays = int(math.log(n_samples, _DECAY_RATIO))
    decays = [0, *(2 * _DECAY_RATIO**j / n_samples for j in range(n_decays))]
    heights, logarithms = [], []
    for decay in decays:
        length = min(n_samples, math.ceil(_FADED / decay)) if decay else n_samples
        envelope = xp.exp(-decay * time[:length])
        size = 2 * next_fast_len(2 * length, real=True)  # even, with four points to a bin
        power = _power(residual[..., :length] * envelope, size) / xp.sum(envelope**2)
        heights.append(xp.max(power, axis=1))
        logarithms.append(_angles(xp.argmax(power, axis=1), size) - decay)
    best = xp.argmax(xp.stack(heights, axis=1), axis=1, keepdims=True)
    return xp.take_along_axis(xp.stack(logarithms, axis=1), best, axis=1)


def largest_fourier_terms(signals: Array, n_terms: int) -> tuple[Array, Array]:
    """Return the logarithms of their poles, and the energy that each takes, strongest first."""
    xp, n_samples = namespace(signals), signals.shape[-1]
    power = _power(signals, n_samples) / n_samples**2
    bins = xp.argsort(-power, axis=1)[:, : min(n_terms, power.shape[1])]
    return _angles(bins, n_samples), xp.take_along_axis(power, bins, axis=1)


def _power(signals: Array, size: int) -> Array:
    """Sum the channels' spectra. A real signal's frequency includes its negative."""
    xp, fft = namespace(signals), fft_module(signals)
    if is_complex(signals):
        return xp.sum(abs(fft.fft(signals, n=size)) ** 2, axis=1)
    power = xp.sum(abs(fft.rfft(signals, n=size)) ** 2, axis=1)
    if size > 2:
        power[:, 1 : (size + 1) // 2] *= 2
    return power


def _angles(bins: Array, size: int) -> Array:
    xp = namespace(bins)
    return xp.astype(bins, xp.complex128) * (2j * math.pi / size)
