"""Ridges: the peaks of a spectrogram, linked where each foretells the next."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tm.separation.peaks import HOPS, LEAST_SNR, SIGMAS, Peaks, find_peaks

_HOP = SIGMAS / HOPS  # in deviations of the window
_NEW_NOISE = 0.6  # the share of a frame's noise that the frame before did not see
_LONGER_IS_BETTER = 0.03  # for each doubling of the window, where two take the same energy


class Ridge(NamedTuple):
    """An oscillation as a spectrogram shows it: some rows of its `peaks`."""

    peaks: Peaks
    rows: np.ndarray
    window: int
    start: int  # the samples that its frames stand for
    stop: int
    times: np.ndarray
    frequencies: np.ndarray
    loudness: float  # the root mean square of its amplitude
    score: float  # about its energy

    @property
    def hop(self) -> int:
        """The samples from one frame to the next."""
        return self.window // HOPS

    @property
    def deviation(self) -> float:
        """That of the window, in samples."""
        return self.window / SIGMAS

    def amplitudes(self) -> np.ndarray:
        """Return the amplitude in each frame."""
        return np.exp(self.peaks.logarithms[self.rows].real)

    def chirps(self) -> np.ndarray:
        """Return the slope of the frequency in each frame."""
        return self.peaks.chirps[self.rows] / self.deviation**2

    def phases(self) -> np.ndarray:
        """Return the phase in each frame, with the whole turns that the frequencies imply."""
        phases = self.peaks.logarithms.imag[self.rows]
        expected = (self.frequencies[1:] + self.frequencies[:-1]) * (self.hop / 2)
        turns = np.rint((expected - np.diff(phases)) / (2 * math.pi))
        phases[1:] += 2 * math.pi * turns.cumsum()
        return phases

    def beat_discount(self) -> float:
        """Return the share of its energy that is not owed to a beat.

        A short window takes two close oscillations for one. Their beat gives that away: it moves
        the growth of the amplitude as much as the frequency, which modulation seldom does.
        """
        if len(self.rows) < 6:
            return 1.0
        levels = self.peaks.logarithms.real[self.rows]
        weights = np.exp(levels)
        weights /= np.linalg.norm(weights)
        powers = np.linspace(-1, 1, len(weights)) ** np.arange(3)[:, None] * weights
        series = (
            np.array(
                [
                    levels,
                    self.peaks.growths[self.rows],
                    self.peaks.frequencies[self.rows],
                ]
            )
            * weights
        )
        series -= (
            np.linalg.solve(powers @ powers.T + 1e-12 * np.eye(3), powers @ series.T).T @ powers
        )
        level, growth, frequency = (np.vecdot(series, series) + 1e-30).tolist()
        likeness = min(4 * growth / frequency, 4 * frequency / growth, 1)
        return math.exp(-min(15 * likeness * level, 1.5))


def find_ridges(
    x: np.ndarray, windows: Sequence[int], least_variance: float, threshold: float, faintest: float
) -> Iterator[Ridge]:
    """Yield the ridges that stand out from the noise by `threshold`, the strongest first."""
    peaks, n_samples = find_peaks(x, windows, least_variance), len(x)
    if not len(peaks.times):
        return
    previous = _links(peaks)
    labels = np.where(previous < 0, np.arange(len(previous)), previous)
    while not np.array_equal(further := labels[labels], labels):  # ends at each ridge's first peak
        labels = further

    lengths = np.bincount(labels)
    windows_of = peaks.windows[: len(lengths)]
    evidence = _NEW_NOISE * np.bincount(labels, peaks.snrs - LEAST_SNR + 1)
    # A frame or two of a short window are as likely to be a click.
    is_long = lengths >= np.where(4 * windows_of > n_samples, 1, 3)
    squares = np.exp(2 * peaks.logarithms.real)
    scores = np.bincount(labels, squares * _spans(peaks, n_samples) * (1 - 3 / peaks.snrs))
    scores *= windows_of ** (_LONGER_IS_BETTER / math.log(2))
    (chosen,) = ((evidence > threshold) & is_long & (scores > faintest)).nonzero()

    members, ends, powers = (
        np.argsort(labels, kind="stable"),
        lengths.cumsum(),
        np.bincount(labels, squares),
    )
    for label in chosen[np.argsort(-scores[chosen])].tolist():
        rows, window = members[ends[label] - lengths[label] : ends[label]], int(windows_of[label])
        times, hop = peaks.times[rows], window // HOPS
        first, last = int(times[0]), int(times[-1])
        yield Ridge(
            peaks,
            rows,
            window,
            start=0 if first < 2 * hop else first - hop // 2,
            stop=n_samples if last > n_samples - 2 * hop else last + hop // 2,
            times=times,
            frequencies=peaks.frequencies[rows] * (SIGMAS / window),
            loudness=math.sqrt(powers[label] / len(rows)),
            score=scores[label],
        )


def _links(peaks: Peaks) -> np.ndarray:
    """Return for each peak the one in the frame before that it continues, or -1."""
    stride = 4 * abs(peaks.frequencies).max() + 100
    keys = peaks.frames * stride + peaks.frequencies
    wanted = keys - stride - _HOP * peaks.chirps
    above = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    below = np.maximum(above - 1, 0)
    previous = np.where(abs(keys[above] - wanted) < abs(keys[below] - wanted), above, below)

    # The trapezoidal rule should carry the frequency, and the phase, from one frame to the next.
    frequencies, chirps = peaks.frequencies[previous], peaks.chirps[previous]
    bend = peaks.frequencies - frequencies - _HOP * (peaks.chirps + chirps) / 2
    change = peaks.logarithms - peaks.logarithms[previous]
    slip = change.imag - _HOP * (peaks.frequencies + frequencies) / 2
    slip = (slip + _HOP**2 * (peaks.chirps - chirps) / 12 + math.pi) % (2 * math.pi) - math.pi
    doubt = 1 / peaks.snrs + 1 / peaks.snrs[previous]
    misfit = (bend**2 / 4 + slip**2 + (change.real / 3) ** 2) / (0.15 + 5 * doubt)
    is_linked = (peaks.frames[previous] == peaks.frames - 1) & (misfit < 1)
    # Where two would continue one peak, the better does.
    best = np.ones(len(keys))
    np.minimum.at(best, previous[is_linked], misfit[is_linked])
    return np.where(is_linked & (misfit == best[previous]), previous, -1)


def _spans(peaks: Peaks, n_samples: int) -> np.ndarray:
    """Return the samples that each peak stands for: a hop, and in an outer frame the edge too."""
    hops, to_end = peaks.windows // HOPS, n_samples - peaks.times
    spans = hops + np.where(peaks.times < 2 * hops, peaks.times - hops / 2, 0)
    return spans + np.where(to_end < 2 * hops, to_end - hops / 2, 0)
