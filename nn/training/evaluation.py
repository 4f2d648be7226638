"""A model's error on a data set: in all, and by sample, rollout step, channel and frequency."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from nn.data import Dataset, from_arrays
from nn.training.losses import relative_l2, scaled_error
from nn.training.memory import explaining
from nn.training.stepping import evaluation_mode, placement, rollout, with_step_axis

Data: TypeAlias = Dataset | tuple[Any, Any]

# Grid points in a batch: a CPU is fastest while the hidden fields fit its cache.
_BATCH_POINTS = {"cpu": 2**15, "cuda": 2**19}
_MAX_BATCH_SIZE = 256


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """Relative L2 errors, unsquared, in the data's own units.

    Attributes
    ----------
    by_sample : array
        Each sample's error, as one ratio over all its steps, channels and points.
    by_step : array
        The mean error of each step of a rollout.
    by_channel : array
        The mean error of each output channel.
    error_spectrum, target_spectrum : array
        Entry ``k`` is the norm of the error, or of the target, at frequencies whose length
        rounds to ``k`` cycles per domain, over the norm of the whole target. It is a root mean
        square over the samples, so the squares of `target_spectrum` add up to one.
    """

    by_sample: np.ndarray
    by_step: np.ndarray
    by_channel: np.ndarray
    error_spectrum: np.ndarray
    target_spectrum: np.ndarray

    @property
    def relative_l2(self) -> float:
        """The mean of `by_sample`, which is the figure that benchmarks report."""
        return float(self.by_sample.mean())


def evaluate(
    model: torch.nn.Module,
    data: Data,
    *,
    batch_size: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Score a model, on its own device, with a free rollout where the data are trajectories.

    Parameters
    ----------
    model : torch.nn.Module
        Maps ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``.
    data : Dataset, or a pair of arrays
        Inputs and targets, at any resolution that the model takes.
    batch_size : int, optional
        By default, chosen from the size of the grid.
    progress : callable, optional
        Called with the number of samples done and their total.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(5, 1, 16))
    >>> round(evaluate(torch.nn.Identity(), (x, 2 * x)).relative_l2, 3)
    0.5
    """
    dataset = as_dataset(data)
    scale = typical_size(dataset)
    shells = _frequency_shells(dataset.grid_shape).to(placement(model)[0])
    n_shells = int(shells.max()) + 1
    by_sample, by_step, by_channel = [], [], []
    energy = torch.zeros(2, n_shells, dtype=torch.float64, device=shells.device)
    for prediction, target in _scored_pairs(model, dataset, batch_size, progress):
        by_sample.append(relative_l2(prediction, target, zero_scale=scale))
        by_step.append(_errors_along(1, prediction, target, scale))
        by_channel.append(_errors_along(2, prediction, target, scale))
        energy.index_add_(1, shells, _relative_energy(prediction, target, scale))
    error_spectrum, target_spectrum = (energy / len(dataset)).sqrt().cpu().numpy()
    return Evaluation(
        by_sample=_joined(by_sample),
        by_step=_joined(by_step).mean(axis=0),
        by_channel=_joined(by_channel).mean(axis=0),
        error_spectrum=error_spectrum,
        target_spectrum=target_spectrum,
    )


def mean_error(model: torch.nn.Module, dataset: Dataset) -> float:
    """Return ``evaluate(model, dataset).relative_l2`` without the cost of its other figures."""
    scale = typical_size(dataset)
    pairs = _scored_pairs(model, dataset, None, None)
    return float(_joined([relative_l2(*pair, zero_scale=scale) for pair in pairs]).mean())


def predict_batches(
    model: torch.nn.Module,
    dataset: Dataset,
    *,
    items: Sequence[int] | None = None,
    n_steps: int | None = None,
    batch_size: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[tuple[torch.Tensor, torch.Tensor | None]]:
    """Yield each batch's `rollout` and its targets, if any, for `items` or the whole data set."""
    device, dtype = placement(model)
    if batch_size is None:
        points = _BATCH_POINTS.get(device.type, _BATCH_POINTS["cpu"])
        batch_size = min(max(points // math.prod(dataset.grid_shape), 1), _MAX_BATCH_SIZE)
    if batch_size < 1:
        raise ValueError(f"batch_size is {batch_size}, but must be positive.")
    too_large = f"A prediction on the grid {dataset.grid_shape} does not fit in memory."
    done = 0
    order = torch.arange(len(dataset)) if items is None else torch.tensor(items)
    with evaluation_mode(model):
        for x, y in dataset.batches(order.split(batch_size)):
            with torch.no_grad(), explaining(too_large):
                prediction = rollout(model, x.to(device, dtype), dataset.task, n_steps=n_steps)
            yield prediction, None if y is None else y.to(device, dtype)
            done += len(x)
            if progress is not None:
                progress(done, len(order))


def as_dataset(data: Data) -> Dataset:
    """Accept a data set, or a pair of input and target arrays."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, tuple | list) and len(data) == 2:
        return from_arrays(*data)
    raise ValueError(
        f"Got data of type {type(data).__name__}; pass a pair (inputs, targets) of arrays, or "
        "a data set from nn.data.open_dataset or nn.data.from_arrays."
    )


def typical_size(dataset: Dataset) -> float:
    """Return the root mean square of the targets, by which an all-zero one is scored."""
    statistics = dataset.statistics()
    mean, std = statistics.output_mean.double(), statistics.output_std.double()
    size = float((mean**2 + std**2).mean().sqrt())
    return size if size > 0 else 1.0


def _scored_pairs(
    model: torch.nn.Module,
    dataset: Dataset,
    batch_size: int | None,
    progress: Callable[[int, int], None] | None,
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    batches = predict_batches(model, dataset, batch_size=batch_size, progress=progress)
    for prediction, target in batches:
        if target is None:
            raise ValueError(f"{dataset.name} has no targets to compare the predictions with.")
        yield with_step_axis(prediction, dataset.task), with_step_axis(target, dataset.task)


def _errors_along(
    dim: int, prediction: torch.Tensor, target: torch.Tensor, scale: float
) -> torch.Tensor:
    """Score each index of `dim` by itself, giving ``(batch, size of dim)``."""
    pair = (values.movedim(dim, 1).flatten(0, 1) for values in (prediction, target))
    return relative_l2(*pair, zero_scale=scale).view(len(target), -1)


def _frequency_shells(grid: tuple[int, ...]) -> torch.Tensor:
    """Round the length of each frequency of the flattened FFT to a whole number."""
    frequencies = torch.meshgrid(*(torch.fft.fftfreq(n, 1 / n) for n in grid), indexing="ij")
    return torch.stack(frequencies).norm(dim=0).round().long().flatten()


def _relative_energy(prediction: torch.Tensor, target: torch.Tensor, scale: float) -> torch.Tensor:
    """Sum the error's and the target's energy at each frequency, each sample's target having 1."""
    fields = torch.stack(scaled_error(prediction, target, scale))
    spectra = torch.fft.fftn(fields, dim=tuple(range(4, fields.ndim)), norm="ortho")
    energy = (spectra.real**2 + spectra.imag**2).sum(dim=(2, 3)).flatten(2).double()
    return (energy / energy[1].sum(dim=1, keepdim=True)).sum(dim=1)


def _joined(batches: list[torch.Tensor]) -> np.ndarray:
    return torch.cat(batches).double().cpu().numpy()
