"""Telling missing points that stay in place, such as land, from faults in the data."""

import numpy as np

from nn.data.columns import Column
from nn.data.rows import FILL_ADVICE


def check_frames(column: Column, samples: np.ndarray, frames: np.ndarray) -> None:
    """Refuse missing points that come, go or move within a trajectory."""
    rows, firsts = column.rows_of(samples, frames), column.rows_of(samples)
    differs = (column.rows.gaps[rows] != column.rows.gaps[firsts]).any(axis=1)
    if differs.any():
        place = differs.argmax()
        raise _stray(column, rows[place], firsts[place], "in every frame")


def check_samples(column: Column) -> None:
    """Refuse missing points that set a few samples apart; many may each have their obstacle."""
    rows = column.rows_of(np.arange(len(column.firsts)))
    gaps = column.rows.gaps[rows]
    _, examples, counts = np.unique(gaps, axis=0, return_index=True, return_counts=True)
    usual = examples[counts.argmax()]
    is_unusual = (gaps != gaps[usual]).any(axis=1)
    is_rule = counts.max() > 1 or not gaps.any(axis=1).all()
    if is_rule and 0 < is_unusual.sum() <= min(max(2, len(rows) / 10), len(rows) / 2):
        raise _stray(column, rows[is_unusual.argmax()], rows[usual], "in many samples")


def _stray(column: Column, row: int, other: int, rule: str) -> ValueError:
    ours, theirs = column.rows.take(np.array([row, other])).isnan().numpy()
    if not (ours & ~theirs).any():
        row, ours, theirs = other, theirs, ours
    advice = f" Only points that are missing {rule} are taken as a mask.{FILL_ADVICE}"
    return column.rows.refusal(row, ours & ~theirs, advice)
