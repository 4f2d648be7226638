import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, ndimage, signal

from hardy.arrays import to_numpy
from operators.reading import fourier_interpolation, read_along, read_at

RANDOM = np.random.default_rng(0)
FIELD = RANDOM.normal(size=(2, 7, 6, 3))


def test_linear_reading_is_scipys_with_one_axis_that_wraps(xp):
    positions = RANDOM.uniform((-9, 0), (16, 5), (2, 20, 2))
    actual = to_numpy(read_at(xp.asarray(FIELD), xp.asarray(positions), [True, False], order=2))
    for sample, channel in np.ndindex(2, 3):
        plane, places = FIELD[sample, ..., channel], positions[sample].T
        expected = ndimage.map_coordinates(plane, places, order=1, mode="grid-wrap")
        assert_allclose(actual[sample, :, channel], expected, atol=1e-12)


@pytest.mark.parametrize("periodic", [False, True])
def test_cubic_reading_is_the_polynomial_through_the_four_nearest_samples(xp, periodic):
    positions = np.array([-0.4, 0.3, 2.0, 3.7, 5.5, 6.0, 6.4])
    actual = to_numpy(read_along(xp.asarray(FIELD), xp.asarray(positions), 1, periodic))
    for number, position in enumerate(positions):
        candidates = np.arange(-3, 10) if periodic else np.arange(7)
        nodes = candidates[np.argsort(abs(candidates - position))[:4]]
        expected = interpolate.barycentric_interpolate(nodes, FIELD[:, nodes % 7], position, axis=1)
        assert_allclose(actual[:, number], expected, atol=1e-12)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_reading_at_the_samples_gives_them_back(order):
    assert_allclose(read_along(FIELD, np.arange(7.0), 1, True, order=order), FIELD, atol=1e-12)


def test_reading_at_points_is_reading_along_each_axis(xp):
    field, points = xp.asarray(FIELD), np.broadcast_to([6.3, 0.6], (2, 1, 2)).copy()
    along = read_along(field, xp.asarray(points[0, :, 0]), 1, True)
    along = read_along(along, xp.asarray(points[0, :, 1]), 2, False)
    at = read_at(field, xp.asarray(points), [True, False])
    assert_allclose(to_numpy(at), to_numpy(along)[:, 0], atol=1e-12)


@pytest.mark.parametrize("size", [7, 8])
def test_fourier_interpolation_is_scipys_resampling(xp, size):
    samples = RANDOM.normal(size=size)
    matrix = to_numpy(fourier_interpolation(size, xp.asarray(np.arange(3 * size) / 3)))
    assert_allclose(samples @ matrix, signal.resample(samples, 3 * size), atol=1e-12)
