"""Weights for given modes: least squares on the samples, or the paper's inner products.

`tm.bases.columns` says what the weights multiply.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hardy.arrays import Array, is_complex
from tm.backends import TINY, invert_lower, mean_square, namespace
from tm.bases.columns import sample_columns, used_columns
from tm.bases.modes import Modes, time_blocks
from tm.bases.shift import shift
from tm.methods.problem import Problem
from tm.results.expansion import Expansion

RIDGE = 1e-12
"""Keeps the normal equations definite when columns repeat or outnumber the samples."""

_RESOLVED = 1e-6  # a difference of energies that is this share of them still has nine digits


class Fit(NamedTuple):
    """The weights of the columns, and the residual energy after 0, 1, 2, ... modes."""

    modes: Modes
    weights: Array  # (n_groups, n_channels, 1 + 2 * n_modes)
    energies: Array  # (n_groups, n_channels, 1 + n_modes)


class NormalEquations(NamedTuple):
    """The best weights w solve ``gram @ w = products``."""

    gram: Array  # (n_groups, n_columns, n_columns): the columns' mean products with each other
    products: Array  # (n_groups, n_columns, n_channels): and with the signals


def fit_modes(problem: Problem, modes: Modes, counts: np.ndarray | None = None) -> Fit:
    """Fit the first `counts` modes of each group, or all, in the way that the options ask for."""
    solve = least_squares if problem.options.refit else inner_products
    if counts is None:
        return solve(problem, modes)
    return solve(problem, modes, problem.xp.asarray(counts, device=problem.device))


def as_expansion(
    problem: Problem, fit: Fit, *, counts: np.ndarray, stop_reasons: np.ndarray, methods: np.ndarray
) -> Expansion:
    """Give a fit the scale of the caller's signals, and turn its energies into relative errors."""
    errors = problem.xp.sqrt(fit.energies / (problem.channel_energy[..., None] + TINY))
    return Expansion(fit.modes, fit.weights * problem.scale, errors, counts, stop_reasons, methods)


def least_squares(problem: Problem, modes: Modes, counts: Array = None) -> Fit:
    """Fit the samples with the first `counts` modes of each group, or with all.

    The columns are made orthonormal in their order, as by Gram and Schmidt. The fits with fewer
    modes are then nested in this one, so their errors come free and never rise.
    """
    xp, real = problem.xp, not is_complex(problem.signals)
    blocks = time_blocks(problem.n_samples, modes.poles)
    columns = functools.partial(sample_columns, modes, n_samples=problem.n_samples, real=real)
    equations = normal_equations(problem.signals, blocks, columns)
    used = used_columns(problem.has_ramp, modes.n_modes, counts)
    if not real and modes.n_modes:  # a signal with no negative frequency needs no conjugates
        used[:, 2::2] *= xp.astype(problem.is_two_sided, used.dtype)[:, None]

    # The inverse of the Gram matrix is `backward @ forward`.
    forward = orthonormalizer(equations.gram, used)
    backward = _conjugate(forward).mT
    coordinates = forward @ equations.products  # of the signals, along the orthonormal columns
    weights = backward @ coordinates
    # One step of iterative refinement takes out the bias of the ridge.
    misfit = equations.products - equations.gram @ weights
    weights = (weights + backward @ (forward @ misfit)).mT

    left, is_unresolved = _energy_left_by_difference(problem, equations, weights)
    if xp.any(is_unresolved, axis=(0, 1)):
        left = 0
        for block in blocks:
            residual = problem.signals[..., block.start : block.stop] - weights @ columns(block)
            left = left + mean_square(residual) * (len(block) / problem.n_samples)

    # A fit that ends before some column leaves what this one does, and the squared coordinates
    # from that column on. A mode begins at every second column.
    gains = xp.concat([abs(coordinates.mT[..., 1:]) ** 2, left[..., None]], axis=-1)
    tails = xp.flip(xp.cumulative_sum(xp.flip(gains, axis=-1), axis=-1), axis=-1)
    return Fit(modes, weights, energies=tails[..., ::2])


def inner_products(problem: Problem, modes: Modes, counts: Array = None) -> Fit:
    """Take the Hardy inner products with the TM basis as coefficients, as the paper does."""
    xp, n_channels = problem.xp, problem.n_channels
    remainder, weights = problem.taylor, [problem.jumps]
    for k in range(modes.n_modes):
        pole = modes.poles[:, k, None, None]
        value, remainder = shift(remainder, pole)
        coefficient = value * xp.sqrt(1 - abs(pole) ** 2)  # Eq. 8
        if is_complex(problem.signals):  # the series are those of f, then of g, in f + conj(g)
            weights += [coefficient[:, :n_channels, :], xp.conj(coefficient[:, n_channels:, :])]
        else:
            weights += [xp.real(coefficient), -xp.imag(coefficient)]
    used = used_columns(problem.has_ramp, modes.n_modes, counts)
    used_weights = xp.concat(weights, axis=-1) * used[:, None, :]
    return Fit(modes, used_weights, _energies_mode_by_mode(problem, modes, used_weights))


def normal_equations(
    signals: Array, blocks: Iterable[range], columns: Callable[[range], Array]
) -> NormalEquations:
    """Sum the equations block by block, so that the columns are never whole in memory."""
    gram = products = 0
    for block in blocks:
        part = columns(block)
        dual = _conjugate(part)
        gram = gram + dual @ part.mT
        products = products + dual @ signals[..., block.start : block.stop].mT
    n_samples = signals.shape[-1]
    return NormalEquations(gram / n_samples, products / n_samples)


def orthonormalizer(gram: Array, used: Array) -> Array:
    """Return the lower triangular map from the used columns to orthonormal ones."""
    xp = namespace(gram)
    identity = xp.eye(gram.shape[-1], dtype=xp.float64, device=gram.device)
    both_used = used[:, :, None] * used[:, None, :]
    gram = gram * both_used
    factor = xp.linalg.cholesky(gram + RIDGE * identity * (1 + abs(gram)))
    return invert_lower(factor) * both_used


def _energy_left_by_difference(
    problem: Problem, equations: NormalEquations, weights: Array
) -> tuple[Array, Array]:
    """Return each channel's residual energy, and whether cancellation has cost it its digits.

    It is ``|x|² - Re w* (2 products - gram w)``, which needs no second pass over the samples.
    """
    xp = problem.xp
    gram, products = equations
    captured = xp.sum(xp.real(_conjugate(weights) * (2 * products - gram @ weights.mT).mT), axis=-1)
    left = problem.channel_energy - captured
    column_energies = abs(weights) ** 2 * abs(xp.linalg.diagonal(gram))[:, None, :]
    cancelled = problem.channel_energy + xp.sum(column_energies, axis=-1)
    return left, left < _RESOLVED * cancelled


def _energies_mode_by_mode(problem: Problem, modes: Modes, weights: Array) -> Array:
    """Subtract the ramp and then each mode from the samples, and measure what each leaves."""
    xp, n_samples = problem.xp, problem.n_samples
    terms = [slice(0, 1), *(slice(1 + 2 * k, 3 + 2 * k) for k in range(modes.n_modes))]
    energies = 0
    for block in time_blocks(n_samples, modes.poles):
        columns = sample_columns(modes, block, n_samples, real=not is_complex(problem.signals))
        residual = problem.signals[..., block.start : block.stop]
        left = []
        for term in terms:
            residual = residual - weights[..., term] @ columns[:, term, :]
            left.append(mean_square(residual))
        energies = energies + xp.stack(left, axis=-1) * (len(block) / n_samples)
    return energies


def _conjugate(x: Array) -> Array:
    return namespace(x).conj(x) if is_complex(x) else x
