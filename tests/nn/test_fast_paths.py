"""The CPU's fast forms give what the plain forms give, on inputs large enough to take them."""

import copy

import pytest
import torch

import nn
from nn.acceleration import can_compile
from nn.model import bilinear, cpu_kernels, moving_poles

MODELS = {
    "default": {},
    "moving": {"reach": (0.1, 0.05), "periodic": (True, False), "grid": "nodes"},
    "paper": {"preset": "paper"},
}


def build(preset="default", **options):
    torch.manual_seed(0)
    return nn.SAFDNO.from_preset(preset, (6, 5), 2, 1, 32, 2, **options)


def field():
    return torch.randn(2, 2, 48, 50, generator=torch.Generator().manual_seed(1))


def go_plain(monkeypatch):
    monkeypatch.setattr(cpu_kernels, "_HAS_ONEDNN", False)
    monkeypatch.setattr(moving_poles, "is_plain_cpu", lambda _: False)


def values_and_gradients(model, order):
    x = field().requires_grad_()
    y = model(x)
    loss = y.square().mean()
    if order == 2:
        [slope] = torch.autograd.grad(loss, x, create_graph=True)
        loss = slope.square().sum()
    return [y, *torch.autograd.grad(loss, [x, *model.parameters()], materialize_grads=True)]


def assert_close(actual, expected, tolerance=1e-3):
    for a, b in zip(actual, expected, strict=True):
        assert (a - b).norm() <= tolerance * b.norm() + 1e-9


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", MODELS)
def test_values_and_derivatives_are_those_of_the_plain_form(name, order, monkeypatch):
    model = build(**MODELS[name])
    fast = values_and_gradients(model, order)
    go_plain(monkeypatch)
    assert_close(fast, values_and_gradients(copy.deepcopy(model), order))


@pytest.mark.skipif(not cpu_kernels._HAS_ONEDNN, reason="needs oneDNN and AVX2")
def test_these_inputs_take_the_fast_forms(monkeypatch):
    monkeypatch.delattr(bilinear, "_plus_product")
    monkeypatch.delattr(bilinear, "_gated_sum")
    monkeypatch.delattr(moving_poles, "_read")
    assert all(g.isfinite().all() for g in values_and_gradients(build(**MODELS["moving"]), 1))


def test_bfloat16_stays_near_float32():
    model = build(**MODELS["moving"])
    exact = values_and_gradients(model, 1)
    with torch.autocast("cpu", torch.bfloat16):
        y = model(field())
    y.square().mean().backward()
    assert_close([y, model.lift.weight.grad], [exact[0], exact[2]], 0.1)


def test_a_hook_on_a_layer_is_called():
    model = build()
    plain = model(field())
    model.updates[0].gate.register_forward_hook(lambda _, __, output: 0 * output)
    assert (model(field()) - plain).abs().max() > 1e-3


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_batches_of_gradients_and_forward_derivatives_agree():
    model, x = build(**MODELS["moving"]), field()

    def means(x):
        return model(x).mean(dim=(1, 2, 3))

    jacobian = torch.autograd.functional.jacobian(means, x, vectorize=True)
    _, along_x = torch.func.jvp(means, (x,), (x,))
    assert_close([(jacobian * x).sum(dim=(1, 2, 3, 4))], [along_x])


def test_training_can_follow_inference_mode():
    model = build()
    with torch.inference_mode():
        first = model(field())
    assert_close(values_and_gradients(model, 1)[:1], [first])


@pytest.mark.skipif(not can_compile(torch.device("cpu")), reason="no compiler")
def test_compiled_layers_give_the_same_values_and_gradients():
    torch.manual_seed(0)
    model = nn.SAFDNO((6, 5), 2, 1, 32, 1, **MODELS["moving"])
    with nn.fusing():
        compiled = values_and_gradients(model, 1)
    assert_close(compiled, values_and_gradients(model, 1))
