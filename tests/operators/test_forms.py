import numpy as np
import pytest
import scipy.sparse.linalg
from numpy.testing import assert_allclose

import operators
from hardy.arrays import to_numpy
from operators import KernelOperator, forms
from support.literal import random_complex, random_poles


def random_arguments(grid, channels=(2, 3), n_modes=3, freed=True):
    rng = np.random.default_rng(0)
    modes = (n_modes,) * len(grid)
    branch = (2 ** (len(grid) - 1),) if freed else ()
    poles = [random_poles(rng, n_modes, 0.95) for _ in grid]
    filters = random_complex(rng, (*branch, *modes, *channels))
    gains = rng.normal(size=(*modes, channels[1])) if freed else None
    return poles, filters, {"gains": gains, "conjugate_poles": freed, "per_branch": freed}


def matrix_of_the_function(poles, filters, grid, options):
    size = filters.shape[-1] * np.prod(grid)
    impulses = np.eye(size).reshape(size, -1, *grid)
    return operators.kernel_operator(impulses, poles, filters, **options).reshape(size, -1).T


@pytest.mark.parametrize("grid", [(7,), (8, 7), (2, 3, 4)])
@pytest.mark.parametrize("freed", [False, True])
def test_every_form_is_that_of_the_function_on_every_backend(xp, grid, freed):
    poles, filters, options = random_arguments(grid, freed=freed)
    expected = matrix_of_the_function(poles, filters, grid, options)
    on_host = KernelOperator(poles, filters, grid, **options)
    if freed:
        options["gains"] = xp.asarray(options["gains"])
    K = KernelOperator([xp.asarray(a) for a in poles], xp.asarray(filters), grid, **options)
    u = np.random.default_rng(1).normal(size=(4, 5, 2, *grid))
    back = K.adjoint(xp.asarray(u))
    assert back.shape == (4, 5, 3, *grid)
    assert_allclose(to_numpy(back).reshape(20, -1), u.reshape(20, -1) @ expected, atol=1e-11)
    assert_allclose(to_numpy(K.to_matrix()), expected, atol=1e-12)
    assert_allclose(to_numpy(K.integral_kernel()), on_host.integral_kernel(), atol=1e-11)
    assert K.norm() == pytest.approx(np.linalg.norm(expected, 2), rel=1e-8)
    assert K.bound() == pytest.approx(on_host.bound())


def test_matrix_is_the_same_in_chunks(monkeypatch):
    poles, filters, options = random_arguments((5, 4))
    monkeypatch.setattr(forms, "_CHUNK_ENTRIES", 800)
    actual = KernelOperator(poles, filters, (5, 4), **options).to_matrix()
    assert_allclose(actual, matrix_of_the_function(poles, filters, (5, 4), options), atol=1e-12)


def test_scipy_finds_the_complex_eigenvalues():
    poles, filters, options = random_arguments((6, 5), channels=(2, 2))
    K = KernelOperator(poles, filters, (6, 5), **options)
    linear = K.to_linear_operator()
    values, vectors = scipy.sparse.linalg.eigs(linear, k=4, v0=np.ones(60))
    assert abs(values.imag).max() > 0.01
    assert abs(values).max() == pytest.approx(abs(np.linalg.eigvals(K.to_matrix())).max())
    assert_allclose(linear @ vectors, vectors * values, atol=1e-10)


@pytest.mark.parametrize("scale", [0, 1e-30, 1, 1e30])
def test_norm_at_any_scale_in_single_precision(scale):
    poles, filters, _ = random_arguments((200,), freed=False)
    expected = np.linalg.norm(matrix_of_the_function(poles, filters, (200,), {}), 2)
    K = KernelOperator(poles, (scale * filters).astype(np.complex64), (200,))
    assert K.norm() == pytest.approx(scale * expected, rel=1e-4, abs=0)
    assert K(np.ones((3, 200))).dtype == np.float32


def test_norm_of_a_trained_size_needs_no_matrix():
    # With zero poles the operator is a Fourier multiplier, whose norm is its largest filter's.
    filters = random_complex(np.random.default_rng(2), (8, 8, 64, 64)).astype(np.complex64)
    filters[0] = filters[0].real  # frequency 0 sees only the real part
    K = KernelOperator([np.zeros(8)] * 2, filters, (85, 85))
    assert K.norm() == pytest.approx(K.filter_norm(), rel=1e-3)
    for build in (K.to_matrix, K.integral_kernel):
        with pytest.raises(ValueError, match="to_linear_operator"):
            build()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": (8, 8)}, "each axis needs"),
        ({"grid": (0,)}, "positive size"),
        ({"poles": [np.zeros((1, 3))]}, "pick one sample"),
        ({"filters": np.ones((2, 3, 1, 1))}, "pick one sample"),
        ({"gains": np.ones((1, 3, 1))}, "pick one sample"),
        ({"filters": np.ones((4, 1, 1))}, "filters"),
        ({"filters": np.full((3, 1, 1), np.nan)}, "NaN"),
        ({"gains": np.ones((3, 1), complex)}, "must be real"),
        ({"poles": [np.ones(3)]}, "outside the open unit disk"),
    ],
)
def test_bad_arguments_name_their_cause(change, message):
    arguments = {"poles": [np.zeros(3)], "filters": np.ones((3, 1, 1)), "grid": (8,)}
    with pytest.raises(ValueError, match=message):
        KernelOperator(**(arguments | change))


def test_bad_calls_name_their_cause():
    K = KernelOperator([np.zeros(3)], np.ones((3, 2, 1)), (8,))
    with pytest.raises(ValueError, match=r"ends in \(2, 8\)"):
        K.adjoint(np.ones((1, 8)))
    with pytest.raises(ValueError, match="must be real"):
        K(np.ones((1, 8), complex))
    with pytest.raises(ValueError, match="tolerance=0"):
        K.norm(tolerance=0)
