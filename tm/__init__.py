"""Takenaka-Malmquist bases and adaptive Fourier decomposition, on NumPy, CuPy and torch.

`decompose` expands a signal in modes, `separate` splits it into oscillations that drift, and
`resonances` measures frequencies and damping.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tm.bases.band_limited import band_limited_basis, shift_realization, taylor_coefficients
from tm.bases.rational import (
    basis,
    blaschke_factor,
    blaschke_product,
    check_poles,
    product_basis,
    szego_kernel,
)
from tm.bases.shift import backward_shift
from tm.methods.options import Method
from tm.recordings.recording import Recording
from tm.results.decomposition import Decomposition
from tm.results.expansion import StopReason
from tm.results.product import ProductDecomposition
from tm.results.time_frequency import TimeFrequency

if TYPE_CHECKING:
    from tm.decomposition import decompose
    from tm.loading import load
    from tm.modal.identification import resonances
    from tm.modal.table import Resonances
    from tm.projection import project
    from tm.recordings.decomposing import decompose_recording
    from tm.recordings.gaps import fill_gaps
    from tm.separation.result import Separation
    from tm.separation.separating import separate

# These load on first use, so that a program that needs one of them does not wait for all.
_MODULES = {
    "Resonances": "tm.modal.table",
    "Separation": "tm.separation.result",
    "decompose": "tm.decomposition",
    "decompose_recording": "tm.recordings.decomposing",
    "fill_gaps": "tm.recordings.gaps",
    "load": "tm.loading",
    "project": "tm.projection",
    "resonances": "tm.modal.identification",
    "separate": "tm.separation.separating",
}

__all__ = [
    "Decomposition",
    "Method",
    "ProductDecomposition",
    "Recording",
    "Resonances",
    "Separation",
    "StopReason",
    "TimeFrequency",
    "backward_shift",
    "band_limited_basis",
    "basis",
    "blaschke_factor",
    "blaschke_product",
    "check_poles",
    "decompose",
    "decompose_recording",
    "fill_gaps",
    "load",
    "product_basis",
    "project",
    "resonances",
    "separate",
    "shift_realization",
    "szego_kernel",
    "taylor_coefficients",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # to a type checker, this would make every misspelled name valid

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'tm' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
        return globals()[name]
