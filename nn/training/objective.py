"""The quantity that training minimizes, as one module that can be compiled and distributed."""

import functools

import torch
from torch.utils.checkpoint import checkpoint

from nn.data import Dataset
from nn.training.augmentation import Augmentation
from nn.training.config import TrainingConfig
from nn.training.evaluation import typical_size
from nn.training.losses import relative_h1, relative_l2
from nn.training.stepping import placement, predict_steps, with_step_axis


class Objective(torch.nn.Module):
    """Augment a batch, roll the model out, and average the relative error of its steps."""

    def __init__(self, model: torch.nn.Module, dataset: Dataset, config: TrainingConfig) -> None:
        super().__init__()
        self.model = model
        self.task = dataset.task
        self.config = config
        self.dtype = placement(model)[1]
        self.zero_scale = typical_size(dataset)
        self.periodic = _per_axis("periodic", model, dataset, default=False)
        conventions = _per_axis("grid", model, dataset, default=None)
        self.augmentation = Augmentation(config.augment, dataset, conventions, self.periodic)

    def forward(
        self, x: torch.Tensor, y: torch.Tensor, draws: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return the loss; `draws` are the random numbers that `Augmentation` needs."""
        x, y = x.to(self.dtype), with_step_axis(y.to(self.dtype), self.task)
        if draws is not None:
            x, y = self.augmentation(x, y, draws)
        call = (
            functools.partial(checkpoint, self.model, use_reentrant=False)
            if self.config.checkpoint_activations
            else self.model
        )
        true_frames = y if self.config.teacher_forcing else None
        steps = predict_steps(call, x, self.task, self.task.n_steps, true_frames=true_frames)
        errors = [self._error(prediction, y[:, step]) for step, prediction in enumerate(steps)]
        return torch.stack(errors).mean()

    def _error(self, prediction: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        if self.config.loss == "h1":
            return relative_h1(
                prediction, target, periodic=self.periodic, zero_scale=self.zero_scale
            )
        return relative_l2(prediction, target, zero_scale=self.zero_scale)


def _per_axis(name: str, model: torch.nn.Module, dataset: Dataset, *, default: object) -> tuple:
    """Look a property of the grid up in the data, or else in the model's configuration."""
    value = getattr(dataset.description, name)
    if value is None:
        value = getattr(getattr(model, "config", None), name, default)
    return tuple(value) if isinstance(value, tuple | list) else (value,) * dataset.task.n_dims
