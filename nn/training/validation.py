"""Holding samples out, and the error on them that chooses the best epoch."""

import math
import warnings

import numpy as np
import torch

from nn.data import Dataset
from nn.data.statistics import FEWEST_SAMPLES
from nn.training.applied import Applied
from nn.training.config import TrainingConfig
from nn.training.feedback import evaluation_mode, with_step_axis
from nn.training.losses import relative_l2, without_missing
from nn.training.objective import Criterion, typical_size
from nn.training.prediction import batches_for, predicted

_FEWEST_WINDOWS = 5  # in a lone trajectory, for its end to be spared


def split_for_training(data: Dataset, config: TrainingConfig) -> tuple[Dataset, Dataset | None]:
    """Hold whole samples out for validation, as `train` does; of a lone trajectory, its end."""
    fraction = config.validation_fraction
    if fraction and data.n_samples > 1:
        count = min(max(round(fraction * data.n_samples), 1), data.n_samples - 1)
        return data.split(count, seed=config.seed)
    task, n_frames = data.task, int(data.n_frames[0])
    window = task.frames_in + task.n_steps
    is_long = task.kind == "trajectory" and n_frames >= _FEWEST_WINDOWS * window
    if not (fraction and is_long):
        return data, None
    n_held = min(max(round(fraction * n_frames), window), n_frames - window)
    start, end = (
        data.stretches([0], 0, n_frames - n_held),
        data.stretches([0], n_frames - n_held, n_held),
    )
    return (start, end) if len(start) and len(end) else (data, None)


def without_far_outliers(data: Dataset) -> Dataset:
    """Name the samples that are far outside the rest, and leave out the farthest.

    Of one or two trajectories, the windows are compared instead.
    """
    if data.task.kind == "trajectory" and data.n_samples < FEWEST_SAMPLES:
        windows = data.select_items(range(len(data)))
        data = windows if windows.outliers else data
    for outlier in data.outliers.values():
        warnings.warn(str(outlier), stacklevel=3)
    left_out = [sample for sample, outlier in data.outliers.items() if outlier.is_left_out]
    return data.select(np.setdiff1d(range(data.n_samples), left_out)) if left_out else data


def validation_error(model: torch.nn.Module, dataset: Dataset, criterion: Criterion) -> float:
    """Give the mean error of a free rollout, by the training loss less any derivatives.

    With the paper's losses it is the paper's metric: one ratio over all the steps.
    """
    applied, errors = Applied(model, dataset), []
    for batch in batches_for(model, dataset):
        assert batch.y is not None
        frames, y = predicted(applied, batch), with_step_axis(batch.y, dataset.task)
        if criterion.loss in ("l2", "h1"):
            errors.append(
                relative_l2(*without_missing(frames, y), zero_scale=typical_size(dataset))
            )
            continue
        x = batch.x
        for step in range(dataset.task.n_steps):
            with evaluation_mode(criterion), torch.no_grad():
                errors.append(criterion(frames[:, step], y[:, step], x).mean().expand(len(x)))
            if step + 1 < dataset.task.n_steps:
                x = dataset.task.advance(x, frames[:, step], step, batch.forcing)
    error = float(torch.cat(errors).double().mean())
    # A free rollout can blow up while teacher-forced training is sound; that epoch just loses.
    return math.inf if math.isnan(error) else error
