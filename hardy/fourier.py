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


def fourier_errors(x: Any, n_terms: int, axis: Axes | None = None) -> np.ndarray:
    """Return the relative error left by the largest 1, 2, …, `n_terms` Fourier terms.

    For a real signal, a frequency and its negative count as one term.

    Parameters
    ----------
    x : real or complex array
    n_terms : int
    axis : int or tuple of int, optional
        The axes of one signal; the last by default. Other axes are a batch.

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
        spectrum = np.fft.fftn(x[index] / peak)  # dividing keeps the squares in range
        term_energies = np.bincount(labels.ravel(), np.abs(spectrum).ravel() ** 2)
        left = np.cumsum(np.sort(term_energies))[::-1]  # after the largest 0, 1, 2, ... terms
        errors[index][: len(left) - 1] = np.sqrt(left[1 : n_terms + 1] / left[0])
    return errors
