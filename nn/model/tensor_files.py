"""Tensors and a JSON header in one safetensors file, with a checksum of both and no pickle."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from nn.model import format_1
from safdno_io.outputs import atomic_write

FORMAT_VERSION = 2

Tensors = dict[str, torch.Tensor]

_HEADER_KEY = "safdno"


def write_tensors(
    path: str | os.PathLike[str], tensors: Tensors, header: Mapping[str, Any]
) -> None:
    """Replace the file at `path`, whole or not at all. Complex tensors are stored as real pairs."""
    stored = {
        name: as_real(tensor).detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    complex_names = [name for name, tensor in tensors.items() if tensor.is_complex()]
    header = json.loads(json.dumps({**header, "format": FORMAT_VERSION, "complex": complex_names}))
    text = json.dumps({**header, "sha256": digest(header, stored)})
    with atomic_write(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(stored, {_HEADER_KEY: text}))


def read_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    """Undo `write_tensors`, bringing a file of format 1 up to date and refusing a damaged one."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            texts = file.metadata() or {}
            # Copies, so that the file is not left mapped when it is next replaced.
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
        if _HEADER_KEY not in texts:
            header = format_1.state_header(texts, tensors)
        else:
            header = json.loads(texts[_HEADER_KEY])
            if header["format"] > FORMAT_VERSION:
                raise _LaterFormatError(header["format"])
            expected = header.pop("sha256")
            if expected != digest(header["config"] if header["format"] == 1 else header, tensors):
                raise ValueError("its checksum does not match")
            header = format_1.model_header(header) if header["format"] == 1 else header
        for name in header["complex"]:
            tensors[name] = torch.view_as_complex(tensors[name])
    except _LaterFormatError as error:
        raise ValueError(
            f"{path} has format {error}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade safdno."
        ) from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(
            f"{path} is not a file that safdno wrote, or it is cut short or damaged "
            f"({str(error)[:200]})."
        ) from error
    return tensors, header


def digest(header: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> str:
    """Give a checksum of a header and of tensors."""
    checksum = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, each in sorted(tensors.items()):
        checksum.update(f"{name}:{each.dtype}".encode())
        checksum.update(as_real(each).detach().cpu().flatten().view(torch.uint8).numpy().data)
    return checksum.hexdigest()


def as_real(x: torch.Tensor) -> torch.Tensor:
    """View complex numbers as pairs of real ones."""
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x


class _LaterFormatError(Exception):
    pass
