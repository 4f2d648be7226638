"""`safdno train`."""

from pathlib import Path

from nn import experiments
from nn.training.processes import process_rank
from safdno.commands.flags import DataFlags, ModelFlags, RunFlags, SplitFlags, TrainingFlags, given
from safdno.commands.printing import Printer, print_scores
from safdno.terminal import say


def train(
    *files: str,
    out: Path,
    init: Path | None = None,
    split: SplitFlags | None = None,
    data: DataFlags | None = None,
    model: ModelFlags | None = None,
    training: TrainingFlags | None = None,
    run: RunFlags | None = None,
) -> None:
    """Train a model on a data file, or run a recipe.

    If a run is cut short, the same command again goes on from its last checkpoint.

    Parameters
    ----------
    files
        Training data: files, a folder or a pattern. With a recipe, the folder of its files.
    out
        The run's folder: model, configuration, history, metrics.json and pictures.
    init
        A run or a saved model to fine-tune. The result is never worse on the validation set.
    """
    settings = given(split, data, model, training, run)
    trained = experiments.run(files=files, out=out, init=init, observer=Printer(), **settings)
    if trained.result is not None and process_rank() == 0:
        print_scores(trained.scores)
        epoch = trained.result.best.epoch
        if epoch:
            say(f"The model of epoch {epoch} and its results are in {out}")
        else:
            say(f"No epoch improved on the starting weights, so {out} holds those.")
            say("Try a lower --learning-rate, or more epochs.")
