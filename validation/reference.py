"""The paper's formulas in mpmath, at any precision.

Nothing here calls `hardy`, `tm` or `operators`, so these functions can judge them.
Inputs may be floats, complex numbers, mpmath numbers or decimal strings. A float is
taken at its exact binary value. Matrices come back as ``mpmath.matrix``; do further
arithmetic on them inside ``with mpmath.workdps(digits)``, or mpmath rounds to 15 digits.
"""

from collections.abc import Sequence
from typing import Any

import mpmath
import numpy as np
from numpy.typing import ArrayLike, NDArray

from validation import literal

GUARD_DIGITS = 20  # more than a pole at one unit of rounding from the circle can cancel
MAX_MATRIX_SIDE = 512  # mpmath's SVD is pure Python, and its time grows as the cube

Number = Any  # mpmath ships no types
Matrix = Any


def basis(z: ArrayLike, poles: ArrayLike, *, digits: int = 50) -> Matrix:
    r"""Evaluate the Takenaka-Malmquist functions :math:`B_k(z)` of Eq. 9.

    Parameters
    ----------
    z : (n_points,) array_like
        Points of the closed unit disk.
    poles : (n_modes,) array_like
        Points of the open unit disk.
    digits : int
        Decimal digits of the result.

    Returns
    -------
    (n_modes, n_points) mpmath.matrix

    Examples
    --------
    >>> mpmath.nstr(basis([0], ["0.5"], digits=30)[0, 0].real, 30)
    '0.866025403784438646763723170753'
    """
    with _working_digits(digits):
        points = _numbers(z)
        product = np.ones(len(points), dtype=object)
        rows = []
        for pole in _poles(poles):
            denominator = 1 - points * pole.conjugate()
            rows.append(product * _kernel_scale(pole) / denominator)
            product = product * (points - pole) / denominator
        return mpmath.matrix(np.array(rows).tolist())


def taylor_coefficients(poles: ArrayLike, n_terms: int, *, digits: int = 50) -> Matrix:
    """Expand each function of Eq. 9 in a power series, by long division.

    Returns
    -------
    (n_modes, n_terms) mpmath.matrix
        Entry ``[k, m]`` multiplies ``z**m`` in the basis function ``k``.
    """
    with _working_digits(digits):
        return mpmath.matrix(_taylor_series(poles, n_terms).tolist())


def gram_matrix(
    poles: ArrayLike,
    n_points: int | None = None,
    *,
    sampled: bool = False,
    digits: int = 50,
) -> Matrix:
    r"""Compute the inner products :math:`\langle B_k, B_l \rangle` of a basis.

    Parameters
    ----------
    poles : (n_modes,) array_like
        Points of the open unit disk. They may repeat.
    n_points : int, optional
        Cut the functions to the frequencies ``0 ... n_points // 2``, as the operator
        does on a grid of this size. Without it the exact functions are integrated over
        the circle, by the residue theorem.
    sampled : bool
        Average the exact functions' products over the `n_points` samples instead.
    digits : int
        Decimal digits of the result, relative to 1.

    Returns
    -------
    (n_modes, n_modes) mpmath.matrix

    Examples
    --------
    >>> mpmath.nstr(gram_matrix(["0.99"])[0, 0].real)
    '1.0'
    >>> mpmath.nstr(gram_matrix(["0.99"], 16)[0, 0].real)
    '0.165486'
    >>> mpmath.nstr(gram_matrix(["0.99"], 16, sampled=True)[0, 0].real)
    '12.4642'
    """
    if sampled and n_points is None:
        raise ValueError("`sampled=True` needs `n_points`, the number of samples.")
    if n_points is not None and n_points < 1:
        raise ValueError(f"`n_points` must be at least 1; got {n_points}.")
    with _working_digits(digits):
        if n_points is None:
            return _gram_by_residues(_poles(poles))
        if sampled:
            samples = basis(mpmath.unitroots(n_points), poles, digits=digits)
            return samples * samples.H / n_points
        series = taylor_coefficients(poles, n_points // 2 + 1, digits=digits)
        return series * series.H


def operator_matrix(
    poles: Sequence[ArrayLike],
    filters: ArrayLike,
    grid: Sequence[int],
    *,
    gains: ArrayLike | None = None,
    conjugate_poles: bool = False,
    per_branch: bool = False,
    digits: int = 50,
) -> Matrix:
    """Build the real matrix of the kernel operator, term by term from Eqs. 47-54.

    The arguments are those of `operators.KernelOperator`, and so is the order of rows
    and columns: channels first, then the grid in C order.

    Returns
    -------
    (out_channels * n_points, in_channels * n_points) mpmath.matrix
    """
    with _working_digits(digits):
        matrices = _numbers(filters)
        n_modes = tuple(np.size(axis_poles) for axis_poles in poles)
        leading = (2 ** (len(grid) - 1), *n_modes) if per_branch else n_modes
        if len(grid) != len(poles) or matrices.shape[:-2] != leading or min(grid) < 1:
            raise ValueError(
                f"Expected one array of poles and one positive size per axis, and "
                f"filters of shape {leading} + (out, in); got "
                f"grid={tuple(grid)} and filters of shape {matrices.shape}."
            )
        n_points = int(np.prod(grid))
        n_out, n_in = matrices.shape[-2:]
        if n_points * max(n_out, n_in) > MAX_MATRIX_SIDE:
            raise ValueError(
                f"The matrix would be {n_out * n_points} by {n_in * n_points}, and the "
                f"limit in mpmath is {MAX_MATRIX_SIDE}. Use `operators.KernelOperator`."
            )
        if gains is not None:
            matrices = matrices * _numbers(gains)[..., None, :]
        axes = [
            literal.Axis(_taylor_series(a, n // 2 + 1), np.array(mpmath.unitroots(n)))
            for a, n in zip(poles, grid, strict=True)
        ]
        impulses = np.eye(n_in * n_points, dtype=int).astype(object)
        columns = literal.branch_average(
            impulses.reshape(-1, n_in, *grid),
            axes,
            matrices,
            conjugate_poles=conjugate_poles,
        )
        rows = columns.reshape(n_in * n_points, -1).T
        return mpmath.matrix([[mpmath.re(entry) for entry in row] for row in rows])


def operator_norm(
    poles: Sequence[ArrayLike],
    filters: ArrayLike,
    grid: Sequence[int],
    *,
    gains: ArrayLike | None = None,
    conjugate_poles: bool = False,
    per_branch: bool = False,
    digits: int = 50,
) -> Number:
    """Compute the largest singular value of `operator_matrix`.

    Examples
    --------
    >>> filters = [[[1]], [[-1]]]
    >>> mpmath.nstr(operator_norm([["0.7", 0]], filters, (9,), digits=30), 30)
    '1.37275432891137161465500410227'
    """
    matrix = operator_matrix(
        poles,
        filters,
        grid,
        gains=gains,
        conjugate_poles=conjugate_poles,
        per_branch=per_branch,
        digits=digits,
    )
    with _working_digits(digits):
        return max(mpmath.svd_r(matrix, compute_uv=False))


def filter_norm(filters: ArrayLike, *, digits: int = 50) -> Number:
    """Compute the constant M of Proposition 2, the filters' largest spectral norm."""
    with _working_digits(digits):
        matrices = _numbers(filters)
        return max(
            max(mpmath.svd_c(mpmath.matrix(matrix.tolist()), compute_uv=False))
            for matrix in matrices.reshape(-1, *matrices.shape[-2:])
        )


def to_numpy(matrix: Matrix) -> NDArray[np.complex128]:
    """Round an mpmath matrix to double precision."""
    return np.array(matrix.tolist(), dtype=complex)


def rounded_axes(poles: Sequence[ArrayLike], grid: Sequence[int]) -> list[literal.Axis]:
    """Give each axis's series from mpmath, rounded to double precision, to `literal`."""
    with _working_digits(17):
        return [
            literal.Axis(_taylor_series(a, n // 2 + 1).astype(complex), literal.circle(n))
            for a, n in zip(poles, grid, strict=True)
        ]


def _working_digits(digits: int) -> Any:
    if digits < 1:
        raise ValueError(f"`digits` must be at least 1; got {digits}.")
    return mpmath.workdps(digits + GUARD_DIGITS)


def _numbers(values: ArrayLike) -> NDArray[Any]:
    convert = np.frompyfunc(lambda value: mpmath.mpc(mpmath.mpmathify(value)), 1, 1)
    return convert(np.atleast_1d(np.asarray(values, dtype=object)))


def _poles(values: ArrayLike) -> NDArray[Any]:
    poles = _numbers(values)
    if poles.ndim != 1 or not poles.size:
        raise ValueError(f"`poles` must be a nonempty 1-D array; got shape {poles.shape}.")
    for pole in poles:
        if not abs(pole) < 1:
            raise ValueError(f"Every pole needs |a| < 1; got {mpmath.nstr(pole)}.")
    return poles


def _one_then_zeros(length: int) -> NDArray[Any]:
    """Return the constant function 1, as a power series or as divided differences."""
    values = np.full(length, mpmath.mpc(0), dtype=object)
    values[0] = mpmath.mpc(1)
    return values


def _kernel_scale(pole: Number) -> Number:
    return mpmath.sqrt(1 - pole.real**2 - pole.imag**2)


def _taylor_series(poles: ArrayLike, n_terms: int) -> NDArray[Any]:
    if n_terms < 1:
        raise ValueError(f"`n_terms` must be at least 1; got {n_terms}.")
    product = _one_then_zeros(n_terms)
    rows = []
    for pole in _poles(poles):
        quotient, conjugate = product.copy(), pole.conjugate()
        for m in range(1, n_terms):  # divide by 1 - conj(a) z
            quotient[m] += conjugate * quotient[m - 1]
        rows.append(quotient * _kernel_scale(pole))
        product = quotient * -pole  # multiply by z - a
        product[1:] += quotient[:-1]
    return np.array(rows)


def _gram_by_residues(poles: NDArray[Any]) -> Matrix:
    """Integrate ``B_k conj(B_l)`` as a divided difference, which allows repeated poles.

    By the residue theorem ``<f, B_l> = s_l (f q_l)[a_0, ..., a_l]``, where
    ``s_l = sqrt(1 - |a_l|^2)`` and ``q_l`` is the product of ``1 - conj(a_j) z`` over
    ``j < l``. A function is held as its differences ``[a_0], [a_0, a_1], ...``.
    """

    def multiply(differences: NDArray[Any], constant: Number, slope: Number) -> NDArray[Any]:
        product = differences * (poles * slope + constant)
        product[1:] += differences[:-1] * slope
        return product

    def divide(differences: NDArray[Any], slope: Number) -> NDArray[Any]:
        quotient, previous = differences.copy(), 0
        for i, pole in enumerate(poles):
            quotient[i] = (quotient[i] - slope * previous) / (1 + slope * pole)
            previous = quotient[i]
        return quotient

    # A difference of order n is as large as gap**-n, and all of that cancels.
    gap = min(1 - abs(pole) for pole in poles)
    with mpmath.extradps(int(len(poles) * (1 - mpmath.log10(gap)))):
        gram = mpmath.zeros(len(poles))
        blaschke = _one_then_zeros(len(poles))
        for row, pole in enumerate(poles):
            quotient = divide(blaschke, -pole.conjugate())
            integrand = quotient * _kernel_scale(pole)
            for column, other in enumerate(poles):
                gram[row, column] = _kernel_scale(other) * integrand[column]
                integrand = multiply(integrand, 1, -other.conjugate())
            blaschke = multiply(quotient, -pole, 1)
        return gram
