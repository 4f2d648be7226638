"""The maximal selection principle (Eqs. 10 and 11): a grid search, then Newton's method.

Every peak of the grid that could hide the maximum is climbed. NumPy takes them in turn, with Python
numbers, and gives up on each as soon as it cannot win. Other backends climb the highest at once.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hardy.arrays import Array, fft_module
from tm.primitives import TINY, namespace, on_host
from tm.series import OFF_ORIGIN, Derivatives

# Distances are hyperbolic, artanh(|b_a(z)|), in which every kernel's peak is about 1 wide.
_MAX_RING_STEP = 0.48
_RINGS_PER_FFT = 4  # the rows that SciPy's FFT transforms at once
_ANGLES_PER_WIDTH = 7.0  # a ring at 1 - d from the center has this many angles, over d,
_ANGLES_PER_TERM = 2.4  # unless the degree of the series limits the detail sooner
_CHEAP_FFT = 1024  # below this length, more rows cost less than another call
_CACHED_TERMS = 2**16

_GRID_SHARE = 0.8  # of a peak's energy, the least that its nearest grid point has
_MAX_PEAKS = 64
_BLIND_PEAKS = 16
_N_SEGMENTS = 512
_SAME_PEAK = 0.3
_MAX_STEP = 0.4
_CONVERGED = 1e-8  # a squared step; after it, the energy is short by about the square of this
_MAX_STEPS = 40
_TIE = 1e-8  # summits this near in energy are climbed once more before they are ranked
_RIDGE = 0.1  # a summit that curves less than this one way may have rivals that the grid hides
_FLAT = 0.02  # with less curvature than this, a step does not foretell the summit
_RIDGE_STARTS, _RIDGE_STEPS = 16, 400
_BLIND_STEPS = 7  # on a GPU, where looking at the steps would mean waiting


class _Grid(NamedTuple):
    tiers: list[tuple[Array, int]]  # the weights (n_rings, n_terms) and length of each FFT
    points: Array
    neighbors: np.ndarray  # (2, n_points): the points before and after each on its ring
    ring_share: float  # of a peak's energy, the least that the nearest ring reaches


class PoleSearch:
    """Finds, for each group, the pole that maximizes ``(1 - |a|²) Σ |f(a)|²`` over its channels."""

    def __init__(self, taylor: Array, n_terms: int) -> None:
        self.xp, self.fft = namespace(taylor), fft_module(taylor)
        self.derivatives = Derivatives(taylor, n_terms)
        grid = (_cached_grid if n_terms <= _CACHED_TERMS else _grid)(n_terms)
        put = functools.partial(self.xp.asarray, device=taylor.device)
        self.points = put(grid.points)
        self.neighbors, self.ring_share = grid.neighbors, grid.ring_share
        self.tiers = [
            (put(weights), self._padded(taylor, (weights.shape[0], size)))
            for weights, size in grid.tiers
        ]

    def best_pole(self, taylor: Array, energy: Array) -> Array:
        """Return ``(n_groups, 1, 1)`` poles, for series whose `total_energy` is given."""
        heights, table = self._heights(taylor), self.derivatives.tabulate(taylor)
        if not on_host(taylor):
            return self._climb_together(heights, table)
        rows = zip(range(len(table)), energy.ravel().tolist(), strict=True)
        return np.array([[[self._climb_in_turn(heights[i], table[i], each)]] for i, each in rows])

    def _padded(self, taylor: Array, shape: tuple[int, int]) -> Array:
        """Return the input of an FFT, in single precision, which is enough to rank the points."""
        padded = (*taylor.shape[:2], *shape)
        return self.xp.zeros(padded, dtype=self.xp.complex64, device=taylor.device)

    def _heights(self, taylor: Array) -> Array:
        """Return the root of the energy that each grid point captures, ``(n_groups, n_points)``."""
        xp, (n_groups, n_channels, _) = self.xp, taylor.shape
        single, parts = xp.astype(taylor, xp.complex64)[:, :, None, :], []
        for weights, padded in self.tiers:
            padded[..., : weights.shape[1]] = single[..., : weights.shape[1]] * weights
            moduli = abs(self.fft.fft(padded))
            if n_channels > 1:
                moduli *= moduli
                moduli = xp.sqrt(xp.sum(moduli, axis=1))
            parts.append(xp.reshape(moduli, (n_groups, -1)))
        return xp.concat(parts, axis=-1) if len(parts) > 1 else parts[0]

    def _climb_in_turn(self, heights: np.ndarray, table: np.ndarray, energy: float) -> complex:
        (high,) = (heights >= math.sqrt(_GRID_SHARE) * heights.item(heights.argmax())).nonzero()
        crests, turns = _crests(heights[high], *heights.take(self.neighbors.take(high, axis=1)))
        best, most, curvature = 0j, -1.0, 1.0
        summits: list[complex] = []
        for rank in crests.argsort()[: -_MAX_PEAKS - 1 : -1].tolist():
            if crests.item(rank) ** 2 <= self.ring_share * most:
                break
            start = self.points.item(index := high.item(rank))
            start *= (self.points.item(self.neighbors.item(1, index)) / start) ** turns.item(rank)
            mirror = start.conjugate()
            for each in summits:
                if abs(start - each) < _SAME_PEAK * abs(1 - mirror * each):
                    break
            else:
                pole, captured, bend = self._climb(table, start, energy, most)
                summits.append(pole)
                if abs(captured - most) < _TIE * most and abs(pole - best) > 1e-6:
                    best, most, _ = self._climb(table, best, energy, 0.0)
                    pole, captured, _ = self._climb(table, pole, energy, 0.0)
                if captured > most:
                    best, most, curvature = pole, captured, bend
        return best if curvature > _RIDGE else self._climb_ridge(table, best, high, energy)

    def _climb_ridge(
        self, table: np.ndarray, best: complex, high: np.ndarray, energy: float
    ) -> complex:
        """Climb from points spread along a ridge, whose summits the grid cannot tell apart."""
        starts = [best, self._best_turn(table, best)]
        starts += self.points[high[:: 1 + len(high) // _RIDGE_STARTS]].tolist()
        summits = (self._climb(table, start, energy, 0.0, _RIDGE_STEPS)[0] for start in starts)
        climbs = (self._climb(table, each, energy, 0.0) for each in summits)  # to rank near ties
        return max(climbs, key=lambda climb: climb[1])[0]

    def _best_turn(self, table: np.ndarray, pole: complex) -> complex:
        """Return the best point of the circle through `pole`, the ridge of a nearly pure tone."""
        taylor = table.reshape(3, -1, self.derivatives.factors.shape[-1])[0]
        n_angles = 16 * taylor.shape[1]
        values = self.fft.fft(taylor * pole ** np.arange(taylor.shape[1]), n_angles)
        turn = np.sum(abs(values) ** 2, axis=0).argmax()
        return pole * np.exp(-2j * np.pi * turn / n_angles).item()

    def _climb(
        self,
        table: np.ndarray,
        pole: complex,
        energy: float,
        to_beat: float,
        n_steps: int = _MAX_STEPS,
    ) -> tuple[complex, float, float]:
        """Return the summit above `pole`, its energy and least curvature; stop if it cannot win."""
        was_short = False
        for _ in range(n_steps):
            point = pole + OFF_ORIGIN
            values = self.derivatives.at_number(table, point)
            if len(values) == 3:
                ratios = _ratios_of_one(*values.tolist())
            else:
                values = values.reshape(3, -1)
                ratios = _ratios_of_many(*(values[:2].conj() @ values.T).ravel().tolist())
            pole, captured, length, gain, curvature = _newton_step(
                point, *ratios, complex.conjugate
            )
            # The less this mode leaves behind, the more an error in its pole would show.
            is_short = length**2 * energy <= _CONVERGED * abs(energy - captured) or length < 1e-15
            # On a ridge, a short step across it comes before each long step along it.
            if is_short and (was_short or curvature > _FLAT):
                break
            was_short = is_short
            if curvature > _FLAT and captured * math.exp(1.5 * gain + length**3) < to_beat:
                break
        else:  # the last step may have left the ridge
            return point, captured, 0.0
        return pole, captured * (1 + gain), curvature

    def _climb_together(self, heights: Array, table: Array) -> Array:
        xp, n_groups = self.xp, heights.shape[0]
        is_peak = (heights >= xp.roll(heights, 1, axis=1)) & (
            heights >= xp.roll(heights, -1, axis=1)
        )
        # Sorting the best of each stretch costs far less than sorting the whole grid.
        length = max(heights.shape[1] // _N_SEGMENTS // 4, 1) * 4
        length = next(size for size in range(length, 0, -4) if heights.shape[1] % size == 0)
        segments = xp.reshape(heights * xp.astype(is_peak, heights.dtype), (n_groups, -1, length))
        within = xp.argmax(segments, axis=2, keepdims=True)
        tops = xp.take_along_axis(segments, within, axis=2)[..., 0]
        chosen = xp.argsort(-tops, axis=1)[:, :_BLIND_PEAKS]
        index = chosen * length + xp.take_along_axis(within[..., 0], chosen, axis=1)
        poles = self.points[index][:, None, :]

        may_look = str(table.device) == "cpu"
        for _ in range(_MAX_STEPS if may_look else _BLIND_STEPS):
            points = poles + OFF_ORIGIN
            values = self.derivatives.at(table, points)
            if values.shape[2] == 1:
                ratios = _ratios_of_one(*(values[:, order, ...] for order in range(3)))
            else:
                pairs = xp.conj(values[:, :2, None, ...]) * values[:, None, ...]
                sums = xp.reshape(xp.sum(pairs, axis=3), (n_groups, 6, 1, -1))
                ratios = _ratios_of_many(*(sums[:, pair, ...] for pair in range(6)))
            poles, captured, lengths, *_ = _newton_step(points, *ratios, xp.conj)
            if may_look and xp.all(lengths < 1e-9):
                break
        return xp.take_along_axis(poles, xp.argmax(captured, axis=2, keepdims=True), axis=2)


def _crests(own: np.ndarray, before: np.ndarray, after: np.ndarray) -> tuple[Array, Array]:
    """Fit a parabola to each point and its neighbors on the ring.

    Return its height, or zero for a point that is no peak, and its place in steps from the point.
    """
    rise, fall = after - before, own + own - after - before + 1e-30
    is_peak = abs(rise) <= fall
    turns = rise / (abs(fall + fall) + 1e-30)
    return (own + rise * turns / 4) * is_peak, turns


def _ratios_of_one(value: Any, first: Any, second: Any) -> tuple[Any, Any, Any, Any]:
    """Return |f|², af'/f, a²f''/2f, and None for the variance of af'/f over channels."""
    value = value + 1e-150
    return abs(value) ** 2, first / value, second / value, None


def _ratios_of_many(*sums: Any) -> tuple[Any, Any, Any, Any]:
    """Do the same with means weighted by |f|², from the channels' summed products."""
    squared, first, second, _, first_squared, _ = sums
    squared = abs(squared) + TINY
    first = first / squared
    return squared, first, second / squared, abs(first_squared) / squared - abs(first) ** 2


def _newton_step(
    pole: Any, squared: Any, first: Any, second: Any, variance: Any, conj: Callable[[Any], Any]
) -> tuple[Any, ...]:
    """Climb the logarithm of the energy, on numbers or arrays.

    Return the next pole, the energy at this one, the step's length, its expected relative gain,
    and the least curvature here.
    """
    mirror, room = conj(pole), 1 - abs(pole) ** 2
    scale = room / pole
    # In w = b_a(z) the logarithm changes by 2 Re(slope w) + Re(twist w²) - bend |w|².
    scaled = scale * first
    slope, turned = scaled - mirror, scaled + mirror
    twist = 2 * (scale * (scale * second) + mirror * mirror) - turned * turned
    bend = 1 if variance is None else 1 - abs(scale) ** 2 * variance
    # Where that has no maximum close by, more bend shortens the step.
    twisted = abs(twist)
    curvature = bend - twisted
    least = twisted + abs(slope) / _MAX_STEP + 1e-11
    bend = (bend + least + abs(bend - least)) / 2
    step = (bend * conj(slope) + conj(twist) * slope) / (bend * bend - twisted * twisted)
    moved = (pole + step) / (1 + mirror * step)
    return moved, room * squared, abs(step), abs(slope * step), curvature


def _grid(n_terms: int) -> _Grid:
    """Lay out rings at even distances, out to where no polynomial of this degree can peak."""
    from scipy.fft import next_fast_len

    farthest = math.atanh(math.sqrt(1 - 1 / max(n_terms, 2)))
    n_rings = _RINGS_PER_FFT * math.ceil(farthest / _MAX_RING_STEP / _RINGS_PER_FFT)
    radii = np.tanh((np.arange(n_rings, 0, -1) - 0.5) * farthest / n_rings)[:, None]
    tiers, points, neighbors, n_points = [], [], [], 0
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
        index = np.arange(n_points, n_points := n_points + len(rings) * size, dtype=np.int32)
        neighbors.append([np.roll(index.reshape(-1, size), side, 1).ravel() for side in (1, -1)])
    # At a summit the logarithm of the energy curves by at most 2; the rest is a margin.
    ring_share = math.exp(-2 * (farthest / n_rings / 2) ** 2) - 0.03
    return _Grid(tiers, np.concatenate(points), np.concatenate(neighbors, axis=1), ring_share)


_cached_grid = functools.lru_cache(maxsize=8)(_grid)
