"""The kernel operator of the paper, on NumPy, CuPy and torch arrays."""

from operators.forms import KernelOperator
from operators.kernel import analyze, kernel_operator, synthesize
from operators.reading import read_at
from operators.transform import GridTransform

__all__ = ["GridTransform", "KernelOperator", "analyze", "kernel_operator", "read_at", "synthesize"]
