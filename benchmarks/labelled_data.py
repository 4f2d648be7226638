"""Time the jobs on data with coordinates, at a usual size and at ten times as much.

Run ``python -m benchmarks.labelled_data [WORD ...]``, where a word picks the jobs that name it.
"""

import contextlib
import functools
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import xarray as xr

import nn
from benchmarks.harness import describe_machine, markdown_table
from nn.acceleration import keep_freed_memory
from nn.data import from_arrays, open_dataset
from safdno.cli import main as safdno

RANDOM = np.random.default_rng(0)
SIDE, N_STEPS = 64, 5


def ocean(n_runs, n_frames=11):
    values = RANDOM.random((2, n_runs, n_frames, SIDE, SIDE), np.float32)
    values[..., 20:30, 10:40] = np.nan
    dims = ("run", "time", "lat", "lon")
    coordinates = {
        "time": xr.date_range("2000-01-01", periods=n_frames, freq="6h"),
        "lat": np.linspace(60, 30, SIDE),
        "lon": np.linspace(0, 40, SIDE),
    }
    return xr.Dataset({"u": (dims, values[0]), "T": (dims, 285 + values[1])}, coordinates)


def command(text):
    with contextlib.redirect_stdout(None):
        if safdno(text.split()):
            raise SystemExit(f"safdno {text} failed.")


def training_on(data):
    model = nn.SAFDNO.for_dataset(data)
    return lambda: nn.train(model, data, steps=N_STEPS, validation_fraction=0)


@functools.cache
def ocean_model():
    data = open_dataset(ocean(4), targets=["u", "T"])
    model = nn.SAFDNO.for_dataset(data)
    nn.train(model, data, steps=1)
    return model


# Each job prepares its files for a scale of 1 or 10, and returns the call that is timed.
def open_netcdf(scale):
    ocean(50 * scale).to_netcdf("a.nc")
    return lambda: open_dataset("a.nc", targets=["u", "T"])


def open_compressed_netcdf(scale):
    ocean(50 * scale).to_netcdf("a.nc", encoding={name: {"zlib": True} for name in "uT"})
    return lambda: open_dataset("a.nc", targets=["u", "T"])


def open_zarr(scale):
    ocean(50 * scale).to_zarr("a.zarr", consolidated=False)
    return lambda: open_dataset("a.zarr", targets=["u", "T"])


def open_xarray(scale):
    data = ocean(50 * scale)
    return lambda: open_dataset(data, targets=["u", "T"])


def open_a_file_for_each_step(scale):
    data = ocean(1, 100 * scale).isel(run=0)
    for step in range(100 * scale):
        data.isel(time=[step]).to_netcdf(f"step{step}.nc")
    return lambda: open_dataset(".", targets=["u", "T"])


def train_with_a_mask(scale):
    return training_on(open_dataset(ocean(50 * scale), targets=["u", "T"], frames_out=1))


def train_on_a_stretched_axis(scale):
    x = np.linspace(0, 1, 1024 * scale)
    fields = RANDOM.random((2, 40, len(x)), np.float32)
    return training_on(from_arrays(*fields, coords={"x": x + x**2}))


def train_at_sensors(scale):
    fields, points = RANDOM.random((40, SIDE, SIDE)), RANDOM.random((40, 1000 * scale, 2))
    return training_on(from_arrays(fields, points.sum(-1), points=points))


def predict_to_xarray(scale):
    model, start = ocean_model(), ocean(1, 1)
    return lambda: nn.predict(model, start, frames_out=40 * scale)


def predict_command_to_netcdf(scale):
    nn.save(ocean_model(), "model.safetensors")
    ocean(10 * scale, 1).to_netcdf("a.nc")
    return lambda: command("predict model.safetensors a.nc --out forecast.nc")


def train_command_on_netcdf(scale):
    ocean(20 * scale).to_netcdf("a.nc")
    flags = f"--targets u T --frames-out 1 --steps {N_STEPS} --no-plots"
    return lambda: command(f"train a.nc {flags} --out run")


JOBS = [
    open_netcdf,
    open_compressed_netcdf,
    open_zarr,
    open_xarray,
    open_a_file_for_each_step,
    train_with_a_mask,
    train_on_a_stretched_axis,
    train_at_sensors,
    predict_to_xarray,
    predict_command_to_netcdf,
    train_command_on_netcdf,
]


def seconds_of(job, scale):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(Path(folder)):
        with warnings.catch_warnings(action="ignore"):  # of the libraries that write the files
            call = job(scale)
        start = time.process_time()
        call()
        return time.process_time() - start


def main():
    keep_freed_memory()
    rows = []
    for job in JOBS:
        if any(word in job.__name__ for word in sys.argv[1:] or [""]):
            _, usual, large = (seconds_of(job, scale) for scale in (1, 1, 10))  # the first imports
            rows.append([job.__name__.replace("_", " "), usual, large, large / usual])
    print(markdown_table(["job", "usual size (s)", "ten times (s)", "ratio"], rows))
    print(f"\nProcessor time. {describe_machine('torch', 'xarray')}")


if __name__ == "__main__":
    main()
