"""What a channel can hold that is no response: clipped crests, a hammer's force, and rounding."""

import numpy as np

_LEVELS = 8  # next to an extreme, whose counts of samples are compared with its own
_PILED = 3  # times as many; the crest of a coarsely rounded sinusoid has up to 2.4
_LOUD = 0.2  # of a channel's peak
_BRIEF = 0.25  # of the time for which a response is loud
_FINEST = 1e-6  # of a channel's range


def clipped(channel: np.ndarray) -> np.ndarray:
    """Tell which samples are piled up at the channel's greatest or least value."""
    if np.iscomplexobj(channel):
        return clipped(channel.real) | clipped(channel.imag)
    return _piled_at_top(channel) | _piled_at_top(-channel)


def _piled_at_top(channel: np.ndarray) -> np.ndarray:
    top, known = np.nanmax(channel), channel[~np.isnan(channel)]
    depths = np.round((top - known) / (_FINEST * np.ptp(known) + 1e-300))
    counts = np.unique(depths, return_counts=True)[1]
    # A signal may also rest at its extreme: at either end, or for most of the time.
    n_inside = np.count_nonzero(np.trim_zeros(top - known) == 0)
    if len(counts) > _LEVELS and _PILED * counts[1 : _LEVELS + 1].max() < n_inside < len(known) / 2:
        return channel == top
    return np.zeros(len(channel), bool)


def are_pulses(channels: np.ndarray) -> np.ndarray:
    """Tell which channels hold only brief pulses of one sign, while another one rings."""
    if np.iscomplexobj(channels):
        return np.zeros(len(channels), bool)
    sizes = channels - np.nanmedian(channels, axis=1, keepdims=True)
    sizes /= np.maximum(np.nanmax(abs(sizes), axis=1, keepdims=True), 1e-300)
    n_above, n_below = (sizes > _LOUD).sum(axis=1), (sizes < -_LOUD).sum(axis=1)
    n_loud, swings = n_above + n_below, (n_above > 0) & (n_below > 0)
    is_brief = (n_loud > 0) & (n_loud < _BRIEF * n_loud[swings].max(initial=0))
    return is_brief & ~swings & (abs(sizes[:, 0]) < 1)  # a plain decay begins at its peak


def resolution(channel: np.ndarray) -> float:
    """Return the size of an error that may be only the rounding of the samples."""
    levels = np.unique(channel.real[~np.isnan(channel)])
    if len(levels) < 2:
        return float(_FINEST * np.nanmax(abs(channel)) + 1e-300)
    return float(max(np.diff(levels).min() / 2, _FINEST * np.ptp(levels)))
