"""Separating signals into oscillations whose frequency and amplitude drift."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hardy.arguments import Progress, resolve_rate, whole_number
from hardy.arrays import Axis, to_numpy
from tm import arguments, limits
from tm.backends import in_double_precision
from tm.methods.progress import with_fixed_total, within
from tm.separation.peaks import MIN_WINDOW, all_windows
from tm.separation.result import Separated, Separation
from tm.separation.segments import describe
from tm.separation.voices import as_voices


def separate(
    x: Any,
    n_components: int | None = None,
    *,
    sampling_rate: float | None = None,
    window: int | None = None,
    axis: Axis | None = None,
    progress: Progress | None = None,
) -> Separation:
    """Split signals into oscillations, each with an amplitude and a frequency that may drift.

    The oscillations may cross, begin and end. Noise, white or not, is left out of them.

    Parameters
    ----------
    x : real or complex array, or a pandas or xarray object
        Axes other than `axis` are a batch, whose signals are separated one by one.
    n_components : int, optional
        How many of the strongest to keep; those that are not there are zero. By default, all
        that stand out from the noise, up to 64.
    window : int, optional
        The length of the spectrogram in which oscillations are first looked for, rounded to a
        power of two. By default every length is tried, and each oscillation gets its own.
    sampling_rate, axis, progress
        As for `decompose`.

    Examples
    --------
    >>> t = np.arange(1000) / 1000
    >>> x = np.cos(2 * np.pi * 150 * t) + np.cos(2 * np.pi * (50 * t + 150 * t**2))  # they cross
    >>> separate(x, sampling_rate=1000).instantaneous_frequency()[:, [0, 500]].round()
    array([[150., 150.],
           [ 50., 200.]])
    """
    samples, index = arguments.checked_along_one_axis(x, axis)
    sampling_rate = resolve_rate(sampling_rate, x, index)
    n_samples = samples.shape[index]
    if n_samples < 2 * MIN_WINDOW:
        raise ValueError(f"Separating needs at least {2 * MIN_WINDOW} samples; got {n_samples}.")
    if n_components is not None:
        n_components = whole_number("n_components", n_components, 1, limits.MAX_COMPONENTS)
    windows = all_windows(n_samples)
    if window is not None:
        window = whole_number("window", window, MIN_WINDOW, n_samples)
        windows = [min(windows, key=lambda each: abs(math.log(each / window)))]

    rows = np.moveaxis(to_numpy(samples), index, -1).reshape(-1, n_samples)
    report = with_fixed_total(progress)
    signals = [
        _separate_one(row, n_components, windows, within(report, number, number + 1, len(rows)))
        for number, row in enumerate(rows)
    ]
    report(1, 1)
    return Separation(
        signals,
        shape=tuple(samples.shape),
        axis=index,
        n_components=n_components or max(len(each.voices) for each in signals),
        sampling_rate=sampling_rate,
        single_precision=arguments.is_single_precision(samples),
    )


def _separate_one(
    samples: np.ndarray, n_components: int | None, windows: Sequence[int], progress: Progress
) -> Separated:
    x = in_double_precision(samples)
    origin = x[0]
    x -= origin  # exact where the offset is large, which dividing first is not
    scale = abs(x).max() or 1.0
    x /= scale
    mean = x.mean()
    x -= mean
    rounding = float(np.finfo(samples.dtype).eps) * min(1 + abs(origin) / scale, 1e30)
    mixture = describe(x, windows, max(rounding, 1e-12) ** 2, progress)

    most = n_components or limits.MAX_UNASKED_COMPONENTS
    voices = as_voices(mixture.parts, most, is_count_given=n_components is not None)
    kept = {id(piece.phase) for voice in voices for piece in voice}
    left = mixture.with_parts([part for part in mixture.parts if id(part.phase) not in kept], [])
    return Separated(
        voices,
        mixture.trend,
        offset=origin + scale * mean,
        scale=scale,
        centered_error=math.sqrt(left.energy_left() / (np.vdot(x, x).real + 1e-300)),
        noise_level=scale * math.sqrt(left.energy_left() / len(x)),
    )
