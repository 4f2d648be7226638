"""Takenaka-Malmquist bases and adaptive Fourier decomposition, on NumPy, CuPy and torch."""

from tm.band_limited import band_limited_basis, shift_realization, taylor_coefficients
from tm.decomposition import decompose, load, project
from tm.product import ProductDecomposition
from tm.rational import (
    basis,
    blaschke_factor,
    blaschke_product,
    check_poles,
    product_basis,
    szego_kernel,
)
from tm.recording import Recording
from tm.recording_windows import fill_gaps
from tm.recording_workers import decompose_recording
from tm.result import Decomposition, TimeFrequency
from tm.series import backward_shift

__all__ = [
    "Decomposition",
    "ProductDecomposition",
    "Recording",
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
    "shift_realization",
    "szego_kernel",
    "taylor_coefficients",
]
