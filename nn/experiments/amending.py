"""Laying a caller's files and settings over a recipe."""

import dataclasses
import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from nn.data import DataDescription
from nn.recipes import Recipe, Split, load_recipe
from nn.recipes.recipe import MODEL_KEYS
from nn.settings import check_keys
from nn.training import TrainingConfig

RecipeSource: TypeAlias = Recipe | Mapping[str, Any] | str | os.PathLike[str] | None
Files: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_DATA_KEYS = [field.name for field in dataclasses.fields(DataDescription)]
_TRAINING_KEYS = [field.name for field in dataclasses.fields(TrainingConfig)]


def amended(
    source: RecipeSource,
    files: Files = (),
    *,
    test: Files = (),
    validation: Files = (),
    samples: str | None = None,
    test_samples: str | None = None,
    model: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Recipe:
    """Give the recipe with its files found, and with the `settings` of its tables changed."""
    is_table = source is None or isinstance(source, Recipe | Mapping)
    recipe = Recipe.from_dict(source or {}) if is_table else load_recipe(source)  # type: ignore[arg-type]
    check_keys(settings, list(dict.fromkeys(_DATA_KEYS + _TRAINING_KEYS + MODEL_KEYS)))
    data, training = (
        {k: settings.pop(k) for k in keys if k in settings} for keys in (_DATA_KEYS, _TRAINING_KEYS)
    )
    options = {**settings, **(model or {})}
    folder, train = _locate(recipe.train, Split(files).files)  # type: ignore[arg-type]

    def located(split: Split) -> Split:
        if split.files in (recipe.train.files, ()):
            return Split(train.files, split.samples)
        return Split(tuple(str(folder / name) for name in split.files), split.samples)

    tests = [Split((file,)) for file in Split(test).files]  # type: ignore[arg-type]
    # The recipe's test files do not go with a range of other training files.
    if not tests and not (test_samples and _names(train) != _names(recipe.train)):
        tests = list(map(located, recipe.test))
    if test_samples:
        tests = [Split(each.files, test_samples) for each in tests or [train]]
    held_out = Split(validation)  # type: ignore[arg-type]
    if not held_out.files and recipe.validation != Split():
        held_out = located(recipe.validation)
    _check_present(recipe, [train, *tests])
    return dataclasses.replace(
        recipe,
        train=Split(train.files, samples or train.samples),
        test=tuple(tests),
        validation=held_out,
        data=recipe.data.replace(data),
        model={**recipe.model, **options},
        fno={key: size for key, size in recipe.fno.items() if key not in options},
        training=recipe.training.replace(training).with_budget(),
    )


def _locate(train: Split, files: tuple[str, ...]) -> tuple[Path, Split]:
    """Look for a recipe's files in the folder given, or let the files given stand for them."""
    if not train.files and not files:
        raise ValueError("Name a data file to train on, or a `recipe` that does.")
    first = Path(files[0] if files else ".")
    if not train.files:
        return Path(), Split(files, train.samples)
    if len(files) <= 1 and first.is_dir():
        return first, Split(tuple(str(first / name) for name in train.files), train.samples)
    return first.parent, Split(files, train.samples)


def _check_present(recipe: Recipe, splits: Sequence[Split]) -> None:
    """Say that a missing file was asked for by the recipe, before any other is read."""
    wanted = {file for split in (recipe.train, *recipe.test) for file in _names(split)}
    for path in (Path(file).expanduser() for split in splits for file in split.files):
        if path.name in wanted and not (path.exists() or glob.glob(str(path))):
            raise FileNotFoundError(
                f"The recipe needs {path}, which does not exist. Name the folder of its files, or "
                "give your own training file with `test` or `test_samples`."
            )


def _names(split: Split) -> list[str]:
    return [Path(file).name for file in split.files]
