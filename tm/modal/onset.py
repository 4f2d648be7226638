"""A free response that begins after a quiet stretch, as a triggered recording's does.

No sum of damped sinusoids is silent and then rings, so a fit of the whole has dozens that cancel.
"""

import numpy as np

from tm.modal.table import Resonances

_LEAST_QUIET = 3  # samples
_QUIET, _LOUD = 0.2, 0.5  # of the peak
PRICE = 25  # twice the nats that a mode costs, roughly
_ROUNDING = 1e-6  # of a channel's deviation


def likely_onset(channels: np.ndarray) -> int:
    """Return the first crest after a quiet start of ``(n_channels, n_samples)``, or else zero."""
    is_known = ~np.isnan(channels).any(axis=0)
    times, known = np.flatnonzero(is_known), channels[:, is_known]
    changes = known - known[:, :_LEAST_QUIET].mean(axis=1, keepdims=True)
    changes /= np.maximum(abs(changes).max(axis=1, keepdims=True), 1e-300)
    sizes = abs(changes).mean(axis=0)
    first_loud = int((sizes > _LOUD * sizes.max()).argmax())
    n_quiet = int(np.count_nonzero(sizes[:first_loud] < _QUIET * sizes.max()))
    # A crest is flat for a while too, so a start away from the mean must stay flat for longer.
    is_at_rest = abs(changes.mean(axis=1)).max() < _QUIET / 2
    share = 0.5 if is_at_rest else 0.8
    if n_quiet < max(_LEAST_QUIET, share * first_loud) or first_loud > 0.9 * len(times):
        return 0
    return int(times[first_loud + (np.diff(sizes[first_loud:]) < 0).argmax()])


def is_briefer(late: Resonances, whole: Resonances, channels: np.ndarray) -> bool:
    """Tell whether a table describes the samples of its own stretches more briefly."""
    used = np.concatenate([np.arange(each.start, each.stop) for each in late.stretches])
    ringing = channels[:, used]
    peaks = np.maximum(np.nanmax(abs(ringing), axis=1, keepdims=True), 1e-300)
    floor = (_ROUNDING * np.nanstd(ringing / peaks, axis=1)) ** 2 + 1e-300
    n_times, is_response = ringing.shape[1], ~np.ravel(late.is_force)

    def length(table: Resonances) -> float:
        left = (ringing - fitted_rows(table)[:, used])[is_response] / peaks[is_response]
        energies = np.maximum(np.nanmean(abs(left) ** 2, axis=1), floor[is_response])
        return n_times * np.log(energies).sum() + PRICE * len(table) * len(table.stretches)

    # With fewer samples to agree with, the later fit has a small advantage even if it is wrong.
    return length(late) + PRICE < length(whole)


def fitted_rows(table: Resonances) -> np.ndarray:
    """Return the table's reconstruction as ``(n_channels, n_samples)``."""
    return np.moveaxis(table.reconstruct(), table.axis, -1).reshape(-1, table.shape[table.axis])
