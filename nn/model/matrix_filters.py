"""The paper's filters: a full matrix for each mode, from a SIREN (Eq. 19) or stored.

Each module returns real and imaginary parts, as `operators.filtering.apply_filters` takes them.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from nn.acceleration import full_precision
from nn.model.cpu_kernels import apply_linear

# Appendix D
N_FEATURES = 16
FEATURE_SCALE = 512.0
HIDDEN = 32
OMEGA = 30.0


class StaticFilters(torch.nn.Module):
    """One learned matrix for each mode, as in FNO (section 5.3)."""

    def __init__(self, n_modes: Sequence[int], channels: int) -> None:
        super().__init__()
        shape = (1, 1, *n_modes, 2, channels, channels)
        self.weights = torch.nn.Parameter(torch.randn(shape) / math.sqrt(2 * channels))

    def forward(self, poles: Sequence[torch.Tensor]) -> torch.Tensor:
        """Return the stored matrices."""
        return self.weights


class SirenFilters(torch.nn.Module):
    """Matrices from a sine network that sees each mode's index and poles (Eq. 19).

    The poles enter the sine layer by a linear term. Through the Fourier features, whose scale is
    512, they make training diverge.
    """

    def __init__(self, n_modes: Sequence[int], channels: int, *, per_branch: bool) -> None:
        super().__init__()
        self.n_modes, self.channels = tuple(n_modes), channels
        n_dims = len(n_modes)
        n_branches = 2 ** (n_dims - 1) if per_branch else 1
        # Only a shift is learned. Weight decay on frequencies this large would turn every phase
        # at each step, under any optimizer, and the filters would never settle.
        self.frequencies: torch.Tensor
        self.register_buffer("frequencies", FEATURE_SCALE * torch.randn(n_dims, N_FEATURES // 2))
        self.frequency_shift = torch.nn.Parameter(torch.zeros_like(self.frequencies))
        self.from_features = torch.nn.Linear(N_FEATURES, HIDDEN)
        self.from_poles = torch.nn.Linear(2 * n_dims, HIDDEN, bias=False)
        self.to_matrices = torch.nn.Linear(HIDDEN, n_branches * 2 * channels**2)
        bound = math.sqrt(6 / HIDDEN) / OMEGA
        torch.nn.init.uniform_(self.from_features.weight, -1 / N_FEATURES, 1 / N_FEATURES)
        torch.nn.init.uniform_(self.to_matrices.weight, -bound, bound)
        torch.nn.init.zeros_(self.to_matrices.bias)

    def forward(self, poles: Sequence[torch.Tensor]) -> torch.Tensor:
        """Evaluate the network at every mode."""
        like = self.frequencies
        # Half precision would lose the phases altogether.
        with full_precision(like):
            lines = [
                (2 * torch.arange(n, dtype=like.dtype, device=like.device) + 1) / n - 1
                for n in self.n_modes
            ]
            index = torch.stack(torch.meshgrid(lines, indexing="ij"), dim=-1)
            angles = math.pi * index @ self.frequencies + math.pi * index @ self.frequency_shift
            phase = OMEGA * self.from_features(torch.cat([angles.cos(), angles.sin()], dim=-1))
            for axis, weights in enumerate(self.from_poles.weight.split(2, dim=1)):
                shape = [n if each == axis else 1 for each, n in enumerate(self.n_modes)]
                term = torch.view_as_real(poles[axis]) @ weights.T
                phase = phase + term.view(-1, *shape, HIDDEN)
        # With the input channel outermost in memory, neither pass has to transpose the matrices.
        stored = (-1, 2, self.channels, self.channels)
        weight, bias = (
            each.unflatten(0, stored).movedim(3, 1).flatten(0, 3)
            for each in (self.to_matrices.weight, self.to_matrices.bias)
        )
        matrices = apply_linear(phase.sin(), weight, bias)
        pairs = matrices.unflatten(-1, (-1, self.channels, 2, self.channels)).movedim(-3, -1)
        return pairs.movedim(-4, 1)

    def _load_from_state_dict(self, weights: Any, prefix: str, *arguments: Any) -> None:
        frequencies = weights.get(f"{prefix}frequencies")
        if frequencies is not None:  # format 1 has no shift
            weights.setdefault(f"{prefix}frequency_shift", torch.zeros_like(frequencies))
        super()._load_from_state_dict(weights, prefix, *arguments)
