"""The points of the disk at which the search for a pole first looks.

They lie on rings, so that one FFT evaluates a series on a whole ring. Distances are hyperbolic,
artanh(|b_a(z)|), in which every kernel's peak is about 1 wide.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

GRID_SHARE = 0.8
"""Of a peak's energy, the least that its nearest point of the grid has."""

_MAX_RING_STEP = 0.48
_RINGS_PER_FFT = 4  # the rows that SciPy's FFT transforms at once
_ANGLES_PER_WIDTH = 7.0  # a ring at 1 - d from the center has this many angles, over d,
_ANGLES_PER_TERM = 2.4  # unless the degree of the series limits the detail sooner
_MIN_ANGLES = 128
_CHEAP_FFT = 1024  # below this length, more rows cost less than another call
_CACHED_TERMS = 2**16


class Tier(NamedTuple):
    """Rings that have the same number of angles, and so share one call to the FFT."""

    # The FFT of a series times a row of these is sqrt(1 - |a|²) f(a) on that ring.
    weights: np.ndarray  # (n_rings, at most n_angles)
    n_angles: int


class Rings(NamedTuple):
    """The rings from the outermost inward. Their points are numbered in that order, clockwise."""

    starts: np.ndarray  # the first point of each
    firsts: np.ndarray  # the number of that point
    sizes: np.ndarray
    share: float  # of a peak's energy, the least that the nearest ring reaches


class PoleGrid(NamedTuple):
    """The rings, and how to evaluate a series on them."""

    tiers: list[Tier]
    rings: Rings
    n_points: int

    def points(self, indices: np.ndarray) -> np.ndarray:
        """Return the points with these numbers."""
        starts, firsts, sizes, _ = self.rings
        own = np.searchsorted(firsts, indices, side="right") - 1
        return starts[own] * np.exp(-2j * np.pi / sizes[own] * (indices - firsts[own]))


def pole_grid(n_terms: int) -> PoleGrid:
    """Return the grid for series of this length. Small grids are kept for the next call."""
    return _cached_grid(n_terms) if n_terms <= _CACHED_TERMS else _make_grid(n_terms)


def _make_grid(n_terms: int) -> PoleGrid:
    """Lay out rings at even distances, out to where no polynomial of this degree can peak."""
    farthest = math.atanh(math.sqrt(1 - 1 / max(n_terms, 2)))
    n_rings = _RINGS_PER_FFT * math.ceil(farthest / _MAX_RING_STEP / _RINGS_PER_FFT)
    radii_left = np.tanh((np.arange(n_rings, 0, -1) - 0.5) * farthest / n_rings)[:, None]
    tiers, all_starts = [], []
    while len(radii_left):
        n_angles = _count_angles(radii_left[0, 0], n_terms)
        n_taken = _RINGS_PER_FFT if n_angles > _CHEAP_FFT else len(radii_left)
        radii, radii_left = radii_left[:n_taken], radii_left[n_taken:]

        # Every other ring is turned by half a step, to cover the gaps of its neighbors.
        half_steps = (np.arange(len(radii)) % 2)[:, None]
        starts = radii * np.exp(1j * np.pi / n_angles * half_steps)
        degrees = np.arange(min(n_terms, n_angles))
        weights = np.empty((len(radii), len(degrees)), np.complex64)
        for row, start in zip(weights, starts[:, 0], strict=True):
            exact = math.sqrt(1 - abs(start) ** 2) * np.exp(np.log(start) * degrees)
            row[:] = np.where(abs(exact) < 1e-12, 0, exact)  # keeps denormal numbers out of the FFT
        tiers.append(Tier(weights, n_angles))
        all_starts.append(starts[:, 0])

    # At a summit the logarithm of the energy curves by at most 2; the rest is a margin.
    half_ring_step = farthest / n_rings / 2
    ring_share = math.exp(-2 * half_ring_step**2) - 0.03
    sizes = np.array([tier.n_angles for tier in tiers for _ in tier.weights])
    rings = Rings(np.concatenate(all_starts), sizes.cumsum() - sizes, sizes, ring_share)
    return PoleGrid(tiers, rings, int(sizes.sum()))


def _count_angles(radius: float, n_terms: int) -> int:
    """Return enough angles for a ring: a multiple of 16 for which the FFT is fast."""
    from scipy.fft import next_fast_len

    wanted = min(_ANGLES_PER_WIDTH / (1 - radius), _ANGLES_PER_TERM * n_terms)
    return 16 * next_fast_len(math.ceil(max(wanted, _MIN_ANGLES) / 16), real=True)


_cached_grid = functools.lru_cache(maxsize=8)(_make_grid)
