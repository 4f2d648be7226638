"""A spline with the law that it follows, which also continues it past its ends."""

import math
import operator
from dataclasses import dataclass, replace

import numpy as np

from tm.separation.laws import Law
from tm.separation.splines import Grid, at_positions, from_probes

# The most radians from one knot to the next.
_AT_CUTOFF = 1.0
_OF_SWING = 0.5

_MEMORY = 3.0  # radians at the cutoff, over which a curve's last course is measured


@dataclass(slots=True)
class Curve:
    """A spline, with the law that was last chosen for it."""

    grid: Grid
    coefficients: np.ndarray
    law: Law
    cutoff: float = 1.0  # how fast it may stray from its law, in radians per sample; 0 if rigid
    cost: float = 0.0  # twice the nats that describe it
    stiffness: float = 0.0  # the weight of its penalty
    factor: np.ndarray | None = None  # the banded Cholesky factor of its last step, on this grid

    def values(self, *, slope: bool = False) -> np.ndarray:
        """Evaluate on the samples of its grid."""
        return self.grid.values(self.coefficients, slope=slope)

    def at(self, times: np.ndarray) -> np.ndarray:
        """Evaluate at rising `times`, which may lie outside its grid."""
        positions = times / self.grid.spacing - self.grid.first_knot
        first, stop = math.floor(positions[0]) - 1, math.floor(positions[-1]) + 3
        return at_positions(self._continued(first, stop), positions - first)

    def on(self, grid: Grid) -> "Curve":
        """Return the nearest curve on another grid."""
        if grid.spacing == self.grid.spacing:
            first = grid.first_knot - self.grid.first_knot
            coefficients = self._continued(first, first + grid.size)
        else:
            coefficients = from_probes(self.at(grid.probe_times()))
        return replace(self, grid=grid, coefficients=coefficients, factor=None)

    def penalty(self) -> float:
        """Return what its law adds to the squared error."""
        left = np.correlate(self.coefficients, self.law.taps(self.grid.spacing))
        return self.stiffness * (left @ left)

    def roughness(self, coefficients: np.ndarray) -> np.ndarray:
        """Return half the gradient of the `penalty` at these coefficients."""
        taps = self.law.taps(self.grid.spacing)
        return self.stiffness * np.convolve(np.correlate(coefficients, taps), taps)

    def wanted_spacing(self) -> float:
        """Return the widest spacing of knots that would not limit it."""
        return 1 / max(self.cutoff / _AT_CUTOFF, self.law.swing / _OF_SWING, 1e-300)

    def _continued(self, first: int, stop: int) -> np.ndarray:
        """Return the coefficients from `first` up to `stop`, which may lie past either end."""
        own = self.coefficients
        if first >= 0 and stop <= len(own):
            return own[first:stop]
        before = self._following(own[::-1], -first, backward=True)[::-1]
        whole = np.concatenate([before, own, self._following(own, stop - len(own))])
        return whole[first + len(before) : stop + len(before)]

    def _following(self, known: np.ndarray, n_more: int, *, backward: bool = False) -> np.ndarray:
        """Return the coefficients that its law expects after the `known` ones."""
        if n_more <= 0:
            return known[:0]
        if self.cutoff and not self.law.swing and self.stiffness:
            # The last few coefficients are the least certain, so a parabola is fitted to more.
            count = min(max(round(_MEMORY / (self.cutoff * self.grid.spacing)), 5), len(known))
            powers = np.arange(1.0 - count, n_more + 1)[:, None] ** np.arange(3)
            past = powers[:count]
            terms = np.linalg.solve(past.T @ past, past.T @ (known[-count:] - known[-1]))
            return known[-1] + powers[count:] @ terms
        taps = self.law.taps(self.grid.spacing)[:: -1 if backward else 1]
        order = len(taps) - 1
        values, weights = known[-order:].tolist(), (-taps[:-1] / taps[-1]).tolist()
        for _ in range(n_more):
            values.append(sum(map(operator.mul, weights, values[-order:])))
        return np.array(values[order:]).clip(-1e100, 1e100)
