"""Shallow water round an island, learned in physical units and after standardizing by hand.

The NetCDF file has a surface height in meters, two velocities, a temperature in kelvin, land, and
a depth that differs between the runs. Each training is given only ``--targets``, and a second pair
is given the depth too. Run ``python -m benchmarks.shallow_water [--epochs 20]``.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

import nn
from benchmarks.harness import describe_machine, markdown_table

FIELDS = {"eta": "m", "u": "m s-1", "v": "m s-1", "temperature": "K"}
GRAVITY, CORIOLIS, WIDTH = 9.81, 1e-4, 100e3
FRAME_SECONDS, STEPS_PER_FRAME = 300.0, 20


def smooth_fields(random, n_runs, x, y):
    """Draw sums of the basin's lowest standing waves, with a spread near 1."""
    numbers = np.arange(4)
    along_x, along_y = (np.cos(np.pi * np.outer(numbers, each) / WIDTH) for each in (x, y))
    heights = random.normal(size=(n_runs, 4, 4)) / 2
    heights[:, 0, 0] = 0
    return np.einsum("rkl,ky,lx->ryx", heights, along_y, along_x)


def simulate(n_runs, *, size=32, n_frames=9, seed=0):
    """Solve the equations on a staggered grid, with no flow through the walls or the coast."""
    random, step = np.random.default_rng(seed), WIDTH / size
    x = y = (np.arange(size) + 0.5) * step
    is_sea = np.hypot(x - 0.6 * WIDTH, y[:, None] - 0.45 * WIDTH) > 0.12 * WIDTH
    depth = random.uniform(8, 12, n_runs)
    eta = 0.3 * smooth_fields(random, n_runs, x, y)
    temperature = 285 + 2 * smooth_fields(random, n_runs, x, y)
    # Each velocity lies on the face before its cell. The first face is both walls.
    is_open = {axis: is_sea & np.roll(is_sea, 1, axis) for axis in (-1, -2)}
    is_open[-1][:, 0] = is_open[-2][0] = False
    flow = {axis: np.zeros_like(eta) for axis in is_open}
    dt, frames = FRAME_SECONDS / STEPS_PER_FRAME, []

    def on_faces(field, axis):
        return (field + np.roll(field, 1, axis)) / 2

    def in_cells(field, axis):
        return (field + np.roll(field, -1, axis)) / 2

    def slope(field, axis):
        return (field - np.roll(field, 1, axis)) / step

    for _ in range(n_frames + 1):
        frames.append([eta, in_cells(flow[-1], -1), in_cells(flow[-2], -2), temperature])
        for _ in range(STEPS_PER_FRAME):
            for axis, other, sign in ((-1, -2, 1), (-2, -1, -1)):
                turning = sign * CORIOLIS * on_faces(in_cells(flow[other], other), axis)
                push = turning - GRAVITY * slope(eta, axis)
                flow[axis] = (flow[axis] + dt * push) * is_open[axis]
            for axis, velocity in flow.items():
                flux = velocity * on_faces(depth[:, None, None] + eta, axis)
                eta = eta - dt * np.roll(slope(flux, axis), -1, axis)
                temperature = temperature - dt * in_cells(velocity * slope(temperature, axis), axis)
    values = np.where(is_sea, np.array(frames[1:]), np.nan).transpose(1, 2, 0, 3, 4)
    variables = {
        name: (("run", "time", "y", "x"), field.astype(np.float32), {"units": units})
        for (name, units), field in zip(FIELDS.items(), values, strict=True)
    }
    coordinates = {
        "time": ("time", FRAME_SECONDS * np.arange(n_frames), {"units": "s"}),
        "y": ("y", y, {"units": "m"}),
        "x": ("x", x, {"units": "m"}),
    }
    return xr.Dataset(variables | {"depth": ("run", depth, {"units": "m"})}, coordinates)


def errors_of(training, test, folder, **settings):
    """Train on a NetCDF file, and give the evaluation on another."""
    folder.mkdir()
    training.to_netcdf(folder / "train.nc")
    test.to_netcdf(folder / "test.nc")
    run = nn.experiments.run(
        files=folder / "train.nc", test=folder / "test.nc", targets=list(FIELDS), **settings
    )
    return run.scores.evaluations["test.nc"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--runs", type=int, default=60)
    options = parser.parse_args()
    physical = simulate(options.runs), simulate(20, seed=1)
    mean, spread = physical[0].mean(), physical[0].std()
    standardized = [((each - mean) / spread).drop_attrs() for each in physical]
    rows = []
    for inputs in ([], ["depth"]):
        with tempfile.TemporaryDirectory() as scratch:
            ours, by_hand = (
                errors_of(*sets, Path(scratch, name), inputs=inputs, epochs=options.epochs)
                for name, sets in (("physical", physical), ("standardized", standardized))
            )
        figures = zip(ours.by_variable, by_hand.by_variable, ours.best_trivial, strict=True)
        for name, (error, reference, trivial) in zip(FIELDS, figures, strict=True):
            rows.append([", ".join(inputs), name, error, reference, error / reference, trivial])
    header = ["inputs", "variable", "physical units", "standardized", "ratio", "trivial"]
    print(markdown_table(header, rows))
    print(f"\nErrors over the standard deviation, after four steps. {describe_machine('torch')}")


if __name__ == "__main__":
    main()
