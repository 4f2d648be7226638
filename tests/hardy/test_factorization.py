import numpy as np
import pytest

import hardy
from hardy.arrays import to_numpy

Z = np.exp(2j * np.pi * np.arange(256) / 256)


@pytest.mark.parametrize(
    ("dtype", "scale", "tolerance"),
    [("complex128", 1, 1e-12), ("complex64", 1e-30, 2e-5), ("complex64", 1e30, 2e-5)],
)
def test_polynomial_splits_into_its_blaschke_product_and_the_rest(xp, dtype, scale, tolerance):
    zeros = np.array([0, 0.5j, -0.7, 0.6 + 0.6j])[:, None]
    inner = np.prod((Z - zeros) / (1 - zeros.conj() * Z), axis=0)
    outer = np.prod(1 - zeros.conj() * Z, axis=0) * (3 + Z)
    actual = hardy.inner_outer(xp.asarray((scale * inner * outer).astype(dtype)))
    assert to_numpy(actual.inner).dtype == to_numpy(actual.outer).dtype == dtype
    np.testing.assert_allclose(to_numpy(actual.inner), inner, atol=tolerance)
    np.testing.assert_allclose(to_numpy(actual.outer) / scale, outer, atol=10 * tolerance)


def test_real_signal_splits_into_carrier_and_modulation(xp):
    x = np.stack([(Z**40 * (2 + Z)).real, (Z**7).real], axis=1)
    inner, outer = map(to_numpy, hardy.inner_outer(xp.asarray(x), axis=0))
    np.testing.assert_allclose(inner.T, [Z**40, Z**7], atol=1e-12)
    np.testing.assert_allclose(outer.T, [2 + Z, Z**0], atol=1e-12)


def test_a_zero_on_the_circle_belongs_to_the_outer_factor():
    inner, outer = hardy.inner_outer(Z**2 * (1 - Z))
    np.testing.assert_allclose(outer, 1 - Z, atol=2 * np.pi / (8 * 256))  # one fine step
    np.testing.assert_allclose(abs(inner), 1)


def test_oversampling_resolves_a_zero_near_the_circle():
    errors = [
        abs(hardy.inner_outer(Z - 0.99, oversampling=factor).outer - (1 - 0.99 * Z)).max()
        for factor in (1, 16)
    ]
    assert errors[1] < 1e-9 < 1e-5 < errors[0]
    with pytest.raises(ValueError, match="oversampling"):
        hardy.inner_outer(Z, oversampling=0)
