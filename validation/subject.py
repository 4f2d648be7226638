"""What the checks run on: a backend, a precision and, optionally, a user's functions."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

import operators
import tm
from hardy.arguments import check_choice
from hardy.arrays import to_numpy

Backend = Literal["numpy", "torch", "torch-cuda", "cupy"]
Precision = Literal["float64", "float32"]


@dataclass(frozen=True)
class Subject:
    """Call the code under test with arrays of one backend and one precision.

    A check holds NumPy doubles throughout. It passes them through `call`, so that the same
    check runs on every backend.

    Attributes
    ----------
    backend : {"numpy", "torch", "torch-cuda", "cupy"}
    precision : {"float64", "float32"}
    own_basis, own_kernel_operator : callable, optional
        Stand-ins for `tm.basis` and `operators.kernel_operator`.
    """

    backend: Backend = "numpy"
    precision: Precision = "float64"
    own_basis: Callable[..., Any] | None = None
    own_kernel_operator: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        """Refuse an unknown or unusable backend before any check blames the mathematics."""
        check_choice("precision", self.precision, get_args(Precision))
        check_choice("backend", self.backend, get_args(Backend))
        self._upload(np.zeros(1))

    @property
    def eps(self) -> float:
        """The distance from 1 to the next number of this precision."""
        return float(np.finfo(self.precision).eps)

    @property
    def max_nines(self) -> float:
        """How near the circle to draw poles, so that a few digits survive rounding."""
        return 12.0 if self.precision == "float64" else 4.0

    def rounded(self, value: Any) -> Any:
        """Round the arrays in `value` to this precision, and keep them as doubles."""
        return _map_arrays(lambda array: _widen(self._narrow(array)), value)

    def put(self, value: Any) -> Any:
        """Copy the arrays in `value`, which may be a tuple, list or dict, to the backend."""
        return _map_arrays(lambda array: self._upload(self._narrow(array)), value)

    def get(self, value: Any) -> Any:
        """Bring a backend's array, or a tuple of them, back as NumPy doubles."""
        if isinstance(value, tuple):
            return tuple(self.get(item) for item in value)
        return _widen(to_numpy(value) if hasattr(value, "shape") else np.asarray(value))

    def call(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """Call `function` on the backend, and return its result as NumPy doubles."""
        return self.get(function(*self.put(args), **self.put(options)))

    def basis(self, z: Any, poles: Any) -> np.ndarray:
        """Evaluate the basis under test."""
        return self.call(self.own_basis or tm.basis, z, poles)

    def kernel_operator(self, v: Any, poles: Any, filters: Any, **options: Any) -> np.ndarray:
        """Apply the kernel operator under test."""
        function = self.own_kernel_operator or operators.kernel_operator
        return self.call(function, v, poles, filters, **options)

    def _narrow(self, array: Any) -> Any:
        real = np.dtype(self.precision)
        dtype = np.result_type(real, np.complex64) if np.iscomplexobj(array) else real
        return np.array(array, dtype=dtype, order="C")

    @cached_property
    def _upload(self) -> Callable[[Any], Any]:
        if self.backend == "numpy":
            return np.asarray
        if self.backend == "cupy":
            return _load_cupy().asarray
        torch = importlib.import_module("torch")
        device = "cuda" if self.backend == "torch-cuda" else "cpu"
        if device == "cuda" and not torch.cuda.is_available():
            raise ValueError("The backend 'torch-cuda' needs a GPU, and PyTorch finds none.")
        return lambda array: torch.from_numpy(array).to(device)


def _load_cupy() -> Any:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise ImportError(
            "The backend 'cupy' needs CuPy: pip install cupy-cuda12x or cupy-cuda13x."
        ) from error
    try:
        cupy.zeros(1)
    except RuntimeError as error:
        raise ValueError(f"The backend 'cupy' needs a GPU, and CuPy says: {error}") from error
    return cupy


def _widen(array: Any) -> Any:
    return array.astype(complex if np.iscomplexobj(array) else float)


def _map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return function(value) if value.dtype.kind in "fc" else value
    if isinstance(value, dict):
        return {key: _map_arrays(function, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(_map_arrays(function, item) for item in value)
    return value
