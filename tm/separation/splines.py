"""Cubic splines whose knots are the multiples of a power of two, and their normal equations."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

# Row j holds the cubic, lowest power first, by which a cell's coefficient j counts across the cell.
_CUBICS = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6
_ROWS, _COLUMNS = np.tril_indices(4)

_SMALL = 8192

Table = TypeVar("Table")


def cached_if_small(function: Callable[..., Table]) -> Callable[..., Table]:
    """Keep the tables of a function whose first argument is their size, unless they are large."""
    cached = functools.lru_cache(maxsize=96)(function)

    @functools.wraps(function)
    def table(size: int, *others: Any) -> Table:
        return (cached if size <= _SMALL else function)(size, *others)

    return table


def power_of_two(limit: float) -> int:
    """Return the widest spacing of knots up to `limit`, or else the closest that there is."""
    return 1 << max(int(limit).bit_length() - 1, 1)


@dataclass(frozen=True, slots=True)
class Grid:
    """The splines on the samples from `start` up to `stop`, with knots `spacing` apart."""

    start: int
    stop: int
    spacing: int

    @property
    def first_knot(self) -> int:
        """The number of the knot that the first coefficient is centered on."""
        return self.start // self.spacing - 1

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return (self.stop - 1) // self.spacing + 3 - self.first_knot

    def values(self, coefficients: np.ndarray, *, slope: bool = False) -> np.ndarray:
        """Evaluate a spline, or its derivative, on the samples."""
        by_cell = coefficients[_cell_indices(len(coefficients))] @ _shapes(self.spacing, slope)
        skipped = self.start % self.spacing
        return by_cell.ravel()[skipped : skipped + self.stop - self.start]

    def products(self, samples: np.ndarray) -> np.ndarray:
        """Return the inner product of the samples with each B-spline."""
        by_cell = self._by_cell(samples) @ _shapes(self.spacing, False).T
        return np.bincount(_cell_indices(self.size).ravel(), by_cell.ravel())

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return the B-splines' weighted products, with that of i and i + d at ``[i, d]``."""
        if self.spacing <= _SMALL:
            by_cell = self._by_cell(weights) @ _shape_pairs(self.spacing)
        else:  # a table of the pairs would be many times the size of the signal
            cells, shapes = self._by_cell(weights), _shapes(self.spacing, False)
            pairs = zip(_ROWS, _COLUMNS, strict=True)
            by_cell = np.column_stack(
                [cells @ (shapes[row] * shapes[column]) for row, column in pairs]
            )
        return np.bincount(_band_indices(self.size), by_cell.ravel(), 4 * self.size).reshape(-1, 4)

    def probe_times(self) -> np.ndarray:
        """Return the times whose values `from_probes` takes: the knots, and one more each side."""
        return (self.first_knot + np.arange(-1, self.size + 1)) * self.spacing

    def _by_cell(self, samples: np.ndarray) -> np.ndarray:
        padded, skipped = np.zeros((self.size - 3) * self.spacing), self.start % self.spacing
        padded[skipped : skipped + len(samples)] = samples
        return padded.reshape(-1, self.spacing)


def from_probes(values: np.ndarray) -> np.ndarray:
    """Return the coefficients of a spline near these values, and through them if they are cubic."""
    return (8 * values[1:-1] - values[:-2] - values[2:]) / 6


def at_positions(coefficients: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Evaluate at `positions` in knots, counted from the one of the first coefficient."""
    cells = positions.astype(int)
    shapes = (positions - cells)[:, None] ** np.arange(4) @ _CUBICS.T
    return np.vecdot(coefficients[cells[:, None] + np.arange(-1, 3)], shapes)


def times_gram(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Multiply each of the `rows` by the symmetric matrix of `Grid.gram`."""
    product = rows * gram[:, 0]
    for lag in 1, 2, 3:
        product[..., lag:] += rows[..., :-lag] * gram[:-lag, lag]
        product[..., :-lag] += rows[..., lag:] * gram[:-lag, lag]
    return product


@cached_if_small
def _shapes(spacing: int, slope: bool) -> np.ndarray:
    """Return the four B-splines across one cell, or their derivatives, ``(4, spacing)``."""
    places = np.arange(spacing) / spacing
    powers = np.ones((4, spacing))
    for power in 1, 2, 3:
        np.multiply(powers[power - 1], places, out=powers[power])
    return (_CUBICS[:, 1:] * [1, 2, 3]) @ powers[:3] / spacing if slope else _CUBICS @ powers


@cached_if_small
def _shape_pairs(spacing: int) -> np.ndarray:
    shapes = _shapes(spacing, False)
    return (shapes[_ROWS] * shapes[_COLUMNS]).T


@cached_if_small
def _cell_indices(size: int) -> np.ndarray:
    return np.arange(size - 3)[:, None] + np.arange(4)


@cached_if_small
def _band_indices(size: int) -> np.ndarray:
    return (4 * (np.arange(size - 3)[:, None] + _COLUMNS) + _ROWS - _COLUMNS).ravel()
