"""Envelope, phase and instantaneous frequency of a signal."""

import math
from typing import Any

from array_api_compat import array_namespace

from hardy.arguments import resolve_rate
from hardy.arrays import (
    Array,
    Axis,
    check_finite,
    is_complex,
    signal_and_axis,
)
from hardy.transforms import analytic_signal


def as_analytic(x: Array, axis: int) -> Array:
    """Return the analytic signal of a real `x`, or a complex `x` as it is, after checking it."""
    if not is_complex(x):
        return analytic_signal(x, axis=axis)
    check_finite(x)
    return x


def envelope(x: Any, axis: Axis | None = None) -> Array:
    """Return the modulus of the analytic signal.

    Parameters
    ----------
    x : array
        A real signal, taken as one period, or a complex one, taken as already analytic.
        The mean is part of the signal: subtract it first if it is only an offset.
    axis : int, optional
        The axis of time; the last by default. Other axes are a batch.

    Returns
    -------
    real array
        Of the shape of `x`.

    Examples
    --------
    >>> t = 2 * np.pi * np.arange(256) / 256
    >>> np.allclose(envelope((2 + np.cos(t)) * np.cos(30 * t)), 2 + np.cos(t))
    True
    """
    x, axis = signal_and_axis(x, axis)
    return array_namespace(x).abs(as_analytic(x, axis))


def instantaneous_phase(x: Any, axis: Axis | None = None) -> Array:
    """Return the unwrapped phase of the analytic signal, in radians.

    Parameters
    ----------
    x, axis
        As for `envelope`.

    Returns
    -------
    real array
        Of the shape of `x`, starting between -pi and pi.
    """
    x, axis = signal_and_axis(x, axis)
    angle, turns = _angle_and_turns(x, axis)
    xp = array_namespace(angle)
    # Whole turns add up without rounding, which a running sum of the steps would not.
    total_turns = xp.cumulative_sum(turns, axis=-1, include_initial=True)
    return xp.moveaxis(angle + 2 * math.pi * total_turns, -1, axis)


def instantaneous_frequency(
    x: Any, axis: Axis | None = None, *, sampling_rate: float | None = None
) -> Array:
    """Return the rate at which the phase of the analytic signal turns.

    It is the central difference of the unwrapped phase (one-sided at the ends), so it is
    exact for a linear chirp and has no spikes where the angle wraps. It describes a signal
    with one oscillation at a time; decompose any other signal first.

    Parameters
    ----------
    x, axis
        As for `envelope`.
    sampling_rate : float, optional
        Samples per second. By default, what the labels of `x` state, or else one.

    Returns
    -------
    real array
        In Hz, of the shape of `x`.

    Examples
    --------
    >>> seconds = np.arange(720) / 360
    >>> hertz = instantaneous_frequency(np.cos(2 * np.pi * 50 * seconds), sampling_rate=360)
    >>> np.allclose(hertz, 50)
    True
    """
    samples, axis = signal_and_axis(x, axis)
    sampling_rate = resolve_rate(sampling_rate, x, axis)
    angle, turns = _angle_and_turns(samples, axis)
    if angle.shape[-1] < 2:
        raise ValueError(f"A frequency needs at least 2 samples along `{axis=}`; `x` has 1.")
    xp = array_namespace(angle)
    steps = (angle[..., 1:] - angle[..., :-1]) / (2 * math.pi) + turns
    before = xp.concat([steps[..., :1], steps], axis=-1)
    after = xp.concat([steps, steps[..., -1:]], axis=-1)
    return xp.moveaxis((before + after) * (sampling_rate / 2), -1, axis)


def _angle_and_turns(x: Array, axis: int) -> tuple[Array, Array]:
    """Return the wrapped phase, time last, and the whole turns that each step is short of."""
    xp = array_namespace(x)
    signal = xp.moveaxis(as_analytic(x, axis), axis, -1)
    angle = xp.atan2(xp.imag(signal), xp.real(signal))
    # A real signal's frequencies lie between 0 and half a turn a sample. Unwrapping around
    # the middle of that range keeps a tone near the Nyquist frequency from changing sign.
    middle = 0.0 if is_complex(x) else 0.25
    return angle, xp.round(middle - (angle[..., 1:] - angle[..., :-1]) / (2 * math.pi))
