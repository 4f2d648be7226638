"""SAFDNO's kernel operator as a layer for other networks."""

from collections.abc import Sequence
from typing import Any

import torch

from nn.model.axes import axes_of, build_transform
from nn.model.config import ModelConfig
from nn.model.diagonal_filters import DiagonalFilters
from nn.model.fixed_poles import FixedPoles
from operators.filtering import apply_diagonal_filters

# These choose how FNO stores its weights, and this layer has none of that kind.
_STORAGE_OPTIONS = {
    "max_n_modes",
    "rank",
    "fixed_rank_modes",
    "implementation",
    "separable",
    "factorization",
    "fno_block_precision",
    "decomposition_kwargs",
    "enforce_hermitian_symmetry",
}


class SpectralConv(torch.nn.Module):
    """Filter a periodic field in a basis with learned poles, and mix its channels.

    It is a ``conv_module`` for neuraloperator's FNO, so `n_modes` counts both signs of frequency
    as it does there: an axis gets half as many poles.

    Examples
    --------
    >>> SpectralConv(8, 4, (12, 12))(torch.rand(2, 8, 20, 30)).shape
    torch.Size([2, 4, 20, 30])
    """

    def __init__(
        self, in_channels: int, out_channels: int, n_modes: Sequence[int], **fno_options: Any
    ) -> None:
        super().__init__()
        if refused := [k for k, v in fno_options.items() if v and k not in _STORAGE_OPTIONS]:
            raise ValueError(f"SpectralConv does not support {', '.join(refused)}.")
        n_poles = tuple((count + 1) // 2 for count in n_modes)
        self.config = ModelConfig(n_poles, in_channels, out_channels, periodic=True)
        self.poles = FixedPoles(n_poles, learned=True)
        self.filters = DiagonalFilters(n_poles, in_channels, n_layers=1)
        self.mix = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x: torch.Tensor, output_shape: Sequence[int] | None = None) -> torch.Tensor:
        """Map ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``."""
        self.config.check_input(x)
        field = self.transform(x, output_shape).movedim(1, -1)
        axes = axes_of(self.config, x.shape[2:])
        transform = build_transform(
            self.poles(field, axes), axes, field.dtype, conjugate_poles=True
        )
        return self.mix(apply_diagonal_filters(transform, field, self.filters()[0])).movedim(-1, 1)

    def transform(self, x: torch.Tensor, output_shape: Sequence[int] | None = None) -> torch.Tensor:
        """Return `x`; FNO calls this to bring its skip connection to the output's grid."""
        if output_shape is not None and tuple(output_shape) != x.shape[2:]:
            raise ValueError(
                f"SpectralConv keeps the grid {tuple(x.shape[2:])}; got {output_shape=}."
            )
        return x
