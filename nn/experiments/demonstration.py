"""The demonstration: Darcy flow, solved, learned on a coarse grid and tested on a finer one."""

import itertools
import os
from pathlib import Path

import numpy as np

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

EPOCHS, SAMPLES = 10, 600

_FOLDER = "safdno-demo"
_TEST_SAMPLES = 100
_RESOLUTIONS = (33, 65)  # trained on the first, tested on each, solved on the last


def demo(
    *,
    out: str | os.PathLike[str] | None = None,
    epochs: int = EPOCHS,
    samples: int = SAMPLES,
    device: str = "auto",
    observer: Observer | None = None,
) -> Run:
    """Do what `safdno demo` does. The folder, by default a new one, also gets the data."""
    config = TrainingConfig(epochs=epochs, augment=("flip", "swap"))
    folder, observer = Path(out or _free_folder()), observer or Observer()
    check_start(folder, device, "png")
    n_tests = min(_TEST_SAMPLES, samples)
    observer.say(f"Solving Darcy flow for {samples} training and {n_tests} test samples")
    training = _darcy(samples, _RESOLUTIONS[0], 0, observer)
    tests = {f"darcy_test_{size}.npz": _darcy(n_tests, size, 1, observer) for size in _RESOLUTIONS}
    datasets = {name: _dataset(arrays) for name, arrays in tests.items()}
    experiment = Experiment(Recipe(training=config), _dataset(training), None, datasets)
    run = train_and_test(
        experiment, experiment.build(), folder, observer, device=device, plot_format="png"
    )
    with locked_folder(folder):
        for name, arrays in {f"darcy_train_{_RESOLUTIONS[0]}.npz": training, **tests}.items():
            if not (folder / name).exists():
                with atomic_write(folder / name) as path:
                    save_arrays(path, arrays)
    return run


def _darcy(n_samples: int, size: int, seed: int, observer: Observer) -> dict[str, np.ndarray]:
    with observer.stage("Solving") as update:
        fields = pde.generate(
            "darcy",
            n_samples,
            seed=seed,
            resolution=size,
            solver_resolution=_RESOLUTIONS[-1],
            progress=update,
        )
    return {name: field.numpy() for name, field in fields.items()}


def _dataset(arrays: dict[str, np.ndarray]) -> Dataset:
    return from_arrays(
        {"coeff": arrays["coeff"]}, {"sol": arrays["sol"]}, grid="nodes", periodic=False
    )


def _free_folder() -> Path:
    names = itertools.chain([_FOLDER], (f"{_FOLDER}-{number}" for number in itertools.count(2)))
    return next(path for path in map(Path, names) if not path.is_file() and not content_of(path))
