"""From a command's flags and recipe to the data sets and settings of one experiment."""

import dataclasses
import glob
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nn.data import DataDescription, Dataset, open_dataset
from nn.data.variables import parse_range
from nn.recipes import Recipe, Split, load_recipe
from safdno.learning.flags import ModelFlags, SplitFlags, given, model_options
from safdno.outputs import console, printable, progress_bar


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A recipe whose data have been opened and checked."""

    recipe: Recipe
    training: Dataset
    validation: Dataset | None
    tests: Mapping[str, Dataset]

    def record(self) -> dict[str, Any]:
        """Describe the files and the test sets, for a run's config.json."""
        return {
            "files": {
                "train": _absolute(self.recipe.train),
                "test": [_absolute(split) for split in self.recipe.test],
            },
            "test_data": {
                "names": list(self.tests),
                "fingerprint": [each.fingerprint for each in self.tests.values()],
            },
        }


def amended_recipe(
    files: Sequence[str], split: SplitFlags, data: Any, model: ModelFlags, training: Any
) -> Recipe:
    """Lay the flags over the recipe that they name, or over the defaults."""
    recipe = load_recipe(split.recipe) if split.recipe else Recipe()
    train, tests = _locate(recipe, files)
    if split.test:
        tests = [Split((file,)) for file in split.test]
    elif split.test_samples and _names(train) != _names(recipe.train):
        tests = []  # the recipe's test files do not go with other training files
    if split.test_samples:
        tests = [Split(each.files, split.test_samples) for each in tests or [train]]
    _check_present(split.recipe, recipe, [train, *tests])
    return dataclasses.replace(
        recipe,
        train=Split(train.files, split.samples or train.samples),
        test=tuple(tests),
        data=dataclasses.replace(recipe.data, **given(data)),
        model={**recipe.model, **model_options(model)},
        training=recipe.training.replace(given(training)),
    )


def open_experiment(
    recipe: Recipe, validation_files: tuple[str, ...] | None, *, quiet: bool
) -> Experiment:
    """Open and check every file, so that none is refused after the training."""
    training = open_split(recipe.train, recipe.data)
    recipe = dataclasses.replace(recipe, test=join_npy(recipe.test, training.description))
    notes = [training.summary()]
    tests = {}
    for name, split in name_splits(recipe.test).items():
        tests[name] = open_split(split, training.description, task=training.task)
        if tests[name].task.output_names != training.task.output_names:
            notes.append(tests[name].summary())
        if n_shared := training.count_shared(tests[name]):
            if split.samples and may_overlap(split, recipe.train, training.n_samples):
                raise ValueError(
                    f"{n_shared} of the test samples {split.samples} of {name} are training "
                    "samples too; keep them apart with --samples and --test-samples."
                )
            notes.append(f"Note: {n_shared} sample(s) of {name} are in the training data too.")
    validation = None
    if validation_files:
        validation = open_split(
            Split(validation_files), training.description, task=training.task, subset="validation"
        )
        for name, test in tests.items():
            if validation.count_shared(test):
                raise ValueError(
                    f"{validation.name} shares samples with the test set {name}, which must "
                    "have no say in the choice of the best epoch."
                )
    for note in () if quiet else notes:
        console.print(printable(note))
    return Experiment(recipe, training, validation, tests)


def open_split(split: Split, description: DataDescription, **options: Any) -> Dataset:
    """Call `open_dataset`, with a progress bar."""
    with progress_bar(f"Reading {Path(split.files[0]).name}") as update:
        return open_dataset(
            list(split.files), description, samples=split.samples, progress=update, **options
        )


def join_npy(splits: Sequence[Split], description: DataDescription) -> tuple[Split, ...]:
    """Make one data set of as many NPY files in a row as there are variables: each holds one."""
    n_variables = len(description.inputs + description.targets)

    def is_npy(split: Split) -> bool:
        return all(Path(f).suffix.lower() == ".npy" and Path(f).is_file() for f in split.files)

    joined: list[Split] = []
    for split in splits:
        if joined and len(joined[-1].files) < n_variables and is_npy(joined[-1]) and is_npy(split):
            split = Split(joined.pop().files + split.files, split.samples)
        joined.append(split)
    return tuple(joined)


def name_splits(splits: Sequence[Split]) -> dict[str, Split]:
    """Name each by its file; where names are alike, by its path, and then by its samples too."""
    splits = list(dict.fromkeys(splits))
    names = [Path(os.path.abspath(split.files[-1])).name for split in splits]
    paths = [" + ".join(split.files) for split in splits]
    ranges = [f"{path} [{split.samples or ':'}]" for path, split in zip(paths, splits, strict=True)]
    for longer in (paths, ranges):
        counts = Counter(names)
        names = [new if counts[old] > 1 else old for old, new in zip(names, longer, strict=True)]
    return dict(zip(names, splits, strict=True))


def may_overlap(test: Split, train: Split, n_training: int = 0) -> bool:
    """Tell ranges that can meet from those that are apart in a file of any length."""
    if _absolute(test)["files"] != _absolute(train)["files"]:
        return False
    slices = [parse_range(split.samples or ":") for split in (test, train)]
    pairs = ([range(length)[each] for each in slices] for length in (n_training + 1, sys.maxsize))
    return any(max(a.start, b.start) < min(a.stop, b.stop) for a, b in pairs)


def _locate(recipe: Recipe, files: Sequence[str]) -> tuple[Split, list[Split]]:
    """Look for a recipe's files in the folder given, or let the files given stand for them."""
    names = recipe.train.files
    if not names and not files:
        raise ValueError("Name a data file to train on, before the flags, or a --recipe.")
    first = Path(files[0] if files else ".")
    if not names:
        folder, training_files = Path(), tuple(files)
    elif len(files) <= 1 and first.is_dir():
        folder, training_files = first, tuple(str(first / name) for name in names)
    else:
        folder, training_files = first.parent, tuple(files)
    tests = [
        Split(
            training_files
            if test.files in (names, ())
            else tuple(str(folder / f) for f in test.files),
            test.samples,
        )
        for test in recipe.test
    ]
    return Split(training_files, recipe.train.samples), tests


def _check_present(name: str | None, recipe: Recipe, splits: Sequence[Split]) -> None:
    """Say that a missing file was asked for by the recipe, before any other is read."""
    wanted = {file for split in (recipe.train, *recipe.test) for file in _names(split)}
    for path in (Path(file).expanduser() for split in splits for file in split.files):
        if path.name in wanted and not (path.exists() or glob.glob(str(path))):
            raise FileNotFoundError(
                f"The recipe {name} needs {path}, which does not exist. Name the folder of its "
                "files, or give your own training file with --test or --test-samples."
            )


def _names(split: Split) -> list[str]:
    return [Path(file).name for file in split.files]


def _absolute(split: Split) -> dict[str, Any]:
    return {"files": [str(Path(file).resolve()) for file in split.files], "samples": split.samples}
