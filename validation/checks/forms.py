"""Eqs. 51-55 on `operators.KernelOperator`, with every option that a network may use."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

import operators
from validation import literal, reference, strategies, tolerances
from validation.checks.operator import small_grids
from validation.claims import Case, Claim, at_most, check, equal
from validation.literal import Values
from validation.subject import Subject
from validation.tolerances import filter_norm, norm

# The last of these pass the size at which `norm` turns from an SVD to the Lanczos method.
_norm_grids = st.one_of(
    small_grids,
    strategies.grids(min_dims=2, max_dims=2, min_points=10, max_points=13),
    strategies.grids(max_dims=1, min_points=129, max_points=150),
)


def _operators(subject: Subject, grid: Any = small_grids) -> st.SearchStrategy[Case]:
    return strategies.operators(
        grid=grid, max_channels=2, max_nines=subject.max_nines, options=True
    )


@st.composite
def _operators_and_fields(draw: st.DrawFn, subject: Subject) -> Case:
    case = draw(_operators(subject))
    u, v = (draw(strategies.fields((n, *case["grid"]))) for n in case["filters"].shape[-2:])
    return case | {"u": u, "v": v}


class _Forms(NamedTuple):
    """The operator under test, beside the matrix of Eq. 54 summed term by term."""

    operator: operators.KernelOperator
    matrix: Values
    largest_filter: float
    error: float  # what rounding can do to the operator, in norm


@check("Eq. 54", _operators_and_fields)
def adjoint(subject: Subject, u: Values, v: Values, **case: Any) -> Iterator[Claim]:
    """<K v, u> = <v, K* u>, and K* is the transpose of Eq. 54's matrix."""
    forms = _build(subject, **case)
    image, back = subject.call(forms.operator, v), subject.call(forms.operator.adjoint, u)
    tolerance = forms.error * 2 ** len(case["grid"]) * norm(u)  # the condition number of W
    yield equal("<K v, u> = <v, K* u>", np.vdot(image, u), np.vdot(v, back), tolerance * norm(v))
    yield equal("K* u = transpose", back.ravel(), u.ravel() @ forms.matrix, tolerance)


@check("Eq. 54", _operators_and_fields)
def matrix_forms(subject: Subject, u: Values, v: Values, **case: Any) -> Iterator[Claim]:
    """The dense matrix and the SciPy LinearOperator are those of Eq. 54."""
    forms = _build(subject, **case)
    yield equal("matrix", subject.call(forms.operator.to_matrix), forms.matrix, forms.error)
    linear, u, v = forms.operator.to_linear_operator(), u.ravel(), v.ravel()
    yield equal("matvec", linear @ v, forms.matrix @ v, forms.error * norm(v))
    tolerance = forms.error * 2 ** len(case["grid"]) * norm(u)
    yield equal("rmatvec", linear.T @ u, u @ forms.matrix, tolerance)


@check("Eqs. 51, 52, 54", _operators_and_fields)
def integral_kernel(subject: Subject, u: Values, v: Values, **case: Any) -> Iterator[Claim]:
    """Integrating the band-limited kernel against each branch gives the fast operator."""
    forms, n_dims = _build(subject, **case), len(case["grid"])
    n_points = v[0].size
    kernels = subject.call(forms.operator.integral_kernel)
    terms = []
    for kernel, signs in zip(kernels, literal.branch_signs(n_dims), strict=True):
        branch = literal.branch(v, signs).reshape(len(v), n_points)
        integral = np.einsum("zyoi,iy->oz", kernel.reshape(n_points, n_points, -1, len(v)), branch)
        terms.append(literal.restore(integral.reshape(u.shape) / n_points, signs))
    expected = subject.call(forms.operator, v)
    tolerance = 2 * forms.error * norm(v)
    yield equal("Eq. 54 of the integrals = K v", np.mean(terms, axis=0).real, expected, tolerance)


@check("Prop. 2, Eq. 55", lambda subject: _operators(subject, _norm_grids))
def operator_norm(subject: Subject, **case: Any) -> Iterator[Claim]:
    """The reported norm is the largest singular value, and at most the reported bound."""
    forms = _build(subject, **case)
    true_norm, factor = np.linalg.norm(forms.matrix, 2), 2 ** (len(case["grid"]) / 2)
    stopping = subject.eps**0.5 * true_norm  # the residual at which Lanczos stops
    yield equal("norm = SVD", forms.operator.norm(), true_norm, forms.error + stopping)
    bound = forms.operator.bound()
    yield equal("bound = 2^(d/2) M", bound, factor * forms.largest_filter, forms.error)
    yield at_most("|K| <= bound", true_norm, bound + forms.error)


def _build(subject: Subject, **case: Any) -> _Forms:
    poles, filters, grid = case["poles"], case["filters"], case["grid"]
    if case["gains"] is not None:
        filters = filters * case["gains"][..., None, :]
    size = filters.shape[-1] * int(np.prod(grid))
    images = literal.branch_average(
        np.eye(size).reshape(size, -1, *grid),
        reference.rounded_axes(poles, grid),
        filters,
        conjugate_poles=case["conjugate_poles"],
    )
    return _Forms(
        operators.KernelOperator(**subject.put(case)),
        images.real.reshape(size, -1).T,
        filter_norm(filters),
        tolerances.operator(subject, poles, filters, grid),
    )
