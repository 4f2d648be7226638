import os
import pickle
import shutil
import threading
import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from nn.data import from_arrays, limits, open_dataset, rows, selection
from support.data_files import WRITERS, everything, noise


def trajectories(u, inputs=None, **fields):
    return from_arrays(inputs, {"u:sample,time,channel,x": u}, **fields)


def test_advancing_with_true_frames_gives_the_next_window():
    u = noise(2, 9, 2, 8)
    dataset = trajectories(u, {"nu": noise(2)}, frames_in=3, frames_out=2, window_step=1)
    x, y = map(torch.tensor, everything(dataset.select([1])))
    assert_array_equal(x[0, :6], u[1, :3].reshape(6, 8))
    assert_array_equal(dataset.task.advance(x[:-1], y[:-1, 0], 0), x[1:])
    mean = dataset.statistics().input_mean
    assert_allclose(mean, [*np.tile(u.mean(axis=(0, 1, 3)), 3), noise(2).mean()], rtol=1e-5)


@pytest.mark.parametrize(
    ("window_step", "last_given"),
    [(0, [1, 2, 3]), (1, range(1, 11)), (3, range(1, 11)), (5, [1, 2, 3, 6, 7, 8])],
)
def test_single_steps_are_all_that_are_not_skipped(window_step, last_given):
    u, forcing, last = noise(2, 12, 1, 8), noise(2, 12, 8) + 1, np.array(last_given)
    inputs = {"f:sample,time,x": forcing}
    windows = trajectories(u, inputs, frames_in=2, frames_out=3, window_step=window_step)
    x, y = everything(windows.single_steps().select([1]))
    given = [u[1, last - 1, 0], u[1, last, 0], forcing[1, last], forcing[1, last + 1]]
    assert_array_equal(x, np.stack(given, axis=1))
    assert_array_equal(y[:, 0], u[1, last + 1])


def test_single_steps_span_no_break_in_time():
    u, times = noise(1, 8, 1, 8), np.array([0, 1, 2, 3, 10, 11, 12, 13])
    x, _ = everything(trajectories(u, frames_out=3, coords={"time": times}).single_steps())
    assert_array_equal(x, u[0, [0, 1, 2, 4, 5, 6]])


def test_single_steps_keep_the_items_of_data_without_targets():
    u = noise(2, 6, 1, 8)
    assert len(open_dataset(u, like=trajectories(u), inputs_only=True).single_steps()) == 2


def test_single_times_are_the_steps_of_a_query(storage):
    u = noise(3, 5, 2, 8)
    dataset = trajectories(u, noise(3, 8), query_time=True)
    x, y = everything(dataset.single_times())
    assert_array_equal(y, u.reshape(15, 2, 8))
    assert_array_equal(x[:, 1, 0], np.tile(np.linspace(0, 1, 5), 3))
    first = torch.tensor(everything(dataset)[0])
    assert_array_equal(dataset.task.advance(first, None, 2), x[3::5])
    for each in (dataset, dataset.single_times()):
        assert_allclose(each.statistics().input_std, x.std(axis=(0, 2)), rtol=1e-5)


def test_one_long_trajectory_is_cut_into_segments_that_share_no_frame(tmp_path, storage):
    np.save(tmp_path / "u.npy", np.repeat(np.arange(23.0)[:, None], 8, axis=1))
    options = {"targets": "array:time,x", "segment_frames": 5, "frames_out": 2}
    x, y = everything(open_dataset(tmp_path / "u.npy", **options, samples="-2:"))
    assert x[:, 0, 0].tolist() == [10, 12, 15, 17]
    assert y[:, -1, 0, 0].tolist() == [12, 14, 17, 19]


def test_frames_of_an_input_become_channels_beside_a_steady_target():
    u = noise(3, 6, 8)
    dataset = from_arrays({"u:sample,time=:4,x": u}, {"last:sample,time=-1,x": u}, time_stride=2)
    x, y = everything(dataset)
    assert_array_equal(x, u[:, :4:2])
    assert_array_equal(y, u[:, -1:])


def test_the_fingerprint_follows_what_is_trained_on():
    u = noise(4, 6, 1, 8)
    nudged = u.copy()
    nudged[2, 5, 0, 7] = np.nextafter(nudged[2, 5, 0, 7], np.float32(9))
    different = [
        trajectories(u),
        trajectories(nudged),
        trajectories(u[::-1]),
        trajectories(u[:3]),
        trajectories(u, frames_in=2),
        trajectories(u, window_step=1),
    ]
    assert len({dataset.fingerprint for dataset in different}) == len(different)
    assert trajectories(u).select([0, 1, 2]).fingerprint == trajectories(u[:3]).fingerprint


def test_the_fingerprint_is_the_same_in_every_release():
    x = np.arange(24).reshape(3, 8)
    assert from_arrays(x, -x).fingerprint == "bfc0ec44c4a56feca114df3f4db9871f"


def test_shared_samples_are_counted():
    x = noise(10, 8)
    assert from_arrays(x[:6], -x[:6]).count_shared(from_arrays(x[4:], -x[4:])) == 2


@pytest.mark.parametrize("fits", [True, False])
def test_batches_arrive_on_the_device_in_order(fits, device, storage, monkeypatch):
    monkeypatch.setattr("nn.data.dataset._DEVICE_SHARE", 0.25 * fits)
    dataset = trajectories(noise(6, 5, 2, 8), noise(6), query_time=True).single_times()
    order = torch.randperm(30, generator=torch.Generator().manual_seed(0))
    batches = list(dataset.to(device).batches(order.view(10, 3)))
    for side, expected in zip(zip(*batches, strict=True), everything(dataset), strict=True):
        assert {tensor.device.type for tensor in side} == {device}
        assert_array_equal(torch.cat(side).cpu(), expected[order])


def test_it_serves_a_data_loader_and_survives_pickling(tmp_path, storage):
    x = noise(5, 8)
    dataset = open_dataset(WRITERS["hdf5"](tmp_path, {"x": x, "y": -x}))
    loader = torch.utils.data.DataLoader(pickle.loads(pickle.dumps(dataset)), batch_size=2)
    assert_array_equal(torch.cat([y for _, y in loader])[:, 0], -x)


def test_progress_reaches_its_total(tmp_path, storage):
    calls = []
    paths = WRITERS["mat-v7"](tmp_path, {"x": noise(9, 8, 8), "y": noise(9, 8, 8)})
    open_dataset(paths, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert calls[0][0] < calls[-1][0] == calls[-1][1]


class TestStreaming:
    @pytest.fixture(autouse=True)
    def nothing_is_held(self, monkeypatch):
        monkeypatch.setattr(limits, "MEMORY_BYTES", 0)

    @pytest.mark.parametrize("kind", ["hdf5", "mat-v7.3", "npz"])
    def test_memory_stays_far_below_the_size_of_the_file(self, kind, tmp_path, monkeypatch):
        monkeypatch.setattr(selection, "BLOCK_BYTES", 2**18)
        monkeypatch.setattr(rows, "_SCAN_VALUES", 2**15)
        x = noise(128, 128, 128)
        paths = WRITERS[kind](tmp_path, {"x": x, "y": x})
        tracemalloc.start()
        try:
            batches = open_dataset(paths).batches(torch.arange(128).split(2))
            total = sum(float(y.double().sum()) for _, y in batches)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert total == pytest.approx(x.sum(dtype=float))
        assert peak < x.nbytes / 3

    def test_the_next_batch_is_read_while_this_one_is_in_use(self, tmp_path, monkeypatch):
        dataset = open_dataset(WRITERS["hdf5"](tmp_path, {"x": noise(9, 8), "y": noise(9, 8)}))
        take, has_read_ahead = rows.Rows.take, threading.Event()

        def watched(self, wanted):
            if 1 in wanted:
                has_read_ahead.set()
            return take(self, wanted)

        monkeypatch.setattr(rows.Rows, "take", watched)
        batches = dataset.batches([[item] for item in range(9)])
        next(batches)
        assert has_read_ahead.wait(timeout=30)
        batches.close()
        assert not any(thread.name.startswith("safdno-data") for thread in threading.enumerate())

    def test_a_file_that_changes_is_noticed(self, tmp_path):
        (path,) = WRITERS["hdf5"](tmp_path, {"x": noise(4, 8), "y": noise(4, 8)})
        dataset = open_dataset(path)
        os.utime(path, ns=(0, 0))
        with pytest.raises(OSError, match=r"data\.h5 changed"):
            everything(dataset)

    def test_a_temporary_copy_needs_room(self, tmp_path, monkeypatch):
        usage = shutil.disk_usage(tmp_path)._replace(free=10)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        arrays = {"x": noise(4, 8), "y": noise(4, 8)}
        assert len(open_dataset(WRITERS["hdf5"](tmp_path, arrays))) == 4  # read in place
        with pytest.raises(OSError, match="TMPDIR"):
            open_dataset(WRITERS["mat-v7.3"](tmp_path, arrays))
