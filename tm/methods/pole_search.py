"""The maximal selection principle (Eqs. 10 and 11): a grid search, then Newton's method.

The energy that a pole captures is a landscape over the disk, and every peak of the grid that could
hide its highest summit is climbed. NumPy takes them in turn, with Python numbers, and gives up on
each as soon as it cannot win. Other backends climb the highest at once.
"""

import math
from dataclasses import dataclass

import numpy as np

from hardy.arrays import Array, fft_module
from tm.backends import namespace, on_host
from tm.bases.modes import geometric
from tm.bases.series import OFF_ORIGIN, Derivatives
from tm.methods.pole_grid import PoleGrid, Tier, pole_grid
from tm.methods.pole_step import newton_step, ratios_of_many, ratios_of_one

_MAX_STEPS = 40
_KEPT_POINTS = 2**24

# For climbing in turn.
_GRID_SHARE = 0.8  # of a peak's energy, the least that its nearest grid point has
_MAX_PEAKS = 64
_SAME_PEAK = 0.3  # a start with |b_a(start)| below this leads to the summit a again
_CONVERGED = 1e-8  # a squared step; after it, the energy is short by about the square of this
_TIE = 1e-8  # summits this near in energy are climbed once more before they are ranked
_FLAT = 0.02  # with less curvature than this, a step does not foretell the summit
_RIDGE = 0.1  # a summit that curves less than this one way may have rivals that the grid hides
_RIDGE_STARTS = 16
_RIDGE_STEPS = 400
# With a few values, converting a Python number takes NumPy longer than the arithmetic does.
_TINY_HEIGHT = np.array(1e-30, np.float32)
_QUARTER = np.array(0.25, np.float32)

# For climbing together.
_N_SEGMENTS = 512
_BLIND_PEAKS = 16
_BLIND_STEPS = 7  # on a GPU, where looking at the steps would mean waiting


class PoleSearch:
    """Finds, for each group, the pole that maximizes ``(1 - |a|²) Σ |f(a)|²`` over its channels.

    One search serves all series of the shape, backend and device of `taylor`.
    """

    def __init__(self, taylor: Array, n_terms: int) -> None:
        self.xp = xp = namespace(taylor)
        self.fft = fft_module(taylor)
        self.derivatives = Derivatives(taylor, n_terms)
        self.grid = pole_grid(n_terms)
        self.weights = [xp.asarray(tier.weights, device=taylor.device) for tier in self.grid.tiers]
        if not on_host(taylor):
            every = self.grid.points(np.arange(self.grid.n_points))
            self.points = xp.asarray(every, device=taylor.device)
        # The padded inputs of the FFTs are kept from one pole to the next, unless they are large.
        is_small = math.prod(taylor.shape[:2]) * self.grid.n_points <= _KEPT_POINTS
        self.padded = [_zeros(taylor, tier) if is_small else None for tier in self.grid.tiers]

    def best_pole(self, taylor: Array, energy: Array) -> Array:
        """Return ``(n_groups, 1, 1)`` poles, for series whose `total_energy` is given."""
        heights = self._heights(taylor)
        tables = self.derivatives.tabulate(taylor)
        if not on_host(taylor):
            return self._climb_together(heights, tables)
        poles = np.empty(energy.shape, complex)
        for group in range(len(poles)):
            landscape = _Landscape(self.grid, self.derivatives, tables[group], energy.item(group))
            poles[group, 0, 0] = landscape.highest_summit(heights[group])
        return poles

    def _heights(self, taylor: Array) -> Array:
        """Return the root of the energy that each grid point captures, ``(n_groups, n_points)``."""
        xp = self.xp
        n_groups, n_channels, _ = taylor.shape
        single = xp.astype(taylor, xp.complex64)[:, :, None, :]
        parts = []
        for tier, weights, kept in zip(self.grid.tiers, self.weights, self.padded, strict=True):
            padded = _zeros(taylor, tier) if kept is None else kept
            n_terms = weights.shape[1]
            if on_host(taylor):  # saves a temporary array
                np.multiply(single[..., :n_terms], weights, out=padded[..., :n_terms])
            else:
                padded[..., :n_terms] = single[..., :n_terms] * weights
            if kept is None and on_host(taylor):
                moduli = abs(self.fft.fft(padded, overwrite_x=True))
            else:
                moduli = abs(self.fft.fft(padded))
            if n_channels > 1:
                moduli *= moduli
                moduli = xp.sqrt(xp.sum(moduli, axis=1))
            parts.append(xp.reshape(moduli, (n_groups, -1)))
        return xp.concat(parts, axis=-1) if len(parts) > 1 else parts[0]

    def _climb_together(self, heights: Array, tables: Array) -> Array:
        """Climb the highest peaks of all the groups as one array, and keep each group's best."""
        xp = self.xp
        poles = self.points[_highest_peaks(heights)][:, None, :]
        may_look = str(tables.device) == "cpu"
        for _ in range(_MAX_STEPS if may_look else _BLIND_STEPS):
            points = poles + OFF_ORIGIN
            values = self.derivatives.at(tables, points)  # (n_groups, 3, n_channels, n_peaks)
            if values.shape[2] == 1:
                ratios = ratios_of_one(*xp.unstack(values, axis=1))
            else:
                pairs = xp.conj(values[:, :2, None, ...]) * values[:, None, ...]
                sums = xp.sum(pairs, axis=3, keepdims=True)
                products = [xp.unstack(row, axis=1) for row in xp.unstack(sums, axis=1)]
                ratios = ratios_of_many(products)
            step = newton_step(points, ratios, xp.conj)
            poles = step.pole
            if may_look and xp.all(step.length < 1e-9):
                break
        return xp.take_along_axis(poles, xp.argmax(step.captured, axis=2, keepdims=True), axis=2)


@dataclass(slots=True)
class _Summit:
    """Where a climb ended."""

    pole: complex
    captured: float
    curvature: float


@dataclass(slots=True)
class _Landscape:
    """The energy that a pole captures from one group of NumPy series."""

    grid: PoleGrid
    derivatives: Derivatives
    table: np.ndarray  # from `Derivatives.tabulate`
    energy: float  # of the series

    def highest_summit(self, heights: np.ndarray) -> complex:
        """Climb the peaks among the grid's `heights`, highest first, until no other can win."""
        top = heights.item(heights.argmax())
        (high,) = (heights >= math.sqrt(_GRID_SHARE) * top).nonzero()
        neighbors = self.grid.neighbors(high)
        around = heights.take(neighbors)
        crests, offsets = _crests(heights.take(high), before=around[0], after=around[1])

        best = _Summit(0j, captured=-1.0, curvature=1.0)
        climbed: list[complex] = []
        for rank in crests.argsort()[::-1][:_MAX_PEAKS].tolist():
            if crests.item(rank) ** 2 <= self.grid.ring_share * best.captured:
                break
            # Start at the crest, which lies a part of the way to the next point of the ring.
            point, next_point = (
                self.grid.point(high.item(rank)),
                self.grid.point(neighbors.item(1, rank)),
            )
            start = point * (next_point / point) ** offsets.item(rank)
            if _is_near_any(start, climbed):
                continue
            summit = self._climb(start, to_beat=best.captured)
            climbed.append(summit.pole)
            is_tied = abs(summit.captured - best.captured) < _TIE * best.captured
            if is_tied and abs(summit.pole - best.pole) > 1e-6:
                best, summit = self._polished(best), self._polished(summit)
            if summit.captured > best.captured:
                best = summit
        if best.curvature > _RIDGE:
            return best.pole
        return self._highest_on_ridge(best.pole, high)

    def _highest_on_ridge(self, best: complex, high: np.ndarray) -> complex:
        """Climb from points spread along a ridge, whose summits the grid cannot tell apart."""
        spread = self.grid.points(high[:: 1 + len(high) // _RIDGE_STARTS])
        starts = [best, self._best_turn(best), *spread.tolist()]
        summits = [self._polished(self._climb(start, n_steps=_RIDGE_STEPS)) for start in starts]
        return max(summits, key=lambda summit: summit.captured).pole

    def _best_turn(self, pole: complex) -> complex:
        """Return the best point of the circle through `pole`, the ridge of a nearly pure tone."""
        taylor = self.derivatives.series(self.table)
        n_terms = taylor.shape[1]
        n_angles = max(min(16 * n_terms, _KEPT_POINTS), 2 * n_terms)
        powers = geometric(np.log([pole + OFF_ORIGIN]), range(n_terms))
        values = fft_module(taylor).fft(taylor * powers, n_angles)
        turn = np.sum(abs(values) ** 2, axis=0).argmax()
        return pole * np.exp(-2j * np.pi * turn / n_angles).item()

    def _polished(self, summit: _Summit) -> _Summit:
        """Climb a summit once more, so that its energy is exact enough to rank a near tie."""
        again = self._climb(summit.pole)
        return _Summit(again.pole, again.captured, summit.curvature)

    def _climb(self, pole: complex, *, to_beat: float = 0.0, n_steps: int = _MAX_STEPS) -> _Summit:
        """Go up from `pole` to its summit, or until that is sure to capture less than `to_beat`."""
        energy, table, evaluate = self.energy, self.table, self.derivatives.at_number
        was_short = False
        for _ in range(n_steps):
            point = pole + OFF_ORIGIN
            values = evaluate(table, point)
            if len(values) == 3:
                ratios = ratios_of_one(*values.tolist())
            else:
                values = values.reshape(3, -1)
                ratios = ratios_of_many((values[:2].conj() @ values.T).tolist())
            step = newton_step(point, ratios, complex.conjugate)
            pole, length = step.pole, step.length

            # The less this mode leaves behind, the more an error in its pole would show.
            left_behind = abs(energy - step.captured)
            is_short = length**2 * energy <= _CONVERGED * left_behind or length < 1e-15
            if step.curvature > _FLAT:
                # The summit is below what the step expects, with a margin for its third order.
                is_over = (
                    is_short or step.captured * math.exp(1.5 * step.gain + length**3) < to_beat
                )
            else:
                # On a ridge, a short step across it comes before each long step along it.
                is_over = is_short and was_short
            if is_over:
                return _Summit(pole, step.captured * (1 + step.gain), step.curvature)
            was_short = is_short
        # The last step may have left the ridge, so report the point before it.
        return _Summit(point, step.captured, curvature=0.0)


def _zeros(taylor: Array, tier: Tier) -> Array:
    """Return room for a tier's FFTs. Single precision is enough to rank the points."""
    xp, shape = namespace(taylor), (*taylor.shape[:2], len(tier.weights), tier.n_angles)
    return xp.zeros(shape, dtype=xp.complex64, device=taylor.device)


def _is_near_any(start: complex, summits: list[complex]) -> bool:
    """Tell whether `start` lies on the peak of one of the `summits`."""
    mirror = start.conjugate()
    for each in summits:  # noqa: SIM110 (`any` with a generator is measurably slower here)
        if abs(start - each) < _SAME_PEAK * abs(1 - mirror * each):
            return True
    return False


def _crests(own: np.ndarray, before: np.ndarray, after: np.ndarray) -> tuple[Array, Array]:
    """Fit a parabola to each point and its neighbors on the ring.

    Return its height, or zero for a point that is no peak, and its place in steps from the point.
    """
    rise = after - before
    fall = own + own - after - before + _TINY_HEIGHT
    is_peak = abs(rise) <= fall
    offsets = rise / (abs(fall + fall) + _TINY_HEIGHT)
    return (own + rise * offsets * _QUARTER) * is_peak, offsets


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
    chosen = xp.argsort(-tops, axis=1)[:, :_BLIND_PEAKS]
    return chosen * length + xp.take_along_axis(places[..., 0], chosen, axis=1)
