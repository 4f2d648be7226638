"""Coefficients for given modes: least squares on the samples, or the paper's inner products.

A signal is a weighted sum of columns: the ramp, then two for each mode. They are the mode's real
and imaginary parts for a real signal, and the mode and its conjugate for a complex one.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hardy.arrays import Array, is_complex
from tm.modes import Modes, ramp, time_blocks
from tm.primitives import invert_lower, namespace, shift
from tm.problem import Problem, mean_square

RIDGE = 1e-12
"""Keeps the normal equations definite when columns repeat or outnumber the samples."""

_RESOLVED = 1e-6  # a difference of energies that is this share of them still has nine digits


class Fit(NamedTuple):
    """The weights of the columns, and the residual energy after 0, 1, 2, ... modes."""

    weights: Array  # (n_groups, n_channels, 1 + 2 * n_modes)
    energies: Array  # (n_groups, n_channels, 1 + n_modes)


def as_columns(line: Array, values: Array, *, real: bool) -> Array:
    """Arrange the ramp and the modes' `values` as ``(n_groups, 1 + 2 * n_modes, n_points)``."""
    xp, (n_groups, n_modes, n_points) = namespace(values), values.shape
    dtype = xp.float64 if real else xp.complex128
    columns = xp.empty((n_groups, 1 + 2 * n_modes, n_points), dtype=dtype, device=values.device)
    columns[:, 0, :] = line
    if n_modes:
        columns[:, 1::2, :] = xp.real(values) if real else values
        columns[:, 2::2, :] = xp.imag(values) if real else xp.conj(values)
    return columns


def sample_columns(
    modes: Modes, block: range, n_samples: int, n_points: int | None = None, *, real: bool
) -> Array:
    """Evaluate the columns on a block of a grid; see `Modes.sample`."""
    line = ramp(block, n_samples, modes.poles, n_points)
    return as_columns(line, modes.sample(block, n_samples, n_points), real=real)


def normal_equations(
    signals: Array, blocks: Iterable[range], columns: Callable[[range], Array]
) -> tuple[Array, Array]:
    """Return the columns' mean products with each other, and with the signals."""
    gram = products = 0
    for block in blocks:
        part = columns(block)
        dual = _conjugate(part)
        gram = gram + dual @ part.mT
        products = products + dual @ signals[..., block.start : block.stop].mT
    return gram / signals.shape[-1], products / signals.shape[-1]


def used_columns(has_ramp: Array, n_modes: int, counts: Array = None) -> Array:
    """Return 1 for each column in use and 0 for the others, ``(n_groups, 1 + 2 * n_modes)``."""
    xp, device = namespace(has_ramp), has_ramp.device
    used = xp.ones((has_ramp.shape[0], 1 + 2 * n_modes), dtype=xp.float64, device=device)
    if counts is not None:
        used *= xp.astype(
            xp.arange(used.shape[1], device=device) <= 2 * counts[:, None], used.dtype
        )
    used[:, 0] = xp.astype(has_ramp, used.dtype)
    return used


def orthonormalizer(gram: Array, used: Array) -> Array:
    """Return the lower triangular map from the used columns to orthonormal ones."""
    xp = namespace(gram)
    identity = xp.eye(gram.shape[-1], dtype=xp.float64, device=gram.device)
    gram = gram * (used[:, :, None] * used[:, None, :])
    factor = xp.linalg.cholesky(gram + RIDGE * identity * (1 + abs(gram)))
    return invert_lower(factor) * (used[:, :, None] * used[:, None, :])


def least_squares(problem: Problem, modes: Modes, counts: Array = None) -> Fit:
    """Fit the samples with the first `counts` modes of each group, or with all.

    The fits with fewer modes are nested in this one, so their errors come free and never rise.
    """
    xp, signals, n_samples = problem.xp, problem.signals, problem.n_samples
    real, blocks = not is_complex(signals), time_blocks(n_samples, modes.poles)
    columns = functools.partial(sample_columns, modes, n_samples=n_samples, real=real)
    gram, products = normal_equations(signals, blocks, columns)
    used = used_columns(problem.has_ramp, modes.poles.shape[1], counts)
    if not real and modes.poles.shape[1]:
        used[:, 2::2] *= xp.astype(problem.is_two_sided, used.dtype)[:, None]
    forward = orthonormalizer(gram, used)
    backward, coordinates = _conjugate(forward).mT, forward @ products
    weights = backward @ coordinates
    weights = (weights + backward @ (forward @ (products - gram @ weights))).mT  # undoes the ridge

    captured = xp.sum(xp.real(_conjugate(weights) * (2 * products - gram @ weights.mT).mT), axis=-1)
    left = problem.channel_energy - captured
    sizes = xp.sum(abs(weights) ** 2 * abs(xp.linalg.diagonal(gram))[:, None, :], axis=-1)
    if xp.any(left < _RESOLVED * (problem.channel_energy + sizes), axis=(0, 1)):
        left = sum(
            mean_square(signals[..., block.start : block.stop] - weights @ columns(block))
            * (len(block) / n_samples)
            for block in blocks
        )
    gains = xp.concat([abs(coordinates.mT[..., 1:]) ** 2, left[..., None]], axis=-1)
    tails = xp.flip(xp.cumulative_sum(xp.flip(gains, axis=-1), axis=-1), axis=-1)
    return Fit(weights, tails[..., ::2])


def inner_products(problem: Problem, modes: Modes, counts: Array = None) -> Fit:
    """Take the Hardy inner products with the TM basis as coefficients, as the paper does."""
    xp, signals, n_samples = problem.xp, problem.signals, problem.n_samples
    real, n_channels, n_modes = not is_complex(signals), signals.shape[1], modes.poles.shape[1]
    taylor, parts = problem.taylor, [problem.jumps]
    for k in range(n_modes):
        pole = modes.poles[:, k, None, None]
        value, taylor = shift(taylor, pole)
        value = value * xp.sqrt(1 - abs(pole) ** 2)
        if real:
            parts += [xp.real(value), -xp.imag(value)]
        else:
            parts += [value[:, :n_channels, :], xp.conj(value[:, n_channels:, :])]
    weights = (
        xp.concat(parts, axis=-1) * used_columns(problem.has_ramp, n_modes, counts)[:, None, :]
    )

    energies = 0
    for block in time_blocks(n_samples, modes.poles):
        columns = sample_columns(modes, block, n_samples, real=real)
        residual, left = signals[..., block.start : block.stop], []
        for stop in range(1, 2 * n_modes + 2, 2):
            start = max(stop - 2, 0)
            residual = residual - weights[..., start:stop] @ columns[:, start:stop, :]
            left.append(mean_square(residual))
        energies = energies + xp.stack(left, axis=-1) * (len(block) / n_samples)
    return Fit(weights, energies)


def as_coefficients(weights: Array) -> tuple[Array, Array]:
    """Turn weights into the coefficients of the modes, and of their conjugates or None."""
    xp, pairs = namespace(weights), weights[..., 1:]
    pairs = xp.reshape(pairs, (*pairs.shape[:-1], pairs.shape[-1] // 2, 2))
    if is_complex(weights):
        return pairs[..., 0], pairs[..., 1]
    return pairs[..., 0] - 1j * xp.astype(pairs[..., 1], xp.complex128), None


def _conjugate(x: Array) -> Array:
    return namespace(x).conj(x) if is_complex(x) else x
