"""Writers of named arrays in every format that `nn.data` reads, each by that format's library."""

import h5py
import numpy as np
import scipy.io
import torch

from support.published_files import write_matlab_hdf5


def _npy(folder, arrays, order="C"):
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", np.asarray(values, order=order))
    return [folder / f"{name}.npy" for name in arrays]


def _hdf5(path, arrays, chunk=None, **options):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            chunks = chunk and tuple(min(chunk, size) for size in values.shape)
            file.create_dataset(name, data=values, chunks=chunks, **options)


def _netcdf(path, arrays):
    with scipy.io.netcdf_file(path, "w") as file:
        for name, values in arrays.items():
            dims = [f"{name}_{axis}" for axis in range(values.ndim)]
            for dim, size in zip(dims, values.shape, strict=True):
                file.createDimension(dim, size)
            file.createVariable(name, values.dtype, dims)[:] = values


def _torch(path, arrays, **options):
    torch.save({name: torch.tensor(values) for name, values in arrays.items()}, path, **options)


def _one_file(name, write, **options):
    def write_in(folder, arrays):
        write(folder / name, arrays, **options)
        return [folder / name]

    return write_in


# Each takes a folder and a dictionary of arrays, and returns the paths that it wrote.
WRITERS = {
    "npy": _npy,
    "npy-fortran": lambda folder, arrays: _npy(folder, arrays, "F"),
    "npz": _one_file("data.npz", lambda path, arrays: np.savez(path, **arrays)),
    "npz-zipped": _one_file("data.npz", lambda path, arrays: np.savez_compressed(path, **arrays)),
    "pt": _one_file("data.pt", _torch),
    "pt-old": _one_file("data.pt", _torch, _use_new_zipfile_serialization=False),
    "mat-v6": _one_file("data.mat", scipy.io.savemat),
    "mat-v7": _one_file("data.mat", scipy.io.savemat, do_compression=True),
    "mat-v7.3": _one_file("data.mat", write_matlab_hdf5),
    "hdf5": _one_file("data.h5", _hdf5),
    "hdf5-chunked": _one_file("data.h5", _hdf5, chunk=3, compression="gzip", fletcher32=True),
    "netcdf": _one_file("data.nc", _netcdf),
}


def everything(dataset):
    """Give all the items of a data set as two NumPy arrays."""
    ((x, y),) = dataset.batches([range(len(dataset))])
    return x.cpu().numpy(), None if y is None else y.cpu().numpy()


def noise(*shape, seed=0):
    """Random values that float32 holds exactly."""
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)
