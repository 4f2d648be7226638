"""Solving a request batch by batch, and gathering the result in memory."""

import math
from collections.abc import Iterator, Mapping

import torch

from hardy.arguments import Progress, whole_number
from nn.acceleration import can_compile
from nn.pde.batch import Batch, Fields
from nn.pde.problems import PROBLEMS
from nn.pde.request import MAX_SAMPLES, Request, checked_constants, make_request

# Grid points in a batch: what keeps a core's work in its cache, and what keeps a GPU busy.
_POINTS_PER_THREAD, _POINTS_PER_GPU = 2**16, 2**24
_STORED_VALUES_PER_BATCH = 2**28
# The work, in seconds of one core, that repays about half a minute of compiling.
_WORTH_COMPILING = {"cpu": 60, "cuda": 3000}


def generate(
    problem: str,
    n_samples: int,
    *,
    seed: int = 0,
    start: int = 0,
    resolution: int | None = None,
    solver_resolution: int | None = None,
    n_frames: int | None = None,
    constants: Mapping[str, float] | None = None,
    device: torch.device | str = "cpu",
    batch_size: int | None = None,
    progress: Progress | None = None,
) -> Fields:
    """Solve a problem for random inputs, and return the fields under their published names.

    Parameters
    ----------
    problem : str
        A key of `PROBLEMS`.
    n_samples : int
        The length of each field's first axis.
    seed, start : int
        Sample i depends only on `seed` and ``start + i``.
    resolution : int, optional
        Stored points along each axis: a subsample of the solver's points, or means of its cells.
        Sizes default to those of the published data.
    solver_resolution : int, optional
        The solver's points along each axis. The default is the coarsest grid that contains the
        stored one and is no coarser than the published solver's.
    n_frames : int, optional
        Stored times, at the published interval.
    constants : dict, optional
        Physical constants in place of the published ones, such as ``{"viscosity": 0.01}``.
        ``PROBLEMS[problem].constants`` lists them.
    device : torch.device or str
        Where to solve, and where the result lies.
    batch_size : int, optional
        Samples solved at once. It affects the result only through rounding.
    progress : callable, optional
        Called as ``progress(done, total)`` after each batch.

    Examples
    --------
    >>> fields = generate("darcy", 4, resolution=17, solver_resolution=33)
    >>> {name: tuple(values.shape) for name, values in fields.items()}
    {'coeff': (4, 17, 17), 'sol': (4, 17, 17)}
    """
    request = make_request(problem, n_samples, seed, start, resolution, solver_resolution, n_frames)
    batches = solve_batches(request, device, batch_size, constants=constants)
    result = _allocate(request, device)
    for rows, fields in batches:
        for name, values in fields.items():
            result[name][rows] = values
        if progress is not None:
            progress(rows.stop, request.n_samples)
    return result


def solve_batches(
    request: Request,
    device: torch.device | str,
    batch_size: int | None,
    *,
    skip: int = 0,
    constants: Mapping[str, float] | None = None,
) -> Iterator[tuple[slice, Fields]]:
    """Check the options now, and solve lazily: each batch's rows and fields, from row `skip`."""
    problem, device = PROBLEMS[request.problem], _usable(device)
    constants = checked_constants(request.problem, constants or {})
    if batch_size is None:
        on_cpu = device.type == "cpu"
        points = _POINTS_PER_THREAD * torch.get_num_threads() if on_cpu else _POINTS_PER_GPU
        by_work = points // request.solver_resolution**problem.n_dims
        batch_size = max(1, min(by_work, _STORED_VALUES_PER_BATCH // request.sample_values))
    batch_size = whole_number("batch_size", batch_size, 1, MAX_SAMPLES)
    compiled = _is_worth_compiling(request, device)

    def solve(first: int) -> tuple[slice, Fields]:
        stop = min(first + batch_size, request.n_samples)
        batch = Batch(
            seed=request.seed,
            indices=range(request.start + first, request.start + stop),
            resolution=request.resolution,
            solver_resolution=request.solver_resolution,
            n_frames=request.n_frames,
            device=device,
            compiled=compiled,
        )
        try:
            with torch.no_grad(), torch.autocast(device.type, enabled=False):
                return slice(first, stop), problem.sample(batch, **constants)
        except torch.OutOfMemoryError as error:
            raise MemoryError(
                f"{device} ran out of memory with `batch_size={batch_size}`; choose a smaller one."
            ) from error

    return map(solve, range(skip, request.n_samples, batch_size))


def _allocate(request: Request, device: torch.device | str) -> Fields:
    dtype = PROBLEMS[request.problem].dtype
    try:
        return {
            name: torch.empty(
                request.n_samples, *shape, dtype=getattr(torch, dtype(name)), device=device
            )
            for name, shape in request.shapes.items()
        }
    except RuntimeError as error:
        raise MemoryError(
            f"The result needs {4e-9 * request.n_samples * request.sample_values:,.1f} GB on "
            f"{device}; ask for less, or stream it to a file with `pde.write`."
        ) from error


def _is_worth_compiling(request: Request, device: torch.device) -> bool:
    """Judge from sizes, not from a clock, so that a repeated run rounds the same way."""
    problem = PROBLEMS[request.problem]
    refinement = request.solver_resolution / problem.resolution
    n_intervals = request.n_samples * (request.n_frames - 1)
    seconds = n_intervals * problem.seconds_per_frame * refinement ** (problem.n_dims + 1)
    return seconds > _WORTH_COMPILING.get(device.type, math.inf) and can_compile(device)


def _usable(device: torch.device | str) -> torch.device:
    try:
        probe = torch.zeros(1, dtype=torch.float64, device=device)
        probe.item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"Cannot solve on the device {device!r}: {reason}") from error
    return probe.device
