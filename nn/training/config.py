"""The settings of a training run, and their defaults."""

import dataclasses
import math
from typing import Annotated, Literal

from pydantic import Field

from nn.acceleration import Precision
from nn.settings import Settings, Words, between

DEFAULT_EPOCHS = 50

# Above any real use; they keep a slip of the keyboard from filling the memory.
_Count = Annotated[int, between(1, 1_000_000)]

LossName = Literal["scaled-l2", "scaled-h1", "l2", "h1"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig(Settings):
    """How a model is trained. Of `epochs`, `steps` and `seconds`, the first to run out ends it.

    Attributes
    ----------
    epochs : int, optional
        Passes over the training set; 50 if no other budget is given.
    steps : int, optional
        Optimizer steps.
    seconds : float, optional
        Time for the training and its validation.
    patience : int, optional
        Stop after this many epochs with no better validation error.
    batch_size : int
        Samples, or steps of trajectories, in an optimizer step, over all processes together.
    optimizer : {"muon", "adamw"}
        Muon updates the weight matrices and leaves the other parameters to AdamW.
    learning_rate : float
        The peak of the schedule.
    weight_decay : float
        Decoupled weight decay.
    schedule : {"one-cycle", "cosine", "constant"}
        One-cycle warms up and then falls; cosine only falls.
    warmup_fraction : float
        Share of the budget over which one-cycle warms up.
    clip_norm : float
        Limit on the norm of the gradient; 0 for none.
    loss : {"scaled-l2", "scaled-h1", "l2", "h1"}
        Each variable's error against its own variation, or else the paper's one ratio over all
        of them. h1 counts the derivatives too.
    validation_fraction : float
        Share of the samples held out to choose the best epoch; with 0, the last is kept.
    augment : tuple of str
        Symmetries of the problem to apply at random, such as flip, flip-x, swap-xy or shift.
    teacher_forcing : bool, optional
        Train on a trajectory's whole windows: if on, true frames are fed back, and if off,
        predicted ones. By default each step is learned on its own, which is faster.
    seed : int
        Seed of the split, the order of the samples and the augmentation.
    precision : {"auto", "float32", "bfloat16"}
        Precision of the matrix products; auto gives SAFDNO bfloat16 if the hardware has it.
    compile : bool, optional
        Whether to compile the training step; by default SAFDNO's is, when that saves time.
    cuda_graphs : bool
        Replay SAFDNO's step as a CUDA graph. This has never been run on a GPU.
    accumulation : int, optional
        Parts into which each process cuts its share of a batch; by default, as memory requires.
    checkpoint_activations : bool
        Save memory on whole windows, by computing each call again in the backward pass.
    tensorboard : bool
        Also write the history for TensorBoard.
    """

    epochs: _Count | None = None
    steps: Annotated[int, between(1, 10**12)] | None = None
    seconds: Annotated[float, Field(gt=0, le=10**9)] | None = None
    patience: _Count | None = None
    batch_size: _Count = 8
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: Annotated[float, Field(gt=0, le=10**6)] = 6e-3
    weight_decay: Annotated[float, between(0, 10**6)] = 1e-2
    schedule: Literal["one-cycle", "cosine", "constant"] = "one-cycle"
    warmup_fraction: Annotated[float, between(0, 1)] = 0.05
    clip_norm: Annotated[float, between(0, math.inf)] = 1.0
    loss: LossName = "scaled-l2"
    validation_fraction: Annotated[float, between(0, 0.9)] = 0.05
    augment: Words = ()
    teacher_forcing: bool | None = None
    seed: Annotated[int, between(0, 2**63 - 1)] = 0
    precision: Precision = "auto"
    compile: bool | None = None
    cuda_graphs: bool = False
    accumulation: _Count | None = None
    checkpoint_activations: bool = False
    tensorboard: bool = False

    def with_budget(self) -> "TrainingConfig":
        """Give the default number of epochs to settings that have no budget."""
        has_budget = self.epochs or self.steps or self.seconds
        return self if has_budget else self.replace({"epochs": DEFAULT_EPOCHS})

    def with_format_1_defaults(self) -> "TrainingConfig":
        """Put back the defaults with which a run of format 1 began."""
        loss = "l2" if self.loss == "scaled-l2" else self.loss
        return self.replace({"loss": loss, "teacher_forcing": bool(self.teacher_forcing)})


# These change the time and the memory that a run takes, but not what it learns.
EXECUTION_SETTINGS = (
    "compile",
    "cuda_graphs",
    "accumulation",
    "checkpoint_activations",
    "tensorboard",
)
