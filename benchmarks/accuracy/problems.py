"""The data sets, at sizes that one CPU core can train on."""

from typing import NamedTuple

import torch

from nn import pde
from nn.data import from_arrays
from safdno_io.outputs import atomic_write

N_SAMPLES = 1200
TRAINING, VALIDATION, TEST = range(950), range(950, 1000), range(1000, N_SAMPLES)


class Problem(NamedTuple):
    """What to generate, and the size of the models that learn it."""

    equation: str
    options: dict
    modes: int
    stride: int = 1
    batch_size: int = 8
    augment: tuple[str, ...] = ()
    finer_strides: tuple[int, ...] = ()
    loss: str = "l2"  # the error itself, unless variables of unlike size share it


def _frames(count, resolution, solver_resolution):
    sizes = {"resolution": resolution, "solver_resolution": solver_resolution}
    return {"seed": 1, "n_frames": count, **sizes}


_DARCY = Problem("darcy", {"resolution": 85}, 16, batch_size=4, augment=("flip", "swap"))
_BURGERS = Problem("burgers", _frames(20, 1024, 1024), 48)
_NAVIER_STOKES = Problem("navier-stokes", _frames(20, 64, 128), 16, batch_size=4)
PROBLEMS = {
    "darcy": _DARCY,
    "darcy-43": _DARCY._replace(stride=2),
    "darcy-29": _DARCY._replace(modes=8, stride=3, batch_size=8),
    "darcy-pt": Problem("darcy-pt", {"seed": 1}, 12, stride=4, finer_strides=(2, 1)),
    "burgers": _BURGERS,
    "burgers-256": _BURGERS._replace(stride=4),
    "navier-stokes": _NAVIER_STOKES,
    "navier-stokes-32": _NAVIER_STOKES._replace(stride=2),
    "cfd-1d": Problem("cfd-1d", _frames(20, 128, 128), 32, loss="scaled-l2"),
    "cfd-2d": Problem("cfd-2d", _frames(10, 32, 32), 12, loss="scaled-l2"),
    "reaction-diffusion": Problem("reaction-diffusion", _frames(20, 128, 128), 16),
}


def load_splits(problem, folder, device):
    """Return the training set, the validation set and a test set for each resolution.

    A trajectory is trained on frame by frame, and scored on its second half in a free rollout.
    """
    fields = _generated(problem, folder, device)
    scored = _scored(problem, fields)
    training = scored[0]
    if "n_frames" in problem.options:
        training = _trajectories(problem, fields, frames_out=1, window_step=1)
    tests = [each.select(TEST) for each in scored]
    return training.select(TRAINING).to(device), scored[0].select(VALIDATION), tests


def load_rollout_splits(problem, folder, device):
    """Return the training and test sets of the paper, which trains on whole rollouts."""
    scored = _scored(problem, _generated(problem, folder, device))
    return scored[0].select(range(TEST.start)).to(device), [each.select(TEST) for each in scored]


def _generated(problem, folder, device):
    path = folder / f"{problem.equation}.pt"
    if not path.exists():
        generated = pde.generate(problem.equation, N_SAMPLES, device=device, **problem.options)
        with atomic_write(path) as temporary:
            torch.save(generated, temporary)
    return torch.load(path, "cpu", weights_only=True, mmap=True)


def _scored(problem, fields):
    if "n_frames" in problem.options:
        half = problem.options["n_frames"] // 2
        return [_trajectories(problem, fields, frames_out=half, window_step=0)]
    grid = "nodes" if problem.equation == "darcy" else "left"
    return [
        from_arrays(*fields.values(), grid=grid, periodic=False, stride=stride)
        for stride in (problem.stride, *problem.finer_strides)
    ]


def _trajectories(problem, fields, **frames):
    if problem.equation == "navier-stokes":
        fields, grid = {"u": fields["u"].movedim(-1, 1)}, "left"
    else:
        grid = "centers"
    axes = ",".join(["sample", "time", "x", "y"][: next(iter(fields.values())).ndim])
    frames |= {"frames_in": problem.options["n_frames"] // 2, "stride": problem.stride}
    return from_arrays(None, fields, axes=axes, grid=grid, periodic=True, **frames)
