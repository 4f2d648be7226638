import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import operators
from hardy.arrays import to_numpy
from support import literal
from support.literal import random_complex, random_poles

# grid, modes, points of the reference's quadrature, largest radius (radius**points < 1e-12)
CASES = [
    ((9,), (4,), 256, 0.8),
    ((8,), (7,), 256, 0.8),
    ((1,), (2,), 256, 0.8),
    ((6, 7), (3, 2), 128, 0.7),
    ((8, 8), (3, 3), 128, 0.7),
    ((4, 5, 2), (2, 3, 2), 32, 0.3),
]


@pytest.mark.parametrize(("grid", "n_modes", "fine", "radius"), CASES)
@pytest.mark.parametrize("freed", [False, True])
def test_matches_the_literal_formulas(xp, grid, n_modes, fine, radius, freed):
    rng = np.random.default_rng(0)
    n_branches = 2 ** (len(grid) - 1)
    v = rng.normal(size=(2, 3, *grid))
    poles = [random_poles(rng, (2, k), radius) for k in n_modes]
    filters = random_complex(rng, (2, n_branches if freed else 1, *n_modes, 2, 3))
    on_backend = xp.asarray(v), [xp.asarray(a) for a in poles]
    output = operators.kernel_operator(
        *on_backend,
        xp.asarray(filters if freed else filters[:, 0]),
        conjugate_poles=freed,
        per_branch=freed,
    )
    coefficients = operators.analyze(*on_backend, conjugate_poles=freed)
    expected, expected_coefficients = literal.kernel_operator(
        np.moveaxis(v[1], 0, -1),
        [a[1] for a in poles],
        np.broadcast_to(filters[1], (n_branches, *n_modes, 2, 3)),
        fine=fine,
        conjugate_poles=freed,
    )
    assert_allclose(to_numpy(coefficients)[1], expected_coefficients, atol=1e-10)
    assert_allclose(np.moveaxis(to_numpy(output)[1], 0, -1), expected, atol=1e-10)


@pytest.mark.parametrize("per_branch", [False, True])
def test_shared_arguments_and_gains_equal_their_per_sample_forms(xp, per_branch):
    rng = np.random.default_rng(1)
    v = rng.normal(size=(3, 2, 7, 6))
    poles = [random_poles(rng, 3), random_poles(rng, 4)]
    filters = random_complex(rng, (2, 3, 4, 5, 2) if per_branch else (3, 4, 5, 2))
    gains = rng.normal(size=(3, 3, 4, 2))
    actual = operators.kernel_operator(
        xp.asarray(v),
        [xp.asarray(a) for a in poles],
        xp.asarray(filters),
        gains=xp.asarray(gains),
        per_branch=per_branch,
    )
    gated = filters * (gains[:, None] if per_branch else gains)[..., None, :]
    tiled = [np.tile(a, (3, 1)) for a in poles]
    expected = operators.kernel_operator(v, tiled, gated, per_branch=per_branch)
    assert_allclose(to_numpy(actual), expected, atol=1e-12)


@pytest.mark.parametrize("grid", [(8,), (7,), (6, 5), (2, 4, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
def test_zero_poles_and_every_mode_give_the_field_back(xp, grid, dtype, tolerance):
    v = np.random.default_rng(2).normal(size=(2, 2, *grid)).astype(dtype)
    poles = [xp.asarray(np.zeros(n // 2 + 1)) for n in grid]
    result = to_numpy(operators.synthesize(operators.analyze(xp.asarray(v), poles), poles, grid))
    assert result.dtype == dtype
    assert_allclose(result, v, atol=tolerance)


@pytest.mark.parametrize("grid", [(64,), (33,), (3,), (12, 9), (4, 5, 6)])
@pytest.mark.parametrize("radius", [0.7, 0.999, 1 - 1e-9])
@pytest.mark.parametrize("conjugate_poles", [False, True])
def test_norm_stays_within_the_bound(grid, radius, conjugate_poles):
    rng = np.random.default_rng(3)
    n_modes = 16 // len(grid)
    poles = [random_poles(rng, n_modes) for _ in grid]
    for each in poles:
        each[::3] = radius  # repeated, and on a grid point, where sampling aliases most
    filters = np.exp(2j * np.pi * rng.uniform(size=(*[n_modes] * len(grid), 1, 1)))
    impulses = np.eye(np.prod(grid)).reshape(-1, 1, *grid)
    images = operators.kernel_operator(impulses, poles, filters, conjugate_poles=conjugate_poles)
    assert np.linalg.norm(images.reshape(len(images), -1), 2) <= 2 ** (len(grid) / 2)


@pytest.mark.parametrize("grid", [(6,), (4, 5), (3, 2, 4)])
def test_gradients(grid, device):
    rng = np.random.default_rng(4)
    n_modes = [3, 2, 2][: len(grid)]
    arrays = [
        rng.normal(size=(2, 1, *grid)),
        random_complex(rng, (*n_modes, 1, 1)),
        *(random_poles(rng, (2, k)) for k in n_modes),
    ]
    arrays[2][0, :2] = 0  # a polar form of the poles would be singular here
    inputs = [torch.tensor(each, device=device, requires_grad=True) for each in arrays]
    assert torch.autograd.gradcheck(
        lambda v, filters, *poles: operators.kernel_operator(v, poles, filters),
        inputs,
        fast_mode=True,
    )


def test_unchecked_call_reads_no_values():
    v = torch.empty(2, 3, 8, 9, device="meta", requires_grad=True)
    poles = [torch.empty(2, 4, dtype=torch.complex64, device="meta", requires_grad=True)] * 2
    filters = torch.empty(4, 4, 5, 3, dtype=torch.complex64, device="meta")
    operators.kernel_operator(v, poles, filters, check=False).sum().backward()
    assert poles[0].grad.shape == (2, 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"v": np.zeros((4, 8))}, "batch, channels"),
        ({"v": np.full((2, 1, 8), np.nan)}, "16 missing"),
        ({"v": np.zeros((2, 1, 8), complex)}, "must be real"),
        ({"poles": [np.zeros(3)] * 2}, "one array for each of the 1"),
        ({"poles": [np.array([0, 0, 1.0])]}, "outside the open unit disk"),
        ({"poles": [np.zeros((5, 3))]}, r"poles\[0\].*\(2, n_modes\)"),
        ({"filters": np.ones((4, 1, 1))}, r"\(3, out_channels, 1\); got \(4, 1, 1\)"),
        ({"gains": np.ones((2, 3, 2))}, "gains"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    arguments = {"v": np.zeros((2, 1, 8)), "poles": [np.zeros(3)], "filters": np.ones((3, 1, 1))}
    with pytest.raises(ValueError, match=message):
        operators.kernel_operator(**(arguments | change))
