"""The few operations whose fastest form depends on the backend.

NumPy arrays get a BLAS recurrence and blocks that fit the cache. All other arrays get forms that
never wait for their device.
"""

import cmath
from types import SimpleNamespace
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from hardy.arrays import Array, fft_module

TINY = 1e-300
"""Added to a denominator that is zero only when its numerator is."""

# On short signals the Python wrappers around these methods cost more than the arithmetic.
_NUMPY = SimpleNamespace(
    **vars(np)
    | {name: getattr(np.ndarray, name) for name in ("argmax", "astype", "reshape")}
    | {"any": np.logical_or.reduce, "max": np.maximum.reduce, "sum": np.add.reduce}
)


def on_host(x: Array) -> bool:
    """Tell whether `x` is a NumPy array, so that a loop may look at it and stop early."""
    return isinstance(x, np.ndarray)


def namespace(x: Array) -> Any:
    """Return the array functions for `x`. Reductions must be given their axis."""
    return _NUMPY if isinstance(x, np.ndarray) else array_namespace(x)


def block_size(x: Array) -> int:
    """Return how many elements to work on at once: a cache's worth, or enough to fill a GPU."""
    return 2**15 if on_host(x) else 2**24


def total_energy(taylor: Array) -> Array:
    """Sum the squared moduli over all but the first axis, giving ``(n_groups, 1, 1)``."""
    xp = namespace(taylor)
    flat = xp.reshape(taylor, (taylor.shape[0], 1, 1, -1))
    return np.vecdot(flat, flat).real if on_host(taylor) else xp.sum(abs(flat) ** 2, axis=-1)


def invert_lower(factors: Array) -> Array:
    """Invert a stack of lower triangular matrices."""
    if not on_host(factors):
        return namespace(factors).linalg.inv(factors)
    import scipy.linalg.lapack

    invert = scipy.linalg.lapack.get_lapack_funcs("trtri", (factors,))
    return np.stack([invert(factor.T)[0].T for factor in factors])


def shift(taylor: Array, pole: Array) -> tuple[Array, Array]:
    """Return f(a) and the series of ``((1 - conj(a) z) f - (1 - |a|²) f(a)) / (z - a)``.

    `taylor` is ``(..., n_terms)`` and `pole` and f(a) are ``(..., 1)``.
    """
    if on_host(taylor):
        return _shift_by_recurrence(taylor, pole)
    # The result is a polynomial of the same degree, so its values on a grid determine it.
    xp, fft, n_terms = namespace(taylor), fft_module(taylor), taylor.shape[-1]
    turns = xp.astype(xp.arange(n_terms, device=taylor.device), taylor.dtype)
    # Not a power: some backends take it through a logarithm, which fails at zero.
    wrapped = xp.exp(n_terms * xp.log(pole + xp.finfo(pole.dtype).smallest_normal))
    # A pole next to a node would magnify rounding, so the grid then turns by half a step.
    turned = xp.astype(xp.real(wrapped) > 0, taylor.dtype)
    half_step = turned * (1j * cmath.pi / n_terms)
    z = xp.exp(turns * (2j * cmath.pi / n_terms)) * xp.exp(half_step)
    twist = xp.where(turned != 0, xp.exp(turns * (1j * cmath.pi / n_terms)), xp.ones_like(turns))
    cauchy = 1 / (z - pole)
    divided = fft.ifft(taylor * twist, norm="forward") * cauchy
    value = xp.sum(divided * z, axis=-1, keepdims=True) * (1 - (1 - 2 * turned) * wrapped) / n_terms
    samples = divided * (1 - xp.conj(pole) * z) - (1 - abs(pole) ** 2) * value * cauchy
    return value, fft.fft(samples, norm="forward") * xp.conj(twist)


def _shift_by_recurrence(taylor: np.ndarray, pole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run Horner's rule, ``h[m] = c[m] + a h[m + 1]``, on all rows as one bidiagonal system."""
    import scipy.linalg.blas  # importing this package should not pay for it

    band, negated = np.empty((*taylor.shape, 2), taylor.dtype), -pole
    band[..., 0] = negated
    band[..., 0, 0] = 0  # no row feeds the one before it
    solve = scipy.linalg.blas.ztbsv if taylor.itemsize == 16 else scipy.linalg.blas.ctbsv
    tails = solve(1, band.reshape(-1, 2).T, taylor.ravel(), diag=1).reshape(taylor.shape)
    remainder = tails * negated.conj()
    remainder[..., :-1] += tails[..., 1:]
    return tails[..., :1].copy(), remainder
