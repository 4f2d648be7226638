"""What the machine offers: bfloat16 products, and a compiler."""

import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path
from typing import Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]


def uses_bfloat16(precision: Precision, parameter: torch.Tensor) -> bool:
    """Resolve `precision` for a model with this parameter; emulated bfloat16 is far slower."""
    if precision not in ("auto", "float32", "bfloat16"):
        raise ValueError(f"`precision` must be 'auto', 'float32' or 'bfloat16'; got {precision!r}.")
    if precision != "auto":
        return precision == "bfloat16"
    if parameter.dtype not in (torch.float32, torch.complex64):
        return False
    if parameter.is_cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return parameter.is_cpu and torch.cpu._is_avx512_bf16_supported()


def can_compile(device: torch.device) -> bool:
    """Tell whether ``torch.compile`` has the tools that it needs for `device`."""
    has_headers = Path(sysconfig.get_path("include"), "Python.h").is_file()
    has_compiler = shutil.which(os.environ.get("CXX", "g++")) is not None
    has_backend = device.type == "cpu" or (
        device.type == "cuda" and importlib.util.find_spec("triton") is not None
    )
    return has_headers and has_compiler and has_backend
