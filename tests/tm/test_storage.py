"""Saving and loading decompositions."""

import json
from pathlib import Path

import numpy as np
import pytest

import tm
from support.signals import METHODS, angles, assert_close, heartbeats, kernels, noise

HERE = Path(__file__).parent


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("axis", [1, (0, 1)])
def test_a_loaded_result_is_the_saved_one(tmp_path, method, axis):
    result = tm.decompose(noise(12, 20).astype(np.float32), 2, axis=axis, method=method)
    result.save(tmp_path / "result")
    loaded = tm.load(tmp_path / "result")
    assert repr(loaded) == repr(result)
    np.testing.assert_array_equal(loaded.components(), result.components(), strict=True)


def test_any_backend_saves_and_loads_on_numpy(xp, tmp_path):
    x = xp.asarray(noise(2, 40, complex_values=True))
    result = tm.decompose(x, 2, shared_poles=True, sampling_rate=360)
    result.save(tmp_path / "result.npz")
    loaded = tm.load(tmp_path / "result.npz")
    assert_close(loaded.reconstruct(), result.reconstruct())
    assert_close(loaded.instantaneous_frequency(), result.instantaneous_frequency())


def test_signals_of_version_1_still_load():
    t, loaded = angles(64), tm.load(HERE / "signals-v1.npz")
    z = np.exp(1j * t)
    unwound = z**5 * (z - 0.3) / (1 - 0.3 * z) / (1 - 0.2j * z)
    expected = [kernels(64, [0.4j], [1]) + t - t.mean(), np.cos(7.3 * t), unwound.real]
    assert (list(loaded.method), loaded.sampling_rate) == (["n-best", "damped", "unwinding"], 360)
    assert_close(loaded.reconstruct(), expected, 1e-6)


def test_images_of_version_1_still_load():
    expected = np.outer(kernels(48, [0.3j], [1]), kernels(64, [-0.4], [2]))
    assert_close(tm.load(HERE / "product-v1.npz").reconstruct(), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"poles_0": np.full((1, 2), 2 + 0j)}, "outside the disk"),
        ({"weights": np.zeros((1, 1, 3))}, "`weights` has the wrong type or shape"),
        ({"errors": np.full((1, 1, 3), np.nan)}, "`errors` has invalid values"),
        ({"counts": np.array([{}])}, "allow_pickle"),
        ({"header": json.dumps({"format": "safdno-decomposition", "version": 3})}, "Upgrade"),
    ],
)
def test_a_changed_file_is_refused(tmp_path, change, message):
    path = tmp_path / "result.npz"
    tm.decompose(heartbeats(64), 2).save(path)
    with np.load(path) as archive:
        contents = dict(archive)
    np.savez(path, **contents | change)
    with pytest.raises(ValueError, match=message):
        tm.load(path)


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "result.npz"
    path.write_bytes((HERE / "signals-v1.npz").read_bytes()[:1000])
    with pytest.raises(ValueError, match="damaged"):
        tm.load(path)


def test_a_result_of_version_1_keeps_its_values_when_saved_again(tmp_path):
    old = tm.load(HERE / "signals-v1.npz")
    assert not old.offset.any() and np.isnan(old.centered_error).all()
    assert "relative_error" in repr(old)
    old.save(tmp_path / "again.npz")
    np.testing.assert_array_equal(tm.load(tmp_path / "again.npz").components(), old.components())
    assert_close(tm.project(old.reconstruct(), old).reconstruct(), old.reconstruct(), 1e-6)
