"""Product AFD of images and volumes."""

import numpy as np
import pytest

import tm
from hardy.arrays import to_numpy
from support.signals import METHODS, angles, assert_close, kernels, noise, relative_error


def blob(n_rows, n_columns):
    return np.outer(kernels(n_rows, [0.5j], [1]), kernels(n_columns, [-0.6], [2]))


def test_a_product_of_kernels_is_one_mode_after_the_constant(xp):
    result = tm.decompose(xp.asarray(blob(64, 80)), (3, 3), axis=(0, 1), tolerance=1e-10)
    assert result.n_modes == (2, 2)
    assert_close(result.poles[0], [0, 0.5j])
    assert_close(result.poles[1], [0, -0.6])
    assert_close(result.reconstruct((9, 100)), blob(9, 100))


@pytest.mark.parametrize("complex_values", [False, True])
def test_coefficients_weigh_the_product_basis(complex_values):
    x = noise(20, 24, complex_values=complex_values)
    result = tm.decompose(x, (3, 4), axis=(0, 1), periodic=True)
    rows, columns = (
        tm.basis(np.exp(1j * angles(length)), poles)
        for length, poles in zip(x.shape, result.poles, strict=True)
    )
    branches = [(a, b) for a in (rows, rows.conj()) for b in (columns, columns.conj())]
    total = sum(a.T @ c @ b for c, (a, b) in zip(result.coefficients, branches, strict=False))
    assert_close(result.reconstruct(), total if complex_values else total.real)


@pytest.mark.parametrize("method", METHODS)
def test_a_color_image_reports_its_true_error(method):
    x = blob(24, 20)[..., None] + noise(24, 20, 3) / 20 + angles(24)[:, None, None]
    result = tm.decompose(x, (3, 2), axis=(0, 1), method=method, shared_poles=True)
    assert_close(result.relative_error, relative_error(x, result.reconstruct(), axis=(0, 1)), 1e-7)
    assert_close(result.components().sum(axis=0) + result.trend(), result.reconstruct())
    assert (np.diff(result.errors) <= 0).all()


def test_a_volume_in_single_precision(xp):
    x = (blob(24, 32)[..., None] * kernels(20, [0.3], [1])).astype(np.float32)
    y = to_numpy(tm.decompose(xp.asarray(x), 2, axis=(0, 1, 2)).reconstruct())
    assert y.dtype == np.float32
    assert_close(y, x, 1e-2)


def test_images_of_a_batch_each_meet_the_tolerance():
    x = np.stack([blob(24, 20) + 100, noise(24, 20)])
    result = tm.decompose(x, tolerance=0.3, axis=(1, 2))
    assert list(result.stop_reason) == ["tolerance"] * 2
    assert ((x - result.reconstruct()).std(axis=(1, 2)) <= 0.3 * x.std(axis=(1, 2))).all()
