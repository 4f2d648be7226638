"""The maximal selection principle (Eqs. 10 and 11): a grid search, then Newton's method."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from hardy.arrays import Array, fft_module
from tm.primitives import TINY, namespace, number_functions, numbers_by_row, on_host
from tm.series import Derivatives

# Distances are hyperbolic, artanh(|b_a(z)|), in which every kernel's peak is about 1 wide.
_MAX_RING_STEP = 0.48
_RINGS_PER_FFT = 4  # the rows that SciPy's FFT transforms at once
_ANGLES_PER_WIDTH = 7.0  # a ring at 1 - d from the center has this many angles, over d,
_ANGLES_PER_TERM = 2.4  # unless the degree of the series limits the detail sooner
_CHEAP_FFT = 1024  # below this length, more rows cost less than another call
_CACHED_TERMS = 2**16
_MAX_STEP = 0.4
_SAME_PEAK = 0.3

OFF_ORIGIN = 1e-100
"""Added to a point so that it has a logarithm."""


class _Grid(NamedTuple):
    tiers: list[tuple[Array, int]]  # the weights (n_rings, n_terms) and length of each FFT
    points: Array


class PoleSearch:
    """Finds, for each group, the pole that maximizes ``(1 - |a|²) Σ |f(a)|²`` over its channels.

    A pole is a number or an array ``(n_groups, 1, 1)``; see `numbers_by_row`.
    """

    def __init__(self, taylor: Array, n_terms: int, n_starts: int) -> None:
        self.xp, self.fft = namespace(taylor), fft_module(taylor)
        self.numbers = number_functions(taylor)
        self.derivatives = Derivatives(taylor, n_terms)
        self.n_starts = n_starts
        # Rival peaks can be ranked only if each is climbed to its very top.
        self.n_steps, self.precision = (6, 1e-5) if n_starts == 1 else (40, 1e-18)
        grid = (_cached_grid if n_terms <= _CACHED_TERMS else _grid)(n_terms)
        put = functools.partial(self.xp.asarray, device=taylor.device)
        self.grid = _Grid([(put(weights), size) for weights, size in grid.tiers], put(grid.points))

    def best_pole(self, taylor: Array, energy: Array) -> Any:
        """Return the best pole for series whose `total_energy` is given."""
        xp, numbers = self.xp, self.numbers
        heights, table = self._heights(taylor), self.derivatives.tabulate(taylor)
        (energy,) = numbers_by_row(energy)
        start = self._highest(heights)
        best, most = self._climb(table, start, energy)
        for _ in range(1, self.n_starts):
            points = self.grid.points[None, None, :]
            is_near = abs(points - start) < _SAME_PEAK * abs(1 - numbers.conj(start) * points)
            heights = xp.where(is_near[:, 0, :], xp.zeros_like(heights), heights)
            start = self._highest(heights)
            pole, captured = self._climb(table, start, energy)
            best, most = numbers.where(captured > most, pole, best), numbers.maximum(captured, most)
        return best

    def _heights(self, taylor: Array) -> Array:
        """Return a rising function of the captured energy, ``(n_groups, n_points)``."""
        xp, (n_groups, n_channels, _) = self.xp, taylor.shape
        single = xp.astype(taylor, xp.complex64)[:, :, None, :]  # enough to rank the points
        tiers = []
        for weights, size in self.grid.tiers:
            moduli = abs(self.fft.fft(single[..., : weights.shape[-1]] * weights, n=size))
            if n_channels > 1:
                moduli *= moduli
                moduli = xp.sum(moduli, axis=1)
            tiers.append(xp.reshape(moduli, (n_groups, -1)))
        return xp.concat(tiers, axis=-1) if len(tiers) > 1 else tiers[0]

    def _highest(self, heights: Array) -> Any:
        return numbers_by_row(self.grid.points[self.xp.argmax(heights, axis=-1)][:, None, None])[0]

    def _climb(self, table: Array, pole: Any, energy: Any) -> tuple[Any, Any]:
        """Maximize the logarithm of the energy, in coordinates w that put the pole at w = 0."""
        numbers, may_look = self.numbers, on_host(table)
        conj, is_done = numbers.conj, None
        for _ in range(self.n_steps):
            point = pole + OFF_ORIGIN
            squared, first, second, spread = self._ratios(table, point)
            mirror = conj(pole)
            room = 1 - numbers.real(pole * mirror)
            scale = room / point
            # The logarithm is 2 Re(slope w) + Re(twist w²) - bend |w|², up to a constant.
            slope = scale * first - mirror
            turned = slope + 2 * mirror
            twist = 2 * scale * (scale * second) - turned * turned + 2 * mirror * mirror
            bend = 1 if spread is None else 1 - abs(scale) ** 2 * spread
            bend = _at_least(abs(twist) + abs(slope) / _MAX_STEP + 1e-9, bend)
            step = (bend * conj(slope) + conj(twist) * slope) / (bend**2 - abs(twist) ** 2)
            moved = (pole + step) / (1 + mirror * step)
            pole = moved if is_done is None else numbers.where(is_done, pole, moved)
            # The less this mode leaves behind, the more an error in its pole would show.
            captured = room * squared
            is_close = abs(step) ** 2 * energy <= self.precision * (energy - captured)
            is_done = is_close if is_done is None else is_done | is_close
            if may_look and numbers.all(is_done):
                break
        return pole, captured

    def _ratios(self, table: Array, point: Any) -> tuple[Any, Any, Any, Any]:
        """Return Σ|f|² and, weighted by |f|², the means of af'/f and a²f''/2f and var(af'/f)."""
        xp, numbers = self.xp, self.numbers
        values = self.derivatives.at(table, numbers.log(point))
        if values.shape[1] == 3:
            value, first, second = numbers_by_row(values)
            value = value + TINY
            return abs(value) ** 2, first / value, second / value, None
        values = xp.reshape(values, (values.shape[0], 3, -1))
        products = xp.reshape(xp.conj(values[:, :2, :]) @ values.mT, (-1, 6, 1))
        squared, first, second, _, first_squared, _ = numbers_by_row(products)
        squared = numbers.real(squared) + TINY
        first = first / squared
        spread = numbers.real(first_squared) / squared - abs(first) ** 2
        return squared, first, second / squared, spread


def _at_least(x: Any, floor: Any) -> Any:
    """Return the larger of two values, whether they are numbers or arrays."""
    return (x + floor + abs(x - floor)) / 2


def _grid(n_terms: int) -> _Grid:
    """Lay out rings at even distances, out to where no polynomial of this degree can peak."""
    from scipy.fft import next_fast_len

    farthest = math.atanh(math.sqrt(1 - 1 / max(n_terms, 2)))
    n_rings = _RINGS_PER_FFT * math.ceil(farthest / _MAX_RING_STEP / _RINGS_PER_FFT)
    radii = np.tanh((np.arange(n_rings, 0, -1) - 0.5) * farthest / n_rings)[:, None]
    tiers, points = [], []
    while len(radii):
        wanted = min(_ANGLES_PER_WIDTH / (1 - radii[0, 0]), _ANGLES_PER_TERM * n_terms)
        size = 16 * next_fast_len(math.ceil(max(wanted, 128) / 16), real=True)
        rings, radii = np.split(radii, [_RINGS_PER_FFT if size > _CHEAP_FFT else len(radii)])
        # Every other ring is turned by half a step, to cover the gaps of its neighbors.
        starts = rings * np.exp(1j * np.pi / size * (np.arange(len(rings)) % 2)[:, None])
        weights = np.sqrt(1 - rings**2) * np.exp(np.log(starts) * np.arange(min(n_terms, size)))
        weights[abs(weights) < 1e-12] = 0  # keeps denormal numbers out of the FFT
        tiers.append((weights.astype(np.complex64), size))
        points.append((starts * np.exp(-2j * np.pi / size * np.arange(size))).ravel())
    return _Grid(tiers, np.concatenate(points))


_cached_grid = functools.lru_cache(maxsize=8)(_grid)
