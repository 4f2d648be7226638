"""Describing noise that is not white by an autoregression, and filtering it out."""

import math
from typing import NamedTuple

import numpy as np

_MAX_ORDER = 16
_SAMPLES_PER_TAP = 20
_BROAD = 0.4  # about the least damping ratio of a hump in the noise


class Color(NamedTuple):
    """A filter that makes one channel's noise white."""

    taps: np.ndarray  # white[n] = Σ taps[j] x[n + j], and the last tap is one
    gain: float  # twice the nats that it saves, after paying for its taps


def color_of(residual: np.ndarray, *, may_resonate: bool = False) -> Color:
    """Fit autoregressions of rising order by Burg's method, and return the briefest."""
    n_values = len(residual) * (2 if residual.dtype.kind == "c" else 1)
    price = (n_values / len(residual)) * math.log(n_values)
    forward = backward = residual
    taps, gain = np.ones(1, residual.dtype), -price  # a filter must earn more than its first tap
    best = Color(taps, 0.0)
    for _ in range(min(_MAX_ORDER, len(residual) // _SAMPLES_PER_TAP)):
        forward, backward = forward[1:], backward[:-1]
        energy = np.vdot(forward, forward).real + np.vdot(backward, backward).real
        reflection = -2 * np.vdot(backward, forward) / (energy + 1e-300)
        forward, backward = forward + reflection * backward, backward + reflection.conj() * forward
        taps = np.append(0, taps) + reflection * np.append(taps[::-1].conj(), 0)
        gain -= n_values * math.log(max(1 - abs(reflection) ** 2, 1e-16)) + price
        if gain > best.gain and (may_resonate or not _resonates(taps)):
            best = Color(taps, gain)
    return best


def _resonates(taps: np.ndarray) -> bool:
    """Tell whether the noise would have a sharp peak, which is for the modes to describe."""
    roots = np.roots(taps[::-1])
    angles = abs(np.arctan2(roots.imag, abs(roots.real)))  # from zero or the Nyquist frequency
    return bool(np.any(1 - abs(roots) < _BROAD * np.minimum(angles, 0.6)))


def followed_by(taps: np.ndarray, colors: list[Color]) -> np.ndarray:
    """Chain each channel's row of `taps` with another filter, as rows of one length."""
    length = max(len(color.taps) for color in colors)
    padded = [np.pad(color.taps, (length - len(color.taps), 0)) for color in colors]
    return np.stack([np.convolve(*pair) for pair in zip(taps, padded, strict=True)])


def filtered(channels: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Filter each channel by its row of `taps`. A damped mode keeps its pole."""
    length = channels.shape[1] - taps.shape[1] + 1
    total = taps[:, :1] * channels[:, :length]
    for lag in range(1, taps.shape[1]):
        total += taps[:, [lag]] * channels[:, lag : lag + length]
    return total
