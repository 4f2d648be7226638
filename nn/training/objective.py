"""The quantity that training minimizes, as one module that can be compiled and distributed."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import torch
from torch.utils.checkpoint import checkpoint

from nn.acceleration import full_precision
from nn.data import Dataset
from nn.model.normalization import scale_of
from nn.training.applied import Applied, grid_option, normalization_of
from nn.training.augmentation import Augmentation
from nn.training.config import LossName, TrainingConfig
from nn.training.feedback import placement, predict_steps, with_step_axis
from nn.training.losses import (
    pace_weights,
    relative_h1,
    relative_l2,
    variation_error,
    without_missing,
)

Loss: TypeAlias = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
"""``loss(prediction, target, x)`` of one call, in physical units; missing points are zero."""


def typical_size(dataset: Dataset) -> float:
    """Return the root mean square of the targets, by which an all-zero one is scored."""
    statistics = dataset.statistics()
    size = float((statistics.output_mean**2 + statistics.output_std**2).mean().sqrt())
    return size if size > 0 else 1.0


class Criterion(torch.nn.Module):
    """The error of each sample in one call, by a named loss or by the user's own."""

    mean: torch.Tensor
    spread: torch.Tensor
    weights: torch.Tensor

    def __init__(self, loss: LossName | Loss, model: torch.nn.Module, dataset: Dataset) -> None:
        super().__init__()
        self.loss, self.has_mask = loss, dataset.has_mask
        self.dtype = torch.promote_types(dataset.item_type, placement(model)[1])
        self.zero_scale = typical_size(dataset)
        self.periodic = [bool(each) for each in grid_option("periodic", model, dataset)]
        if loss in ("h1", "scaled-h1") and dataset.domain.has_points:
            raise ValueError(f"`loss={loss!r}` takes differences, which needs targets on a grid.")
        _, _, mean, std = dataset.statistics()
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("spread", scale_of(mean, std), persistent=False)
        weights = pace_weights(normalization_of(model), self.spread)
        self.register_buffer("weights", weights, persistent=False)

    def forward(
        self, prediction: torch.Tensor, target: torch.Tensor, x: torch.Tensor
    ) -> torch.Tensor:
        """Give a number for each sample, or their mean."""
        if prediction.shape != target.shape:
            raise ValueError(
                f"The model turns an input of shape {tuple(x.shape)} into "
                f"{tuple(prediction.shape)}, but the targets have shape {tuple(target.shape)}."
            )
        # Validation data may have a mask where the training data have none.
        is_present = ~target.isnan() if self.has_mask or not self.training else None
        periodic = self.periodic if self.loss in ("h1", "scaled-h1") and self.training else None
        if self.loss in ("scaled-l2", "scaled-h1"):
            each = variation_error(prediction, target, self.mean, self.spread, is_present, periodic)
            return (each * self.weights.to(each.dtype)).mean(dim=1)
        if is_present is not None:
            prediction, target = without_missing(prediction, target)
        if callable(self.loss):
            dtype = self.dtype
            with full_precision(x):
                return self.loss(prediction.to(dtype), target.to(dtype), x.nan_to_num().to(dtype))
        if periodic is None:
            return relative_l2(prediction, target, zero_scale=self.zero_scale)
        options = {"periodic": periodic, "zero_scale": self.zero_scale, "is_present": is_present}
        return relative_h1(prediction, target, **options)  # type: ignore[arg-type]


def _known_conventions(
    model: torch.nn.Module, dataset: Dataset, periodic: Sequence[bool]
) -> list[str | None]:
    """Doubt a model's default grid between walls, where a wrong mirror would move the wall."""
    is_assumed = dataset.description.grid is None
    return [
        None if is_assumed and convention == "left" and not wraps else convention
        for convention, wraps in zip(grid_option("grid", model, dataset), periodic, strict=True)
    ]


class Objective(torch.nn.Module):
    """Augment a batch, roll the model out, and average the error of its steps."""

    def __init__(
        self,
        model: torch.nn.Module,
        dataset: Dataset,
        config: TrainingConfig,
        loss: Loss | None = None,
    ) -> None:
        super().__init__()
        self.applied, self.task, self.config = Applied(model, dataset), dataset.task, config
        self.criterion = Criterion(loss or config.loss, model, dataset)
        conventions = _known_conventions(model, dataset, self.criterion.periodic)
        self.augmentation = Augmentation(
            config.augment, dataset, conventions, self.criterion.periodic
        )

    def forward(
        self,
        x: torch.Tensor,
        y: torch.Tensor,
        forcing: torch.Tensor | None = None,
        points: torch.Tensor | None = None,
        draws: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Return the loss of a `Batch`; `draws` are the random numbers of `Augmentation`."""
        dtype = torch.promote_types(x.dtype, self.applied.dtype)
        x, y = x.to(dtype), with_step_axis(y, self.task)
        if draws is not None:
            x, y, forcing = self.augmentation(x, y, draws, forcing)
        call: Callable[..., torch.Tensor] = self.applied
        if self.config.checkpoint_activations:
            call = functools.partial(checkpoint, call, use_reentrant=False)
        true_frames = y if self.config.teacher_forcing else None
        calls = predict_steps(
            lambda given: call(given, points),
            x,
            self.task,
            self.task.n_steps,
            forcing=forcing,
            true_frames=true_frames,
        )
        errors = [
            self.criterion(each.prediction, y[:, step], each.x).mean()
            for step, each in enumerate(calls)
        ]
        return torch.stack(errors).mean()
