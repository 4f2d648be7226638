import math

import numpy as np
import pytest
import torch

from nn.training import TrainingConfig, relative_h1, relative_l2
from nn.training.schedule import rate_share


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_relative_l2_is_numpys_in_any_units(unit):
    prediction, target = np.random.default_rng(0).normal(size=(2, 5, 3 * 7))
    expected = np.linalg.norm(prediction - target, axis=1) / np.linalg.norm(target, axis=1)
    pair = (torch.tensor(unit * each).float().view(5, 3, 7) for each in (prediction, target))
    np.testing.assert_allclose(relative_l2(*pair), expected, rtol=1e-5)


def test_relative_h1_of_sines_has_its_closed_form():
    t = 2 * math.pi * torch.arange(2048, dtype=torch.float64).view(1, 1, -1) / 2048
    actual = relative_h1(t.sin() + 0.1 * (5 * t).sin(), t.sin(), periodic=True)
    expected = 0.1 * math.sqrt((1 + (10 * math.pi) ** 2) / (1 + (2 * math.pi) ** 2))
    assert float(actual) == pytest.approx(expected, rel=1e-4)  # differences are second order


def test_relative_h1_does_not_join_the_ends_of_an_open_axis():
    ramp = torch.linspace(0, 1, 1001, dtype=torch.float64).view(1, 1, -1)
    assert float(relative_h1(ramp + 1, ramp)) == pytest.approx(1 / math.sqrt(1 / 3 + 1), rel=1e-3)


@pytest.mark.parametrize("loss", [relative_l2, relative_h1])
def test_a_zero_target_and_a_zero_error_have_finite_gradients(loss):
    target = torch.stack([torch.zeros(1, 8), torch.ones(1, 8)])
    prediction = torch.ones(2, 1, 8, requires_grad=True)
    errors = loss(prediction, target, zero_scale=4.0)
    errors.sum().backward()
    assert errors.tolist() == pytest.approx([0.25, 0.0])
    assert prediction.grad.isfinite().all()


def test_unlike_shapes_are_not_broadcast():
    with pytest.raises(ValueError, match=r"\(4, 1, 8\).*\(4, 8\)"):
        relative_l2(torch.ones(4, 1, 8), torch.ones(4, 8))


@pytest.mark.parametrize("schedule", ["one-cycle", "cosine"])
def test_schedules_are_torchs(schedule):
    config = TrainingConfig(schedule=schedule, learning_rate=0.01, warmup_fraction=0.3)
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.01)
    if schedule == "cosine":
        reference = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 50)
    else:
        reference = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=50)
    for step in range(50):
        assert 0.01 * rate_share(step, 50, config) == pytest.approx(reference.get_last_lr()[0])
        optimizer.step()
        reference.step()
