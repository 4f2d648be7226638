"""Hardy-space transforms of periodic signals, on NumPy, CuPy and torch arrays."""

from hardy.branches import analytic_branches, branch_signs, combine_branches, reverse_grid
from hardy.transforms import (
    analytic_signal,
    analytic_weights,
    hardy_projection,
    hilbert_transform,
    inner_product,
)

__all__ = [
    "analytic_branches",
    "analytic_signal",
    "analytic_weights",
    "branch_signs",
    "combine_branches",
    "hardy_projection",
    "hilbert_transform",
    "inner_product",
    "reverse_grid",
]
