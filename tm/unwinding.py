"""Dividing a Hardy function by a part of its inner factor that few numbers describe."""

import math

from hardy.arrays import Array
from tm.primitives import TINY, namespace, shift, total_energy
from tm.selection import PoleSearch
from tm.series import OFF_ORIGIN

_TERMS_PER_ZERO = 6
_MIN_TERMS = 24
_ABERTH_STEPS = 16
_NEWTON_STEPS = 6
_VANISHES = 1e-18  # |f(zero)|² over the energy of f


def divide_inner_factor(
    taylor: Array, search: PoleSearch, n_zeros: int, floor: Array
) -> tuple[Array, Array, Array]:
    """Divide by the highest power of z, and by the `n_zeros` zeros nearest to the best pole.

    Dividing by b_α keeps the energy and raises |f(a)| by 1 / |b_α(a)|, so those help the next
    mode most. Return the quotient, the powers ``(n_groups,)`` and zeros ``(n_groups, n_zeros)``,
    which are NaN where none was found. A zero must be common to the channels of its group.
    """
    xp = namespace(taylor)
    taylor, delays = _divide_power(taylor, floor)
    zeros = xp.full((taylor.shape[0], n_zeros), math.nan, dtype=taylor.dtype, device=taylor.device)
    if not n_zeros:
        return taylor, delays, zeros
    energy = total_energy(taylor)
    center = search.best_pole(taylor, energy)
    guesses = _nearest_zeros(taylor, center, max(_MIN_TERMS, _TERMS_PER_ZERO * n_zeros))
    for slot in range(n_zeros):
        zero = _polish(taylor, guesses[..., slot : slot + 1], search)
        value, quotient = shift(taylor, zero)
        is_zero = (total_energy(value) < _VANISHES * energy) & (abs(zero) < 1 - 1e-9)
        taylor = xp.where(is_zero, quotient, taylor)
        zeros[:, slot] = xp.where(is_zero[:, 0, 0], zero[:, 0, 0], zeros[:, slot])
    return taylor, delays, zeros


def _divide_power(taylor: Array, floor: Array) -> tuple[Array, Array]:
    """Drop the leading terms that are mere rounding."""
    xp, n_terms = namespace(taylor), taylor.shape[-1]
    so_far = xp.cumulative_sum(xp.sum(abs(taylor) ** 2, axis=1, keepdims=True), axis=-1)
    is_negligible = (so_far <= floor / 4) & (so_far < so_far[..., -1:] / 4)
    delays = xp.sum(xp.astype(is_negligible, xp.int64), axis=-1, keepdims=True)
    index = xp.broadcast_to(xp.arange(n_terms, device=taylor.device) + delays, taylor.shape)
    moved = xp.take_along_axis(taylor, index % n_terms, axis=2)
    quotient = xp.where(index < n_terms, moved, xp.zeros_like(moved))
    return quotient, xp.astype(delays[:, 0, 0], xp.float64)


def _nearest_zeros(taylor: Array, center: Array, degree: int) -> Array:
    """Estimate zeros, nearest first, from the expansion of f in powers of w = b_center(z)."""
    xp, values = namespace(taylor), []
    for _ in range(degree + 1):
        value, taylor = shift(taylor, center)
        values.append(value)
    series = xp.conj(values[0]).mT @ xp.concat(values, axis=-1)  # the channels, added in phase
    # In u = 1 / w the largest coefficient leads, so the roots are bounded. Aberth's method
    # finds them all at once, for every group, on any backend.
    monic = xp.flip(series / (series[..., :1] + TINY), axis=-1).mT
    exponents = xp.astype(xp.arange(degree + 1, device=taylor.device), taylor.dtype)
    both = xp.concat([monic, monic * exponents[:, None]], axis=-1)
    roots = xp.zeros_like(center) + 1.1 * xp.exp(
        (exponents[1:, None] + 0.3) * 2j * math.pi / degree
    )
    identity = xp.eye(degree, dtype=taylor.dtype, device=taylor.device)
    for _ in range(_ABERTH_STEPS):
        sums = xp.exp(xp.log(roots + TINY) * exponents) @ both
        value, slope = sums[..., :1] * roots, sums[..., 1:]
        repulsion = xp.sum(1 / (roots - roots.mT + identity + 1e-100), axis=-1, keepdims=True) - 1
        step = value / (slope - value * repulsion + 1e-200)
        roots = roots - step / xp.clip(abs(step), min=1.0)
    roots = roots.mT
    roots = xp.take_along_axis(roots, xp.argsort(-abs(roots), axis=2), axis=2)
    local = xp.conj(roots) / xp.clip(abs(roots) ** 2, min=1.02)
    return (center + local) / (1 + xp.conj(center) * local)


def _polish(taylor: Array, zero: Array, search: PoleSearch) -> Array:
    """Take Gauss-Newton steps toward a zero, none going more than half way to the circle."""
    xp, table = namespace(taylor), search.derivatives.tabulate(taylor)
    for _ in range(_NEWTON_STEPS):
        point = zero + OFF_ORIGIN
        values = search.derivatives.at(table, point)
        value, slope = values[:, 0, ...], values[:, 1, ...] / point
        step = (xp.conj(slope).mT @ value) / (total_energy(slope) + 1e-200)
        room = (1 - abs(zero)) / 2
        zero = zero - step * (room / xp.maximum(abs(step), room))
    return zero
