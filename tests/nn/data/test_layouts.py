import json

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from numpy.testing import assert_array_equal

from nn.data import DataDescription, Task, open_dataset, target_arrays
from support.data_files import WRITERS, everything, noise
from support.published_files import DATA_TABLES, write_published, write_well


def by_hand(recipe, paths):
    """Follow a benchmark's protocol with the format's own library and plain slicing."""
    if recipe == "darcy":
        file = scipy.io.loadmat(paths[0])
        return file["coeff"][:, None, ::5, ::5], file["sol"][:, None, ::5, ::5]
    if recipe == "navier-stokes":
        u = scipy.io.loadmat(paths[0])["u"].transpose(0, 3, 1, 2)
        return u[:, :10], u[:, 10:20, None]
    if recipe in ("airfoil", "pipe"):
        x, y, q = map(np.load, paths)
        return np.stack([x, y], axis=1), q[:, [4 if recipe == "airfoil" else 0]]
    if recipe == "plasticity":
        file = scipy.io.loadmat(paths[0])
        die = np.repeat(file["input"][:, :, None], file["output"].shape[2], axis=2)
        return np.stack([die, 0 * die], axis=1), file["output"].transpose(0, 3, 4, 1, 2)
    if recipe == "super-resolution":
        file = torch.load(paths[0])
        return file["x"][:, None].numpy(), file["y"][:, None].numpy()
    with h5py.File(paths[0]) as file:
        names = [name for name in ("tensor", "density", "pressure", "Vx", "Vy") if name in file]
        u = np.stack([file[name][:] for name in names], axis=2)
    n = 5 if recipe == "cfd-2d" else 10
    return u[:, :n].reshape(len(u), -1, *u.shape[3:]), u[:, n : 2 * n]


@pytest.mark.parametrize("recipe", DATA_TABLES)
def test_each_benchmark_is_read_by_its_protocol(recipe, tmp_path):
    train, _ = write_published(recipe, tmp_path, n_samples=3)
    dataset = open_dataset(train, DataDescription.from_dict(DATA_TABLES[recipe]))
    for ours, expected in zip(everything(dataset), by_hand(recipe, train), strict=True):
        assert_array_equal(ours, expected.astype(np.float32), strict=True)

    undescribed = open_dataset(train, stride=dataset.description.stride)
    assert undescribed.fingerprint == dataset.fingerprint
    if recipe != "super-resolution":  # x and y could be anything
        assert undescribed.description.grid == dataset.description.grid
        assert undescribed.description.periodic == dataset.description.periodic

    description, task = json.loads(
        json.dumps([dataset.description.to_dict(), dataset.task.to_dict()])
    )
    description, task = DataDescription.from_dict(description), Task.from_dict(task)
    to_predict = open_dataset(train, description, task=task, inputs_only=True)
    x, y = everything(to_predict)
    assert_array_equal(x, everything(dataset)[0], strict=True)
    assert (y, to_predict.task) == (None, dataset.task)


def test_plasticity_is_predicted_from_the_die_alone_in_the_published_layout(tmp_path):
    (path,), _ = write_published("plasticity", tmp_path)
    file, trained = scipy.io.loadmat(path), open_dataset(path)
    np.save(tmp_path / "dies.npy", file["input"])
    new = open_dataset(
        tmp_path / "dies.npy", trained.description, task=trained.task, inputs_only=True
    )
    x, y = everything(trained)
    assert_array_equal(everything(new)[0], x)
    arrays = target_arrays(torch.tensor(y), new.task, new.description)
    assert_array_equal(arrays["output"], file["output"].astype(np.float32), strict=True)


def test_navier_stokes_is_the_same_in_both_matlab_versions(tmp_path):
    arrays = {"a": noise(3, 8, 8), "u": noise(3, 8, 8, 8), "t": noise(1, 8)}
    old, new = (
        everything(open_dataset(WRITERS[v](tmp_path, arrays))) for v in ("mat-v7", "mat-v7.3")
    )
    assert_array_equal(old[0], arrays["u"][..., :4].transpose(0, 3, 1, 2))
    assert_array_equal(new[0], old[0])


def test_a_choice_of_fields_keeps_the_rest_of_the_layout(tmp_path):
    (path,), _ = write_published("cfd-1d", tmp_path)
    dataset = open_dataset(path, targets="vx", frames_out=3)
    with h5py.File(path) as file:
        assert_array_equal(everything(dataset)[1][:, :, 0], file["Vx"][:, 10:13])
    assert (dataset.description.grid, dataset.description.periodic) == ("centers", True)


def test_pdebench_files_with_a_group_per_simulation(tmp_path):
    u = noise(3, 6, 8, 7, 2)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for number, values in enumerate(u):
            file[f"{number:04}/data"] = values
            for name, size in zip("txy", values.shape, strict=False):
                file[f"{number:04}/grid/{name}"] = np.arange(size)
    assert_array_equal(everything(open_dataset(tmp_path / "a.h5"))[1], np.moveaxis(u[:, 3:], -1, 2))


def test_a_folder_of_the_well(tmp_path, storage):
    write_well(tmp_path / "a.hdf5")
    second = write_well(tmp_path / "b.hdf5", seed=1)
    dataset = open_dataset(tmp_path)
    assert (dataset.n_samples, len(dataset)) == (6, 6 * 3)
    assert dataset.description.periodic == (True, False)
    parts = [second[name][2].reshape(7, 8, 6, -1) for name in ("density", "velocity", "stress")]
    frames = np.moveaxis(np.concatenate(parts, axis=-1), -1, 1)
    constants = np.broadcast_arrays(second["depth"], second["drag"][2], second["cooling"])
    x, y = dataset[-1]
    assert_array_equal(x, np.concatenate([*frames[2:6], constants]))
    assert_array_equal(y, frames[6:])


def test_coordinates_named_x_and_y_are_not_taken_for_the_data(tmp_path):
    np.savez(tmp_path / "a.npz", x=noise(8, 8), y=noise(8, 8), p=noise(5, 8, 8))
    with pytest.raises(ValueError, match=r"'p' \(5, 8, 8\).*`targets`"):
        open_dataset(tmp_path / "a.npz")
