"""The settings of a training run, and their defaults."""

import dataclasses
import math
import typing
from collections.abc import Mapping
from typing import Any, Literal

from hardy.arguments import plain_option

# Above any real use; they keep a slip of the keyboard from filling the memory.
MAX_EPOCHS = 1_000_000
MAX_BATCH_SIZE = 1_000_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """How a model is trained.

    Attributes
    ----------
    epochs : int
        Passes over the training set.
    batch_size : int
        Samples in an optimizer step, over all processes together.
    optimizer : {"muon", "adamw"}
        Muon updates the weight matrices and leaves the other parameters to AdamW.
    learning_rate : float
        The peak of the schedule.
    weight_decay : float
        Decoupled weight decay.
    schedule : {"one-cycle", "cosine"}
        One-cycle warms up and then falls; cosine only falls.
    warmup_fraction : float
        Share of the steps over which one-cycle warms up.
    clip_norm : float
        Limit on the norm of the gradient; 0 for none.
    loss : {"l2", "h1"}
        Relative error of the values, or of the values and their derivatives.
    validation_fraction : float
        Share of the samples held out to choose the best epoch; with 0, the last is kept.
    augment : tuple of str
        Symmetries of the problem to apply at random, such as flip, flip-x, swap-xy or shift.
    teacher_forcing : bool
        Feed true frames back while training a rollout, instead of predicted ones.
    seed : int
        Seed of the split, the order of the samples and the augmentation.
    precision : {"auto", "float32", "bfloat16"}
        Precision of the matrix products; auto gives SAFDNO bfloat16 if the hardware has it.
    compile : bool, optional
        Whether to compile the training step; by default SAFDNO's is, when that saves time.
    accumulation : int, optional
        Parts into which each process cuts its share of a batch; by default, as memory requires.
    checkpoint_activations : bool
        Compute each call of the model again in the backward pass, to save memory.
    tensorboard : bool
        Also write the history for TensorBoard.
    """

    epochs: int = 50
    batch_size: int = 8
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: float = 6e-3
    weight_decay: float = 1e-2
    schedule: Literal["one-cycle", "cosine"] = "one-cycle"
    warmup_fraction: float = 0.05
    clip_norm: float = 1.0
    loss: Literal["l2", "h1"] = "l2"
    validation_fraction: float = 0.05
    augment: tuple[str, ...] = ()
    teacher_forcing: bool = False
    seed: int = 0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: bool | None = None
    accumulation: int | None = None
    checkpoint_activations: bool = False
    tensorboard: bool = False

    def __post_init__(self) -> None:
        for name, hint in typing.get_type_hints(type(self)).items():
            object.__setattr__(self, name, _converted(name, getattr(self, name), hint))
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise ValueError(f"{name} is {value}, but must be from {least} to {most:,}.")
        if self.learning_rate == 0:
            raise ValueError("learning_rate is 0, so nothing would be learned.")

    def replace(self, changes: Mapping[str, Any]) -> "TrainingConfig":
        """Return a copy with `changes`, refusing names that are not settings."""
        names = [field.name for field in dataclasses.fields(self)]
        for name in changes:
            if name not in names:
                raise ValueError(f"Unknown training setting {name!r}; known: {', '.join(names)}.")
        return dataclasses.replace(self, **changes)


# These change the time and the memory that a run takes, but not what it learns.
EXECUTION_SETTINGS = ("compile", "accumulation", "checkpoint_activations", "tensorboard")

_RANGES = {
    "epochs": (1, MAX_EPOCHS),
    "batch_size": (1, MAX_BATCH_SIZE),
    "accumulation": (1, MAX_BATCH_SIZE),
    "learning_rate": (0, 10**6),
    "weight_decay": (0, 10**6),
    "warmup_fraction": (0, 1),
    "clip_norm": (0, math.inf),
    "validation_fraction": (0, 0.9),
    "seed": (0, 2**63 - 1),
}


def _converted(name: str, value: Any, hint: Any) -> Any:
    """Return `value` as the plain type `hint`, since settings also come from files and NumPy."""
    value = plain_option(value)
    if typing.get_origin(hint) is Literal:
        if value in typing.get_args(hint):
            return value
        expected = " or ".join(map(repr, typing.get_args(hint)))
    elif typing.get_origin(hint) is tuple:
        items = [value] if isinstance(value, str) else value
        if isinstance(items, tuple) and all(isinstance(item, str) for item in items):
            return items
        expected = "a list of strings"
    else:
        if hint is float and type(value) is int and abs(value) < 2**63:
            value = float(value)
        if type(value) in (typing.get_args(hint) or (hint,)):
            return value
        kind, *_ = typing.get_args(hint) or (hint,)
        expected = {int: "a whole number", float: "a number", bool: "true or false"}[kind]
    raise ValueError(f"{name} is {value!r}, but must be {expected}.")
