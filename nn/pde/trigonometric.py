"""Sine and cosine transforms of type I, which torch lacks, over two axes of equal length."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch

Transform = Callable[..., np.ndarray]  # scipy.fft.dstn or scipy.fft.dctn


def transform_2d(values: torch.Tensor, transform: Transform) -> torch.Tensor:
    """Apply SciPy's `transform` to ``(batch, n, n)`` values, on their own device."""
    if not values.is_cpu:
        return transform_by_products(values, transform)
    workers = torch.get_num_threads()
    return torch.from_numpy(transform(values.numpy(), type=1, axes=(1, 2), workers=workers))


def transform_by_products(values: torch.Tensor, transform: Transform) -> torch.Tensor:
    """Apply `transform` as two matrix products, which suit a GPU."""
    matrix = _matrix(transform, values.shape[-1], values.dtype, values.device)
    return torch.bmm(matrix.expand_as(values), values @ matrix.T)


@lru_cache(maxsize=2)
def _matrix(
    transform: Transform, size: int, dtype: torch.dtype, device: torch.device
) -> torch.Tensor:
    return torch.as_tensor(transform(np.eye(size), type=1, axes=0), dtype=dtype, device=device)
