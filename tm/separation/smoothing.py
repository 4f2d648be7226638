"""Making a curve as smooth as the data allow.

Every law and cutoff is tried in one banded solve. The one with the most evidence, which is the
briefest description of the data, is kept.
"""

import math
from typing import NamedTuple

import numpy as np

from tm.separation.curves import Curve
from tm.separation.laws import WIDTH, Kind, Law, penalties
from tm.separation.splines import times_gram

_SLOWEST_SWING = 1.3  # cycles in the whole curve
_SWING_STANDS_OUT = 20  # noise variances
_LEAST_KNOTS_FOR_A_SWING = 12
_DECAY_RANGE = 0.2, 60  # of the logarithm's change along the whole curve


class _Equations(NamedTuple):
    """A step s of the coefficients changes the squared error by ``s gram s - 2 pull s``."""

    gram: np.ndarray
    pull: np.ndarray
    variance: float


def smoothed(
    curve: Curve, kind: Kind, weights: np.ndarray, pulls: np.ndarray, variance: float
) -> Curve:
    """Take a Gauss-Newton step, with the law and the cutoff that have the most evidence.

    A change d of the curve's samples changes the squared error by ``Σ weights d² - 2 pulls d``.
    """
    from scipy.linalg.lapack import dpbsv

    grid, start = curve.grid, curve.coefficients
    unit = weights.sum() / grid.size + 1e-100  # the weight of the data at an average knot
    equations = _Equations(grid.gram(weights) / unit, grid.products(pulls) / unit, variance / unit)
    gram, pull, variance = equations
    rivals = penalties(kind, _special_laws(curve, kind, equations), grid.size, grid.spacing)

    # Solving for the step, not for the curve, keeps the digits that a stiff penalty would cost.
    left = rivals.filtered(start[None])
    right_sides = pull - rivals.stiffnesses[:, None] * rivals.unfiltered(left)
    system = rivals.bands.copy()
    system[:, :, :4] += gram
    band = system.reshape(-1, WIDTH).T  # the rivals' matrices, one after another on one diagonal
    factor, steps, _ = dpbsv(band, right_sides.ravel(), lower=1, overwrite_ab=1)
    steps, factor = steps.reshape(-1, grid.size), factor.T.reshape(system.shape)

    left += rivals.filtered(steps)
    costs = rivals.stiffnesses * np.vecdot(left, left) / variance + rivals.constants
    costs += 2 * np.log(abs(factor[:, :, 0]) + 1e-300).sum(axis=1)
    misfits = np.vecdot(steps, times_gram(gram, steps) - 2 * pull) / variance
    best = int(np.argmin(costs + misfits))
    return Curve(
        grid,
        start + steps[best],
        rivals.laws[best],
        cutoff=float(rivals.cutoffs[best]) / grid.spacing,
        cost=float(costs[best]),
        stiffness=rivals.stiffnesses[best] * unit,
        factor=factor[best].T * math.sqrt(unit),
    )


def _special_laws(curve: Curve, kind: Kind, equations: _Equations) -> list[Law]:
    """Return the laws with an exponential or a sinusoid that the data suggest."""
    laws, length = [], curve.grid.size * curve.grid.spacing
    if kind.decays and (curve.law != Law(1) or curve.cutoff):
        rate = curve.law.exponent.real or _decay_rate(curve, equations)
        if _DECAY_RANGE[0] < abs(rate) * length < _DECAY_RANGE[1]:
            laws.append(Law(0, _tuned(Law(0, rate), curve, equations)))
    if not kind.swinging or curve.grid.size < _LEAST_KNOTS_FOR_A_SWING:
        return laws
    law = curve.law if curve.law.swing else _strongest_swing(curve, kind.swinging[-1], equations)
    if law.swing:
        exponent = _tuned(law, curve, equations)
        if math.pi / length < exponent.imag < 2.5 / curve.grid.spacing:
            laws += [Law(count, exponent) for count in kind.swinging]
    return laws


def _decay_rate(curve: Curve, equations: _Equations) -> float:
    """Fit a line to the logarithm, where the curve is large."""
    weights = equations.gram[:, 0] * curve.coefficients**2 + 1e-300
    times = np.arange(len(weights)) * curve.grid.spacing
    times = times - weights @ times / weights.sum()
    logarithms = np.log(abs(curve.coefficients) + 1e-300)
    return (weights * times) @ logarithms / (weights @ times**2 + 1e-300)


def _strongest_swing(curve: Curve, n_powers: int, equations: _Equations) -> Law:
    """Return a polynomial with the highest peak of the spectrum beyond it, if that stands out."""
    size, own = curve.grid.size, curve.coefficients
    powers = Law(n_powers).functions(size, 1)
    weighted = powers * equations.gram[:, 0]
    system = weighted @ powers.T + 1e-12 * np.eye(n_powers)
    beyond = own - np.linalg.solve(system, weighted @ own) @ powers
    n_angles = 1 << (4 * size).bit_length()
    power = abs(np.fft.rfft(times_gram(equations.gram, beyond) + equations.pull, n_angles)) ** 2
    slowest = math.ceil(_SLOWEST_SWING * n_angles / size)
    peak = slowest + int(power[slowest : n_angles // 3].argmax())
    if 2 * power[peak] < _SWING_STANDS_OUT * equations.variance * size:
        return Law(n_powers)
    return Law(n_powers, 2j * math.pi * peak / n_angles / curve.grid.spacing)


def _tuned(law: Law, curve: Curve, equations: _Equations) -> complex:
    """Correct the exponent of a law, by fitting its functions together with their derivatives."""
    size, spacing = curve.grid.size, curve.grid.spacing
    target = times_gram(equations.gram, curve.coefficients) + equations.pull
    knots = np.arange(size) - size / 2
    for _ in range(1 if curve.law.exponent else 2):
        functions = law.functions(size, spacing)
        rows = np.vstack([functions, functions[law.n_powers :] * knots])
        system = times_gram(equations.gram, rows) @ rows.T
        system.flat[:: len(rows) + 1] = system.diagonal() * (1 + 1e-13) + 1e-200
        found = np.linalg.solve(system, rows @ target)[law.n_powers :].tolist()
        if law.swing:
            cosine, sine, of_cosine, of_sine = found
            change = 1j * (complex(of_cosine, -of_sine) / (complex(cosine, -sine) + 1e-100)).imag
        else:
            change = found[1] / (found[0] + 1e-100)
        change /= max(abs(change) * size / 2, 1)  # by at most a radian at the ends
        law = Law(law.n_powers, law.exponent + change / spacing)
    return law.exponent
