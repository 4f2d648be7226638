"""Which data set is wanted: defaults filled in, and sizes checked before any work."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from hardy.arguments import check_choice, whole_number
from nn.pde.problems import PROBLEMS

MAX_SAMPLES = 10**7
MAX_FRAMES = 10**5
MAX_RESOLUTION = {1: 2**16, 2: 4097}  # by the number of dimensions
MAX_SAMPLE_VALUES = 2**30
MIN_SOLVER_RESOLUTION = 8


@dataclass(frozen=True)
class Request:
    """Everything that decides the values of a data set, but for the physical constants."""

    problem: str
    n_samples: int
    seed: int
    start: int
    resolution: int
    solver_resolution: int
    n_frames: int  # 1 for a steady problem

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one sample of each field."""
        return PROBLEMS[self.problem].shapes(self.resolution, self.n_frames)

    @property
    def sample_values(self) -> int:
        """How many numbers one sample holds."""
        return sum(map(math.prod, self.shapes.values()))


def make_request(
    name: str,
    n_samples: int,
    seed: int,
    start: int,
    resolution: int | None,
    solver_resolution: int | None,
    n_frames: int | None,
) -> Request:
    """Take the published value for each size that is None, and refuse what cannot be made."""
    check_choice("problem", name, PROBLEMS)
    problem = PROBLEMS[name]
    if problem.n_frames is None and n_frames is not None:
        raise ValueError(f"{name} is a steady problem; leave out `n_frames`.")
    if problem.solver_resolution is None and solver_resolution is not None:
        raise ValueError(f"{name} is solved exactly; leave out `solver_resolution`.")
    finest = MAX_RESOLUTION[problem.n_dims]
    if solver_resolution is not None:
        solver_resolution = whole_number(
            "solver_resolution", solver_resolution, MIN_SOLVER_RESOLUTION, finest
        )
    if resolution is None:
        resolution = min(problem.resolution, solver_resolution or finest)
    resolution = whole_number("resolution", resolution, 2, finest)

    # The solver gets at least the cells that are wanted, and a whole number to a stored cell.
    ends = 1 if problem.grid == "nodes" else 0  # nodes outnumber their cells by one
    wanted = solver_resolution or problem.solver_resolution or resolution
    stored_cells = resolution - ends
    fitting = math.ceil((wanted - ends) / stored_cells) * stored_cells + ends
    if solver_resolution not in (None, fitting):
        raise ValueError(
            f"`resolution={resolution}` is not a regular part of the solver's "
            f"{solver_resolution} points; a `solver_resolution` of {fitting} would fit."
        )
    if n_frames is None:
        n_frames = problem.n_frames or 1
    request = Request(
        problem=name,
        n_samples=whole_number("n_samples", n_samples, 1, MAX_SAMPLES),
        seed=whole_number("seed", seed, 0, 2**64 - 1),
        start=whole_number("start", start, 0, 2**62),
        resolution=resolution,
        solver_resolution=fitting,
        n_frames=whole_number("n_frames", n_frames, 1, MAX_FRAMES),
    )
    if request.sample_values > MAX_SAMPLE_VALUES:
        raise ValueError(
            f"One sample would hold {request.sample_values:,} values, past the limit of "
            f"{MAX_SAMPLE_VALUES:,}; lower `resolution` or `n_frames`."
        )
    return request


def checked_constants(problem: str, constants: Mapping[str, float]) -> dict[str, float]:
    """Return the constants as Python floats, refusing names that the problem does not have."""
    known = PROBLEMS[problem].constants
    for name, value in constants.items():
        if name not in known:
            raise ValueError(
                f"`constants` names {name!r}, but {problem} has {', '.join(known) or 'none'}."
            )
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise ValueError(f"In `constants`, {name} must be a number from 0 up; got {value!r}.")
    return {name: float(value) for name, value in constants.items()}
