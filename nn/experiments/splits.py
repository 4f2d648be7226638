"""Opening, grouping and naming the sets of files of an experiment."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nn.data import DataDescription, Dataset, open_dataset
from nn.data.record import record_of
from nn.data.sources import holds_part_of
from nn.data.variables import Variable, parse_range
from nn.experiments.observer import Observer
from nn.recipes import Split


def open_split(split: Split, observer: Observer, *, like: Any, **options: Any) -> Dataset:
    """Call `open_dataset`, telling the observer."""
    with observer.stage(f"Reading {Path(split.files[0]).name}") as update:
        dataset = open_dataset(
            split.files, samples=split.samples, like=like, progress=update, **options
        )
    trained = like if isinstance(like, Dataset) else record_of(like)
    for name in dataset.domain.turned_from(trained.domain) if trained and trained.domain else ():
        observer.remark(
            f"{name!r} runs the other way in {dataset.name}, so it is turned for the model."
        )
    return dataset


def grouped(splits: Sequence[Split], description: DataDescription) -> tuple[Split, ...]:
    """Make one data set of files in a row that each hold only some of the variables."""
    names = [Variable.parse(text).name for text in description.inputs + description.targets]
    groups: list[Split] = []
    n_held = len(names)
    for split in splits:
        count = holds_part_of(Path(split.files[0]), names) if len(split.files) == 1 else 0
        if count and n_held + count <= len(names):
            groups[-1] = Split(groups[-1].files + split.files, split.samples)
            n_held += count
        else:
            groups.append(split)
            n_held = count or len(names)
    return tuple(groups)


def named(splits: Sequence[Split]) -> dict[str, Split]:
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
    if absolute(test).files != absolute(train).files:
        return False
    slices = [parse_range(split.samples or ":") for split in (test, train)]
    pairs = ([range(length)[each] for each in slices] for length in (n_training + 1, sys.maxsize))
    return any(max(a.start, b.start) < min(a.stop, b.stop) for a, b in pairs)


def absolute(split: Split) -> Split:
    """Name the files so that they are found from any folder."""
    return Split(
        tuple(str(Path(file).expanduser().resolve()) for file in split.files), split.samples
    )
