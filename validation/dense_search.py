"""The best energy that one pole can capture, by brute force (Eqs. 10 and 11).

This shares no code and no method with `tm`: a grid far denser than the peaks, then a zoom
on each of the highest, with no derivative.
"""

import numpy as np

from validation.literal import Values

_RING_STEP = 0.04  # in artanh(radius), where a Szegő kernel's peak is about 1 wide
_ANGLES_PER_TERM = 16
_N_PEAKS = 4
_N_ZOOMS = 16  # each by a factor of 3, to 1e-9 of a peak's width and 1e-18 of its height
_PATCH = np.add.outer(np.linspace(-1, 1, 7), 1j * np.linspace(-1, 1, 7)).ravel()


def energy(taylor: Values, poles: Values) -> Values:
    """Average ``(1 - |a|^2) |f(a)|^2`` over the polynomials ``(n_signals, n_terms)``."""
    values = np.vander(np.ravel(poles), taylor.shape[-1], increasing=True) @ taylor.T
    return (1 - abs(poles) ** 2) * np.mean(abs(values) ** 2, axis=-1).reshape(np.shape(poles))


def best_energy(taylor: Values) -> float:
    """Maximize `energy` over the disk. The result is a value that some pole attains."""
    n_terms = taylor.shape[-1]
    # Beyond r^2 = L / (L + 1), 1 - r^2 falls faster than a polynomial of degree L can grow.
    farthest = np.arctanh(np.sqrt(1 - 1 / n_terms))
    radii = np.tanh(np.arange(_RING_STEP / 2, farthest + 2 * _RING_STEP, _RING_STEP))[:, None]
    n_angles = _ANGLES_PER_TERM * n_terms
    rings = np.fft.ifft(taylor[:, None] * radii ** np.arange(n_terms), n_angles, norm="forward")
    heights = (1 - radii**2) * np.mean(abs(rings) ** 2, axis=0)

    # A peak is no lower than its eight neighbors: three along a ring, on each of three rings.
    ridge = np.maximum(heights, np.maximum(np.roll(heights, 1, 1), np.roll(heights, -1, 1)))
    ridge = np.pad(ridge, ((1, 1), (0, 0)))
    is_peak = heights >= np.maximum(ridge[1:-1], np.maximum(ridge[:-2], ridge[2:]))
    ring, turn = np.nonzero(is_peak)
    highest = np.argsort(heights[ring, turn])[-_N_PEAKS:]
    centers = radii[ring[highest]] * np.exp(2j * np.pi * turn[highest, None] / n_angles)
    for zoom in range(_N_ZOOMS):
        steps = _PATCH * 0.3 / 3**zoom
        patches = (centers + steps) / (1 + centers.conj() * steps)  # never leaves the disk
        energies = energy(taylor, patches)
        centers = np.take_along_axis(patches, energies.argmax(axis=1, keepdims=True), axis=1)
    return float(energies.max())
