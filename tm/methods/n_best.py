"""N-best approximation: TM modes whose poles are moved together to a local minimum of the error."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import Array, clip, to_numpy
from tm.backends import namespace, total_energy
from tm.bases.modes import Modes
from tm.bases.rational import inverse_blaschke_factor
from tm.bases.series import OFF_ORIGIN
from tm.bases.shift import hardy_coefficients
from tm.methods.fitting import Fit, fit_modes
from tm.methods.joint import grow
from tm.methods.pole_search import PoleSearch
from tm.methods.problem import Problem
from tm.methods.refinement import Point, as_real_equations, refine
from tm.methods.subspace import Subspace

_EXACT_MODES = 8  # the most that are looked for in closed form


def n_best_fits(problem: Problem, counts: Sequence[int], progress: Progress) -> Iterator[Fit]:
    """Yield the fit for each count, adding a greedy pole at a time and then moving them all."""
    return grow(problem, RationalFamily(problem), counts, progress)


class RationalFamily:
    """The TM basis as a `Family` and a `Path`. A step's real part is outward, its size hyperbolic.

    The error is the Hardy norm of the remainder, so nothing is gained between the samples.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.search = PoleSearch(problem.taylor, problem.n_terms)
        self.max_radius = 1 - 0.5 / problem.n_samples
        n_whole_terms = (problem.n_samples - 1) // 2  # the one at the Nyquist frequency is halved
        self.subspace = Subspace(problem.taylor[..., :n_whole_terms], detrend=False)

    def fit(self, poles: Array) -> Fit:
        """Fit the weights of the modes with these poles."""
        return fit_modes(self.problem, Modes(poles))

    def next_pole(self, fit: Fit) -> Array:
        """Return the greedy pole of the remainder."""
        _, remainder = hardy_coefficients(self.problem.taylor, fit.modes)
        return self.search.best_pole(remainder, total_energy(remainder))

    def refined(self, poles: Array, is_wanted: Array = None) -> Array:
        """Move the poles of the wanted groups, or of all, to a local minimum of the error."""
        return refine(self, poles, is_wanted=is_wanted)

    def take(self, rows: Any) -> "RationalFamily":
        """Return what can `linearize` and `move` the poles of some of the groups."""
        other = copy.copy(self)
        other.problem = self.problem.take(rows)
        return other

    def other_starts(self, fit: Fit) -> Iterator[Array]:
        """Yield the poles of signals that are rational, which aliasing hides from the Hardy norm.

        Each pole a puts the sequence conj(a) ** m into the series, and its alias one that grows.
        """
        n_modes = fit.modes.n_modes
        if n_modes > _EXACT_MODES or not self.subspace.has_low_rank(2 * _EXACT_MODES).any():
            return
        poles = to_numpy(fit.modes.poles).copy()
        for group, ratios in enumerate(self.subspace.ratios(2 * _EXACT_MODES)):
            inside = np.conj(ratios[abs(ratios) < self.max_radius])
            if len(inside) == n_modes:
                poles[group] = inside
        yield self.problem.xp.asarray(poles, device=self.problem.device)

    def linearize(self, poles: Array, last: Point | None) -> Point:
        """Set up the Gauss-Newton equations, which have a closed form.

        The span of the modes does not depend on their order, so each pole can be thought of as the
        last. The part of its change that leaves the span is then a multiple of B / (1 - conj(a) z),
        with B the whole Blaschke product, and the residual is B times the remainder.
        """
        xp = namespace(poles)
        coefficients, remainder = hardy_coefficients(self.problem.taylor, Modes(poles))
        # The coefficient that each pole would have if it came last follows from the basis of the
        # poles in reverse order, evaluated at the poles.
        reversed_basis = Modes(xp.flip(poles, axis=1)).at(poles[:, None, :])
        as_if_last = coefficients @ xp.conj(xp.flip(reversed_basis, axis=1))
        gains = as_if_last * ((1 - abs(poles) ** 2) * xp.conj(_outward(poles)))[:, None, :]

        derivatives = self.search.derivatives
        table = derivatives.tabulate(remainder)
        at_poles = derivatives.at(table, poles[:, None, :] + OFF_ORIGIN)[:, 0, ...]
        kernels = 1 / (1 - poles[:, :, None] * xp.conj(poles)[:, None, :])
        hermitian = kernels * (xp.conj(gains).mT @ gains)
        pull = xp.sum(gains * xp.conj(at_poles), axis=1)
        is_at_edge = abs(poles) > self.max_radius - 1e-14
        energy = total_energy(remainder)[:, 0, 0]
        return Point(poles, energy, energy, *as_real_equations(hermitian, 0, pull, is_at_edge))

    def move(self, poles: Array, step: Array) -> Array:
        """Move along a geodesic, by a step of at most 1/2, and no further than the edge."""
        xp = namespace(poles)
        # The basis is analytic in the conjugate of a pole, so that is what the step is for.
        offset = xp.conj(step) * _outward(poles) / clip(2 * abs(step), min=1.0)
        moved = inverse_blaschke_factor(offset, poles)
        return moved / clip(abs(moved) / self.max_radius, min=1.0)


def _outward(poles: Array) -> Array:
    """Return the direction of each pole from the origin, or 1 for a pole at the origin."""
    poles = poles + OFF_ORIGIN
    return poles / abs(poles)
