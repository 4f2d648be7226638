"""The backward shift of Theorem 1, which takes one mode out of a Taylor series."""

import cmath
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hardy.arrays import Array, as_complex_array, check_finite, fft_module
from tm.backends import namespace, on_host
from tm.bases.modes import Modes
from tm.bases.rational import check_poles, kernel_scale


def backward_shift(taylor: Any, poles: Any) -> tuple[Array, Array]:
    r"""Take one mode out of a Hardy function: :math:`f = \langle f, e_a \rangle e_a + b_a g`.

    Parameters
    ----------
    taylor : complex array, shape (..., n_terms)
        The Taylor coefficients of a polynomial f.
    poles : complex array, shape (...)
        One pole for each polynomial, or one for all.

    Returns
    -------
    coefficient : complex array, shape (...)
    remainder : complex array, shape (..., n_terms)
        The reduced remainder g, a polynomial with the energy that the mode left.

    Examples
    --------
    >>> coefficient, remainder = backward_shift([1, 2, 3], 0)  # the ordinary shift
    >>> float(coefficient.real), remainder.real + 0
    (1.0, array([2., 3., 0.]))
    """
    taylor = as_complex_array(taylor, "taylor", like=poles)
    poles = as_complex_array(poles, "poles", like=taylor)
    if taylor.ndim == 0 or 0 in taylor.shape:
        raise ValueError(f"`taylor` must hold at least one term; got shape {tuple(taylor.shape)}.")
    check_finite(taylor, "taylor")
    check_poles(poles)
    xp = namespace(taylor)
    poles = xp.astype(poles, taylor.dtype)[..., None]
    value, remainder = shift(xp.broadcast_arrays(taylor, poles)[0], poles)
    return (kernel_scale(poles) * value)[..., 0], remainder


def shift(taylor: Array, pole: Array) -> tuple[Array, Array]:
    """Return f(a) and the series of ``((1 - conj(a) z) f - (1 - |a|²) f(a)) / (z - a)``.

    `taylor` is ``(..., n_terms)`` and `pole` and f(a) are ``(..., 1)``. Nothing is checked.
    """
    if on_host(taylor):
        return _shift_by_recurrence(taylor, pole)
    return _shift_on_a_grid(taylor, pole)


def drop_terms(taylor: Array, n_dropped: Array) -> Array:
    """Drop the first ``(n_groups, 1, 1)`` terms of series, and divide by that power of z."""
    xp, n_terms = namespace(taylor), taylor.shape[-1]
    index = xp.broadcast_to(xp.arange(n_terms, device=taylor.device) + n_dropped, taylor.shape)
    moved = xp.take_along_axis(taylor, index % n_terms, axis=2)
    return xp.where(index < n_terms, moved, xp.zeros_like(moved))


def hardy_coefficients(taylor: Array, modes: Modes) -> tuple[Array, Array]:
    """Return the inner products of ``(n_groups, n_series, n_terms)`` with rational modes.

    They are ``(n_groups, n_series, n_modes)``, and the reduced remainder comes with them.
    """
    xp, values = namespace(taylor), [taylor[..., :0]]
    for k in range(modes.n_modes):
        if modes.zeros is not None:
            taylor = drop_terms(taylor, xp.astype(modes.delays[:, k, None, None], xp.int64))
            for zero, is_used in modes.zero_slots():
                _, quotient = shift(taylor, zero[:, k, None, None])
                taylor = xp.where(is_used[:, k, None, None], quotient, taylor)
        value, taylor = shift(taylor, modes.poles[:, k, None, None])
        values.append(value)
    return xp.concat(values, axis=-1) * xp.sqrt(1 - abs(modes.poles[:, None, :]) ** 2), taylor


def _shift_by_recurrence(taylor: np.ndarray, pole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run Horner's rule, ``h[m] = c[m] + a h[m + 1]``, on all rows as one bidiagonal system.

    Then f(a) is ``h[0]``, and term m of the remainder is ``h[m + 1] - conj(a) h[m]``.
    """
    # BLAS stores the band as pairs: the entry above the diagonal, then the diagonal's. It never
    # reads the latter, since `diag=1` says that they are ones.
    negated = -pole
    band = np.empty((*taylor.shape, 2), taylor.dtype)
    band[..., 0] = negated
    band[..., 0, 0] = 0  # no row feeds the one before it
    solve = _banded_solver(taylor.dtype)
    tails = solve(1, band.reshape(-1, 2).T, taylor.ravel(), diag=1).reshape(taylor.shape)
    remainder = tails * negated.conj()
    remainder[..., :-1] += tails[..., 1:]
    return tails[..., :1].copy(), remainder


@functools.cache
def _banded_solver(dtype: np.dtype) -> Callable[..., np.ndarray]:
    import scipy.linalg.blas  # importing this package should not pay for it

    return scipy.linalg.blas.get_blas_funcs("tbsv", dtype=dtype)


def _shift_on_a_grid(taylor: Array, pole: Array) -> tuple[Array, Array]:
    """Divide on N points of the circle, which needs no step that waits for the one before.

    The remainder is a polynomial of the same degree, so its values there determine it.
    """
    xp, fft, n_terms = namespace(taylor), fft_module(taylor), taylor.shape[-1]
    index = xp.astype(xp.arange(n_terms, device=taylor.device), taylor.dtype)
    # This is a ** N, which some backends take through a logarithm that fails at zero.
    pole_power = xp.exp(n_terms * xp.log(pole + xp.finfo(pole.dtype).smallest_normal))

    # A pole next to a node would magnify rounding, so the grid then turns by half a step.
    half_step = 1j * cmath.pi / n_terms
    turned = xp.astype(xp.real(pole_power) > 0, taylor.dtype)  # 1 or 0
    z = xp.exp(index * (2 * half_step)) * xp.exp(turned * half_step)
    node_power = 1 - 2 * turned  # z ** N, the same at every node
    twist = xp.where(turned != 0, xp.exp(index * half_step), xp.ones_like(index))

    cauchy = 1 / (z - pole)
    divided = fft.ifft(taylor * twist, norm="forward") * cauchy  # f(z) / (z - a)
    # On the nodes, Cauchy's formula gives f(a) / (1 - (a / z) ** N).
    value = xp.sum(divided * z, axis=-1, keepdims=True) * (1 - node_power * pole_power) / n_terms
    samples = divided * (1 - xp.conj(pole) * z) - (1 - abs(pole) ** 2) * value * cauchy
    return value, fft.fft(samples, norm="forward") * xp.conj(twist)
