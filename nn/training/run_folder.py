"""The folder in which a run keeps its configuration, checkpoints and history."""

import csv
import dataclasses
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from nn.training.config import EXECUTION_SETTINGS
from nn.training.state import Epoch
from safdno_io.outputs import atomic_write

RUN_FORMAT = 1
CONFIG_FILE = "config.json"
STATE_FILE = "last.safetensors"
HISTORY_FILE = "history.csv"
_LOCK_FILE = ".safdno-lock"
_PARTIAL_FILES = ".partial-*"
_MAX_JSON_BYTES = 2**26


@contextmanager
def claim_folder(
    folder: Path, settings: Mapping[str, Any], notes: Mapping[str, Any]
) -> Iterator[None]:
    """Start a run in `folder`, or take up the one with the same `settings`, and lock others out.

    `notes` are recorded beside the settings, but may differ when the run goes on.
    """
    settings = json.loads(json.dumps(settings))
    check_folder(folder, settings)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # The system drops this lock when its process dies, so a killed run leaves none behind.
        lock = filelock.FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise FileExistsError(f"Another process is working in {folder}.") from None
    with lock:
        check_folder(folder, settings)
        for leftover in folder.glob(_PARTIAL_FILES):
            leftover.unlink()
        if not (folder / CONFIG_FILE).exists():
            record = {"run_format": RUN_FORMAT, **settings, **notes, "versions": _versions()}
            write_json(folder / CONFIG_FILE, record)
        try:
            yield
        finally:
            # A run that saved nothing must not bar the next try, which may have other settings.
            if {path.name for path in folder.glob("*")} <= {CONFIG_FILE, _LOCK_FILE}:
                (folder / CONFIG_FILE).unlink(missing_ok=True)


def check_folder(folder: Path, settings: Mapping[str, Any]) -> None:
    """Refuse a place that holds anything but a run with these `settings`."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise FileExistsError(f"{folder} is an existing file; choose another --out.")
    if not (folder / CONFIG_FILE).exists():
        if all(path.name == _LOCK_FILE or path.match(_PARTIAL_FILES) for path in folder.iterdir()):
            return
        raise FileExistsError(f"{folder} holds something that is not a run; choose another --out.")
    saved = read_config(folder)
    for name, value in settings.items():
        missing = [] if name in saved else ["another command made it"]
        for difference in missing or _differences(name, saved[name], value):
            raise FileExistsError(
                f"{folder} holds another run: {difference}. Choose another --out, or repeat "
                "that run's command to resume it."
            )


def read_config(folder: Path) -> dict[str, Any]:
    """Return the configuration, seed and versions that a run recorded."""
    config = read_json(folder / CONFIG_FILE)
    if "run_format" not in config:
        raise ValueError(
            f"{folder} holds something that is not a run: its {CONFIG_FILE} is foreign."
        )
    if config["run_format"] != RUN_FORMAT:
        raise ValueError(f"{folder} was written by a later release; upgrade safdno to open it.")
    return config


def write_history(folder: Path, history: list[Epoch]) -> None:
    """Write one row for each epoch."""
    with atomic_write(folder / HISTORY_FILE) as path, path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(field.name for field in dataclasses.fields(Epoch))
        writer.writerows(map(dataclasses.astuple, history))


def json_text(content: Mapping[str, Any]) -> str:
    """Format standard JSON, in which a number that is not finite becomes null."""
    return json.dumps(json.loads(json.dumps(content), parse_constant=lambda _: None), indent=2)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write `json_text`, whole or not at all."""
    with atomic_write(path) as temporary:
        temporary.write_text(json_text(content) + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object, naming the file if it is anything else."""
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise ValueError(f"{path} is too large to be a file of a run.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path} is not a file of a run.")
    return content


def _differences(name: str, saved: Any, wanted: Any) -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(wanted, dict):
        # A setting that a later release has added is missing from an earlier release's record.
        for key in saved:
            if key not in EXECUTION_SETTINGS:
                yield from _differences(f"{name}.{key}", saved[key], wanted.get(key))
    elif saved != wanted:
        if name.endswith("fingerprint"):
            yield f"its {name.partition('.')[0].replace('_', ' ')} are not these"
        else:
            yield f"its {name} is {json.dumps(saved)}, not {json.dumps(wanted)}"


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("safdno", "torch", "numpy"):
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:  # run from a checkout
            versions[package] = "not installed"
    return versions
