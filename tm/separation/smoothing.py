"""Curves that are as smooth as the data allow: penalized splines, chosen by their evidence.

The penalty is on what a short filter leaves of the coefficients. The filter is the curve's `Law`:
it lets pass a polynomial, and perhaps a sinusoid or an exponential, and its stiffness says how far
the curve may stray from those. Many laws and stiffnesses are tried in one banded solve, and the one
with the briefest description of the data is kept.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tm.separation.splines import Grid, at_positions, from_probes, times_gram

PRICE = 7.0
"""Twice the nats that a free number costs: it must take this many times the noise's variance."""

_WIDTH = 6  # of the longest filter
_STIFFEST = 1e12  # beyond this ratio of penalty to data, rounding would swamp the data
_SLOWEST_SWING = 1.3  # cycles in the whole curve
_SWING_STANDS_OUT = 20


class Law(NamedTuple):
    """What a curve may do for free."""

    n_powers: int  # of the polynomial
    exponent: complex = 0  # per sample: real for an exponential, imaginary for a sinusoid

    @property
    def order(self) -> int:
        """The number of free functions."""
        return self.n_powers + (2 if self.exponent.imag else int(self.exponent != 0))

    def taps(self, spacing: int) -> np.ndarray:
        """Return the filter that leaves nothing of the coefficients of the free functions."""
        taps, step = _differences(self.n_powers), self.exponent * spacing
        if step.imag:
            return np.convolve(taps, [1, -2 * math.cos(step.imag), 1])
        return np.convolve(taps, [-math.exp(step.real), 1]) if step else taps

    def functions(self, size: int, spacing: int) -> np.ndarray:
        """Return the coefficients of the free functions, ``(order, size)``."""
        knots, step = np.arange(size), self.exponent * spacing
        rows = [(knots / size) ** power for power in range(self.n_powers)]
        if step.imag:
            rows += [np.cos(step.imag * knots), np.sin(step.imag * knots)]
        elif step:
            rows.append(np.exp(step.real * knots - max(step.real * size, 0)))
        return np.array(rows)


class Kind(NamedTuple):
    """The laws that suit one kind of curve, by their numbers of powers."""

    rigid: tuple[int, ...]
    flexible: tuple[int, ...]
    swinging: tuple[int, ...]
    decays: bool


AMPLITUDE = Kind(rigid=(1, 2), flexible=(3,), swinging=(1, 2), decays=True)
PHASE = Kind(rigid=(2, 3), flexible=(4,), swinging=(2, 3), decays=False)
TREND = Kind(rigid=(1, 2), flexible=(3,), swinging=(), decays=False)


@dataclass(slots=True)
class Curve:
    """A spline, with the law that was last chosen for it."""

    grid: Grid
    coefficients: np.ndarray
    law: Law
    cutoff: float = 1.0  # how fast it may stray from its law, in radians per sample; 0 if rigid
    cost: float = 0.0  # twice the nats that describe it
    stiffness: float = 0.0  # the weight of the penalty,
    factor: np.ndarray | None = None  # and the banded Cholesky factor with it, from `smoothed`

    def values(self, *, slope: bool = False) -> np.ndarray:
        """Evaluate on the samples of its grid."""
        return self.grid.values(self.coefficients, slope=slope)

    def at(self, times: np.ndarray) -> np.ndarray:
        """Evaluate at rising `times`, which may lie outside its grid."""
        positions = times / self.grid.spacing - self.grid.first_knot
        first = math.floor(positions[0]) - 1
        return at_positions(
            self._continued(first, math.floor(positions[-1]) + 3), positions - first
        )

    def on(self, grid: Grid) -> "Curve":
        """Return the nearest curve on another grid, continued by its law where need be."""
        if grid.spacing == self.grid.spacing:
            first = grid.first_knot - self.grid.first_knot
            coefficients = self._continued(first, first + grid.size)
        else:
            coefficients = from_probes(self.at(grid.probe_times()))
        return replace(self, grid=grid, coefficients=coefficients, factor=None)

    def roughness(self, coefficients: np.ndarray) -> np.ndarray:
        """Return half the gradient of the penalty at these coefficients."""
        taps = self.law.taps(self.grid.spacing)
        return self.stiffness * np.convolve(np.correlate(coefficients, taps), taps)

    def wanted_spacing(self) -> float:
        """Return the widest spacing of knots that would not limit it."""
        return min(
            _KNOT_ANGLE / (self.cutoff + 1e-300), _SWING_ANGLE / (self.law.exponent.imag + 1e-300)
        )

    def _continued(self, first: int, stop: int) -> np.ndarray:
        """Return the coefficients from `first` up to `stop`, which may lie past either end."""
        own = self.coefficients
        if first >= 0 and stop <= len(own):
            return own[first:stop]
        # A flexible cubic would run away, so a polynomial goes on as a parabola at most.
        law = Law(min(self.law.n_powers, 3), self.law.exponent) if self.cutoff else self.law
        taps = law.taps(self.grid.spacing)
        before = _recur(own[::-1], taps[::-1], -first)[::-1]
        whole = np.concatenate([before, own, _recur(own, taps, stop - len(own))])
        return whole[first + len(before) : stop + len(before)]


_KNOT_ANGLE = 1.0
_SWING_ANGLE = 0.5


class _Trials(NamedTuple):
    """Laws and stiffnesses to try, each as a row."""

    laws: list[Law]
    cutoffs: np.ndarray  # in radians per knot
    stiffnesses: np.ndarray  # relative to the data's weight
    taps: np.ndarray  # (n_trials, _WIDTH, 1)
    is_whole: np.ndarray  # (n_trials, size): whether the filter fits from each coefficient on
    bands: np.ndarray  # (n_trials, size, _WIDTH): the matrix of the penalty
    constants: np.ndarray  # the terms of the cost that do not depend on the data


def smoothed(
    curve: Curve, kind: Kind, weights: np.ndarray, pulls: np.ndarray, variance: float
) -> Curve:
    """Take a Gauss-Newton step, with the law and the stiffness that have the most evidence.

    A change d of the curve's samples changes the squared error by ``Σ weights d² - 2 pulls d``.
    """
    from scipy.linalg.lapack import dpbsv

    grid, start = curve.grid, curve.coefficients
    mean_weight = weights.sum() / grid.size + 1e-300
    gram, pull = grid.gram(weights) / mean_weight, grid.products(pulls) / mean_weight
    variance /= mean_weight
    trials = _plain_trials(kind, grid.size)
    special = _special_laws(curve, kind, gram, pull, variance)
    if special:
        trials = _joined(
            [trials, *(_trials(law, grid.size, grid.spacing, _few(law, grid)) for law in special)]
        )

    # Solving for the step, not for the curve, keeps the digits that a stiff penalty would cost.
    left = _filtered(start[None], trials)
    right_sides = pull - trials.stiffnesses[:, None] * _unfiltered(left, trials)
    system = trials.bands.copy()
    system[:, :, :4] += gram
    factor, steps, _ = dpbsv(
        system.reshape(-1, _WIDTH).T, right_sides.ravel(), lower=1, overwrite_ab=1
    )
    steps, factor = steps.reshape(-1, grid.size), factor.T.reshape(system.shape)

    left += _filtered(steps, trials)
    costs = trials.stiffnesses * np.vecdot(left, left) / variance + trials.constants
    costs += 2 * np.log(abs(factor[:, :, 0]) + 1e-300).sum(axis=1)
    misfits = np.vecdot(steps, times_gram(gram, steps) - 2 * pull) / variance
    best = int(np.argmin(costs + misfits))
    return Curve(
        grid,
        start + steps[best],
        trials.laws[best],
        cutoff=trials.cutoffs[best] / grid.spacing,
        cost=costs[best],
        stiffness=trials.stiffnesses[best] * mean_weight,
        factor=factor[best].T * math.sqrt(mean_weight),
    )


def _special_laws(
    curve: Curve, kind: Kind, gram: np.ndarray, pull: np.ndarray, variance: float
) -> list[Law]:
    """Return the laws with a sinusoid or an exponential that the data suggest."""
    if not kind.swinging:
        return []
    size, spacing = curve.grid.size, curve.grid.spacing
    laws, own = [], curve.coefficients
    if kind.decays and curve.law != Law(1):
        rate = curve.law.exponent.real or _decay_rate(own, gram[:, 0]) / spacing
        if 0.2 < abs(rate) * spacing * size < 60:
            laws.append(_tuned(Law(0, rate), curve, gram, pull)[0])
    if size < 12:
        return laws
    swing = curve.law.exponent.imag
    if not swing:
        powers = _powers(kind.swinging[-1], size)
        weighted = powers * gram[:, 0]
        beyond = (
            own
            - np.linalg.solve(weighted @ powers.T + 1e-12 * np.eye(len(powers)), weighted @ own)
            @ powers
        )
        n_angles = 1 << (4 * size).bit_length()
        power = abs(np.fft.rfft(times_gram(gram, beyond) + pull, n_angles)) ** 2
        slowest = math.ceil(_SLOWEST_SWING * n_angles / size)
        peak = slowest + int(power[slowest : n_angles // 3].argmax())
        if 2 * power[peak] < _SWING_STANDS_OUT * variance * size:
            return laws
        swing = 2 * math.pi * peak / n_angles / spacing
    n_powers = curve.law.n_powers if curve.law.exponent.imag else kind.swinging[-1]
    law, _ = _tuned(Law(n_powers, 1j * swing), curve, gram, pull)
    return laws + [Law(count, law.exponent) for count in kind.swinging]


def _decay_rate(coefficients: np.ndarray, weights: np.ndarray) -> float:
    """Fit a line to the logarithm, where the curve is large."""
    weights = weights * coefficients**2 + 1e-300
    knots = np.arange(len(weights))
    knots = knots - weights @ knots / weights.sum()
    return (weights * knots) @ np.log(abs(coefficients) + 1e-300) / (weights @ knots**2 + 1e-300)


def _tuned(law: Law, curve: Curve, gram: np.ndarray, pull: np.ndarray) -> tuple[Law, float]:
    """Correct the exponent of a law, by fitting its functions together with their derivative."""
    size, spacing = curve.grid.size, curve.grid.spacing
    target, knots = times_gram(gram, curve.coefficients) + pull, np.arange(size) - size / 2
    for _ in range(1 if curve.law.exponent else 2):
        functions = law.functions(size, spacing)
        rows = np.vstack([functions, functions[law.n_powers :] * knots])
        system = times_gram(gram, rows) @ rows.T
        system.flat[:: len(rows) + 1] *= 1 + 1e-13
        found = np.linalg.solve(system, rows @ target)[law.n_powers :].tolist()
        if law.exponent.imag:
            change = (
                1j * (complex(found[2], -found[3]) / (complex(found[0], -found[1]) + 1e-300)).imag
            )
        else:
            change = found[1] / (found[0] + 1e-300)
        change /= max(abs(change) * size / 2, 1)
        exponent = law.exponent + change / spacing
        if law.exponent.imag and exponent.imag * spacing * size < math.pi:
            break
        law = Law(law.n_powers, exponent)
    return law, 0.0


def _few(law: Law, grid: Grid) -> tuple[float, ...]:
    """Return the cutoffs to try for a special law: rigid and, for one sinusoid, wandering."""
    if law.exponent.imag and law.order == 4:
        swing = law.exponent.imag * grid.spacing
        return (0.0, swing / 8, swing / 4, swing / 2)
    return (0.0,)


@functools.lru_cache(maxsize=64)
def _plain_trials(kind: Kind, size: int) -> _Trials:
    ladder = 2.4 / 1.7 ** np.arange(min(math.log(size, 1.7), 8))
    parts = [
        _trials(Law(count), size, 1, (0.0,)) for count in kind.rigid + kind.flexible if count < size
    ]
    parts += [
        _trials(Law(count), size, 1, tuple(ladder)) for count in kind.flexible if count < size
    ]
    return _joined(parts)


def _trials(law: Law, size: int, spacing: int, cutoffs: tuple[float, ...]) -> _Trials:
    """Set up one law with several cutoffs, of which zero means rigid."""
    taps, order = law.taps(spacing), law.order
    padded = np.zeros(2 * _WIDTH)
    padded[: order + 1] = taps
    # Row i of the band sums the taps' products over the filters that cover coefficient i.
    sums = np.zeros((_WIDTH + 1, _WIDTH))
    np.cumsum(padded[:_WIDTH, None] * padded[_LAGGED], axis=0, out=sums[1:])
    knots = np.arange(1, size + 1)
    band = sums[np.minimum(knots, _WIDTH)] - sums[np.maximum(knots - size + order, 0)]
    band[:, 0] *= 1 + 4e-15

    gain = 2 * math.sin(law.exponent.imag * spacing / 2) if law.exponent.imag else 1.0
    limit = _STIFFEST / abs(taps).sum() ** 2
    exponent = -2 * law.n_powers
    stiffnesses = np.array(
        [min(each**exponent / gain**4, limit) if each else limit for each in cutoffs]
    )
    bands = stiffnesses[:, None, None] * band
    bands[:, :, 0] += 1e-9

    # The prior is flat along the free functions, which are paid for by number. Its normalization
    # on the rest is the determinant of the filter's Gram matrix, which equals one of theirs.
    functions = law.functions(size, spacing)
    both = np.linalg.slogdet([functions @ functions.T, functions[:, :order]]).logabsdet
    n_numbers = order + (0 if not law.exponent else 2 if law.exponent.imag else 1)
    constants = PRICE * n_numbers - (size - order) * np.log(stiffnesses) - both[0] + 2 * both[1]
    cutoffs_array, n_trials = np.array(cutoffs), len(cutoffs)
    return _Trials(
        laws=[law] * n_trials,
        cutoffs=cutoffs_array,
        stiffnesses=stiffnesses,
        taps=padded[None, :_WIDTH, None].repeat(n_trials, axis=0),
        is_whole=(knots <= size - order)[None].repeat(n_trials, axis=0),
        bands=bands,
        constants=constants + _FLEXIBILITY * (cutoffs_array > 0),
    )


_FLEXIBILITY = 3.0
_LAGGED = np.arange(_WIDTH)[:, None] + np.arange(_WIDTH)


def _joined(parts: list[_Trials]) -> _Trials:
    laws, *arrays = zip(*parts, strict=True)
    return _Trials([law for each in laws for law in each], *map(np.concatenate, arrays))


def _filtered(rows: np.ndarray, trials: _Trials) -> np.ndarray:
    """Apply each trial's filter to its row, or to the only one."""
    return (_windows(rows, 0) @ trials.taps)[..., 0] * trials.is_whole


def _unfiltered(rows: np.ndarray, trials: _Trials) -> np.ndarray:
    """Apply the transpose of `_filtered`."""
    return (_windows(rows, _WIDTH - 1) @ trials.taps[:, ::-1])[..., 0]


def _windows(rows: np.ndarray, n_before: int) -> np.ndarray:
    n_rows, size = rows.shape
    padded = np.zeros((n_rows, size + _WIDTH - 1))
    padded[:, n_before : n_before + size] = rows
    return np.ndarray((n_rows, size, _WIDTH), float, padded, 0, (*padded.strides, padded.itemsize))


def _recur(known: np.ndarray, taps: np.ndarray, n_more: int) -> np.ndarray:
    """Return the next values of which the filter leaves nothing."""
    order = len(taps) - 1
    values, weights = known[-order:].tolist(), (-taps[:-1] / taps[-1]).tolist()
    for _ in range(n_more):
        values.append(sum(map(float.__mul__, weights, values[-order:])))
    return np.array(values[order:])


@functools.cache
def _differences(order: int) -> np.ndarray:
    return np.array([(-1.0) ** (order - k) * math.comb(order, k) for k in range(order + 1)])


@functools.lru_cache(maxsize=64)
def _powers(count: int, size: int) -> np.ndarray:
    return Law(count).functions(size, 1)
