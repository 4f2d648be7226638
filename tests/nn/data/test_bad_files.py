"""Files that declare more than they hold, and damaged ones."""

import struct
import traceback
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from nn.data import DataDescription, from_arrays, open_dataset
from support.data_files import WRITERS, everything, noise
from support.published_files import write_well

HUGE = (100_000, 2048, 2048)


def huge_npy(folder):
    with (folder / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": HUGE}
        np.lib.format.write_array_header_1_0(file, header)
    return folder / "a.npy"


def huge_npz(folder):
    with zipfile.ZipFile(folder / "a.npz", "w") as archive:
        for name in ("x.npy", "y.npy"):
            archive.write(huge_npy(folder), name)
    return folder / "a.npz"


def huge_hdf5(folder, shape=HUGE, chunks=None):
    with h5py.File(folder / "a.h5", "w") as file:
        for name in "xy":
            dataset = file.create_dataset(name, shape, "f4", chunks=chunks)
            if chunks:
                dataset[0, 0, 0] = 1
    return folder / "a.h5"


def huge_torch(folder):
    torch.save(dict.fromkeys("xy", torch.ones(1).expand(HUGE)), folder / "a.pt")
    return folder / "a.pt"


def enlarged(folder, kind, code):
    """Overwrite the number of samples, wherever the header states it."""
    (path,) = WRITERS[kind](folder, {"x": np.ones((77, 6, 6)), "y": np.ones((77, 6, 6))})
    path.write_bytes(path.read_bytes().replace(struct.pack(code, 77), struct.pack(code, 2**30)))
    return path


@pytest.mark.parametrize(
    "write",
    [
        huge_npy,
        huge_npz,
        huge_hdf5,
        lambda folder: huge_hdf5(folder, chunks=(1, 256, 256)),
        lambda folder: huge_hdf5(folder, chunks=(1, 8, 8)),
        lambda folder: huge_hdf5(folder, (10**12, 8, 8), (100, 8, 8)),
        lambda folder: huge_hdf5(folder, (2, 10**6, 10**6), (1, 64, 64)),
        huge_torch,
        lambda folder: enlarged(folder, "mat-v6", "=I"),
        lambda folder: enlarged(folder, "netcdf", ">I"),
    ],
)
def test_a_declared_size_is_refused_before_it_is_allocated(write, tmp_path):
    path = write(tmp_path)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=path.name):
            open_dataset(path)
        assert tracemalloc.get_traced_memory()[1] < 2**28  # a few copies of one field
    finally:
        tracemalloc.stop()


def test_too_many_channels_are_refused():
    x = np.broadcast_to(0.0, (2, 5000, 8))
    with pytest.raises(ValueError, match="10,000 channels, past the limit"):
        from_arrays(x, x, axes="sample,channel,x")


def test_a_chunk_shorter_than_its_checksum_does_not_crash_hdf5(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"] = noise(4, 8)
        y = file.create_dataset("y", data=noise(4, 8), chunks=(2, 8), fletcher32=True)
        y.id.write_direct_chunk((2, 0), b"\0")
    with pytest.raises(ValueError, match=r"data\.h5 is truncated or damaged"):
        open_dataset(tmp_path / "data.h5")


def damaged(content, random):
    content = bytearray(content)
    for _ in range(random.integers(1, 4)):
        place = random.integers(min(len(content), random.choice([300, 2000, 10**6])))
        action = random.integers(4)
        if action == 0:
            content[place : place + 4] = [b"\xff\xff\xff\x7f", bytes(4)][random.integers(2)]
        elif action == 1:
            del content[place : place + random.integers(1, 9)]
        else:
            content[place] ^= 1 << random.integers(8)
    return bytes(content)


@pytest.mark.parametrize("kind", [*WRITERS, "well"])
def test_a_damaged_file_gives_a_clear_error_or_usable_data(kind, tmp_path):
    x, y = noise(4, 6, 6), noise(4, 6, 6, seed=1)
    if kind == "well":
        paths = [tmp_path / "data.h5"]
        write_well(paths[0])
    else:
        paths = WRITERS[kind](tmp_path, {"x": x, "y": y})
    whole, random, n_refused = paths[0].read_bytes(), np.random.default_rng(0), 0
    for _ in range(100):
        paths[0].write_bytes(damaged(whole, random))
        try:
            inputs, targets = everything(open_dataset(paths))
        except ValueError as error:
            assert str(tmp_path) in str(error)
            n_refused += 1
            continue
        assert np.isfinite(inputs).all() and np.isfinite(targets).all()
        if kind in ("npz", "npz-zipped", "pt", "mat-v7"):  # checksums cover headers and values
            assert_array_equal(inputs[:, 0], x)
            assert_array_equal(targets[:, 0], y)
    assert n_refused >= 10


def test_a_random_description_gives_a_clear_error_or_items_that_fit_its_task(tmp_path):
    arrays = {"u": noise(3, 6, 5, 4), "a": noise(3, 5, 4), "nu": noise(3), "g": noise(1, 1)}
    (path,) = WRITERS["npz"](tmp_path, arrays)
    random, n_opened = np.random.default_rng(0), 0
    axes = ["sample,time,x,y", "sample,time=-1,x,y", "time,channel,x,y", "sample,x,y,z"]
    variables = ["a", "nu", "g", "u", "a:sample,x,y", "a:x,y,y", "nu:time", "", "a:sample,x=9:,y"]
    choices = {
        "inputs": [[], *([name] for name in variables), ["a", "nu", "g"]],
        "targets": [["a"], ["nu"], *([f"u:{text}"] for text in axes * 2)],
        "axes": [*axes, ""],
        "stride": [2, [1, 2], [], 10**30],
        "time_stride": [2, 9],
        "frames_in": [1, 2, 0],
        "frames_out": [1, 3, 2**31 - 1],
        "window_step": [0, 1, 50],
        "segment_frames": [3, 7],
        "query_time": [True, False, "yes"],
        "fill_missing": [0, float("nan")],
        "grid": ["nodes", ["left"] * 3, [[]], {}],
        "periodic": [True, [True, False], 1],
        "grid_shape": [[4, 4], [], [2**30] * 2],
    }
    for _ in range(1000):
        table = {
            key: values[random.integers(len(values))]
            for key, values in choices.items()
            if random.random() < (0.8 if key in ("inputs", "targets") else 0.12)
        }
        inputs_only = bool(random.integers(2))
        try:
            dataset = open_dataset(path, DataDescription.from_dict(table), inputs_only=inputs_only)
        except ValueError as error:
            assert traceback.extract_tb(error.__traceback__)[-1].line.startswith("raise"), table
            continue
        n_opened += 1
        (x, y), task = everything(dataset), dataset.task
        assert x.shape == (len(dataset), task.in_channels, *dataset.grid_shape), table
        assert len(dataset.statistics().input_mean) == task.in_channels
        if not inputs_only:
            steps = () if task.kind == "field" else (task.n_steps,)
            assert y.shape == (len(dataset), *steps, task.out_channels, *dataset.output_shape), (
                table
            )
        again = open_dataset(path, dataset.description, inputs_only=inputs_only)
        assert again.fingerprint == dataset.fingerprint, table
    assert n_opened >= 100
