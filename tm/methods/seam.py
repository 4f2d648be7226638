"""The jump at the seam, where the last sample of a signal meets the first."""

import numpy as np

from hardy.arrays import Array
from tm.backends import TINY, namespace

_REACH = 4  # the steps on each side of the seam that it is compared with
_STANDS_OUT = 2.5  # how many times more unusual than any of them its own step must be
_N_BLOCKS = 32  # in the whole signal, for a coarse look at the seam

MIN_SAMPLES = 2 * _REACH + 2
"""Shorter signals have no jump."""


def end_jumps(signals: Array, rounding: Array, *, alike: bool = False) -> Array:
    """Measure the step from the last sample to the first, where it stands out from those near it.

    The ends of a periodic signal give exactly zero, even if a sharp peak lies between them. With
    `alike`, all the channels of a group get a jump if one does, by one linear formula.
    """
    xp = namespace(signals)
    width = max(signals.shape[-1] // _N_BLOCKS, 1)
    reach = (_REACH + 1) * width
    seam = xp.concat([signals[..., -reach:], signals[..., :reach]], axis=-1)
    matrix = xp.asarray(_MEASURES, dtype=signals.dtype, device=signals.device)
    measures = seam[..., reach - _REACH - 1 : reach + _REACH + 1] @ matrix
    plain, usual = measures[..., 1:2], xp.max(abs(measures[..., 2:]), axis=-1, keepdims=True)
    nothing, stands_out = xp.zeros_like(plain), abs(plain) > _STANDS_OUT * usual + rounding
    if alike:
        return xp.where(xp.any(stands_out, axis=1, keepdims=True), plain, nothing)

    # The correction for curvature magnifies noise, so it may not exceed what the steps show.
    correction = measures[..., :1]
    fine = plain + correction * (usual / (xp.maximum(abs(correction), usual) + TINY))
    # Noise or a fast tone can hide a jump from single samples, but not from the means of blocks.
    blocks = xp.reshape(seam, (*seam.shape[:-1], MIN_SAMPLES, width))
    measures = (xp.sum(blocks, axis=-1) / width) @ matrix
    coarse, usual = measures[..., 1:2], xp.max(abs(measures[..., 2:]), axis=-1, keepdims=True)
    # A sharp peak on the seam passes for a jump there too, but the seam's own step then denies it.
    steps = xp.sum(abs(seam[..., 1:] - seam[..., :-1]), axis=-1, keepdims=True) / (2 * reach)
    is_hidden = (abs(coarse) > _STANDS_OUT * usual + rounding) & (abs(coarse - plain) < 3.5 * steps)
    return xp.where(stands_out, fine, xp.where(is_hidden, coarse, nothing))


def _measures() -> np.ndarray:
    """Return the matrix that measures the samples around the seam.

    From the second column on, it gives the fall across the seam and then that of each other step,
    less the mean of those others. The first corrects the second for a signal that curves.
    """
    falls = -np.diff(np.eye(MIN_SAMPLES), axis=1)
    others = np.delete(falls, _REACH, axis=1)
    deviations = np.column_stack([falls[:, _REACH], others]) - others.mean(axis=1, keepdims=True)
    # The highest difference of the steps is blind to a smooth signal, and sees the jump alone.
    blind = np.diff(np.eye(2 * _REACH + 1), 2 * _REACH, axis=1)[:, 0]
    return np.column_stack([falls @ blind / blind[_REACH] - deviations[:, 0], deviations])


_MEASURES = _measures()
