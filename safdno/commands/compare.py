"""`safdno compare`."""

from pathlib import Path

from nn import experiments
from safdno.commands.flags import DataFlags, ModelFlags, RunFlags, SplitFlags, TrainingFlags, given
from safdno.commands.printing import Printer
from safdno.terminal import print_table, say


def compare(
    *files: str,
    out: Path,
    models: str | None = None,
    seeds: int = 3,
    search: bool | None = None,
    split: SplitFlags | None = None,
    data: DataFlags | None = None,
    model: ModelFlags | None = None,
    training: TrainingFlags | None = None,
    run: RunFlags | None = None,
) -> None:
    """Train several models on one split, and tabulate their errors.

    Each gets the same data, normalization, optimizer, schedule, precision and seeds. If the
    comparison is cut short, the same command again goes on with it.

    Parameters
    ----------
    files
        Training data: files, a folder or a pattern. With a recipe, the folder of its files.
    out
        A folder for the table as JSON, CSV and LaTeX, the pictures and each run.
    models
        Presets of SAFDNO, fno, unet, or your own as FILE.py:NAME, with commas between them.
        By default: the preset in use, zero-poles and fno.
    seeds
        Runs of each model.
    search
        Choose each model's learning rate on the validation set. This is the default, unless a
        recipe or a learning rate is given.
    """
    settings = given(split, data, model, training, run)
    comparison = experiments.compare(
        files=files,
        models=models,
        seeds=seeds,
        search=search,
        out=out,
        observer=Printer(),
        **settings,
    )
    header, *rows = comparison.table()
    print_table(header, rows)
    say(f"The runs and their results are in {out}")
