"""Eqs. 5-8 and 44-48: the Hardy projection, the analytic signal and its branches."""

from collections.abc import Iterator

import numpy as np
from hypothesis import strategies as st

import hardy
import operators
import tm
from validation import literal, strategies, tolerances
from validation.claims import Case, Claim, at_most, check, equal
from validation.literal import Values
from validation.quadrature import rational_rule
from validation.subject import Subject
from validation.tolerances import mean_norm, norm


@st.composite
def _complex_pairs(draw: st.DrawFn, subject: Subject) -> Case:
    field = strategies.fields(draw(strategies.grids()), complex_values=True)
    return {"f": draw(field), "g": draw(field)}


@st.composite
def _real_fields(draw: st.DrawFn, subject: Subject) -> Case:
    return {"f": draw(strategies.fields(draw(strategies.grids())))}


@st.composite
def _polynomials_and_poles(draw: st.DrawFn, subject: Subject) -> Case:
    return {
        "taylor": draw(strategies.fields((draw(st.integers(1, 12)),), complex_values=True)),
        "poles": draw(strategies.poles(max_modes=1, max_nines=subject.max_nines)),
    }


@st.composite
def _polynomials_poles_and_grids(draw: st.DrawFn, subject: Subject) -> Case:
    return {**draw(_polynomials_and_poles(subject)), "n_points": draw(st.integers(8, 512))}


@check("Eq. 5", _complex_pairs)
def inner_product(subject: Subject, f: Values, g: Values) -> Iterator[Claim]:
    """The inner product is that of the Fourier coefficients."""
    actual = subject.call(hardy.inner_product, f, g, axis=tuple(range(f.ndim)))
    expected = np.vdot(literal.spectrum(g, g.ndim), literal.spectrum(f, f.ndim))
    scale = mean_norm(f, f.shape) * mean_norm(g, g.shape)
    yield equal("Parseval", actual, expected, tolerances.transform(subject, f.shape) * scale)


@check("Eq. 6", _complex_pairs)
def projection(subject: Subject, f: Values, g: Values) -> Iterator[Claim]:
    """P+ keeps the frequencies m >= 0, is idempotent and is self-adjoint."""

    def project(x: Values) -> Values:
        return subject.call(hardy.hardy_projection, x, axis=tuple(range(x.ndim)))

    tolerance = tolerances.transform(subject, f.shape) * norm(f)
    projected, expected = project(f), f
    for axis, n in enumerate(f.shape):
        expected = literal.multiplier(expected, literal.frequencies(n) >= 0, axis)
    yield equal("P f = sum over m >= 0", projected, expected, tolerance)
    yield equal("P P f = P f", project(projected), projected, tolerance)
    yield equal(
        "<P f, g> = <f, P g>", np.vdot(g, projected), np.vdot(project(g), f), tolerance * norm(g)
    )


@check("Eq. 7", _real_fields)
def analytic_signal(subject: Subject, f: Values) -> Iterator[Claim]:
    """A f = f + i H f, and H multiplies frequency n by -i sgn(n)."""
    tolerance = tolerances.transform(subject, f.shape) * norm(f)
    for axis, n in enumerate(f.shape):
        expected = literal.multiplier(f, -1j * literal.frequency_signs(n), axis)
        hilbert = subject.call(hardy.hilbert_transform, f, axis=axis)
        analytic = subject.call(hardy.analytic_signal, f, axis=axis)
        yield equal("H f = multiplier", hilbert, expected, tolerance)
        yield equal("Re A f = f", analytic.real, f, tolerance)
        yield equal("Im A f = H f", analytic.imag, expected, tolerance)


@check("Eq. 8", _polynomials_and_poles)
def reproducing_property(subject: Subject, taylor: Values, poles: Values) -> Iterator[Claim]:
    """The Szegő kernel has norm 1, and <f, e_a> = sqrt(1 - |a|^2) f(a)."""
    nodes, weights = rational_rule(poles, degree=len(taylor))
    kernel = subject.call(tm.szego_kernel, nodes, poles)
    f = np.polynomial.Polynomial(taylor)
    tolerance = tolerances.on_circle(subject, poles) + tolerances.transform(subject, nodes.shape)
    expected = np.sqrt(1 - abs(poles[0]) ** 2) * f(poles[0])
    yield equal("|e_a| = 1", weights @ abs(kernel) ** 2, 1, tolerance)
    yield equal(
        "<f, e_a> = s f(a)",
        weights @ (f(nodes) * kernel.conj()),
        expected,
        tolerance * norm(taylor),
    )


@check("Eq. 8", _polynomials_poles_and_grids)
def read_at_a_pole(
    subject: Subject, taylor: Values, poles: Values, n_points: int
) -> Iterator[Claim]:
    """Reading f at the angle of a, on the circle through a, gives <f, e_a> / sqrt(1 - |a|^2)."""
    f, [pole], step = np.polynomial.Polynomial(taylor), poles, 2 * np.pi / n_points
    nodes, weights = rational_rule(poles, degree=len(taylor))
    expected = weights @ (f(nodes) / (1 - pole * nodes.conj()))
    conditioning = tolerances.on_circle(Subject(), poles) / np.sqrt(1 - abs(pole) ** 2)
    rounding = (conditioning + tolerances.transform(subject, [n_points])) * abs(taylor).sum()
    samples = f(abs(pole) * np.exp(1j * step * np.arange(n_points + 1)))
    field = np.stack([samples.real, samples.imag], axis=-1)[None]
    position = np.full((1, 1, 1), np.angle(pole) % (2 * np.pi) / step)
    powers = np.arange(len(taylor))
    # Lagrange's remainder; beside a wall, the cubic's samples lie on one side.
    for periodic, order, constant in ((True, 2, 1 / 8), (True, 4, 3 / 128), (False, 4, 1 / 24)):
        given = field[:, :-1] if periodic else field
        read = subject.call(operators.read_at, given, position, [periodic], order=order)
        remainder = constant * (step * powers) ** order @ abs(taylor * pole**powers)
        name = f"order {order}, {'periodic' if periodic else 'between walls'}"
        yield at_most(name, abs(complex(*read.ravel()) - expected), remainder + rounding)


@check("Eqs. 44-48", _real_fields)
def branches(subject: Subject, f: Values) -> Iterator[Claim]:
    """Each analytic branch lies in the Hardy space and has norm at most 2^d |v|."""
    actual = subject.call(hardy.analytic_branches, f, axis=tuple(range(f.ndim)))
    expected = np.array([literal.branch(f, signs) for signs in literal.branch_signs(f.ndim)])
    tolerance = tolerances.transform(subject, f.shape) * 2**f.ndim * norm(f)
    yield equal("branch = Eq. 47", actual, expected, tolerance)
    frequencies = np.meshgrid(*map(literal.frequencies, f.shape), indexing="ij")
    is_negative = np.min(frequencies, axis=0) < 0
    yield equal(
        "no negative frequency", literal.spectrum(actual, f.ndim) * is_negative, 0, tolerance
    )
    yield at_most("|v^s| <= 2^d |v|", [norm(v) for v in actual], 2**f.ndim * norm(f) + tolerance)


@check("Eqs. 17, 54", _real_fields)
def recombination(subject: Subject, f: Values) -> Iterator[Claim]:
    """The branches, reversed back and averaged, have the signal as their real part."""
    axes = tuple(range(f.ndim))
    parts = subject.call(hardy.analytic_branches, f, axis=axes)
    restored = map(literal.restore, parts, literal.branch_signs(f.ndim))
    tolerance = tolerances.transform(subject, f.shape) * 2**f.ndim * norm(f)
    yield equal("Re mean = v", np.mean(list(restored), axis=0).real, f, tolerance)
    combined = subject.call(hardy.combine_branches, parts, axis=axes)
    yield equal("combine_branches = v", combined, f, tolerance)
