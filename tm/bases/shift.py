"""The backward shift of Theorem 1, which takes one mode out of a Taylor series."""

import cmath
from typing import Any

import numpy as np

from hardy.arrays import Array, as_complex_array, check_finite, fft_module
from tm.backends import loops, namespace, on_host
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
    taylor, poles = xp.broadcast_arrays(taylor, poles)
    shape, poles = tuple(taylor.shape), poles[..., 0]
    value, remainder = shifts(xp.reshape(taylor, (-1, 1, shape[-1])), xp.reshape(poles, (-1, 1)))
    return kernel_scale(poles) * xp.reshape(value, shape[:-1]), xp.reshape(remainder, shape)


def shifts(taylor: Array, poles: Array) -> tuple[Array, Array]:
    """Replace f by ``((1 - conj(a) z) f - (1 - |a|²) f(a)) / (z - a)``, for each pole in turn.

    `taylor` is ``(n_groups, n_series, n_terms)`` and `poles` is ``(n_groups, n_poles)``. Return
    each f(a), as ``(n_groups, n_series, n_poles)``, and the last series. Nothing is checked.
    """
    if on_host(taylor):
        return loops().shifts(np.ascontiguousarray(taylor), poles.copy())
    values = [taylor[..., :0]]
    for k in range(poles.shape[1]):
        value, taylor = _shift_on_a_grid(taylor, poles[:, k, None, None])
        values.append(value)
    return namespace(taylor).concat(values, axis=-1), taylor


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
    xp = namespace(taylor)
    scales = xp.sqrt(1 - abs(modes.poles[:, None, :]) ** 2)
    if modes.zeros is None:
        values, taylor = shifts(taylor, modes.poles)
        return values * scales, taylor
    parts, slots = [taylor[..., :0]], list(modes.zero_slots())
    for k in range(modes.n_modes):
        taylor = drop_terms(taylor, xp.astype(modes.delays[:, k, None, None], xp.int64))
        for zero, is_used in slots:
            _, quotient = shifts(taylor, zero[:, k, None])
            taylor = xp.where(is_used[:, k, None, None], quotient, taylor)
        value, taylor = shifts(taylor, modes.poles[:, k, None])
        parts.append(value)
    return xp.concat(parts, axis=-1) * scales, taylor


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
