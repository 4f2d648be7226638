"""The two pointwise steps of the default layer, and faster forms of them for a CPU.

The fast forms keep only their inputs for the backward pass. Computing the hidden fields again
takes no longer than storing and fetching them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.functional import linear

from nn.model.cpu_kernels import (
    Linear,
    affine,
    affine_gradients,
    is_first_order,
    suits_onednn,
)

Tensors = tuple[torch.Tensor, ...]


def gated_sum(field: torch.Tensor, mixed: torch.Tensor, gate: torch.nn.Module) -> torch.Tensor:
    """Return ``field + 2 * sigmoid(gate(field)) * mixed``."""
    if weights := _fusible_weights([gate], field, mixed):
        return _GatedSum.apply(field.contiguous(), mixed, *weights)
    return _gated_sum(field, mixed, gate)


def plus_product(residual: torch.Tensor, x: torch.Tensor, *layers: torch.nn.Module) -> torch.Tensor:
    """Return ``residual + output(factor(x) * tanh(gate(x)))``, for `layers` in that order."""
    if weights := _fusible_weights(layers, x, residual):
        return _PlusProduct.apply(residual, x.contiguous(), *weights)
    return _plus_product(residual, x, *layers)


def _gated_sum(field: torch.Tensor, mixed: torch.Tensor, gate: Callable[..., Any]) -> torch.Tensor:
    return torch.addcmul(field, mixed, gate(field).sigmoid(), value=2)


def _plus_product(
    residual: torch.Tensor, x: torch.Tensor, *layers: Callable[..., torch.Tensor]
) -> torch.Tensor:
    output, factor, gate = layers
    return residual + output(factor(x) * gate(x).tanh())


def _fusible_weights(
    layers: Sequence[Any], x: torch.Tensor, other: torch.Tensor
) -> list[torch.Tensor]:
    """List each weight and bias; nothing if a layer has to be called, as a hooked one has."""
    if torch.compiler.is_compiling() or not suits_onednn(x) or other.dtype != x.dtype:
        return []
    for layer in layers:
        has_hooks = layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks
        if has_hooks or type(layer) is not Linear:
            return []
    return [each.to(x.dtype) for layer in layers for each in (layer.weight, layer.bias)]


def _plain_gradients(
    formula: Callable[..., torch.Tensor], gradient: torch.Tensor, *arguments: torch.Tensor
) -> Tensors:
    """Go back through the plain form, so that a second derivative can be taken."""

    def of_weights(first: torch.Tensor, second: torch.Tensor, *weights: torch.Tensor) -> Any:
        pairs = zip(weights[::2], weights[1::2], strict=True)
        return formula(first, second, *(lambda x, pair=pair: linear(x, *pair) for pair in pairs))

    return torch.func.vjp(of_weights, *arguments)[1](gradient)


class _GatedSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(*arguments)
        field, mixed, weight, bias = arguments
        gate = affine(field, weight, bias, then="sigmoid")
        return torch.addcmul(field, mixed, gate, value=2, out=gate)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Tensors:
        field, mixed, weight, bias = arguments = context.saved_tensors
        if not is_first_order(gradient):
            return _plain_gradients(_gated_sum, gradient, *arguments)
        gradient = gradient.contiguous()
        gate = affine(field, weight, bias, then="sigmoid")
        at_mixed = torch.addcmul(gate.new_zeros(()), gradient, gate, value=2)
        at_gate = torch.addcmul(at_mixed, at_mixed, gate, value=-1, out=gate).mul_(mixed)
        at_field = affine(at_gate, weight.T).add_(gradient)
        return at_field, at_mixed, *affine_gradients(at_gate, field, weight)


class _PlusProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, residual: torch.Tensor, x: torch.Tensor, *weights: torch.Tensor
    ) -> torch.Tensor:
        context.save_for_backward(x, *weights)
        output_weight, output_bias, factor_weight, factor_bias, gate_weight, gate_bias = weights
        gate = affine(x, gate_weight, gate_bias, then="tanh")
        hidden = affine(x, factor_weight, factor_bias).mul_(gate)
        return affine(hidden, output_weight, output_bias).add_(residual)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Tensors:
        x, *weights = context.saved_tensors
        if not is_first_order(gradient):  # any residual has the same gradients
            return _plain_gradients(_plus_product, gradient, x, x, *weights)
        output_weight, _, factor_weight, factor_bias, gate_weight, gate_bias = weights
        gradient = gradient.contiguous()
        factor = affine(x, factor_weight, factor_bias)
        gate = affine(x, gate_weight, gate_bias, then="tanh")
        hidden = factor * gate
        of_output = affine_gradients(gradient, hidden, output_weight)
        at_hidden = affine(gradient, output_weight.T)
        at_gate = factor.addcmul_(hidden, gate, value=-1).mul_(at_hidden)  # tanh' = 1 − tanh²
        at_factor = at_hidden.mul_(gate)
        return (
            gradient,
            affine(at_factor, factor_weight.T).add_(affine(at_gate, gate_weight.T)),
            *of_output,
            *affine_gradients(at_factor, x, factor_weight),
            *affine_gradients(at_gate, x, gate_weight),
        )
