"""Damped sinusoids: the mode of a pole is the sequence ``pole ** n`` over the N samples only."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import Array, clip, is_complex, to_numpy
from tm.backends import TINY, conjugate, mean_square, rows_where
from tm.bases.columns import as_coefficients, as_columns, sum_columns
from tm.bases.modes import Modes, ramp, sinusoids, time_blocks
from tm.limits import MAX_GROWTH
from tm.methods.equations import RIDGE, normal_equations, ridge_for_norm
from tm.methods.fitting import Fit, fit_modes, peak_scales, residual_on
from tm.methods.joint import grow
from tm.methods.problem import Problem
from tm.methods.refinement import Point, as_real_equations, refine
from tm.methods.sinusoid_search import best_sinusoid, largest_fourier_terms
from tm.methods.subspace import Subspace

_MAX_DECAY = 5.0  # per sample: the pole's radius is exp(-decay)
_RESOLVED = 1e-9  # a smaller share of the energy is measured on the samples, not as a difference

# Modes that cancel each other gain little and mean nothing: modes with ten times the energy that
# the signal has about its line must lower the error's energy by a tenth to be chosen.
_CANCELLATION = 1e-2


def damped_fits(problem: Problem, counts: Sequence[int], progress: Progress) -> Iterator[Fit]:
    """Yield the fit for each count, adding a sinusoid at a time and then moving them all."""
    return grow(problem, SinusoidFamily(problem), counts, progress)


class Projection(NamedTuple):
    """The best fit for fixed poles, and the tangents less their own best fits by the modes.

    For a real signal each mode and each tangent has two columns, and for a complex one a single.
    """

    energy: Array  # (n_groups,): of the residual
    penalty: Array  # (n_groups,): the factor by which cancellation raises the cost
    weights: Array  # (n_groups, n_columns, n_channels), with the ramp's first
    system: Array  # (n_groups, n_columns, n_columns): the matrix that they were solved with
    absorbed: Array  # (n_groups, n_columns, n_tangent_columns): the tangents' own weights
    with_tangents: Array  # (n_groups, n_tangent_columns, n_tangent_columns): mean products
    with_residual: Array  # (n_groups, n_tangent_columns, n_channels)

    def coefficients(self) -> Array:
        """Return one complex number for each mode, ``(n_groups, n_channels, n_modes)``."""
        if is_complex(self.weights):
            return self.weights.mT[..., 1:]
        return as_coefficients(self.weights.mT).positive


class SinusoidFamily:
    """Damped sinusoids as a `Family` and a `Path`. A step is added to N log(pole).

    A real signal's pole stands for a conjugate pair, and a complex signal's for one sequence.
    """

    def __init__(self, problem: Problem, cancellation: float = _CANCELLATION) -> None:
        self.problem, self.xp = problem, problem.xp
        self.is_real = not is_complex(problem.signals)
        self.max_growth = min(MAX_GROWTH / problem.n_samples, _MAX_DECAY)
        self.energy = self.xp.sum(problem.channel_energy, axis=1)
        shape = (problem.n_groups, 0)
        line = self.fit(self.xp.zeros(shape, dtype=self.xp.complex128, device=problem.device))
        self.price = cancellation / (line.energy_left() + problem.floor + TINY)

    @cached_property
    def subspace(self) -> Subspace:
        """What ESPRIT needs, for any number of modes."""
        return Subspace(self.problem.signals, detrend=True)

    @cached_property
    def fourier(self) -> tuple[Array, Array]:
        """See `largest_fourier_terms`."""
        return largest_fourier_terms(self.problem.signals, self.problem.options.n_modes)

    def fit(self, poles: Array) -> Fit:
        """Fit the weights of the modes with these poles."""
        damped = self.xp.full(self.problem.n_groups, True, device=self.problem.device)
        return fit_modes(self.problem, Modes(poles, damped=damped))

    def residual(self, fit: Fit) -> Array:
        """Return what the fit leaves of the signals."""
        n_samples = self.problem.n_samples
        fitted = sum_columns(fit.weights, fit.modes, n_samples) + fit.offsets
        return residual_on(self.problem, range(n_samples), fitted)

    def next_pole(self, fit: Fit) -> Array:
        """Return the pole, on a grid, that takes the most of what the fit leaves."""
        return self._as_pole(best_sinusoid(self.residual(fit)))

    def refined(self, poles: Array, is_wanted: Array = None) -> Array:
        """Move the poles of the wanted groups, or of all, to a local minimum of the error."""
        return refine(self, poles, is_wanted=is_wanted)

    def take(self, rows: Any) -> "SinusoidFamily":
        """Return what can `linearize` and `move` the poles of some of the groups."""
        other = copy.copy(self)
        other.problem = self.problem.take(rows)
        other.energy, other.price = self.energy[rows], self.price[rows]
        return other

    def other_starts(self, fit: Fit) -> Iterator[Array]:
        """Yield the poles of ESPRIT, and those of the largest Fourier terms if they fit better."""
        xp, n_modes = self.xp, fit.modes.n_modes
        poles = to_numpy(fit.modes.poles).copy()
        for group, found in enumerate(self.subspace.ratios(n_modes * (2 if self.is_real else 1))):
            if self.is_real:  # one of each pair, and real ratios if there is room
                found = found[np.argsort(-found.imag)][: np.count_nonzero(found.imag >= 0)]
            poles[group, : len(found)] = found[:n_modes]
        yield self._as_pole(xp.log(xp.asarray(poles, device=self.problem.device) + TINY))

        logarithms, energies = self.fourier
        if n_modes <= logarithms.shape[1]:
            left = self.energy - xp.sum(energies[:, :n_modes], axis=1)
            if xp.any(left < fit.energy_left(), axis=0):
                yield self._as_pole(logarithms[:, :n_modes])

    def move(self, poles: Array, step: Array) -> Array:
        """Move by at most about the width of the mode's spectral line."""
        xp, n_samples = self.xp, self.problem.n_samples
        logarithm = xp.log(poles)
        reach = 3 + abs(xp.real(logarithm)) * n_samples  # half a bin, and more with the decay
        return self._as_pole(logarithm + step / clip(abs(step) / reach, min=1.0) / n_samples)

    def linearize(self, poles: Array, last: Point | None) -> Point:
        """Set up the Gauss-Newton equations for the step s of the poles.

        A channel's fit changes by ``w = Σ coefficients[k] s[k] tangents[k]``, or by Re w. Since
        (Re w)² is (|w|² + Re w²) / 2, the energy of that is a Hermitian and a symmetric form in s.
        """
        xp = self.xp
        fit = self.project(poles, None if last is None else last.energy)
        gains = fit.coefficients()
        if self.is_real:
            products = xp.astype(fit.with_tangents, xp.complex128)
            products = products[:, ::2, :] + 1j * products[:, 1::2, :]  # a row for each tangent
            with_real, with_imaginary = products[..., ::2], products[..., 1::2]
            hermitian = xp.conj((with_real - 1j * with_imaginary) * (gains.mT @ xp.conj(gains))) / 2
            symmetric = (with_real + 1j * with_imaginary) * (gains.mT @ gains) / 2
            with_residual = xp.astype(fit.with_residual, xp.complex128)
            with_residual = with_residual[:, ::2, :] + 1j * with_residual[:, 1::2, :]
        else:
            hermitian, symmetric = fit.with_tangents * (xp.conj(gains).mT @ gains), 0
            with_residual = xp.conj(fit.with_residual)
        pull = xp.sum(with_residual * gains.mT, axis=-1)
        is_at_edge = xp.log(abs(poles)) > self.max_growth - 1e-14
        equations = as_real_equations(hermitian, symmetric, pull, is_at_edge)
        return Point(poles, fit.energy * fit.penalty, fit.energy, *equations)

    def project(self, poles: Array, last_energy: Array = None) -> Projection:
        """Fit the signals and the tangents by the modes, in one pass over the samples."""
        problem, xp = self.problem, self.xp
        blocks = time_blocks(problem.n_samples, poles)
        gram, products, means = normal_equations(problem, blocks, lambda b: self._columns(poles, b))
        n_tangent_columns = gram.shape[-1] // 2
        modes, tangents = slice(None, 1 + n_tangent_columns), slice(1 + n_tangent_columns, None)
        with_tangents, with_signals = gram[:, modes, tangents], products[:, modes, :]
        mode_gram, means = gram[:, modes, modes], means[:, modes, :]

        # The cost is the error's energy times a penalty on the modes' own energies. For the
        # weights, that is a ridge in proportion to the error, for which the last one stands in.
        prices = self.price[:, None, None] * self._sizes(mode_gram, means)
        ridge = RIDGE if last_energy is None else RIDGE + last_energy[:, None, None] * prices
        identity = xp.eye(mode_gram.shape[-1], dtype=xp.float64, device=poles.device)
        right_sides = xp.concat([with_tangents, with_signals], axis=-1)
        system = mode_gram + identity * ridge
        solved = xp.linalg.solve(system, right_sides)
        scales = peak_scales(identity)[:, None]
        reach = problem.options.reach * xp.sqrt(xp.sum(problem.ranges**2, axis=1))[:, None, None]
        sizes = abs(solved[..., n_tangent_columns:] / scales) ** 2
        is_too_far = xp.sum(sizes, axis=(1, 2)) > reach[:, 0, 0] ** 2
        if xp.any(is_too_far, axis=0):
            far = (rows_where(is_too_far), ...)
            eigenvalues, vectors = xp.linalg.eigh(system[far] * scales * scales.mT)
            along = conjugate(vectors).mT @ (with_signals[far] * scales)
            squares = xp.sum(abs(along) ** 2, axis=-1, keepdims=True)
            added = ridge_for_norm(xp.real(eigenvalues)[..., None], squares, reach[far])
            system[far] = system[far] + identity * (added / scales**2)
            solved[far] = xp.linalg.solve(system[far], right_sides[far])
        absorbed, weights = solved[..., :n_tangent_columns], solved[..., n_tangent_columns:]

        captured = xp.real(conjugate(weights) * (2 * with_signals - mode_gram @ weights))
        energy = self.energy - xp.sum(captured, axis=(1, 2))
        dual = conjugate(with_tangents).mT
        with_residual = products[:, tangents, :] - dual @ weights
        is_unresolved = energy < _RESOLVED * self.energy
        if xp.any(is_unresolved, axis=0):
            measured = self._measure(poles, weights, means, absorbed)
            energy = xp.where(is_unresolved, measured[0], energy)
            with_residual = xp.where(is_unresolved[:, None, None], measured[1], with_residual)
        return Projection(
            energy,
            penalty=1 + xp.sum(prices * abs(weights) ** 2, axis=(1, 2)),
            weights=weights,
            system=system,
            absorbed=absorbed,
            with_tangents=gram[:, tangents, tangents] - dual @ absorbed,
            with_residual=with_residual,
        )

    def _measure(
        self, poles: Array, weights: Array, means: Array, absorbed: Array
    ) -> tuple[Array, Array]:
        """Return the energy of a tiny residual, less what new weights could take, and its pull."""
        problem, xp, n_columns = self.problem, self.xp, weights.shape[1]
        energy: Array = 0
        products: Array = 0
        for block in time_blocks(problem.n_samples, poles):
            columns = self._columns(poles, block)
            residual = residual_on(problem, block, weights.mT @ (columns[:, :n_columns, :] - means))
            energy = energy + xp.sum(mean_square(residual), axis=1) * len(block)
            products = products + conjugate(columns) @ residual.mT
        pull = products[:, n_columns:, :] - conjugate(absorbed).mT @ products[:, :n_columns, :]
        return energy / problem.n_samples, pull / problem.n_samples

    def _columns(self, poles: Array, block: range) -> Array:
        """Return the ramp, the modes, and their tangents: the same times n / N from their peak."""
        xp, n_samples = self.xp, self.problem.n_samples
        logarithms = xp.log(poles)
        values = sinusoids(logarithms, block, n_samples)
        time = xp.arange(block.start, block.stop, dtype=xp.float64, device=poles.device)
        peak_time = xp.astype(xp.real(logarithms) > 0, xp.float64)[..., None]
        values = xp.concat([values, values * (time / n_samples - peak_time)], axis=1)
        line = ramp(block, n_samples, poles) * float(self.problem.fits_line)
        if self.is_real:
            return as_columns(line, values, real=True)
        return xp.concat([xp.zeros_like(values[:, :1, :]) + line, values], axis=1)

    def _sizes(self, gram: Array, means: Array) -> Array:
        """Give each column its mode's mean energy, and the ramp none: ``(n_groups, n, 1)``."""
        xp = self.xp
        sizes = abs(xp.linalg.diagonal(gram))[..., None] + abs(means) ** 2
        sizes[:, 0, :] = 0
        if self.is_real:
            shared = (sizes[:, 1::2, :] + sizes[:, 2::2, :]) / 2
            sizes[:, 1::2, :] = shared
            sizes[:, 2::2, :] = shared
        return sizes

    def _as_pole(self, logarithm: Array) -> Array:
        """Keep the decay or growth within its limits, and a real signal's frequency positive."""
        xp = self.xp
        growth = clip(xp.real(logarithm), min=-_MAX_DECAY, max=self.max_growth)
        poles = xp.exp(1j * xp.astype(xp.imag(logarithm), xp.complex128) + growth)
        return xp.where(xp.imag(poles) < 0, xp.conj(poles), poles) if self.is_real else poles
