"""Groups of command-line flags. Each flag is None unless given, so that it can amend a recipe."""

import dataclasses
import tomllib
import typing
from typing import Annotated, Any

from cyclopts import Parameter

from nn.data import DataDescription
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


def _flags_for(settings: Any, group: str) -> Any:
    """Make a flag of each field of a dataclass, with the help that its docstring gives."""
    hints = typing.get_type_hints(settings) | _PER_AXIS
    fields = []
    for field in dataclasses.fields(settings):
        shown = None if isinstance(field.default, bool | tuple | None) else str(field.default)
        parameter = Parameter(show_default=shown or False, negative_iterable=(), negative_none=())
        fields.append((field.name, Annotated[hints[field.name] | None, parameter], None))
    flags = dataclasses.make_dataclass(
        f"{group}Flags", fields, namespace={"__doc__": settings.__doc__}, frozen=True, kw_only=True
    )
    flags.__module__ = __name__  # Python 3.11 says "types", which cyclopts takes for a built-in
    return _group(group)(flags)


DataFlags: Any = _flags_for(DataDescription, "Data")
TrainingFlags: Any = _flags_for(TrainingConfig, "Training")


@_group("Model", negative=())
@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """The size and the form of the model.

    Attributes
    ----------
    preset : str
        default, zero-poles, predicted-poles, paper, or one of the paper's ablations.
    modes : str
        Poles on each axis, such as 12 or 16,8. By default, chosen from the grid.
    hidden_channels : int
        Width of the hidden field.
    layers : int
        Number of operator layers.
    model_option : tuple of str
        Any other option of nn.SAFDNO as NAME=VALUE, such as layer=augmented or padding=0.
    """

    preset: str | None = None
    modes: str | None = None
    hidden_channels: int | None = None
    layers: int | None = None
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


def given(flags: Any) -> dict[str, Any]:
    """Return the data or training flags that were given, as settings of the same names."""
    values = {} if flags is None else vars(flags)
    settings = {name: value for name, value in values.items() if value is not None}
    if "periodic" in settings:
        settings["periodic"] = ",".join(settings["periodic"]) or "true"
    return {name: _parsed(v) if name in _PER_AXIS else v for name, v in settings.items()}


def model_options(flags: ModelFlags) -> dict[str, Any]:
    """Return the model flags that were given, as options of `nn.SAFDNO`."""
    modes = None if flags.modes is None else _parsed(flags.modes)
    options: dict[str, Any] = {"preset": flags.preset, "n_modes": modes, "n_layers": flags.layers}
    options["hidden_channels"] = flags.hidden_channels
    for assignment in flags.model_option or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ValueError(f"--model-option takes NAME=VALUE, not {assignment!r}.")
        options[name.strip().replace("-", "_")] = _parsed(value)
    return {name: value for name, value in options.items() if value is not None}


def _parsed(text: str) -> Any:
    """Read a number, a truth value or a word; with commas, a tuple of these."""
    values = []
    for word in text.strip("()[] ").lower().split(","):
        try:
            values.append(tomllib.loads(f"value = {word}")["value"])
        except tomllib.TOMLDecodeError:
            values.append(word.strip())
    return values[0] if len(values) == 1 else tuple(values)
