"""The kernel operator of the paper, on NumPy, CuPy and torch arrays."""

from operators.kernel import analyze, kernel_operator, synthesize
from operators.transform import GridTransform

__all__ = ["GridTransform", "analyze", "kernel_operator", "synthesize"]
