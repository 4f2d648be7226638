"""Turn a bare array, or a file's named arrays, into a signal."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from safdno.signals import timing
from safdno.signals.signal import (
    MAX_CHANNELS,
    ContentError,
    Layout,
    ReadOptions,
    Signal,
    TimeAxis,
    check_size,
    find_name,
    select_channels,
)

_RATE_NAMES = {"fs", "sr", "rate", "srate", "sfreq", "samplerate", "samplingrate"}
_RATE_NAMES |= {"samplingfrequency", "fsample"}
_COLORS = ("red", "green", "blue", "alpha")


def signal_from_array(array: np.ndarray, options: ReadOptions) -> Signal:
    """Find the time axis of an array, or that it is an image, and select its channels."""
    if array.dtype.kind not in "biufc":
        raise ContentError(f"it holds {array.dtype} values, not plain numbers.")
    if array.size < 2:
        raise ContentError(f"its array has the shape {array.shape}, which is no signal.")
    array = np.squeeze(array)
    if array.ndim == 1 and options.layout != "image":
        return _selected(Signal(array[None], ("1",)), options)
    if array.ndim == 3 and array.shape[-1] in (3, 4) and options.layout in ("auto", "image"):
        note = f"The {array.shape} array is taken as a color image."
        colors = Signal(np.moveaxis(array, -1, 0), _COLORS[: array.shape[-1]], notes=(note,))
        return _selected(colors, options)
    if array.ndim != 2:
        raise ContentError(
            f"its array has the shape {array.shape}. Signals have one or two axes, and an image "
            "has two, or a third of 3 or 4 colors; pass other arrays to tm.decompose in Python."
        )

    layout = _guess_layout(array.shape) if options.layout == "auto" else options.layout
    reading = "an image" if layout == "image" else f"signals in {layout}"
    notes = [f"The {array.shape} array is taken as {reading}; --layout changes that."]
    notes = notes if options.layout == "auto" else []
    if layout == "image":
        return _selected(Signal(array[None], ("1",), notes=tuple(notes)), options)
    samples = array.T if layout == "columns" else array
    if len(samples) > MAX_CHANNELS:
        raise ContentError(
            f"it would give {len(samples):,} signals; the limit is {MAX_CHANNELS:,}."
        )
    names = tuple(str(number + 1) for number in range(len(samples)))
    time_index = _find_time_channel(samples, names, options)
    if time_index is None:
        return _selected(Signal(samples, names, notes=tuple(notes)), options)
    others = [index for index in range(len(names)) if index != time_index]
    signal = Signal(samples[others], tuple(names[index] for index in others), notes=tuple(notes))
    return _timed(_selected(signal, options), samples[time_index], names[time_index], options)


def signal_from_variables(
    shapes: Mapping[str, tuple[int, ...]], load: Callable[[str], np.ndarray], options: ReadOptions
) -> Signal:
    """Build a signal from a file's numeric variables, loading only those that are needed.

    A vector named like ``t`` or a number named like ``fs`` gives the sampling rate.
    """
    for shape in shapes.values():
        check_size(shape)
    lengths = {name: [n for n in shape if n != 1] for name, shape in shapes.items()}
    arrays = [name for name in shapes if lengths[name] and all(lengths[name])]
    clocks = [name for name in arrays if len(lengths[name]) == 1 and _is_time_name(name)]
    if options.time_column is not None and not options.ignores_time:
        clocks = [arrays[find_name(arrays, options.time_column, "variable")]]
    candidates = [name for name in arrays if name not in clocks] or arrays
    if not candidates:
        raise ContentError("it holds no array of numbers.")
    if options.variable is not None:
        candidates = [arrays[find_name(arrays, options.variable, "variable")]]
    clocks = [name for name in clocks if name not in candidates]

    if len(candidates) == 1 and (len(lengths[candidates[0]]) > 1 or not options.columns):
        array_options = replace(options, time_column="none") if clocks else options
        signal = signal_from_array(load(candidates[0]), array_options)
        if len(lengths[candidates[0]]) == 1:
            signal = replace(signal, names=(candidates[0],))
    else:
        chosen = [candidates[index] for index in select_channels(candidates, options.columns)]
        if any(lengths[name] != lengths[chosen[0]][:1] for name in chosen):
            found = ", ".join(f"{name!r} {shapes[name]}" for name in candidates[:16])
            raise ContentError(f"it holds several arrays: {found}. Choose one with --variable.")
        check_size([len(chosen), *lengths[chosen[0]]])
        signal = Signal(np.stack([load(name).ravel() for name in chosen]), tuple(chosen))

    if signal.is_image or signal.sampling_rate is not None:
        return signal
    for name in clocks:
        if lengths[name] == [signal.samples.shape[-1]] and not options.ignores_time:
            return _timed(signal, load(name).ravel(), name, options)
    for name in shapes:
        if not lengths[name] and "".join(timing.words(_leaf(name))) in _RATE_NAMES:
            rate = float(np.real(load(name)).item())
            if not 0 < rate < np.inf:
                raise ContentError(f"its sampling rate {name!r} is {rate}, not a positive number.")
            notes = (*signal.notes, f"The sampling rate is taken from {name!r}.")
            return replace(signal, time=TimeAxis(rate, "s"), notes=notes)
    return signal


def _leaf(name: str) -> str:
    return name.rpartition(".")[2]


def _is_time_name(name: str) -> bool:
    return timing.names_time(_leaf(name)) or _leaf(name) in ("t", "tm")


def _guess_layout(shape: tuple[int, ...]) -> Layout:
    shorter, longer = sorted(shape)
    if longer >= 4 * shorter:
        return "columns" if shape[0] == longer else "rows"
    if shorter >= 32 and longer <= 2.5 * shorter:
        return "image"
    raise ContentError(
        f"its {shape} array may be an image or signals along either axis. Pass --layout columns "
        "(each column is a signal), --layout rows or --layout image."
    )


def _find_time_channel(
    samples: np.ndarray, names: tuple[str, ...], options: ReadOptions
) -> int | None:
    if options.time_column is not None:
        return None if options.ignores_time else find_name(names, options.time_column)
    is_time = samples.dtype.kind != "c" and timing.is_ramp(samples[0, :1000].astype(float))
    return 0 if is_time else None


def _timed(signal: Signal, times: np.ndarray, name: str, options: ReadOptions) -> Signal:
    sampling = timing.sampling_from_numbers(
        np.real(times).astype(float),
        _leaf(name),
        lambda row: f"sample {row + 1}",
        keep_gaps=options.keep_gaps,
    )
    notes = (*signal.notes, f"Time is taken from {name!r}.")
    return Signal(sampling.arrange(signal.samples), signal.names, sampling.axis, notes)


def _selected(signal: Signal, options: ReadOptions) -> Signal:
    if not options.columns:
        return signal
    channels = select_channels(signal.names, options.columns)
    names = tuple(signal.names[index] for index in channels)
    return replace(signal, samples=signal.samples[channels], names=names)
