"""`safdno evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nn.experiments import open_run
from nn.experiments.runs import PlotFormat
from nn.training.run_folder import json_text
from safdno.commands.flags import DataFlags, Samples, given
from safdno.commands.printing import Printer, print_scores


def evaluate(
    run: Path,
    /,
    *files: str,
    samples: Samples = None,
    out: Path | None = None,
    plot_format: PlotFormat = "png",
    json: Annotated[bool, Parameter(negative=())] = False,
    data: DataFlags | None = None,
    device: str = "auto",
) -> None:
    """Measure a trained model's error on data files, at any resolution.

    Files are read as the training data were, except where a data flag says otherwise.

    Parameters
    ----------
    run
        A run's folder, or a saved model.
    files
        Test sets, each a file, a folder or a pattern. By default, those of the run.
    samples
        The samples of each to use, such as 1000:1200.
    out
        A new folder for metrics.json and pictures.
    plot_format
        Of the pictures.
    json
        Print the errors as JSON, by sample, step, channel and frequency too.
    device
        auto, cpu, cuda or cuda:N.
    """
    scores = open_run(run, device=device).evaluate(
        files,
        samples=samples,
        out=out,
        plot_format=plot_format,
        observer=Printer(is_data=True),
        **given(data),
    )
    if json:
        print(json_text(scores.to_dict()))
    else:
        print_scores(scores)
