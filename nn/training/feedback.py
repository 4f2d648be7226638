"""Calling a model step after step, each time on what it has just predicted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from nn.data import Task


class Call(NamedTuple):
    """What a model was given in one step, and what it predicted."""

    x: torch.Tensor
    prediction: torch.Tensor


def predict_steps(
    model: Callable[[torch.Tensor], torch.Tensor],
    x: torch.Tensor,
    task: Task,
    n_steps: int,
    *,
    forcing: torch.Tensor | None = None,
    true_frames: torch.Tensor | None = None,
) -> Iterator[Call]:
    """Yield each call; with `true_frames`, those are fed back in place of the predictions."""
    for step in range(n_steps):
        prediction = model(x)
        is_fed_back = task.kind == "trajectory"
        grid = x.shape[2:] if is_fed_back else prediction.shape[2:]
        expected = (x.shape[0], task.out_channels, *grid)
        if task.out_channels and prediction.shape != expected:
            raise ValueError(
                f"The model turns an input of shape {tuple(x.shape)} into "
                f"{tuple(prediction.shape)}, but the targets have shape {expected}."
            )
        # Autocast may have lowered the precision.
        prediction = prediction.to(torch.promote_types(prediction.dtype, x.dtype))
        yield Call(x, prediction)
        if step + 1 < n_steps:
            frame = prediction if true_frames is None else true_frames[:, step]
            x = task.advance(x, frame, step, forcing)


def rollout(
    model: torch.nn.Module,
    x: torch.Tensor,
    task: Task,
    *,
    n_steps: int | None = None,
    forcing: torch.Tensor | None = None,
) -> torch.Tensor:
    """Predict all the steps of a task, feeding the model's predictions back to it.

    Parameters
    ----------
    model : torch.nn.Module
        Maps ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``.
    x : tensor
        A batch of inputs, as a data set gives it.
    task : Task
        The data set's ``task``, which says how one call leads to the next.
    n_steps : int, optional
        Frames of a trajectory to predict; it may be more than the model was trained for.
    forcing : tensor, optional
        The forcing channels of each step, as ``Dataset.load`` gives them.

    Returns
    -------
    tensor
        Shaped like the data set's targets: ``(batch, n_steps, out_channels, *grid)``, with no
        axis of steps if the task maps one field to another.
    """
    calls = predict_steps(model, x, task, steps_to_take(task, n_steps), forcing=forcing)
    predictions = [call.prediction for call in calls]
    return predictions[0] if task.kind == "field" else torch.stack(predictions, dim=1)


def steps_to_take(task: Task, n_steps: int | None) -> int:
    """Give the task's own number of steps, or check another."""
    if n_steps is not None and (task.kind != "trajectory" or n_steps < 1):
        raise ValueError(
            f"Got {n_steps} steps for a {task.kind} task; only a trajectory takes a number "
            "of steps, which must be positive."
        )
    return n_steps or task.n_steps


def with_step_axis(values: torch.Tensor, task: Task) -> torch.Tensor:
    """View targets or predictions of any task as ``(batch, n_steps, channels, *grid)``."""
    return values.unsqueeze(1) if task.kind == "field" else values


def placement(model: torch.nn.Module) -> tuple[torch.device, torch.dtype]:
    """Return the device and the real type of a model's parameters."""
    parameter = next(model.parameters(), torch.zeros(()))
    return parameter.device, parameter.real.dtype


@contextmanager
def evaluation_mode(model: torch.nn.Module) -> Iterator[None]:
    """Put `model` in evaluation mode, and each part back in its mode after."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        model.train(modes[model])
        for module, mode in modes.items():
            module.training = mode
