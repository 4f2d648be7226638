"""`safdno compare`."""

import dataclasses
from pathlib import Path

from hardy.arguments import whole_number
from nn.config import PRESETS
from nn.training import choose_device
from nn.training.config import TrainingConfig
from nn.training.processes import join_processes
from nn.training.run_folder import check_folder, claim_folder, write_json
from safdno.learning.comparison import print_comparison, run_entry, with_fixed_split
from safdno.learning.experiment import amended_recipe, open_experiment
from safdno.learning.flags import DataFlags, ModelFlags, SplitFlags, TrainingFlags, given
from safdno.learning.models import FNO, build_model
from safdno.outputs import console, printable

MAX_SEEDS = 1000


def compare(
    *files: str,
    out: Path,
    models: str | None = None,
    seeds: int = 3,
    split: SplitFlags | None = None,
    data: DataFlags | None = None,
    model: ModelFlags | None = None,
    training: TrainingFlags | None = None,
    device: str = "auto",
    plots: bool = True,
) -> None:
    """Train several models on one split, and tabulate their errors.

    Each gets the same data, normalization, optimizer, schedule, precision and seeds. Unless a
    learning rate or a recipe is given, each also gets its own rate, chosen on the validation
    set. If the comparison is cut short, the same command again goes on with it.

    Parameters
    ----------
    files
        Training data: files, a folder or a pattern. With a recipe, the folder of its files.
    out
        A folder for comparison.json, the pictures and each run.
    models
        Presets of SAFDNO, and fno for neuraloperator's FNO, with commas between them.
        By default: the preset in use, zero-poles and fno.
    seeds
        Runs of each model.
    device
        auto, cpu, cuda or cuda:N.
    plots
        Draw the first seed's loss curves, errors and predictions.
    """
    split = split or SplitFlags()
    recipe = amended_recipe(files, split, data, model or ModelFlags(), training)
    names = _model_names(models or f"{recipe.model.get('preset', 'default')},zero-poles,{FNO}")
    whole_number("--seeds", seeds, 1, MAX_SEEDS)
    if not recipe.test:
        raise ValueError("A comparison needs a test set: give --test or --test-samples.")
    if join_processes(choose_device(device)) > 1:
        raise ValueError("compare runs in one process; torchrun is for `safdno train`.")
    check_folder(out, {})
    recipe = dataclasses.replace(recipe, training=_level(recipe.training))
    experiment = with_fixed_split(open_experiment(recipe, split.validation, quiet=False))
    for name in names:  # a model that cannot be built is refused before any is trained
        build_model(recipe, experiment.training, name)
    is_fixed = split.recipe or "learning_rate" in given(training)
    search = not is_fixed and experiment.validation is not None
    record = experiment.record()
    settings = {
        "comparison": {"models": names, "seeds": seeds, "search": search},
        "data": {"fingerprint": experiment.training.fingerprint},
        "test_data": record["test_data"],
        "sizes": [recipe.model, recipe.fno],
        "training": dataclasses.asdict(recipe.training),
    }
    with claim_folder(out, settings, record):
        entries = {
            name: run_entry(name, experiment, out, n_seeds=seeds, search=search, device=device)
            for name in names
        }
        write_json(out / "comparison.json", {name: e.summary for name, e in entries.items()})
        print_comparison(entries, list(experiment.tests))
        if plots:
            from safdno.learning.pictures import save_comparison_pictures  # slow to import

            test, dataset = next(iter(experiment.tests.items()))
            save_comparison_pictures(
                out,
                {name: entry.model for name, entry in entries.items()},
                dataset,
                {name: entry.evaluations[test] for name, entry in entries.items()},
                {name: entry.history for name, entry in entries.items()},
            )
    console.print(printable(f"The runs and their results are in {out}"))


def _model_names(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    for name in names:
        if name not in (*PRESETS, FNO):
            raise ValueError(f"Unknown model {name!r}; choose from {', '.join(PRESETS)}, {FNO}.")
    return names


def _level(config: TrainingConfig) -> TrainingConfig:
    """Turn off the speed-ups that only SAFDNO would get, so that the times compare."""
    precision = "float32" if config.precision == "auto" else config.precision
    return config.replace({"precision": precision, "compile": bool(config.compile)})
