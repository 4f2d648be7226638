"""The data sets, at sizes that one CPU core can train on."""

from typing import NamedTuple

import torch

from nn import pde
from nn.data import from_arrays
from safdno_io.outputs import atomic_write

N_SAMPLES = 1200
TRAINING, VALIDATION, TEST = range(950), range(950, 1000), range(1000, N_SAMPLES)


class Problem(NamedTuple):
    """What to generate, how it is read, and the size of the models that learn it."""

    equation: str
    options: dict
    modes: int
    stride: int = 1
    finer_strides: tuple[int, ...] = ()
    frames_in: int = 10
    frames_out: int = 10  # the last ones, which are learned and scored
    window: int | None = None  # if given, training follows rollouts of this many steps
    batch_size: int = 8
    augment: tuple[str, ...] = ()
    loss: str = "l2"  # the error itself, unless variables of unlike size share it


def _frames(count, resolution):
    sizes = {"resolution": resolution, "solver_resolution": resolution}
    return {"seed": 1, "n_frames": count, **sizes}


_DARCY = Problem("darcy", {"resolution": 85}, 16, batch_size=4, augment=("flip", "swap"))
_BURGERS = Problem("burgers", _frames(20, 1024), 48)
_NAVIER_STOKES = Problem("navier-stokes", _frames(20, 128), 16, batch_size=4)
_CFD = Problem("cfd-1d", _frames(20, 128), 32, loss="scaled-l2")
_LONG_CFD = _CFD._replace(options=_frames(101, 128), frames_in=1, frames_out=100)
PROBLEMS = {
    "darcy": _DARCY,
    "darcy-43": _DARCY._replace(stride=2),
    "darcy-29": _DARCY._replace(stride=3),
    "darcy-pt": Problem("darcy-pt", {"seed": 1}, 12, stride=4, finer_strides=(2, 1)),
    "burgers": _BURGERS._replace(frames_in=1),  # every model does better with one than with ten
    "burgers-512": _BURGERS._replace(frames_in=1, stride=2, finer_strides=(1,)),
    "burgers-256": _BURGERS._replace(stride=4),
    "navier-stokes": _NAVIER_STOKES._replace(stride=2, finer_strides=(1,)),
    "navier-stokes-32": _NAVIER_STOKES._replace(stride=4),
    "cfd-1d": _CFD,
    "cfd-1d-long": _LONG_CFD,
    "cfd-1d-long-windows": _LONG_CFD._replace(window=4),
    "cfd-2d": Problem("cfd-2d", _frames(10, 32), 12, frames_in=5, frames_out=5, loss="scaled-l2"),
    "reaction-diffusion": Problem("reaction-diffusion", _frames(20, 128), 16),
}


def load_splits(problem, folder, device, training=TRAINING):
    """Return the training set, the validation set and a test set for each resolution."""
    fields = _generated(problem, folder, device)
    own = _dataset(problem, fields, problem.stride)
    learned = _dataset(problem, fields, problem.stride, problem.window) if problem.window else own
    tested = {name: each[TEST.start :] for name, each in fields.items()}
    tests = [_dataset(problem, tested, each) for each in (problem.stride, *problem.finer_strides)]
    return learned.select(training).to(device), own.select(VALIDATION), tests


def _generated(problem, folder, device):
    path = folder / f"{'_'.join(map(str, [problem.equation, *problem.options.values()]))}.pt"
    if not path.exists():
        generated = pde.generate(problem.equation, N_SAMPLES, device=device, **problem.options)
        with atomic_write(path) as temporary:
            torch.save(generated, temporary)
    return torch.load(path, "cpu", weights_only=True, mmap=True)


def _dataset(problem, fields, stride, window=None):
    if "n_frames" not in problem.options:
        grid = "nodes" if problem.equation == "darcy" else "left"
        return from_arrays(*fields.values(), grid=grid, periodic=False, stride=stride)
    grid = "centers"
    if problem.equation == "navier-stokes":
        fields, grid = {"u": fields["u"].movedim(-1, 1)}, "left"
    used = {name: u[:, -problem.frames_in - problem.frames_out :] for name, u in fields.items()}
    axes = ",".join(["sample", "time", "x", "y"][: next(iter(used.values())).ndim])
    frames = {"frames_in": problem.frames_in, "frames_out": window or problem.frames_out}
    return from_arrays(None, used, axes=axes, grid=grid, periodic=True, stride=stride, **frames)
