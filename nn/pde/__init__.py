"""Data sets made by solving the benchmark equations, in the published layouts."""

from nn.pde.generation import generate
from nn.pde.problems import PROBLEMS
from nn.pde.writing import write

__all__ = ["PROBLEMS", "generate", "write"]
