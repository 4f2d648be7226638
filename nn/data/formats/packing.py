"""Packing and missing values, as the NetCDF attribute conventions define them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

PACKING_ATTRIBUTES = (
    "scale_factor",
    "add_offset",
    "_FillValue",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "_Unsigned",
)


def unpack(values: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """Give the physical values of stored ones, with NaN for those that are missing."""
    given = {key: np.ravel(attributes[key]) for key in PACKING_ATTRIBUTES if key in attributes}
    if not given:
        return values
    stored_type = values.dtype
    is_unsigned = "_Unsigned" in given and given["_Unsigned"].astype(str)[0].lower() == "true"

    def as_stored(numbers: np.ndarray) -> np.ndarray:
        """Round as the values were: -999.9 in float64 is not -999.9 in float32."""
        if stored_type.kind == "f":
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

    for key in ("_FillValue", "missing_value"):
        for marker in given.get(key, ()):
            # Some writers store the marker as text.
            number = np.asarray(float(marker) if isinstance(marker, str | bytes) else marker)
            physical[values == as_stored(number)] = np.nan
    for key, end, is_outside in (("valid_min", 0, np.less), ("valid_max", -1, np.greater)):
        bounds = given.get(key, given.get("valid_range"))
        if bounds is not None:
            # A fractional bound on packed integers can only be in physical units.
            in_physical_units = bounds.dtype.kind == "f" and stored_type.kind != "f"
            compared = physical if in_physical_units else values
            physical[is_outside(compared, as_stored(bounds)[end])] = np.nan
    return physical
