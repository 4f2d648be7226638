"""Groups of command-line flags. Each flag is None unless given, so that it can amend a recipe."""

import dataclasses
import tomllib
import typing
from typing import Annotated, Any

from cyclopts import Parameter

from nn.data import DataDescription
from nn.experiments.runs import PlotFormat
from nn.training import TrainingConfig

Samples = Annotated[str | None, Parameter(allow_leading_hyphen=True)]  # as in -200:

# These take one value or one for each axis, written with commas.
_PER_AXIS = {
    "stride": str,
    "grid": str,
    "grid_shape": str,
    "periodic": tuple[str, ...],  # so that the flag may also stand alone
}


def _group(name: str, **options: Any) -> Parameter:
    # A flag takes all the words after it: otherwise the shell's expansion of `--test test*.h5`
    # would put all but the first of those files into the training set.
    return Parameter(name="*", group=name, consume_multiple=True, **options)


def _flags_for(settings: Any, group: str, *more: Any) -> Any:
    """Make a flag of each field of a dataclass, with the help that its docstring gives."""
    hints = typing.get_type_hints(settings) | _PER_AXIS
    fields = []
    for field in dataclasses.fields(settings):
        shown = None if isinstance(field.default, bool | tuple | None) else str(field.default)
        parameter = Parameter(show_default=shown or False, negative_iterable=(), negative_none=())
        fields.append((field.name, Annotated[hints[field.name] | None, parameter], None))
    flags = dataclasses.make_dataclass(
        f"{group}Flags",
        [*fields, *more],
        namespace={"__doc__": settings.__doc__},
        frozen=True,
        kw_only=True,
    )
    flags.__module__ = __name__  # Python 3.11 says "types", which cyclopts takes for a built-in
    return _group(group)(flags)


DataFlags: Any = _flags_for(DataDescription, "Data")
_MINUTES = Annotated[float | None, Parameter(help="The same as --seconds, in minutes.")]
TrainingFlags: Any = _flags_for(TrainingConfig, "Training", ("minutes", _MINUTES, None))


@_group("Model", negative=())
@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """The size and the form of the model.

    Attributes
    ----------
    preset : str
        default, zero-poles, predicted-poles, paper, or one of the paper's ablations.
    n_modes : str
        Poles on each axis, such as 12 or 16,8. By default, chosen from the grid.
    hidden_channels : int
        Width of the hidden field.
    n_layers : int
        Number of operator layers.
    model_option : tuple of str
        Any other option of nn.SAFDNO as NAME=VALUE, such as layer=augmented or padding=0.
    """

    preset: str | None = None
    n_modes: Annotated[str | None, Parameter(name="--modes")] = None
    hidden_channels: int | None = None
    n_layers: Annotated[int | None, Parameter(name="--layers")] = None
    model_option: tuple[str, ...] | None = None


@_group("Files", negative=())
@dataclasses.dataclass(frozen=True, kw_only=True)
class SplitFlags:
    """Which samples are trained on, validated on and tested on.

    Attributes
    ----------
    recipe : str
        A recipe's name or TOML file; flags override it. FILES is then the folder of its data.
    test : tuple of str
        Test sets to score the trained model on, each a file, a folder or a quoted pattern.
    samples : str
        The samples to train on, such as 0:1000.
    test_samples : str
        The samples of each test file; with no test file, those of the training file.
    validation : tuple of str
        Files that choose the best epoch. By default, training samples are held out for that.
    """

    recipe: str | None = None
    test: tuple[str, ...] | None = None
    samples: Samples = None
    test_samples: Samples = None
    validation: tuple[str, ...] | None = None


@_group("Run")
@dataclasses.dataclass(frozen=True, kw_only=True)
class RunFlags:
    """Where a run works, and what it draws.

    Attributes
    ----------
    device : str
        auto, cpu, cuda or cuda:N.
    plots : bool
        Draw the loss curve, the errors, the predictions and the poles.
    plot_format : str
        Of the pictures.
    """

    device: str = "auto"
    plots: bool = True
    plot_format: PlotFormat = "png"


def given(*groups: Any) -> dict[str, Any]:
    """Return the flags that were given, as the library's keywords."""
    flags = {name: value for group in groups if group for name, value in vars(group).items()}
    settings = {name: value for name, value in flags.items() if value is not None}
    if "periodic" in settings:
        settings["periodic"] = ",".join(settings["periodic"]) or "true"
    if "minutes" in settings:
        if "seconds" in settings:
            raise ValueError("Give `seconds` or `minutes`, not both.")
        settings["seconds"] = 60 * settings.pop("minutes")
    for assignment in settings.pop("model_option", ()):
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ValueError(f"`model_option` takes NAME=VALUE, not {assignment!r}.")
        settings.setdefault("model", {})[name.strip().replace("-", "_")] = _parsed(value)
    return {k: _parsed(v) if k in (*_PER_AXIS, "n_modes") else v for k, v in settings.items()}


def _parsed(text: str) -> Any:
    """Read a number, a truth value or a word; with commas, a tuple of these."""
    values = []
    for word in text.strip("()[] ").lower().split(","):
        try:
            values.append(tomllib.loads(f"value = {word}")["value"])
        except tomllib.TOMLDecodeError:
            values.append(None if word == "none" else word.strip())
    return values[0] if len(values) == 1 else tuple(values)
