"""Published layouts, and common names, by which a file is understood with no description."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nn.data.variables import GRID_ROLES
from safdno_io.containers import Container

_PAIRS = (
    ("inputs", "targets"),
    ("input", "target"),
    ("inputs", "outputs"),
    ("input", "output"),
    ("a", "u"),
    ("x", "y"),
    ("0", "1"),  # a saved tuple
    ("arr_0", "arr_1"),  # numpy.savez(path, x, y)
)
# As in x_train.
_SPLIT_WORD = re.compile(r"[-_]?(training|train|testing|test|validation|valid|val)[-_]?")
_FLOW_FIELDS = ("density", "pressure", "Vx", "Vy", "Vz")
_MESH_CHANNELS = {"NACA_Cylinder_": "channel=4", "Pipe_": "channel=0"}  # Mach number; velocity


@dataclass(frozen=True)
class Layout:
    """What is known about a file: defaults for whatever its description leaves out."""

    inputs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    axes: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    coordinates: dict[str, str] = field(default_factory=dict)  # the array of each axis


def recognize(container: Container) -> Layout:
    """Tell the layout from the names and shapes of the arrays."""
    finders = (_the_well, _pdebench, _darcy, _navier_stokes, _plasticity, _mesh, _named_pair)
    return next(filter(None, (finder(container) for finder in finders)), Layout())


def _ranks(container: Container, *names: str) -> tuple[int | None, ...]:
    arrays = container.arrays
    return tuple(len(arrays[name].shape) if name in arrays else None for name in names)


def _windows(frames_in: int, frames_out: int, n_frames: int) -> dict[str, int]:
    """Give the paper's one window per trajectory, shortened if the trajectories are."""
    frames_in = max(min(frames_in, n_frames // 2), 1)
    return {"frames_in": frames_in, "frames_out": frames_out, "window_step": 0}


def _darcy(container: Container) -> Layout | None:
    if _ranks(container, "coeff", "sol") != (3, 3):
        return None
    axes = dict.fromkeys(("coeff", "sol"), "sample,x,y")
    return Layout(("coeff",), ("sol",), axes, {"grid": "nodes", "periodic": False})


def _navier_stokes(container: Container) -> Layout | None:
    if _ranks(container, "a", "u") != (3, 4) or "t" not in container.arrays:
        return None
    *shape, n_frames = container["u"].shape
    if (tuple(shape), n_frames) != (container["a"].shape, container["t"].size):
        return None
    options = {"grid": "left", "periodic": True, **_windows(10, 10, n_frames)}
    return Layout((), ("u",), {"a": "sample,x,y", "u": "sample,x,y,time"}, options)


def _plasticity(container: Container) -> Layout | None:
    if _ranks(container, "input", "output") != (2, 5):
        return None
    shape = container["output"].shape
    if shape[:2] != container["input"].shape or shape[-1] != 4:
        return None
    axes = {"input": "sample,x", "output": "sample,x,y,time,channel"}
    options = {"grid": "nodes", "periodic": False, "query_time": True}
    return Layout(("input",), ("output",), axes, options)


def _mesh(container: Container) -> Layout | None:
    for prefix in (name[:-1] for name in container.arrays if name.endswith("Q")):
        x, y, q = (prefix + letter for letter in "XYQ")
        if _ranks(container, x, y, q) == (3, 3, 4):
            channel = _MESH_CHANNELS.get(prefix, "channel")
            axes = {x: "sample,x,y", y: "sample,x,y", q: f"sample,{channel},x,y"}
            return Layout((x, y), (q,), axes, {"grid": "nodes", "periodic": False})
    return None


def _pdebench(container: Container) -> Layout | None:
    arrays = container.arrays
    if {"data", "grid/t", "grid/x"} <= arrays.keys():  # a group for each simulation
        grid = ",".join(role for role in GRID_ROLES if f"grid/{role}" in arrays)
        options = {"grid": "centers", **_windows(10, 10, arrays["grid/t"].size)}
        return Layout((), ("data",), {"data": f"time,{grid},channel"}, options)
    if "x-coordinate" not in arrays:
        return None
    roles = [role for role in GRID_ROLES if f"{role}-coordinate" in arrays]
    grid = ",".join(roles)
    if _ranks(container, "nu", "tensor", "t-coordinate") == (3, 4, None):  # its Darcy flow
        axes = {"nu": "sample,x,y", "tensor": "sample,channel,x,y"}
        return Layout(("nu",), ("tensor",), axes, {"grid": "centers", "periodic": False})
    names = ("tensor", *_FLOW_FIELDS)
    targets = tuple(name for name in names if _ranks(container, name) == (2 + len(roles),))
    if not targets:
        return None
    frames = 10 if len(roles) == 1 else 5
    # Only the file's name tells of open ends.
    words = set(Path(container.name).stem.lower().split("_"))
    is_open = "cfd" in words and not words.isdisjoint({"trans", "shock"})
    return Layout(
        (),
        targets,
        dict.fromkeys(targets, f"sample,time,{grid}"),
        {"grid": "centers", "periodic": not is_open}
        | _windows(frames, frames, arrays[targets[0]].shape[1]),
    )


def _the_well(container: Container) -> Layout | None:
    groups = container.group_attributes
    dims = list(groups.get("dimensions", {}).get("spatial_dims", ()))
    if not (1 <= len(dims) <= len(GRID_ROLES) and "t0_fields" in groups):
        return None
    inputs, targets, axes = [], [], {}
    for group, rank in (("t0_fields", 0), ("t1_fields", 1), ("t2_fields", 2), ("scalars", None)):
        for name in groups.get(group, {}).get("field_names", ()):
            key = f"{group}/{name}"
            roles = _well_roles(container, key, len(dims), rank)
            axes[key] = ",".join(roles)
            name = name if container.find(name) == key else key
            if "time" not in roles:
                inputs.append(name)
            elif rank is not None:
                targets.append(name)
    wrapped = {
        dim
        for key, marks in groups.items()
        if key.startswith("boundary_conditions/")
        and "periodic" in str(marks.get("bc_type")).lower()
        for dim in marks.get("associated_dims", ())
    }
    options = {"periodic": tuple(dim in wrapped for dim in dims), "frames_in": 4, "frames_out": 1}
    coordinates = {role: f"dimensions/{dim}" for role, dim in zip(GRID_ROLES, dims, strict=False)}
    return Layout(tuple(inputs), tuple(targets), axes, options, coordinates)


def _well_roles(container: Container, key: str, n_dims: int, rank: int | None) -> list[str]:
    """Name the axes of a tensor field of some rank, or of a scalar if that is None."""
    array = container[key]
    flags = array.attributes
    roles = [role for role in ("sample", "time") if np.all(flags.get(f"{role}_varying", True))]
    if rank is None:
        return roles
    grid = list(GRID_ROLES[:n_dims])
    # An axis along which the field is constant has length 1, or is left out.
    n_other = len(array.shape) - len(roles)
    has_matrix = rank == 2 and array.shape[-2:] == (n_dims, n_dims)
    n_channel_axes = 2 if has_matrix else min(rank, 1)
    if n_other - n_channel_axes < n_dims:
        varying = flags.get("dim_varying", ())
        grid = [role for role, varies in zip(grid, varying, strict=False) if varies]
    return [*roles, *grid, *["channel"] * n_channel_axes]


def _named_pair(container: Container) -> Layout | None:
    sizes = {key: array.size for key, array in container.arrays.items()}
    leaves = {key: key.rpartition("/")[2].casefold() for key in sizes}
    # Files such as flow_input.pt and flow_output.pt share the word before the telling one.
    starts = {re.sub(r"(?<=[-_]).*", "", leaf) for leaf in leaves.values()}
    prefix = starts.pop() if len(starts) == 1 else ""
    keys = defaultdict(list)
    for key, leaf in leaves.items():
        bare = {_SPLIT_WORD.sub("", name) for name in (leaf, leaf.removeprefix(prefix))}
        for name in bare:
            keys[name].append(key)
    for names in _PAIRS:
        sides = [[k for k in keys[name] if "train" in k.casefold()] or keys[name] for name in names]
        if not all(len(side) == 1 for side in sides):
            continue
        pair, related = [side[0] for side in sides], keys[names[0]] + keys[names[1]]
        # Beside an array that is as large, x and y are more likely its coordinates.
        largest_other = max((size for key, size in sizes.items() if key not in related), default=0)
        if len(names[0]) > 1 or largest_other < max(sizes[key] for key in pair):
            return Layout((pair[0],), (pair[1],))
    return None
