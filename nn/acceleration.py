"""What the machine offers: bfloat16 products, and a compiler."""

import contextlib
import ctypes
import functools
import importlib.util
import os
import platform
import subprocess
import sysconfig
import warnings
from collections.abc import Callable, Iterator
from typing import Literal, ParamSpec, TypeVar

import torch

Precision = Literal["auto", "float32", "bfloat16"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_is_fusing = False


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


def full_precision(like: torch.Tensor) -> contextlib.AbstractContextManager[object]:
    """Turn autocast off on the device of `like`."""
    if like.is_meta:
        return contextlib.nullcontext()
    return torch.autocast(like.device.type, enabled=False)


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks, for the rest of the process; elsewhere, do nothing.

    By default it returns each to the system, and a step then spends much of its time on faults
    in fresh pages.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option, size in ((trim_threshold, 2**30), (mmap_threshold, 2**28)):
            ctypes.CDLL(None).mallopt(option, size)


def can_compile(device: torch.device) -> bool:
    """Tell whether ``torch.compile`` has the tools that it needs for `device`."""
    has_backend = device.type == "cpu" or (
        device.type == "cuda" and importlib.util.find_spec("triton") is not None
    )
    return has_backend and _compiler_works(os.environ.get("CXX", "g++"))


@functools.cache
def _compiler_works(compiler: str) -> bool:
    """Try it on the headers that torch's code includes: it may exist, and yet not work."""
    command = [
        compiler,
        "-std=c++17",
        "-fsyntax-only",
        "-xc++",
        "-I",
        sysconfig.get_path("include"),
        "-",
    ]
    source = b"#include <Python.h>\n#include <optional>\n"
    try:
        return (
            subprocess.run(command, input=source, capture_output=True, timeout=60).returncode == 0
        )
    except (OSError, subprocess.TimeoutExpired):
        return False


def uncompiled(model: torch.nn.Module) -> torch.nn.Module:
    """Look through the wrapper of ``torch.compile``, if there is one."""
    return getattr(model, "_orig_mod", model)


def is_compiler_failure(error: BaseException) -> bool:
    """Tell an error of ``torch.compile``'s tools from one in the code that it compiles."""
    return type(error).__name__ in (
        "InductorError",
        "BackendCompilerFailed",
        "CppCompileError",
        "InvalidCxxCompiler",
    )


def fusible(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Mark a function to be compiled within `fusing`.

    One layer's code serves every layer and every step of a rollout, so this takes seconds where
    compiling the whole model takes minutes.
    """
    compiled = functools.cache(lambda: torch.compile(function, dynamic=False))

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        if torch.compiler.is_compiling() or not _is_fusing:
            return function(*arguments, **options)
        return compiled()(*arguments, **options)

    return call


@contextlib.contextmanager
def fusing(enabled: bool = True) -> Iterator[None]:
    """Run SAFDNO's layers as compiled code, which is made at the first call with each shape."""
    global _is_fusing
    before, _is_fusing = _is_fusing, enabled
    try:
        with warnings.catch_warnings() if enabled else contextlib.nullcontext():
            if enabled:
                warnings.filterwarnings(
                    "ignore", module=r"torch\.(_dynamo|_inductor|jit|_subclasses)"
                )
            yield
    finally:
        _is_fusing = before
