"""Finding the resonances of a signal."""

from dataclasses import replace
from typing import Any

import numpy as np

from hardy.arguments import Progress, resolve_rate
from hardy.arrays import Axis, batch_shape, to_numpy
from tm import arguments, limits
from tm.backends import in_double_precision
from tm.methods.options import Options
from tm.methods.progress import with_fixed_total, within
from tm.modal.onset import is_briefer, likely_onset
from tm.modal.selection import select
from tm.modal.table import Resonances, Trend
from tm.modal.uncertainty import Estimates, estimates

_REACH = 4.0  # close modes of opposite phase are real, and their errors tell how well known
_UNDETERMINED = 0.2  # a relative error of an amplitude
_MIN_SAMPLES = 8
_BRIEF_MODES = 8  # that may have died away before the first crest


def resonances(
    x: Any,
    n_modes: int | None = None,
    *,
    sampling_rate: float | None = None,
    axis: Axis | None = None,
    allow_gaps: bool = False,
    progress: Progress | None = None,
) -> Resonances:
    """Find the decaying, steady or growing sinusoids in a signal, with standard errors.

    The estimates are those of maximum likelihood in Gaussian noise, whose level and color are
    learned for each channel. An offset and a linear drift do not disturb them.

    Parameters
    ----------
    x : real or complex array, or a pandas or xarray object
        A free response, which may follow a quiet stretch. Axes other than `axis` are channels,
        which share their frequencies and damping and may differ in their units.
    n_modes : int, optional
        By default, as many as stand out from the noise, up to 64.
    sampling_rate, axis, allow_gaps, progress
        As for `decompose`.

    Examples
    --------
    >>> t = np.arange(1000) / 500
    >>> x = np.exp(-2 * t) * np.cos(2 * np.pi * 12 * t)
    >>> table = resonances(x + np.random.default_rng(0).normal(0, 0.01, 1000), sampling_rate=500)
    >>> table.frequency.round(1), table.damping_ratio.round(3)
    (array([12.]), array([0.027]))
    """
    samples, index = arguments.checked_along_one_axis(x, axis, allow_gaps=allow_gaps)
    rate = resolve_rate(sampling_rate, x, index)
    shape, n_samples = tuple(samples.shape), samples.shape[index]
    (options,) = arguments.checked_options(
        samples, [n_samples], n_modes, method="damped", allow_gaps=allow_gaps
    )
    rows = np.moveaxis(to_numpy(samples), index, -1).reshape(-1, n_samples)
    channels = in_double_precision(np.ascontiguousarray(rows))
    least = n_modes or 1
    if _room_for_modes(channels) < least:
        raise ValueError(
            f"{_count_known(channels)} samples are too few: at least {_MIN_SAMPLES} are needed, "
            "and each resonance takes four real numbers."
        )

    def table_from(start: int, most: int, report: Progress) -> Resonances:
        ringing = channels[:, start:]
        count = n_modes or min(most, options.n_modes, _room_for_modes(ringing))
        found = _estimate(ringing, replace(options, n_modes=count, reach=_REACH), report)
        table = _as_table(found, ringing, shape, index, rate, keeps_all=n_modes is not None)
        return replace(table, start=start)

    report, most = with_fixed_total(progress), limits.MAX_UNASKED_RESONANCES
    onset = likely_onset(channels)
    if onset and _room_for_modes(channels[:, onset:]) >= least:
        late = table_from(onset, most, within(report, 0, 1, 2))
        whole = table_from(0, min(len(late) + _BRIEF_MODES, most), within(report, 1, 2, 2))
        table = late if is_briefer(late, whole, channels) else whole
    else:
        table = table_from(0, most, report)
    report(1, 1)
    return table


def _count_known(channels: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(channels).any(axis=0)))


def _room_for_modes(channels: np.ndarray) -> int:
    """Return the most resonances that the samples can determine."""
    n_known = _count_known(channels)
    if n_known < _MIN_SAMPLES:
        return 0
    return (n_known * (2 if np.iscomplexobj(channels) else 1) - 4) // 4


def _estimate(channels: np.ndarray, options: Options, progress: Progress) -> Estimates:
    fit = select(channels, options, progress)
    if fit.poles.size:
        return estimates(fit)
    nothing = np.zeros((len(channels), 0), complex)
    return Estimates(nothing[0], nothing[:0], nothing, nothing)


def _as_table(
    found: Estimates,
    channels: np.ndarray,
    shape: tuple[int, ...],
    axis: int,
    rate: float,
    *,
    keeps_all: bool,
) -> Resonances:
    """Sort the estimates, give them physical units, and fit the line to what they leave."""
    # A mode with less than a cycle, whose size cannot be told from the line's, is only a drift.
    is_drift = abs(found.exponents.imag) * channels.shape[1] < 2 * np.pi
    # One that could have any frequency only mends what the others leave.
    is_drift |= np.linalg.norm(found.exponent_maps, axis=1) > 1
    is_drift &= (found.log_amplitude_errors.real > _UNDETERMINED).all(axis=0)
    if keeps_all:
        is_drift[:] = False
    order = np.flatnonzero(~is_drift)[np.argsort(found.exponents.imag[~is_drift])]
    exponents, maps = found.exponents[order] * rate, found.exponent_maps[order] * rate
    amplitudes, log_errors = found.amplitudes[:, order], found.log_amplitude_errors[:, order]
    size = np.maximum(abs(exponents), 1e-100 * rate)
    # The damping ratio is minus the cosine of the exponent's angle.
    angle_errors = np.linalg.norm((maps * (exponents.conj() / size / size)[:, None]).imag, axis=1)

    times = np.arange(channels.shape[1]) / rate
    left = channels.copy()
    for exponent, column in zip(found.exponents * rate, found.amplitudes.T, strict=True):
        part = column[:, None] * np.exp(exponent * times)
        left -= part if np.iscomplexobj(left) else part.real
    is_known = ~np.isnan(left).any(axis=0)
    left, times, channels = left[:, is_known], times[is_known], channels[:, is_known]
    means, from_middle = left.mean(axis=1), times - times.mean()
    slope = (left - means[:, None]) @ from_middle / (from_middle @ from_middle)
    peak = np.maximum(abs(channels).max(axis=1, keepdims=True), 1e-300)  # keeps squares in range
    spread = np.std((left - slope[:, None] * from_middle) / peak, axis=1)
    n_values = left.shape[1] * (2 if np.iscomplexobj(left) else 1)
    n_spare = max(n_values - 2 - len(order) * (2 + 2 / len(left)), 1)

    def by_channel(values: np.ndarray) -> np.ndarray:
        return values.reshape((*batch_shape(shape, [axis]), *values.shape[1:]))

    return Resonances(
        frequency=exponents.imag / (2 * np.pi),
        frequency_error=np.linalg.norm(maps.imag, axis=1) / (2 * np.pi),
        decay_rate=-exponents.real,
        decay_rate_error=np.linalg.norm(maps.real, axis=1),
        damping_ratio=-exponents.real / size,
        damping_ratio_error=abs(exponents.imag) / size * angle_errors,
        amplitude=by_channel(abs(amplitudes)),
        amplitude_error=by_channel(abs(amplitudes) * log_errors.real),
        phase=by_channel(np.angle(amplitudes)),
        phase_error=by_channel(np.minimum(log_errors.imag, np.pi)),
        noise_level=by_channel(spread * peak[:, 0] * np.sqrt(n_values / n_spare))[()],
        centered_error=by_channel(spread / np.maximum(np.std(channels / peak, axis=1), 1e-15))[()],
        shape=shape,
        axis=axis,
        sampling_rate=rate,
        _trend=Trend(
            offset=(means - slope * times.mean())[:, None],
            slope=slope[:, None],
            exponents=found.exponents[is_drift] * rate,
            amplitudes=found.amplitudes[:, is_drift],
        ),
    )
