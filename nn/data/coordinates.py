"""Finding the coordinates of an array in its file, and what they say about its axes."""

import re
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nn.data.variables import GRID_ROLES, ROLE_OF, ROLES, plain_name
from safdno_io.arrays import StoredArray
from safdno_io.containers import Container

if TYPE_CHECKING:
    import xarray as xr

_KEPT_LABELS = ("units", "long_name", "standard_name", "calendar", "axis")
_WORDS = ROLE_OF | {"xi": "x", "rlon": "x", "east": "x", "eta": "y", "rlat": "y", "north": "y"}
_WORDS |= {"step": "time", "ensemble": "sample", "ens": "sample", "number": "sample"}
_GRID_NAME = re.compile(r"n?([xyz])[a-z]?")  # as in nx, xc or yt
_loaded: weakref.WeakKeyDictionary[StoredArray, np.ndarray] = weakref.WeakKeyDictionary()


def labels_of(array: StoredArray) -> dict[str, Any]:
    """Give the attributes that still hold once the values are unpacked."""
    return {key: str(array.attributes[key]) for key in _KEPT_LABELS if key in array.attributes}


def role_of_dimension(container: Container, dim: str, among: Sequence[str] = ROLES) -> str | None:
    """Tell what a dimension means, from its name or from its coordinate's attributes."""
    name = plain_name(dim)
    if name in ROLE_OF:
        return ROLE_OF[name]
    labels = labels_of(container.arrays[dim]) if dim in container.arrays else {}
    if " since " in labels.get("units", ""):
        return "time"
    texts = [labels.get("axis", ""), labels.get("standard_name", ""), name]
    for word in re.findall(r"[a-z]+", " ".join(texts).lower()):
        if _WORDS.get(word) in among:
            return _WORDS[word]
    match = _GRID_NAME.fullmatch(name)
    return match[1] if match else None


def named_vectors(container: Container) -> dict[str, StoredArray]:
    """Give the vector that is named as each axis is, such as ``t`` or ``x-coordinate``."""
    vectors: dict[str, StoredArray] = {}
    for key, array in container.arrays.items():
        role = ROLE_OF.get(key.rpartition("/")[2].lower().removesuffix("-coordinate"))
        is_vector = array.size > 1 and array.size in array.shape and array.dtype.kind in "iuf"
        if role in (*GRID_ROLES, "time") and is_vector and is_monotonic(_values(array).ravel()):
            vectors.setdefault(role, array)
    return vectors


def coordinates_of(
    container: Container, array: StoredArray, roles: Sequence[str], keys: Mapping[str, str]
) -> "dict[str, xr.Variable]":
    """Give the coordinate of each axis that has one; a layout's `keys` name some."""
    found = {}
    vectors = {} if array.dims else named_vectors(container)
    vectors |= {role: container[key] for role, key in keys.items() if container.find(key)}
    for place, (role, size) in enumerate(zip(roles, array.shape, strict=True)):
        dim = array.dims[place] if array.dims else role
        vector = _along(container, array, dim, role) if array.dims else vectors.get(role)
        # PDEBench's files list one time more than they have frames.
        lengths = (size, size + 1) if role == "time" else (size,)
        if vector is not None and role not in ("channel", "point") and vector.size in lengths:
            found[role] = _coordinate(dim, vector, size)
    if "time" not in roles and (name := scalar_time(container, array)):
        found["time"] = _coordinate(name, container[name], 1)
    return found


def entries_along(container: Container, dim: str) -> list[float] | list[str] | None:
    """Give the numbers or the names by which a file tells the entries of a dimension apart."""
    vector = container.arrays.get(dim)
    if vector is None or vector.dims[:1] != (dim,):
        return None
    if vector.dtype.kind in "iuf":
        return _values(vector).tolist() if len(vector.shape) == 1 else None
    # Classic NetCDF stores a name as a row of letters.
    rows = vector.load().reshape(vector.shape[0], -1).tolist()
    if all(isinstance(piece, bytes) for row in rows for piece in row):
        return [b"".join(row).decode(errors="replace") for row in rows]
    return ["".join(map(str, row)) for row in rows]


def scalar_time(container: Container, array: StoredArray) -> str | None:
    """Name the single time of an array that has no time axis, if its file gives one."""
    names = [
        name
        for name in [*_listed(container, array), "time"]
        if name in container.arrays and container.arrays[name].size == 1
    ]
    # Beside a valid_time, as in files made from GRIB, the time is when the forecast began.
    names.sort(key=lambda name: name != "valid_time")
    named = [name for name in names if ROLE_OF.get(name.lower()) == "time"]
    dated = [name for name in names if " since " in labels_of(container[name]).get("units", "")]
    return next(iter(named + dated), None)


def auxiliary_coordinates(container: Container, array: StoredArray) -> dict[str, StoredArray]:
    """Give the coordinates that an array lists beside those of its dimensions."""
    listed = {name: container.arrays[name] for name in _listed(container, array)}
    return {name: each for name, each in listed.items() if each.dims and name not in array.dims}


def is_monotonic(values: np.ndarray) -> bool:
    """Tell whether the values only rise, or only fall."""
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _coordinate(dim: str, vector: StoredArray, size: int) -> "xr.Variable":
    import xarray as xr  # slow to import, and plain arrays never need it

    return xr.Variable(dim, _values(vector).ravel()[:size], labels_of(vector), {"source": vector})


def _listed(container: Container, array: StoredArray) -> list[str]:
    names = str(array.attributes.get("coordinates", "")).split()
    return [name for name in names if name in container.arrays]


def _along(container: Container, array: StoredArray, dim: str, role: str) -> StoredArray | None:
    key = container.find(dim)
    own = container.arrays[key] if key and container.arrays[key].dims == (dim,) else None
    if role == "time" and (own is None or "units" not in own.attributes):
        # Some models only count the records, and keep the dates beside them.
        for other in auxiliary_coordinates(container, array).values():
            if other.dims == (dim,) and " since " in other.attributes.get("units", ""):
                return other
    return own if own is not None and own.dtype.kind in "iuf" else None


def _values(array: StoredArray) -> np.ndarray:
    """Read a coordinate once, though each of its variables asks for it."""
    if array not in _loaded:
        _loaded[array] = array.load().astype(np.float64)
    return _loaded[array]
