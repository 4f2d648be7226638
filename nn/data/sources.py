"""From a file, folder, pattern or list of files to containers whose samples are joined."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nn.data.formats import SUFFIXES, open_container
from nn.data.formats.numpy_files import UNNAMED
from nn.data.formats.stored import Container, StoredArray

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_NUMBERED_STEM = re.compile(r"(?P<name>.*?)[-_. ]*(?P<number>\d+)")
_NUMBERED_GROUP = re.compile(r"(?P<group>[^/\d]*\d+)/(?P<name>.+)")


def open_source(source: Source) -> tuple[str, list[Container]]:
    """Give a name for the source and its containers, in a fixed order."""
    entries = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not entries:
        raise ValueError("No data file was given.")
    name = str(entries[0]) + (f" and {len(entries) - 1} more" if len(entries) > 1 else "")
    paths = [path for entry in entries for path in _expand(Path(entry).expanduser())]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"{name}: the same file is listed twice.")
    containers = [open_container(path) for path in paths]
    if len(containers) > 1 and all(container.format == "npy" for container in containers):
        return name, _join_npy_files(name, containers)
    return name, [part for container in containers for part in _split_groups(container)]


def _in_natural_order(text: object) -> list[str | int]:
    """Sort key that puts run_2 before run_10."""
    parts = re.split(r"(\d+)", str(text))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        visible = [child for child in path.iterdir() if not child.name.startswith(".")]
        found = [child for child in visible if child.suffix.lower() in SUFFIXES]
        if not found:
            folders = ", ".join(sorted(child.name for child in visible if child.is_dir())[:6])
            hint = f" Name one of its folders: {folders}." if folders else ""
            raise FileNotFoundError(f"The folder {path} holds no data files.{hint}")
    else:
        found = [Path(match) for match in glob.glob(str(path))]
        if not found:
            raise FileNotFoundError(f"{path} does not exist.")
    for other in found:
        if not other.is_file():
            raise OSError(f"{other} is not a regular file.")
    return sorted(found, key=_in_natural_order)


def _join_npy_files(name: str, files: list[Container]) -> list[Container]:
    """Treat each NPY file as a variable; a number that ends every name is the simulation."""
    matches = [_NUMBERED_STEM.fullmatch(file.paths[0].stem) for file in files]
    is_numbered = all(matches)
    simulations: dict[tuple[Path, str], dict[str, Container]] = defaultdict(dict)
    for file, match in zip(files, matches, strict=True):
        path = file.paths[0]
        variable, number = match.groups() if match and is_numbered else (path.stem, "")
        simulations[path.parent, number][variable or UNNAMED] = file
    if sum(map(len, simulations.values())) < len(files):
        raise ValueError(f"{name}: two NPY files give the same variable and number.")
    return [
        Container(
            " + ".join(file.name for file in group.values()) if len(simulations) > 1 else name,
            {variable: file.arrays[UNNAMED] for variable, file in group.items()},
            "npy",
            paths=tuple(file.paths[0] for file in group.values()),
        )
        for group in simulations.values()
    ]


def _split_groups(container: Container) -> list[Container]:
    """Make a container of each numbered group, if that is where the file keeps its data."""
    groups: dict[str, dict[str, StoredArray]] = defaultdict(dict)
    shared = {}
    for name, array in container.arrays.items():
        if match := _NUMBERED_GROUP.fullmatch(name):
            groups[match["group"]][match["name"]] = array
        else:
            shared[name] = array
    largest_shared = max((array.size for array in shared.values()), default=0)
    n_grouped = sum(array.size for group in groups.values() for array in group.values())
    if len(groups) < 2 or n_grouped < largest_shared:
        return [container]
    return [
        replace(
            container,
            name=f"{container.name}, group {group}",
            arrays=shared | groups[group],
            is_group=True,
        )
        for group in sorted(groups, key=_in_natural_order)
    ]
