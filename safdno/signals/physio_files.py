"""Read the files of physiological recorders, in physical units: EDF, BDF and WFDB."""

import importlib
import re
import shutil
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from safdno.signals.file_changes import unchanged
from safdno.signals.read_options import (
    ContentError,
    ReadOptions,
    check_size,
    listing,
    select_channels,
)
from safdno.signals.signal import Signal, TimeAxis

_BLOCK_FRAMES = 2**20


def read_edf(path: Path, options: ReadOptions) -> Signal:
    """Read EDF, EDF+ or BDF. A channel with no calibration is read only if it is asked for."""
    recording, notes = _open_edf(path, options)
    labels = [trace.label for trace in recording.signals]
    traces = [recording.signals[index] for index in select_channels(labels, options.columns)]
    if raw := listing([trace.label for trace in traces if not _is_calibrated(trace)]):
        fault = f"the header gives no usable physical and digital range for {raw}"
        if options.columns:
            notes.append(f"The values are raw counts where {fault}.")
        else:
            traces = [trace for trace in traces if _is_calibrated(trace)]
            remedy = "Name a channel with `columns` to read its raw counts."
            if not traces:
                raise ContentError(f"{fault}. {remedy}")
            notes.append(f"Some channels are left out, since {fault}. {remedy}")
    names = [trace.label for trace in traces]
    time = _common_time(names, [trace.sampling_frequency for trace in traces])
    shape = (len(traces), recording.num_data_records * traces[0].samples_per_data_record)
    check_size(shape)
    samples = np.empty(shape)
    for row, trace in zip(samples, traces, strict=True):
        row[:] = trace.data if _is_calibrated(trace) else trace.digital
    return Signal(samples, tuple(names), time, tuple(notes))


def _open_edf(path: Path, options: ReadOptions) -> tuple[Any, list[str]]:
    edfio = _import_extra("edfio")
    with path.open("rb") as file:
        is_bdf = file.read(1) == b"\xff"
    if not options.columns:
        check_size([path.stat().st_size // (3 if is_bdf else 2)])
    content = _with_standard_numbers(path.read_bytes())
    with warnings.catch_warnings(action="ignore"):  # of a wrong length, which is handled below
        read = edfio.read_bdf if is_bdf else edfio.read_edf
        recording = read(content, header_encoding="latin-1")
    declared, found = int(content[236:244]), recording.num_data_records
    if declared > found:
        raise ContentError(f"it is cut short, at {found:,} of {declared:,} records.")
    if found and not recording.is_continuous:
        raise ContentError("it is discontinuous (EDF+D). Export each continuous part by itself.")
    if declared == found:
        return recording, []
    return recording, [f"The header lacks the true length; all {found:,} whole records are read."]


def _with_standard_numbers(content: bytes) -> bytes:
    """Respell the numbers of an EDF header that have a decimal comma, or zero bytes for spaces."""
    n_traces = int(content[252:256].strip(b" \0"))
    header = bytearray(content[: 256 * (n_traces + 1)])
    limits = range(256 + 104 * n_traces, 256 + 136 * n_traces, 8)
    samples_per_record = range(256 + 216 * n_traces, 256 + 224 * n_traces, 8)
    for start in (184, 236, 244, *limits, *samples_per_record):
        number = header[start : start + 8].strip(b" \0").replace(b",", b".")
        header[start : start + 8] = re.sub(rb"\.0*$", b"", number).ljust(8)
    header[236:244] = (header[236:244].strip() or b"-1").ljust(8)  # the number of records
    header[184:192] = b"%-8d" % max(int(header[184:192].strip() or 0), len(header))  # its own size
    header[252:256] = b"%-4d" % n_traces
    if content.startswith(header):
        return content
    return b"".join([header, memoryview(content)[len(header) :]])


def _is_calibrated(trace: Any) -> bool:
    try:
        spans = trace.physical_max - trace.physical_min, trace.digital_max - trace.digital_min
    except ValueError:
        return False
    return all(abs(span) > 0 for span in spans)


def read_wfdb(path: Path, options: ReadOptions) -> Signal:
    """Read a PhysioNet record, given its header or its signal file."""
    wfdb = _import_extra("wfdb")
    if not path.with_suffix(".hea").is_file():
        raise ContentError(f"a WFDB record needs its header, {path.stem}.hea, in the same folder.")
    record = path.absolute().with_suffix(".hea")
    header = wfdb.read_header(record)
    parts = [header]
    if isinstance(header, wfdb.MultiSegmentHeader):  # whose first segment lists all the channels
        names = [segment.name for segment in header.segments if segment.name != "~"]
        parts = [wfdb.read_header(record.with_name(name)) for name in names]
    traces = [trace for part in parts for trace in part.signals]
    labels = [trace.name or str(index + 1) for index, trace in enumerate(parts[0].signals)]
    channels = select_channels(labels, options.columns)
    names = [labels[index] for index in channels]
    per_frame = [traces[index].samples_per_frame or 1 for index in channels]
    time = _common_time(names, [header.fs * count for count in per_frame])
    files = {record.parent / trace.file_name for trace in traces if trace.file_name != "~"}
    if not files:
        raise ContentError("it only lists the channels of a record; name that record's header.")
    with unchanged(*files):
        if header.n_frames:
            samples = _read_in_blocks(record, channels, header.n_frames, per_frame[0])
        else:
            samples = _read_to_the_end(record, channels, files)
    signal = Signal(samples, tuple(names), time)
    uncalibrated = {trace.name for trace in traces if trace.adc_gain is None}
    if raw := listing([labels[index] for index in channels if traces[index].name in uncalibrated]):
        return signal.with_note(f"The header gives no gain for {raw}: the values are counts / 200.")
    return signal


def _read_frames(record: Path, channels: list[int], **span: int) -> tuple[np.ndarray, ...]:
    read = _import_extra("wfdb").read_record
    return read(record, layout="expanded", channels=channels, **span).signals.values


def _read_in_blocks(record: Path, channels: list[int], n_frames: int, per_frame: int) -> np.ndarray:
    """Read a record of known length, in a third of the memory that one call takes."""
    check_size([len(channels), n_frames, per_frame])
    samples = np.empty((len(channels), n_frames * per_frame))
    for start in range(0, n_frames, _BLOCK_FRAMES):
        stop = min(start + _BLOCK_FRAMES, n_frames)
        block = _read_frames(record, channels, start=start, stop=stop)
        samples[:, start * per_frame : stop * per_frame] = block
    return samples


def _read_to_the_end(record: Path, channels: list[int], files: set[Path]) -> np.ndarray:
    """Read a record whose header has no length or, which means the same, a length of 0."""
    check_size([sum(file.stat().st_size for file in files) // 2])
    text = record.read_bytes()
    without_length = re.sub(rb"\A((?:\s*#.*\n)*\s*\S+ +\S+ +\S+) +0\b.*", rb"\1", text)
    if without_length == text:
        return np.stack(_read_frames(record, channels))
    with tempfile.TemporaryDirectory() as folder:  # wfdb takes the 0 literally
        for file in files:
            shutil.copyfile(file, Path(folder, file.name))
        Path(folder, record.name).write_bytes(without_length)
        return np.stack(_read_frames(Path(folder, record.name), channels))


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
    return TimeAxis(float(rates[0]), "s")
