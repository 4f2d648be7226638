"""Running one experiment: train or resume, score and draw."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import torch

from hardy.arguments import check_choice, per_axis
from nn.experiments.amending import Files, RecipeSource, amended
from nn.experiments.experiment import Experiment
from nn.experiments.observer import Observer
from nn.experiments.runs import METRICS_FILE, PlotFormat, Run, Scores, open_run
from nn.model import SAFDNO
from nn.model.config import preset_options
from nn.training import TrainingResult, choose_device, count_parameters
from nn.training.processes import process_rank
from nn.training.run_folder import check_folder, write_json
from safdno_io.outputs import locked_folder

_SHOWN_SAMPLES = 8  # of the training set, if there is nothing else to score


def run(
    recipe: RecipeSource = None,
    files: Files = (),
    *,
    out: str | os.PathLike[str] | None = None,
    init: str | os.PathLike[str] | None = None,
    device: str = "auto",
    plots: bool = True,
    plot_format: PlotFormat = "png",
    observer: Observer | None = None,
    **settings: Any,
) -> Run:
    """Do what `safdno train` does: read and check the data, train, score and draw.

    Parameters
    ----------
    recipe : Recipe, name, path or dict, optional
        The files, the model and the protocol.
    files : path or list of paths
        The training data. If the recipe names files, their folder.
    out : path, optional
        The run's folder. If it holds an earlier part of the same run, training goes on.
    init : path, optional
        A run or a saved model to fine-tune. Its options, scales and way of reading are kept.
    device : str
        ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
    plots : bool
        Whether to save pictures in `out`.
    plot_format : {"png", "pdf", "svg"}
    observer : Observer, optional
    **settings
        Changes to the recipe: ``test``, ``validation``, ``samples``, ``test_samples``, the fields
        of `nn.data.DataDescription` and `nn.TrainingConfig`, ``preset``, and `nn.SAFDNO`'s options.
    """
    chosen, folder = amended(recipe, files, **settings), None if out is None else Path(out)
    check_start(folder, device, plot_format)
    start = None if init is None else _model_to_tune(Path(init), chosen.model, folder)
    observer = observer if observer and process_rank() == 0 else Observer()
    experiment = Experiment.open(chosen, folder, observer, like=start)
    model = start or experiment.build()
    return train_and_test(
        experiment,
        model,
        folder,
        observer,
        device=device,
        plot_format=plot_format if plots else None,
    )


def _model_to_tune(init: Path, options: Mapping[str, Any], out: Path | None) -> SAFDNO:
    """Open the model, refusing `options` that it does not have."""
    if out is not None and init.resolve().is_relative_to(out.resolve()):
        raise FileExistsError(f"{out} holds the run that `init` starts from; choose another `out`.")
    model, given = open_run(init).model, dict(options)
    wanted = preset_options(given.pop("preset", "default")) | given
    if "n_modes" in wanted:
        wanted["n_modes"] = per_axis("n_modes", wanted["n_modes"], model.config.n_dims)
    asked = model.config.replace(wanted)
    for name in wanted:
        if asked.per_axis(name) != model.config.per_axis(name):
            raise ValueError(
                f"`init` brings its own model, whose `{name}` is {getattr(model.config, name)!r} "
                f"and not {wanted[name]!r}."
            )
    return model


def check_start(out: Path | None, device: str, plot_format: str) -> None:
    """Refuse a folder, a device or a format of pictures before a large file is read."""
    choose_device(device)
    check_choice("plot_format", plot_format, get_args(PlotFormat))
    if out is not None:
        check_folder(out, {})


def train_and_test(
    experiment: Experiment,
    model: SAFDNO,
    out: Path | None,
    observer: Observer,
    *,
    device: str,
    plot_format: PlotFormat | None,
) -> Run:
    """Train or resume the model in `out`, and then score and draw it."""
    result = experiment.fit(model, out, observer, device=device)
    if process_rank() > 0:
        return Run(model, out, result)
    tested, validated = score(experiment, model, observer)
    shown = tested if tested.datasets else validated
    if not shown.datasets:
        first = range(min(experiment.training.n_samples, _SHOWN_SAMPLES))
        shown = Scores.of(model, {"training data": experiment.training.select(first)}, observer)
    finished = Run(model, out, result, shown)
    if out is not None:
        with locked_folder(out):
            write_json(out / METRICS_FILE, metrics_of(model, result, tested, validated))
            if plot_format is not None:
                finished.draw(out, plot_format=plot_format)
    return finished


def score(
    experiment: Experiment, model: torch.nn.Module, observer: Observer
) -> tuple[Scores, Scores]:
    """Score a model on the test sets, and on the validation set if there is one."""
    validation = experiment.split()[1]
    held_out = {} if validation is None else {"validation": validation}
    return Scores.of(model, experiment.tests, observer), Scores.of(model, held_out, observer)


def metrics_of(
    model: torch.nn.Module, result: TrainingResult, tested: Scores, validated: Scores
) -> dict[str, Any]:
    """Give the content of metrics.json."""
    validation = validated.evaluations.get("validation")
    return {
        **tested.to_dict(),
        "validation": validation and validation.relative_l2,
        "validation_details": validation and validation.to_dict(),
        "best_epoch": result.best.epoch,
        "training_loss": result.best.loss,
        "training_seconds": result.seconds,
        "parameters": count_parameters(model),
    }
