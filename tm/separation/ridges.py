"""Proposing parts: the ridges of spectrograms with windows of every length.

Under a Gaussian window, the logarithm of a chirp's spectrum is a parabola. So three bins give a
peak's frequency, chirp rate, amplitude and phase, and tell whether it is one oscillation at all.
Peaks are linked where each foretells the next.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hardy.arrays import fft_module, is_complex
from tm.bases.spectra import periodogram

SIGMAS = 7
"""The standard deviations of the Gaussian in the length of a window."""

MIN_WINDOW = 16

_HOPS = 4  # in a window
_LEAST_SNR = 4.0  # of a peak
_LOWEST = 2.3  # radians per deviation, below which a real signal's peak meets its mirror image
_FASTEST_CHIRP = 2.5  # radians per squared deviation
_LONGER_IS_BETTER = 0.03  # for each doubling of the window, where two take the same energy


class Ridge(NamedTuple):
    """An oscillation as a spectrogram shows it, in frames that are `hop` samples apart."""

    times: np.ndarray
    amplitudes: np.ndarray
    phases: np.ndarray  # unwrapped
    frequencies: np.ndarray
    chirps: np.ndarray
    growths: np.ndarray  # of the amplitude's logarithm
    window: int
    start: int  # the samples that its frames stand for
    stop: int
    score: float

    @property
    def hop(self) -> int:
        """The samples from one frame to the next."""
        return self.window // _HOPS


class _Peaks(NamedTuple):
    """Peaks in order of window, time and frequency. Rates are per deviation of their window."""

    windows: np.ndarray
    frames: np.ndarray  # counted through all the windows, with a gap after each
    times: np.ndarray
    frequencies: np.ndarray
    chirps: np.ndarray
    growths: np.ndarray
    logarithms: np.ndarray  # of the complex amplitudes
    snrs: np.ndarray


def all_windows(n_samples: int) -> list[int]:
    """Return the powers of two that a signal of this length has room for."""
    return [1 << k for k in range(MIN_WINDOW.bit_length() - 1, (3 * n_samples // 2).bit_length())]


def find_ridges(
    x: np.ndarray,
    windows: Sequence[int],
    least_variance: float,
    threshold: float,
    least_energy: float,
) -> Iterator[Ridge]:
    """Yield the ridges that stand out from the noise by `threshold`, most promising first."""
    peaks = _peaks(x, windows, least_variance)
    if not len(peaks.times):
        return
    previous = _links(peaks)
    first = np.where(previous < 0, np.arange(len(previous)), previous)
    while not np.array_equal(further := first[first], first):
        first = further

    # Frames overlap, so each holds only a part of a new look at the noise.
    evidence = np.bincount(first, peaks.snrs - _LEAST_SNR + 1) * 0.6
    lengths = np.bincount(first)
    # One frame of a short window is as likely to be a click.
    is_long = lengths >= np.where(8 * peaks.windows[: len(lengths)] > 2 * len(x), 1, 3)
    scores = np.bincount(first, _energies(peaks, len(x)))
    scores *= peaks.windows[: len(scores)] ** (_LONGER_IS_BETTER / math.log(2))
    (chosen,) = ((evidence > threshold) & is_long & (scores > least_energy)).nonzero()
    members = np.argsort(first, kind="stable")
    ends = np.cumsum(lengths)
    for label in chosen[np.argsort(-scores[chosen])].tolist():
        yield _as_ridge(
            peaks, members[ends[label] - lengths[label] : ends[label]], scores[label], len(x)
        )


def _as_ridge(peaks: _Peaks, rows: np.ndarray, score: float, n_samples: int) -> Ridge:
    window = int(peaks.windows[rows[0]])
    deviation, logarithms = window / SIGMAS, peaks.logarithms[rows]
    frequencies, phases = peaks.frequencies[rows], logarithms.imag.copy()
    expected = (frequencies[1:] + frequencies[:-1]) * (SIGMAS / _HOPS / 2)
    turns = np.rint((expected - phases[1:] + phases[:-1]) / (2 * math.pi))
    phases[1:] += 2 * math.pi * turns.cumsum()
    times, hop = peaks.times[rows], window // _HOPS
    first, last = int(times[0]), int(times[-1])
    return Ridge(
        times=times,
        start=0 if first < 2 * hop else first - hop // 2,
        stop=n_samples if last > n_samples - 2 * hop else last + hop // 2,
        amplitudes=np.exp(logarithms.real),
        phases=phases,
        frequencies=frequencies / deviation,
        chirps=peaks.chirps[rows] / deviation**2,
        growths=peaks.growths[rows] / deviation,
        window=window,
        score=score,
    )


def _peaks(x: np.ndarray, windows: Sequence[int], least_variance: float) -> _Peaks:
    """Return the peaks of every spectrogram that look like one chirp."""
    is_real = not is_complex(x)
    single = x.astype(np.float32 if is_real else np.complex64)
    spectrograms = [_spectrogram(single, window) for window in windows]
    powers = [abs(spectra) ** 2 for _, spectra in spectrograms]
    angles, floor = _noise_floor(single, windows, powers)
    floor = np.maximum(floor, least_variance)

    found, n_frames = [], 0
    for window, (times, spectra), power in zip(windows, spectrograms, powers, strict=True):
        bins = _angles(window, is_real)
        level = np.interp(bins, angles, floor).astype(np.float32)
        middle = power[:, 1:-1]
        is_peak = (
            (middle > power[:, :-2])
            & (middle >= power[:, 2:])
            & (middle > _LEAST_SNR * level[1:-1])
        )
        frames, columns = is_peak.nonzero()
        triples = spectra.ravel()[(frames * len(bins) + columns)[:, None] + np.arange(3)]
        columns += 1
        found.append(
            (
                np.full(len(frames), window),
                frames + n_frames,
                times[frames],
                bins[columns],
                level[columns],
                triples,
            )
        )
        n_frames += len(times) + 1
    lengths, frames, times, bins, levels, triples = map(np.concatenate, zip(*found, strict=True))

    # With phases taken at a frame's center, neighboring bins differ by a sign.
    triples = triples.astype(complex) + 1e-30
    center = triples[:, 1] * (1 - 2 * (np.rint(bins * lengths / (2 * math.pi)) % 2))
    up, down = np.log(-triples[:, 2] / triples[:, 1]), np.log(-triples[:, 0] / triples[:, 1])
    step, deviations = 2 * math.pi / SIGMAS, lengths / SIGMAS
    width = -(step**2) / (up + down - 1e-12)  # 1 - i chirp, for a chirp
    snrs = abs(center) ** 2 / levels
    frequencies = bins * deviations + step * (up - down).real / (-2 * (up + down).real + 1e-12)
    # Noise moves the curvature the most, so a weak peak is given the benefit of the doubt.
    doubt = abs(width) ** 2 / np.sqrt(snrs)
    is_pure = (abs(width.real - 1) < 0.3 + 3 * doubt) & (abs(width.imag) < _FASTEST_CHIRP)
    if is_real:
        is_pure &= np.minimum(frequencies, math.pi * deviations - frequencies) > _LOWEST
    chirps = -width.imag / (1 + 8 / snrs)
    width = 1 - 1j * chirps
    growths = (1j * width * (up - down) / (2 * step)).real.clip(-1.5, 1.5)
    offsets = growths + 1j * (frequencies - chirps * growths - bins * deviations)
    logarithms = np.log(center * np.sqrt(width / deviations)) - offsets**2 / (2 * width)
    logarithms += math.log((2 if is_real else 1) / (4 * math.pi) ** 0.25)
    peaks = _Peaks(
        lengths, frames, times, offsets.imag + bins * deviations, chirps, growths, logarithms, snrs
    )
    return _Peaks._make(field[is_pure] for field in peaks)


def _spectrogram(x: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames' centers and their spectra, in which white noise keeps its variance."""
    hop, half = window // _HOPS, window // 2
    margin = min(math.ceil(1.7 * window / SIGMAS), len(x) // 2)
    first = min(-(-margin // hop), len(x) // 2 // hop + 1)
    n_frames = max((len(x) - margin) // hop - first + 1, 1)
    padded = np.zeros(len(x) + 2 * window, x.dtype)
    padded[half : half + len(x)] = x
    frames = np.ndarray(
        (n_frames, window),
        x.dtype,
        padded,
        first * hop * x.itemsize,
        (hop * x.itemsize, x.itemsize),
    )
    fft, frames = fft_module(x), frames * _gaussian(window)
    times = (first + np.arange(n_frames)) * hop
    if is_complex(x):
        return times, fft.fftshift(fft.fft(frames, overwrite_x=True), axes=-1)
    return times, fft.rfft(frames)


def _noise_floor(
    x: np.ndarray, windows: Sequence[int], powers: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies, and the variance of white noise that is as strong as the noise there.

    A median over nearby frequencies is blind to tones, and a median over time is blind to chirps.
    """
    is_real, power = not is_complex(x), periodogram(x)
    edges = _band_edges(len(x) // 2)
    sides = (
        [power[: len(x) // 2]] if is_real else [power[: len(x) // 2], power[::-1][: len(x) // 2]]
    )
    medians = [
        [_median(side[low:high]) for low, high in zip(edges, edges[2:], strict=False)]
        for side in sides
    ]
    angles = (np.array(edges[:-2]) + edges[2:]) * (math.pi / len(x))
    floor = np.array(medians[0])
    if not is_real:
        angles, floor = np.append(-angles[::-1], angles), np.append(medians[1][::-1], floor)
    for window, cells in zip(windows, powers, strict=True):
        if len(cells) >= 24:
            over_time = _median(cells[:: 1 + len(cells) // 64].T)
            floor = np.minimum(floor, 1.5 * np.interp(angles, _angles(window, is_real), over_time))
    return angles, floor / math.log(2)


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., values.shape[-1] // 2]


@functools.lru_cache(maxsize=8)
def _band_edges(n_bins: int) -> list[int]:
    """Cut the spectrum into bands that widen with frequency; a median takes two of them."""
    edges = [0]
    while edges[-1] < n_bins or len(edges) < 3:
        edges.append(edges[-1] + max(min(edges[-1] // 3, n_bins // 16), 12))
    edges[-1] = n_bins
    return [min(edge, n_bins) for edge in edges]


def _links(peaks: _Peaks) -> np.ndarray:
    """Return for each peak the one in the frame before that it continues, or -1."""
    hop = SIGMAS / _HOPS
    stride = 4 * abs(peaks.frequencies).max() + 100
    keys = peaks.frames * stride + peaks.frequencies
    wanted = keys - stride - hop * peaks.chirps
    above = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    below = np.maximum(above - 1, 0)
    previous = np.where(abs(keys[above] - wanted) < abs(keys[below] - wanted), above, below)

    frequencies, chirps = peaks.frequencies[previous], peaks.chirps[previous]
    bend = peaks.frequencies - frequencies - hop * (peaks.chirps + chirps) / 2
    change = peaks.logarithms - peaks.logarithms[previous]
    slip = change.imag - hop * (peaks.frequencies + frequencies) / 2
    slip = (slip + hop**2 * (peaks.chirps - chirps) / 12 + math.pi) % (2 * math.pi) - math.pi
    doubt = 1 / peaks.snrs + 1 / peaks.snrs[previous]
    misfit = (bend**2 / 4 + slip**2 + (change.real / 3) ** 2) / (0.15 + 5 * doubt)
    is_linked = (peaks.frames[previous] == peaks.frames - 1) & (misfit < 1)
    # Where two would continue one peak, the better does.
    best = np.ones(len(keys))
    np.minimum.at(best, previous[is_linked], misfit[is_linked])
    return np.where(is_linked & (misfit == best[previous]), previous, -1)


def _energies(peaks: _Peaks, n_samples: int) -> np.ndarray:
    """Return each peak's squared amplitude, less the noise's, times the samples it stands for."""
    hops, to_end = peaks.windows // _HOPS, n_samples - peaks.times
    spans = hops + np.where(peaks.times < 2 * hops, peaks.times - hops / 2, 0)
    spans += np.where(to_end < 2 * hops, to_end - hops / 2, 0)
    return np.exp(2 * peaks.logarithms.real) * spans * np.maximum(1 - 3 / peaks.snrs, 0.01)


def beat_discount(ridge: Ridge) -> float:
    """Return the share of a ridge's energy that is not owed to a beat.

    A short window takes two close oscillations for one. Their beat gives that away: it moves the
    growth of the amplitude as much as the frequency, which modulation seldom does.
    """
    if len(ridge.times) < 6:
        return 1.0
    weights = ridge.amplitudes / np.linalg.norm(ridge.amplitudes)
    powers = np.linspace(-1, 1, len(weights)) ** np.arange(3)[:, None] * weights
    rows = np.array([np.log(ridge.amplitudes), ridge.growths, ridge.frequencies]) * weights
    rows -= np.linalg.solve(powers @ powers.T + 1e-12 * np.eye(3), powers @ rows.T).T @ powers
    level, growth, frequency = (np.vecdot(rows, rows) + 1e-30).tolist()
    likeness = min(4 * growth / frequency, 4 * frequency / growth, 1)
    return math.exp(-min(15 * likeness * level, 1.5))


@functools.lru_cache(maxsize=32)
def _gaussian(window: int) -> np.ndarray:
    values = np.exp(-((np.arange(window) / window - 0.5) ** 2) * SIGMAS**2 / 2)
    return (values / np.linalg.norm(values)).astype(np.float32)


def _angles(window: int, is_real: bool) -> np.ndarray:
    half = window // 2
    return np.arange(0 if is_real else -half, half + is_real) * (math.pi / half)
