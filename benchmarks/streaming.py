"""Memory and waiting time when training from a large file, and the time to load a part of one.

Run with ``python -m benchmarks.streaming`` on Linux. It needs 10 GB free in the temporary folder,
and deletes what it writes. Each measurement has a process of its own, so that peaks are its own.
"""

import argparse
import contextlib
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import scipy.io

from benchmarks.harness import describe_machine, markdown_table

GRID, N_FRAMES, FIELDS = (128, 128), 21, ("density", "pressure", "Vx", "Vy")  # PDEBench's 2D CFD


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def drop_from_cache(path):
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_trajectories(path, gigabytes, samples_last):
    shape = (round(gigabytes * 1e9 / (4 * len(FIELDS) * N_FRAMES * np.prod(GRID))), N_FRAMES, *GRID)
    shape = shape[::-1] if samples_last else shape
    slab = np.random.default_rng(0).random(shape[1:], np.float32)
    with h5py.File(path, "w") as file:
        for name in FIELDS:
            dataset = file.create_dataset(name, shape, "f4")
            for index in range(len(dataset)):
                dataset[index] = slab + np.float32(index / len(dataset))
    drop_from_cache(path)


def write_netcdf(path, gigabytes):
    """Write a NetCDF-4 file with coordinates, an island and a field in kelvin."""
    import h5netcdf

    n_runs = round(gigabytes * 1e9 / (4 * len(FIELDS) * N_FRAMES * np.prod(GRID)))
    sizes = {"run": n_runs, "time": N_FRAMES, "lat": GRID[0], "lon": GRID[1]}
    slab = np.random.default_rng(0).random((N_FRAMES, *GRID), np.float32)
    slab[:, 40:60, 50:80] = np.nan
    with h5netcdf.File(path, "w") as file:
        file.dimensions = sizes
        for name, size in sizes.items():
            file.create_variable(name, (name,), data=0.25 * np.arange(size))
        for name, offset in zip(FIELDS, (285, 0, 0, 0), strict=True):
            variable = file.create_variable(name, tuple(sizes), "f4", fillvalue=np.float32("nan"))
            for run in range(n_runs):
                variable[run] = slab + np.float32(offset + run / n_runs)
    drop_from_cache(path)


def train_from(path, axes, n_steps, device):
    import torch

    from nn import SAFDNO, training
    from nn.data import Dataset, open_dataset

    start = time.perf_counter()
    dataset = open_dataset(path, targets=FIELDS, axes=axes, frames_in=5, frames_out=1)
    opening, opened_peak = time.perf_counter() - start, peak_gigabytes()
    drop_from_cache(path)
    waits, moments, load = [], [], Dataset.load

    def timed_batches(self, indices):
        source = load(self, indices)
        while True:
            asked = time.perf_counter()
            batch = next(source, None)
            if batch is None:
                return
            waits.append(time.perf_counter() - asked)
            yield batch

    def count(done, total):
        moments.append(time.perf_counter())
        if done > n_steps:
            raise KeyboardInterrupt

    model = SAFDNO.for_dataset(dataset)
    # Keeping the data on a GPU that has room for them would leave nothing to measure.
    with (
        mock.patch.object(Dataset, "load", timed_batches),
        mock.patch("nn.data.dataset._DEVICE_SHARE", 0),
        contextlib.suppress(KeyboardInterrupt),
    ):
        training.train(model, dataset, epochs=1, compile=False, device=device, progress=count)
    step = (moments[-1] - moments[0]) / (len(moments) - 1)
    wait = statistics.mean(waits[1 - len(moments) :])
    # As many batches again as it takes to read the size of the file: memory must not creep.
    order = torch.randperm(len(dataset), generator=torch.Generator().manual_seed(0))
    for _ in dataset.batches(order[: dataset.n_samples * N_FRAMES // 6].split(16)):
        pass
    return [opening, opened_peak, 1e3 * step, 1e3 * wait, f"{wait / step:.1%}", peak_gigabytes()]


def streaming_table(folder, options):
    rows = []
    for label, axes in (
        ("HDF5, samples first", "sample,time,x,y"),
        ("HDF5, samples last, as in MATLAB", "y,x,time,sample"),
        ("NetCDF with land", None),
    ):
        path = folder / "large"
        if axes is None:
            write_netcdf(path, options.gigabytes)
        else:
            write_trajectories(path, options.gigabytes, samples_last=axes.endswith("sample"))
        figures = in_new_process(train_from, path, axes, options.steps, options.device)
        rows.append([f"{path.stat().st_size / 1e9:.1f} GB, {label}", *figures])
        path.unlink()
    header = ["file", "open and check (s)", "peak by then (GB)", "step (ms)", "wait (ms)"]
    return markdown_table([*header, "wait / step", "peak in all (GB)"], rows)


def write_darcy(path):
    field = np.random.default_rng(0).random((421, 421, 512)).T
    scipy.io.savemat(path, {"coeff": field, "sol": field})


def write_burgers(path):
    with h5py.File(path, "w") as file:
        file["tensor"] = np.random.default_rng(0).random((1200, 201, 1024), np.float32)
        file["x-coordinate"] = np.arange(1024.0)


def darcy_by_scipy(path):
    file = scipy.io.loadmat(path, variable_names=("coeff", "sol"))
    return [np.ascontiguousarray(file[key][:, ::5, ::5], np.float32) for key in ("coeff", "sol")]


def burgers_by_h5py(path):
    with h5py.File(path) as file:
        return file["tensor"][:1000, :20]


def measure_load(reader, path, options):
    from nn.data import open_dataset  # both sides pay for torch, as a training script would

    before, seconds = peak_gigabytes(), []
    for _ in range(3):
        start = time.perf_counter()
        reader(path) if reader else open_dataset(path, **options)
        seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds), peak_gigabytes() - before]


def loading_table(folder):
    rows = []
    for label, write, reader, options in (
        ("MATLAB v5 Darcy, every fifth point", write_darcy, darcy_by_scipy, {"stride": 5}),
        ("HDF5 Burgers, 20 of 201 frames", write_burgers, burgers_by_h5py, {"samples": ":1000"}),
    ):
        path = folder / "part.mat"
        in_new_process(write, path)
        ours, theirs = (
            in_new_process(measure_load, each, path, options) for each in (None, reader)
        )
        rows.append([f"{label} ({path.stat().st_size / 1e9:.1f} GB)", *ours, *theirs])
        path.unlink()
    header = ["file", "`open_dataset` (s)", "added memory (GB)", "SciPy or h5py, unchecked (s)"]
    return markdown_table([*header, "added memory (GB)"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5.0)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    print(describe_machine("torch", "h5py", "scipy"), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        print(streaming_table(Path(folder), options), end="\n\n", flush=True)
        print(loading_table(Path(folder)))


if __name__ == "__main__":
    main()
