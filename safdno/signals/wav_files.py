"""Read WAV files, also those whose recorder never went back to write their length."""

import io
import re
import struct
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy.io import wavfile

from safdno.signals.read_options import ContentError, ReadOptions, check_size, select_channels
from safdno.signals.signal import Signal, TimeAxis

_OPEN_LENGTH = 0x7FFF0000  # programs that write to a pipe declare at least this many bytes
_NEXT_CHUNK = re.compile(rb"\0?(?:[\w ]{4}|ID3|TAG)")


def read_wav(path: Path, options: ReadOptions) -> Signal:
    """Read PCM or floating-point audio, in the file's own counts."""
    with path.open("rb") as file:
        content, is_unfinished = _with_true_length(file, path.stat().st_size)
    with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # about tags
        warnings.filterwarnings("error", "Reached EOF prematurely")
        rate, frames = wavfile.read(content)
    content.close()
    notes = (
        ["The header lacks the true length; all whole samples are read."] if is_unfinished else []
    )
    if frames.dtype.kind != "f":
        notes.append(
            f"The values are counts, with full scale at {2 ** (8 * frames.itemsize - 1):,}."
        )
    if frames.dtype == np.uint8:  # the one unsigned format, in which silence is 128
        frames = frames.astype(np.int16) - 128
    samples = np.atleast_2d(frames.T)
    names = ["left", "right"] if len(samples) == 2 else [str(n + 1) for n in range(len(samples))]
    channels = select_channels(names, options.columns)
    chosen = tuple(names[index] for index in channels)
    return Signal(samples[channels], chosen, TimeAxis(float(rate), "s"), tuple(notes))


def _with_true_length(file: BinaryIO, file_size: int) -> tuple[io.BytesIO, bool]:
    """Give the file's bytes with the lengths filled in, and whether they were not."""
    kind = file.read(12)[:4]
    if kind not in (b"RIFF", b"RIFX", b"RF64"):
        raise ContentError("it does not begin as a WAV file does.")
    order = ">" if kind == b"RIFX" else "<"
    while True:
        name, length = struct.unpack(f"{order}4sI", file.read(8))
        start = file.tell()
        if name == b"data":
            break
        if name == b"fmt ":
            n_channels, frame_bytes = struct.unpack(f"{order}2xH8xH", file.read(14))
        file.seek(start + length + length % 2)
    available = file_size - start
    check_size([available // frame_bytes, n_channels])
    file.seek(start + length)
    if kind == b"RF64":  # which keeps its lengths elsewhere
        is_unfinished = False
    elif length > available:
        if length < _OPEN_LENGTH:
            raise ContentError(f"it is cut short, at {available:,} of {length:,} bytes of samples.")
        is_unfinished = True
    else:
        is_unfinished = available > length + 1 and not (length and _NEXT_CHUNK.match(file.read(5)))
    if is_unfinished:
        length = available - available % frame_bytes
    file.seek(0)
    content = io.BytesIO(file.read())
    if kind != b"RF64":
        for position, size in ((4, start + length - 8), (start - 4, length)):
            content.seek(position)
            content.write(struct.pack(f"{order}I", size))
        content.seek(0)
    return content, is_unfinished
