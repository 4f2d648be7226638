"""Takenaka-Malmquist bases and adaptive Fourier decomposition, on NumPy, CuPy and torch."""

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
from tm.decomposition import decompose
from tm.loading import load
from tm.methods.options import Method
from tm.modal.identification import resonances
from tm.modal.table import Resonances
from tm.projection import project
from tm.recordings.decomposing import decompose_recording
from tm.recordings.gaps import fill_gaps
from tm.recordings.recording import Recording
from tm.results.decomposition import Decomposition
from tm.results.expansion import StopReason
from tm.results.product import ProductDecomposition
from tm.results.time_frequency import TimeFrequency
from tm.separation.result import Separation
from tm.separation.separating import separate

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
