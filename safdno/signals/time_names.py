"""Tell time from a signal, by a column's name and by the run of its values."""

import re

import numpy as np

from safdno.signals.signal import TimeUnit

CALENDAR = ("year", "month", "day", "hour", "minute", "second")

_TIME_WORDS = {"time", "times", "timestamp", "datetime", "date", "elapsed", "seconds", "week"}
_TIME_WORDS |= set(CALENDAR)
_QUALIFIERS = {"utc", "local", "in", "of", "decimal", "fractional", "stamp", "ts", "unix", "epoch"}
_AXIS_WORDS = {"x", "index", "idx", "sample", "samples", "n", "row", "unnamed", "id", "no", "nr"}
_AXIS_WORDS |= {"number", "num", "counter", "sequence", "seq", "point", "frame", "record", "scan"}
_SPELLINGS: dict[tuple[TimeUnit, float], str] = {
    ("s", 1e-12): "ps picosecond picoseconds",
    ("s", 1e-9): "ns nsec nanos nanosecond nanoseconds",
    ("s", 1e-6): "us μs usec μsec micros microsecond microseconds",
    ("s", 1e-3): "ms msec msecs millis millisecond milliseconds",
    ("s", 1): "s sec secs second seconds",
    ("min", 1): "min mins minute minutes",
    ("h", 1): "h hr hrs hour hours",
    ("day", 1): "d day days",
    ("day", 7): "week weeks",
    ("year", 1 / 12): "month months",
    ("year", 1): "yr year years",
}
UNITS = {word: unit for unit, spellings in _SPELLINGS.items() for word in spellings.split()}
_SPAN = re.compile(r"(?<!fraction )\b(?:of|since) (?:the )?(?:hour|day|week|month|year)\b")


def words(name: str) -> list[str]:
    """Split a name such as ``elapsedTime_ms`` into lowercase words."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def names_time(name: str) -> bool:
    """Whether a name can only mean time, as ``Time (s)`` does and ``reaction time`` does not."""
    found = set(words(name))
    return bool(found & _TIME_WORDS) and found <= _TIME_WORDS | UNITS.keys() | _QUALIFIERS


def hints_at_time(name: str) -> bool:
    """Whether a name means time provided that its values only rise or only fall.

    ``t``, ``ms``, ``run time``, ``Zeit (s)`` and ``x-axis`` do, unlike ``T`` and ``v (m/s)``.
    """
    found = words(name)
    bracketed = re.search(r"[(\[]\s*(\w+)\s*[)\]]+$", name)
    if _TIME_WORDS & set(found) or (bracketed and bracketed[1].casefold() in UNITS):
        return True
    if len(found) == 1 and len(found[0]) == 1:
        return re.fullmatch(r"t\d*", name) is not None
    is_only_a_unit = bool(found) and set(found) <= {"t", *UNITS}
    return is_only_a_unit or found in (["x", "value"], ["x", "axis"])


def named_unit(name: str) -> tuple[TimeUnit, float] | None:
    """Return the unit that a name gives, as a multiple of a `TimeUnit`. Brackets come first.

    The span that is counted through is no unit: ``day of year`` is in days.
    """
    in_brackets = " ".join(re.findall(r"[(\[](.*?)[)\]]", name))
    for text in in_brackets, name:
        candidates = _SPAN.sub("", " ".join(words(text))).split()
        if units := [UNITS[word] for word in candidates if word in UNITS]:
            return units[-1]
    return None


def has_unknown_unit(name: str) -> bool:
    """Whether a name leaves its unit open, as ``t (ticks)``, ``t (10 ms)`` or ``time of day``."""
    if _SPAN.search(" ".join(words(name))) and named_unit(name) is None:
        return True
    bracketed = re.search(r"[(\[]\s*([^()\[\]]+)[)\]]+$", name)
    if bracketed is None:
        return False
    found = set(words(bracketed[1]))
    if found & UNITS.keys():
        return re.match(r"[x×*]?\s*\.?\d", bracketed[1]) is not None
    return not found <= _TIME_WORDS | _QUALIFIERS and not UNITS.keys() & set(words(name))


def names_axis(name: str) -> bool:
    """Whether a name tells of no quantity, as none at all, ``X`` and ``sample number`` do."""
    return set(words(name)) <= _AXIS_WORDS


def is_monotonic(values: np.ndarray) -> bool:
    """Whether the values move, and nearly always in one direction."""
    steps = np.diff(values[np.isfinite(values)])
    rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(rising, falling) < 0.05 * max(rising, falling))


def is_ramp(values: np.ndarray) -> bool:
    """Whether the values rise in equal steps, but for rounding or a few gaps, and never wrap."""
    values = values.astype(float)
    if len(values) < 8 or not np.all(np.abs(values) < 1e100):
        return False
    steps = np.diff(values)
    step = np.median(steps)
    if step <= 0 or steps.min() < -2 * step:
        return False
    line = np.linspace(values[0], values[-1], len(values))
    mostly_equal = np.mean(np.abs(steps - step) <= 1e-3 * step) >= 0.9
    return bool(mostly_equal or np.max(np.abs(values - line)) < 0.4 * step)
