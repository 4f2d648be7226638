"""What a curve may do for free, and the penalty on all else that it does.

The penalty is on what a short filter leaves of the spline's coefficients. The filter lets pass a
polynomial, and perhaps a sinusoid or an exponential. Its cutoff says how fast the curve may stray
from those; a rigid curve, with the cutoff zero, may not.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tm.separation.splines import cached_if_small

PRICE = 7.0
"""Twice the nats that a free number costs: it must take this many times the noise's variance."""

WIDTH = 6
"""The taps of the longest filter."""

_CUTOFF_PRICE = 3.0
_STIFFEST = 1e12  # beyond this ratio of penalty to data, rounding would swamp the data
_CUTOFFS = 2 ** (1 - np.arange(10) / 2)  # in radians per knot; halving the spacing keeps them
_LAGGED = np.arange(WIDTH)[:, None] + np.arange(WIDTH)


class Law(NamedTuple):
    """The functions that a curve may be made of at no cost but their number."""

    n_powers: int  # of the polynomial
    exponent: complex = 0  # per sample: real for an exponential, imaginary for a sinusoid

    @property
    def swing(self) -> float:
        """The frequency of its sinusoid, or zero."""
        return self.exponent.imag

    @property
    def order(self) -> int:
        """The number of free functions."""
        return self.n_powers + (2 if self.swing else int(self.exponent != 0))

    def taps(self, spacing: int) -> np.ndarray:
        """Return the filter that leaves nothing of the coefficients of the free functions."""
        taps, step = _differences(self.n_powers), self.exponent * spacing
        if step.imag:
            return np.convolve(taps, [1, -2 * math.cos(step.imag), 1])
        return np.convolve(taps, [-math.exp(step.real), 1]) if step else taps

    def functions(self, size: int, spacing: int) -> np.ndarray:
        """Return the coefficients of the free functions, ``(order, size)``."""
        knots, step = np.arange(size), self.exponent * spacing
        rows = [(knots / size) ** power for power in range(self.n_powers)]
        if step.imag:
            rows += [np.cos(step.imag * knots), np.sin(step.imag * knots)]
        elif step:
            rows.append(np.exp(step.real * knots - max(step.real * size, 0)))
        return np.array(rows)


class Kind(NamedTuple):
    """The laws that suit one kind of curve, by their numbers of powers."""

    rigid: tuple[int, ...]
    flexible: int
    swinging: tuple[int, ...] = ()
    decays: bool = False


AMPLITUDE = Kind(rigid=(1, 2, 3), flexible=3, swinging=(1, 2), decays=True)
PHASE = Kind(rigid=(2, 3, 4), flexible=4, swinging=(2, 3))
TREND = Kind(rigid=(1, 2, 3), flexible=3)


class Penalties(NamedTuple):
    """Laws with cutoffs, each as a row, for splines of one size whose data weigh one a knot."""

    laws: list[Law]
    cutoffs: np.ndarray  # in radians per knot
    stiffnesses: np.ndarray  # the weight of what the filter leaves
    taps: np.ndarray  # (n_rows, WIDTH, 1)
    is_whole: np.ndarray  # (n_rows, size): whether the filter fits from each coefficient on
    bands: np.ndarray  # (n_rows, size, WIDTH): the matrix of the penalty, as `Grid.gram` has it
    constants: np.ndarray  # the terms of the cost that do not depend on the data

    def filtered(self, rows: np.ndarray) -> np.ndarray:
        """Apply each filter to its row of coefficients, or to the only one."""
        return (_windows(rows, 0) @ self.taps)[..., 0] * self.is_whole

    def unfiltered(self, rows: np.ndarray) -> np.ndarray:
        """Apply the transpose of `filtered`."""
        return (_windows(rows, WIDTH - 1) @ self.taps[:, ::-1])[..., 0]


def penalties(kind: Kind, special: Sequence[Law], size: int, spacing: int) -> Penalties:
    """Return those of the kind's polynomials, and of the `special` laws."""
    parts = [_of_polynomials(size, kind)]
    for law in special:
        step = law.swing * spacing  # a sinusoid may wander, but more slowly than it swings
        cutoffs = [0, step / 8, step / 4, step / 2] if law.order == 4 else [0]
        parts.append(_of_law(law, size, spacing, np.array(cutoffs)))
    return _joined(parts) if special else parts[0]


@cached_if_small
def _of_polynomials(size: int, kind: Kind) -> Penalties:
    parts = [_of_law(Law(count), size, 1, np.zeros(1)) for count in kind.rigid if count < size]
    if kind.flexible < size:
        parts.append(_of_law(Law(kind.flexible), size, 1, _CUTOFFS[_CUTOFFS * size > 2.4]))
    return _joined(parts)


def _of_law(law: Law, size: int, spacing: int, cutoffs: np.ndarray) -> Penalties:
    order, taps = law.order, np.zeros(2 * WIDTH)
    taps[: order + 1] = law.taps(spacing)
    # Row i of the band sums the taps' products over the filters that cover coefficient i.
    sums = np.zeros((WIDTH + 1, WIDTH))
    np.cumsum(taps[:WIDTH, None] * taps[_LAGGED], axis=0, out=sums[1:])
    knots = np.arange(1, size + 1)
    band = sums[np.minimum(knots, WIDTH)] - sums[np.maximum(knots - size + order, 0)]

    # At the cutoff, the penalty weighs as much as the data.
    gain = (2 * math.sin(law.swing * spacing / 2)) ** 4 if law.swing else 1.0
    limit = _STIFFEST / abs(taps).sum() ** 2
    stiffnesses = 1 / (gain * cutoffs ** max(2 * law.n_powers, 1) + 1 / limit)
    bands = stiffnesses[:, None, None] * band
    bands[:, :, 0] = bands[:, :, 0] * (1 + 4e-15) + 1e-9  # so that rounding leaves it definite

    # The prior is flat along the free functions, which are paid for by number. Its normalization
    # on the rest needs the determinant of the filter's Gram matrix, which follows from theirs.
    functions = law.functions(size, spacing)
    whole, first = np.linalg.slogdet([functions @ functions.T, functions[:, :order]]).logabsdet
    n_numbers = 2 * order - law.n_powers  # an exponent must be searched for, too
    constants = PRICE * n_numbers - (size - order) * np.log(stiffnesses) - whole + 2 * first
    return Penalties(
        laws=[law] * len(cutoffs),
        cutoffs=cutoffs,
        stiffnesses=stiffnesses,
        taps=taps[None, :WIDTH, None].repeat(len(cutoffs), axis=0),
        is_whole=(knots <= size - order)[None].repeat(len(cutoffs), axis=0),
        bands=bands,
        constants=constants + _CUTOFF_PRICE * (cutoffs > 0),
    )


def _joined(parts: Sequence[Penalties]) -> Penalties:
    laws, *arrays = zip(*parts, strict=True)
    return Penalties([law for each in laws for law in each], *map(np.concatenate, arrays))


def _windows(rows: np.ndarray, n_before: int) -> np.ndarray:
    """View the `WIDTH` values around each; NumPy's own function takes longer than their use."""
    n_rows, size = rows.shape
    padded = np.zeros((n_rows, size + WIDTH - 1))
    padded[:, n_before : n_before + size] = rows
    return np.ndarray((n_rows, size, WIDTH), float, padded, 0, (*padded.strides, padded.itemsize))


@functools.cache
def _differences(order: int) -> np.ndarray:
    return np.array([(-1.0) ** (order - k) * math.comb(order, k) for k in range(order + 1)])
