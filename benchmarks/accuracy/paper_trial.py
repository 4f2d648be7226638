"""The paper's model against FNO, under the paper's protocol, at sizes that a CPU can train."""

import statistics
from typing import NamedTuple

import nn
from benchmarks.accuracy.default_model import seed_errors
from benchmarks.accuracy.problems import PROBLEMS, TEST, load_splits
from benchmarks.accuracy.runs import Run, summary
from benchmarks.harness import markdown_table
from nn.experiments.experiment import Experiment
from nn.experiments.rivals import build_rival
from nn.recipes import load_recipe
from nn.training import count_parameters
from nn.training.run_folder import read_json, write_json


class Trial(NamedTuple):
    """A recipe of the paper, and what is reduced in it. FNO's modes count both signs."""

    recipe: str
    problem: str
    epochs: int
    batch_size: int
    width: int
    poles: int
    fno_width: int
    fno_modes: int
    model: str = "paper"
    seed: int = 0


TRIALS = [
    Trial("darcy", "darcy-43", 20, 4, 32, 16, 64, 24),
    Trial("navier-stokes", "navier-stokes-32", 15, 8, 32, 8, 32, 32),
    Trial("burgers", "burgers-256", 15, 8, 32, 48, 32, 256),
    Trial("cfd-1d", "cfd-1d", 20, 8, 32, 16, 32, 128),
    Trial("cfd-2d", "cfd-2d", 15, 8, 32, 8, 32, 32),
    Trial("reaction-diffusion", "reaction-diffusion", 20, 8, 64, 16, 32, 128),
]
FINER_GRIDS = Trial("super-resolution", "darcy-pt", 40, 8, 32, 12, 32, 12)
SMALL = Trial("darcy", "darcy-29", 12, 4, 32, 8, 32, 16)
ABLATIONS = {
    "fno": "FNO",
    "paper-static-fourier-layer": "FNO with the paper's predicted poles",
    "paper-siren-fourier-layer": "The same, with its sine network for the filters",
    "paper": "The same, with its layer: the paper's model",
    "paper-zero-poles": "The paper's model, with every pole at the origin",
    "paper-learned-poles": "The paper's model, with the same learned poles for every input",
    "paper-unlocked": "The paper's model, with separate filters for mirrored frequencies",
    "default": "Our default model, trained in the same way",
}
POLE_COUNTS = (4, 8, 12)


def outcome(lab, trial):
    """Return the test errors and the cost of a trial; an unfinished one goes on where it was."""
    folder = lab.folder / "_".join(map(str, ("trial", *trial)))
    path = folder.with_name(f"{folder.name}.json")
    if not path.exists():
        problem, samples = PROBLEMS[trial.problem], range(TEST.start)
        training, _, tests = load_splits(problem, lab.folder, lab.device, samples)
        recipe = _reduced_recipe(trial)
        model = build_rival(trial.model, Experiment(recipe, training, None, {}))
        result = nn.train(
            model, training, recipe.training, out=folder, device=lab.device, clock=lab.clock
        )
        errors = [nn.evaluate(model, each).relative_l2 for each in tests]
        cost = {"parameters": count_parameters(model), "seconds": result.seconds}
        write_json(path, {"test": errors, **cost})
    return read_json(path)


def _reduced_recipe(trial):
    recipe = load_recipe(trial.recipe)
    budget = {"epochs": trial.epochs, "batch_size": trial.batch_size, "seed": trial.seed}
    return recipe.replace(
        {
            "model": {**recipe.model, "n_modes": trial.poles, "hidden_channels": trial.width},
            "fno": {"n_modes": trial.fno_modes, "hidden_channels": trial.fno_width},
            "training": recipe.training.replace(
                budget | {"precision": "float32", "compile": False}
            ),
        }
    )


def _trial_errors(lab, trial, n_seeds):
    return [outcome(lab, trial._replace(seed=seed))["test"][0] for seed in range(n_seeds)]


def paper(lab, _):
    """One seed of each problem, since a pair of runs takes up to an hour."""
    rows = []
    for trial in TRIALS:
        fno, ours = (outcome(lab, trial._replace(model=model)) for model in ("fno", "paper"))
        errors = fno["test"][0], ours["test"][0]
        ratios = errors[1] / errors[0], ours["seconds"] / fno["seconds"]
        sizes = f"{trial.width}, {trial.poles}"
        rows.append([trial.problem, trial.epochs, sizes, *errors, *(f"{r:.2f}" for r in ratios)])
    header = ["problem", "epochs", "width, poles", "FNO", "paper's model", "ratio", "time ratio"]
    return markdown_table(header, rows)


def paper_finer_grids(lab, _):
    results = {model: outcome(lab, FINER_GRIDS._replace(model=model)) for model in ("fno", "paper")}
    rows = [[model, f"{each['parameters']:,}", *each["test"]] for model, each in results.items()]
    return markdown_table(["model", "parameters", "32×32", "64×64", "128×128"], rows)


def ablations(lab, n_seeds):
    rows = []
    for model, description in ABLATIONS.items():
        trial = SMALL._replace(model=model)
        seconds = statistics.mean(
            outcome(lab, trial._replace(seed=seed))["seconds"] for seed in range(n_seeds)
        )
        error = summary(_trial_errors(lab, trial, n_seeds))
        rows.append([description, f"`{model}`", error, round(seconds)])
    ours = Run(SMALL.problem, "default", seconds=45, modes=SMALL.poles)
    error = summary(seed_errors(lab, ours, n_seeds))
    rows.append(["The same, with our own training and augmentation", "", error, ours.seconds])
    return markdown_table(["model", "name", "error", "seconds"], rows)


def pole_count(lab, n_seeds):
    rows = []
    for model in ("fno", "paper"):
        trials = [SMALL._replace(model=model, poles=k, fno_modes=2 * k) for k in POLE_COUNTS]
        rows.append([model, *(summary(_trial_errors(lab, each, n_seeds)) for each in trials)])
    return markdown_table(["poles or modes on each axis", *POLE_COUNTS], rows)
