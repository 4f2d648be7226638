"""Inner-outer factorization of a Hardy function given by its boundary samples."""

import math
from typing import Any, NamedTuple

from array_api_compat import array_namespace, device

from hardy.arguments import whole_number
from hardy.arrays import (
    Array,
    Axis,
    clip,
    fft_module,
    peak_scale,
    signal_and_axis,
)
from hardy.demodulation import as_analytic
from hardy.transforms import hilbert_transform

MAX_OVERSAMPLING = 2**16


class InnerOuter(NamedTuple):
    """The two factors of a Hardy function, sampled on the function's own grid."""

    inner: Array
    outer: Array


def inner_outer(x: Any, axis: Axis | None = None, *, oversampling: int = 8) -> InnerOuter:
    r"""Split an analytic signal into an all-pass and a minimum-phase factor.

    The outer factor :math:`O = \exp(\log|f| + iH\log|f|)` has the modulus of :math:`f`, no
    zero in the disk, and :math:`O(0) > 0`. The inner factor :math:`f / O` has modulus one
    on the circle and holds the zeros; its phase turns once for each of them.

    Parameters
    ----------
    x : array
        Samples over one period. A real signal stands for its analytic signal. For a complex
        signal with negative frequencies the product of the factors is still `x`, but the
        first factor is only unimodular, not inner.
    axis : int, optional
        The axis of time; the last by default. Other axes are a batch.
    oversampling : int
        :math:`\log|f|` is not band-limited, so it is taken on a grid this many times finer.
        With `n` samples and a zero at distance `d` from the circle, the error is of the
        order of ``exp(-d * n * oversampling / 2)``.

    Returns
    -------
    InnerOuter
        Complex arrays ``inner`` and ``outer`` of the shape of `x`.

    Examples
    --------
    >>> z = np.exp(2j * np.pi * np.arange(64) / 64)
    >>> inner, outer = inner_outer(z**3 * (2 + z))
    >>> np.allclose(inner, z**3), np.allclose(outer, 2 + z)
    (True, True)
    """
    oversampling = whole_number("oversampling", oversampling, 1, MAX_OVERSAMPLING)
    x, axis = signal_and_axis(x, axis)
    xp = array_namespace(x)
    signal = xp.moveaxis(as_analytic(x, axis), axis, -1)

    fine = _upsample(signal / peak_scale(signal, (-1,)), oversampling)
    modulus = xp.abs(fine)
    rounding = 4 * xp.finfo(modulus.dtype).eps
    # Where a zero falls on a sample, the trapezoidal rule integrates the logarithm exactly
    # if the modulus there is replaced by its neighbor's over 2 pi.
    neighbor = xp.minimum(xp.roll(modulus, 1, axis=-1), xp.roll(modulus, -1, axis=-1))
    floored = clip(xp.maximum(modulus, neighbor / (2 * math.pi)), min=rounding)

    phase = xp.atan2(xp.imag(fine), xp.real(fine)) - hilbert_transform(xp.log(floored), axis=-1)
    # A zero has no phase of its own, and takes that of the sample before it.
    phase = xp.where(modulus > rounding, phase, xp.roll(phase, 1, axis=-1))
    inner = xp.exp(1j * xp.astype(phase[..., ::oversampling], signal.dtype))
    outer = signal * xp.conj(inner)
    return InnerOuter(xp.moveaxis(inner, -1, axis), xp.moveaxis(outer, -1, axis))


def _upsample(signal: Array, factor: int) -> Array:
    """Interpolate along the last axis, counting the Nyquist frequency as positive."""
    if factor == 1:
        return signal
    xp, fft = array_namespace(signal), fft_module(signal)
    n_samples = signal.shape[-1]
    n_positive = n_samples // 2 + 1
    spectrum = fft.fft(signal, norm="forward")
    gap = (*signal.shape[:-1], (factor - 1) * n_samples)
    zeros = xp.zeros(gap, dtype=spectrum.dtype, device=device(spectrum))
    padded = xp.concat([spectrum[..., :n_positive], zeros, spectrum[..., n_positive:]], axis=-1)
    return fft.ifft(padded, norm="forward")
