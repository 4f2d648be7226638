"""The network against the paper's formulas, written out slowly."""

import numpy as np
import pytest
import scipy.special
import torch
from numpy.testing import assert_allclose
from torch.func import functional_call

import nn
from nn.model.attention_poles import AttentionPoles
from nn.model.axes import axes_of
from nn.model.layers import AugmentedUpdate
from nn.model.matrix_filters import SirenFilters
from support import literal

SHAPES = [((3,), (12,)), ((3, 2), (6, 7)), ((2, 2, 2), (4, 5, 4))]


def build(preset, n_modes, in_channels=2, width=4, n_layers=2, **options):
    torch.manual_seed(0)
    model = nn.SAFDNO.from_preset(preset, n_modes, in_channels, 1, width, n_layers, **options)
    for name, weight in model.named_parameters():
        if name.endswith("points"):
            weight.data.uniform_(-0.1, 0.1)
    return model.double()


def array(tensor):
    return tensor.detach().cpu().numpy()


def linear(module, x):
    return x @ array(module.weight).T + (0 if module.bias is None else array(module.bias))


def gelu(x):
    return x * scipy.special.ndtr(x)


def silu(x):
    return x * scipy.special.expit(x)


def perceptron(module, x, activation=gelu):
    return linear(module[2], activation(linear(module[0], x)))


def mesh(grid):
    return np.stack(np.meshgrid(*[np.arange(n) / n for n in grid], indexing="ij"), axis=-1)


@pytest.mark.parametrize(("n_modes", "grid"), SHAPES[:2])
@pytest.mark.parametrize("preset", [*nn.PRESETS, "format-1"])
def test_network_equals_the_literal_formulas(preset, n_modes, grid, device):
    options = {"poles": "learned", "layer": "gated"} if preset == "format-1" else {}
    model = build("default" if options else preset, n_modes, padding=0, **options).to(device)
    x = torch.randn(2, 2, *grid, dtype=torch.float64, device=device)
    layers, config, sample = model.layer_operators(x), model.config, 1
    position = mesh(grid)
    if config.filters == "diagonal":
        angle = np.pi * position
        position = np.stack([np.cos(angle), np.sin(angle)], axis=-1).reshape(*grid, -1)
    v = linear(model.lift, np.concatenate([array(x[sample].movedim(0, -1)), position], axis=-1))
    for layer, update in zip(layers, model.updates, strict=True):
        filters = array(layer.filters[min(sample, len(layer.filters) - 1)])
        mixed, _ = literal.kernel_operator(
            v,
            [array(poles[sample]) for poles in layer.poles],
            filters if layer.per_branch else [filters] * 2 ** (len(grid) - 1),
            fine=128,
            conjugate_poles=layer.conjugate_poles,
        )
        if config.layer == "fourier":
            v = gelu(linear(update.linear, v) + mixed)
        elif config.layer == "basic":
            v = v + perceptron(update.perceptron, mixed)
        else:
            u = v + 2 * scipy.special.expit(linear(update.kernel_gate, v)) * mixed
            if config.layer == "gated":
                factor = silu(linear(update.value, u))
            else:
                factor = linear(update.factor, u)
            v = v + linear(update.output, factor * np.tanh(linear(update.gate, u)))
    expected = perceptron(model.project, v, silu if config.filters == "diagonal" else gelu)
    assert_allclose(array(model(x)[sample, 0]), expected[..., 0], atol=1e-10)


def test_pole_predictor_equals_eqs_12_to_15():
    torch.manual_seed(0)
    predictor, field = AttentionPoles((3, 2), 4).double(), torch.randn(1, 5, 6, 4).double()
    angles = (np.pi * mesh((5, 6))[..., None] * 2.0 ** np.arange(8)).reshape(30, -1)
    tokens = linear(predictor.embed_field, array(field).reshape(30, 4)) + linear(
        predictor.embed_position, np.hstack([np.sin(angles), np.cos(angles)])
    )
    slots = array(predictor.slots)
    for block in predictor.blocks:
        projected = (
            linear(block.query, slots),
            linear(block.key, tokens),
            linear(block.value, tokens),
        )
        heads = [
            scipy.special.softmax(query @ key.T / 4, axis=1) @ value
            for query, key, value in zip(*(np.hsplit(each, 4) for each in projected), strict=True)
        ]
        slots = slots + linear(block.output, np.hstack(heads))
        slots = slots + perceptron(block.perceptron, slots)
    radius, angle = perceptron(predictor.head, slots).T
    expected = 0.99 * scipy.special.expit(radius) * np.exp(1j * np.pi * np.tanh(angle))
    actual = predictor(field, axes_of(nn.ModelConfig((3, 2), 1, 1), (5, 6)))
    assert_allclose(array(torch.cat(actual, dim=1)[0]), expected, atol=1e-12)


def test_siren_gives_each_mode_a_matrix_from_its_index_and_poles():
    torch.manual_seed(0)
    network = SirenFilters((3, 2), 4, per_branch=False).double()
    poles = [torch.randn(1, n, dtype=torch.complex128) / 3 for n in (3, 2)]
    actual = array(network(poles))[0, 0]
    for i, j in np.ndindex(3, 2):
        angles = np.pi * np.array([(2 * i + 1) / 3 - 1, j - 0.5]) @ array(network.frequencies)
        a, b = poles[0][0, i].item(), poles[1][0, j].item()
        phase = 30 * linear(network.from_features, np.r_[np.cos(angles), np.sin(angles)])
        phase += linear(network.from_poles, np.array([a.real, a.imag, b.real, b.imag]))
        assert_allclose(actual[i, j].ravel(), linear(network.to_matrices, np.sin(phase)), atol=1e-9)


def test_augmented_layer_sees_the_same_derivatives_on_every_grid():
    config = nn.ModelConfig((2,), 1, 1, 1, periodic=True, training_grid=(100,))
    update = AugmentedUpdate(config).double()
    for n_points in (100, 300):
        t, step = 2 * np.pi * np.arange(n_points)[:, None] / n_points, 2 * np.pi / 100
        features = np.hstack([np.sin(t), step * np.cos(t), -(step**2) * np.sin(t)])
        mixed = torch.tensor(np.sin(t))[None]
        actual = update(torch.zeros_like(mixed), mixed, axes_of(config, (n_points,)))[0]
        # Central differences are off by step³ / 6.
        assert_allclose(array(actual), perceptron(update.perceptron, features), atol=step**3 / 6)


def test_paper_preset_has_the_size_of_table_6():
    model = nn.SAFDNO.from_preset("paper", (32, 32), 1, 1, 64)
    assert round(sum(each.numel() for each in model.parameters()) / 1e6, 2) == 1.56


@pytest.mark.parametrize(("n_modes", "grid"), SHAPES)
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_gradients_match_finite_differences(preset, n_modes, grid):
    model = build(preset, n_modes)
    names, weights = zip(*model.named_parameters(), strict=True)
    x = torch.randn(1, 2, *grid, dtype=torch.float64, requires_grad=True)

    def call(x, *values):
        return functional_call(model, dict(zip(names, values, strict=True)), (x,))

    assert torch.autograd.gradcheck(call, (x, *weights), fast_mode=True, eps=1e-7)


def test_a_periodic_axis_that_holds_both_ends_counts_them_once():
    left, nodes = (build("default", (3, 3), periodic=True, grid=g) for g in ("left", "nodes"))
    x = torch.randn(1, 2, 8, 7, dtype=torch.float64)

    def closed(field):
        return torch.nn.functional.pad(field, (0, 1, 0, 1), "circular")

    torch.testing.assert_close(nodes(closed(x)), closed(left(x)))


def test_an_outlier_grows_no_faster_than_linearly():
    torch.manual_seed(0)
    model, x = nn.SAFDNO((6, 6), 1, 1, n_layers=8), torch.randn(1, 1, 9, 9)
    assert model(1e6 * x).abs().max() < 1e7


def test_a_sample_does_not_depend_on_its_batch():
    model, x = build("paper", (4, 4)), torch.randn(3, 2, 9, 8, dtype=torch.float64)
    torch.testing.assert_close(model(x)[1:2], model(x[1:2]))


@pytest.mark.parametrize("grid", ["left", "nodes", "centers"])
def test_outputs_converge_as_the_grid_is_refined(grid):
    model = build("default", (8,), in_channels=1, grid=grid)

    def at_nine_points(factor):
        n_steps = 8 * factor
        x = (torch.arange(n_steps + (grid == "nodes")) + 0.5 * (grid == "centers")) / n_steps
        first = factor // 2 if grid == "centers" else 0
        return model((3 * x.double()).exp()[None, None])[0, 0, first::factor]

    coarse, middle, fine = (at_nine_points(factor) for factor in (5, 15, 135))
    assert (middle - fine).norm() < (coarse - fine).norm() < 1e-2 * fine.norm()


@pytest.mark.parametrize("grid", [(1, 1), (2, 5), (3, 1)])
def test_tiny_grids_work(grid):
    assert nn.SAFDNO((4, 1), 1, 1, 4)(torch.rand(2, 1, *grid)).isfinite().all()


def test_kept_filters_follow_every_kind_of_change():
    model, x = nn.SAFDNO((4,), 1, 1, 4), torch.randn(2, 1, 16)
    calls = []
    for module in (model.filters, model.poles[0]):
        module.register_forward_hook(lambda *_: calls.append(1))
    changes = [
        lambda: model.filters.heads[0].weight.data.mul_(2),
        lambda: model.poles[0].points.data.add_(0.5),
        lambda: model.load_state_dict(nn.SAFDNO((4,), 1, 1, 4).state_dict()),
        model.double,
    ]
    for change in changes:
        with torch.inference_mode():
            model(x[..., :9]), model(x)
            calls.clear()
            before = model(x)
            assert not calls
        torch.testing.assert_close(before.clone(), model(x))
        change()
        with torch.no_grad():
            after = model(x)
        torch.testing.assert_close(after, model(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_modes": 12}, "one count for each"),
        ({"n_modes": (4, 0)}, "at least 1"),
        ({"n_modes": (10**6,)}, "at most 1,024"),
        ({"poles": "fourier"}, "must be one of"),
        ({"periodic": (True, False)}, "of which there are 1"),
        ({"padding": float("nan")}, "`padding` is nan"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        nn.SAFDNO(**{"n_modes": (4,), "in_channels": 1, "out_channels": 1} | options)


@pytest.mark.parametrize("shape", [(2, 8, 8), (2, 8, 8, 1), (0, 1, 8, 8)])
def test_a_wrong_shape_is_shown(shape):
    with pytest.raises(ValueError, match=rf"\(batch, 1, \*grid\).*got \({shape[0]}, "):
        nn.SAFDNO((4, 4), 1, 1)(torch.zeros(shape))


def test_a_step_reads_nothing_back_from_the_device():
    with torch.device("meta"):
        model = nn.SAFDNO((4, 4), 1, 1)
    model(torch.empty(2, 1, 9, 9, device="meta")).sum().backward()
    assert all(each.grad.is_meta for each in model.parameters())
