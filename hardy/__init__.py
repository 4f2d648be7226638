"""Hardy-space transforms of periodic signals, on NumPy, CuPy and torch arrays."""

from hardy.branches import analytic_branches, branch_signs, combine_branches, reverse_grid
from hardy.demodulation import envelope, instantaneous_frequency, instantaneous_phase
from hardy.factorization import InnerOuter, inner_outer
from hardy.fourier import fourier_errors
from hardy.transforms import (
    analytic_signal,
    analytic_weights,
    hardy_projection,
    hilbert_transform,
    inner_product,
)

__all__ = [
    "InnerOuter",
    "analytic_branches",
    "analytic_signal",
    "analytic_weights",
    "branch_signs",
    "combine_branches",
    "envelope",
    "fourier_errors",
    "hardy_projection",
    "hilbert_transform",
    "inner_outer",
    "inner_product",
    "instantaneous_frequency",
    "instantaneous_phase",
    "reverse_grid",
]
