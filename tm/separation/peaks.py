"""The peaks of spectrograms with windows of every length.

Under a Gaussian window, the logarithm of a chirp's spectrum is a parabola. So three bins give a
peak's frequency, chirp rate, amplitude and phase, and tell whether it is one oscillation at all.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardy.arrays import fft_module, is_complex
from tm.bases.spectra import periodogram
from tm.separation.splines import cached_if_small

SIGMAS = 7
"""The standard deviations of the Gaussian in the length of a window."""

HOPS = 4
"""The frames that start in the length of a window."""

MIN_WINDOW = 16

LEAST_SNR = 4.0
"""The power of a peak over that of the noise."""

# In radians and in deviations of the window.
_LOWEST = 2.3  # frequency, below which a real signal's peak meets its mirror image
_FASTEST_CHIRP = 2.5
_MARGIN = 1.7  # from a frame's center to the edge of the signal

_FRAMES_FOR_A_MEDIAN = 24
_HUMP = 4  # bands


class Peaks(NamedTuple):
    """Peaks in order of window, time and frequency. Rates are per deviation of their window."""

    windows: np.ndarray
    frames: np.ndarray  # counted through all the windows, with a gap after each
    times: np.ndarray
    frequencies: np.ndarray
    chirps: np.ndarray
    growths: np.ndarray  # of the amplitude's logarithm
    logarithms: np.ndarray  # of the complex amplitudes
    snrs: np.ndarray


class _Maxima(NamedTuple):
    """The cells that are higher than both neighbors and than the noise."""

    windows: np.ndarray
    frames: np.ndarray
    times: np.ndarray
    angles: np.ndarray  # of their bins, in radians per sample
    levels: np.ndarray  # of the noise
    triples: np.ndarray  # (n, 3): the spectrum below, at and above each


def all_windows(n_samples: int) -> list[int]:
    """Return the powers of two that a signal of this length has room for."""
    return [1 << k for k in range(MIN_WINDOW.bit_length() - 1, (3 * n_samples // 2).bit_length())]


def find_peaks(x: np.ndarray, windows: Sequence[int], least_variance: float) -> Peaks:
    """Return the peaks of the spectrograms that look like one chirp each."""
    is_real = not is_complex(x)
    found = _maxima(x.astype(np.float32 if is_real else np.complex64), windows, least_variance)
    # With phases taken at a frame's center, neighboring bins differ by a sign.
    below, center, above = found.triples.T.astype(complex) + 1e-30
    up, down = np.log(-above / center), np.log(-below / center)
    center *= 1 - 2 * (np.rint(found.angles * found.windows / (2 * math.pi)) % 2)
    snrs, deviations = abs(center) ** 2 / found.levels, found.windows / SIGMAS
    step, bins = 2 * math.pi / SIGMAS, found.angles * deviations

    width = -(step**2) / (up + down - 1e-12)  # 1 - i chirp, for a chirp
    summits = bins + step * (up - down).real / (1e-12 - 2 * (up + down).real)
    # Noise moves the curvature the most, so a weak peak is given the benefit of the doubt.
    is_pure = abs(width.real - 1) < 0.3 + 3 * abs(width) ** 2 / np.sqrt(snrs)
    is_pure &= abs(width.imag) < _FASTEST_CHIRP
    if is_real:
        is_pure &= np.minimum(summits, math.pi * deviations - summits) > _LOWEST
    chirps = -width.imag / (1 + 8 / snrs)
    width = 1 - 1j * chirps
    growths = (1j * width * (up - down) / (2 * step)).real.clip(-1.5, 1.5)
    frequencies = summits - chirps * growths  # the louder end of a chirp pulls the summit

    offsets = growths + 1j * (frequencies - bins)
    logarithms = np.log(center * np.sqrt(width / deviations)) - offsets**2 / (2 * width)
    logarithms += math.log((2 if is_real else 1) / (4 * math.pi) ** 0.25)
    peaks = Peaks(*found[:3], frequencies, chirps, growths, logarithms, snrs)
    return Peaks._make(field[is_pure] for field in peaks)


def _maxima(x: np.ndarray, windows: Sequence[int], least_variance: float) -> _Maxima:
    """Go through the spectrograms one at a time, lowering the floor of the noise on the way.

    A median over nearby frequencies is blind to tones, and a median over time is blind to chirps.
    """
    bands, floor = _median_spectrum(x)
    floor = _without_humps(floor)
    found, n_frames = [], 0
    for window in windows:
        times, angles, spectra = _spectrogram(x, window)
        power = abs(spectra) ** 2
        if len(times) >= _FRAMES_FOR_A_MEDIAN:
            over_time = _median(power[:: 1 + len(times) // 64].T)
            floor = np.minimum(floor, 1.5 * np.interp(bands, angles, over_time))
        levels = np.maximum(np.interp(angles, bands, floor) / math.log(2), least_variance)
        middle, least = power[:, 1:-1], (LEAST_SNR * levels[1:-1]).astype(np.float32)
        is_maximum = (middle > power[:, :-2]) & (middle >= power[:, 2:]) & (middle > least)
        frames, lower = is_maximum.nonzero()
        found.append(
            _Maxima(
                windows=np.full(len(frames), window),
                frames=frames + n_frames,
                times=times[frames],
                angles=angles[lower + 1],
                levels=levels[lower + 1],
                triples=spectra.ravel()[(frames * len(angles) + lower)[:, None] + np.arange(3)],
            )
        )
        n_frames += len(times) + 1
    return _Maxima._make(map(np.concatenate, zip(*found, strict=True)))


def _spectrogram(x: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the frames' centers, the bins' angles, and spectra that keep a noise's variance."""
    hop, half = window // HOPS, window // 2
    margin = min(math.ceil(_MARGIN * window / SIGMAS), len(x) // 2)
    first = min(math.ceil(margin / hop), len(x) // 2 // hop + 1)
    times = np.arange(first, max((len(x) - margin) // hop, first) + 1) * hop
    padded = np.zeros(len(x) + 2 * window, x.dtype)
    padded[half : half + len(x)] = x
    strides = hop * x.itemsize, x.itemsize
    frames = np.ndarray((len(times), window), x.dtype, padded, first * strides[0], strides)
    fft, frames = fft_module(x), frames * _gaussian(window)
    if is_complex(x):
        return times, np.arange(-half, half) * (math.pi / half), fft.fftshift(fft.fft(frames), -1)
    return times, np.arange(half + 1) * (math.pi / half), fft.rfft(frames)


def _median_spectrum(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the angles of overlapping bands, and the median of the periodogram in each."""
    power, bands = periodogram(x), _bands(len(x) // 2)
    angles = np.sum(bands, axis=1) * (math.pi / len(x))
    medians = [_median(power[low:high]) for low, high in bands]
    if not is_complex(x):
        return angles, np.array(medians)
    negative = [_median(power[::-1][low:high]) for low, high in reversed(bands)]
    return np.append(-angles[::-1], angles), np.array(negative + medians)


def _without_humps(levels: np.ndarray) -> np.ndarray:
    """Cut off what stands above the bands on both sides: a modulated part can fill its own."""
    padded = np.concatenate([levels[:1].repeat(_HUMP), levels, levels[-1:].repeat(_HUMP)])
    lows = padded[np.arange(len(levels) + _HUMP)[:, None] + np.arange(_HUMP + 1)].min(axis=1)
    return np.minimum(levels, 3 * np.maximum(lows[:-_HUMP], lows[_HUMP:]))


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., values.shape[-1] // 2]


@functools.lru_cache(maxsize=8)
def _bands(n_bins: int) -> list[tuple[int, int]]:
    """Cut the spectrum into bands that widen with frequency, each overlapping half of the next."""
    edges = [0]
    while edges[-1] < n_bins or len(edges) < 3:
        edges.append(edges[-1] + max(min(edges[-1] // 3, n_bins // 16), 12))
    return [(low, min(high, n_bins)) for low, high in zip(edges, edges[2:], strict=False)]


@cached_if_small
def _gaussian(window: int) -> np.ndarray:
    values = np.exp(-((np.arange(window) / window - 0.5) ** 2) * SIGMAS**2 / 2)
    return (values / np.linalg.norm(values)).astype(np.float32)
