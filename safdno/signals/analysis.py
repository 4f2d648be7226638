"""Decompose a `Signal`: fill its gaps, choose one piece or windows, and sum up the result."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import tm
from hardy.arguments import Progress
from safdno.signals.read_options import listing
from safdno.signals.signal import Signal
from safdno.signals.summary import Result, Summary, summarize
from tm import Decomposition, Method

DEFAULT_WINDOW = 4096
LONGEST_IN_ONE_PIECE = 2**20


@dataclass(frozen=True, eq=False)
class Analysis:
    """A signal, its decomposition and their summary; made by `analyze`.

    Attributes
    ----------
    signal : Signal
        What was decomposed. Its gaps are filled, unless the work was done in windows.
    result : tm.Decomposition, tm.ProductDecomposition or tm.Recording
        For signals in one piece, an image, or signals in windows.
    summary : Summary
        The errors, the poles, and notes on what was decided.
    """

    signal: Signal
    result: Result
    summary: Summary


def analyze(
    signal: Signal,
    n_modes: int | None = None,
    *,
    method: Method | None = None,
    tolerance: float | None = None,
    noise_level: float | None = None,
    shared_poles: bool = False,
    periodic: bool = False,
    keep_gaps: bool = False,
    window: int | None = None,
    max_gap: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Analysis:
    """Decompose every channel of `signal`, as ``safdno decompose`` does.

    Parameters
    ----------
    signal : Signal
        From `read_signal`.
    n_modes : int, optional
        The most modes for each channel, window or axis of an image. With no stop at all, the
        data choose the count, and the method unless that is given.
    method, tolerance, noise_level, shared_poles, periodic, progress
        As in `tm.decompose`.
    keep_gaps : bool
        Accept missing values. Damped modes are fitted around them; for others they are
        interpolated linearly.
    window : int, optional
        Work in overlapping windows of this many samples. By default 4096, past 2**20 samples or,
        with no stop given, past 16,384.
    max_gap : int, optional
        The longest gap that is interpolated in windows: an eighth of a window by default.
    workers : int, optional
        Processes for the windows.
    """
    has_stop = n_modes is not None or tolerance is not None or noise_level is not None
    longest = LONGEST_IN_ONE_PIECE if has_stop else 4 * DEFAULT_WINDOW
    is_long = signal.samples.shape[-1] > longest and not signal.is_image
    if window is None and is_long and not shared_poles:
        window = DEFAULT_WINDOW
    if window is None and (max_gap is not None or workers is not None):
        raise ValueError("`max_gap` and `workers` apply to windows; pass `window` too.")
    if window is not None and signal.is_image:
        raise ValueError("An image is decomposed in one piece; leave out `window`.")
    n_missing = count_missing(signal, keep_gaps=keep_gaps)
    options: dict[str, Any] = {
        "method": method,
        "tolerance": tolerance,
        "noise_level": noise_level,
        "shared_poles": shared_poles,
        "periodic": periodic,
        "sampling_rate": signal.time.rate,
        "axis": (1, 2) if signal.is_image else 1,
        "progress": progress,
    }

    result: Result
    with warnings.catch_warnings(record=True) as caught:  # a missed target becomes a note
        warnings.simplefilter("always", RuntimeWarning)
        if window is None:
            if n_missing:
                signal, result = _decompose_with_gaps(signal, n_missing, n_modes, options)
            else:
                result = tm.decompose(signal.samples, n_modes, **options)
        else:
            max_gap = window // 8 if max_gap is None else max_gap
            signal = signal.with_note(f"Each window of {window:,} samples has its own modes.")
            if n_missing:
                signal = signal.with_note(
                    f"{n_missing} value(s) were missing. Gaps of up to {max_gap} samples were "
                    "interpolated, and longer ones stay missing."
                )
            result = tm.decompose_recording(
                signal.samples, n_modes, window=window, max_gap=max_gap, workers=workers, **options
            )
    summary = summarize(signal, result, n_missing)
    if window is None:
        summary["notes"] += _advice(summary, tried_all=method == "auto" or not (has_stop or method))
    if not has_stop:
        summary["notes"].append(
            "No stop was given, so the data chose it. Pass `n_modes` or `tolerance` to set one."
        )
    summary["notes"] += dict.fromkeys(str(warning.message) for warning in caught)
    return Analysis(signal, result, summary)


def _decompose_with_gaps(
    signal: Signal, n_missing: int, n_modes: int | None, options: dict[str, Any]
) -> tuple[Signal, Decomposition]:
    """Return the filled signal and its decomposition. Damped modes never fit a straight bridge."""
    given = signal.samples
    if options["method"] != "damped":
        filled = tm.fill_gaps(given, axis=-1)
        result = tm.decompose(filled, n_modes, **options)
        is_damped = np.broadcast_to(np.asarray(result.method) == "damped", len(given))
        if not is_damped.all():
            if np.isnan(given[is_damped]).any():  # "auto" chose damped modes for some channels
                filled[is_damped] = tm.fill_gaps(given[is_damped], axis=-1, method="damped")
                result = tm.decompose(filled, n_modes, **options)
            note = f"{n_missing} missing value(s) were interpolated."
            return replace(signal, samples=filled).with_note(note), result
    options = options | {"method": "damped", "allow_gaps": True}
    result = tm.decompose(given, n_modes, **options)
    note = f"{n_missing} missing value(s) were left out of the fit, and then filled from it."
    return replace(signal, samples=result.fill(given)).with_note(note), result


def count_missing(signal: Signal, *, keep_gaps: bool) -> int:
    """Return the number of missing values, after refusing those that cannot be filled."""
    source = signal.file or "The signal"
    counts = [int(np.count_nonzero(np.isnan(channel))) for channel in signal.samples]
    for name, count, channel in zip(signal.names, counts, signal.samples, strict=True):
        if count == channel.size:
            raise ValueError(
                f"{source} has only missing values in {name!r}; choose others with `columns`."
            )
        if n_infinite := np.count_nonzero(np.isinf(channel)):
            raise ValueError(
                f"{source} has {n_infinite} infinite value(s) in {name!r}. Correct them, "
                "or make them NaN and pass `keep_gaps=True`."
            )
    if any(counts) and (signal.is_image or not keep_gaps):
        names = [name for name, count in zip(signal.names, counts, strict=True) if count]
        first = np.argmax(np.isnan(signal.samples[np.flatnonzero(counts)[0]])) + 1
        remedy = (
            "Pass `keep_gaps=True` to interpolate them, or choose a part with `start` and `stop`"
        )
        raise ValueError(
            f"{source} has {sum(counts)} missing value(s) in {listing(names)}, the first at "
            f"sample {first}. {'Fill them in first' if signal.is_image else remedy}."
        )
    return sum(counts)


def _advice(summary: Summary, *, tried_all: bool) -> list[str]:
    advice = []
    if (
        not tried_all
        and summary["relative_error"] > summary["fourier_error"]
        and summary["centered_error"] > 1e-6
    ):
        advice.append('As many Fourier terms leave less error here: try `method="auto"`.')
    if len(summary["shape"]) == 1 and summary["shape"][0] > 4 * DEFAULT_WINDOW:
        advice.append(
            f"A signal this long may fit better in pieces: try `window={DEFAULT_WINDOW}`."
        )
    return advice
