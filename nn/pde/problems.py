"""The problems that can be generated, with their published sizes and layouts."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nn.pde import burgers, compressible, curved_pipe, darcy, navier_stokes, reaction_diffusion
from nn.pde.batch import Fields
from nn.pde.finite_volume import cell_centers

ProblemName = Literal[
    "darcy",
    "darcy-pt",
    "navier-stokes",
    "burgers",
    "reaction-diffusion",
    "cfd-1d",
    "cfd-2d",
    "curved-pipe",
]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """How one data set is made and laid out."""

    sample: Callable[..., Fields]  # takes a `Batch`, and the physical constants by keyword
    axes: Mapping[str, str]  # of each field, after the sample's: t(ime), x, y, q (three channels)
    resolution: int
    solver_resolution: int | None  # None: the solution is exact
    grid: Literal["nodes", "left", "centers"]
    masks: tuple[str, ...] = ()  # the boolean fields
    n_frames: int | None = None
    frame_interval: float = 0.0
    domain: tuple[float, float] = (0.0, 1.0)
    # Roughly, for one published frame on one core; given where compiling the step pays.
    seconds_per_frame: float = 0.0

    @property
    def n_dims(self) -> int:
        """The number of spatial axes."""
        return 2 if any("y" in axes for axes in self.axes.values()) else 1

    @property
    def constants(self) -> dict[str, float]:
        """The physical constants that can be set, with their values in the published data."""
        parameters = inspect.signature(self.sample).parameters.values()
        return {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}

    def dtype(self, field: str) -> str:
        """Name the type of a field's values."""
        return "bool" if field in self.masks else "float32"

    def shapes(self, resolution: int, n_frames: int) -> dict[str, tuple[int, ...]]:
        """Give the shape of one sample of each field."""
        length = {"t": n_frames, "x": resolution, "y": resolution, "q": 3}
        return {name: tuple(length[axis] for axis in axes) for name, axes in self.axes.items()}

    def coordinates(self, resolution: int, n_frames: int) -> dict[str, np.ndarray]:
        """Give the arrays that the published file holds beside its fields."""
        if self.n_frames is None:
            return {}
        times = (self.frame_interval * np.arange(n_frames + 1)).astype(np.float32)
        if self.grid == "left":
            return {"t": times[None, 1:]}
        centers = cell_centers(resolution, self.domain).astype(np.float32)
        coordinates = {"x-coordinate": centers}
        if self.n_dims == 2:
            coordinates["y-coordinate"] = centers
        coordinates["t-coordinate"] = times  # PDEBench's files list one more than they have frames
        return coordinates


PROBLEMS: dict[str, Problem] = {
    "darcy": Problem(
        sample=darcy.sample,
        axes={"coeff": "xy", "sol": "xy"},
        resolution=421,
        solver_resolution=421,
        grid="nodes",
    ),
    "darcy-pt": Problem(
        sample=darcy.sample_binary,
        axes={"x": "xy", "y": "xy"},
        masks=("x",),
        resolution=128,
        solver_resolution=128,
        grid="left",
    ),
    "navier-stokes": Problem(
        sample=navier_stokes.sample,
        axes={"a": "xy", "u": "xyt"},
        resolution=64,
        solver_resolution=256,
        grid="left",
        n_frames=20,
        frame_interval=navier_stokes.FRAME_INTERVAL,
    ),
    "burgers": Problem(
        sample=burgers.sample,
        axes={"tensor": "tx"},
        resolution=1024,
        solver_resolution=1024,
        grid="centers",
        n_frames=201,
        frame_interval=burgers.FRAME_INTERVAL,
        seconds_per_frame=3e-4,
    ),
    "reaction-diffusion": Problem(
        sample=reaction_diffusion.sample,
        axes={"tensor": "tx"},
        resolution=1024,
        solver_resolution=1024,
        grid="centers",
        n_frames=101,
        frame_interval=reaction_diffusion.FRAME_INTERVAL,
    ),
    "cfd-1d": Problem(
        sample=compressible.sample_1d,
        axes=dict.fromkeys(("density", "pressure", "Vx"), "tx"),
        resolution=1024,
        solver_resolution=1024,
        grid="centers",
        n_frames=101,
        frame_interval=compressible.FRAME_INTERVAL_1D,
        domain=compressible.DOMAIN_1D,
        seconds_per_frame=0.015,
    ),
    "cfd-2d": Problem(
        sample=compressible.sample_2d,
        axes=dict.fromkeys(("density", "pressure", "Vx", "Vy"), "txy"),
        resolution=128,
        solver_resolution=128,
        grid="centers",
        n_frames=21,
        frame_interval=compressible.FRAME_INTERVAL_2D,
        seconds_per_frame=0.3,
    ),
    "curved-pipe": Problem(
        sample=curved_pipe.sample,
        axes={"X": "xy", "Y": "xy", "Q": "qxy"},
        resolution=129,
        solver_resolution=None,
        grid="nodes",
    ),
}
