"""Describe a decomposition in plain Python values, which JSON can hold."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

import hardy
from hardy.arrays import as_float_array, is_complex, peak_scale, to_numpy
from safdno.signals.signal import Signal, TimeUnit
from tm import Decomposition, ProductDecomposition, Recording

Result = Decomposition | ProductDecomposition | Recording


class ChannelSummary(TypedDict):
    """One channel. An image has `n_modes` and `method` for each axis.

    In windows, there are only `n_windows` and a count of each `stop_reason`.
    """

    name: str
    centered_error: float  # against the channel less its mean
    relative_error: float  # against the whole channel
    noise_level: NotRequired[float]
    stop_reason: NotRequired[str | dict[str, int]]
    n_modes: NotRequired[int | list[int]]
    n_windows: NotRequired[int]
    method: NotRequired[str | list[str]]
    errors: NotRequired[list[float]]
    poles: NotRequired[list[list[float]]]  # the real and imaginary part of each
    # What a line and as many of the largest Fourier terms leave, by the same two measures.
    centered_fourier_error: NotRequired[float]
    fourier_error: NotRequired[float]


class Summary(TypedDict):
    """What ``safdno decompose --json`` prints. The errors are over all the channels."""

    file: str
    n_missing: int
    centered_error: float
    relative_error: float
    n_modes: int | tuple[int, ...]
    n_stored: int
    shape: tuple[int, ...]
    sampling_rate: float | None
    time_unit: TimeUnit
    fourier_error: NotRequired[float]
    channels: list[ChannelSummary]
    notes: list[str]


def summarize(signal: Signal, result: Result, n_missing: int = 0) -> Summary:
    """Describe the decomposition `result` of `signal`, in which `n_missing` values were missing."""
    errors, shares = np.asarray(result.relative_error, float), _energy_shares(signal)
    centered = np.asarray(result.centered_error, float)
    channels = [
        ChannelSummary(name=name, centered_error=float(own), relative_error=float(error))
        for name, own, error in zip(signal.names, centered, errors, strict=True)
    ]
    _add_details(channels, result)
    summary = Summary(
        file=signal.file,
        n_missing=n_missing,
        centered_error=math.sqrt(_energy_shares(signal, centered=True) @ centered**2),
        relative_error=math.sqrt(shares @ errors**2),
        n_modes=result.n_modes,
        n_stored=result.n_stored,
        shape=signal.samples.shape[1:],
        sampling_rate=signal.sampling_rate,
        time_unit=signal.time.unit,
        channels=channels,
        notes=list(signal.notes),
    )
    if not isinstance(result, Recording):
        n_terms = max(1, count_terms(result, result.errors.shape[-1]))
        axes = range(1, signal.samples.ndim)
        about_mean, varying = fourier_about_the_mean(signal.samples, n_terms, axes)
        fourier = about_mean[:, -1] * varying
        summary["fourier_error"] = math.sqrt(shares @ fourier**2)
        for channel, own, error in zip(channels, about_mean[:, -1], fourier, strict=True):
            channel["centered_fourier_error"] = float(own)
            channel["fourier_error"] = float(error)
    return summary


def fourier_about_the_mean(
    x: np.ndarray, n_terms: int, axes: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return `hardy.fourier_errors` of `x` less its mean, and the share of its norm in that.

    The terms get a free trend, as the modes do.
    """
    x, axes = as_float_array(x), tuple(axes)
    x = x / peak_scale(x, axes)
    centered = x - x.mean(axis=axes, keepdims=True)
    whole, varying = (np.sqrt(np.sum(abs(each) ** 2, axis=axes)) for each in (x, centered))
    errors = hardy.fourier_errors(centered, n_terms, axes, trend=True)
    return errors, varying / np.where(whole, whole, 1)


def count_terms(result: Decomposition | ProductDecomposition, n_modes: int) -> int:
    """Count the complex coefficients that go with the first `n_modes` modes of each axis."""
    if isinstance(result, Decomposition):
        negative = result.negative_coefficients
        return 2 * n_modes if negative is not None and to_numpy(negative).any() else n_modes
    n_branches = 2 ** len(result.axes)
    if not is_complex(result.weights):  # half of them are the conjugates of the others
        n_branches //= 2
    return n_branches * math.prod(min(n_modes, count) for count in result.n_modes)


def _add_details(channels: list[ChannelSummary], result: Result) -> None:
    if isinstance(result, Recording):
        for index, channel in enumerate(channels):
            reasons = result.stop_reasons[result.windows["channel"] == index].tolist()
            channel["n_windows"] = len(reasons)
            channel["stop_reason"] = dict(Counter(reasons))
        return
    reasons = np.asarray(result.stop_reason)
    groups = [() if result.shared_poles else index for index in range(len(channels))]
    if isinstance(result, ProductDecomposition):
        for channel, group in zip(channels, groups, strict=True):
            channel["n_modes"] = result.counts[0 if result.shared_poles else group].tolist()
            channel["method"] = [np.asarray(method)[group].item() for method in result.method]
            channel["stop_reason"] = reasons[group].item()
        return
    counts, methods, poles = np.asarray(result.mode_counts), np.asarray(result.method), result.poles
    details = zip(channels, groups, result.errors, result.noise_level, strict=True)
    for channel, group, errors, noise_level in details:
        channel["noise_level"] = float(noise_level)
        count = counts[group].item()
        channel["n_modes"] = count
        channel["method"] = methods[group].item()
        channel["stop_reason"] = reasons[group].item()
        channel["errors"] = errors[:count].tolist()
        channel["poles"] = [[pole.real, pole.imag] for pole in poles[group][:count].tolist()]


def _energy_shares(signal: Signal, *, centered: bool = False) -> np.ndarray:
    """Return each channel's part of the total energy, copying only a piece at a time."""
    norms = []
    for channel in signal.samples:
        pieces = np.array_split(channel, 1 + channel.size // 2**20)
        mean = 0
        if centered:
            n_known = sum(np.count_nonzero(~np.isnan(piece)) for piece in pieces)
            mean = sum(
                np.nansum(piece / n_known, dtype=np.result_type(piece, float)) for piece in pieces
            )
        norms.append(math.hypot(*(_norm(piece, mean) for piece in pieces)))
    return (np.array(norms) / (math.hypot(*norms) or 1)) ** 2


def _norm(values: np.ndarray, mean: complex) -> float:
    """Return the norm about `mean` of the known values, with no overflow in their squares."""
    sizes = np.abs(values.astype(np.result_type(values, float)) - mean)
    return np.hypot.reduce(np.nan_to_num(sizes, copy=False), axis=None)
