"""`safdno evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nn.recipes import Split
from nn.training.run_folder import json_text, write_json
from safdno.learning.experiment import join_npy, may_overlap, name_splits
from safdno.learning.flags import DataFlags, Samples, given
from safdno.learning.runs import open_run, recorded_splits
from safdno.learning.scores import METRICS_FILE, note, print_scores, score, score_record
from safdno.outputs import check_free_folder, new_folder


def evaluate(
    run: Path,
    /,
    *files: str,
    samples: Samples = None,
    out: Path | None = None,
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
    json
        Print the errors as JSON, by sample, step, channel and frequency too.
    device
        auto, cpu, cuda or cuda:N.
    """
    if out is not None:
        check_free_folder(out)
    trained = open_run(run, device)
    training, tests = recorded_splits(run)
    splits = join_npy([Split((file,)) for file in files], trained.description) or tests
    if not splits:
        raise ValueError(f"{run} records no test files; name one after it.")
    named = name_splits([Split(split.files, samples or split.samples) for split in splits])
    datasets = {name: trained.open(split, **given(data)) for name, split in named.items()}
    for name, dataset in datasets.items():
        if trained.task and dataset.task.output_names != trained.task.output_names:
            note(dataset.summary())
        elif may_overlap(named[name], training):
            note(f"the model was trained on {name} [{training.samples or ':'}]; see --samples.")
    evaluations = score(trained.model, datasets)
    record = score_record(evaluations)
    if json:
        print(json_text(record))
    else:
        print_scores(evaluations, datasets)
    if out is not None:
        from safdno.learning.pictures import save_run_pictures  # matplotlib is slow to import

        write_json(new_folder(out) / METRICS_FILE, record)
        save_run_pictures(out, trained.model, datasets, evaluations)
