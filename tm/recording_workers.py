"""Decomposing a long recording window by window, on all cores."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hardy.arguments import check_sampling_rate, whole_number
from hardy.arrays import as_float_array, resolve_axis, to_numpy
from tm.decomposition import decompose
from tm.expansion import join
from tm.limits import MAX_JOINT_MODES, MAX_SAMPLES
from tm.recording import Recording
from tm.recording_windows import (
    blending_weights,
    equal_batches,
    fill_gaps,
    find_stretches,
    place_windows,
)
from tm.result import Decomposition

_BLOCKS_WORTH_WORKERS = 8  # with fewer, starting the processes takes longer than they save


class _Fit(NamedTuple):
    """A block's decomposition, and what the parent needs for the error after blending."""

    decomposition: Decomposition
    energies: np.ndarray  # (windows, 2): of the weighted residual, and of the signal
    heads: list[np.ndarray]  # each weighted residual where it meets the window before
    tails: list[np.ndarray]  # and the window after


def decompose_recording(
    x: Any,
    n_modes: int | None = None,
    *,
    window: int = 4096,
    overlap: int | None = None,
    max_gap: int = 0,
    axis: int | None = None,
    sampling_rate: float = 1.0,
    workers: int | None = None,
    progress: Callable[[float], object] | None = None,
    **options: Any,
) -> Recording:
    """Decompose a long signal in overlapping windows, which are blended without seams.

    Parameters
    ----------
    x : array
        Of any length; a memory-mapped file stays on disk. NaN and masked values are missing.
    n_modes : int, optional
        For each window of each channel. With only a target, a window gets up to 256.
    window : int
        Samples in a window.
    overlap : int, optional
        Samples over which one window fades into the next: a sixteenth of a window by default,
        and a third at most.
    max_gap : int
        Gaps of up to this many samples are interpolated linearly. Longer ones stay missing.
    axis : int, optional
        The axis of time; the last by default. Other axes are channels.
    sampling_rate : float
        Samples per second, for the time ranges of the result.
    workers : int, optional
        Processes to use. By default, one for each core unless the recording is short.
    progress : callable, optional
        Called with the fraction that is done.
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
    x = _as_host_array(x)
    if axis is None and x.ndim > 1 and x.shape[-1] < max(x.shape):
        raise ValueError(f"Pass `axis`: the last axis of the shape {x.shape} is not the longest.")
    axis = resolve_axis(x, axis)
    check_sampling_rate(sampling_rate)
    window = whole_number("window", window, 16, MAX_SAMPLES)
    overlap = whole_number("overlap", window // 16 if overlap is None else overlap, 0, window // 3)
    whole_number("max_gap", max_gap, 0, window)
    whole_number("workers", 1 if workers is None else workers, 1, 1024)
    if options.get("shared_poles"):
        raise ValueError("Windows cannot share poles: each window of each channel finds its own.")
    if n_modes is None and options.get("tolerance") is options.get("noise_level") is None:
        raise ValueError("Say when to stop: pass `n_modes`, `tolerance` or `noise_level`.")
    channels = np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])
    stretches = find_stretches(channels, max_gap)
    windows = place_windows(stretches, window, overlap)

    blocks = [windows[rows] for rows in equal_batches(windows, np.arange(len(windows)))]
    options["n_modes"] = MAX_JOINT_MODES if n_modes is None else n_modes
    # A generator, so that only the blocks in progress are in memory.
    jobs = ((*_cut_out(channels, block, max_gap), block, overlap, options) for block in blocks)
    if workers is None and len(blocks) < _BLOCKS_WORTH_WORKERS:
        workers = 1
    parts, energies, last_tail = [], np.zeros((len(channels), 2)), np.empty(0)
    for fit, block in zip(_fit_blocks(jobs, workers), blocks, strict=True):
        parts.append(fit.decomposition.expansion)
        np.add.at(energies, block["channel"], fit.energies)
        for channel, head, tail in zip(block["channel"], fit.heads, fit.tails, strict=True):
            energies[channel, 0] += 2 * np.vdot(last_tail, head).real
            last_tail = tail
        if progress is not None:
            progress(len(parts) / len(blocks))

    expansion = join(parts)
    if n_modes is None and (missed := expansion.stop_reasons == "n_modes").any():
        expansion.stop_reasons[missed] = "limit"
        warnings.warn(
            f"{missed.sum()} of {len(windows)} windows did not meet the target with "
            f"{MAX_JOINT_MODES} modes. Loosen it, choose a shorter window or allow more modes.",
            RuntimeWarning,
            stacklevel=2,
        )
    residual, signal = energies.T
    error = np.sqrt(np.maximum(residual, 0) / np.where(signal > 0, signal, 1))
    batch = replace(
        fit.decomposition,
        expansion=expansion,
        shape=(len(windows), window),
        sampling_rate=float(sampling_rate),
    )
    return Recording(x.shape, axis, overlap, stretches, error, batch)


def _as_host_array(x: Any) -> np.ndarray:
    is_plain = isinstance(x, np.ndarray) and not np.ma.isMaskedArray(x)
    # Integer counts become floats one block at a time.
    return np.asarray(x) if is_plain and x.dtype.kind in "iuf" else to_numpy(as_float_array(x))


def _cut_out(
    channels: np.ndarray, block: np.ndarray, max_gap: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a block's samples with short gaps filled, and which of them were known."""
    rows, known = [], []
    for channel, start, stop, _, _ in block.tolist():
        row = channels[channel, start:stop]
        known.append(~np.isnan(row))
        if not known[-1].all():  # a gap may reach past either end of the window
            before = min(start, max_gap)
            row = fill_gaps(channels[channel, start - before : stop + max_gap])
            row = row[before : before + stop - start]
        rows.append(row)
    return as_float_array(np.stack(rows)), np.stack(known)


def _fit_blocks(jobs: Iterator[tuple[Any, ...]], workers: int | None) -> Iterator[_Fit]:
    if workers == 1:
        return (_fit_block(*job) for job in jobs)
    # Unlike multiprocessing's, these workers start afresh without running the user's script again.
    import joblib

    parallel = joblib.Parallel(workers or -1, return_as="generator", batch_size=1, max_nbytes=None)
    return parallel(joblib.delayed(_fit_block)(*job) for job in jobs)


def _fit_block(
    samples: np.ndarray, known: np.ndarray, block: np.ndarray, overlap: int, options: dict[str, Any]
) -> _Fit:
    decomposition = decompose(samples, axis=-1, **options)
    weights = known * np.stack([blending_weights(window, overlap) for window in block])
    residuals = weights * (samples - decomposition.reconstruct())
    energies = [np.abs(residuals) ** 2, np.abs(np.sqrt(weights) * samples) ** 2]
    heads, tails, half = [], [], overlap // 2
    for residual, (_, start, stop, enter, leave) in zip(residuals, block.tolist(), strict=True):
        heads.append(residual[enter - start - half :][: 2 * half * (enter > start)].copy())
        tails.append(residual[leave - start - half :][: 2 * half * (leave < stop)].copy())
    return _Fit(decomposition, np.sum(energies, axis=-1).T, heads, tails)
