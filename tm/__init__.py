"""Takenaka-Malmquist bases and adaptive Fourier decomposition, on NumPy, CuPy and torch."""

from tm.band_limited import band_limited_basis, shift_realization, taylor_coefficients
from tm.rational import (
    basis,
    blaschke_factor,
    blaschke_product,
    check_poles,
    product_basis,
    szego_kernel,
)

__all__ = [
    "band_limited_basis",
    "basis",
    "blaschke_factor",
    "blaschke_product",
    "check_poles",
    "product_basis",
    "shift_realization",
    "szego_kernel",
    "taylor_coefficients",
]
