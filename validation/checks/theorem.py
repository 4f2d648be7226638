"""Theorem 1, the parts that hold for any poles: the backward shift and its identities."""

from collections.abc import Iterator

import numpy as np
from hypothesis import strategies as st
from numpy.polynomial.polynomial import polyval

import tm
from validation import literal, reference, strategies, tolerances
from validation.claims import Case, Claim, check, equal
from validation.literal import Values
from validation.subject import Subject
from validation.tolerances import norm

_CONTOUR_POINTS = 96  # on a circle of half the radius of convergence, aliasing is 2**-96


@st.composite
def _expansions(draw: st.DrawFn, subject: Subject) -> Case:
    return {
        "taylor": draw(strategies.fields((draw(st.integers(1, 24)),), complex_values=True)),
        "poles": draw(strategies.poles(max_nines=subject.max_nines)),
    }


def _poles_and_kernels(subject: Subject) -> st.SearchStrategy[Case]:
    pole = strategies.poles(max_modes=1, max_nines=subject.max_nines)
    return st.fixed_dictionaries({"a": pole, "beta": strategies.poles(max_modes=1, max_nines=2)})


@check("Theorem 1", _expansions)
def finite_section(subject: Subject, taylor: Values, poles: Values) -> Iterator[Claim]:
    """A function is its partial sum plus the reduced remainder times the Blaschke product."""
    coefficients, remainder, error = _expand(subject, taylor, poles)
    series = reference.to_numpy(reference.taylor_coefficients(poles, len(taylor), digits=17))
    yield equal("<f_k, e_a> = <f, B_k>", coefficients, series.conj() @ taylor, error)

    z = subject.rounded(np.concatenate([literal.circle(7), poles, np.exp(1j * np.angle(poles))]))
    partial_sum, tolerance = _partial_sum(subject, coefficients, poles, z, error)
    rest = polyval(z, remainder)
    factor_errors = tolerances.rounding(subject) / abs(1 - np.conj(poles)[:, None] * z)
    tolerance += abs(rest) * factor_errors.sum(axis=0) + error * np.sqrt(len(taylor))
    total = partial_sum + rest * subject.call(tm.blaschke_product, z, poles)
    yield equal("f = S_n f + f_(n+1) prod b", total, polyval(z, taylor), tolerance)


@check("Theorem 1", _expansions)
def hermite_interpolation(subject: Subject, taylor: Values, poles: Values) -> Iterator[Claim]:
    """At a pole that occurs m times, the partial sum matches f and m - 1 derivatives."""
    coefficients, _, error = _expand(subject, taylor, poles)
    for pole, multiplicity in zip(*np.unique(poles, return_counts=True), strict=True):
        z = pole + (1 - abs(pole)) / 2 * literal.circle(_CONTOUR_POINTS)
        partial_sum, tolerance = _partial_sum(subject, coefficients, poles, z, error)
        # By Cauchy's formula these are the derivatives, times radius**q / q!.
        derivatives = literal.spectrum(polyval(z, taylor) - partial_sum, 1)[:multiplicity]
        label = "values" if multiplicity == 1 else "derivatives"
        yield equal(label, derivatives, 0, tolerance.mean() + error * np.sqrt(len(taylor)))


@check("Theorem 1", _expansions)
def energy_identity(subject: Subject, taylor: Values, poles: Values) -> Iterator[Claim]:
    """The energy of f is that of the coefficients plus that of the reduced remainder."""
    coefficients, remainder, error = _expand(subject, taylor, poles)
    total = np.hypot(norm(coefficients), norm(remainder))
    yield equal("|f|^2 = sum |c_k|^2 + |f_(n+1)|^2", total, norm(taylor), error)


@check("Theorem 1", _poles_and_kernels)
def shift_eigenvalue(subject: Subject, a: Values, beta: Values) -> Iterator[Claim]:
    """Szegő kernels are eigenfunctions of the backward shift: S_a e_b = lambda e_b."""
    kernel = kernel_series(beta, subject.eps)[0]
    _, shifted, error = _expand(subject, kernel, a)
    eigenvalue = np.conj(beta - a) / (1 - np.conj(beta) * a)
    yield equal("S_a e_b = lambda e_b", shifted, eigenvalue * kernel, error)


def kernel_series(centers: Values, eps: float) -> Values:
    """Expand Szegő kernels, one per row, until what is left of each has norm below `eps`."""
    n_terms = 2 + int(np.log(eps) / np.log(max(abs(centers).max(), eps)))
    scales = np.sqrt(1 - abs(centers) ** 2)
    return scales[:, None] * np.vander(np.conj(centers), n_terms, increasing=True)


def _expand(subject: Subject, taylor: Values, poles: Values) -> tuple[Values, Values, float]:
    """Return the coefficients, the last reduced remainder, and a bound on their error."""
    coefficients, remainder = [], taylor
    for pole in poles:
        coefficient, remainder = subject.call(tm.backward_shift, remainder, np.array(pole))
        coefficients.append(coefficient)
    error = tolerances.series(subject, poles, len(taylor)) * norm(taylor)
    return np.array(coefficients), remainder, error


def _partial_sum(
    subject: Subject, coefficients: Values, poles: Values, z: Values, error: float
) -> tuple[Values, Values]:
    """Sum the expansion at `z`, and bound the error that both of its factors bring."""
    basis = subject.basis(z, poles)
    tolerance = abs(coefficients) @ tolerances.at_points(subject, z, poles)
    return coefficients @ basis, tolerance + error * np.linalg.norm(basis, axis=0)
