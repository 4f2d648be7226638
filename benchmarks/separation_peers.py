"""The tools that analysts separate oscillations with, each at every setting that is tried.

A peer yields, for each setting, a function that returns its pieces. Pieces are then
given to the true parts in the way that suits the peer best, which no user could know.
"""

import itertools
import warnings
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import fftconvolve


def vmd(x, n_parts):
    from vmdpy import VMD

    def run(alpha, n_modes, start):
        even = np.append(x, x[-1]) if len(x) % 2 else x
        return VMD(even / x.std(), alpha, 0, n_modes, 0, start, 1e-7)[0][:, : len(x)] * x.std()

    for alpha, extra, start in itertools.product(
        (10, 50, 200, 1000, 5000, 30_000), (0, 1, 3), (0, 1)
    ):
        yield partial(run, alpha, n_parts + extra, start)


def emd(x, n_parts):
    from PyEMD import EEMD, EMD

    def ensemble(width):
        sifter = EEMD(trials=20, noise_width=width, parallel=False)
        sifter.noise_seed(0)
        return sifter(x)

    yield partial(EMD(), x)
    yield partial(EMD(FIXE=10), x)
    for width in 0.01, 0.05:
        yield partial(ensemble, width)


def ssa(x, n_parts):
    for share in 1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 3, 1 / 2:
        length = min(max(round(share * len(x)), 8), 1500)
        yield partial(ssa_pieces, x, length, 300)


def ssa_basis(x, length, rank):
    """Return the trajectory matrix, and its leading right singular vectors."""
    hankel = sliding_window_view(x, length)
    return hankel, np.linalg.eigh(hankel.T @ hankel).eigenvectors[:, ::-1][:, :rank]


def ssa_pieces(x, length, rank):
    """Return the elementary series of singular spectrum analysis, by diagonal averaging."""
    return _diagonal_averages(*ssa_basis(x, length, rank))


def ssa_sum(hankel, vectors):
    return _diagonal_averages(hankel, vectors).sum(axis=0)


def _diagonal_averages(hankel, vectors):
    counts = np.convolve(np.ones(len(hankel)), np.ones(len(vectors)))
    return fftconvolve((hankel @ vectors).T, vectors.T, axes=1) / counts


def synchrosqueezing(x, frequencies):
    """Cut a band around each part's true frequency, which spares it the search for ridges."""
    import ssqueezepy as ssq
    from scipy.signal.windows import gaussian

    def bands(squeezed, rows, invert, width):
        is_near = (
            abs(
                np.arange(len(rows))[:, None]
                - np.interp(frequencies, np.sort(rows), np.argsort(rows))[:, None]
            )
            <= width + 0.5
        )
        return np.array([invert(squeezed * each) for each in is_near])

    with warnings.catch_warnings(action="ignore"):
        for length in (each for each in (32, 64, 128, 256, 512, 1024) if each < len(x)):
            window = gaussian(length, length / 8, sym=False)
            squeezed, _, rows, _ = ssq.ssq_stft(x, window, n_fft=length, dtype="float64")
            invert = partial(ssq.issq_stft, window=window, n_fft=length)
            for width in 0, 1, 2, 4, 8, 16:
                yield partial(bands, squeezed, rows, invert, width)
        for beta in 20, 60, 200:
            wavelet = ssq.Wavelet(("gmw", {"beta": beta}))
            squeezed, _, rows, _ = ssq.ssq_cwt(x, wavelet)
            invert = partial(ssq.issq_cwt, wavelet=wavelet)
            for width in 1, 2, 4, 8:
                yield partial(bands, squeezed, rows, invert, width)
