"""What users of similar tools ran into, where it concerns the model."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch

import nn
import operators
from nn.training import relative_l2, train
from support.small_problems import smoothing, tiny_model

PRESETS = ["default", "paper"]


def build(preset, n_modes=(12, 12), **options):
    torch.manual_seed(0)
    return nn.SAFDNO.from_preset(preset, n_modes, 1, 1, 8, 2, **options)


def wave(*grid):
    x, y = torch.meshgrid(*(2 * torch.pi * torch.arange(n) / n for n in grid), indexing="ij")
    return (torch.sin(x + 1) * torch.cos(2 * y) + 0.5 * torch.cos(2 * x + y))[None, None]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_trained_at_32_gives_the_same_field_on_other_grids(preset):
    model, grids = build(preset, periodic=True), [(32, 32), (33, 47), (8, 8)]
    x = torch.cat([wave(32, 32), -wave(32, 32).mT])
    train(model, (x, x.roll(3, -1)), epochs=3, validation_fraction=0, precision="float32")
    with torch.no_grad():
        outputs = [model(wave(*grid)) for grid in grids]
        poles = model.layer_poles(x[:1])[0]
    assert [y.shape[2:] for y in outputs if y.isfinite().all()] == grids
    even, odd, _ = (torch.fft.rfft2(y, norm="forward")[0, 0, :3, :3] for y in outputs)
    # The activations make frequencies past the band, which alias differently on each grid.
    assert (odd - even).norm() < 0.02 * even.norm()
    first, *others = (operators.analyze(wave(*grid), poles) for grid in grids)
    torch.testing.assert_close(others, [first, first])


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_at_85_keeps_the_poles_in_float32(preset, dtype, device):
    model, x = build(preset).to(device), wave(85, 85).to(device)
    with torch.autocast(device, dtype):
        y, poles = model(x), model.layer_poles(x)
    y.square().mean().backward()
    assert {each.dtype for layer in poles for each in layer} == {torch.complex64}
    assert all(each.grad.isfinite().all() for each in model.parameters())
    assert relative_l2(y.float(), model(x)) < 0.05


@pytest.mark.parametrize("preset", PRESETS)
def test_a_copy_in_float64_agrees_and_stands_alone(preset):
    model, x = build(preset), wave(16, 17)
    with torch.no_grad():
        expected = model(x)
        copied = copy.deepcopy(model).double()
        actual = copied(x.double())
        assert actual.dtype == torch.float64
        assert relative_l2(actual.float(), expected) < 1e-3
        for each in copied.parameters():
            each.zero_()
        assert torch.equal(model(x), expected)


def test_a_new_process_loads_a_run_and_predicts_in_physical_units(tmp_path):
    x, y = smoothing()
    model = tiny_model()
    train(model, (x, 1e5 * y), epochs=1, out=tmp_path / "run")
    np.save(tmp_path / "x.npy", x[:, None])
    script = (
        "import sys, numpy, torch, nn; x = torch.tensor(numpy.load(sys.argv[1] + '/x.npy'));"
        "numpy.save(sys.argv[1] + '/y.npy', nn.load(sys.argv[1] + '/run')(x).detach().numpy())"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    prediction = torch.tensor(np.load(tmp_path / "y.npy"))
    torch.testing.assert_close(prediction, model(torch.tensor(x[:, None])), rtol=1e-4, atol=0)
    assert prediction.mean() == pytest.approx(1e5 * y.mean(), rel=0.2)
