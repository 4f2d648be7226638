"""The demonstrations: an equation is solved, learned on a coarse grid and tested on a finer one."""

import dataclasses
import itertools
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hardy.arguments import check_choice
from nn import pde
from nn.data import Dataset, from_arrays
from nn.data.saving import save_arrays
from nn.experiments.experiment import Experiment
from nn.experiments.observer import Observer
from nn.experiments.running import check_start, train_and_test
from nn.experiments.runs import Run
from nn.recipes import Recipe
from nn.training import TrainingConfig
from safdno_io.outputs import atomic_write, content_of, locked_folder

DemoName = Literal["darcy", "burgers", "navier-stokes"]

_FOLDER = "safdno-demo"
_TEST_SHARE = 6  # training samples for each test sample


@dataclasses.dataclass(frozen=True)
class _Demo:
    title: str
    resolutions: tuple[int, int]  # trained on the first, tested on each, solved on the last
    samples: int
    epochs: int
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    description: dict[str, Any]
    n_frames: int | None = None
    augment: tuple[str, ...] = ()

    def solve(self, name: str, count: int, size: int, seed: int, observer: Observer) -> Any:
        sizes: dict[str, Any] = {"resolution": size, "solver_resolution": self.resolutions[-1]}
        with observer.stage("Solving") as update:
            fields = pde.generate(
                name, count, seed=seed, n_frames=self.n_frames, progress=update, **sizes
            )
        return {key: field.numpy(force=True) for key, field in fields.items()}

    def dataset(self, arrays: dict[str, np.ndarray]) -> Dataset:
        inputs, targets = (
            {key: arrays[key] for key in keys} for keys in (self.inputs, self.targets)
        )
        return from_arrays(inputs or None, targets, **self.description)


_DEMOS = {
    "darcy": _Demo(
        "Darcy flow",
        resolutions=(33, 65),
        samples=600,
        epochs=10,
        inputs=("coeff",),
        targets=("sol",),
        description={"grid": "nodes", "periodic": False},
        augment=("flip", "swap"),
    ),
    "burgers": _Demo(
        "Burgers' equation",
        resolutions=(256, 512),
        samples=300,
        epochs=4,
        inputs=(),
        targets=("tensor",),
        description={"axes": "sample,time,x", "grid": "centers", "periodic": True},
        n_frames=21,
    ),
    "navier-stokes": _Demo(
        "the Navier-Stokes equations",
        resolutions=(32, 64),
        samples=120,
        epochs=4,
        inputs=(),
        targets=("u",),
        description={"axes": "sample,x,y,time", "grid": "left", "periodic": True, "frames_in": 2},
        n_frames=18,
    ),
}


def demo(
    problem: DemoName = "darcy",
    *,
    preset: str = "default",
    out: str | os.PathLike[str] | None = None,
    epochs: int | None = None,
    samples: int | None = None,
    device: str = "auto",
    observer: Observer | None = None,
) -> Run:
    """Do what `safdno demo` does. The folder, by default a new one, also gets the data."""
    check_choice("problem", problem, tuple(_DEMOS))
    chosen = _DEMOS[problem]
    samples = chosen.samples if samples is None else samples
    config = TrainingConfig(
        epochs=chosen.epochs if epochs is None else epochs, augment=chosen.augment
    )
    recipe = Recipe(model={"preset": preset}, training=config)
    folder, observer = Path(out or _free_folder()), observer or Observer()
    check_start(folder, device, "png")
    n_tests, coarse = min(chosen.samples // _TEST_SHARE, samples), chosen.resolutions[0]
    observer.say(f"Solving {chosen.title} for {samples} training and {n_tests} test samples")
    training = chosen.solve(problem, samples, coarse, 0, observer)
    tests = {
        f"{problem}_test_{size}.npz": chosen.solve(problem, n_tests, size, 1, observer)
        for size in chosen.resolutions
    }
    datasets = {name: chosen.dataset(arrays) for name, arrays in tests.items()}
    experiment = Experiment(recipe, chosen.dataset(training), None, datasets)
    run = train_and_test(
        experiment, experiment.build(), folder, observer, device=device, plot_format="png"
    )
    with locked_folder(folder):
        for name, arrays in {f"{problem}_train_{coarse}.npz": training, **tests}.items():
            if not (folder / name).exists():
                with atomic_write(folder / name) as path:
                    save_arrays(path, arrays)
    return run


def _free_folder() -> Path:
    names = itertools.chain([_FOLDER], (f"{_FOLDER}-{number}" for number in itertools.count(2)))
    return next(path for path in map(Path, names) if not path.is_file() and not content_of(path))
