"""Slow, literal transcriptions of the paper's equations: dense sums, no FFT, no folding.

They work on NumPy arrays of doubles and on object arrays of mpmath numbers alike.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]


class Axis(NamedTuple):
    """The band-limited basis of one axis."""

    series: Values  # (n_modes, n_points // 2 + 1) Taylor coefficients
    roots: Values  # (n_points,) the grid as points of the circle

    def samples(self, *, conjugate_poles: bool = False) -> Values:
        """Sum the series on the grid, giving ``(n_modes, n_points)``."""
        series = np.conj(self.series) if conjugate_poles else self.series
        return series @ waves(self.roots, np.arange(series.shape[1]))


def circle(n_points: int) -> Values:
    """Return the grid ``exp(2 pi i j / n_points)``."""
    return np.exp(2j * np.pi * frequencies(n_points) / n_points)


def frequencies(n_points: int) -> Values:
    """List a grid's frequencies in FFT order, with the Nyquist frequency positive."""
    index = np.arange(n_points)
    return np.where(2 * index > n_points, index - n_points, index)


def frequency_signs(n_points: int) -> Values:
    """Give sgn(n), which is 0 at the Nyquist frequency because that is its own negative."""
    frequency = frequencies(n_points)
    return np.where(2 * frequency == n_points, 0, np.sign(frequency))


def waves(roots: Values, frequency: Values) -> Values:
    """Tabulate ``z**n``, one row per frequency, by look-up so that no error grows."""
    return roots[np.outer(frequency, np.arange(len(roots))) % len(roots)]


def along(matrix: Values, x: Values, axis: int) -> Values:
    """Apply a matrix to one axis of an array."""
    return np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)


def spectrum(x: Values, n_dims: int) -> Values:
    """Compute the Fourier coefficients over the last `n_dims` axes, in FFT order."""
    for axis in range(-n_dims, 0):
        n = x.shape[axis]
        x = along(waves(circle(n), -np.arange(n)) / n, x, axis)
    return x


def fourier_sum(coefficients: Values, frequency: Sequence[Values], grid: Sequence[int]) -> Values:
    """Sample the trigonometric polynomial with the given frequencies on each last axis."""
    for axis in range(-len(grid), 0):
        table = waves(circle(grid[axis]), frequency[axis])
        coefficients = along(table.T, coefficients, axis)
    return coefficients


def multiplier(x: Values, weights: Values, axis: int, roots: Values | None = None) -> Values:
    """Multiply each Fourier coefficient along `axis` by its weight, given in FFT order."""
    n = x.shape[axis]
    table = waves(circle(n) if roots is None else roots, np.arange(n))
    return along(table.T * weights, along(np.conj(table) / n, x, axis), axis)


def reverse(x: Values, axis: int) -> Values:
    """Send t to -t along `axis` (Eq. 46)."""
    return np.take(x, -np.arange(x.shape[axis]), axis=axis)


def branch_signs(n_dims: int) -> list[tuple[int, ...]]:
    """List the retained branches (Eq. 45)."""
    return [(1, *rest) for rest in itertools.product((1, -1), repeat=n_dims - 1)]


def branch(v: Values, signs: Sequence[int], roots: Sequence[Values] | None = None) -> Values:
    """Form one analytic branch over the last axes (Eqs. 47 and 48)."""
    for axis in range(-len(signs), 0):
        weights = 1 + signs[axis] * frequency_signs(v.shape[axis])  # I + iH or I - iH
        v = multiplier(v, weights, axis, None if roots is None else roots[axis])
        if signs[axis] < 0:
            v = reverse(v, axis)
    return v


def restore(u: Values, signs: Sequence[int]) -> Values:
    """Reverse the axes of a branch that have a minus sign (Eq. 53)."""
    for axis in range(-len(signs), 0):
        if signs[axis] < 0:
            u = reverse(u, axis)
    return u


def branch_basis(axes: Sequence[Axis], signs: Sequence[int], conjugate_poles: bool) -> list[Values]:
    """Sample, axis by axis, the basis in which one branch is expanded."""
    return [
        axis.samples(conjugate_poles=conjugate_poles and sign < 0)
        for axis, sign in zip(axes, signs, strict=True)
    ]


def coefficients(
    v: Values, axes: Sequence[Axis], signs: Sequence[int], *, conjugate_poles: bool = False
) -> Values:
    """Expand one branch (Eq. 49): ``(..., *grid)`` gives ``(..., *n_modes)``."""
    result = branch(v, signs, [axis.roots for axis in axes])
    for axis, samples in enumerate(branch_basis(axes, signs, conjugate_poles), -len(axes)):
        result = along(np.conj(samples) / samples.shape[1], result, axis)
    return result


def branch_average(
    v: Values, axes: Sequence[Axis], filters: Values, *, conjugate_poles: bool = False
) -> Values:
    """Evaluate Eq. 54 but for its real part, on `v` of shape ``(batch, in, *grid)``.

    `filters` may have a branch axis in front.
    """
    terms = []
    for index, signs in enumerate(branch_signs(len(axes))):
        matrices = filters[index] if filters.ndim > len(axes) + 2 else filters
        expansion = coefficients(v, axes, signs, conjugate_poles=conjugate_poles)
        u = (np.moveaxis(matrices, (-2, -1), (0, 1)) * expansion[:, None]).sum(axis=2)
        for axis, samples in enumerate(branch_basis(axes, signs, conjugate_poles), 2):
            u = along(samples.T, u, axis)  # Eq. 52
        terms.append(restore(u, signs))
    return np.sum(terms, axis=0) / len(terms)


def analytic_series(x: Values) -> Values:
    """Compute the Taylor coefficients of the analytic signal along the last axis (Eq. 7)."""
    n = x.shape[-1]
    return (spectrum(x, 1) * (1 + frequency_signs(n)))[..., : n // 2 + 1]


def reduced_remainders(taylor: Values, poles: Values) -> tuple[Values, Values]:
    """Run the recursion of Theorem 1 on polynomials ``(..., n_terms)``, by long division.

    Returns
    -------
    coefficients : (..., n_modes) ndarray
    remainders : (n_modes + 1, ..., n_terms) ndarray
        The functions f_1 = f, f_2, ..., which stay polynomials of the same degree.
    """
    expansion = np.zeros((*taylor.shape[:-1], len(poles)), dtype=complex)
    remainders = [taylor]
    for k, pole in enumerate(poles):
        # (f - <f, e_a> e_a)(1 - conj(a) z) is this polynomial less a constant, and dividing
        # by z - a leaves that constant over.
        f = remainders[-1]
        quotient = np.zeros(f.shape, dtype=complex)
        quotient[..., :-1] = f[..., 1:]
        quotient -= np.conj(pole) * f
        for m in range(f.shape[-1] - 2, -1, -1):
            quotient[..., m] += pole * quotient[..., m + 1]
        expansion[..., k] = np.sqrt(1 - abs(pole) ** 2) * (f @ pole ** np.arange(f.shape[-1]))
        remainders.append(quotient)
    return expansion, np.array(remainders)
