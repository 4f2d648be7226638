"""The file of a decomposition: an uncompressed ``.npz`` archive with a JSON header."""

import json
import math
import os
import zipfile
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from hardy.arrays import batch_shape, to_numpy
from safdno_io.outputs import atomic_write
from tm.bases.modes import Modes
from tm.limits import MAX_GROWTH, MAX_MODES, MAX_SAMPLES, MAX_ZEROS_PER_MODE
from tm.results.expansion import Expansion, ProductExpansion, StopReason

FORMAT, VERSION = "safdno-decomposition", 2
_METHODS = ("greedy", "n-best", "unwinding", "damped", "projection")


@dataclass(frozen=True, kw_only=True)
class Stored:
    """What a file holds."""

    expansion: Expansion | ProductExpansion
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    shared_poles: bool
    single_precision: bool
    sampling_rate: float = 1.0  # images have none
    recording: Any = None  # for JSON: where the signals lie, if they are windows of a recording


def write(path: str | os.PathLike[str], stored: Stored) -> None:
    """Write the file whole or not at all."""
    expansion = stored.expansion
    is_product = isinstance(expansion, ProductExpansion)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": "product" if is_product else "signals",
        "shape": stored.shape,
        "axes": stored.axes,
        "shared_poles": stored.shared_poles,
        "single_precision": stored.single_precision,
    }
    if not is_product:
        header["sampling_rate"] = stored.sampling_rate
    if stored.recording is not None:
        header["recording"] = stored.recording

    arrays = expansion._asdict()
    del arrays["modes"]
    contents: dict[str, Any] = {name: to_numpy(array) for name, array in arrays.items()}
    by_axis = [expansion.modes] if isinstance(expansion.modes, Modes) else expansion.modes
    for axis, modes in enumerate(by_axis):
        for name, field in modes._asdict().items():
            if field is not None:
                contents[f"{name}_{axis}"] = to_numpy(field)
    contents["header"] = np.array(json.dumps(header))
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **contents)


def read(path: str | os.PathLike[str]) -> Stored:
    """Return what `write` was given, after checking that all of it fits together."""
    with open(path, "rb") as file:
        try:
            contents = _read_archive(file)
            header = json.loads(str(contents["header"]))
            _require(header["format"] == FORMAT, "its header names another format")
            if header["version"] == 1:
                return _checked_contents(header, _from_version_1(contents))
            if header["version"] == VERSION:
                return _checked_contents(header, contents)
        except Exception as error:  # zipfile and NumPy raise a dozen types for damaged bytes
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is not a saved decomposition, or is damaged: {cause}."
            ) from error
    raise ValueError(
        f"{path} has format version {header['version']!r}, and this release reads up to "
        f"{VERSION}. Upgrade safdno to open it."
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


def _from_version_1(contents: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Add what the first format lacked: its modes held the mean, whose size it did not record."""
    weights = contents["weights"]
    unknown = np.full(weights.shape[:2], np.nan)
    offsets = np.zeros(weights.shape[:2], weights.dtype)
    return contents | {"offsets": offsets, "centered_errors": unknown, "noise_levels": unknown}


def _checked_contents(header: dict[str, Any], contents: dict[str, np.ndarray]) -> Stored:
    _check_header(header)
    shape, axes = tuple(header["shape"]), tuple(header["axes"])
    is_product = header["kind"] == "product"
    n_signals = math.prod(batch_shape(shape, axes))
    n_groups, n_channels = (1, n_signals) if header["shared_poles"] else (n_signals, 1)

    modes = tuple(_checked_modes(contents, axis, n_groups) for axis in range(len(axes)))
    n_modes = [each.n_modes for each in modes]
    n_columns = [1 + 2 * count for count in n_modes]
    label_shape = (n_groups, len(axes)) if is_product else (n_groups,)
    _finite(contents, "weights", "dD", (n_groups, n_channels, *n_columns))
    _finite(contents, "errors", "d", (n_groups, n_channels, 1 + max(n_modes)))
    _typed(contents, "centered_errors", "d", (n_groups, n_channels))
    if not is_product:
        _finite(contents, "offsets", contents["weights"].dtype.char, (n_groups, n_channels))
        _typed(contents, "noise_levels", "d", (n_groups, n_channels))
    counts = _typed(contents, "counts", "lq", label_shape)
    _require(((counts >= 0) & (counts <= n_modes)).all(), "`counts` has invalid values")
    reasons = _typed(contents, "stop_reasons", "U", (n_groups,))
    _require(np.isin(reasons, get_args(StopReason)).all(), "`stop_reasons` has invalid values")
    methods = _typed(contents, "methods", "U", label_shape)
    _require(np.isin(methods, _METHODS).all(), "`methods` has invalid values")

    names = ProductExpansion._fields if is_product else Expansion._fields
    arrays = {name: contents[name] for name in names if name != "modes"}
    return Stored(
        expansion=ProductExpansion(modes, **arrays)
        if is_product
        else Expansion(modes[0], **arrays),
        shape=shape,
        axes=axes,
        shared_poles=header["shared_poles"],
        single_precision=header["single_precision"],
        sampling_rate=header.get("sampling_rate", 1.0),
        recording=header.get("recording"),
    )


def _check_header(header: dict[str, Any]) -> None:
    shape, axes = header["shape"], header["axes"]
    if header["kind"] != "product":
        _require(header["kind"] == "signals" and len(axes) == 1, "its kind is unknown")
        _require(0 < header["sampling_rate"] < math.inf, "its sampling rate is invalid")
    _require(all(type(size) is int and size > 0 for size in shape), "its shape is invalid")
    are_axes = all(type(axis) is int and 0 <= axis < len(shape) for axis in axes)
    _require(axes and are_axes and len(set(axes)) == len(axes), "its axes are invalid")
    _require(all(shape[axis] <= MAX_SAMPLES for axis in axes), "its signals are too long")
    flags = header["shared_poles"], header["single_precision"]
    _require(all(type(flag) is bool for flag in flags), "its flags are invalid")


def _checked_modes(contents: dict[str, np.ndarray], axis: int, n_groups: int) -> Modes:
    # A size past its limit is cut to it here, so that the array then has the wrong shape.
    shape = (n_groups, min(contents[f"poles_{axis}"].shape[-1], MAX_MODES))
    modes = Modes(_finite(contents, f"poles_{axis}", "D", shape))
    if f"damped_{axis}" in contents:
        modes = modes._replace(damped=_typed(contents, f"damped_{axis}", "?", (n_groups,)))
    if f"centered_{axis}" in contents:
        modes = modes._replace(centered=_typed(contents, f"centered_{axis}", "?", (n_groups,)))
    if f"zeros_{axis}" in contents:
        n_zeros = min(contents[f"zeros_{axis}"].shape[-1], MAX_ZEROS_PER_MODE)
        zeros = _typed(contents, f"zeros_{axis}", "D", (*shape, n_zeros))  # NaN where unused
        delays = _finite(contents, f"delays_{axis}", "d", shape)
        is_power = (delays >= 0) & (delays <= MAX_SAMPLES)
        _require(is_power.all() and not (abs(zeros) >= 1).any(), "a zero is outside the disk")
        modes = modes._replace(delays=delays, zeros=zeros)
    is_inside = (abs(modes.disk_poles()) < 1) & (abs(modes.poles) <= math.exp(MAX_GROWTH))
    _require(is_inside.all(), "a pole is outside the disk")
    return modes


def _typed(
    contents: dict[str, np.ndarray], name: str, dtype_codes: str, shape: tuple[int, ...]
) -> np.ndarray:
    x = contents[name]
    is_right = x.dtype.char in dtype_codes and x.shape == shape
    _require(is_right, f"`{name}` has the wrong type or shape")
    return x


def _finite(
    contents: dict[str, np.ndarray], name: str, dtype_codes: str, shape: tuple[int, ...]
) -> np.ndarray:
    x = _typed(contents, name, dtype_codes, shape)
    _require(np.isfinite(x).all(), f"`{name}` has invalid values")
    return x


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
