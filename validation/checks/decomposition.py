"""Eqs. 10 and 11, Appendix A.4 and the convergence in Theorem 1, on `tm.decompose` itself."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import tm
from validation import dense_search, literal, strategies, tolerances
from validation.checks.theorem import kernel_series
from validation.claims import Case, Claim, at_most, check, equal
from validation.literal import Values
from validation.quadrature import rational_rule
from validation.subject import Subject
from validation.tolerances import mean_norm, norm

_EXACT = 1e-12  # the relative error at which `tm.decompose` stops as "exact"


@st.composite
def _close_peaks(draw: st.DrawFn, n_samples: int) -> Values:
    """Draw a sum of kernels of nearly equal weight, so that the best pole has rivals."""
    centers = draw(strategies.poles(min_modes=2, max_modes=4, max_nines=1.3))
    weights = 1 + draw(strategies.fields(centers.shape)) / 1000
    scales = np.sqrt(1 - abs(centers) ** 2)
    kernels = 1 / (1 - np.outer(centers.conj(), literal.circle(n_samples)))
    return (weights * scales @ kernels).real


def _signals(n_samples: int) -> st.SearchStrategy[Values]:
    return strategies.fields((n_samples,)) | _close_peaks(n_samples)


@st.composite
def _one_signal(draw: st.DrawFn, subject: Subject) -> Case:
    return {"x": draw(_signals(draw(st.integers(3, 64)))), "n_modes": draw(st.integers(1, 4))}


@st.composite
def _many_modes(draw: st.DrawFn, subject: Subject) -> Case:
    return {"x": draw(_signals(draw(st.integers(3, 12)))), "n_modes": draw(st.integers(1, 32))}


@st.composite
def _ensembles(draw: st.DrawFn, subject: Subject) -> Case:
    signals = st.lists(_signals(draw(st.integers(4, 40))), min_size=2, max_size=4)
    return {"x": np.array(draw(signals)), "n_modes": draw(st.integers(1, 3))}


@st.composite
def _kernel_sums(draw: st.DrawFn, subject: Subject) -> Case:
    centers = draw(strategies.poles(max_modes=12, max_nines=1.3))
    weights = draw(strategies.fields(centers.shape, complex_values=True))
    return {"centers": centers, "weights": weights, "n_modes": draw(st.integers(1, 8))}


class _Run(NamedTuple):
    """A decomposition, beside the literal recursion with the same poles."""

    result: tm.Decomposition
    poles: Values
    coefficients: Values  # as the decomposition reports them
    expected: Values  # <f_k, e_a>
    remainders: Values  # f_1, f_2, ...
    error: float  # what rounding can do to any of these, in norm

    def distances(self) -> Values:
        """Compute ``|f - S_n f|`` for n = 0, 1, ..., with the reported coefficients."""
        misses = np.cumsum([0, *abs(self.coefficients - self.expected) ** 2])
        return np.sqrt(np.sum(abs(self.remainders) ** 2, axis=-1) + misses)


@check("Eq. 10", _one_signal)
def maximal_selection(subject: Subject, x: Values, n_modes: int) -> Iterator[Claim]:
    """Each pole captures as much energy as the best of an independent dense search."""
    yield from _selection_claims(subject, x, n_modes)


@check("Eq. 11", _ensembles)
def stochastic_selection(subject: Subject, x: Values, n_modes: int) -> Iterator[Claim]:
    """Each shared pole captures as much mean energy as the best of a dense search."""
    yield from _selection_claims(subject, x, n_modes)


@check("Appendix A.4", _ensembles)
def expected_energy(subject: Subject, x: Values, n_modes: int) -> Iterator[Claim]:
    """A mode's mean energy is the same from f, from g_k and from f_k, and energies add up."""
    run = _decompose(subject, x, n_modes)
    taylor = run.remainders[0]
    total = np.hypot(norm(run.coefficients), norm(run.remainders[-1]))
    yield equal("E |f|^2 = sum E |c_k|^2 + E |f_(n+1)|^2", total, norm(taylor), run.error)

    if not len(run.poles):  # the signals are zero
        return
    nodes, weights = rational_rule(run.poles, degree=taylor.shape[-1])
    f = g = taylor @ np.vander(nodes, taylor.shape[-1], increasing=True).T
    tolerance = run.error + tolerances.on_circle(subject, run.poles) * norm(taylor)
    for k, function in enumerate(subject.basis(nodes, run.poles)):
        reported, dual = run.coefficients[:, k], function.conj() * weights
        yield equal("E |<f_k, e_a>|^2", norm(run.expected[:, k]), norm(reported), tolerance)
        yield equal("E |<g_k, B_k>|^2", norm(g @ dual), norm(reported), tolerance)
        yield equal("E |<f, B_k>|^2", norm(f @ dual), norm(reported), tolerance)
        g = g - np.outer(reported, function)


@check("Theorem 1", _many_modes)
def convergence(subject: Subject, x: Values, n_modes: int) -> Iterator[Claim]:
    """The expansion converges; for a band-limited signal it does so geometrically."""
    run = _decompose(subject, x, n_modes)
    distances = _pad(run.distances(), n_modes + 1)
    # Averaging the energy over the circle r^2 = L / (L + 1) shows that some pole there
    # captures this share of any polynomial of degree L.
    degree = len(x) // 2
    share = (degree / (degree + 1)) ** degree / (degree + 1)
    limits = distances[0] * (1 - share) ** (np.arange(1, n_modes + 1) / 2)
    yield at_most("|f - S_n f| <= q^n |f|", distances[1:], limits + run.error)
    if len(run.poles):
        yield equal("c_k = <f, B_k>", run.coefficients, run.expected, run.error)
        missed, slack = _missed_on_samples(subject, x, run)
        yield at_most("error on the samples <= |f - S_n f|", missed, distances[-1] + slack)


@check("Theorem 1", _kernel_sums)
def convergence_rate(
    subject: Subject, centers: Values, weights: Values, n_modes: int
) -> Iterator[Claim]:
    """A sum of kernels whose weights total M is within M / sqrt(n) after n modes."""
    taylor = weights @ kernel_series(centers, subject.eps)
    taylor *= np.exp(-1j * np.angle(taylor[0]))  # an analytic signal has a real mean
    x = np.fft.ifft(taylor, 2 * len(taylor), norm="forward").real
    run = _decompose(subject, x, n_modes, taylor=np.append(taylor, 0))
    distances, total = _pad(run.distances(), n_modes + 1)[1:], abs(weights).sum()
    n, slack = np.arange(1, n_modes + 1), run.error + tolerances.rounding(subject) * total
    yield at_most("|f - S_n f| <= M / sqrt(n)", distances, total / np.sqrt(n) + slack)
    yield at_most("|f - S_n f| <= M / sqrt(n + 1)", distances, total / np.sqrt(n + 1) + slack)


def _decompose(subject: Subject, x: Values, n_modes: int, taylor: Values | None = None) -> _Run:
    """Run the plain method of the paper: periodic ends, no refit, poles shared by the rows."""
    result = tm.decompose(
        subject.put(x), n_modes, axis=-1, shared_poles=x.ndim > 1, periodic=True, refit=False
    )
    poles, coefficients = subject.get((result.poles, result.coefficients))
    taylor = literal.analytic_series(x) if taylor is None else taylor
    relative = tolerances.expansion(subject, [poles], x.shape[-1:])
    expected, remainders = literal.reduced_remainders(taylor, poles)
    return _Run(result, poles, coefficients, expected, remainders, relative * norm(taylor))


def _selection_claims(subject: Subject, x: Values, n_modes: int) -> Iterator[Claim]:
    """Compare each pole with the best one. Only a perfect fit may have fewer than `n_modes`."""
    run = _decompose(subject, x, n_modes)
    for pole, remainder in zip(run.poles[:, None], run.remainders, strict=False):
        signals = np.atleast_2d(remainder)
        chosen = dense_search.energy(signals, pole).item()
        shortfall = np.sqrt(dense_search.best_energy(signals)) - np.sqrt(chosen)
        yield equal("no pole is better", np.maximum(shortfall, 0), 0, run.error)
    if len(run.poles) < n_modes:
        missed, slack = _missed_on_samples(subject, x, run)
        limit = _EXACT * mean_norm(x, x.shape[-1:]) + slack
        yield at_most("error after an early stop <= 1e-12 |f|", missed, limit)


def _missed_on_samples(subject: Subject, x: Values, run: _Run) -> tuple[float, float]:
    """Return the norm of the reconstruction's error, and what rounding can add to it."""
    grid = x.shape[-1:]
    errors = tolerances.at_points(subject, literal.circle(*grid), run.poles)
    slack = run.error + mean_norm(abs(run.coefficients) @ errors, grid)
    return mean_norm(x - subject.get(run.result.reconstruct()), grid), slack


def _pad(distances: Values, length: int) -> Values:
    """Keep the last distance for the modes that an early stop left out."""
    return np.pad(distances, (0, length - len(distances)), mode="edge")
