"""Weights for given modes: least squares on the samples, or the paper's inner products.

`tm.bases.columns` says what the weights multiply. Plain least squares would use huge weights that
cancel on the samples whenever that lowers the error at all, so each kind of mode has a restraint.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hardy.arrays import Array, is_complex, to_numpy
from tm.backends import TINY, conjugate, mean_square, namespace, rows_where
from tm.bases.columns import sample_columns, used_columns
from tm.bases.modes import Modes, time_blocks
from tm.bases.shift import hardy_coefficients
from tm.methods.equations import (
    RIDGE,
    NormalEquations,
    normal_equations,
    orthonormalizer,
    ridge_for_norm,
)
from tm.methods.problem import Problem

_RESOLVED = 1e-6  # a difference of energies that is this share of them still has nine digits
_ALIASED = 2.0  # a function with this many times more energy than its samples show is hiding it
_BETWEEN_SAMPLES = 0.05  # the weight of the error on the whole circle, beside that on the samples


class Fit(NamedTuple):
    """The weights of the columns, and the residual energy after 0, 1, 2, ... modes."""

    modes: Modes
    weights: Array  # (n_groups, n_channels, 1 + 2 * n_modes), without the problem's own jumps
    offsets: Array  # (n_groups, n_channels, 1): the constant that goes with them
    energies: Array  # (n_groups, n_channels, 1 + n_modes)

    def energy_left(self) -> Array:
        """Return the residual energy of each group."""
        return namespace(self.energies).sum(self.energies[..., -1], axis=1)


def fit_modes(problem: Problem, modes: Modes, counts: np.ndarray | None = None) -> Fit:
    """Fit the first `counts` modes of each group, or all, in the way that the options ask for."""
    xp = problem.xp
    if problem.is_centered and not problem.is_damped:
        modes = modes._replace(centered=xp.full(problem.n_groups, True, device=problem.device))
    used = used_columns(
        xp.full(problem.n_groups, problem.fits_line, device=problem.device),
        modes.n_modes,
        None if counts is None else xp.asarray(counts, device=problem.device),
    )
    if not problem.options.refit:
        weights = _inner_products(problem, modes) * used[:, None, :]
        energies = _energies_mode_by_mode(problem, modes, weights)
        return Fit(modes, weights, xp.zeros_like(problem.means), energies)
    if is_complex(problem.signals) and modes.n_modes:
        used[:, 2::2] *= xp.astype(problem.is_two_sided, used.dtype)[:, None]
    return _least_squares(problem, modes, used)


def _least_squares(problem: Problem, modes: Modes, used: Array) -> Fit:
    """Fit the samples with the `used` columns.

    The columns are made orthonormal in their order, as by Gram and Schmidt. The fits with fewer
    modes are then nested in this one, so their errors come free and never rise.
    """
    xp, real = problem.xp, not is_complex(problem.signals)
    blocks = time_blocks(problem.n_samples, modes.poles)
    columns = functools.partial(sample_columns, modes, n_samples=problem.n_samples, real=real)
    equations = normal_equations(problem, blocks, columns)

    # The inverse of the Gram matrix is `backward @ forward`.
    forward = orthonormalizer(equations.gram, used)
    backward = conjugate(forward).mT
    coordinates = forward @ equations.products  # of the signals, along the orthonormal columns
    weights = backward @ coordinates
    # One step of iterative refinement takes out the bias of the ridge.
    misfit = equations.products - equations.gram @ weights
    weights = (weights + backward @ (forward @ misfit)).mT

    def energies_of(weights: Array, gains: Array) -> Array:
        return _nested_energies(_energy_left(problem, equations, weights, blocks, columns), gains)

    energies = energies_of(weights, abs(coordinates.mT) ** 2)
    if problem.is_damped:
        bounded = _within_reach(problem, equations, used, weights)
        if bounded is not weights:
            left = _energy_left(problem, equations, bounded, blocks, columns)[..., None]
            weights, energies = bounded, xp.maximum(energies, left)
    else:
        # On the circle the columns are orthogonal, with a mean square of 1/2 if they are real.
        is_aliased = xp.sum(abs(forward) ** 2, axis=-1) > _ALIASED * (2 if real else 1)
        if xp.any(is_aliased, axis=(0, 1)):
            held, held_energies = _held_to_the_circle(
                problem, modes, equations, used, is_aliased, energies_of
            )
            needs_it = xp.any(is_aliased, axis=1)[:, None, None]
            weights = xp.where(needs_it, held, weights)
            energies = xp.where(needs_it, held_energies, energies)
    return Fit(modes, weights, -(weights @ equations.means), energies)


def _within_reach(
    problem: Problem, equations: NormalEquations, used: Array, weights: Array
) -> Array:
    """Return the best weights of damped modes within their reach: these very ones, if they are."""
    xp = problem.xp
    reach = problem.options.reach * problem.ranges[:, None, :]
    scale = used * peak_scales(used)
    norms = xp.sqrt(xp.sum(abs(weights / peak_scales(used)) ** 2, axis=-1, keepdims=True))
    is_too_far = norms > reach.mT
    if not xp.any(is_too_far, axis=(0, 1, 2)):
        return weights
    far = (rows_where(xp.any(is_too_far, axis=(1, 2))), ...)
    scale = scale[far][..., None]
    eigenvalues, vectors = xp.linalg.eigh(equations.gram[far] * scale * scale.mT)
    eigenvalues = xp.real(eigenvalues)[..., None]
    along = conjugate(vectors).mT @ (equations.products[far] * scale)
    ridge = ridge_for_norm(eigenvalues, abs(along) ** 2, reach[far])
    bounded = xp.asarray(weights, copy=True)
    bounded[far] = (scale * (vectors @ (along / (abs(eigenvalues) + RIDGE + ridge)))).mT
    return xp.where(is_too_far, bounded, weights)


def peak_scales(used: Array) -> Array:
    """Return the weight that gives each damped column a peak of one: the ramp's own is a half."""
    scales = namespace(used).ones_like(used[0, ...])
    scales[0] = 2
    return scales


def _held_to_the_circle(
    problem: Problem,
    modes: Modes,
    equations: NormalEquations,
    used: Array,
    is_aliased: Array,
    energies_of: Callable[[Array, Array], Array],
) -> tuple[Array, Array]:
    """Return weights and energies for rational modes that the samples alone do not pin down.

    From the first aliased column on, the error between the samples counts too. The modes are
    orthonormal on the circle, so that is a ridge that pulls toward the Hardy inner products.
    """
    xp = problem.xp
    is_held = xp.cumulative_sum(xp.astype(is_aliased, xp.float64), axis=-1) > 0
    strength = _BETWEEN_SAMPLES * (1 if is_complex(problem.signals) else 0.5)
    ridge = strength * xp.astype(is_held, xp.float64)
    forward = orthonormalizer(equations.gram, used, ridge)
    backward = conjugate(forward).mT
    pull = ridge[..., None] * _inner_products(problem, modes).mT
    coordinates = forward @ (equations.products + pull)
    weights = backward @ coordinates
    misfit = equations.products + pull - equations.gram @ weights - ridge[..., None] * weights
    coordinates = coordinates + forward @ misfit  # iterative refinement, as in the plain fit
    weights = backward @ coordinates

    # What dropping each coordinate, after all the later ones, adds to the error on the samples.
    overlaps = forward @ equations.gram @ backward
    slopes = forward @ (equations.products - equations.gram @ weights)
    changes = 2 * slopes + (xp.triu(overlaps) + xp.triu(overlaps, k=1)) @ coordinates
    energies = to_numpy(energies_of(weights.mT, xp.real(conjugate(coordinates) * changes).mT))

    # A late mode can now raise that error a little. It then gets no weight until others make up.
    is_kept = np.arange(used.shape[1])[:, None] <= 2 * energies.argmin(axis=-1)[:, None, :]
    kept = coordinates * xp.asarray(is_kept.astype(float), device=problem.device)
    lowest = np.maximum(np.minimum.accumulate(energies, axis=-1), 0)
    return (backward @ kept).mT, xp.asarray(lowest, device=problem.device)


def _nested_energies(left: Array, gains: Array) -> Array:
    """Add to what the whole fit leaves the `gains` of the columns that a shorter one lacks."""
    xp = namespace(left)
    gains = xp.concat([gains[..., 1:], left[..., None]], axis=-1)
    tails = xp.flip(xp.cumulative_sum(xp.flip(gains, axis=-1), axis=-1), axis=-1)
    return tails[..., ::2]  # a mode begins at every second column


def _inner_products(problem: Problem, modes: Modes) -> Array:
    """Return the weights that are the Hardy inner products with the basis, as in the paper."""
    xp, n_channels = problem.xp, problem.n_channels
    coefficients, _ = hardy_coefficients(problem.taylor, modes)
    shape = (problem.n_groups, n_channels, 1 + 2 * modes.n_modes)
    weights = xp.zeros(shape, dtype=problem.signals.dtype, device=problem.device)
    if modes.n_modes and is_complex(weights):  # the series are of f, then of g, in f + conj(g)
        weights[..., 1::2] = coefficients[:, :n_channels, :]
        weights[..., 2::2] = xp.conj(coefficients[:, n_channels:, :])
    elif modes.n_modes:
        weights[..., 1::2] = xp.real(coefficients)
        weights[..., 2::2] = -xp.imag(coefficients)
    return weights


def _energy_left(
    problem: Problem,
    equations: NormalEquations,
    weights: Array,
    blocks: list[range],
    columns: Callable[[range], Array],
) -> Array:
    """Return each channel's residual energy.

    It is ``|x|² - Re w* (2 products - gram w)``, which needs no second pass over the samples
    unless cancellation has cost it its digits.
    """
    xp = problem.xp
    gram, products, means = equations
    captured = xp.sum(xp.real(conjugate(weights) * (2 * products - gram @ weights.mT).mT), axis=-1)
    left = problem.channel_energy - captured
    column_energies = abs(xp.linalg.diagonal(gram))[:, None, :] + abs(means.mT) ** 2
    cancelled = problem.channel_energy + xp.sum(abs(weights) ** 2 * column_energies, axis=-1)
    if not xp.any(left < _RESOLVED * cancelled, axis=(0, 1)):
        return left
    left = 0
    for block in blocks:
        part = residual_on(problem, block, weights @ columns(block) - weights @ means)
        left = left + mean_square(part) * (len(block) / problem.n_samples)
    return left


def residual_on(problem: Problem, block: range, fitted: Array) -> Array:
    """Subtract `fitted` values from a block of the signals; missing samples leave zero."""
    residual = problem.signals[..., block.start : block.stop] - fitted
    if problem.known is None:
        return residual
    return residual * problem.known[..., block.start : block.stop]


def _energies_mode_by_mode(problem: Problem, modes: Modes, weights: Array) -> Array:
    """Subtract each mode in turn from the samples, and measure what each leaves."""
    xp, n_samples = problem.xp, problem.n_samples
    energies = 0
    for block in time_blocks(n_samples, modes.poles):
        columns = sample_columns(modes, block, n_samples, real=not is_complex(problem.signals))
        residual = problem.signals[..., block.start : block.stop]
        left = [mean_square(residual)]
        for k in range(modes.n_modes):
            pair = slice(1 + 2 * k, 3 + 2 * k)
            residual = residual - weights[..., pair] @ columns[:, pair, :]
            left.append(mean_square(residual))
        energies = energies + xp.stack(left, axis=-1) * (len(block) / n_samples)
    return energies


def in_callers_units(problem: Problem, fit: Fit) -> tuple[Array, Array]:
    """Return the weights, with the jumps that were taken out, and the offsets, with the means."""
    weights = fit.weights * problem.scale
    weights[..., :1] += problem.jumps * problem.scale
    return weights, (problem.means + fit.offsets * problem.scale)[..., 0]


def relative_errors(energies: Array, reference: Array) -> Array:
    """Turn residual energies into ratios of norms, which are zero for a signal that is."""
    return namespace(energies).sqrt(energies / (reference + TINY))
