"""How well the largest Fourier terms approximate a signal: the yardstick for adaptive bases."""

from typing import Any

import numpy as np

from hardy.arrays import (
    Axes,
    check_finite,
    is_complex,
    signal_and_axes,
    to_numpy,
)
from hardy.branches import reverse_grid


def fourier_errors(
    x: Any, n_terms: int, axis: Axes | None = None, *, trend: bool = False
) -> np.ndarray:
    """Return the relative error left by the largest 1, 2, …, `n_terms` Fourier terms.

    For a real signal, a frequency and its negative count as one term.

    Parameters
    ----------
    x : real or complex array
    n_terms : int
    axis : int or tuple of int, optional
        The axes of one signal; the last by default. Other axes are a batch.
    trend : bool
        Whether the mean and a slope along each axis are fitted too, and not counted as terms.
        `tm.decompose` gives its modes such a trend, so this is the fair comparison with it.

    Returns
    -------
    numpy.ndarray
        Of shape ``(*batch, n_terms)``.

    Examples
    --------
    >>> t = 2 * np.pi * np.arange(64) / 64
    >>> fourier_errors(3 * np.cos(t) + 4 * np.sin(9 * t), 2).round(12)
    array([0.6, 0. ])
    """
    x, axes = signal_and_axes(x, axis)
    x = to_numpy(x)
    check_finite(x)
    grid_axes = tuple(range(-len(axes), 0))
    x = np.moveaxis(x, axes, grid_axes)
    batch, grid = x.shape[: -len(axes)], x.shape[-len(axes) :]
    # Frequencies with the same label make one term.
    labels = np.arange(np.prod(grid)).reshape(grid)
    if not is_complex(x):
        labels = np.minimum(labels, reverse_grid(labels, grid_axes))
    errors = np.zeros((*batch, n_terms))
    for index in np.ndindex(batch):
        peak = np.abs(x[index]).max()
        if peak == 0:
            continue
        signal = x[index] / peak  # keeps the squares in range
        if trend:
            slopes = _likely_slopes(signal)
            left = np.min([_left_beside_trend(signal, labels, each) for each in slopes], axis=0)
        else:
            left = _tails(np.sort(_by_term(labels, abs(np.fft.fftn(signal)) ** 2))[::-1])
        whole = signal.size * np.sum(abs(signal) ** 2)
        errors[index][: len(left) - 1] = np.sqrt(left[1 : n_terms + 1] / whole)
    return errors


def _likely_slopes(signal: np.ndarray) -> list[np.ndarray]:
    """Return slopes for the axes: none, those of least squares, and those that join the ends."""
    fitted, joining = [], []
    for axis, length in enumerate(signal.shape):
        profile = np.moveaxis(signal, axis, 0).reshape(length, -1).mean(axis=1)
        ramp = np.arange(length) - (length - 1) / 2
        fitted.append(profile @ ramp / max(ramp @ ramp, 0.5))
        joining.append((profile[-1] - profile[0]) / length)
    return [np.zeros(signal.ndim), np.array(fitted), np.array(joining)]


def _left_beside_trend(signal: np.ndarray, labels: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return the energy that 0, 1, 2, ... terms leave, each time with the best slopes for them.

    The terms are the largest of the signal less its mean and the given `slopes`.
    """
    ramps: tuple[np.ndarray, ...] = np.indices(signal.shape, sparse=True)
    level = signal - sum(slope * ramp for slope, ramp in zip(slopes, ramps, strict=True))
    spectrum = np.fft.fftn(level - level.mean())
    energies = _by_term(labels, abs(spectrum) ** 2)
    order = np.argsort(-energies)
    left = _tails(energies[order])
    for ramp in ramps:  # their spectra share no frequency, so each gains on its own
        line = np.fft.fftn(np.broadcast_to(ramp - ramp.mean(), signal.shape))
        products = spectrum * line.conj()
        overlaps = _by_term(labels, products.real) + 1j * _by_term(labels, products.imag)
        norms = _tails(_by_term(labels, abs(line) ** 2)[order])
        left -= abs(_tails(overlaps[order])) ** 2 / (norms + 1e-15 * norms[0] + 1e-300)
    return np.maximum(left, 0)


def _by_term(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(labels.ravel(), values.ravel())


def _tails(values: np.ndarray) -> np.ndarray:
    """Sum all the values, all but the first, and so on."""
    return np.cumsum(values[::-1])[::-1]
