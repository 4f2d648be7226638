"""The maximal selection principle (Eqs. 10 and 11): a grid search, then Newton's method.

The energy that a pole captures is a landscape over the disk, and every peak of the grid that could
hide its highest summit is climbed. The CPU takes them in turn, in `climbing`. A GPU climbs only the
highest few, all at once and by a fixed number of steps, so that it is never waited for.
"""

import math

import numpy as np

from hardy.arrays import Array, fft_module, to_numpy
from tm.backends import loops, namespace
from tm.bases.modes import geometric
from tm.bases.series import OFF_ORIGIN, Derivatives
from tm.methods.pole_grid import GRID_SHARE, pole_grid
from tm.methods.pole_step import newton_step, ratios_of_many, ratios_of_one

# For climbing in turn.
_MAX_TURNS = 2**24
_RIDGE_STARTS = 16

# For climbing together.
_N_SEGMENTS = 512
_N_PEAKS = 16
_N_STEPS = 7
_SAFE_STEP = 1e-2


class PoleSearch:
    """Finds, for each group, the pole that maximizes ``(1 - |a|²) Σ |f(a)|²`` over its channels.

    One search serves all series of the shape, backend and device of `taylor`.
    """

    def __init__(self, taylor: Array, n_terms: int) -> None:
        self.xp = xp = namespace(taylor)
        self.derivatives = Derivatives(taylor, n_terms)
        self.grid = pole_grid(n_terms)
        self.is_on_cpu = str(taylor.device) == "cpu"
        if not self.is_on_cpu:
            self.weights = [xp.asarray(t.weights, device=taylor.device) for t in self.grid.tiers]
            every = self.grid.points(np.arange(self.grid.n_points))
            self.points = xp.asarray(every, device=taylor.device)

    def best_pole(self, taylor: Array, energy: Array) -> Array:
        """Return ``(n_groups, 1)`` poles, for series whose `total_energy` is given."""
        if self.is_on_cpu:
            return self.xp.asarray(self._climb_in_turn(taylor, energy), device=taylor.device)
        return self._climb_together(taylor)

    def _climb_in_turn(self, taylor: Array, energy: Array) -> np.ndarray:
        """Climb each group's peaks until no other can win, and then along any ridge."""
        taylor, energy = np.ascontiguousarray(to_numpy(taylor)), to_numpy(energy).flatten()
        climbing, fft = loops("tm.methods.climbing"), fft_module(taylor)
        heights, n_done = np.empty((len(taylor), self.grid.n_points), np.float32), 0
        for weights, n_angles in self.grid.tiers:
            values = fft.fft(climbing.weighted(taylor, weights, n_angles), overwrite_x=True)
            n_done = climbing.write_heights(values, heights, n_done)
            del values  # before the next tier's are made
        poles, on_ridges = climbing.highest_summits(taylor, energy, heights, self.grid.rings)
        for group in on_ridges:
            # The grid cannot tell the summits of a ridge apart, so start from points along it.
            best, own = poles.item(group), heights[group]
            high = np.flatnonzero(own >= math.sqrt(GRID_SHARE) * own.max())
            spread = self.grid.points(high[:: 1 + len(high) // _RIDGE_STARTS])
            starts = np.append([best, _best_turn(taylor[group], best)], spread)
            poles[group] = climbing.highest_on_ridge(taylor[group], energy[group], starts)
        return poles

    def _heights(self, taylor: Array) -> Array:
        """Return the energy that each grid point captures, ``(n_groups, n_points)``."""
        xp, fft, parts = self.xp, fft_module(taylor), []
        single = xp.astype(taylor, xp.complex64)[:, :, None, :]  # enough to rank the points
        for tier, weights in zip(self.grid.tiers, self.weights, strict=True):
            values = fft.fft(single[..., : weights.shape[1]] * weights, n=tier.n_angles)
            parts.append(xp.reshape(xp.sum(abs(values) ** 2, axis=1), (taylor.shape[0], -1)))
        return xp.concat(parts, axis=-1)

    def _climb_together(self, taylor: Array) -> Array:
        """Climb the highest peaks of all the groups as one array, and keep each group's best."""
        xp, tables = self.xp, self.derivatives.tabulate(taylor)
        poles = self.points[_highest_peaks(self._heights(taylor))][:, None, :]
        for _ in range(_N_STEPS):
            points = poles + OFF_ORIGIN
            values = self.derivatives.at(tables, points)  # (n_groups, 3, n_channels, n_peaks)
            if values.shape[2] == 1:
                ratios = ratios_of_one(*xp.unstack(values, axis=1))
            else:
                with_value = xp.sum(xp.conj(values[:, :1, ...]) * values, axis=2, keepdims=True)
                first_squared = xp.sum(abs(values[:, 1, ...]) ** 2, axis=1, keepdims=True)
                ratios = ratios_of_many(xp.unstack(with_value, axis=1), first_squared)
            step = newton_step(points, ratios, xp)
            poles = step.pole
        # A long step may have left a ridge, as that of a nearly pure tone, so it is taken back.
        poles = xp.where(step.length < _SAFE_STEP, poles, points)
        best = xp.argmax(step.captured, axis=2, keepdims=True)
        return xp.take_along_axis(poles, best, axis=2)[..., 0]


def _best_turn(taylor: np.ndarray, pole: complex) -> complex:
    """Return the best point of the circle through `pole`, the ridge of a nearly pure tone."""
    n_terms = taylor.shape[1]
    n_angles = max(min(16 * n_terms, _MAX_TURNS), 2 * n_terms)
    powers = geometric(np.log([pole + OFF_ORIGIN]), range(n_terms))
    values = fft_module(taylor).fft(taylor * powers, n_angles)
    turn = np.sum(abs(values) ** 2, axis=0).argmax()
    return pole * np.exp(-2j * np.pi * turn / n_angles).item()


def _highest_peaks(heights: Array) -> Array:
    """Return the indices ``(n_groups, n_peaks)`` of the grid's highest peaks along its rings."""
    xp = namespace(heights)
    n_groups, n_points = heights.shape
    before, after = xp.roll(heights, 1, axis=1), xp.roll(heights, -1, axis=1)
    is_peak = (heights >= before) & (heights >= after)
    peaks = heights * xp.astype(is_peak, heights.dtype)

    # Sorting the best of each segment costs far less than sorting the whole grid. Every ring has
    # a multiple of 16 points, so some multiple of 4 divides them into equal segments.
    length = 4 * max(n_points // _N_SEGMENTS // 4, 1)
    while n_points % length:
        length -= 4
    segments = xp.reshape(peaks, (n_groups, -1, length))
    places = xp.argmax(segments, axis=2, keepdims=True)
    tops = xp.take_along_axis(segments, places, axis=2)[..., 0]
    chosen = xp.argsort(-tops, axis=1)[:, :_N_PEAKS]
    return chosen * length + xp.take_along_axis(places[..., 0], chosen, axis=1)
