"""Small files with the names, layouts and types of the published benchmarks.

The fields are smooth and the targets follow from the inputs, so a model can lower its loss on
them, but they solve none of the equations.
"""

from pathlib import Path

import h5py
import numpy as np
import scipy.io
import torch

_STEADY = {"grid": "nodes", "periodic": False}
_PDEBENCH = {
    "frames_in": 10,
    "frames_out": 10,
    "window_step": 0,
    "grid": "centers",
    "periodic": True,
}
_FLOW = ["density", "pressure", "Vx", "Vy"]


def _mesh_table(stem, channel):
    inputs = [f"{stem}_X:sample,x,y", f"{stem}_Y:sample,x,y"]
    return {"inputs": inputs, "targets": [f"{stem}_Q:sample,channel={channel},x,y"], **_STEADY}


DATA_TABLES = {
    "darcy": {
        "inputs": ["coeff:sample,x,y"],
        "targets": ["sol:sample,x,y"],
        "stride": 5,
        **_STEADY,
    },
    "navier-stokes": {**_PDEBENCH, "targets": ["u:sample,x,y,time"], "grid": "left"},
    "airfoil": _mesh_table("NACA_Cylinder", 4),
    "pipe": _mesh_table("Pipe", 0),
    "plasticity": {
        "inputs": ["input:sample,x"],
        "targets": ["output:sample,x,y,time,channel"],
        "query_time": True,
        **_STEADY,
    },
    "burgers": {**_PDEBENCH, "targets": ["tensor:sample,time,x"]},
    "reaction-diffusion": {**_PDEBENCH, "targets": ["tensor:sample,time,x"]},
    "cfd-1d": {**_PDEBENCH, "targets": _FLOW[:3], "axes": "sample,time,x"},
    "cfd-2d": {
        **_PDEBENCH,
        "targets": _FLOW,
        "axes": "sample,time,x,y",
        "frames_in": 5,
        "frames_out": 5,
    },
    "super-resolution": {
        "inputs": ["x:sample,x,y"],
        "targets": ["y:sample,x,y"],
        "grid": "left",
        "periodic": False,
    },
}
# As stored, before any stride: the published grid, and one for quick tests.
_GRIDS = {
    "darcy": ((421, 421), (41, 41)),
    "navier-stokes": ((64, 64), (8, 8)),
    "airfoil": ((221, 51), (13, 9)),
    "pipe": ((129, 129), (9, 9)),
    "plasticity": ((101, 31), (11, 7)),
    "burgers": ((1024,), (32,)),
    "reaction-diffusion": ((1024,), (32,)),
    "cfd-1d": ((1024,), (32,)),
    "cfd-2d": ((128, 128), (8, 8)),
    "super-resolution": ((32, 32), (8, 8)),
}
FULL_GRIDS = {recipe: grids[0] for recipe, grids in _GRIDS.items()}
_PDEBENCH_FILES = {
    "burgers": ("1D_Burgers_Sols_Nu0.001.hdf5", ["tensor"]),
    "reaction-diffusion": ("ReacDiff_Nu0.5_Rho1.0.hdf5", ["tensor"]),
    "cfd-1d": ("1D_CFD_Rand_Eta0.01_Zeta0.01_periodic_Train.hdf5", _FLOW[:3]),
    "cfd-2d": ("2D_CFD_Rand_M0.1_Eta0.01_Zeta0.01_periodic_128_Train.hdf5", _FLOW),
}


def write_published(recipe, folder, *, n_samples=8, grid=None):
    """Write a recipe's files into `folder`; return the training files and the test files."""
    folder, grid = Path(folder), tuple(grid or _GRIDS[recipe][1])
    folder.mkdir(parents=True, exist_ok=True)
    if recipe == "darcy":
        paths = [folder / f"piececonst_r421_N1024_smooth{part}.mat" for part in (1, 2)]
        for seed, path in enumerate(paths):
            field = _waves(n_samples, grid, seed)[:, 0]
            coeff = np.where(field > 0, 12, 3).astype(np.uint8)
            scipy.io.savemat(path, {"Kcoeff": field, "coeff": coeff, "sol": (2 - field) / 400})
        return paths[:1], paths[1:]
    if recipe == "super-resolution":
        sets = [("train", 32, 0), ("test", 32, 1), ("test", 64, 1), ("test", 128, 1)]
        paths = [folder / f"darcy_{use}_{size}.pt" for use, size, _ in sets]
        for path, (_, size, seed) in zip(paths, sets, strict=True):
            field = _waves(n_samples, [n * size // 32 for n in grid], seed)[:, 0]
            field = torch.from_numpy(np.asfortranarray(field, np.float32))
            torch.save({"x": field > 0, "y": (2 - field) / 5}, path)
        return paths[:1], paths[1:]
    if recipe in _PDEBENCH_FILES:
        paths = [_write_pdebench(folder, *_PDEBENCH_FILES[recipe], n_samples, grid)]
    elif recipe in ("airfoil", "pipe"):
        paths = _write_mesh(folder, recipe, n_samples, grid)
    elif recipe == "plasticity":
        paths = [folder / "plas_N987_T20.mat"]
        die = 1 + _waves(n_samples, grid[:1], 0)[:, 0] / 2
        depth_by_time = np.outer(np.linspace(0, 1, grid[1]), np.linspace(0, 1, 20))
        output = np.multiply.outer(1 + np.multiply.outer(die, depth_by_time), [1, 2, -1, 0.5])
        scipy.io.savemat(paths[0], {"input": die, "output": output}, do_compression=True)
    else:
        paths = [folder / "NavierStokes_V1e-5_N1200_T20.mat"]
        w = np.moveaxis(_waves(n_samples, grid, 0, n_frames=21), 1, -1).astype(np.float32)
        scipy.io.savemat(paths[0], {"a": w[..., 0], "u": w[..., 1:], "t": np.arange(1.0, 21)})
    return paths, paths


def write_matlab_hdf5(path, arrays, **options):
    """Write a MATLAB v7.3 file: HDF5 behind a text header, with all axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            dataset = file.create_dataset(name, data=np.asarray(values).T, **options)
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_well(path, *, n_samples=3, n_frames=7, grid=(8, 6), seed=0):
    """Write a file of The Well, periodic along its first axis; return its arrays by name."""
    random = np.random.default_rng(seed)
    lead = (n_samples, n_frames)
    shapes = {  # each with whether it varies by sample, in time, and along each axis
        "t0_fields/density": ((*lead, *grid), True, True, [True, True]),
        "t0_fields/depth": ((grid[1],), False, False, [False, True]),
        "t0_fields/drag": ((n_samples, grid[0], 1), True, False, [True, False]),
        "t1_fields/velocity": ((*lead, *grid, 2), True, True, [True, True]),
        "t2_fields/stress": ((*lead, *grid, 2, 2), True, True, [True, True]),
        "scalars/cooling": ((), False, False, None),
    }
    arrays = {}
    with h5py.File(path, "w") as file:
        file.attrs.update(dataset_name="small", n_spatial_dims=2, n_trajectories=n_samples)
        for name, size in zip(("time", "x", "y"), (n_frames, *grid), strict=True):
            file[f"dimensions/{name}"] = np.linspace(0, 1, size)
        file["dimensions"].attrs["spatial_dims"] = ["x", "y"]
        for dim, kind in (("x", "PERIODIC"), ("y", "WALL")):
            boundary = file.create_group(f"boundary_conditions/{dim}_{kind.lower()}")
            boundary.attrs.update(bc_type=kind, associated_dims=[dim])
        for key, (shape, by_sample, in_time, along_axes) in shapes.items():
            group, name = key.split("/")
            file[key] = arrays[name] = random.normal(size=shape).astype(np.float32)
            file[key].attrs.update(sample_varying=by_sample, time_varying=in_time)
            if along_axes:
                file[key].attrs["dim_varying"] = along_axes
            file[group].attrs["field_names"] = [*file[group].attrs.get("field_names", []), name]
    return arrays


def _waves(n_samples, grid, seed, n_frames=1):
    """Random waves of size below 2 that drift slowly: (sample, time, *grid)."""
    random = np.random.default_rng(seed)
    time, *points = np.ix_(0.02 * np.arange(n_frames), *(np.arange(n) / n for n in grid))
    field = np.zeros((n_samples, n_frames, *grid))
    for along in points:
        size, phase = random.uniform(0.4, 1, (2, n_samples, *[1] * (1 + len(grid))))
        field += size * np.sin(2 * np.pi * (along - time + 5 * phase))
    return field


def _write_pdebench(folder, name, fields, n_samples, grid, n_frames=21):
    with h5py.File(folder / name, "w") as file:
        for seed, field in enumerate(fields):
            file[field] = (2 + _waves(n_samples, grid, seed, n_frames)).astype(np.float32)
        for axis, size in zip("xy", grid, strict=False):
            file[f"{axis}-coordinate"] = ((np.arange(size) + 0.5) / size).astype(np.float32)
        file["t-coordinate"] = 0.01 * np.arange(n_frames + 1, dtype=np.float32)
    return folder / name


def _write_mesh(folder, recipe, n_samples, grid):
    stem, n_channels = ("NACA_Cylinder", 5) if recipe == "airfoil" else ("Pipe", 3)
    bend = _waves(n_samples, grid, 0)[:, 0]
    x, y = np.meshgrid(*(np.linspace(0, 1, n) for n in grid), indexing="ij")
    arrays = {
        "X": x + 0.02 * bend,
        "Y": y + 0.2 * bend,
        "Q": np.stack([2 + channel + bend for channel in range(n_channels)], axis=1),
    }
    paths = [folder / f"{stem}_{letter}.npy" for letter in arrays]
    for path, values in zip(paths, arrays.values(), strict=True):
        np.save(path, values)
    return paths
