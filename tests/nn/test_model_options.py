"""Each option of the model changes one thing, and torch's transforms work on every kind."""

import numpy as np
import pytest
import torch

import nn
from nn.model.axes import axes_of
from nn.model.layers import AugmentedUpdate


def shapes_by_part(**options):
    model = nn.SAFDNO((3, 3), 2, 1, 4, 1, **options)
    parts = model.named_children()
    return {name: [each.shape for each in part.parameters()] for name, part in parts}, model.config


@pytest.mark.parametrize(
    ("option", "value", "part"),
    [
        ("poles", "predicted", "poles"),
        ("poles", "learned", "poles"),
        ("reach", 0.1, "updates"),
        ("filters", "conditioned", "filters"),
        ("filters", "per-branch", "filters"),
        ("filters", "static", "filters"),
        ("layer", "basic", "updates"),
        ("layer", "augmented", "updates"),
        ("layer", "fourier", "updates"),
        ("positions", "coordinates", "lift"),
        ("projection", "wide", "project"),
        ("masked", True, "lift"),
    ],
)
def test_an_option_changes_one_part_and_no_other_option(option, value, part):
    (before, plain), (after, config) = shapes_by_part(), shapes_by_part(**{option: value})
    assert [name for name in before if before[name] != after[name]] == [part]
    assert config == plain.replace({option: value})


@pytest.mark.parametrize(
    "option", [{"conjugate_poles": False}, {"padding": 0}, {"periodic": True}, {"change_from": 1}]
)
def test_an_option_with_no_weights_of_its_own_changes_the_output(option):
    torch.manual_seed(0)
    model, other = nn.SAFDNO((3, 3), 2, 1, 4, 1), nn.SAFDNO((3, 3), 2, 1, 4, 1, **option)
    model.poles[0].points.data.normal_()
    other.load_state_dict(model.state_dict())
    x = torch.randn(1, 2, 8, 8)
    assert (model(x) - other(x)).abs().max() > 1e-5


@pytest.mark.parametrize("size", [9, 17, 21])
def test_differences_are_exact_for_a_parabola_up_to_the_walls(size):
    config = nn.ModelConfig((2,), 1, 1, 1, grid="nodes", training_grid=9)
    update, x = AugmentedUpdate(config), torch.linspace(0, 1, size, dtype=torch.float64)
    update.perceptron = torch.nn.Identity()
    field = (x**2)[None, :, None]
    _, slope, laplacian = update(0 * field, field, axes_of(config, [size]))[0].T
    np.testing.assert_allclose(slope, 2 * x / 8, atol=1e-6)
    np.testing.assert_allclose(laplacian, 2 / 8**2, atol=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # torch's own use of torch.jit.script
@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("preset", ["default", "paper-unlocked"])
def test_vmap_and_forward_derivatives_agree_with_plain_calls(preset):
    torch.manual_seed(0)
    model = nn.SAFDNO.from_preset(preset, (3,), 1, 1, 4, 1).double().eval()
    x, direction = torch.randn(2, 3, 1, 9, dtype=torch.float64)
    torch.testing.assert_close(torch.func.vmap(model)(x[:, None])[:, 0], model(x))
    difference = (model(x + 1e-6 * direction) - model(x - 1e-6 * direction)) / 2e-6
    torch.testing.assert_close(torch.func.jvp(model, (x,), (direction,))[1], difference)
