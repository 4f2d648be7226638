"""A recipe: the files, split, model and protocol of one experiment."""

import dataclasses
import tomllib
from collections.abc import Collection, Mapping
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

from nn.config import MAX_CHANNELS, MAX_LAYERS, MAX_MODES, PRESETS, ModelConfig
from nn.data.description import DataDescription
from nn.data.variables import parse_range
from nn.training.config import TrainingConfig

NAMES = (
    "darcy",
    "navier-stokes",
    "airfoil",
    "pipe",
    "plasticity",
    "burgers",
    "cfd-1d",
    "cfd-2d",
    "reaction-diffusion",
    "super-resolution",
)
MAX_RECIPE_BYTES = 2**18

_FROM_DATA = ("in_channels", "out_channels")
_MODEL_KEYS = [
    "preset",
    *(f.name for f in dataclasses.fields(ModelConfig) if f.name not in _FROM_DATA),
]
_FNO_LIMITS = {"n_modes": 2 * MAX_MODES, "hidden_channels": MAX_CHANNELS, "n_layers": MAX_LAYERS}


@dataclasses.dataclass(frozen=True)
class Split:
    """Files that are read as one data set, and the range of its samples to use, like "0:1000"."""

    files: tuple[str, ...] = ()
    samples: str | None = None

    def __post_init__(self) -> None:
        files = [self.files] if isinstance(self.files, str) else self.files
        if not isinstance(files, list | tuple) or not all(isinstance(f, str) and f for f in files):
            raise ValueError(f"files is {self.files!r}, but must be a list of file names.")
        object.__setattr__(self, "files", tuple(files))
        if self.samples is not None:
            parse_range(str(self.samples))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """One experiment. Every part is optional.

    Attributes
    ----------
    summary : str
        One line that says what it is.
    train : Split
        The training data.
    test : tuple of Split
        The test sets.
    data : DataDescription
        How to read all of these.
    model : mapping
        A ``preset``, and options of `nn.SAFDNO` that override it.
    fno : mapping
        The size of neuraloperator's FNO in a comparison.
    training : TrainingConfig
        The protocol.
    """

    summary: str = ""
    train: Split = Split()
    test: tuple[Split, ...] = ()
    data: DataDescription = dataclasses.field(default_factory=DataDescription)
    model: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    fno: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    training: TrainingConfig = dataclasses.field(default_factory=TrainingConfig)

    def __post_init__(self) -> None:
        if not isinstance(self.summary, str):
            raise ValueError(f"summary is {self.summary!r}, but must be text.")
        preset = _table("[model]", self.model, _MODEL_KEYS).get("preset", "default")
        if preset not in list(PRESETS):
            raise ValueError(f"Unknown preset {preset!r}; choose from {', '.join(PRESETS)}.")
        for key, value in _table("[fno]", self.fno, _FNO_LIMITS).items():
            sizes = value if key == "n_modes" and isinstance(value, list | tuple) else [value]
            most = _FNO_LIMITS[key]
            if not sizes or not all(type(size) is int and 0 < size <= most for size in sizes):
                raise ValueError(f"{key} in [fno] is {value!r}, but must be from 1 to {most}.")


def recipe_text(source: str | PathLike[str]) -> str:
    """Return the TOML of one of the recipes in `NAMES`, or of the file at a path."""
    if source in NAMES:
        return (resources.files("nn.recipes") / f"{source}.toml").read_text(encoding="utf-8")
    path = Path(source)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is neither a file nor a recipe: {', '.join(NAMES)}.")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise ValueError(f"{path} is not a recipe: it is over {MAX_RECIPE_BYTES:,} bytes long.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not a recipe, or was not saved as UTF-8 text.") from None


def load_recipe(source: str | PathLike[str]) -> Recipe:
    """Read one of the recipes in `NAMES`, or the TOML file at a path.

    Examples
    --------
    >>> recipe = load_recipe("darcy")
    >>> recipe.model["n_modes"], recipe.train.samples, recipe.training.epochs
    ([32, 32], '0:1000', 500)
    """
    text = recipe_text(source)
    try:
        content = _table("the top level", tomllib.loads(text), _field_names(Recipe))
        tests = content.get("test", [])
        parsed = {
            "train": _split("[train]", content.get("train", {})),
            "test": tuple(
                _split("[[test]]", t) for t in (tests if type(tests) is list else [tests])
            ),
            "data": DataDescription.from_dict(content.get("data", {})),
            "training": TrainingConfig(
                **_table("[training]", content.get("training", {}), _field_names(TrainingConfig))
            ),
        }
        return Recipe(**{**content, **parsed})
    except (ValueError, RecursionError) as error:
        raise ValueError(f"In the recipe {source}: {error}") from error


def _split(name: str, table: object) -> Split:
    return Split(**_table(name, table, _field_names(Split)))


def _table(name: str, table: object, keys: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(table, Mapping):
        raise ValueError(f"{name} must be a table, not {table!r}.")
    for key in table:
        if key not in keys:
            raise ValueError(f"Unknown key {key!r} in {name}; choose from {', '.join(keys)}.")
    return table


def _field_names(cls: type) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]
