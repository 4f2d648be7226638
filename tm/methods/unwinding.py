"""Unwinding: before each greedy pole, divide out a part of the inner factor.

The part is one that few numbers describe: a power of z, and a few zeros. Dividing by the Blaschke
factor b_α of a zero keeps the energy and raises |f(a)| by 1 / |b_α(a)|, so the zeros nearest to
the best pole help the next mode most.
"""

import math
from collections.abc import Iterator, Sequence

from hardy.arguments import Progress
from hardy.arrays import Array
from tm.backends import TINY, namespace, total_energy
from tm.bases.modes import Modes
from tm.bases.rational import inverse_blaschke_factor
from tm.bases.series import OFF_ORIGIN, Derivatives
from tm.bases.shift import drop_terms, shift
from tm.methods.greedy import greedy_modes
from tm.methods.pole_search import PoleSearch
from tm.methods.problem import Problem

_TERMS_PER_ZERO = 6
_MIN_TERMS = 24
_ABERTH_STEPS = 16
_NEWTON_STEPS = 6
_VANISHES = 1e-18  # |f(zero)|² over the energy of f


def unwinding_modes(problem: Problem, counts: Sequence[int], progress: Progress) -> Iterator[Modes]:
    """Yield the first modes for each of the rising `counts`, with their inner factors."""
    xp, floor = problem.xp, problem.floor[:, None, None]
    delays, zeros = [], []

    def unwind(remainder: Array, search: PoleSearch) -> Array:
        remainder, delay = _divide_power(remainder, floor)
        remainder, found = _divide_zeros(remainder, search, problem.options.zeros_per_mode)
        delays.append(delay)
        zeros.append(found)
        return remainder

    for modes in greedy_modes(problem, counts, progress, before_pole=unwind):
        yield Modes(modes.poles, delays=xp.stack(delays, axis=1), zeros=xp.stack(zeros, axis=1))


def polynomial_degree(n_zeros: int) -> int:
    """Return the degree of the polynomial whose roots are the first guesses for the zeros."""
    return max(_MIN_TERMS, _TERMS_PER_ZERO * n_zeros)


def _divide_power(taylor: Array, floor: Array) -> tuple[Array, Array]:
    """Drop the leading terms that are mere rounding; return the rest, and their number."""
    xp = namespace(taylor)
    so_far = xp.cumulative_sum(xp.sum(abs(taylor) ** 2, axis=1, keepdims=True), axis=-1)
    is_negligible = (so_far <= floor / 4) & (so_far < so_far[..., -1:] / 4)
    delays = xp.sum(xp.astype(is_negligible, xp.int64), axis=-1, keepdims=True)
    return drop_terms(taylor, delays), xp.astype(delays[:, 0, 0], xp.float64)


def _divide_zeros(taylor: Array, search: PoleSearch, n_zeros: int) -> tuple[Array, Array]:
    """Divide by the `n_zeros` zeros nearest to the best pole; return the quotient and the zeros.

    They are ``(n_groups, n_zeros)``, and NaN where none was found. A zero must be common to the
    channels of its group.
    """
    xp = namespace(taylor)
    zeros = xp.full((taylor.shape[0], n_zeros), math.nan, dtype=taylor.dtype, device=taylor.device)
    if not n_zeros:
        return taylor, zeros
    energy = total_energy(taylor)
    center = search.best_pole(taylor, energy)
    guesses = _nearest_zeros(taylor, center, polynomial_degree(n_zeros))
    for slot in range(n_zeros):
        zero = _polish(taylor, guesses[..., slot : slot + 1], search.derivatives)
        value, quotient = shift(taylor, zero)  # where f vanishes, the shift is the division
        is_zero = (total_energy(value) < _VANISHES * energy) & (abs(zero) < 1 - 1e-9)
        taylor = xp.where(is_zero, quotient, taylor)
        zeros[:, slot] = xp.where(is_zero[:, 0, 0], zero[:, 0, 0], zeros[:, slot])
    return taylor, zeros


def _nearest_zeros(taylor: Array, center: Array, degree: int) -> Array:
    """Estimate zeros, nearest first, from the expansion of f in powers of w = b_center(z)."""
    xp = namespace(taylor)
    terms = []
    for _ in range(degree + 1):  # each shift at the same pole gives the next term
        value, taylor = shift(taylor, center)
        terms.append(value)
    series = xp.conj(terms[0]).mT @ xp.concat(terms, axis=-1)  # the channels, added in phase
    # The center is a peak, so the first term is the largest. In u = 1 / w it leads, which keeps
    # the roots bounded. The largest of them are the zeros nearest to the center.
    roots = _all_roots(xp.flip(series / (series[..., :1] + TINY), axis=-1).mT).mT
    roots = xp.take_along_axis(roots, xp.argsort(-abs(roots), axis=2), axis=2)
    w = xp.conj(roots) / xp.clip(abs(roots) ** 2, min=1.02)  # 1 / u, but kept inside the disk
    return inverse_blaschke_factor(w, center)


def _all_roots(monic: Array) -> Array:
    """Find the roots of polynomials ``(n_groups, degree + 1, 1)``, constant term first.

    This is Aberth's method: Newton steps for all the roots at once, in which they repel each
    other. Unlike an eigenvalue solver, it takes a whole batch on any backend.
    """
    xp, degree = namespace(monic), monic.shape[1] - 1
    exponents = xp.astype(xp.arange(degree + 1, device=monic.device), monic.dtype)
    coefficients = xp.concat([monic, monic * exponents[:, None]], axis=-1)  # of p and of u p'
    identity = xp.eye(degree, dtype=monic.dtype, device=monic.device)
    # Start on a circle, turned so that real coefficients do not trap the roots in mirror pairs.
    start = 1.1 * xp.exp((exponents[1:, None] + 0.3) * 2j * math.pi / degree)
    roots = xp.zeros_like(monic[:, :1, :]) + start
    for _ in range(_ABERTH_STEPS):
        sums = xp.exp(xp.log(roots + TINY) * exponents) @ coefficients
        value, slope = sums[..., :1] * roots, sums[..., 1:]  # u p(u) and u p'(u)
        # The identity makes a root's distance from itself 1, which is then taken off the sum.
        repulsion = xp.sum(1 / (roots - roots.mT + identity + 1e-100), axis=-1, keepdims=True) - 1
        step = value / (slope - value * repulsion + 1e-200)
        roots = roots - step / xp.clip(abs(step), min=1.0)
    return roots


def _polish(taylor: Array, zero: Array, derivatives: Derivatives) -> Array:
    """Take Gauss-Newton steps toward a zero, none going more than half way to the circle."""
    xp, table = namespace(taylor), derivatives.tabulate(taylor)
    for _ in range(_NEWTON_STEPS):
        point = zero + OFF_ORIGIN
        values = derivatives.at(table, point)
        value, slope = values[:, 0, ...], values[:, 1, ...] / point
        step = (xp.conj(slope).mT @ value) / (total_energy(slope) + 1e-200)
        room = (1 - abs(zero)) / 2
        zero = zero - step * (room / xp.maximum(abs(step), room))
    return zero
