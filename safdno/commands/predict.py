"""`safdno predict`."""

from pathlib import Path

from nn.experiments.predictions import write_predictions
from nn.experiments.runs import leading_runs
from safdno.commands.flags import DataFlags, Samples, given
from safdno.commands.printing import Printer
from safdno.terminal import say


def predict(
    run: str,
    /,
    *files: str,
    out: Path,
    samples: Samples = None,
    data: DataFlags | None = None,
    device: str = "auto",
) -> None:
    """Write a trained model's predictions, named and laid out as its training targets were.

    The file needs no targets. A trajectory goes on from its first frames, for --frames-out steps.

    Parameters
    ----------
    run
        A run's folder, or a saved model. Name several for their mean and spread.
    files
        The inputs: files, a folder or a pattern.
    out
        A new .nc file, which has coordinates, times and units; or a .npz, .npy, .pt, .mat or .h5
        file. Only the last may be larger than memory.
    samples
        The samples to use, such as 0:10.
    device
        auto, cpu, cuda or cuda:N.
    """
    n_more = leading_runs(files)
    runs, inputs = [run, *files[:n_more]], files[n_more:]
    shapes = write_predictions(
        runs, inputs, out, device=device, observer=Printer(), samples=samples, **given(data)
    )
    say(f"Wrote {', '.join(f'{name} {shape}' for name, shape in shapes.items())} to {out}")
