"""Error bounds from the precision and from the conditioning of the problem.

Each is ``ROUNDINGS * eps * condition``, to first order in ``eps``. The condition says how
far the exact answer moves when every input moves by one rounding, plus one for each term
of a sum. No implementation can be asked for less, and no tolerance is set any other way.
"""

from collections.abc import Sequence

import numpy as np

from validation.literal import Values
from validation.subject import Subject

ROUNDINGS = 8  # per complex multiplication or division: four in the code, four in the reference


def rounding(subject: Subject) -> float:
    """Bound the relative error of one step of complex arithmetic."""
    return ROUNDINGS * subject.eps


def transform(subject: Subject, grid: Sequence[int]) -> float:
    """Bound the relative error of a sum over each axis of a grid, fast or dense."""
    return rounding(subject) * sum(grid)


def on_circle(subject: Subject, poles: Values) -> float:
    """Bound the relative error of the exact basis anywhere on the circle.

    A Blaschke factor's derivative reaches ``(1 + |a|) / (1 - |a|)`` there.
    """
    return rounding(subject) * float(np.sum(1 / (1 - abs(poles))))


def at_points(subject: Subject, z: Values, poles: Values) -> Values:
    """Bound the error of each ``B_k(z)``, as ``(n_modes, n_points)``.

    Factor `j` is off by ``1 / |1 - conj(a_j) z|`` roundings and the scale
    ``sqrt(1 - |a|^2)`` by ``1 / (1 - |a|^2)``, both relative to the Szegő kernel.
    """
    gaps = (1 - abs(poles) ** 2)[:, None]
    amplification = 1 / abs(1 - np.conj(poles)[:, None] * z)
    condition = 1 / gaps + np.cumsum(amplification, axis=0)
    return rounding(subject) * condition * np.sqrt(gaps) * amplification


def series(subject: Subject, poles: Values, n_terms: int) -> float:
    """Bound the error, in norm, of the basis's first `n_terms` Taylor coefficients.

    The power ``a**m`` is off by `m` roundings. The scale ``s = sqrt(1 - |a|^2)`` is off by
    ``1 / s**2``, but it multiplies a row whose norm is at most ``s * sqrt(n_terms)``.
    """
    scales = np.sqrt(1 - abs(poles) ** 2)
    row_norms = np.minimum(1, scales * np.sqrt(n_terms))
    return rounding(subject) * float(np.sum(n_terms + row_norms / scales**2))


def expansion(subject: Subject, poles: Sequence[Values], grid: Sequence[int]) -> float:
    """Bound the relative error of an analysis, or a synthesis, on a grid."""
    bases = sum(series(subject, a, n // 2 + 1) for a, n in zip(poles, grid, strict=True))
    return bases + transform(subject, grid)


def operator(
    subject: Subject, poles: Sequence[Values], filters: Values, grid: Sequence[int]
) -> float:
    """Bound the error of the kernel operator in norm: an analysis, a filter, a synthesis."""
    relative = 2 * expansion(subject, poles, grid) + rounding(subject) * filters.shape[-1]
    return relative * 2 ** (len(grid) / 2) * filter_norm(filters)


def filter_norm(filters: Values) -> float:
    """Compute M, the largest spectral norm among the filters."""
    return float(np.linalg.norm(filters, 2, axis=(-2, -1)).max())


def norm(x: Values) -> float:
    """Compute the Euclidean norm, which also bounds every entry."""
    return float(np.linalg.norm(np.ravel(x)))


def mean_norm(x: Values, grid: Sequence[int]) -> float:
    """Compute the norm of Eq. 5, a mean over the grid and a sum over all else."""
    return norm(x) / float(np.sqrt(np.prod(grid)))
