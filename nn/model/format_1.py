"""Reading the headers of checkpoints and training states of format 1."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import torch

DEFAULTS = {"poles": "learned", "filters": "diagonal", "layer": "gated"}


def model_options(config: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out the options that `filters` implied, or that could not be chosen."""
    is_diagonal = config["filters"] == "diagonal"
    return {
        "conjugate_poles": config["filters"] in ("diagonal", "per-branch"),
        "positions": "waves" if is_diagonal else "coordinates",
        "projection": "narrow" if is_diagonal else "wide",
        "wrap_differences": config["layer"] == "augmented",
        "masked": False,
        "change_from": None,
        "reach": 0.0,
    }


def model_header(header: dict[str, Any]) -> dict[str, Any]:
    """Bring a model's header up to date. Its data were read without their coordinates."""
    metadata, data = dict(header["metadata"]), None
    trained_on = metadata.get("data")
    if isinstance(trained_on, dict) and {"description", "task"} <= trained_on.keys():
        description = {**trained_on["description"], "coordinates": False}
        data = {"description": description, "task": trained_on["task"], "domain": None}
    config = {**header["config"], **model_options(header["config"])}
    return {"config": config, "data": data, "metadata": metadata, "complex": []}


def state_header(texts: dict[str, str], tensors: Mapping[str, torch.Tensor]) -> dict[str, Any]:
    """Check a training state, or the weights of another module, and give its header."""
    expected = texts.pop("checksum")
    layout: dict[str, Any] = {name: [str(t.dtype), t.shape] for name, t in tensors.items()}
    checksum = zlib.crc32(json.dumps([layout, texts], sort_keys=True).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    if expected != f"{checksum:08x}":
        raise ValueError("its checksum does not match")
    return {key: json.loads(texts[key]) for key in ("history", "complex") if key in texts}
