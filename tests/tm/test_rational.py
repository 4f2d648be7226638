import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tm
from hardy.arrays import to_numpy
from support.literal import basis_function, circle, random_poles

FUNCTIONS = [tm.szego_kernel, tm.blaschke_factor, tm.blaschke_product, tm.basis]


def literal_basis(z, poles):
    return np.array([basis_function(z, poles, k) for k in range(len(poles))])


@pytest.mark.parametrize(("dtype", "tolerance"), [("complex64", 1e-5), ("complex128", 1e-13)])
def test_batches_keep_their_backend_and_precision(xp, dtype, tolerance):
    poles = random_poles(np.random.default_rng(0), (2, 3, 4)).astype(dtype)
    z = circle(7).astype(dtype)
    values = tm.basis(xp.asarray(z), xp.asarray(poles))
    product = tm.blaschke_product(xp.asarray(z), xp.asarray(poles))
    assert values.device == product.device == xp.asarray(z).device
    values, product = to_numpy(values), to_numpy(product)
    assert values.dtype == product.dtype == dtype
    expected = literal_basis(z, [*poles[1, 2], 0])
    assert_allclose(values[1, 2], expected[:-1], atol=tolerance)
    assert_allclose(product[1, 2], expected[-1], atol=tolerance)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_list_follows_the_array_beside_it(xp, function):
    z, poles = [0.5j, -1], [0.3, 0.4j]
    for arguments in ((xp.asarray(np.complex64(z)), poles), (z, xp.asarray(np.complex64(poles)))):
        result = to_numpy(function(*arguments))
        assert result.dtype == np.complex64
        assert_allclose(result, function(z, poles), atol=1e-6)


def test_product_basis_of_a_batch(xp):
    rng = np.random.default_rng(1)
    z, poles = [circle(5), circle(6)], [random_poles(rng, (2, 3)), random_poles(rng, (2, 4))]
    actual = tm.product_basis([xp.asarray(x) for x in z], [xp.asarray(a) for a in poles])
    factors = [literal_basis(x, a[1]) for x, a in zip(z, poles, strict=True)]
    assert_allclose(to_numpy(actual)[1], np.einsum("kx,ly->klxy", *factors), atol=1e-13)


def test_a_single_point_and_no_poles():
    assert_allclose(tm.basis(0.5, [0, 0, 0]), [1, 0.5, 0.25])
    assert_allclose(tm.blaschke_product(0.5, [0, 0]), 0.25)
    assert tm.basis([0.5, 1], []).shape == (0, 2)
    assert_allclose(tm.blaschke_product([0.5, 1], []), [1, 1])


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("pole", [1, -1j, 2, np.nan, np.inf])
def test_a_pole_outside_the_open_disk_is_refused(function, pole):
    with pytest.raises(ValueError, match=r"1 value.*open unit disk"):
        function([0.0, 0.1], [0.5, pole])


def test_bad_shapes_and_types_name_their_cause():
    with pytest.raises(ValueError, match="put a single pole in a list"):
        tm.basis([0.0], 0.5)
    with pytest.raises(ValueError, match="must hold numbers"):
        tm.basis([0.0], ["half"])
    with pytest.raises(ValueError, match="`z` for 1 axes and `poles` for 2"):
        tm.product_basis([[0.0]], [[0.5], [0.5]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_last_number_below_one_is_a_pole(dtype):
    values = tm.basis(np.array([0, 1, -1], dtype), np.full(2, np.nextafter(dtype(1), dtype(0))))
    assert np.isfinite(values).all()
    assert (values[0] != 0).all()


def test_gradients(device):
    z = torch.tensor(circle(3), device=device, requires_grad=True)
    poles = torch.tensor(np.array([0, 0.5j, 0.5j]), device=device, requires_grad=True)
    assert torch.autograd.gradcheck(tm.basis, (z, poles))
