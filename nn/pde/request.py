"""Which data set is wanted: defaults filled in, and sizes checked before any work."""

import math
from dataclasses import dataclass

from hardy.arguments import whole_number
from nn.pde.problems import PROBLEMS

MAX_SAMPLES = 10**7
MAX_FRAMES = 10**5
MAX_RESOLUTION = {1: 2**16, 2: 4097}  # by the number of dimensions
MAX_SAMPLE_VALUES = 2**30
MIN_SOLVER_RESOLUTION = 8


@dataclass(frozen=True)
class Request:
    """Everything that decides the values of a data set."""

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
    if name not in PROBLEMS:
        raise ValueError(f"There is no problem {name!r}; choose one of {', '.join(PROBLEMS)}.")
    problem = PROBLEMS[name]
    if problem.n_frames is None and n_frames is not None:
        raise ValueError(f"{name} is a steady problem; leave out the number of frames.")
    if problem.solver_resolution is None and solver_resolution is not None:
        raise ValueError(f"{name} is solved exactly; leave out the solver's resolution.")
    finest = MAX_RESOLUTION[problem.n_dims]
    if solver_resolution is not None:
        solver_resolution = whole_number(
            "solver_resolution", solver_resolution, MIN_SOLVER_RESOLUTION, finest
        )
    if resolution is None:
        resolution = min(problem.resolution, solver_resolution or finest)
    resolution = whole_number("resolution", resolution, 2, finest)

    ends = 1 if problem.grid == "nodes" else 0  # nodes outnumber their cells by one
    wanted = solver_resolution or problem.solver_resolution or resolution
    fitting = math.ceil((wanted - ends) / (resolution - ends)) * (resolution - ends) + ends
    if solver_resolution not in (None, fitting):
        raise ValueError(
            f"A resolution of {resolution} is not a regular part of the solver's "
            f"{solver_resolution} points; a solver's resolution of {fitting} would fit."
        )
    if n_frames is None:
        n_frames = problem.n_frames or 1
    request = Request(
        name,
        whole_number("n_samples", n_samples, 1, MAX_SAMPLES),
        whole_number("seed", seed, 0, 2**64 - 1),
        whole_number("start", start, 0, 2**62),
        resolution,
        fitting,
        whole_number("n_frames", n_frames, 1, MAX_FRAMES),
    )
    if request.sample_values > MAX_SAMPLE_VALUES:
        raise ValueError(
            f"One sample would hold {request.sample_values:,} values, past the limit of "
            f"{MAX_SAMPLE_VALUES:,}; lower the resolution or the number of frames."
        )
    return request
