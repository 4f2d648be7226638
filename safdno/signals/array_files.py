"""Read a signal from the arrays of an NPY, NPZ or MAT file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from safdno.signals.read_options import (
    MAX_CHANNELS,
    ContentError,
    Layout,
    ReadOptions,
    check_size,
    find_name,
    select_channels,
)
from safdno.signals.sampling import Times, check_rates_agree, with_times
from safdno.signals.signal import Signal, TimeAxis
from safdno.signals.time_names import UNITS, is_ramp, names_time, words
from safdno_io.arrays import MappedArray, StoredArray
from safdno_io.containers import open_container
from safdno_io.numpy_files import UNNAMED

_RATE_NAMES = {"fs", "sr", "rate", "srate", "sfreq", "samplerate", "samplingrate"}
_RATE_NAMES |= {"samplingfrequency", "fsample", "samplingfreq", "samplefrequency", "samplefreq"}
_COLORS = ("red", "green", "blue", "alpha")

Variables = dict[str, StoredArray]


def read_arrays(path: Path, options: ReadOptions) -> Signal:
    """Read one array, or vectors of one length. Fields of a struct are named ``struct.field``."""
    stored = open_container(path).arrays
    variables = {
        key.replace("/", "."): array
        for key, array in stored.items()
        if array.dtype.kind in "biufc" and array.size
    }
    arrays = [name for name, array in variables.items() if array.size > 1]
    if not arrays:
        raise ContentError("it holds no array of numbers.")
    if list(stored) == [UNNAMED]:
        return signal_from_array(_load(stored[UNNAMED]), options)

    clocks = [name for name in arrays if _is_vector(variables[name]) and _names_clock(name)]
    if options.time_column is not None and not options.ignores_time:
        clocks = [arrays[find_name(arrays, options.time_column, "variable")]]
    if options.variable is None:
        chosen = [name for name in arrays if name not in clocks] or arrays
    else:
        chosen = [arrays[find_name(arrays, options.variable.replace("/", "."), "variable")]]
    clocks = [name for name in clocks if name not in chosen]
    if len(chosen) == 1 and not _is_vector(variables[chosen[0]]):
        matrix_options = replace(options, time_column="none") if clocks else options
        signal = signal_from_array(_load(variables[chosen[0]]), matrix_options)
    else:
        chosen = [chosen[index] for index in select_channels(chosen, options.columns)]
        signal = _signal_from_vectors({name: variables[name] for name in chosen})
    if signal.is_image:
        return signal
    # What stands in a struct with another signal describes that one.
    others = {_struct(name) for name in arrays if name not in clocks} - {""}
    others = {struct for struct in others if not any(name.startswith(struct) for name in chosen)}
    if options.time_column is None:
        clocks = [name for name in clocks if _struct(name) not in others]
    related = {name: array for name, array in variables.items() if _struct(name) not in others}
    length = signal.samples.shape[-1]
    times = [
        _times(_load(variables[name]), name)
        for name in clocks
        if variables[name].size == length and not options.ignores_time
    ]
    return _with_stated_rate(signal, times, related, options)


def _with_stated_rate(
    signal: Signal, times: list[Times], variables: Variables, options: ReadOptions
) -> Signal:
    """Take the rate from vectors of times and from numbers named like ``fs``, if all agree."""
    rates = {"its first channel": signal.time.hertz}
    untimed = signal
    for each in reversed(times):
        signal = with_times(untimed, each, options)
        rates[each.source] = signal.time.hertz
    if options.sampling_rate is not None or (options.time_column and signal.sampling_rate):
        return signal
    numbers = {
        repr(name): float(_load(array).real.item())
        for name, array in variables.items()
        if array.size == 1 and "".join(words(_field(name))).removesuffix("hz") in _RATE_NAMES
    }
    stated = {source: rate for source, rate in rates.items() if rate} | numbers
    if stated:
        check_rates_agree(stated, signal.samples.shape[-1])
    if not numbers or signal.time.unit not in ("s", "sample"):
        return signal
    source, rate = next(iter(numbers.items()))
    signal = replace(signal, time=TimeAxis(rate, "s", signal.time.start))
    return signal.with_note(f"The sampling rate is taken from {source}.")


def signal_from_array(array: np.ndarray, options: ReadOptions) -> Signal:
    """Find the time axis of an array, or that it is an image, and select its channels."""
    array = np.squeeze(array)
    if array.ndim == 1 and options.layout != "image":
        return _selected(Signal(array[None], ("1",)), options)
    if array.ndim == 3 and array.shape[-1] in (3, 4) and options.layout in ("auto", "image"):
        colors = _selected(Signal(np.moveaxis(array, -1, 0), _COLORS[: array.shape[-1]]), options)
        return colors.with_note(f"The {array.shape} array is taken as a color image.")
    if array.ndim != 2:
        raise ContentError(
            f"its array has the shape {array.shape}. Signals have one or two axes, and an image "
            "has two, or a third of 3 or 4 colors; pass other arrays to tm.decompose in Python."
        )
    layout = _guess_layout(array.shape) if options.layout == "auto" else options.layout
    if layout == "image":
        signal = _selected(Signal(array[None], ("1",)), options)
    else:
        signal = _signal_from_rows(array.T if layout == "columns" else array, options)
    if options.layout != "auto":
        return signal
    reading = "an image" if layout == "image" else f"signals in {layout}"
    return signal.with_note(
        f"The {array.shape} array is taken as {reading}; `layout` changes that."
    )


def _guess_layout(shape: tuple[int, ...]) -> Layout:
    shorter, longer = sorted(shape)
    if longer >= 4 * shorter:
        return "columns" if shape[0] == longer else "rows"
    if shorter >= 32 and longer <= 2.5 * shorter:
        return "image"
    raise ContentError(
        f'its {shape} array may be an image or signals along either axis. Pass `layout="columns"` '
        '(each column is a signal), `layout="rows"` or `layout="image"`.'
    )


def _signal_from_rows(rows: np.ndarray, options: ReadOptions) -> Signal:
    if len(rows) > MAX_CHANNELS:
        raise ContentError(f"it would give {len(rows):,} signals; the limit is {MAX_CHANNELS:,}.")
    names = tuple(str(number + 1) for number in range(len(rows)))
    if options.time_column is not None and not options.ignores_time:
        time = find_name(names, options.time_column)
    elif options.time_column is None and np.isrealobj(rows) and is_ramp(rows[0, :1000]):
        time = 0
    else:
        return _selected(Signal(rows, names), options)
    others = rows[1:] if time == 0 else np.delete(rows, time, axis=0)
    signal = _selected(Signal(others, names[:time] + names[time + 1 :]), options)
    return with_times(signal, _times(rows[time], names[time]), options)


def _signal_from_vectors(vectors: Variables) -> Signal:
    lengths = [array.size for array in vectors.values()]
    if len(set(lengths)) > 1 or not all(map(_is_vector, vectors.values())):
        found = ", ".join(f"{name!r} {vectors[name].shape}" for name in list(vectors)[:16])
        raise ContentError(f"it holds several arrays: {found}. Choose one with `variable`.")
    check_size([sum(lengths)])
    rows = [_load(array).ravel() for array in vectors.values()]
    return Signal(rows[0][None] if len(rows) == 1 else np.stack(rows), tuple(vectors))


def _selected(signal: Signal, options: ReadOptions) -> Signal:
    if not options.columns:
        return signal
    channels = select_channels(signal.names, options.columns)
    return Signal(signal.samples[channels], tuple(signal.names[index] for index in channels))


def _load(array: StoredArray) -> np.ndarray:
    check_size(array.shape)
    if not isinstance(array, MappedArray):
        return np.require(array.load(), requirements="W")
    # Read, not mapped: a mapped file that is saved again changes the samples or ends the process.
    values = np.fromfile(array.source, array.dtype, array.size, offset=array.offset)
    return np.ndarray(array.shape, array.dtype, values, strides=array.strides)


def _times(values: np.ndarray, name: str) -> Times:
    numbers = np.asarray(values.real, float).ravel()
    return Times([numbers], repr(name), _field(name), lambda row: f"sample {row + 1}")


def _is_vector(array: StoredArray) -> bool:
    return array.size in array.shape


def _struct(name: str) -> str:
    return name.removesuffix(_field(name))


def _field(name: str) -> str:
    return name.rpartition(".")[2]


def _names_clock(name: str) -> bool:
    field = _field(name)
    return names_time(field) or field in ("t", "tm") or (field[:2] == "t_" and field[2:] in UNITS)
