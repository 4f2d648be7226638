"""The `generate` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nn import pde
from nn.pde.problems import ProblemName
from nn.training import choose_device
from safdno.terminal import progress_bar, say


def generate(
    problem: ProblemName,
    /,
    *,
    out: Path,
    n_samples: Annotated[int, Parameter(name="--samples")] = 1200,
    seed: int = 0,
    start: int = 0,
    resolution: int | None = None,
    solver_resolution: int | None = None,
    n_frames: Annotated[int | None, Parameter(name="--frames")] = None,
    device: str = "cpu",
    batch_size: int | None = None,
) -> None:
    """Solve a PDE many times, to make a data set.

    Sizes default to those of the published files. If the run is interrupted, the same command
    continues it.

    Parameters
    ----------
    problem
        The equation, and the distribution of its inputs.
    out
        A new file, ending in .hdf5, .h5, .mat, .pt or .npz; for curved-pipe also .npy.
    n_samples
        How many samples or trajectories.
    seed
        Give a test set another seed than its training set.
    start
        Index of the first sample, to extend a set or share it between machines.
    resolution
        Stored points along each axis.
    solver_resolution
        The solver's points along each axis; fewer are faster and less accurate.
    n_frames
        Stored times, at the published interval.
    device
        auto, cpu, cuda or cuda:N.
    batch_size
        Samples solved at once; lower it if the GPU runs out of memory.
    """
    with progress_bar(f"Solving {problem}") as progress:
        written = pde.write(
            problem,
            out,
            n_samples,
            seed=seed,
            start=start,
            resolution=resolution,
            solver_resolution=solver_resolution,
            n_frames=n_frames,
            device=choose_device(device),
            batch_size=batch_size,
            progress=progress,
        )
    say(f"Wrote {n_samples:,} generated samples to {', '.join(map(str, written))}")
