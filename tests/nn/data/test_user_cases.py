"""What users of similar tools ran into, where it concerns the data."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from nn.data import DataDescription, from_arrays, open_dataset, target_arrays
from support.data_files import WRITERS, everything, noise


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "channels", "grid"),
    [
        ((16, 16), (16, 16), (1, 1), (16, 16)),
        ((33, 47), (33, 47), (1, 1), (33, 47)),
        ((221, 51), (221, 51), (1, 1), (221, 51)),
        ((16, 16, 3), (16, 16), (3, 1), (16, 16)),
        ((16, 16, 1), (16, 16, 1), (1, 1), (16, 16)),
        ((3, 16, 16), (3, 16, 16), (3, 3), (16, 16)),
        ((10, 16, 16), (1, 16, 16), (10, 1), (16, 16)),
        ((2, 16, 16), (16, 16, 3), (2, 3), (16, 16)),
        ((1, 4, 4), (1, 4, 4), (1, 1), (4, 4)),
        ((64,), (64,), (1, 1), (64,)),
        ((2, 64), (2, 64), (2, 2), (64,)),
        ((16,), (17, 16), (1, 17), (16,)),
        ((8, 8, 8), (8, 8, 8), (1, 1), (8, 8, 8)),
        ((6, 7, 8, 2), (6, 7, 8), (2, 1), (6, 7, 8)),
        ((3,), (16, 16), (3, 1), (16, 16)),
    ],
)
def test_own_arrays_need_no_description(x_shape, y_shape, channels, grid):
    y = noise(5, *y_shape)
    dataset = from_arrays(noise(5, *x_shape, seed=1), y)
    inputs, targets = everything(dataset)
    assert (inputs.shape, targets.shape) == tuple((5, count, *grid) for count in channels)
    restored = target_arrays(torch.tensor(targets), dataset.task, dataset.description)
    assert_array_equal(restored["y"], y, strict=True)


@pytest.mark.parametrize(
    ("x_shape", "y_shape"),
    [
        ((10, 64, 64), (10, 64, 64)),  # frames or a third dimension
        ((32, 32, 20), (32, 32, 20)),
        ((16, 16, 16), (16, 16)),  # channels first or last
        ((3, 32, 3), (3, 32, 3)),
        ((10, 256), (10, 256)),
        ((16, 32), (16, 64)),  # different grids
        ((64,), (128,)),
        ((), ()),
    ],
)
def test_an_ambiguous_layout_shows_the_shapes(x_shape, y_shape):
    with pytest.raises(ValueError, match="`axes=") as caught:
        from_arrays(np.ones((2, *x_shape)), np.ones((2, *y_shape)))
    assert all(str((2, *shape)) in str(caught.value) for shape in (x_shape, y_shape))


def test_naming_the_axes_settles_it():
    x = noise(2, 10, 12, 12)
    assert from_arrays(x, x, axes="sample,channel,x,y").grid_shape == (12, 12)
    assert from_arrays(x, x, axes="sample,x,y,z").grid_shape == (10, 12, 12)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x > 0,
        lambda x: x.astype(np.float64),
        lambda x: (9000 * x).astype(np.int16),
        lambda x: np.asfortranarray(x)[::-1],
        lambda x: np.broadcast_to(x[:1], x.shape),
        lambda x: torch.tensor(x, requires_grad=True),
        lambda x: x.tolist(),
    ],
)
def test_any_type_and_order_gives_float32_and_is_not_changed(convert, storage):
    x = convert(noise(4, 8, 8))
    expected = np.array(x.detach().numpy() if torch.is_tensor(x) else x, np.float32)[:, None]
    dataset = from_arrays(x, x)
    for batch in next(dataset.batches([range(4)])):
        assert_array_equal(batch.numpy(), expected, strict=True)
        batch.zero_()
    assert_array_equal(everything(dataset)[0], expected)
    assert_array_equal(everything(from_arrays(x, x))[0], expected)


def test_parameters_and_a_shared_mesh_are_repeated(storage):
    a, nu, mesh = noise(6, 6, 7), noise(6), noise(6, 7)
    dataset = from_arrays({"a": a, "mesh": mesh, "g": 9.5, "nu": nu}, a)
    expected = np.stack(np.broadcast_arrays(a, mesh, 9.5, nu[:, None, None]), axis=1)
    assert_array_equal(everything(dataset)[0], expected)
    assert_allclose(dataset.statistics().input_std, expected.std(axis=(0, 2, 3)), rtol=1e-6)
    assert_array_equal(everything(from_arrays({"a": a, "nu": nu}))[0], expected[:, [0, 3]])


def test_a_parameter_that_is_left_out_is_reported(tmp_path):
    np.savez(tmp_path / "a.npz", x=noise(4, 8), y=noise(4, 8), nu=noise(4))
    assert open_dataset(tmp_path / "a.npz").summary().endswith("not used: nu")
    assert open_dataset(tmp_path / "a.npz", inputs=["x", "nu"]).task.input_names == ("x", "nu")


@pytest.mark.parametrize("kind", WRITERS)
def test_a_nan_names_the_file_and_the_sample(kind, tmp_path, storage):
    y = noise(20, 6, 6)
    y[17, 2, 3] = np.nan
    paths = WRITERS[kind](tmp_path, {"x": noise(20, 6, 6), "y": y})
    with pytest.raises(ValueError, match=r"'y' has a NaN .* sample 17, at index \[17, 2, 3\]") as e:
        open_dataset(paths, samples="10:")
    assert str(paths[-1]) in str(e.value)
    assert open_dataset(paths, samples=":17").n_samples == 17
    assert open_dataset(paths, inputs_only=True).n_samples == 20


def test_masked_and_infinite_values_are_refused():
    x = np.ma.masked_equal(np.arange(24).reshape(3, 8), 9)
    with pytest.raises(ValueError, match="missing value in sample 1"):
        from_arrays(x, x)
    with pytest.raises(ValueError, match="infinite in float32 in sample 0"):
        from_arrays(np.full((3, 8), 1e300), x, fill_missing=0)


@pytest.mark.parametrize("samples", [None, "0:5"])
def test_different_counts_are_refused(samples, tmp_path):
    np.savez(tmp_path / "a.npz", x=noise(20, 8), y=noise(19, 8))
    with pytest.raises(ValueError, match=r"a\.npz: .*samples differ: 'x' has 20, 'y' has 19"):
        open_dataset(tmp_path / "a.npz", samples=samples)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_truncated_file_is_refused(kind, tmp_path):
    paths = WRITERS[kind](tmp_path, {"x": noise(20, 8), "y": noise(20, 8)})
    whole = paths[-1].read_bytes()
    for length in (len(whole) - 1, len(whole) * 3 // 4, 140):
        paths[-1].write_bytes(whole[:length])
        with pytest.raises(ValueError, match=rf"{paths[-1].name}.*(truncated|damaged)"):
            open_dataset(paths, samples="0:2")


def test_statistics_come_from_the_training_samples_alone(storage):
    x, y = 1e4 + noise(10, 2, 8, 8), 1e-25 * noise(10, 8, 8)
    x[:, 1], x[8:] = 0.1, 1e9
    statistics = from_arrays(x, y).select(range(8)).statistics()
    x, y = x[:8].astype(float), y[:8].astype(float)
    assert_allclose(statistics.input_mean, x.mean(axis=(0, 2, 3)), rtol=1e-6)
    assert_allclose(statistics.input_std, [x[:, 0].std(), 0], rtol=1e-6)
    assert_allclose(statistics.output_std, [y.std()], rtol=1e-6)


def test_windows_are_split_by_trajectory():
    u = np.broadcast_to(np.arange(10)[:, None, None], (10, 12, 8))
    dataset = from_arrays(None, {"u:sample,time,x": u}, frames_in=2, frames_out=3, window_step=1)
    rest, held = (everything(part)[0][:, 0, 0] for part in dataset.split(3, seed=1))
    assert (len(rest), len(held)) == (7 * 8, 3 * 8)
    assert set(rest).isdisjoint(held)


def test_a_test_file_may_be_finer_and_saved_in_another_way(tmp_path):
    trained = from_arrays(noise(4, 8, 8, 2), noise(4, 8, 8))
    description, task, x = trained.description, trained.task, noise(3, 2, 16, 16)
    np.savez(tmp_path / "first.npz", x=x, y=x[:, :1])
    np.savez(tmp_path / "names.npz", inputs=x, targets=x[:, 0])
    np.save(tmp_path / "alone.npy", x)
    for name in ("first.npz", "names.npz", "alone.npy"):
        dataset = open_dataset(tmp_path / name, description, task=task, inputs_only="npy" in name)
        assert_array_equal(everything(dataset)[0], x)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": noise(3, 8, 8, 3), "y": noise(3, 8, 8)}, r"3 channel.*model is for .* 1 channel"),
        ({"y": noise(3, 8, 8, 1)}, "no variable 'x'"),
    ],
)
def test_a_file_that_does_not_fit_the_model_is_refused(arrays, cause, tmp_path):
    trained = from_arrays(noise(4, 8, 8, 1), noise(4, 8, 8))
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=cause):
        open_dataset(tmp_path / "a.npz", trained.description, task=trained.task, inputs_only=True)


def test_the_same_variables_in_another_order_are_refused():
    a, b = noise(3, 8), noise(3, 8, seed=1)
    with pytest.raises(ValueError, match="the order a, b"):
        from_arrays({"b": b, "a": a}, a).check_matches(from_arrays({"a": a, "b": b}, a).task)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"targets": "w"}, r"no variable 'w'; it holds 'u' \(3, 6, 8\)"),
        ({"targets": "u:sample,time,x,y"}, "4 axes are named"),
        ({"targets": "u:sample,tyme,x"}, "Unknown axis 'tyme'"),
        ({"targets": "u:sample,time,x", "frames_in": 6}, "6 frame.* 7 are needed"),
        ({"targets": "u:sample,time,x", "stride": 8}, "at least 2 points"),
        ({"targets": "u:sample,time,x", "periodic": [True, False]}, "of which there are 1"),
        ({"targets": "u:sample,time,x", "inputs": "u:sample,time=:2,x"}, "forcing 'u' has 2"),
        ({"targets": "u:sample,channel=6,x", "inputs": "a"}, "index 6 does not exist"),
        ({"frames_in": 2}, "`frames_in` is for trajectories"),
        ({"query_time": True}, "no time axis"),
        ({"strides": 2}, "Unknown setting 'strides'"),
    ],
)
def test_a_wrong_description_names_its_fault(fields, cause, tmp_path):
    np.savez(tmp_path / "a.npz", a=noise(3, 8), u=noise(3, 6, 8))
    with pytest.raises(ValueError, match=cause):
        open_dataset(tmp_path / "a.npz", DataDescription(), **fields)


def test_values_too_small_for_float32_are_not_read_as_zeros(storage):
    x = noise(3, 8).astype(float)
    with pytest.raises(ValueError, match=r"'y' is at most .*e-60"):
        from_arrays(x, 1e-60 * np.sign(x))
    assert not from_arrays(x, 0 * x)[0][1].any()
