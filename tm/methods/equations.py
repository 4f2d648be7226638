"""The normal equations of a fit to the samples, and the two ways to keep its weights in bounds."""

from collections.abc import Callable
from typing import NamedTuple

from hardy.arrays import Array, clip
from tm.backends import TINY, conjugate, invert_lower, namespace, on_host
from tm.methods.problem import Problem

RIDGE = 1e-12
"""Keeps the normal equations definite when columns repeat or outnumber the samples."""

_NEWTON_STEPS = 25


class NormalEquations(NamedTuple):
    """The best weights w solve ``gram @ w = products``."""

    gram: Array  # (n_groups, n_columns, n_columns): the columns' mean products with each other
    products: Array  # (n_groups, n_columns, n_channels): and with the signals
    means: Array  # (n_groups, n_columns, 1): what was taken from each column first


def normal_equations(
    problem: Problem, blocks: list[range], columns: Callable[[range], Array]
) -> NormalEquations:
    """Sum the equations block by block, so that the columns are never whole in memory.

    Centering the columns, as the signals are, is the same as fitting a constant with them.
    """
    xp = problem.xp
    gram = products = sums = 0
    for block in blocks:
        part = columns(block)
        if problem.known is not None:
            part = part * problem.known[..., block.start : block.stop]
        dual = conjugate(part)
        gram = gram + dual @ part.mT
        products = products + dual @ problem.signals[..., block.start : block.stop].mT
        sums = sums + part @ xp.ones((len(block), 1), dtype=part.dtype, device=part.device)
    means = sums / (problem.n_samples * problem.known_share)
    if not problem.is_centered:
        means = xp.zeros_like(means)
    gram = gram - conjugate(sums) * means.mT
    return NormalEquations(gram / problem.n_samples, products / problem.n_samples, means)


def orthonormalizer(gram: Array, used: Array, ridge: Array = 0.0) -> Array:
    """Return the lower triangular map from the used columns to orthonormal ones."""
    xp = namespace(gram)
    identity = xp.eye(gram.shape[-1], dtype=xp.float64, device=gram.device)
    both_used = used[:, :, None] * used[:, None, :]
    gram = gram * both_used
    diagonal = RIDGE * (1 + abs(xp.linalg.diagonal(gram))) + ridge
    factor = xp.linalg.cholesky(gram + identity * diagonal[..., None])
    return invert_lower(factor) * both_used


def ridge_for_norm(eigenvalues: Array, squares: Array, norm: Array) -> Array:
    """Return the least ridge with which the weights have at most this `norm`.

    `squares` holds the squared products along the Gram matrix's eigenvectors, on the second axis.
    The reciprocal of the norm is concave in the ridge, so Newton's method cannot overshoot.
    """
    xp = namespace(squares)
    ridge = xp.zeros_like(norm)
    for _ in range(_NEWTON_STEPS):
        shifted = abs(eigenvalues) + RIDGE + ridge
        terms = squares / shifted**2
        total = xp.sum(terms, axis=1, keepdims=True)
        slope = xp.sum(terms / shifted, axis=1, keepdims=True)
        excess = clip(xp.sqrt(total) / (norm + 1e-100) - 1, min=0.0)
        if on_host(excess) and excess.max() < 1e-13:
            break
        ridge = ridge + excess * total / (slope + TINY)
    return ridge
