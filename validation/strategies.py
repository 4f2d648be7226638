"""Hypothesis strategies for poles, grids, fields, filters and whole operators.

They yield NumPy arrays and aim at the hard cases: repeated, clustered and nearly
unimodular poles; odd, even and tiny grids; impulses and the Nyquist wave. They shrink
toward few modes, zero poles and small grids.

Examples
--------
>>> from hypothesis import given, settings
>>> @settings(database=None, deadline=None, max_examples=10)
... @given(poles(max_modes=4))
... def test_inside_the_disk(a):
...     assert (abs(a) < 1).all()
>>> test_inside_the_disk()
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from validation.literal import circle, waves

MAX_NINES = 12.0  # the default limit of a pole's radius is 1 - 1e-12

# By number of dimensions, for cases that are cheap to judge and still have every feature.
_MAX_POINTS = {1: 33, 2: 9, 3: 5}
_MAX_MODES = {1: 8, 2: 4, 3: 3}

_seeds = st.integers(0, 2**32 - 1)
# Hypothesis can drop a list's element only if that took few choices, so a radius or an angle
# is made from a single integer below a multiple of this.
_N_FRACTIONS = 200_050


def _fraction(n: int) -> float:
    """Map half of the integers to multiples of 1/24, as on small grids, and spread the rest."""
    position = 2 * n / _N_FRACTIONS
    return int(25 * position) / 24 if position < 1 else position - 1


def angles() -> st.SearchStrategy[float]:
    """Draw an angle, often one that is a point of a small grid."""
    return st.integers(0, _N_FRACTIONS - 1).map(lambda n: 2 * math.pi * _fraction(n))


def radii(*, max_nines: float = MAX_NINES) -> st.SearchStrategy[float]:
    """Draw a radius from 0 to ``1 - 10**-max_nines``: moderate, near 1, or tiny."""
    largest = 1 - 10**-max_nines

    def radius(n: int) -> float:
        kind, rest = divmod(n, _N_FRACTIONS)
        fraction = _fraction(rest)
        if kind == 0:  # moderate
            return fraction * min(largest, 0.99)
        if kind == 1:  # near the circle
            return 1 - 10 ** -(fraction * min(max_nines, 3))
        if kind == 2:  # nearer still
            return 1 - 10 ** -(fraction * max_nines)
        extremes = (0, 1, 1e-3, 1e-20)
        return largest * extremes[rest % len(extremes)]

    return st.integers(0, 4 * _N_FRACTIONS - 1).map(radius)


def disk_points(*, max_nines: float = MAX_NINES) -> st.SearchStrategy[complex]:
    """Draw one point of the open unit disk."""
    return st.builds(cmath.rect, radii(max_nines=max_nines), angles())


@st.composite
def poles(
    draw: st.DrawFn, *, min_modes: int = 1, max_modes: int = 8, max_nines: float = MAX_NINES
) -> NDArray[np.complex128]:
    """Draw a sequence of poles, of which some repeat or lie very near an earlier one.

    Parameters
    ----------
    min_modes, max_modes : int
        Limits of the length.
    max_nines : float
        No radius is above ``1 - 10**-max_nines``. Keep it under 6 for float32.
    """
    kinds = [(kind, n) for kind in ("new", "new", "repeated", "clustered") for n in range(10)]
    steps = st.tuples(st.sampled_from(kinds), disk_points(max_nines=max_nines))
    drawn: list[complex] = []
    for (kind, number), point in draw(st.lists(steps, min_size=min_modes, max_size=max_modes)):
        if kind == "new" or not drawn:
            drawn.append(point)
        elif kind == "repeated":
            drawn.append(drawn[-1 - number % len(drawn)])
        else:  # a step toward another point of the disk cannot leave the disk
            drawn.append(drawn[-1] + (point - drawn[-1]) * 10.0 ** -(1 + number))
    return np.array(drawn, dtype=complex)


@st.composite
def grids(
    draw: st.DrawFn,
    *,
    min_dims: int = 1,
    max_dims: int = 3,
    min_points: int = 1,
    max_points: int | None = None,
) -> tuple[int, ...]:
    """Draw a grid's shape; `max_points` defaults to 33, 9 or 5 in 1, 2 or 3 dimensions."""
    n_dims = draw(st.integers(min_dims, max_dims))
    largest = max(min_points, _MAX_POINTS.get(n_dims, 3)) if max_points is None else max_points
    return tuple(draw(st.integers(min_points, largest)) for _ in range(n_dims))


@st.composite
def fields(draw: st.DrawFn, shape: Sequence[int], *, complex_values: bool = False) -> NDArray[Any]:
    """Draw an array: an impulse, a wave, the Nyquist wave or, most often, noise.

    The values come from a drawn seed, so a large array costs no more than a small one.
    """
    kind = draw(st.sampled_from(["impulse", "noise", "wave", "noise", "nyquist", "noise"]))
    generator = np.random.default_rng(draw(_seeds))
    values = np.ones((), dtype=complex)
    if kind == "impulse":
        values = np.zeros(shape, dtype=complex)
        values.flat[generator.integers(values.size)] = 1
    elif kind == "noise":  # two decimals keep a printed case short
        values = generator.normal(size=(*shape, 2)).round(2) @ np.array([1, 1j])
    else:
        for n in shape:
            frequency = n // 2 if kind == "nyquist" else generator.integers(n)
            values = np.multiply.outer(values, waves(circle(n), np.array([frequency]))[0])
    return values if complex_values else values.real.copy()


@st.composite
def filters(
    draw: st.DrawFn, n_modes: Sequence[int], out_channels: int = 1, in_channels: int = 1
) -> NDArray[np.complex128]:
    """Draw filters of shape ``(*n_modes, out_channels, in_channels)``.

    They are identities, signs, isometries or noise. The first three have norm 1 in every
    mode, which is what brings an operator near its bound.
    """
    kind = draw(st.sampled_from(["identity", "signs", "noise", "isometry", "noise", "isometry"]))
    generator = np.random.default_rng(draw(_seeds))
    shape = (*n_modes, out_channels, in_channels)
    identity = np.broadcast_to(np.eye(out_channels, in_channels, dtype=complex), shape)
    if kind == "identity":
        return identity.copy()
    if kind == "signs":
        return identity * generator.choice([1, -1], size=(*n_modes, 1, 1))
    noise = generator.normal(size=(*shape, 2)).round(2) @ np.array([1, 1j])
    if kind == "noise":
        return noise
    left, _, right = np.linalg.svd(noise, full_matrices=False)
    return left @ right


@st.composite
def pole_sets(
    draw: st.DrawFn, n_dims: int, *, max_modes: int | None = None, max_nines: float = MAX_NINES
) -> tuple[NDArray[np.complex128], ...]:
    """Draw poles for each axis; `max_modes` defaults to 8, 4 or 3 in 1, 2 or 3 dimensions."""
    largest = _MAX_MODES.get(n_dims, 2) if max_modes is None else max_modes
    return tuple(draw(poles(max_modes=largest, max_nines=max_nines)) for _ in range(n_dims))


@st.composite
def operators(
    draw: st.DrawFn,
    *,
    grid: st.SearchStrategy[tuple[int, ...]] | None = None,
    max_modes: int | None = None,
    max_channels: int = 3,
    max_nines: float = MAX_NINES,
    options: bool = False,
) -> dict[str, Any]:
    """Draw ``{"poles": ..., "filters": ..., "grid": ...}``.

    These are the arguments of `operators.KernelOperator` and of
    `validation.reference.operator_norm`. `grid` is a strategy and defaults to `grids`.
    With `options`, ``gains``, ``conjugate_poles`` and ``per_branch`` are drawn too.
    """
    shape = draw(grids() if grid is None else grid)
    axis_poles = draw(pole_sets(len(shape), max_modes=max_modes, max_nines=max_nines))
    channels = st.integers(1, max_channels)
    matrices = filters([len(a) for a in axis_poles], draw(channels), draw(channels))
    case: dict[str, Any] = {"poles": axis_poles, "filters": draw(matrices), "grid": shape}
    if options:
        *n_modes, _, n_in = case["filters"].shape
        case["gains"] = draw(st.none() | fields((*n_modes, n_in)))
        case["conjugate_poles"], case["per_branch"] = draw(st.booleans()), draw(st.booleans())
        if case["per_branch"]:
            others = [draw(matrices) for _ in range(2 ** (len(shape) - 1) - 1)]
            case["filters"] = np.array([case["filters"], *others])
    return case
