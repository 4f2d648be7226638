"""`safdno train`."""

from pathlib import Path

from nn.training import choose_device
from nn.training.processes import process_rank
from nn.training.run_folder import check_folder
from safdno.learning.experiment import amended_recipe, open_experiment
from safdno.learning.flags import DataFlags, ModelFlags, SplitFlags, TrainingFlags
from safdno.learning.runs import train_and_test


def train(
    *files: str,
    out: Path,
    split: SplitFlags | None = None,
    data: DataFlags | None = None,
    model: ModelFlags | None = None,
    training: TrainingFlags | None = None,
    device: str = "auto",
    plots: bool = True,
) -> None:
    """Train a model on a data file, or run one of the paper's recipes.

    If a run is cut short, the same command again goes on from its last checkpoint.

    Parameters
    ----------
    files
        Training data: files, a folder or a pattern. With a recipe, the folder of its files.
    out
        The run's folder: model, configuration, history, metrics.json and pictures.
    device
        auto, cpu, cuda or cuda:N.
    plots
        Draw the loss curve, the errors, the predictions and the poles.
    """
    split = split or SplitFlags()
    recipe = amended_recipe(files, split, data, model or ModelFlags(), training)
    # Both are refused before a large file is read.
    choose_device(device)
    check_folder(out, {})
    experiment = open_experiment(recipe, split.validation, quiet=process_rank() > 0)
    train_and_test(experiment, out, device=device, plots=plots)
