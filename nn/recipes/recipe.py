"""A recipe: the files, split, model and protocol of one experiment."""

import dataclasses
import tomllib
from collections.abc import Mapping
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainValidator

from hardy.arguments import check_choice
from nn.data.description import DataDescription
from nn.data.variables import parse_range
from nn.model.config import MAX_MODES, Channels, Layers, preset_options
from nn.model.network import OPTIONS
from nn.settings import Settings, Words, between, check_keys
from nn.training.config import TrainingConfig

PAPER_NAMES = (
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
_ON_MESHES = ("airfoil", "pipe", "plasticity")
NAMES = (*PAPER_NAMES, *(f"tuned-{name}" for name in PAPER_NAMES if name not in _ON_MESHES))
MAX_RECIPE_BYTES = 2**18

MODEL_KEYS = ["preset", *(name for name in OPTIONS if name not in ("in_channels", "out_channels"))]

_FnoModes = Annotated[int, between(1, 2 * MAX_MODES)]


@dataclasses.dataclass(frozen=True)
class Split(Settings):
    """Files that are read as one data set, and the range of its samples to use, like "0:1000"."""

    files: Words = ()
    samples: str | None = None

    def __post_init__(self) -> None:
        files = self.files if isinstance(self.files, list | tuple) else [self.files]
        if any(hasattr(each, "shape") or hasattr(each, "data_vars") for each in files):
            raise ValueError(
                "An experiment reads files. Save the data, or pass them to "
                "nn.SAFDNO.for_dataset, nn.train and nn.evaluate."
            )
        object.__setattr__(self, "files", [str(f) if isinstance(f, PathLike) else f for f in files])
        if self.samples is not None:
            parse_range(str(self.samples))
        super().__post_init__()
        if "" in self.files:
            raise ValueError("A file's name is empty.")


@dataclasses.dataclass(frozen=True)
class _FnoSize(Settings):
    n_modes: _FnoModes | tuple[_FnoModes, ...] | None = None
    hidden_channels: Channels | None = None
    n_layers: Layers | None = None


def _splits(tables: Any) -> tuple[Split, ...]:
    return tuple(map(Split.from_dict, tables if isinstance(tables, tuple) else [tables]))


def _model_table(table: Any) -> Mapping[str, Any]:
    if not isinstance(table, Mapping):
        raise ValueError(f"The settings must be a table, not {table!r}.")
    check_keys(table, MODEL_KEYS)
    preset_options(table.get("preset", "default"))
    return table


def _fno_table(table: Any) -> Mapping[str, Any]:
    _FnoSize.from_dict(table)
    return table


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """One experiment. Every part is optional.

    Attributes
    ----------
    summary : str
        One line that says what it is.
    train : Split
        The training data.
    test : tuple of Split
        The test sets.
    validation : Split
        The data that choose the best epoch; by default, some of the training samples.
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
    train: Annotated[Split, PlainValidator(Split.from_dict)] = Split()
    test: Annotated[tuple[Split, ...], PlainValidator(_splits)] = ()
    validation: Annotated[Split, PlainValidator(Split.from_dict)] = Split()
    data: Annotated[DataDescription, PlainValidator(DataDescription.from_dict)] = dataclasses.field(
        default_factory=DataDescription
    )
    model: Annotated[Mapping[str, Any], PlainValidator(_model_table)] = dataclasses.field(
        default_factory=dict
    )
    fno: Annotated[Mapping[str, Any], PlainValidator(_fno_table)] = dataclasses.field(
        default_factory=dict
    )
    training: Annotated[TrainingConfig, PlainValidator(TrainingConfig.from_dict)] = (
        dataclasses.field(default_factory=TrainingConfig)
    )

    @classmethod
    def from_dict(cls, table: Mapping[str, Any] | Self) -> Self:
        """Build a recipe; with ``based_on``, the tables that it lacks come from one of `NAMES`.

        A table that it has replaces the base's whole, and not key by key.
        """
        if not (isinstance(table, Mapping) and "based_on" in table):
            return super().from_dict(table)
        own = dict(table)
        base = own.pop("based_on")
        check_choice("based_on", base, NAMES)
        return cls.from_dict(tomllib.loads(recipe_text(base)) | own)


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

    A file may be ``based_on`` one of `NAMES`; see `Recipe.from_dict`.

    Examples
    --------
    >>> recipe = load_recipe("darcy")
    >>> recipe.model["n_modes"], recipe.train.samples, recipe.training.epochs
    ([32, 32], '0:1000', 500)
    """
    text = recipe_text(source)
    try:
        return Recipe.from_dict(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"In the recipe {source}: {error}") from error
