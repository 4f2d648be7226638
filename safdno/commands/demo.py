"""`safdno demo`."""

from pathlib import Path

from nn.experiments import demonstration
from safdno.commands.printing import Printer, print_scores
from safdno.terminal import say


def demo(
    problem: demonstration.DemoName = "darcy",
    /,
    *,
    preset: str = "default",
    out: Path | None = None,
    epochs: int | None = None,
    samples: int | None = None,
    device: str = "auto",
) -> None:
    """Solve an equation, train on a coarse grid, test on that and a finer one, and plot.

    Parameters
    ----------
    problem
        With burgers and navier-stokes, the poles follow the shocks and the vortices.
    preset
        The model: default, or paper for the paper's.
    out
        The folder for the results. By default safdno-demo, or the first free name after it.
    epochs
        Passes over the training set.
    samples
        Size of the training set.
    device
        auto, cpu, cuda or cuda:N.
    """
    run = demonstration.demo(
        problem,
        preset=preset,
        out=out,
        epochs=epochs,
        samples=samples,
        device=device,
        observer=Printer(),
    )
    print_scores(run.scores)
    folder, finest = Path(run.folder or ""), list(run.scores.datasets)[-1]
    say(f"Look at {folder / 'predictions.png'} and the pictures beside it.")
    say(f"Then try: safdno evaluate {folder} {folder / finest}")
