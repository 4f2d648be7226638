"""Matrix products through oneDNN, which is twice as fast as torch's default on AMD processors.

Each function gives what its plain form gives, and takes that form wherever oneDNN does not apply.
"""

from typing import Any

import torch
from torch.autograd import forward_ad
from torch.nn.functional import conv2d, linear

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
)
_TYPES = (
    (torch.float32, torch.bfloat16) if torch.cpu._is_avx512_bf16_supported() else (torch.float32,)
)
_FEWEST_VALUES = 2**16  # in a field; under it, setting a product up costs more than is gained
_NARROWEST = 8


def is_plain_cpu(x: torch.Tensor) -> bool:
    """Tell whether `x` is on a CPU, in code that is run and not traced or transformed."""
    return x.is_cpu and not (
        torch.compiler.is_exporting()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def is_first_order(gradient: torch.Tensor) -> bool:
    """Tell whether a backward pass only needs values: not a graph, nor a batch of gradients."""
    is_batched = torch._C._functorch.is_legacy_batchedtensor(gradient)
    return is_plain_cpu(gradient) and not is_batched and not torch.is_grad_enabled()


def suits_onednn(x: torch.Tensor, growth: float = 1) -> bool:
    """Tell whether a product gains from oneDNN, whose result is `growth` times as large as `x`."""
    is_large = is_plain_cpu(x) and x.numel() * max(growth, 1) >= _FEWEST_VALUES
    return is_large and _HAS_ONEDNN and x.dtype in _TYPES and bool(torch.backends.mkldnn.enabled)


class Linear(torch.nn.Linear):
    """torch's linear layer, run as a 1×1 convolution where that is faster."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map the last axis."""
        return apply_linear(x, self.weight, self.bias)


def apply_linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """Do as torch's ``linear`` does."""
    if x.ndim < 3 or len(weight) < _NARROWEST or not suits_onednn(x, len(weight) / x.shape[-1]):
        return linear(x, weight, bias)
    # The dilation changes nothing, but without it torch may not choose oneDNN.
    image = conv2d(_as_image(x), weight[..., None, None], bias, dilation=2)
    return image.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def matrix_product(matrix: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """Return ``matrix @ columns``, for two matrices or for two equal batches of them."""
    first = columns[0] if columns.ndim == 3 else columns
    if matrix.dtype != columns.dtype or not suits_onednn(first, matrix.shape[-2] / len(first)):
        return matrix @ columns
    if columns.ndim == 3:
        products = [_Product.apply(*pair) for pair in zip(matrix, columns, strict=True)]
        return torch.stack(products) if len(products) > 1 else products[0][None]
    return _Product.apply(matrix, columns)


def affine(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, then: str = "none"
) -> torch.Tensor:
    """Apply a linear layer and `then` an activation in one pass, with no gradient."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, then, [], "")


def affine_gradients(
    gradient: torch.Tensor, x: torch.Tensor, weight: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Give the gradients of a linear layer's weight and bias."""
    geometry = ([len(weight)], (1, 1), (0, 0), (2, 2), False, (0, 0), 1)
    images = _as_image(gradient), _as_image(x), weight[..., None, None]
    _, of_weight, of_bias = torch.ops.aten.convolution_backward(
        *images, *geometry, (False, True, True)
    )
    return of_weight.reshape(weight.shape), of_bias


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(matrix, columns if context.needs_input_grad[0] else None)
        return torch.ops.safdno.product(matrix, columns)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        matrix, columns = context.saved_tensors
        return (
            None if columns is None else matrix_product(gradient, columns.T),
            matrix_product(matrix.T, gradient) if context.needs_input_grad[1] else None,
        )


def _product(matrix: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    # oneDNN is slow unless the matrix is stored whole, by rows or by columns.
    return affine(matrix, (columns if columns.T.is_contiguous() else columns.contiguous()).T)


# The compiler fails on oneDNN's own operation unless its second matrix is a constant.
_LIBRARY = torch.library.Library("safdno", "FRAGMENT")
_LIBRARY.define("product(Tensor matrix, Tensor columns) -> Tensor")
_LIBRARY.impl("product", _product, "CPU")
_LIBRARY.impl("product", torch.mm, "Meta")


def _as_image(x: torch.Tensor) -> torch.Tensor:
    """View ``(batch, *grid, channels)`` as a batch of images with one row."""
    return x.reshape(len(x), 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
