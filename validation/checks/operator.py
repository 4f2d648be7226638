"""Eqs. 18-20 and 49-58, and Proposition 2: the kernel operator."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from hypothesis import strategies as st

import operators
from operators import filtering
from validation import literal, reference, strategies, tolerances
from validation.claims import Case, Claim, at_most, check, equal
from validation.literal import Values
from validation.subject import Subject
from validation.tolerances import filter_norm, mean_norm, norm

Poles = tuple[Values, ...]
Grid = tuple[int, ...]

# Long axes are there because an implementation may treat them by another method.
_any_grids = st.one_of(
    strategies.grids(),
    strategies.grids(min_dims=2, min_points=3),
    strategies.grids(max_dims=2, min_points=10, max_points=24),
    strategies.grids(max_dims=1, min_points=250, max_points=530),
)
# Dense matrices of these stay small enough for an SVD.
small_grids = strategies.grids(max_dims=2) | strategies.grids(min_dims=3, max_points=4)


@st.composite
def applications(
    draw: st.DrawFn, subject: Subject, grid: st.SearchStrategy[Grid] | None = None
) -> Case:
    """Draw poles, filters and a batch of inputs ``v``."""
    case = draw(strategies.operators(grid=grid, max_nines=subject.max_nines))
    shape = (draw(st.integers(1, 2)), case["filters"].shape[-1], *case.pop("grid"))
    return case | {"v": draw(strategies.fields(shape))}


@st.composite
def _batches(draw: st.DrawFn, subject: Subject) -> Case:
    """Draw what the network passes: poles and gains, and perhaps filters, for each sample."""
    case = draw(strategies.operators(grid=_any_grids, max_nines=subject.max_nines, options=True))
    batch, n_modes = draw(st.integers(1, 3)), [len(a) for a in case["poles"]]
    *leading, n_out, n_in = case["filters"].shape

    def per_sample(first: Values, others: st.SearchStrategy[Values]) -> Values:
        return np.array([first, *(draw(others) for _ in range(batch - 1))])

    case["poles"] = tuple(
        per_sample(a, strategies.poles(min_modes=k, max_modes=k, max_nines=subject.max_nines))
        for a, k in zip(case["poles"], n_modes, strict=True)
    )
    if draw(st.booleans()):
        case["filters"] = per_sample(case["filters"], strategies.filters(leading, n_out, n_in))
    case["gains"] = draw(strategies.fields((batch, *n_modes, n_in)))
    case["v"] = draw(strategies.fields((batch, n_in, *case.pop("grid"))))
    return case


@st.composite
def _padded_batches(draw: st.DrawFn, subject: Subject) -> Case:
    """Draw what the default network passes: a field on part of the grid, and diagonal filters."""
    case = draw(_batches(subject))
    batch, n_channels, *grid = case["v"].shape
    covered = [draw(st.integers(-(-n // 2), n)) for n in grid]
    shape = (2 ** (len(grid) - 1), *(a.shape[1] for a in case["poles"]), n_channels)
    return {
        "poles": case["poles"],
        "diagonals": draw(strategies.fields(shape, complex_values=True)),
        "v": draw(strategies.fields((batch, n_channels, *covered))),
        "weights": tuple(1 + draw(strategies.fields((n,))) / 2 for n in covered),
        "grid": tuple(grid),
    }


@st.composite
def _expansions(draw: st.DrawFn, subject: Subject) -> Case:
    case = draw(applications(subject, _any_grids))
    return {"poles": case["poles"], "v": case["v"], "conjugate_poles": draw(st.booleans())}


@st.composite
def _combinations(draw: st.DrawFn, subject: Subject) -> Case:
    case = draw(applications(subject))
    weight = draw(st.integers(-30, 30)) / 8
    return case | {"w": draw(strategies.fields(case["v"].shape)), "weight": weight}


def _operators(subject: Subject) -> st.SearchStrategy[Case]:
    return strategies.operators(grid=small_grids, max_channels=2, max_nines=subject.max_nines)


def _fine_grids(subject: Subject) -> st.SearchStrategy[Case]:
    grids = strategies.grids(max_dims=2, max_points=128) | strategies.grids(max_points=32)
    return st.fixed_dictionaries({"grid": grids})


@st.composite
def _multipliers(draw: st.DrawFn, subject: Subject) -> Case:
    case = draw(applications(subject))
    return {"filters": case["filters"], "v": case["v"]}


@st.composite
def _two_resolutions(draw: st.DrawFn, subject: Subject) -> Case:
    bands = st.lists(st.integers(0, 3), min_size=1, max_size=3)
    counts = [2 * band + 1 for band in draw(bands)]
    grids = st.tuples(*(st.integers(n, n + 40 // len(counts) ** 2) for n in counts))
    case = draw(strategies.operators(grid=grids, max_channels=2, max_nines=subject.max_nines))
    spectrum = strategies.fields((1, case["filters"].shape[-1], *counts), complex_values=True)
    return case | {"other_grid": draw(grids), "spectrum": draw(spectrum)}


@check("Eqs. 18, 49, 52", _expansions)
def coefficients(
    subject: Subject, poles: Poles, v: Values, conjugate_poles: bool
) -> Iterator[Claim]:
    """Analysis gives each branch's inner products with the basis; synthesis sums them."""
    grid, n_dims = v.shape[2:], len(poles)
    axes = reference.rounded_axes(poles, grid)
    per_branch = [
        literal.coefficients(v, axes, signs, conjugate_poles=conjugate_poles)
        for signs in literal.branch_signs(n_dims)
    ]
    expected = np.moveaxis(np.stack(per_branch, axis=1), 2, -1)
    tolerance = tolerances.expansion(subject, poles, grid) * 2**n_dims
    actual = subject.call(operators.analyze, v, poles, conjugate_poles=conjugate_poles)
    yield equal("C = <v^s, B_k>", actual, expected, tolerance * mean_norm(v, grid))

    identity = np.broadcast_to(np.eye(v.shape[1]), (*expected.shape[2:], v.shape[1]))
    total = literal.branch_average(v, axes, identity, conjugate_poles=conjugate_poles).real
    actual = subject.call(
        operators.synthesize, expected, poles, grid, conjugate_poles=conjugate_poles
    )
    yield equal("u = sum of C B_k", actual, total, tolerance * norm(v))


@check("Eqs. 20, 54", lambda subject: applications(subject, _any_grids), judges="kernel_operator")
def operator_formula(subject: Subject, poles: Poles, filters: Values, v: Values) -> Iterator[Claim]:
    """The fast operator equals Eq. 54, summed term by term."""
    grid = v.shape[2:]
    expected = literal.branch_average(v, reference.rounded_axes(poles, grid), filters).real
    tolerance = tolerances.operator(subject, poles, filters, grid) * norm(v)
    yield equal("K v = Eq. 54", subject.kernel_operator(v, poles, filters), expected, tolerance)


@check("Eqs. 19, 54, 60", _batches)
def network_operator(
    subject: Subject,
    poles: Poles,
    filters: Values,
    v: Values,
    gains: Values,
    conjugate_poles: bool,
    per_branch: bool,
) -> Iterator[Claim]:
    """Eq. 54 holds as a network calls it, with poles, gains and filters for each sample."""
    grid = v.shape[2:]
    actual = subject.kernel_operator(
        v, poles, filters, gains=gains, conjugate_poles=conjugate_poles, per_branch=per_branch
    )
    if per_branch:
        gains = gains[:, None]
    for i, gated in enumerate(filters * gains[..., None, :]):
        own_poles, own_v = [a[i] for a in poles], v[i : i + 1]
        axes = reference.rounded_axes(own_poles, grid)
        expected = literal.branch_average(own_v, axes, gated, conjugate_poles=conjugate_poles)
        tolerance = tolerances.operator(subject, own_poles, gated, grid) * norm(own_v)
        yield equal("K v = Eq. 54", actual[i], expected[0].real, tolerance)


@check("Eq. 54, padded", _padded_batches)
def diagonal_operator(
    subject: Subject, poles: Poles, diagonals: Values, v: Values, weights: Poles, grid: Grid
) -> Iterator[Claim]:
    """Eq. 54 holds as the default network applies it: diagonal filters, and padding by zeros."""
    transform = operators.GridTransform.from_poles(subject.put(poles), grid, conjugate_poles=True)
    pairs = np.stack([diagonals.real, diagonals.imag], axis=-2)[None]
    restricted = transform.restrict(subject.put(weights))
    actual = subject.call(
        filtering.apply_diagonal_filters, restricted, np.moveaxis(v, 1, -1), pairs
    )

    covered: tuple[Any, ...] = (..., *map(slice, v.shape[2:]))
    padded = np.zeros((*v.shape[:2], *grid))
    padded[covered] = v * reduce(np.multiply.outer, weights)
    filters = diagonals[..., None] * np.eye(v.shape[1])
    for i, own_v in enumerate(padded[:, None]):
        own_poles = [a[i] for a in poles]
        axes = reference.rounded_axes(own_poles, grid)
        expected = literal.branch_average(own_v, axes, filters, conjugate_poles=True)[covered]
        tolerance = tolerances.operator(subject, own_poles, filters, grid) * norm(own_v)
        yield equal("K v = Eq. 54", np.moveaxis(actual[i], -1, 0), expected[0].real, tolerance)


@check("Proposition 2", _combinations, judges="kernel_operator")
def linearity(
    subject: Subject, poles: Poles, filters: Values, v: Values, w: Values, weight: float
) -> Iterator[Claim]:
    """The operator is real and linear over the reals."""
    of_v, of_w, of_sum = (
        subject.kernel_operator(x, poles, filters) for x in (v, w, v + weight * w)
    )
    scale = norm(v) + abs(weight) * norm(w)
    tolerance = tolerances.operator(subject, poles, filters, v.shape[2:]) * scale
    yield equal("K v is real", of_v.imag, 0, 0)
    yield equal("K(v + c w) = K v + c K w", of_sum, of_v + weight * of_w, tolerance)


@check("Prop. 2, Eq. 55", _operators, judges="kernel_operator")
def norm_bound(subject: Subject, poles: Poles, filters: Values, grid: Grid) -> Iterator[Claim]:
    """The operator's true norm is at most 2^d M, and even 2^(d/2) M."""
    size = filters.shape[-1] * int(np.prod(grid))
    images = subject.kernel_operator(np.eye(size).reshape(size, -1, *grid), poles, filters)
    true_norm = np.linalg.norm(images.reshape(size, -1), 2)
    largest, slack = filter_norm(filters), tolerances.operator(subject, poles, filters, grid)
    yield at_most("|K| <= 2^d M", true_norm, 2 ** len(grid) * largest + slack)
    yield at_most("|K| <= 2^(d/2) M", true_norm, 2 ** (len(grid) / 2) * largest + slack)


@check("Prop. 2, sharpened", _fine_grids, judges="kernel_operator")
def sharp_bound(subject: Subject, grid: Grid) -> Iterator[Claim]:
    """Poles (1/sqrt 2, 0) and filters (1, -1) on each axis attain 2^(d/2) M."""
    poles = (np.array([0.5**0.5, 0j]),) * len(grid)
    filters = reduce(np.multiply.outer, [np.array([1, -1 + 0j])] * len(grid))[..., None, None]
    factors = []
    for n in grid:  # 2 Re z / (sqrt(2) - z), cut to the grid
        frequency = literal.frequencies(n)
        spectrum = np.where(frequency == 0, 0, 0.5 ** (abs(frequency) / 2))
        factors.append(literal.fourier_sum(spectrum, [frequency], [n]).real)
    v = reduce(np.multiply.outer, factors)[None, None]
    actual = norm(subject.kernel_operator(v, poles, filters))
    gain = np.prod([np.sqrt(2 - (3 - n % 2) / 2 ** (n // 2)) for n in grid])
    tolerance = tolerances.operator(subject, poles, filters, grid) * norm(v)
    yield equal("|K v| = closed form", actual, gain * norm(v), tolerance)
    yield at_most("|K v| <= 2^(d/2) |v|", actual, 2 ** (len(grid) / 2) * norm(v) + tolerance)


@check("Remark 1, Eq. 4", _multipliers, judges="kernel_operator")
def fourier_multiplier(subject: Subject, filters: Values, v: Values) -> Iterator[Claim]:
    """With every pole at the origin the operator is a Fourier multiplier."""
    grid, n_modes = v.shape[2:], filters.shape[:-2]
    poles = tuple(np.zeros(k, dtype=complex) for k in n_modes)
    padded = np.pad(filters, [*((0, n) for n in grid), (0, 0), (0, 0)])
    symbol = padded[np.ix_(*(abs(literal.frequencies(n)) for n in grid))]
    first_sign = literal.frequency_signs(grid[0]).reshape(-1, *[1] * (symbol.ndim - 1))
    symbol = symbol.real + 1j * first_sign * symbol.imag
    expected = np.einsum("...oi,bi...->bo...", symbol, literal.spectrum(v, len(grid)))
    actual = literal.spectrum(subject.kernel_operator(v, poles, filters), len(grid))
    tolerance = tolerances.operator(subject, poles, filters, grid) * mean_norm(v, grid)
    yield equal("(K v)^(n) = R_|n| v^(n)", actual, expected, tolerance)


@check(
    "Eqs. 53, 54",
    lambda subject: applications(subject, strategies.grids(min_dims=2)),
    judges="kernel_operator",
)
def mirror_symmetry(subject: Subject, poles: Poles, filters: Values, v: Values) -> Iterator[Claim]:
    """Branches that share poles make the operator commute with reversing any later axis."""
    output = subject.kernel_operator(v, poles, filters)
    tolerance = tolerances.operator(subject, poles, filters, v.shape[2:]) * norm(v)
    for axis in range(3, v.ndim):
        of_mirrored = subject.kernel_operator(literal.reverse(v, axis), poles, filters)
        yield equal("K R v = R K v", of_mirrored, literal.reverse(output, axis), tolerance)


@check("Appendix B.5", _two_resolutions)
def grid_independent_coefficients(
    subject: Subject, poles: Poles, filters: Values, grid: Grid, other_grid: Grid, spectrum: Values
) -> Iterator[Claim]:
    """A band-limited input has the same coefficients at every resolution."""
    grids = (grid, other_grid)
    first, second = (subject.call(operators.analyze, _sample(spectrum, g), poles) for g in grids)
    relative = sum(tolerances.expansion(subject, poles, g) for g in grids)
    yield equal("same coefficients", first, second, relative * 2 ** len(grid) * norm(spectrum))


@check("Appendix B.5", _two_resolutions, judges="kernel_operator")
def grid_independent_output(
    subject: Subject, poles: Poles, filters: Values, grid: Grid, other_grid: Grid, spectrum: Values
) -> Iterator[Claim]:
    """The outputs on two grids agree on every frequency that both resolve."""
    grids = (grid, other_grid)
    shared: Any = (..., *np.ix_(*map(_band, np.minimum(grid, other_grid))))
    outputs = (subject.kernel_operator(_sample(spectrum, g), poles, filters) for g in grids)
    first, second = (literal.spectrum(output, len(grid))[shared] for output in outputs)
    tolerance = sum(tolerances.operator(subject, poles, filters, g) for g in grids)
    yield equal("same frequencies", first, second, tolerance * norm(spectrum))


def _band(n_points: int) -> Values:
    """List the frequencies below the Nyquist frequency."""
    highest = (n_points - 1) // 2
    return np.arange(-highest, highest + 1)


def _sample(spectrum: Values, grid: Grid) -> Values:
    return literal.fourier_sum(spectrum, [_band(n) for n in spectrum.shape[2:]], grid).real
