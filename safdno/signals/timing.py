"""Recognize a time column, and turn its values into a sampling rate."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from safdno.signals.signal import ContentError, TimeAxis, TimeUnit, check_size

DAY = 86400.0
YEAR = 365.25 * DAY

_TIME_WORDS = {"time", "times", "timestamp", "datetime", "date", "elapsed", "seconds"}
_TIME_WORDS |= {"year", "month", "week", "day", "hour", "minute", "second"}
_QUALIFIERS = {"utc", "local", "in", "of", "decimal", "fractional", "stamp", "unix", "epoch"}
_COUNTER_WORDS = {"", "index", "idx", "sample", "samples", "n", "row", "unnamed", "id", "no"}
_UNIT_WORDS: dict[tuple[TimeUnit, float], str] = {
    ("s", 1e-9): "ns nanoseconds",
    ("s", 1e-6): "us μs usec microseconds",
    ("s", 1e-3): "ms msec millis milliseconds",
    ("s", 1): "s sec secs second seconds",
    ("min", 1): "min mins minute minutes",
    ("h", 1): "h hr hrs hour hours",
    ("day", 1): "d day days",
    ("day", 7): "week weeks",
    ("year", 1 / 12): "month months",
    ("year", 1): "yr year years",
}
_UNITS = {word: unit for unit, spellings in _UNIT_WORDS.items() for word in spellings.split()}

# Rounded time stamps make steps as uneven as 2, 3, 2, 3. A lost sample doubles one.
_SHORTEST_STEP, _LONGEST_STEP = 0.4, 1.6
_IGNORE_TIME = "pass --time-column none to take the rows as evenly spaced"


class Sampling(NamedTuple):
    """A time axis, and where each row lies on it if rows are out of order or absent."""

    axis: TimeAxis
    positions: np.ndarray | None

    def arrange(self, samples: np.ndarray) -> np.ndarray:
        """Put ``(channels, rows)`` in time order, with NaN where a row is absent."""
        if self.positions is None:
            return samples
        shape = (len(samples), int(self.positions.max()) + 1)
        check_size(shape)
        arranged = np.full(shape, np.nan, dtype=np.result_type(samples, np.float32))
        arranged[:, self.positions] = samples
        return arranged


def words(name: str) -> list[str]:
    """Split a name such as ``elapsedTime_ms`` into lowercase words."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def names_time(name: str) -> bool:
    """Whether a name can only mean time, as ``Time (s)`` does and ``reaction time`` does not."""
    found = set(words(name))
    return bool(found & _TIME_WORDS) and found <= _TIME_WORDS | _UNITS.keys() | _QUALIFIERS


def hints_at_time(name: str) -> bool:
    """Whether a name means time provided that its values only rise or only fall."""
    found = words(name)
    return bool(_TIME_WORDS & set(found)) or (bool(found) and set(found) <= {"t", *_UNITS})


def names_counter(name: str) -> bool:
    """Whether a name suits a row number."""
    return "".join(words(name)[:1]) in _COUNTER_WORDS


def is_monotonic(values: np.ndarray) -> bool:
    """Whether the values move, and nearly always in one direction."""
    steps = np.diff(values[np.isfinite(values)])
    rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(rising, falling) < 0.05 * max(rising, falling))


def is_ramp(values: np.ndarray) -> bool:
    """Whether the values rise in equal steps, but for rounding or a few gaps."""
    if len(values) < 8 or not np.all(np.abs(values) < 1e100):
        return False
    steps = np.diff(values)
    step = np.median(steps)
    line = np.linspace(values[0], values[-1], len(values))
    mostly_equal = np.mean(np.abs(steps - step) <= 1e-3 * step) >= 0.9
    return bool(step > 0 and (mostly_equal or np.max(np.abs(values - line)) < 0.4 * step))


def sampling_from_numbers(
    times: np.ndarray, label: str, locate: Callable[[int], str], *, keep_gaps: bool
) -> Sampling:
    """Derive the sampling from numbers whose unit `label` may name; the default is seconds."""
    step, positions = _even_step(times, locate, keep_gaps)
    start = float(min(times[0], times[-1]))
    named = [_UNITS[word] for word in words(label) if word in _UNITS]
    if named:
        unit, scale = named[-1]
    elif step == 1 and names_counter(label):
        return Sampling(TimeAxis(), positions)
    elif "date" in words(label):  # a decimal year, or a spreadsheet's count of days
        unit, scale = ("year", 1) if start < 3000 else ("day", 1)
    else:  # only Unix time is this large, and its size tells its unit
        unit, scale = "s", next((10.0**-n for n in (9, 6, 3) if start > 10.0 ** (n + 8)), 1)
    is_unix_time = unit == "s" and start * scale > 1e8
    rate = _round_rate(1 / (step * scale), times, positions)
    return Sampling(TimeAxis(rate, unit, 0.0 if is_unix_time else start * scale), positions)


def sampling_from_stamps(
    seconds: np.ndarray, locate: Callable[[int], str], *, keep_gaps: bool
) -> Sampling:
    """Derive the sampling from Unix times, in seconds, days or years as suits the spacing."""
    step, positions = _even_step(seconds, locate, keep_gaps)
    if step >= 0.9 * DAY and step * len(seconds) > 2 * YEAR:
        first = 1970 + min(seconds[0], seconds[-1]) / YEAR
        rate = _round_rate(YEAR / step, seconds, positions)
        return Sampling(TimeAxis(rate, "year", float(first)), positions)
    if step >= 3600:
        return Sampling(TimeAxis(_round_rate(DAY / step, seconds, positions), "day"), positions)
    return Sampling(TimeAxis(_round_rate(1 / step, seconds, positions), "s"), positions)


def _even_step(
    times: np.ndarray, locate: Callable[[int], str], keep_gaps: bool
) -> tuple[float, np.ndarray | None]:
    """Return the mean step, and the rows' positions unless they are 0, 1, 2, ..."""
    if len(times) < 2:
        raise ContentError("there is only one row of data.")
    is_valid = np.abs(times) < 1e100
    if not is_valid.all():
        raise ContentError(
            f"{locate(int(np.argmin(is_valid)))} has no time. Correct it, or {_IGNORE_TIME}."
        )
    steps = np.diff(times)
    is_reversed = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    if is_reversed:
        steps *= -1
    usual = max(np.quantile(steps, 0.5, method="lower"), 1e-100)
    if steps.min() < _SHORTEST_STEP * usual:
        row = int(np.argmax(steps < _SHORTEST_STEP * usual)) + 1
        raise ContentError(
            f"time repeats, goes back or steps too little at {locate(row)}. Sort the rows and "
            f"remove repeats, or {_IGNORE_TIME}."
        )
    positions = None
    gaps = np.flatnonzero(steps > _LONGEST_STEP * usual)
    if len(gaps):
        usual = np.mean(steps, where=steps <= _LONGEST_STEP * usual)
        if not keep_gaps:
            raise ContentError(
                f"time has {len(gaps)} gap(s), the first before {locate(int(gaps[0]) + 1)}, "
                f"which comes {steps[gaps[0]] / usual:.3g} steps after the row above it. Pass "
                f"--fill to interpolate the absent rows, or {_IGNORE_TIME}."
            )
        advances = np.ones_like(steps)
        advances[gaps] = np.rint(steps[gaps] / usual)
        check_size([advances.sum()])
        positions = np.concatenate([[0], np.cumsum(advances)]).astype(np.int64)
    del steps

    step, offsets = _fit_line(times, positions)
    if offsets.max() > 1:
        raise ContentError(
            f"time is unevenly spaced: {locate(int(np.argmax(offsets)))} is "
            f"{offsets.max():.3g} steps away from an even grid. Resample it, or {_IGNORE_TIME}."
        )
    if is_reversed:
        positions = np.arange(len(times)) if positions is None else positions
        positions = positions[-1] - positions
    return abs(step), positions


def _fit_line(times: np.ndarray, positions: np.ndarray | None) -> tuple[float, np.ndarray]:
    """Return the step of the line through the end times, and each time's distance in steps."""
    offsets = np.arange(len(times), dtype=float) if positions is None else positions.astype(float)
    offsets -= offsets[0]
    step = float((times[-1] - times[0]) / offsets[-1])
    offsets -= (times - times[0]) / step
    return step, np.abs(offsets, out=offsets)


def _round_rate(rate: float, times: np.ndarray, positions: np.ndarray | None) -> float:
    """Return the roundest rate that the times' own scatter allows: 360, not 359.993."""
    n_steps = len(times) - 1 if positions is None else positions.max()
    uncertainty = min(2 * _fit_line(times, positions)[1].max() / n_steps, 0.01) + 1e-12
    candidates = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next((near for near in candidates if abs(near - rate) <= uncertainty * rate), rate)
