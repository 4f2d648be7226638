"""Decomposing a long recording window by window, on all cores."""

import statistics
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from hardy.arguments import Progress, resolve_rate, whole_number
from hardy.arrays import Axis, as_float_array, check_not_transposed, resolve_axis, to_numpy
from hardy.labels import named_axis
from tm import limits
from tm.arguments import MethodKeywords, checked_options, warn_of_missed_targets
from tm.methods.options import Method, Options
from tm.recordings.blocks import BlendedError, cut_out, fit_block
from tm.recordings.gaps import find_stretches
from tm.recordings.recording import Recording
from tm.recordings.windows import equal_batches, place_windows
from tm.recordings.workers import map_in_workers
from tm.results.expansion import join

_BLOCKS_WORTH_WORKERS = 8  # with fewer, starting the processes takes longer than they save
_TRIAL_WINDOWS = 3
_PATIENCE = 8  # times the work that one signal may take unasked
_QUICKER: dict[Method, Method] = {"n-best": "greedy", "damped": "unwinding"}


def decompose_recording(
    x: Any,
    n_modes: int | None = None,
    *,
    window: int = 4096,
    overlap: int | None = None,
    max_gap: int = 0,
    axis: Axis | None = None,
    sampling_rate: float | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[MethodKeywords],
) -> Recording:
    """Decompose a long signal in overlapping windows, which are blended without seams.

    Parameters
    ----------
    x : array
        Of any length; a memory-mapped file stays on disk. NaN and masked values are missing.
    n_modes : int, optional
        For each window of each channel. Without it, a window gets up to 256. With no stop at
        all, a few windows choose the method, and each window its own count.
    window : int
        Samples in a window.
    overlap : int, optional
        Samples over which one window fades into the next: a sixteenth of a window by default,
        and a third at most.
    max_gap : int
        Gaps of up to this many samples are bridged: by the modes if they are damped, and
        otherwise by straight lines. Longer ones stay missing.
    axis, sampling_rate
        As for `decompose`. Other axes are channels.
    workers : int, optional
        Processes to use. By default, one for each core unless the recording is short.
    progress : callable, optional
        Called as ``progress(done, total)``, with numbers of windows.
    **options
        `method`, `tolerance`, `noise_level` and the like go to `decompose` for each window.

    Examples
    --------
    >>> x = np.cos(np.arange(3000) / 20)
    >>> x[1000:1200] = np.nan
    >>> recording = decompose_recording(x, 20, window=512)
    >>> bool(recording.relative_error < 0.05), int(np.isnan(recording.reconstruct()).sum())
    (True, 200)
    """
    labeled, x = x, _as_host_array(x)
    axis = named_axis(labeled, axis)
    if axis is None and x.ndim > 1:  # a recording is longer than its channels are many
        check_not_transposed(x.shape, few_samples=max(x.shape))
    axis = resolve_axis(x, axis)
    sampling_rate = resolve_rate(sampling_rate, labeled, axis)
    window = whole_number("window", window, 16, limits.MAX_SAMPLES)
    overlap = whole_number("overlap", window // 16 if overlap is None else overlap, 0, window // 3)
    max_gap = whole_number("max_gap", max_gap, 0, window)
    if workers is not None:
        workers = whole_number("workers", workers, 1, 1024)
    keywords: dict[str, Any] = dict(options)
    if keywords.pop("shared_poles", False):
        raise ValueError("Windows cannot share poles: leave out `shared_poles`.")
    sample = as_float_array(np.zeros(1, x.dtype))
    (settings,) = checked_options(sample, [window], n_modes, **keywords)
    if n_modes is None:
        settings = replace(settings, n_modes=min(settings.n_modes, limits.MAX_JOINT_MODES))

    channels = np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])
    stretches = find_stretches(channels, max_gap)
    windows = place_windows(stretches, window, overlap)
    batches = equal_batches(windows, np.arange(len(windows)))
    if settings.chooses_count and settings.method == "auto" and len(windows) > _TRIAL_WINDOWS:
        settings = replace(settings, method=_best_method(channels, windows, max_gap, settings))
    if workers is None and len(batches) < _BLOCKS_WORTH_WORKERS:
        workers = 1
    # A generator, so that only the blocks in progress are in memory.
    blocks = (cut_out(channels, windows[rows], max_gap) for rows in batches)

    parts, error, n_done = [], BlendedError(len(channels)), 0
    fit_one = partial(fit_block, options=settings, overlap=overlap)
    for fit in map_in_workers(fit_one, blocks, workers):
        parts.append(fit.decomposition.expansion)
        error.add(fit.residuals)
        n_done += len(fit.residuals)
        if progress is not None:
            progress(n_done, len(windows))

    expansion = join(parts)
    if n_modes is None:
        remedy = "choose a shorter `window` or a larger `n_modes`"
        warn_of_missed_targets(expansion.stop_reasons, settings, unit="windows", remedy=remedy)
    batch = replace(
        fit.decomposition,
        expansion=expansion,
        shape=(len(windows), window),
        sampling_rate=sampling_rate,
    )
    return Recording(
        shape=x.shape,
        axis=axis,
        overlap=overlap,
        stretches=stretches,
        channel_errors=error.relative(),
        centered_errors=error.centered(),
        _batch=batch,
    )


def _best_method(
    channels: np.ndarray, windows: np.ndarray, max_gap: int, options: Options
) -> Method:
    """Return the method that wins most often in a few of the longest windows, spread evenly.

    If it would take minutes on the whole recording, return its quick relative.
    """
    lengths = windows["stop"] - windows["start"]
    longest = windows[lengths == lengths.max()]
    rows = np.unique(np.linspace(0, len(longest) - 1, _TRIAL_WINDOWS).astype(int))
    fit = fit_block(cut_out(channels, longest[rows], max_gap), options=options, overlap=0)
    trial = fit.decomposition.expansion
    method = statistics.mode(trial.methods.tolist())
    work = float(lengths.sum()) * float(trial.counts.max()) ** 3
    return _QUICKER.get(method, method) if work > _PATIENCE * limits.UNASKED_WORK else method


def _as_host_array(x: Any) -> np.ndarray:
    is_plain = isinstance(x, np.ndarray) and not np.ma.isMaskedArray(x)
    # Integer counts become floats one block at a time.
    return np.asarray(x) if is_plain and x.dtype.kind in "iuf" else to_numpy(as_float_array(x))
