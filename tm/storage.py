"""The file of a decomposition: an uncompressed ``.npz`` archive with a JSON header."""

import json
import math
import os
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from hardy.arrays import Array, to_numpy
from safdno_io.outputs import atomic_write
from tm.limits import MAX_MODES, MAX_SAMPLES, MAX_ZEROS_PER_MODE
from tm.modes import Modes

FORMAT, VERSION = "safdno-decomposition", 1
_ARRAYS = ("weights", "errors", "counts", "stop_reasons", "methods")
_LABELS = {
    "stop_reasons": ["n_modes", "tolerance", "noise", "exact", "limit"],
    "methods": ["greedy", "n-best", "unwinding", "damped", "projection"],
}


def write(
    path: str | os.PathLike[str],
    header: dict[str, Any],
    modes: Sequence[Modes],
    arrays: Sequence[Array],
) -> None:
    """Store the modes of each axis, and the `arrays` that follow them in an `Expansion`."""
    contents = dict(zip(_ARRAYS, arrays, strict=True))
    for axis, each in enumerate(modes):
        contents |= {f"{name}_{axis}": x for name, x in each._asdict().items() if x is not None}
    contents["header"] = np.array(json.dumps({"format": FORMAT, "version": VERSION} | header))
    on_host: dict[str, Any] = {name: to_numpy(x) for name, x in contents.items()}
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **on_host)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], list[Modes], list[np.ndarray]]:
    """Return what `write` was given, after checking that all of it fits together."""
    with open(path, "rb") as file:
        try:
            contents = _read_archive(file)
            header = json.loads(str(contents["header"]))
            _require(header["format"] == FORMAT, "its header names another format")
            if header["version"] == VERSION:
                return header, _checked_modes(header, contents), [contents[x] for x in _ARRAYS]
        except Exception as error:  # zipfile and NumPy raise a dozen types for damaged bytes
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is not a saved decomposition, or is damaged: {cause}."
            ) from error
    raise ValueError(
        f"{path} has format version {header['version']!r}, and this release reads {VERSION}. "
        "Upgrade safdno to open it."
    )


def _read_archive(file: Any) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        # A compressed member could expand to any size.
        claimed = sum(member.file_size for member in archive.infolist())
        _require(claimed <= os.fstat(file.fileno()).st_size, "it is compressed or cut short")
        contents = {}
        for name in archive.namelist():
            with archive.open(name) as member:
                contents[name.removesuffix(".npy")] = np.lib.format.read_array(member)
        return contents


def _checked_modes(header: dict[str, Any], contents: dict[str, np.ndarray]) -> list[Modes]:
    shape, axes, is_product = header["shape"], header["axes"], header["kind"] == "product"
    _require(is_product or (header["kind"] == "signals" and len(axes) == 1), "its kind is unknown")
    _require(all(type(size) is int and size > 0 for size in shape), "its shape is invalid")
    is_axis = [type(axis) is int and 0 <= axis < len(shape) for axis in axes]
    _require(axes and all(is_axis) and len(set(axes)) == len(axes), "its axes are invalid")
    _require(all(shape[axis] <= MAX_SAMPLES for axis in axes), "its signals are too long")
    _require(is_product or 0 < header["sampling_rate"] < math.inf, "its sampling rate is invalid")
    flags = header["shared_poles"], header["single_precision"]
    _require(all(type(flag) is bool for flag in flags), "its flags are invalid")
    n_signals = math.prod(size for axis, size in enumerate(shape) if axis not in axes)
    n_groups, n_channels = (1, n_signals) if header["shared_poles"] else (n_signals, 1)

    def checked(name: str, dtypes: str, *sizes: int) -> np.ndarray:
        x = contents[name]
        is_typed = x.dtype.char in dtypes and x.shape == (n_groups, *sizes)
        _require(is_typed, f"`{name}` has the wrong type or shape")
        is_valid = np.isin(x, _LABELS[name]) if name in _LABELS else np.isfinite(x)
        _require(name.startswith("zeros") or is_valid.all(), f"`{name}` has invalid values")
        return x

    modes = []
    for axis in range(len(axes)):
        n_modes = min(contents[f"poles_{axis}"].shape[-1], MAX_MODES)
        each = Modes(checked(f"poles_{axis}", "D", n_modes))
        if f"damped_{axis}" in contents:
            each = each._replace(damped=checked(f"damped_{axis}", "?"))
        if f"zeros_{axis}" in contents:
            n_zeros = min(contents[f"zeros_{axis}"].shape[-1], MAX_ZEROS_PER_MODE)
            zeros = checked(f"zeros_{axis}", "D", n_modes, n_zeros)
            each = each._replace(delays=checked(f"delays_{axis}", "d", n_modes), zeros=zeros)
            is_inner = (each.delays >= 0) & (each.delays <= MAX_SAMPLES)
            _require(is_inner.all() and not (abs(zeros) >= 1).any(), "a zero is outside the disk")
        is_inside = (abs(each.disk_poles()) < 1) & (abs(each.poles) <= 1 + 1e-15)
        _require(is_inside.all(), "a pole is outside the disk")
        modes.append(each)

    n_modes_by_axis = [each.poles.shape[1] for each in modes]
    by_axis = [len(axes)] if is_product else []
    checked("weights", "dD", n_channels, *(1 + 2 * count for count in n_modes_by_axis))
    checked("errors", "d", n_channels, 1 + max(n_modes_by_axis))
    counts = checked("counts", "lq", *by_axis)
    _require(((counts >= 0) & (counts <= n_modes_by_axis)).all(), "`counts` has invalid values")
    checked("stop_reasons", "U")
    checked("methods", "U", *by_axis)
    return modes


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
