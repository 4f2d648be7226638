"""A model's error on a data set, in all and in parts, beside that of trivial predictions."""

import dataclasses
from collections import defaultdict
from typing import Any

import numpy as np
import torch

from hardy.arguments import Progress
from nn.data import Batch, Dataset
from nn.data.record import mean_field
from nn.data.torch_datasets import Data, as_dataset
from nn.model.normalization import scale_of
from nn.training.applied import Applied
from nn.training.feedback import placement, with_step_axis
from nn.training.losses import relative_l2, scaled_error, without_missing
from nn.training.objective import typical_size
from nn.training.prediction import batches_for, predicted

_MARGIN = 0.98  # a model must beat a trivial prediction by more than rounding and chance


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """Errors on one data set, unsquared. Missing points count in none of them.

    Attributes
    ----------
    by_sample : array
        Each sample's relative L2 error, as one ratio over all its steps, channels and points.
    by_step : array
        The mean relative L2 error of each step of a rollout.
    by_channel : array
        The mean relative L2 error of each output channel.
    error_spectrum, target_spectrum : array
        Entry ``k`` is the norm of the error, or of the target, at frequencies whose length
        rounds to ``k`` cycles per domain, over the norm of the whole target. It is a root mean
        square over the samples, so the squares of `target_spectrum` add up to one. They are
        empty for targets at scattered points.
    names : tuple of str
        The output channels.
    by_variable : array
        Each channel's root-mean-square error over its standard deviation in these data. Unlike
        the relative errors, it depends on no unit and no offset.
    trivial : dict of arrays
        The same for ``"mean field"`` and, in a rollout, for ``"last frame"`` repeated.
    mean_drift, energy_drift : array, shape (n_steps, out_channels)
        At each step, the predicted mean over the grid less the true one, in standard deviations;
        and the predicted energy over the true one, less 1. Energy is the mean square distance
        from the variable's overall mean. Both are averaged over the samples.
    """

    by_sample: np.ndarray
    by_step: np.ndarray
    by_channel: np.ndarray
    error_spectrum: np.ndarray
    target_spectrum: np.ndarray
    names: tuple[str, ...]
    by_variable: np.ndarray
    trivial: dict[str, np.ndarray]
    mean_drift: np.ndarray
    energy_drift: np.ndarray

    @property
    def relative_l2(self) -> float:
        """The mean of `by_sample`, which is the figure that benchmarks report."""
        return float(self.by_sample.mean())

    @property
    def best_trivial(self) -> np.ndarray:
        """Each channel's error under the better of the trivial predictions."""
        return np.min(list(self.trivial.values()), axis=0)

    @property
    def not_learned(self) -> list[str]:
        """The channels on which the model is no better than a trivial prediction."""
        is_better = self.by_variable < _MARGIN * self.best_trivial
        return [name for name, better in zip(self.names, is_better, strict=True) if not better]

    def table(self) -> list[list[str]]:
        """Give a header and a row for each variable; for a long rollout, with its last drifts."""
        columns = {"model": self.by_variable, **self.trivial}
        rows = [
            [name, *(f"{errors[c]:.3g}" for errors in columns.values())]
            for c, name in enumerate(self.names)
        ]
        header = ["variable", *columns]
        if "last frame" in self.trivial and len(self.by_step) > 1:
            header += [f"drift of mean at step {len(self.by_step)}", "of energy"]
            drifts = zip(self.mean_drift[-1], self.energy_drift[-1], strict=True)
            for row, (mean, energy) in zip(rows, drifts, strict=True):
                row += [f"{mean:+.2g}", f"{energy:+.2%}"]
        return [header, *rows]

    def verdict(self) -> str:
        """Say so if the model is no better than a trivial prediction; otherwise nothing."""
        if not self.not_learned:
            return ""
        repeated = ", or the last frame repeated" if "last frame" in self.trivial else ""
        return (
            f"For {', '.join(self.not_learned)}, the model is no better than the trivial "
            f"prediction (the mean field{repeated})."
        )

    def __str__(self) -> str:
        rows = self.table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join(
            [f"relative L2 error {self.relative_l2:.4g}", *lines, self.verdict()]
        ).strip()

    def to_dict(self) -> dict[str, Any]:
        """Give the figures, ready for JSON."""
        arrays = {name: v.tolist() for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        trivial = {name: errors.tolist() for name, errors in self.trivial.items()}
        return arrays | {"names": self.names, "trivial": trivial, "not_learned": self.not_learned}


def evaluate(
    model: torch.nn.Module,
    data: Data,
    *,
    batch_size: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Score a model, on its own device, with a free rollout where the data are trajectories.

    Parameters
    ----------
    model : torch.nn.Module
        Maps ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``.
    data : Dataset, xarray object, pair of arrays, or torch data set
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
    dataset = as_dataset(data, model)
    check_has_targets(dataset)
    applied = Applied(model, dataset)
    relative, variation = _RelativeErrors(dataset), _VariationErrors(dataset, applied)
    for batch in batches_for(model, dataset, batch_size=batch_size, progress=progress):
        assert batch.y is not None
        prediction, target = predicted(applied, batch), with_step_axis(batch.y, dataset.task)
        relative.add(*without_missing(prediction, target))
        variation.add(prediction, target, batch)
    return Evaluation(**relative.results(), **variation.results(), names=dataset.task.output_names)


def check_has_targets(dataset: Dataset) -> None:
    """Refuse a data set that serves only to predict."""
    if not dataset.has_targets:
        raise ValueError(f"{dataset.name} has no targets to compare the predictions with.")


class _RelativeErrors:
    """The benchmarks' ratios, by sample, step, channel and frequency."""

    def __init__(self, dataset: Dataset) -> None:
        self.scale, self.n_items = typical_size(dataset), len(dataset)
        self.rows: dict[str, list[torch.Tensor]] = defaultdict(list)
        self.shells = None if dataset.domain.has_points else _frequency_shells(dataset.output_shape)
        n_shells = 0 if self.shells is None else int(self.shells.max()) + 1
        self.energy = torch.zeros(2, n_shells, dtype=torch.float64)

    def add(self, prediction: torch.Tensor, target: torch.Tensor) -> None:
        self.rows["by_sample"].append(relative_l2(prediction, target, zero_scale=self.scale))
        for name, dim in (("by_step", 1), ("by_channel", 2)):
            pair = (values.movedim(dim, 1).flatten(0, 1) for values in (prediction, target))
            self.rows[name].append(relative_l2(*pair, zero_scale=self.scale).view(len(target), -1))
        if self.shells is not None:
            fields = torch.stack(scaled_error(prediction, target, self.scale))
            spectra = torch.fft.fftn(fields, dim=tuple(range(4, fields.ndim)), norm="ortho")
            energy = (spectra.real**2 + spectra.imag**2).sum(dim=(2, 3)).flatten(2).double()
            shares = energy / energy[1].sum(dim=1, keepdim=True)  # each sample's target has 1
            self.energy.index_add_(1, self.shells, shares.sum(dim=1).cpu())

    def results(self) -> dict[str, Any]:
        rows = {name: torch.cat(each).double().cpu().numpy() for name, each in self.rows.items()}
        error_spectrum, target_spectrum = (self.energy / self.n_items).sqrt().numpy()
        return {
            "by_sample": rows["by_sample"],
            "by_step": rows["by_step"].mean(axis=0),
            "by_channel": rows["by_channel"].mean(axis=0),
            "error_spectrum": error_spectrum,
            "target_spectrum": target_spectrum,
        }


class _VariationErrors:
    """Sums for each step and channel, of values less the channel's mean."""

    def __init__(self, dataset: Dataset, applied: Applied) -> None:
        self.task, device = dataset.task, placement(applied)[0]
        _, _, mean, std = dataset.statistics()
        self.spread = scale_of(mean, std)
        self.mean = mean.view(-1, *[1] * len(dataset.output_shape)).to(device)
        field = applied.mean_field(dataset.output_shape)
        if field is None or len(field) not in (1, self.task.n_steps):
            field = mean_field(dataset)  # the model has none, so these data's own stands in
        self.mean_field = (field.to(device) - self.mean).nan_to_num()
        self.sums: dict[str, Any] = defaultdict(float)

    def add(self, prediction: torch.Tensor, target: torch.Tensor, batch: Batch) -> None:
        is_present = ~target.isnan()
        prediction, target = prediction - self.mean, target - self.mean
        terms = {
            "count": torch.ones_like(target),
            "model": (prediction - target).square(),
            "mean field": (self.mean_field - target).square(),
            "bias": prediction - target,
            "predicted energy": prediction.square(),
            "energy": target.square(),
        }
        if self.task.kind == "trajectory":
            last = batch.x[:, None, self.task.last_frame] - self.mean
            terms["last frame"] = (last - target).square()
        for name, term in terms.items():
            self.sums[name] += term.where(is_present, 0).flatten(3).sum(dim=(0, 3)).cpu()

    def results(self) -> dict[str, Any]:
        sums = self.sums

        def error(name: str) -> np.ndarray:
            return ((sums[name].sum(dim=0) / sums["count"].sum(dim=0)).sqrt() / self.spread).numpy()

        energy = sums["energy"].where(sums["energy"] > 0, sums["count"] * self.spread**2)
        return {
            "by_variable": error("model"),
            "trivial": {name: error(name) for name in ("mean field", "last frame") if name in sums},
            "mean_drift": (sums["bias"] / sums["count"] / self.spread).numpy(),
            "energy_drift": ((sums["predicted energy"] - sums["energy"]) / energy).numpy(),
        }


def _frequency_shells(grid: tuple[int, ...]) -> torch.Tensor:
    """Round the length of each frequency of the flattened FFT to a whole number."""
    frequencies = torch.meshgrid(*(torch.fft.fftfreq(n, 1 / n) for n in grid), indexing="ij")
    return torch.stack(frequencies).norm(dim=0).round().long().flatten()
