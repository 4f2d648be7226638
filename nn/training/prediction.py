"""A model's predictions for the items of a data set, batch by batch."""

import math
import warnings
from collections.abc import Iterator, Sequence

import torch

from hardy.arguments import Progress, whole_number
from nn.data import Batch, Dataset
from nn.data.task import variable_of
from nn.training.applied import Applied, normalization_of
from nn.training.feedback import evaluation_mode, placement, steps_to_take
from nn.training.memory import explaining

# Grid points in a batch: a CPU is fastest while the hidden fields fit its cache.
_BATCH_POINTS = {"cpu": 2**15, "cuda": 2**19}
_MAX_BATCH_SIZE = 256
_FAR = 20  # standard deviations of the training data, as a root mean square over a field


def predict_batches(
    model: torch.nn.Module,
    dataset: Dataset,
    *,
    items: Sequence[int] | None = None,
    n_steps: int | None = None,
    batch_size: int | None = None,
    progress: Progress | None = None,
) -> Iterator[tuple[torch.Tensor, torch.Tensor | None]]:
    """Yield each batch's `rollout` and its targets, if any, for `items` or the whole data set.

    A prediction is NaN at the points that are missing.

    Raises
    ------
    FloatingPointError
        If the data have no targets and a prediction is not finite elsewhere.
    """
    applied, n_steps = Applied(model, dataset), steps_to_take(dataset.task, n_steps)
    done, has_warned = 0, False
    for batch in batches_for(model, dataset, items=items, batch_size=batch_size, progress=progress):
        frames = predicted(applied, batch, n_steps)
        is_missing = applied.missing_outputs(batch, frames.shape[3:])[:, None]
        is_sound = (frames.isfinite() | is_missing).flatten(1).all(dim=1)
        if batch.y is None and not is_sound.all():
            raise FloatingPointError(
                f"The prediction for sample {done + int(is_sound.int().argmin())} is NaN or "
                "infinite. If it is a rollout, lower `frames_out`."
            )
        if batch.y is None and not has_warned and (far := _far_field(applied, batch.x, frames)):
            warnings.warn(
                f"{far} lies far outside the training data; do not trust it.", stacklevel=2
            )
            has_warned = True
        done += len(frames)
        if batch.y is not None and n_steps == dataset.task.n_steps:
            is_missing = batch.y.isnan().view(frames.shape)
        frames = frames.masked_fill(is_missing, torch.nan).to(applied.output_type)
        y = None if batch.y is None else batch.y.to(applied.output_type)
        yield frames[:, 0] if dataset.task.kind == "field" else frames, y


def _far_field(applied: Applied, x: torch.Tensor, frames: torch.Tensor) -> str | None:
    """Name an input that the model cannot know, or the end of a rollout that has run away."""
    normalization, task = normalization_of(applied.model), applied.task
    if normalization is None or not normalization.is_fitted:
        return None
    fields = {"The input": x}
    if task.kind == "trajectory" and frames.shape[3:] == x.shape[2:]:
        fields["By its last step, the forecast of"] = last = x.clone()
        last[:, task.last_frame] = frames[:, -1]
    for subject, field in fields.items():
        sizes = normalization.encode(field).flatten(2).square().nanmean(dim=2).amax(dim=0).sqrt()
        if sizes.max() > _FAR:
            return f"{subject} {variable_of(task.input_names[int(sizes.argmax())])!r}"
    return None


def predicted(applied: Applied, batch: Batch, n_steps: int | None = None) -> torch.Tensor:
    """Predict ``(batch, n_steps, out_channels, *grid)``, with no gradient and no dropout."""
    too_large = f"A prediction on the grid {tuple(batch.x.shape[2:])} does not fit in memory."
    with evaluation_mode(applied), torch.no_grad(), explaining(too_large):
        return applied.predict(batch, n_steps)


def batches_for(
    model: torch.nn.Module,
    dataset: Dataset,
    *,
    items: Sequence[int] | None = None,
    batch_size: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Batch]:
    """Yield the items in order, on the model's device, in batches of a size that suits it."""
    device, dtype = placement(model)
    if batch_size is None:
        points = _BATCH_POINTS.get(device.type, _BATCH_POINTS["cpu"])
        size = max(math.prod(dataset.grid_shape), math.prod(dataset.output_shape))
        batch_size = min(max(points // size, 1), _MAX_BATCH_SIZE)
    order = torch.arange(len(dataset)) if items is None else torch.tensor(items)
    done = 0
    for batch in dataset.load(order.split(whole_number("batch_size", batch_size, 1, 2**31))):
        moved = [
            t if t is None else t.to(device, torch.promote_types(t.dtype, dtype)) for t in batch
        ]
        yield Batch(*moved)  # type: ignore[arg-type]
        done += len(batch.x)
        if progress is not None:
            progress(done, len(order))
