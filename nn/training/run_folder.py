"""The folder in which a run keeps its configuration, checkpoints and history."""

import contextlib
import csv
import dataclasses
import json
import platform
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from nn.model import format_1
from nn.model.checkpoint import MODEL_FILE
from nn.training.config import EXECUTION_SETTINGS
from nn.training.state import Epoch, TrainingState
from safdno_io.outputs import atomic_write, content_of, locked_folder

RUN_FORMAT = 2
CONFIG_FILE = "config.json"
STATE_FILE = "last.safetensors"
HISTORY_FILE = "history.csv"

_MAX_JSON_BYTES = 2**26


@contextlib.contextmanager
def claim_folder(
    folder: Path, settings: Mapping[str, Any], notes: Mapping[str, Any]
) -> Iterator[None]:
    """Start a run in `folder`, or take up the one with the same `settings`, and lock others out.

    `notes` are recorded beside the settings, but may differ when the run goes on.
    """
    check_folder(folder, settings)  # first, or the lock could keep the folder's own run out
    with locked_folder(folder):
        if content_of(folder) == [folder / CONFIG_FILE]:  # killed before it saved anything
            (folder / CONFIG_FILE).unlink()
        if not check_folder(folder, settings):
            record = {"run_format": RUN_FORMAT, **settings, **notes, "versions": _versions()}
            write_json(folder / CONFIG_FILE, record)
        try:
            yield
        finally:
            # A run that saved nothing must not bar the next try, which may have other settings.
            if content_of(folder) == [folder / CONFIG_FILE]:
                (folder / CONFIG_FILE).unlink()


def check_folder(folder: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse a place that holds anything but a run with these `settings`; give its record."""
    content = content_of(folder)
    if not content:
        return {}
    if folder / CONFIG_FILE not in content:
        raise FileExistsError(f"{folder} holds something that is not a run; choose another `out`.")
    saved = read_config(folder)
    if len(content) == 1:
        return {}
    for name, value in json.loads(json_text(settings)).items():
        difference = (
            _difference(name, saved[name], value) if name in saved else "another command made it"
        )
        if difference:
            raise FileExistsError(
                f"{folder} holds another run: {difference}. Choose another `out`, or repeat "
                "that run's command to resume it."
            )
    return saved


def is_format_1(folder: Path) -> bool:
    """Tell whether a folder holds a run of the first release."""
    return check_folder(folder, {}).get("run_format") == 1


def saved_state(folder: Path) -> TrainingState | None:
    """Read the last checkpoint, if there is one."""
    if (folder / STATE_FILE).exists():
        return TrainingState.read(folder / STATE_FILE)
    if (folder / MODEL_FILE).exists():
        raise FileExistsError(
            f"{folder} has a trained model but no {STATE_FILE} to resume from; "
            "choose another `out`."
        )
    return None


def read_config(folder: Path) -> dict[str, Any]:
    """Return the configuration, seed and versions that a run recorded."""
    config = read_json(folder / CONFIG_FILE)
    if "run_format" not in config:
        raise ValueError(
            f"{folder} holds something that is not a run: its {CONFIG_FILE} is foreign."
        )
    if config["run_format"] not in range(1, RUN_FORMAT + 1):
        raise ValueError(f"{folder} was written by a later release; upgrade safdno to open it.")
    if config["run_format"] == 1:
        # The fingerprint covers the description, which is now spelled otherwise.
        config.get("data", {}).pop("description", None)
        if {"filters", "layer"} <= config.get("model", {}).keys():
            config["model"] |= format_1.model_options(config["model"])
    return config


def write_history(folder: Path, history: list[Epoch]) -> None:
    """Write one row for each epoch, unless a spreadsheet on Windows has the file open."""
    with (
        contextlib.suppress(PermissionError),
        atomic_write(folder / HISTORY_FILE) as path,
        path.open("w", newline="") as file,
    ):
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


def _difference(name: str, saved: Any, wanted: Any) -> str | None:
    if isinstance(saved, dict) and isinstance(wanted, dict):
        # A setting that a later release has added is missing from an earlier release's record.
        keys = [key for key in saved if key not in EXECUTION_SETTINGS]
        found = (_difference(f"{name}.{key}", saved[key], wanted.get(key)) for key in keys)
        return next(filter(None, found), None)
    if saved == wanted:
        return None
    if name.endswith("fingerprint"):
        return f"its {name.partition('.')[0].replace('_', ' ')} are not these"
    return f"its {name} is {json.dumps(saved)}, not {json.dumps(wanted)}"


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("safdno", "torch", "numpy"):
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:  # run from a checkout
            versions[package] = "not installed"
    return versions
