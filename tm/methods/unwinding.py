"""Unwinding: before each greedy pole, divide out a part of the inner factor.

The part is one that few numbers describe: a power of z, and a few zeros. Dividing by the Blaschke
factor b_α of a zero keeps the energy and raises |f(a)| by 1 / |b_α(a)|, so the zeros nearest to
the best pole help the next mode most.
"""

import math
from collections.abc import Iterator, Sequence

from hardy.arguments import Progress
from hardy.arrays import Array, clip
from tm.backends import TINY, namespace, pad, total_energy
from tm.bases.modes import Modes
from tm.bases.rational import inverse_blaschke_factor
from tm.bases.series import OFF_ORIGIN, Derivatives, padded_length
from tm.bases.shift import drop_terms, shifts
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
        value, quotient = shifts(taylor, zero[..., 0])  # where f vanishes, this is the division
        is_zero = (total_energy(value) < _VANISHES * energy) & (abs(zero) < 1 - 1e-9)
        taylor = xp.where(is_zero, quotient, taylor)
        zeros[:, slot] = xp.where(is_zero[:, 0, 0], zero[:, 0, 0], zeros[:, slot])
    return taylor, zeros


def _nearest_zeros(taylor: Array, center: Array, degree: int) -> Array:
    """Estimate zeros, nearest first, from the expansion of f in powers of w = b_center(z)."""
    xp = namespace(taylor)
    # Each shift at the same pole gives the next term.
    terms, _ = shifts(taylor, xp.broadcast_to(center, (center.shape[0], degree + 1)))
    series = xp.conj(terms[..., :1]).mT @ terms  # the channels, added in phase
    # The center is a peak, so the first term is the largest. In u = 1 / w it leads, which keeps
    # the roots bounded. The largest of them are the zeros nearest to the center.
    roots = _all_roots(xp.flip(series / (series[..., :1] + TINY), axis=-1))
    roots = xp.take_along_axis(roots, xp.argsort(-abs(roots), axis=2), axis=2)
    w = xp.conj(roots) / clip(abs(roots) ** 2, min=1.02)  # 1 / u, but kept inside the disk
    return inverse_blaschke_factor(w, center[..., None])


def _all_roots(monic: Array) -> Array:
    """Find the roots of polynomials ``(n_groups, 1, degree + 1)``, constant term first.

    This is Aberth's method: Newton steps for all the roots at once, in which they repel each
    other. Unlike an eigenvalue solver, it takes a whole batch on any backend.
    """
    xp, n_terms = namespace(monic), monic.shape[-1]
    padded = pad(monic, padded_length(n_terms))
    derivatives = Derivatives(padded, n_terms)
    table = derivatives.tabulate(padded)
    # Start on a circle, turned so that real coefficients do not trap the roots in mirror pairs.
    turns = xp.astype(xp.arange(1, n_terms, device=monic.device), monic.dtype) + 0.3
    roots = xp.zeros_like(monic[..., :1]) + 1.1 * xp.exp(turns * 2j * math.pi / (n_terms - 1))
    for _ in range(_ABERTH_STEPS):
        values = derivatives.at(table, roots + OFF_ORIGIN)
        value, slope = values[:, 0, ...] * roots, values[:, 1, ...]  # u p(u) and u p'(u)
        step = value / (slope - value * _repulsions(roots) + 1e-200)
        roots = roots - step / clip(abs(step), min=1.0)
    return roots


def _repulsions(roots: Array) -> Array:
    """Return for each root the sum of ``1 / (root - other)`` over the others."""
    xp = namespace(roots)
    # Single real numbers divide many times faster, and these need only keep the roots apart.
    real, imag = xp.astype(xp.real(roots), xp.float32), xp.astype(xp.imag(roots), xp.float32)
    across, up = real - real.mT, imag - imag.mT
    squares, ones = across * across + up * up + 1e-30, xp.ones_like(real)
    sums = [xp.astype(ones @ (each / squares), roots.dtype) for each in (across, up)]
    return sums[0] - 1j * sums[1]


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
