"""The checked simulations of a data set: choosing among them, and what is measured on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from nn.data import masks
from nn.data.columns import Column
from nn.data.description import DataDescription
from nn.data.domain import Domain
from nn.data.simulations import Use
from nn.data.statistics import Outlier, Statistics, far_samples, moments
from nn.data.task import Task
from nn.data.times import is_break
from nn.data.variables import position_names

# In standard deviations. Past it, float32 would leave the variation under four digits.
LARGEST_FLOAT32_OFFSET = 2**12


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Samples:
    """The whole simulations that a `Dataset` cuts its items from."""

    name: str
    task: Task
    description: DataDescription
    domain: Domain
    _columns: tuple[Column, ...]
    _samples: np.ndarray  # see `columns.SAMPLE`
    _times: np.ndarray
    _query: Task | None = None  # set when each queried time is an item of its own

    @property
    def grid_shape(self) -> tuple[int, ...]:
        """Points along each axis."""
        return tuple(axis.size for axis in self.domain.axes)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """Points along each axis of the targets; for scattered ones, their number."""
        return tuple(axis.size for axis in self.domain.output_axes or self.domain.axes)

    @property
    def n_samples(self) -> int:
        """Number of simulations."""
        return len(self._samples)

    @property
    def sample_numbers(self) -> np.ndarray:
        """Each sample's place in the source."""
        return self._samples["number"]

    @property
    def n_frames(self) -> np.ndarray:
        """The frames in use of each sample."""
        return self._samples["n_frames"]

    @property
    def has_mask(self) -> bool:
        """Whether some points are missing."""
        return any(column.rows.gaps.any() for column in self._columns)

    @property
    def has_input_mask(self) -> bool:
        """Whether some points of a model's inputs are missing."""
        given = self._columns if self.task.frames_in else self._used_as("input")
        return any(column.rows.gaps.any() for column in given)

    @property
    def is_streamed(self) -> bool:
        """Whether some values are read from the disk each time that they are used."""
        return any(column.rows.is_streamed for column in self._columns)

    def select(self, samples: Any) -> Self:
        """Keep the samples at these indices, with all their items."""
        if not len(samples):
            raise ValueError(f"No samples of {self.name} were selected.")
        chosen = np.asarray(samples)
        columns = tuple(replace(column, firsts=column.firsts[chosen]) for column in self._columns)
        return replace(self, _columns=columns, _samples=self._samples[chosen])

    def split(self, count: int, *, seed: int = 0) -> tuple[Self, Self]:
        """Hold `count` random samples out, whole; give the rest, then those."""
        if not 0 < count < self.n_samples:
            raise ValueError(f"Cannot hold {count} of the {self.n_samples} samples out.")
        order = np.random.default_rng(seed).permutation(self.n_samples)
        order = order[np.argsort(np.isin(order, list(self.outliers)), kind="stable")]
        return self.select(np.sort(order[count:])), self.select(np.sort(order[:count]))

    def stretches(self, samples: Any, starts: Any, n_frames: int) -> Self:
        """Make a sample of the `n_frames` frames that each of the `samples` has from its start."""
        chosen = self.select(samples)
        table = chosen._samples.copy()
        table["n_frames"] = n_frames
        table["first_frame"] += starts
        table["first_time"] = np.minimum(table["first_time"] + starts, table["end_time"])
        columns = [
            replace(c, firsts=c.firsts + starts) if c.is_timed else c for c in chosen._columns
        ]
        return replace(chosen, _columns=tuple(columns), _samples=table)

    def positions(self) -> dict[str, np.ndarray]:
        """Give each coordinate of the targets' scattered points, as ``(sample, point)``."""
        found: dict[str, np.ndarray] = {}
        for column in self._used_as("points"):
            values = column.rows.take(column.rows_of(np.arange(self.n_samples))).numpy(force=True)
            names = position_names(column.name, values.shape[1])
            found |= dict(zip(names, values.swapaxes(0, 1), strict=False))
        return found

    def check_missing(self, *, may_vary: bool) -> None:
        """Refuse missing points that are no mask; if it `may_vary`, each sample has its own."""
        for column in (column for column in self._columns if column.rows.gaps.any()):
            if column.is_timed and self.n_frames.max() > 1:
                masks.check_frames(column, *self._frames_in_use(column))
            elif not may_vary:
                masks.check_samples(column)
        for column in self._columns:
            column.rows.release_files()

    def statistics(self) -> Statistics:
        """Give each channel's mean and standard deviation over these samples, but for outliers."""
        return self._statistics

    @cached_property
    def outliers(self) -> dict[int, Outlier]:
        """The samples that are far outside the rest."""
        found: dict[int, Outlier] = {}
        for column in self._used_as("input", "forcing", "target"):
            samples, frames = self._frames_in_use(column)
            rows = column.rows_of(samples, frames)
            for sample, factor in far_samples(column, samples, rows).items():
                place = f"{self.name}: {column.name!r} of sample {self.sample_numbers[sample]}"
                if first := self._samples["first_frame"][sample]:
                    place += f", in frames {first} to {first + self.n_frames[sample] - 1},"
                if sample not in found or factor > found[sample].factor:
                    found[sample] = Outlier(place, factor)
        return found

    @cached_property
    def item_type(self) -> torch.dtype:
        """The type of the items: float32, unless that would lose a variable's variation."""
        for column in self._columns:
            if column.rows.dtype == np.float64:
                mean, std = moments(column, column.index)
                if ((abs(mean) > LARGEST_FLOAT32_OFFSET * std) & (std > 1e-14 * abs(mean))).any():
                    return torch.float64
        return torch.float32

    def count_shared(self, other: "Samples") -> int:
        """Count the samples whose inputs and first and last frames are also a sample of `other`."""
        theirs = set(other._sample_keys())
        return sum(key in theirs for key in self._sample_keys())

    def count_shared_frames(self, other: "Samples") -> int:
        """Count the frames of trajectories that `other` has too, as runs with one history do."""
        ours, theirs = (each._frame_keys() for each in (self, other))
        return int(np.isin(ours, theirs).sum())

    def _used_as(self, *uses: Use) -> list[Column]:
        return [column for column in self._columns if column.use in uses]

    def _frames_in_use(self, column: Column | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Give the sample and the frame of each row that a column, or else a target, has in use."""
        counts = self.n_frames
        if column is not None and not column.is_timed:
            counts = np.ones_like(counts)
        elif column is not None and column.use == "forcing":
            counts = np.maximum(counts, self.task.frames_in + self.task.n_steps)
            counts = counts if self.task.sees_next_forcing else counts - 1
        return numbered(counts)

    def _is_break(self) -> np.ndarray:
        """Mark the frames in use that do not follow the one before by the usual step."""
        samples, frames = self._frames_in_use()
        places = self._samples["first_time"][samples] + frames
        is_known = (frames > 0) & (places < self._samples["end_time"][samples])
        found = np.zeros(len(frames), bool)
        if self.domain.time.step is not None:
            steps = self._times[places[is_known]] - self._times[places[is_known] - 1]
            found[is_known] = is_break(steps, self.domain.time.step)
        return found

    def _sample_keys(self) -> Iterator[tuple[int, ...]]:
        samples = np.arange(self.n_samples)
        rows = [(column, column.rows_of(samples)) for column in self._columns]
        rows += [(c, c.rows_of(samples, self.n_frames - 1)) for c in self._used_as("target")]
        return zip(*(column.rows.checksums[each].tolist() for column, each in rows), strict=True)

    def _frame_keys(self) -> np.ndarray:
        """Give a checksum of each frame that is not uniform, as a state of rest is."""
        samples, frames = self._frames_in_use()
        keys, is_varied = np.zeros(len(frames), np.uint64), np.zeros(len(frames), bool)
        for column in self._used_as("target"):
            rows = column.rows_of(samples, frames)
            moment = np.ascontiguousarray(column.rows.means[rows, 0]).view(np.uint64)
            keys = keys * np.uint64(3) + column.rows.checksums[rows] + moment
            is_varied |= column.rows.variances[rows].any(axis=1)
        return keys[is_varied & (frames >= self.task.frames_in)]

    @cached_property
    def _statistics(self) -> Statistics:
        def of(use: Use) -> list[np.ndarray]:
            found = []
            for column in self._used_as(use):
                samples, frames = self._frames_in_use(column)
                is_usual = ~np.isin(samples, list(self.outliers))
                found.append(moments(column, column.rows_of(samples, frames)[is_usual]))
            return found

        task, outputs = self._query or self.task, of("target")
        inputs = outputs * task.frames_in + of("input")
        inputs += of("forcing") * (2 if task.sees_next_forcing else 1)
        if task.kind == "query":
            times = task.query_time(np.arange(task.n_steps))
            inputs.append(np.array([[times.mean()], [times.std()]]))
        sides = (np.hstack(inputs), np.hstack(outputs or [np.empty((2, 0))]))
        return Statistics(*(torch.tensor(row) for side in sides for row in side))


def numbered(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the members of groups of these sizes: the group of each, and its number there."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]
