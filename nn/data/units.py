"""Comparing units that are spelled in different ways."""

import re
from collections import Counter

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_SPELLINGS = {
    "m": "meter meters metre metres",
    "km": "kilometer kilometers kilometre kilometres",
    "K": "kelvin kelvins degk deg_k degree_k degrees_k",
    "degC": "celsius °c degc deg_c degree_c degrees_c degree_celsius degrees_celsius",
    "Pa": "pascal pascals pa",
    "degrees": "degree deg degrees_north degree_north degrees_n degrees_east degree_east degrees_e",
    "ns": "nanosecond nanoseconds",
    "us": "microsecond microseconds",
    "ms": "millisecond milliseconds",
    "s": "sec secs second seconds",
    "min": "mins minute minutes",
    "h": "hr hrs hour hours",
    "d": "day days",
    "month": "months",
    "year": "years yr yrs",
}
_SYMBOL_OF = {word: symbol for symbol, words in _SPELLINGS.items() for word in words.split()}
_FACTOR = re.compile(r"(?P<over>/\s*)?(?P<name>(?:[^\W\d]|[%°])+)(?:\*\*|\^)?(?P<power>-?\d+)?")


def are_same_units(first: str | None, second: str | None) -> bool:
    """Tell that ``m/s`` is ``m s-1``. Units that are not stated agree with any."""
    return not first or not second or _factors(first) == _factors(second)


def seconds_in(units: str | None) -> float | None:
    """Give the length of a unit of time, such as ``days since 2000-01-01``, if it is known."""
    word = (units or "").strip().partition(" ")[0].lower()
    return _SECONDS.get(_SYMBOL_OF.get(word, word))


def _factors(units: str) -> tuple[dict[str, int], float]:
    """Give the power of each symbol, and the number in front, as in ``1e-3 m``."""
    number = re.match(r"\s*\d+\.?\d*(?:[eE][-+]?\d+)?", units)
    powers: Counter[str] = Counter()
    for match in _FACTOR.finditer(units, number.end() if number else 0):
        symbol = _SYMBOL_OF.get(match["name"].lower(), match["name"])
        powers[symbol] += int(match["power"] or 1) * (-1 if match["over"] else 1)
    return dict(powers), float(number[0]) if number else 1.0
