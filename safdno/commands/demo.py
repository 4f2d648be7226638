"""`safdno demo`."""

import itertools
from pathlib import Path

import numpy as np

from nn import pde
from nn.data import from_arrays
from nn.recipes import Recipe
from nn.training import TrainingConfig, choose_device
from nn.training.run_folder import check_folder
from safdno.learning import defaults
from safdno.learning.experiment import Experiment
from safdno.learning.runs import train_and_test
from safdno.outputs import console, printable, progress_bar
from safdno_io.outputs import atomic_write

_FOLDER = "safdno-demo"


def demo(
    *,
    out: Path | None = None,
    epochs: int = defaults.DEMO_TRAINING["epochs"],
    samples: int = defaults.DEMO_TRAINING_SAMPLES,
    device: str = "auto",
) -> None:
    """Generate Darcy flow, train on a coarse grid, test on that and a finer one, and plot.

    Parameters
    ----------
    out
        The folder for the results. By default safdno-demo, or the first free name after it.
    epochs
        Passes over the training set.
    samples
        Size of the training set.
    device
        auto, cpu, cuda or cuda:N.
    """
    config = TrainingConfig().replace({**defaults.DEMO_TRAINING, "epochs": epochs})
    choose_device(device)
    out = out or _free_folder()
    check_folder(out, {})
    coarse, *_ = sizes = defaults.DEMO_RESOLUTIONS
    n_tests = min(defaults.DEMO_TEST_SAMPLES, samples)
    console.print(f"Solving Darcy flow for {samples} training and {n_tests} test samples")
    training = _darcy(samples, coarse, seed=0)
    tests = {f"darcy_test_{size}.npz": _darcy(n_tests, size, seed=1) for size in sizes}
    datasets = [
        from_arrays({"coeff": each["coeff"]}, {"sol": each["sol"]}, grid="nodes", periodic=False)
        for each in (training, *tests.values())
    ]
    recipe = Recipe(model=defaults.DEMO_MODEL, training=config)
    experiment = Experiment(recipe, datasets[0], None, dict(zip(tests, datasets[1:], strict=True)))
    train_and_test(experiment, out, device=device, plots=True)
    for name, arrays in {f"darcy_train_{coarse}.npz": training, **tests}.items():
        if not (out / name).exists():
            with atomic_write(out / name) as path:
                np.savez(path, coeff=arrays["coeff"], sol=arrays["sol"])
    console.print(printable(f"Look at {out / 'predictions.png'} and the pictures beside it."))
    console.print(printable(f"Then try: safdno evaluate {out} {out / name}"))


def _darcy(n_samples: int, size: int, *, seed: int) -> dict[str, np.ndarray]:
    finest = defaults.DEMO_RESOLUTIONS[-1]
    with progress_bar("Solving") as update:
        fields = pde.generate(
            "darcy",
            n_samples,
            seed=seed,
            resolution=size,
            solver_resolution=finest,
            progress=update,
        )
    return {name: field.numpy() for name, field in fields.items()}


def _free_folder() -> Path:
    numbered = (f"{_FOLDER}-{number}" for number in itertools.count(2))
    return next(Path(n) for n in itertools.chain([_FOLDER], numbered) if not Path(n).exists())
