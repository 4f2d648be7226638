"""What a model keeps of its training data."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch

from nn.data.dataset import Batch, Dataset
from nn.data.description import DataDescription
from nn.data.domain import Domain
from nn.data.task import Task

_MOST_ITEMS, _MOST_VALUES = 2048, 2**26  # that a survey of the data reads
_BATCH_VALUES = 2**20
_SIGNS = (1, -1, 0)


class Obstacle(NamedTuple):
    """An output is missing where an input, such as a signed distance, is below a level."""

    output: int
    input: int
    sign: int  # 0 if the input marks the place by being missing too
    level: float  # of the input times the sign

    def covers(self, x: torch.Tensor) -> torch.Tensor:
        """Mark the points of a batch of inputs at which the output is missing."""
        values = x[:, self.input]
        return self.sign * values < self.level if self.sign else values.isnan()


@dataclass(frozen=True, eq=False)
class DataRecord:
    """How a model's training data were read, so that other files can be read and checked alike.

    Attributes
    ----------
    description : DataDescription
    task : Task
    domain : Domain, optional
        The coordinates, the time step and the units.
    mean_field : tensor, optional
        The mean of the targets at each point, ``(steps or 1, out_channels, *grid)``; NaN where
        they are always missing. It is the trivial prediction that scores are set against.
    obstacles : tuple of Obstacle
        For outputs whose missing points an input marks.
    is_trained : bool
        False for a model that was only built for the data.
    """

    description: DataDescription
    task: Task
    domain: Domain | None = None
    mean_field: torch.Tensor | None = None
    obstacles: tuple[Obstacle, ...] = ()
    is_trained: bool = False

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Describe a training set."""
        known = dataset.description, dataset.task, dataset.domain
        return cls(*known, mean_field(dataset), _obstacles(dataset), is_trained=True)

    def check(self, dataset: Dataset) -> None:
        """Refuse data with other channels, or with another extent, time step or unit."""
        dataset.check_matches(self.task)
        self.check_domain(dataset.domain, dataset.description, dataset.name)

    def check_domain(self, domain: Domain, description: DataDescription, name: str) -> None:
        """Refuse another extent, time step or unit."""
        if self.domain is not None:
            domain.check_matches(
                self.domain, name, "the model's training data", time_stride=description.time_stride
            )

    def after(self, earlier: "DataRecord") -> "DataRecord":
        """Describe a model that was first trained on the `earlier` data, and is for their axes."""
        if self.domain is None:
            return self
        own = self.domain.axes
        first = earlier.domain.axes if earlier.domain else own
        pairs = list(zip(own, first, strict=True))
        if earlier.domain is None or not any(axis.values is not None for axis in first):
            axes = tuple(replace(axis, values=None) for axis in own)  # it took them as stored
            return replace(self, domain=replace(self.domain, axes=axes))
        if all(a.has_points_of(b) and a.is_descending == b.is_descending for a, b in pairs):
            return self if own[0].values is not None else replace(self, domain=earlier.domain)
        # The mean field must lie on the axes that are recorded.
        return replace(self, domain=earlier.domain, mean_field=earlier.mean_field)

    def missing_like(self) -> list[int]:
        """Give, for each output, the input channel that is missing in the same places, or -1."""
        if self.task.kind == "trajectory":
            return list(range(self.task.in_channels)[self.task.last_frame])
        inputs = {each.output: each.input for each in self.obstacles if not each.sign}
        return [inputs.get(output, -1) for output in range(self.task.out_channels)]

    def to_dict(self) -> dict[str, Any]:
        """Give all but the mean field, ready for JSON."""
        return {
            "description": self.description.to_dict(),
            "task": self.task.to_dict(),
            "domain": self.domain and self.domain.to_dict(),
            "obstacles": self.obstacles,
            "is_trained": self.is_trained,
        }

    @classmethod
    def from_dict(cls, table: Mapping[str, Any], mean_field: torch.Tensor | None) -> Self:
        """Rebuild a record from `to_dict`'s form."""
        return cls(
            DataDescription.from_dict(table["description"]),
            Task.from_dict(table["task"]),
            table["domain"] and Domain.from_dict(table["domain"]),
            mean_field,
            tuple(Obstacle(*each) for each in table.get("obstacles", ())),
            table.get("is_trained", True),
        )


def record_of(model: torch.nn.Module) -> DataRecord | None:
    """Give the record that training left on any module."""
    return getattr(model, "data_record", None)


def survey(dataset: Dataset, most: int = _MOST_ITEMS) -> Iterator[Batch]:
    """Yield the items, or evenly spread ones of a large set, without the outliers'."""
    if dataset.outliers:
        dataset = dataset.select([n for n in range(dataset.n_samples) if n not in dataset.outliers])
    task = dataset.task
    size = (task.in_channels + task.n_steps * task.out_channels) * math.prod(dataset.grid_shape)
    count = min(len(dataset), most, max(_MOST_VALUES // size, 16))
    items = torch.linspace(0, len(dataset) - 1, count, dtype=torch.float64).round().long()
    return dataset.load(items.split(max(_BATCH_VALUES // size, 1)))


def mean_field(dataset: Dataset) -> torch.Tensor:
    """Average the targets at each point; those of a query task, for each time."""
    total = count = torch.zeros((), dtype=torch.float64)
    for batch in survey(dataset):
        assert batch.y is not None
        y = batch.y[:, None] if dataset.task.kind == "field" else batch.y
        dims = (0,) if dataset.task.kind == "query" else (0, 1)
        total = total + y.nansum(dims, keepdim=True, dtype=torch.float64)[0].cpu()
        count = count + (~y.isnan()).sum(dims, keepdim=True)[0].cpu()
    return total / count


def _obstacles(dataset: Dataset) -> tuple[Obstacle, ...]:
    """Find, for outputs that are missing in some places, an input that marks just those."""
    if dataset.task.kind == "trajectory" or dataset.domain.output_axes or not dataset.has_mask:
        return ()
    shape = (dataset.task.out_channels, len(_SIGNS) * dataset.task.in_channels)
    highest_missing = torch.full(shape, -math.inf, dtype=torch.float64)
    lowest_present = -highest_missing
    for x, y, *_ in survey(dataset):
        assert y is not None
        markers = torch.cat([x, -x, -x.isnan().to(x.dtype)], dim=1)  # in the order of `_SIGNS`
        signed = markers.double().cpu().transpose(0, 1).flatten(1)
        first = y if dataset.task.kind == "field" else y[:, 0]
        for output, is_missing in enumerate(first.isnan().cpu().transpose(0, 1).flatten(1)):
            missing = signed.where(is_missing, -math.inf).amax(dim=1)
            present = signed.where(~is_missing, math.inf).amin(dim=1)
            highest_missing[output] = highest_missing[output].maximum(missing)
            lowest_present[output] = lowest_present[output].minimum(present)
    found = {}
    separates = highest_missing.isfinite() & (highest_missing < lowest_present)
    for output, place in separates.nonzero().tolist():
        kind, channel = divmod(place, dataset.task.in_channels)
        level = float(highest_missing[output, place] + lowest_present[output, place]) / 2
        found[output] = Obstacle(output, channel, _SIGNS[kind], level)
    return tuple(found.values())
