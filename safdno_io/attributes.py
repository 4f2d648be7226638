"""Labels, packing and missing values, as NetCDF's attribute conventions define them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_MISSING = ("_FillValue", "missing_value")
_NUMBERS = ("scale_factor", "add_offset", *_MISSING, "valid_range", "valid_min", "valid_max")
_LABELS = ("units", "long_name", "standard_name", "calendar", "axis", "coordinates", "bounds")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)

NAMES = (*_NUMBERS, *_LABELS, "_Unsigned")


def plain_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Give text as a string, several texts as a list, and numbers as a flat array."""
    plain: dict[str, Any] = {}
    for name, value in attributes.items():
        values = np.ravel(value)
        if values.dtype.kind in "biuf":
            plain[name] = values
            continue
        texts = [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in values]
        if name in _NUMBERS:  # some writers store these as text
            plain[name] = np.array(_NUMBER.findall(" ".join(texts)), float)
        else:
            plain[name] = " ".join(texts) if name in NAMES else texts
    return plain


def unpack(values: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """Give the physical values of stored ones, with NaN for those that are missing."""
    given = {key: attributes[key] for key in _NUMBERS if len(attributes.get(key, ()))}
    is_unsigned = str(attributes.get("_Unsigned")).lower() == "true"
    stored_type = values.dtype
    if not (given or is_unsigned) or stored_type.kind not in "iuf":
        return values

    def as_stored(numbers: np.ndarray) -> np.ndarray:
        """Round as the values were: -999.9 in float64 is not -999.9 in float32."""
        if stored_type.kind == "f":
            with np.errstate(over="ignore"):
                return numbers.astype(stored_type)
        if is_unsigned and numbers.dtype.kind == "i":
            return numbers.astype(f"u{stored_type.itemsize}")
        return numbers

    values = as_stored(values) if is_unsigned else values
    is_packed = "scale_factor" in given or "add_offset" in given
    physical = values.astype(np.float64 if is_packed else np.result_type(values, np.float32))
    if is_packed:
        physical *= float(given.get("scale_factor", [1])[0])
        physical += float(given.get("add_offset", [0])[0])
    for key in _MISSING:
        for marker in as_stored(given.get(key, np.empty(0))):
            physical[values == marker] = np.nan
    for key, end, is_outside in (("valid_min", 0, np.less), ("valid_max", -1, np.greater)):
        bounds = given.get(key, given.get("valid_range"))
        if bounds is not None:
            # A fractional bound on packed integers can only be in physical units.
            in_physical_units = bounds.dtype.kind == "f" and stored_type.kind != "f"
            compared = physical if in_physical_units else values
            physical[is_outside(compared, as_stored(bounds)[end])] = np.nan
    return physical
