import numpy as np
import pytest
import torch

import nn
from nn.data import from_arrays
from nn.training import evaluate, train
from nn.training.augmentation import Augmentation
from support.small_problems import smoothing


def gradient(fields):
    return torch.stack([fields[:, 0].roll(-1, a) - fields[:, 0].roll(1, a) for a in (1, 2)], 1)


def potential_and_gradient():
    x = torch.randn(64, 1, 6, 6, generator=torch.Generator().manual_seed(0))
    y = gradient(x)
    data = from_arrays({"p": x[:, 0]}, {"u": y[:, 0], "v": y[:, 1]}, axes="sample,x,y")
    return x, y[:, None], data


@pytest.mark.parametrize("convention", ["left", "centers"])
def test_augmented_pairs_still_solve_the_problem(convention, device):
    x, y, data = potential_and_gradient()
    names = ["flip-x:u", "flip-y:v", "swap-xy:u,v", "shift"]
    augment = Augmentation(names, data, [convention] * 2, [True] * 2).to(device)
    draws = torch.rand(64, augment.n_draws, generator=torch.Generator().manual_seed(1))
    new_x, new_y, _ = augment(x.to(device), y.to(device), draws.to(device))
    new_x, new_y = new_x.cpu(), new_y.cpu()
    torch.testing.assert_close(new_y[:, 0], gradient(new_x))
    assert (new_x != x).flatten(1).any(1).sum() >= 60


@pytest.mark.parametrize(
    ("convention", "points"),
    [("left", np.arange(6) / 6), ("nodes", np.arange(6) / 5), ("centers", np.arange(0.5, 6) / 6)],
)
def test_a_flip_sends_x_to_one_minus_x(convention, points):
    def field(at):
        return torch.tensor(np.sin(2 * np.pi * at) + np.cos(4 * np.pi * at)).view(1, 1, -1)

    x = field(points)
    data = from_arrays(x, x, axes="sample,channel,x")
    flipped, *_ = Augmentation(["flip"], data, [convention], [False])(x, x[None], torch.zeros(1, 1))
    torch.testing.assert_close(flipped, field(1 - points))


def test_a_shift_of_periodic_nodes_keeps_their_last_point_the_first():
    angles = torch.linspace(0, 2 * torch.pi, 9).view(1, 1, -1)
    x = angles.sin()
    data = from_arrays(x, x, axes="sample,channel,x")
    shifted, *_ = Augmentation(["shift"], data, ["nodes"], [True])(
        x, x[None], torch.tensor([[0.3]])
    )
    torch.testing.assert_close(shifted, angles.cos())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("rotate", "Unknown symmetry"),
        ("flip-z", "2 dimension"),
        ("shift", "periodic"),
        ("flip-x:w", "channel 'w'"),
        ("swap-xy:u", "two like channels"),
    ],
)
def test_a_symmetry_that_does_not_fit_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        Augmentation([name], potential_and_gradient()[2], ["left"] * 2, [False] * 2)


def test_training_uses_the_symmetries():
    """A one-sided stencil is learned exactly, unless flips show the model both sides."""
    x = smoothing(32, (16,))[0][:, None]
    data = from_arrays(x, np.roll(x, 1, -1), grid="centers", periodic=True)
    errors = []
    for augment in [(), ("flip",)]:
        torch.manual_seed(0)
        model = torch.nn.Conv1d(1, 1, 3, padding=1, padding_mode="circular")
        settings = {"epochs": 20, "batch_size": 8, "learning_rate": 0.1, "validation_fraction": 0}
        train(model, data, augment=augment, **settings)
        errors.append(evaluate(model, data).relative_l2)
    assert errors[0] < 0.02
    assert errors[1] > 0.3


def test_a_symmetry_is_the_same_along_a_coordinate_that_falls():
    x, y, rising = potential_and_gradient()
    fields = {"p": x[:, 0]}, {"u": y[:, 0, 0], "v": y[:, 0, 1]}
    falling = from_arrays(*fields, axes="sample,x,y", coords={"y": np.arange(6)[::-1]})
    names, draws = ["flip-y:v", "swap-xy:u,v", "shift"], torch.rand(64, 4)
    plain, turned = (Augmentation(names, d, ["left"] * 2, [True] * 2) for d in (rising, falling))
    actual = [each.flip(-1) for each in turned(x.flip(-1), y.flip(-1), draws)[:2]]
    torch.testing.assert_close(actual, plain(x, y, draws)[:2])


def test_an_axis_between_walls_is_not_mirrored_on_a_guess():
    x = np.random.default_rng(0).normal(size=(4, 1, 7))
    settings = {"augment": ["flip"], "steps": 1}
    with pytest.raises(ValueError, match="where the points lie"):
        nn.train(nn.SAFDNO((2,), 1, 1, 4, 1), (x, x), **settings)
    for known in ({"grid": "nodes"}, {"periodic": True}):
        assert nn.train(nn.SAFDNO((2,), 1, 1, 4, 1, **known), (x, x), **settings).steps == 1
