"""From files, folders, patterns and xarray objects to parts whose samples are joined."""

import glob
import itertools
import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nn.data.torch_files import read_torch, wrap_array
from safdno_io.arrays import StoredArray
from safdno_io.containers import Container, open_container
from safdno_io.numpy_files import UNNAMED

SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".mat", ".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".cdf")

_ZARR_MARKS = ("zarr.json", ".zgroup")
_NUMBERED_STEM = re.compile(r"(?P<name>.*?)[-_. ]*(?P<number>\d+)")
_NUMBERED_GROUP = re.compile(r"(?P<group>[^/\d]*\d+)/(?P<name>.+)")


@dataclass(frozen=True, eq=False)
class Part(Container):
    """The arrays of one simulation, or of one batch of them, from one file or from several."""

    is_group: bool = False  # one of a file's numbered groups, each a single simulation
    homes: Mapping[str, Container] = field(default_factory=dict)  # of arrays from other files

    def find(self, name: str) -> str | None:
        """Give an array's key; a file's only array may also be called as the file is."""
        is_stem = list(self.arrays) == [UNNAMED] and name == Path(self.name).stem
        return UNNAMED if is_stem else super().find(name)

    def fields(self) -> list[str]:
        """Name the arrays that are neither a single number nor the coordinate of a dimension."""
        return [key for key, each in self.arrays.items() if each.size > 1 and each.dims != (key,)]

    def home_of(self, name: str) -> Container:
        """Give the file that holds an array, and so its coordinates."""
        return self.homes.get(self.find(name) or name, self)


def is_xarray(value: Any) -> bool:
    """Tell an xarray object, without importing xarray."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.Dataset | xarray.DataArray)


def open_source(source: Any) -> tuple[str, list[Part]]:
    """Give a name for the source and its parts, in a fixed order."""
    if isinstance(source, np.ndarray | torch.Tensor):
        return "the array", [Part("the array", {UNNAMED: wrap_array(source, "the array")})]
    is_single = isinstance(source, str | os.PathLike) or is_xarray(source)
    entries = [source] if is_single else list(source)
    if not entries:
        raise ValueError("Name a file of data.")
    if all(map(is_xarray, entries)):
        from safdno_io.labelled import from_xarray

        names = ["the data"] if is_single else [f"data set {n}" for n in range(len(entries))]
        return "the data", [Part(**vars(each)) for each in map(from_xarray, entries, names)]
    name = str(entries[0]) + (f" and {len(entries) - 1} more" if len(entries) > 1 else "")
    paths = [path for entry in entries for path in _expand(Path(entry).expanduser())]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"{name}: the same file is listed twice.")
    parts = [Part(**vars(_open(path))) for path in paths]
    if len(parts) > 1 and all(list(part.arrays) == [UNNAMED] for part in parts):
        return name, _join_unnamed(name, parts)
    return name, [group for part in parts for group in _split_groups(part)]


def join_variables(parts: list[Part], names: Sequence[str]) -> list[Part]:
    """Put together files that each hold other ones of the variables, as u.nc and v.nc do.

    A single file, such as that of the sea floor, serves all the simulations.
    """
    kinds: dict[tuple[str, ...], list[Part]] = defaultdict(list)
    for part in parts:
        kinds[tuple(name for name in names if part.find(name))].append(part)
    held = [name for kind in kinds for name in kind]
    count = max(map(len, kinds.values()))
    are_apart = len(kinds) > 1 and all(kinds) and len(set(held)) == len(held)
    if not are_apart or any(len(files) not in (1, count) for files in kinds.values()):
        return parts
    for first, second in itertools.combinations(kinds.values(), 2):
        _check_paired(first, second)
    joined = []
    for number in range(count):
        files = {kind: each[number % len(each)] for kind, each in kinds.items()}
        homes = {str(file.find(name)): file for kind, file in files.items() for name in kind}
        arrays = {key: file.arrays[key] for key, file in homes.items()}
        joined.append(Part(" + ".join(file.name for file in files.values()), arrays, homes=homes))
    return joined


def _check_paired(first: list[Part], second: list[Part]) -> None:
    """Refuse to pair files in order, if their folders or their numbers pair them otherwise."""
    for mark_of in (_folder_of, _last_number_of):
        ours, theirs = ([mark_of(Path(part.name)) for part in each] for each in (first, second))
        are_distinct = len(set(ours)) == len(set(theirs)) == len(ours) == len(theirs)
        for place, mark in enumerate(ours if are_distinct else ()):
            if mark != theirs[place] and mark in theirs:
                raise ValueError(
                    f"{first[place].name} would be paired with {second[place].name}, and not with "
                    f"{second[theirs.index(mark)].name}. Each simulation needs a file of each kind."
                )


def _folder_of(path: Path) -> object:
    return path.parent


def _last_number_of(path: Path) -> object:
    return tuple(map(int, re.findall(r"\d+", path.stem)[-1:]))


def _open(path: Path) -> Container:
    if not _is_zarr(path):
        return open_container(path, read_torch=read_torch)
    from safdno_io.labelled import open_zarr  # xarray is slow to import

    return open_zarr(path)


def _is_zarr(path: Path) -> bool:
    return any((path / mark).is_file() for mark in _ZARR_MARKS)


def _in_natural_order(text: object) -> list[str | int]:
    """Sort key that puts run_2 before run_10."""
    parts = re.split(r"(\d+)", str(text))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _expand(path: Path) -> list[Path]:
    if path.is_file() or _is_zarr(path):
        return [path]
    if path.is_dir():
        visible = [child for child in path.iterdir() if not child.name.startswith(".")]
        found = [child for child in visible if child.suffix.lower() in SUFFIXES or _is_zarr(child)]
        if not found:
            message = f"The folder {path} holds no data files."
            if folders := ", ".join(sorted(child.name for child in visible if child.is_dir())[:6]):
                pattern = path / "*"
                message += f' Name one of its folders ({folders}), or all of them as "{pattern}".'
            raise FileNotFoundError(message)
    else:
        matches = [Path(match) for match in glob.glob(str(path))]
        if not matches:
            raise FileNotFoundError(f"{path} does not exist.")
        found = [file for each in matches for file in (_expand(each) if each.is_dir() else [each])]
    for other in found:
        if not (other.is_file() or _is_zarr(other)):
            raise OSError(f"{other} is not a regular file.")
    return sorted(found, key=_in_natural_order)


def _join_unnamed(name: str, files: list[Part]) -> list[Part]:
    """Treat each one-array file as a variable; a number that ends every name is the simulation."""
    paths = [Path(file.name) for file in files]
    matches = [_NUMBERED_STEM.fullmatch(path.stem) for path in paths]
    is_numbered = all(matches)
    simulations: dict[tuple[Path, str], dict[str, StoredArray]] = defaultdict(dict)
    for file, path, match in zip(files, paths, matches, strict=True):
        variable, number = match.groups() if match and is_numbered else (path.stem, "")
        simulations[path.parent, number][variable or UNNAMED] = file.arrays[UNNAMED]
    if sum(map(len, simulations.values())) < len(files):
        raise ValueError(f"{name}: two files give the same variable and number.")
    if len(simulations) == 1:
        return [Part(name, arrays) for arrays in simulations.values()]
    return [
        Part(" + ".join(array.source for array in arrays.values()), arrays)
        for arrays in simulations.values()
    ]


def _split_groups(part: Part) -> list[Part]:
    """Make a part of each numbered group, if that is where the file keeps its data."""
    groups: dict[str, dict[str, StoredArray]] = defaultdict(dict)
    shared = {}
    for name, array in part.arrays.items():
        if match := _NUMBERED_GROUP.fullmatch(name):
            groups[match["group"]][match["name"]] = array
        else:
            shared[name] = array
    largest_shared = max((array.size for array in shared.values()), default=0)
    n_grouped = sum(array.size for group in groups.values() for array in group.values())
    if len(groups) < 2 or n_grouped < largest_shared:
        return [part]
    return [
        replace(part, name=f"{part.name}, group {key}", arrays=shared | groups[key], is_group=True)
        for key in sorted(groups, key=_in_natural_order)
    ]


def holds_part_of(path: Path, names: Sequence[str]) -> int:
    """Count the variables that a file holds, if it needs other files for the rest; or else 0."""
    if not path.is_file():
        return 0
    container = _open(path)
    is_unnamed = list(container.arrays) == [UNNAMED]
    count = 1 if is_unnamed else sum(bool(container.find(name)) for name in names)
    return count if count < len(names) else 0
