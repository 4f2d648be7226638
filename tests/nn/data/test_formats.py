import os
import pickle
import warnings

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from numpy.testing import assert_allclose, assert_array_equal

from nn.data import from_arrays, open_dataset
from safdno_io import numpy_files
from support.data_files import WRITERS, everything, noise


@pytest.fixture(scope="module")
def netcdf4():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its wheels remark on NumPy's binary layout
        return pytest.importorskip("netCDF4")


@pytest.mark.parametrize("kind", WRITERS)
def test_a_pair_opens_with_no_description(kind, tmp_path, storage):
    x, y = noise(7, 9, 10).astype(np.float64), noise(7, 9, 10, 2)
    dataset = open_dataset(WRITERS[kind](tmp_path, {"x": x, "y": y}))
    inputs, targets = everything(dataset)
    assert_array_equal(inputs, x[:, None])
    assert_array_equal(targets, y.transpose(0, 3, 1, 2))
    assert dataset.fingerprint == from_arrays(x, y).fingerprint


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_axes_and_any_part_equals_slicing(kind, seed, tmp_path, storage):
    u = noise(6, 9, 4, 7, 5)
    axes = np.array(["sample", "time=1:", "channel=1:4:2", "x=1:", "y"])
    order = np.random.default_rng(seed).permutation(5) if seed else np.arange(5)
    paths = WRITERS[kind](tmp_path, {"u": u.transpose(order).copy(), "other": noise(2, 2)})
    dataset = open_dataset(
        paths,
        targets="u:" + ",".join(axes[order]),
        samples="1:6:2",
        stride=(2, 3),
        time_stride=2,
        frames_in=2,
        frames_out=1,
    )
    used = u[1:6:2, 1::2, 1:4:2, 1::2, ::3]
    windows = np.array([used[sample, at : at + 3] for sample in range(3) for at in range(2)])
    x, y = everything(dataset)
    assert_array_equal(x, windows[:, :2].reshape(6, 4, 3, 2))
    assert_array_equal(y, windows[:, 2:])
    assert_allclose(dataset.statistics().output_std, used.std(axis=(0, 1, 3, 4)), rtol=1e-5)


def test_a_large_npz_member_is_mapped_in_place(tmp_path, monkeypatch, storage):
    monkeypatch.setattr(numpy_files, "CHECKSUM_BYTES", 0)
    np.savez(tmp_path / "a.npz", x=noise(3, 8), y=noise(3, 8, seed=1).astype(">f8"))
    assert_array_equal(everything(open_dataset(tmp_path / "a.npz"))[1][:, 0], noise(3, 8, seed=1))


@pytest.mark.parametrize("compress", [False, True])
def test_matlab_structs_are_found_among_text_and_cells(compress, tmp_path):
    x, y, nu = noise(4, 8) > 0, np.arange(32, dtype=np.int16).reshape(4, 8), noise(4)
    struct = {"note": "text", "x": x, "cell": np.array([1, "a"], object), "y": y}
    scipy.io.savemat(tmp_path / "a.mat", {"run": struct, "nu": nu}, do_compression=compress)
    inputs, targets = everything(open_dataset(tmp_path / "a.mat", inputs=["run/x", "nu:sample"]))
    assert_array_equal(inputs, np.stack([x, np.broadcast_to(nu[:, None], x.shape)], axis=1))
    assert_array_equal(targets[:, 0], y)


@pytest.mark.parametrize(
    "pack",
    [
        lambda x, y: (x, y),
        lambda x, y: {"X_train": x, "Y_train": y, "note": "text"},
        lambda x, y: [{"input": a, "target": b} for a, b in zip(x, y, strict=True)],
        lambda x, y: list(zip(x, y, strict=True)),
    ],
)
def test_usual_contents_of_a_torch_file(pack, tmp_path):
    x, y = torch.tensor(noise(12, 8, 8)).bfloat16(), torch.tensor(noise(12, 8, 8, seed=1))
    torch.save(pack(x, y), tmp_path / "a.pt")
    inputs, targets = everything(open_dataset(tmp_path / "a.pt"))
    assert_array_equal(inputs[:, 0], x.float())
    assert_array_equal(targets[:, 0], y)


@pytest.mark.parametrize("flavor", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET"])
def test_netcdf_values_are_those_of_its_own_library(flavor, netcdf4, tmp_path, storage):
    path = tmp_path / "a.nc"
    with netcdf4.Dataset(path, "w", format=flavor) as file:
        for name, size in (("time", None), ("lat", 5), ("lon", 6)):
            file.createDimension(name, size)
        packed = file.createVariable("packed", "i2", ("time", "lat", "lon"), fill_value=-9999)
        packed.setncatts({"scale_factor": 0.01, "add_offset": 280.0})
        packed[:] = np.ma.masked_greater(280 + noise(4, 5, 6), 281)
        ranged = file.createVariable("ranged", "f4", ("time", "lon", "lat"))
        ranged.setncatts({"valid_min": np.float32(-1), "missing_value": np.float32(1e20)})
        ranged[1:] = np.where(noise(3, 6, 5) > 1, 1e20, noise(3, 6, 5))  # frame 0 is unwritten
    with netcdf4.Dataset(path) as file:
        expected = np.ma.stack([file["packed"][:].transpose(0, 2, 1), file["ranged"][:]], axis=1)
    assert 0.2 < expected.mask.mean() < 0.5

    options = {"targets": ["packed", "ranged"], "frames_out": 3}
    x, y = everything(open_dataset(path, **options, fill_missing=-5))
    assert_allclose(np.concatenate([x, y[0]]), expected.filled(-5), rtol=1e-7)
    with pytest.raises(ValueError, match=r"a\.nc: '\w+' has .*`fill_missing`"):
        open_dataset(path, **options)


def test_a_file_per_simulation_with_its_own_length_and_order_of_axes(netcdf4, tmp_path, storage):
    runs = {2: noise(3, 6, 5), 10: noise(5, 6, 5)}
    for number, u in runs.items():
        with netcdf4.Dataset(tmp_path / f"run_{number}.nc", "w") as file:
            for name, size in zip(("time", "x", "y"), u.shape, strict=True):
                file.createDimension(name, size)
            dims = ("time", "x", "y") if number == 2 else ("y", "x", "time")
            file.createVariable("u", "f4", dims)[:] = u if number == 2 else u.T
            file.viscosity = number / 4
    (tmp_path / "README.txt").write_text("notes")
    for source in (tmp_path, tmp_path / "run_*.nc"):
        dataset = open_dataset(source, inputs="viscosity", targets="u", frames_out=1)
        x, y = everything(dataset)
        assert dataset.n_samples == 2
        assert_array_equal(x[:, 1, 0, 0], [0.5] * 2 + [2.5] * 4)
        assert_array_equal(y[:, 0, 0], np.concatenate([runs[2][1:], runs[10][1:]]))


def test_numbered_npy_files_are_simulations(tmp_path):
    for number in range(11):
        np.save(tmp_path / f"x_{number}.npy", np.full((6, 6), number))
        np.save(tmp_path / f"y_{number}.npy", np.full((6, 6), -number))
    with pytest.raises(ValueError, match="Leave out sample if each file is one sample"):
        open_dataset(tmp_path)
    x, y = everything(open_dataset(tmp_path, axes="x,y"))
    assert x[:, 0, 0, 0].tolist() == (-y[:, 0, 0, 0]).tolist() == list(range(11))


def test_a_range_of_samples_spans_files(tmp_path, storage):
    x = noise(12, 8)
    for number, part in enumerate(np.split(x, [3, 8])):
        np.savez(tmp_path / f"part{number}.npz", x=part, y=part)
    for samples in (slice(2, 9), slice(1, None, 3), slice(-3, None), slice(0, 12, 9)):
        assert_array_equal(everything(open_dataset(tmp_path, samples=samples))[0][:, 0], x[samples])
    with pytest.raises(ValueError, match=r"12 samples in .* 10:14 cannot be taken"):
        open_dataset(tmp_path, samples="10:14")


def test_hdf5_parts_that_were_never_written_are_not_zeros(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = noise(20, 8)
        file.create_dataset("y", (20, 8), "f4", chunks=(1, 8))[:17] = 1
    with pytest.raises(ValueError, match=r"in sample 17.*never written"):
        open_dataset(tmp_path / "a.h5", samples="5:")
    assert open_dataset(tmp_path / "a.h5", samples=":17").n_samples == 17
    y = everything(open_dataset(tmp_path / "a.h5", fill_missing=3))[1]
    assert y[:, 0, 0].tolist() == [1] * 17 + [3] * 3


def test_a_virtual_data_set_needs_its_sources(tmp_path):
    (source,) = WRITERS["hdf5"](tmp_path, {"x": noise(3, 8)})
    layout = h5py.VirtualLayout((3, 8), "f4")
    layout[:] = h5py.VirtualSource(source.name, "x", (3, 8))
    with h5py.File(tmp_path / "view.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
        file["y"] = noise(3, 8)
    assert_array_equal(everything(open_dataset(tmp_path / "view.h5"))[0][:, 0], noise(3, 8))
    source.unlink()
    with pytest.raises(ValueError, match=r"needs the file data\.h5"):
        open_dataset(tmp_path / "view.h5")


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_file_is_unpickled(tmp_path):
    marker = tmp_path / "ran"
    objects = np.array([MakesFolder(marker)] * 2)
    torch.save({"x": objects[0], "y": torch.ones(2, 8)}, tmp_path / "a.pt")
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", x=objects, y=np.ones((2, 8)))
    (tmp_path / "b.pt").write_bytes(pickle.dumps(objects[0]))
    for name in ("a.pt", "a.npy", "a.npz", "b.pt"):
        with pytest.raises(ValueError, match=name):
            open_dataset(tmp_path / name)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs", "git lfs pull"),
        (b"x,y\n1,2\n", "is not an NPY"),
    ],
)
def test_other_content_is_named(content, cause, tmp_path):
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(ValueError, match=rf"a\.mat.*{cause}"):
        open_dataset(tmp_path / "a.mat")


@pytest.mark.parametrize("kind", ["npz", "pt", "mat-v7", "hdf5"])
def test_complex_values_are_refused(kind, tmp_path):
    paths = WRITERS[kind](tmp_path, {"x": noise(3, 8), "y": 1j * noise(3, 8)})
    with pytest.raises(ValueError, match=r"'y' does not hold real numbers.*two channels"):
        open_dataset(paths)
