"""A tap too faint to show in single samples, such as a hammer's bounce.

A fit spends several weak modes on it. Its strong modes alone do as well, if their amplitudes may
change at that time.
"""

from itertools import pairwise

import numpy as np

from tm.modal.continuity import exponents_of, line_and_modes
from tm.modal.noise import color_of, filtered, followed_by
from tm.modal.onset import PRICE, fitted_rows
from tm.modal.record import side_by_side
from tm.modal.table import Resonances

_CHANCE = 8  # twice the nats that an amplitude and a phase must gain; noise gives them 2
_N_CUTS = 64  # that are evenly spaced, and as many that crowd toward the start
_FIRST_CUT = 16
_SHARE = 0.5  # of the gain from the weak modes that the tap must give, as they bias the others
_RIDGE = 1e-10


def faint_tap(table: Resonances, channels: np.ndarray, n_false: int) -> range | None:
    """Return the samples, if any, at which the table's stretches of `channels` are tapped again.

    They count from the start of each stretch. The tap must stand in for `n_false` modes or more.
    """
    if len(table) <= n_false or len(table.stretches[0]) < 8 * _FIRST_CUT:
        return None
    rows = _whitened_stretches(table, channels)
    n_rows, n_samples = rows.shape
    spacings = np.linspace(0, n_samples, _N_CUTS), np.geomspace(_FIRST_CUT, n_samples, _N_CUTS)
    edges = np.unique(np.round(spacings).astype(int))
    edges = edges[(edges == 0) | (edges >= _FIRST_CUT)]
    clarity = table.amplitude / np.maximum(table.amplitude_error, 1e-300)
    order = np.argsort(-clarity.reshape(-1, len(table)).max(axis=0))
    exponents = exponents_of(table)[order]

    blocks = [_products(exponents, rows, range(*pair)) for pair in pairwise(edges)]
    before = [np.cumsum(each, axis=0) for each in zip(*blocks, strict=True)]
    after = [np.cumsum(each[::-1], axis=0)[::-1] for each in zip(*blocks, strict=True)]
    left_before, left_after = _energies_left(*before), _energies_left(*after)

    # Twice the nats of the residual with the 0, 1, 2, ... strongest modes, uncut and for each cut.
    per_mode = 1 if np.iscomplexobj(rows) else 2
    uncut = n_samples * np.log(left_after[0, 1::per_mode]).sum(axis=-1)
    cut = n_samples * np.log(left_before[:-1] + left_after[1:])[:, 1::per_mode].sum(axis=-1)
    counts = np.arange(1, len(table) + 1 - n_false)
    gains, weak_gains = uncut[counts] - cut[:, counts].min(axis=0), uncut[counts] - uncut[-1]
    by_chance = PRICE + _CHANCE * n_rows * (1 + counts)
    is_enough = gains > np.maximum(_SHARE * weak_gains, by_chance)
    if not is_enough.any():
        return None
    best = int(cut[:, counts[is_enough.argmax()] :].sum(axis=1).argmin()) + 1
    delay = len(table.stretches[0]) - n_samples  # of the filter
    return range(edges[best - 1], edges[best + 1] + delay)


def _whitened_stretches(table: Resonances, channels: np.ndarray) -> np.ndarray:
    """Return those that vary, filtered so that what the table leaves of them is white."""
    rows = side_by_side(channels, table.stretches)
    left = rows - side_by_side(fitted_rows(table), table.stretches)
    rows -= np.nanmean(rows, axis=1, keepdims=True)
    peaks = np.nanmax(abs(rows), axis=1)
    rows, left = (each[peaks > 0] / peaks[peaks > 0, None] for each in (rows, left))
    colors = [color_of(np.nan_to_num(row)) for row in left]
    return filtered(rows, followed_by(np.ones((len(rows), 1)), colors))


def _products(
    exponents: np.ndarray, rows: np.ndarray, block: range
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the normal equations of a block for a line and the modes, and each row's energy."""
    times = block.start + np.flatnonzero(~np.isnan(rows[:, block.start : block.stop]).any(axis=0))
    columns = line_and_modes(exponents, rows, times)
    samples = rows[:, times].T
    dual = columns.conj().T
    return dual @ columns, dual @ samples, np.sum(abs(samples) ** 2, axis=0)


def _energies_left(gram: np.ndarray, products: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Return ``(n_systems, n_columns, n_rows)``: what the first 1, 2, ... columns leave."""
    ridge = _RIDGE * (abs(gram).max() + 1) * np.eye(gram.shape[-1])
    along = np.linalg.solve(np.linalg.cholesky(gram + ridge), products)
    left = energies[:, None] - np.cumsum(abs(along) ** 2, axis=1)
    return np.maximum(left, _RIDGE * energies.max(axis=0))
