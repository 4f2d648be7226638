import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from support import literal
from validation import dense_search, rational_rule, reference

HARD_POLES = ["0.5", "0.5", 1j * (1 - 2**-50), 0, 1j * (1 - 2**-50), "0.500000000000000000001"]


@pytest.mark.parametrize("digits", [15, 50, 200])
def test_the_exact_gram_matrix_is_the_identity_at_any_precision(digits):
    gram = reference.gram_matrix(HARD_POLES, digits=digits)
    with mpmath.workdps(digits + 10):
        assert mpmath.mnorm(gram - mpmath.eye(6), 1) < mpmath.mpf(10) ** -digits
    assert mpmath.mp.dps == 15


def test_gram_matrices_on_a_grid_match_their_closed_forms():
    cut, sampled = (reference.gram_matrix(["0.9"], 8, sampled=s)[0, 0] for s in (False, True))
    with mpmath.workdps(60):
        a = mpmath.mpf("0.9")
        assert abs(cut - (1 - a**10)) < 1e-50
        assert abs(sampled - (1 + a**8) / (1 - a**8)) < 1e-50


def test_the_series_is_that_of_the_basis():
    poles = [0.5j, 0.5j, -0.25]
    series = reference.taylor_coefficients(poles, 6)
    with mpmath.workdps(50):
        expected = mpmath.taylor(lambda z: reference.basis([z], poles, digits=500)[2, 0], 0, 5)
        assert max(abs(series[2, m] - expected[m]) for m in range(6)) < 1e-45


def test_the_norm_of_the_extremal_operator_matches_its_closed_form():
    with mpmath.workdps(60):
        norm = reference.operator_norm([[mpmath.sqrt(0.5), 0]], [[[1]], [[-1]]], (9,))
        assert abs(norm - mpmath.sqrt(2 - mpmath.mpf(2) / 16)) < 1e-50


def test_the_matrix_with_every_option_matches_quadrature():
    rng = np.random.default_rng(0)
    poles = [literal.random_poles(rng, 2, 0.5) for _ in range(2)]
    filters, gains = literal.random_complex(rng, (2, 2, 2, 1, 2)), rng.normal(size=(2, 2, 2))
    options = {"conjugate_poles": True, "per_branch": True, "digits": 17}
    matrix = reference.operator_matrix(poles, filters, (3, 4), gains=gains, **options)
    v = rng.normal(size=(2, 3, 4))
    expected, _ = literal.kernel_operator(
        np.moveaxis(v, 0, -1), poles, filters * gains[..., None, :], fine=64, conjugate_poles=True
    )
    assert_allclose(reference.to_numpy(matrix) @ v.ravel(), expected.ravel(), atol=1e-13)
    largest = np.linalg.norm(filters, 2, axis=(-2, -1)).max()
    assert float(reference.filter_norm(filters)) == pytest.approx(largest)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: reference.basis([0], [1]), r"\|a\| < 1"),
        (lambda: reference.basis([0], []), "nonempty"),
        (lambda: reference.basis([0], [0], digits=0), "digits"),
        (lambda: reference.gram_matrix([0], sampled=True), "needs `n_points`"),
        (lambda: reference.operator_norm([[0]], [[1]], (4,)), "filters of shape"),
        (lambda: reference.operator_norm([[0]], [[[1]]], (10**9,)), "limit in mpmath"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_quadrature_integrates_products_of_kernels():
    poles = np.array([0.9999j, -0.5, 0.3 + 0.3j])
    nodes, weights = rational_rule(poles)
    kernels = 1 / (1 - np.outer(poles.conj(), nodes))
    expected = 1 / (1 - np.outer(poles.conj(), poles))
    assert_allclose(kernels * weights @ kernels.conj().T, expected, rtol=1e-10)


def test_the_dense_search_finds_known_maxima():
    kernel = np.sqrt(1 - 0.85) * (0.6 - 0.7j) ** np.arange(256)  # norm 1, found whole at its pole
    assert dense_search.best_energy(kernel[None]) == pytest.approx(1, rel=1e-13)
    power = np.eye(21)[20:]  # (1 - r²) r⁴⁰ peaks at r² = 20 / 21
    assert dense_search.best_energy(power) == pytest.approx((20 / 21) ** 20 / 21, rel=1e-13)
