"""Eqs. 9 and 16, Remark 1 and Proposition 1: the exact basis and the band-limited one."""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
from hypothesis import strategies as st

import tm
from validation import literal, reference, strategies, tolerances
from validation.claims import Case, Claim, at_most, check, equal
from validation.literal import Values
from validation.quadrature import rational_rule
from validation.subject import Subject
from validation.tolerances import norm

_circle_points = strategies.angles().map(lambda angle: complex(np.exp(1j * angle)))
_points = st.lists(_circle_points | strategies.disk_points(), min_size=1, max_size=4).map(np.array)


@st.composite
def _poles_and_points(draw: st.DrawFn, subject: Subject) -> Case:
    poles = draw(strategies.poles(max_nines=subject.max_nines))
    pole = poles[draw(st.integers(0, 7)) % len(poles)]  # a fixed range lets the poles shrink
    hardest = [pole, np.exp(1j * np.angle(pole))]  # a zero, and the top of a peak
    return {"poles": poles, "z": np.append(draw(_points), hardest)}


def _counts_and_points(subject: Subject) -> st.SearchStrategy[Case]:
    return st.fixed_dictionaries({"n_modes": st.integers(1, 32), "z": _points})


def _poles_and_offsets(subject: Subject) -> st.SearchStrategy[Case]:
    poles = strategies.poles(max_modes=1, max_nines=subject.max_nines)
    return st.fixed_dictionaries({"poles": poles, "offset": strategies.angles()})


@st.composite
def _pole_sets(draw: st.DrawFn, subject: Subject) -> Case:
    n_dims = draw(st.integers(1, 3))
    return {"poles": draw(strategies.pole_sets(n_dims, max_nines=subject.max_nines))}


@st.composite
def _pole_sets_and_polynomials(draw: st.DrawFn, subject: Subject) -> Case:
    shape = draw(strategies.grids(max_points=5))
    return {
        "poles": draw(strategies.pole_sets(len(shape), max_nines=subject.max_nines)),
        "taylor": draw(strategies.fields(shape, complex_values=True)),
    }


def _poles_and_sizes(subject: Subject) -> st.SearchStrategy[Case]:
    poles = strategies.poles(max_modes=12, max_nines=subject.max_nines)
    return st.fixed_dictionaries({"poles": poles, "n_points": st.integers(1, 85)})


@check("Eq. 9", _poles_and_points, judges="basis")
def basis_formula(subject: Subject, poles: Values, z: Values) -> Iterator[Claim]:
    """The basis equals its definition in mpmath, on the circle and inside it."""
    expected = reference.to_numpy(reference.basis(z, poles, digits=17))
    tolerance = tolerances.at_points(subject, z, poles)
    yield equal("B_k(z) = Eq. 9", subject.basis(z, poles), expected, tolerance)


@check("Eq. 9", _poles_and_points)
def blaschke_products(subject: Subject, poles: Values, z: Values) -> Iterator[Claim]:
    """Blaschke factors and products equal their definitions in mpmath."""

    def product(zeros: Values) -> Values:  # after them, a zero pole's function is the product
        return reference.to_numpy(reference.basis(z, [*zeros, 0], digits=17))[-1]

    errors = tolerances.rounding(subject) / abs(1 - np.conj(poles)[:, None] * z)
    factor = subject.call(tm.blaschke_factor, z, poles[:1])
    yield equal("b_a(z)", factor, product(poles[:1]), errors[0])
    actual = subject.call(tm.blaschke_product, z, poles)
    yield equal("product of b_a(z)", actual, product(poles), errors.sum(axis=0))


@check("Remark 1", _counts_and_points, judges="basis")
def fourier_basis(subject: Subject, n_modes: int, z: Values) -> Iterator[Claim]:
    """With every pole at the origin the basis is 1, z, z^2, ..."""
    poles = np.zeros(n_modes, dtype=complex)
    powers = np.vander(z, n_modes, increasing=True).T
    tolerance = tolerances.at_points(subject, z, poles)
    yield equal("B_k = z^(k-1)", subject.basis(z, poles), powers, tolerance)


@check("Remark 1", _poles_and_offsets, judges="basis")
def localization(subject: Subject, poles: Values, offset: float) -> Iterator[Claim]:
    """|e_a|^2 is the Poisson kernel: it peaks at the pole's angle, and fades elsewhere."""
    radius = abs(poles[0])
    offsets = np.array([0, offset, offset * (1 - radius)])  # the peak is 1 - radius wide
    z = np.exp(1j * (np.angle(poles[0]) + offsets))
    power = abs(subject.basis(z, poles)[0]) ** 2
    chords = 2 * np.sin(offsets / 2)
    poisson = (1 - radius**2) / ((1 - radius) ** 2 + radius * chords**2)
    relative = 2 * tolerances.on_circle(subject, poles)
    yield equal("|e_a|^2 = Poisson kernel", power, poisson, relative * poisson)
    yield at_most("at most (1 + r) / (1 - r)", power, (1 + relative) * (1 + radius) / (1 - radius))
    yield at_most(
        "at most 4 (1 - r^2) / chord^2", power * chords**2, (1 + relative) * 4 * (1 - radius**2)
    )


@check("Proposition 1", _pole_sets, judges="basis")
def orthonormality(subject: Subject, poles: tuple[Values, ...]) -> Iterator[Claim]:
    """The basis is orthonormal, by a quadrature that is exact for these poles."""
    grams = []
    for axis_poles in poles:
        nodes, weights = rational_rule(axis_poles, degree=4)
        values = subject.basis(nodes, axis_poles)
        grams.append(values * weights @ values.conj().T)
    identity = np.eye(math.prod(map(len, poles)))
    yield equal("Gram = I", reduce(np.kron, grams), identity, _gram_tolerance(subject, poles))


@check("Eq. 16, Prop. 1", _pole_sets)
def product_basis(subject: Subject, poles: tuple[Values, ...]) -> Iterator[Claim]:
    """The product system is the tensor product of the axes' bases, and is orthonormal."""
    nodes, weights = zip(*map(rational_rule, poles), strict=True)
    factors = [subject.basis(z, a) for z, a in zip(nodes, poles, strict=True)]
    expected = reduce(np.kron, factors)
    actual = subject.call(tm.product_basis, nodes, poles).reshape(expected.shape)
    relative = tolerances.rounding(subject) * len(poles)
    yield equal("B_k = product of B_kr", actual, expected, relative * abs(expected).max())
    gram = actual * reduce(np.kron, weights) @ actual.conj().T
    yield equal("Gram = I", gram, np.eye(len(gram)), _gram_tolerance(subject, poles))


@check("Proposition 1", _pole_sets_and_polynomials, judges="basis")
def bessel(subject: Subject, poles: tuple[Values, ...], taylor: Values) -> Iterator[Claim]:
    """Bessel's inequality: the coefficients hold no more energy than the function."""
    coefficients = taylor
    for axis, (axis_poles, n_terms) in enumerate(zip(poles, taylor.shape, strict=True)):
        nodes, weights = rational_rule(axis_poles, degree=n_terms)
        monomials = np.vander(nodes, n_terms, increasing=True)
        inner_products = subject.basis(nodes, axis_poles).conj() * weights @ monomials
        coefficients = literal.along(inner_products, coefficients, axis)
    slack = _gram_tolerance(subject, poles) + tolerances.transform(subject, taylor.shape)
    yield at_most("|C| <= |v|", norm(coefficients), (1 + slack) * norm(taylor))


@check("Eq. 9 on a grid", _poles_and_sizes)
def band_limited_basis(subject: Subject, poles: Values, n_points: int) -> Iterator[Claim]:
    """The band-limited basis is Eq. 9's power series, cut at the Nyquist frequency."""
    (axis,) = reference.rounded_axes([poles], [n_points])
    n_terms = n_points // 2 + 1
    series = subject.call(tm.taylor_coefficients, poles, n_terms)
    yield equal("T = series", series, axis.series, tolerances.series(subject, poles, n_terms))
    samples = subject.call(tm.band_limited_basis, poles, n_points)
    tolerance = tolerances.expansion(subject, [poles], [n_points]) * np.sqrt(n_points)
    yield equal("samples = sum of series", samples, axis.samples(), tolerance)


@check("Prop. 1 on a grid", _poles_and_sizes)
def band_limited_gram(subject: Subject, poles: Values, n_points: int) -> Iterator[Claim]:
    """With L terms kept, T T* + A^L (A^L)* = I, so Bessel's inequality still holds."""
    n_terms = n_points // 2 + 1
    series = subject.call(tm.taylor_coefficients, poles, n_terms)
    shift, _ = subject.call(tm.shift_realization, poles)
    tail = np.linalg.matrix_power(shift, n_terms)
    tolerance = 2 * tolerances.series(subject, poles, n_terms)
    gram = series @ series.conj().T + tail @ tail.conj().T
    yield equal("T T* + A^L (A^L)* = I", gram, np.eye(len(poles)), tolerance)
    yield at_most("|T| <= 1", np.linalg.norm(series, 2), 1 + tolerance)


def _gram_tolerance(subject: Subject, poles: tuple[Values, ...]) -> float:
    """Allow for the error of two functions and of the weight, at every node."""
    return 3 * sum(tolerances.on_circle(subject, axis_poles) for axis_poles in poles)
