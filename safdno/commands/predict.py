"""`safdno predict`."""

from pathlib import Path

from nn.data import target_arrays
from nn.recipes import Split
from nn.training import predict_batches
from safdno.learning.flags import DataFlags, Samples, given
from safdno.learning.predictions import check_format, write_predictions
from safdno.learning.runs import open_run
from safdno.outputs import console, new_file, printable, progress_bar


def predict(
    run: Path,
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
        A run's folder, or a saved model.
    files
        The inputs: files, a folder or a pattern.
    out
        A new .npz, .npy, .pt, .mat or .h5 file. Only the last may be larger than memory.
    samples
        The samples to use, such as 0:10.
    device
        auto, cpu, cuda or cuda:N.
    """
    if not files:
        raise ValueError("Name a file of inputs after the run.")
    trained = open_run(run, device)
    check_format(out, len(trained.description.targets))
    new_file(out)
    dataset = trained.open(Split(files, samples), inputs_only=True, **given(data))
    with progress_bar("Predicting") as update:
        shapes = write_predictions(
            out,
            (each for each, _ in predict_batches(trained.model, dataset, progress=update)),
            len(dataset),
            lambda batch: target_arrays(batch, dataset.task, dataset.description),
        )
    arrays = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
    console.print(printable(f"Wrote {arrays} to {out}"))
