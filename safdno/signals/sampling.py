"""Turn the times of a file's rows into a sampling rate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from safdno.signals.read_options import ContentError, ReadOptions, check_size
from safdno.signals.signal import SECONDS, Signal, TimeAxis
from safdno.signals.time_names import has_unknown_unit, named_unit, names_axis, words

DAY, YEAR = SECONDS["day"], SECONDS["year"]

# Rounded time stamps make steps as uneven as 2, 3, 2, 3. A lost sample doubles one.
_SHORTEST_STEP, _LONGEST_STEP = 0.4, 1.6


@dataclass(frozen=True, eq=False)
class Times:
    """The time of each row, as the file gives it."""

    readings: Sequence[np.ndarray]  # two for dates that may be month first or day first
    source: str  # for the note
    label: str | None  # which may name the unit of numbers; None for dates, in Unix time
    locate: Callable[[int], str]  # names a row for a message


def with_times(signal: Signal, times: Times, options: ReadOptions) -> Signal:
    """Give `signal` its time axis, with the oldest row first and NaN where a row is absent.

    If the user has given the rate, faulty times give a note and no error.
    """
    try:
        return _on_even_grid(signal, times, options)
    except ContentError as error:
        if options.sampling_rate is None:
            raise ContentError(
                f"in {times.source}, {error} To take the rows as evenly spaced, pass "
                '`sampling_rate` or `time_column="none"`.'
            ) from None
        note = f"The rows are taken as evenly spaced, though in {times.source}, {error}"
    if _runs_backward(np.diff(times.readings[0])):
        signal = replace(signal, samples=signal.samples[:, ::-1])
    return signal.with_note(note)


def check_rates_agree(rates: Mapping[str, float], n_samples: int) -> None:
    """Refuse rates in Hz, by their sources, that differ by more than a sample over the signal."""
    if max(rates.values()) > min(rates.values()) * (1 + 1.5 / n_samples + 1e-6):
        found = ", ".join(f"{rate:g} Hz by {source}" for source, rate in rates.items())
        raise ContentError(f"its sampling rates disagree: {found}. Pass `sampling_rate`.")


def _on_even_grid(signal: Signal, times: Times, options: ReadOptions) -> Signal:
    values = _most_even_reading(times)
    if times.label is None and values.min() >= 0 and values.max() < DAY:  # a clock with no date
        values = values + DAY * np.cumsum(np.diff(values, prepend=values[0]) < -DAY / 2)
    is_counter = times.label is not None and _counts_rows(values, times.label, options)
    if is_counter and np.any(values[1:] < values[:-1]):  # it starts again, and tells nothing
        return signal.with_note(f"The counter in {times.source} is left out.")
    positions = _positions(values, times.locate, keep_gaps=options.keep_gaps)
    samples = signal.samples
    if positions is not None:
        shape = (len(samples), int(positions[-1]) + 1)
        check_size(shape)
        samples = np.full(shape, np.nan, np.result_type(samples, np.float32))
        samples[:, positions.astype(int)] = signal.samples
    if is_counter:
        signal = replace(signal, samples=samples)
        return signal.with_note(f"The counter in {times.source} is left out, and gives no rate.")
    if times.label is not None and has_unknown_unit(times.label):
        signal = replace(signal, samples=samples if values[-1] > values[0] else samples[:, ::-1])
        return signal.with_note(f"The unit of {times.source} is not known, so it gives no rate.")
    n_steps = samples.shape[-1] - 1
    step = float(values[-1] - values[0]) / n_steps
    offsets = np.arange(n_steps + 1.0) if positions is None else positions
    offsets *= step
    offsets -= values
    offsets += values[0]
    worst = int(np.argmax(np.abs(offsets, out=offsets)))
    scatter = offsets[worst] / abs(step)
    if scatter > 1:
        raise ContentError(
            f"time is unevenly spaced: {times.locate(worst)} is {scatter:.3g} steps away from an "
            "even grid."
        )

    start = float(min(values[0], values[-1]))
    if times.label is None:
        axis = _axis_of_dates(start, abs(step), n_steps)
    else:
        axis = axis_of_numbers(start, abs(step), times.label)
    axis = replace(axis, rate=_roundest(axis.rate, min(2 * scatter / n_steps, 0.01) + 1e-12))
    signal = replace(signal, samples=samples if step > 0 else samples[:, ::-1], time=axis)
    unit = ", as seconds" if times.label is not None and names_axis(times.label) else ""
    return signal.with_note(f"Time is taken from {times.source}{unit}.")


def _counts_rows(values: np.ndarray, label: str, options: ReadOptions) -> bool:
    """Whether these are whole numbers, other than Unix time, that nothing declares to be time."""
    first = values[:1000]
    if not names_axis(label) or (options.time_column and first[1] - first[0] != 1):
        return False
    return bool(first[0] < 1e8 and np.all(first == np.rint(first)))


def _most_even_reading(times: Times) -> np.ndarray:
    """Check that each row has a time, and choose the order of day and month."""
    valid = [(reading > -1e100) & (reading < 1e100) for reading in times.readings]
    readings = [
        each for each, is_valid in zip(times.readings, valid, strict=True) if is_valid.all()
    ]
    if not readings:
        row = times.locate(int(np.argmin(valid[0])))
        raise ContentError(f"{row} has no date or time that can be read.")
    if len(readings[0]) < 2:
        raise ContentError("there is only one row of data.")
    if len(readings) == 1:
        return readings[0]
    steps = [np.abs(np.diff(reading)) for reading in readings]
    longest = [step.max() for step in steps]
    both_even = all(step.max() <= 1.2 * step.min() for step in steps)
    if both_even and not np.isclose(longest[0], longest[1], rtol=0.01):
        raise ContentError(
            f"the dates, as at {times.locate(1)}, may be day first or month first. Write them "
            "year first, as 2024-01-31."
        )
    return readings[np.argmin(longest)]


def _positions(
    times: np.ndarray, locate: Callable[[int], str], *, keep_gaps: bool
) -> np.ndarray | None:
    """Count the steps from the first row to each; return None if no row is absent."""
    steps = np.diff(times)
    if _runs_backward(steps):
        steps *= -1
    usual = max(np.quantile(steps[: 2**16], 0.5, method="lower"), 1e-100)
    if steps.min() < _SHORTEST_STEP * usual:
        row = locate(int(np.argmax(steps < _SHORTEST_STEP * usual)) + 1)
        raise ContentError(f"time repeats, goes back or steps too little at {row}.")
    gaps = np.flatnonzero(steps > _LONGEST_STEP * usual)
    if not len(gaps):
        return None
    lengths = steps[gaps] / np.mean(steps, where=steps <= _LONGEST_STEP * usual)
    if not keep_gaps:
        raise ContentError(
            f"time has {len(gaps)} gap(s), the first before {locate(int(gaps[0]) + 1)}, which "
            f"comes {lengths[0]:.3g} steps after the row above it. Pass `keep_gaps=True` to take "
            "the absent rows as missing values."
        )
    advances = np.ones(len(times))
    advances[0], advances[gaps + 1] = 0, np.rint(lengths)
    return np.cumsum(advances, out=advances)


def _runs_backward(steps: np.ndarray) -> bool:
    return bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))


def _axis_of_dates(start: float, step: float, n_steps: int) -> TimeAxis:
    if step >= 0.9 * DAY and step * (n_steps + 1) > 2 * YEAR:
        return TimeAxis(YEAR / step, "year", 1970 + start / YEAR)
    return TimeAxis(DAY / step, "day") if step >= 3600 else TimeAxis(1 / step, "s")


def axis_of_numbers(start: float, step: float, label: str) -> TimeAxis:
    """Give the axis of times in the unit that `label` names, or else in seconds."""
    if named := named_unit(label):
        unit, scale = named
    elif {"date", "datetime"} & set(words(label)) and start < 1e5:
        unit, scale = ("year", 1) if start < 3000 else ("day", 1)  # as a spreadsheet counts
    elif "timestamp" in "".join(words(label)) and 30_000 < start < 55_000:  # 1982 to 2050
        raise ContentError(
            f"the time stamps, such as {start:.10g}, may be seconds or a spreadsheet's days. "
            "Add (s) or (days) to their name."
        )
    else:  # only Unix time is this large, and its size tells its unit
        unit, scale = "s", next((10.0**-n for n in (9, 6, 3) if start > 10.0 ** (n + 8)), 1)
    is_unix_time = unit == "s" and start * scale > 1e8
    return TimeAxis(1 / (step * scale), unit, 0.0 if is_unix_time else start * scale)


def _roundest(rate: float, uncertainty: float) -> float:
    """Return the roundest rate that the times' own scatter allows: 360, not 359.993."""
    candidates = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next((near for near in candidates if abs(near - rate) <= uncertainty * rate), rate)
