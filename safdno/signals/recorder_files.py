"""Read the files that recorders write: WAV, EDF and WFDB."""

import importlib
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

from safdno.signals.read_options import ContentError, ReadOptions, check_size, select_channels
from safdno.signals.signal import Signal, TimeAxis

_BLOCK_SAMPLES = 2**20


def read_wav(path: Path, options: ReadOptions) -> Signal:
    """Read PCM or floating-point audio, in the file's own counts."""
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # about tags that it skips
        warnings.filterwarnings("error", "Reached EOF prematurely")
        try:
            rate, frames = wavfile.read(path, mmap=True)  # gives the size before any sample
        except ValueError:  # 24-bit samples cannot be mapped
            check_size([path.stat().st_size // 3])
            rate, frames = wavfile.read(path)
    check_size(frames.shape)
    if frames.dtype == np.uint8:  # the one unsigned format, in which silence is 128
        frames = frames.astype(np.int16) - 128
    samples = np.atleast_2d(np.asarray(frames).T)
    names = ["left", "right"] if len(samples) == 2 else [str(n + 1) for n in range(len(samples))]
    channels = select_channels(names, options.columns)
    chosen = [names[index] for index in channels]
    return Signal(samples[channels], tuple(chosen), _common_time(chosen, [rate] * len(chosen)))


def read_edf(path: Path, options: ReadOptions) -> Signal:
    """Read EDF, EDF+ or BDF, in physical units."""
    edfio = _import_extra("edfio")
    read = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
    with warnings.catch_warnings(action="error", category=UserWarning):  # of truncation
        recording = read(path, header_encoding="latin-1")
        if not recording.is_continuous:
            raise ContentError(
                "it is discontinuous (EDF+D). Export each continuous part by itself."
            )
        labels = [trace.label for trace in recording.signals]
        traces = [recording.signals[index] for index in select_channels(labels, options.columns)]
        names = [trace.label for trace in traces]
        time = _common_time(names, [trace.sampling_frequency for trace in traces])
        shape = (len(traces), recording.num_data_records * traces[0].samples_per_data_record)
        check_size(shape)
        samples = np.empty(shape)
        for row, trace in zip(samples, traces, strict=True):
            row[:] = trace.data
    return Signal(samples, tuple(names), time)


def read_wfdb(path: Path, options: ReadOptions) -> Signal:
    """Read a PhysioNet record, given its header or its signal file, in physical units."""
    wfdb = _import_extra("wfdb")
    if not path.with_suffix(".hea").is_file():
        raise ContentError(f"a WFDB record needs its header, {path.stem}.hea, in the same folder.")
    record = str(path.absolute().with_suffix(""))
    header = wfdb.rdheader(record, rd_segments=True)
    labels = [name or str(index + 1) for index, name in enumerate(header.sig_name or [])]
    channels = select_channels(labels, options.columns)
    names = [labels[index] for index in channels]
    per_frame = getattr(header, "samps_per_frame", None) or [1] * len(labels)
    time = _common_time(names, [header.fs * per_frame[index] for index in channels])
    n_per_frame = per_frame[channels[0]]

    def read_frames(first: int, end: int | None) -> np.ndarray:
        part = wfdb.read_record(record, layout="expanded", start=first, stop=end, channels=channels)
        return np.stack(part.signals.values)

    if not header.sig_len:  # the header may leave the length out
        return Signal(read_frames(0, None), tuple(names), time)
    shape = (len(channels), header.sig_len * n_per_frame)
    check_size(shape)
    samples = np.empty(shape)
    for first in range(0, header.sig_len, _BLOCK_SAMPLES):  # all at once takes 3 times the memory
        end = min(first + _BLOCK_SAMPLES, header.sig_len)
        samples[:, first * n_per_frame : end * n_per_frame] = read_frames(first, end)
    return Signal(samples, tuple(names), time)


def _import_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f"Reading this format needs the package {name}: pip install {name}"
        ) from error


def _common_time(names: Sequence[str], rates: Sequence[float]) -> TimeAxis:
    if not names:
        raise ContentError("it holds no signal.")
    if len(set(rates)) > 1:
        found = ", ".join(f"{name!r} {rate:g} Hz" for name, rate in zip(names, rates, strict=True))
        raise ContentError(f"its channels differ in rate ({found}). Choose some with `columns`.")
    if not 0 < rates[0] < np.inf:
        raise ContentError(f"it gives a sampling rate of {rates[0]}.")
    return TimeAxis(float(rates[0]), "s")
