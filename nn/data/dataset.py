"""Samples, and the items and batches that a model is trained on."""

import hashlib
import json
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from nn.data.description import DataDescription
from nn.data.rows import Rows
from nn.data.task import Task

Batch = tuple[torch.Tensor, torch.Tensor | None]

_BATCHES_AHEAD = 2
_DEVICE_SHARE = 0.25  # of a GPU's free memory, which the data may take


class Statistics(NamedTuple):
    """The mean and standard deviation of each channel, over samples, frames and grid points."""

    input_mean: torch.Tensor
    input_std: torch.Tensor
    output_mean: torch.Tensor
    output_std: torch.Tensor


@dataclass(frozen=True, eq=False)
class Column:
    """One variable of a data set: its rows, and the first of them for each sample."""

    rows: Rows
    first_rows: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset(torch.utils.data.Dataset):
    """Checked inputs and targets, from `open_dataset` or `from_arrays`.

    A sample is one simulation. An item is what a model is trained on: a whole sample, a window
    of a trajectory, or one queried time. Its input has the shape ``(in_channels, *grid)``. Its
    target has the shape ``(out_channels, *grid)``, after an axis of steps if there is time.

    Attributes
    ----------
    name : str
        Where the data came from.
    task : Task
        The channels, and how one call of a model leads to the next.
    description : DataDescription
        How the data were read, with what was inferred filled in.
    grid_shape : tuple of int
        Points along each axis.
    device : torch.device
        Where the batches are delivered.
    """

    name: str
    task: Task
    description: DataDescription
    grid_shape: tuple[int, ...]
    device: torch.device
    _inputs: tuple[Column, ...]
    _targets: tuple[Column, ...]
    _n_frames: np.ndarray  # of each sample's targets
    _has_targets: bool
    _unused: tuple[str, ...]
    _query: Task | None = None  # set when each queried time is an item of its own

    @property
    def n_samples(self) -> int:
        """Number of simulations."""
        return len(self._n_frames)

    def __len__(self) -> int:
        return int(self._first_items[-1])

    def __getitem__(self, index: int) -> Batch:
        x, y = self._batch([range(len(self))[index]])
        return x[0], None if y is None else y[0]

    def __repr__(self) -> str:
        return f"<Dataset {self.summary()}>"

    def summary(self) -> str:
        """Say in one line how the data were read."""
        items = f" ({len(self)} items)" * (len(self) != self.n_samples)
        steps = f", {self.task.n_steps} step(s)" * (self.task.kind != "field")
        unused = f"; not used: {', '.join(self._unused[:8])}" * bool(self._unused)
        return (
            f"{self.name}: {self.n_samples} samples{items} on a grid of "
            f"{'x'.join(map(str, self.grid_shape))}; a {self.task}{steps}{unused}"
        )

    def batches(self, indices: Iterable[Any]) -> Iterator[Batch]:
        """Yield the inputs and targets of each list of items, reading ahead from the disk."""
        if not any(column.rows.is_streamed for column in self._inputs + self._targets):
            yield from map(self._batch, indices)
            return
        pending: deque[Future[list[torch.Tensor]]] = deque()
        with ThreadPoolExecutor(1, thread_name_prefix="safdno-data") as reader:
            for items in indices:
                pending.append(reader.submit(self._gather, items))
                if len(pending) > _BATCHES_AHEAD:
                    yield self._assemble(pending.popleft().result())
            while pending:
                yield self._assemble(pending.popleft().result())

    def to(self, device: str | torch.device) -> "Dataset":
        """Deliver batches on a device, and keep the data there if they fit with room to spare."""
        device, columns = torch.device(device), self._inputs + self._targets
        n_bytes = sum(column.rows.n_bytes for column in columns)
        if device.type == "cuda" and n_bytes <= _DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]:
            columns = tuple(replace(c, rows=c.rows.held_on(device)) for c in columns)
        return self._with_columns(columns, device=device)

    def select(self, samples: Any) -> "Dataset":
        """Keep the samples at these indices, with all their items."""
        if not len(samples):
            raise ValueError(f"No samples of {self.name} were selected.")
        chosen = np.asarray(samples)
        columns = [
            replace(c, first_rows=c.first_rows[chosen]) for c in self._inputs + self._targets
        ]
        return self._with_columns(tuple(columns), _n_frames=self._n_frames[chosen])

    def split(self, count: int, *, seed: int = 0) -> tuple["Dataset", "Dataset"]:
        """Hold `count` random samples out, whole; give the rest, then those."""
        if not 0 < count < self.n_samples:
            raise ValueError(f"Cannot hold {count} of the {self.n_samples} samples out.")
        order = np.random.default_rng(seed).permutation(self.n_samples)
        return self.select(np.sort(order[count:])), self.select(np.sort(order[:count]))

    def single_times(self) -> "Dataset":
        """Turn a query task into a field task that has an item for each sample and time."""
        if self.task.kind != "query":
            raise ValueError(f"{self.name} has no query time.")
        return replace(self, task=replace(self.task, kind="field", n_steps=1), _query=self.task)

    def check_matches(self, task: Task) -> None:
        """Raise ValueError unless a model trained on `task` applies to these data."""
        self.task.check_matches(task, self.name)

    def statistics(self) -> Statistics:
        """Give each channel's mean and standard deviation over these samples alone."""
        return self._statistics

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the values and items, which is the same wherever they are stored."""
        task = self.task
        shapes = [task.kind, task.in_channels, task.out_channels, task.n_steps, self.grid_shape]
        digest = hashlib.sha256(json.dumps([*shapes, self._window_step]).encode())
        digest.update(self._n_frames.astype("<i8").tobytes())
        for column, rows in self._rows_in_use():
            digest.update(column.rows.checksums[rows].astype("<u4").tobytes())
        return digest.hexdigest()[:32]

    def count_shared(self, other: "Dataset") -> int:
        """Count the samples whose inputs and first and last frames are also a sample of `other`."""
        theirs = set(other._sample_keys())
        return sum(key in theirs for key in self._sample_keys())

    def _with_columns(self, columns: tuple[Column, ...], **changes: Any) -> "Dataset":
        n_inputs = len(self._inputs)
        return replace(self, _inputs=columns[:n_inputs], _targets=columns[n_inputs:], **changes)

    @property
    def _window(self) -> int:
        """Frames that one item takes from the targets."""
        return self.task.frames_in + self.task.n_steps * self._has_targets

    @property
    def _window_step(self) -> int:
        return 1 if self._query else (self.description.window_step or 0) * self._has_targets

    @cached_property
    def _first_items(self) -> np.ndarray:
        """The number of each sample's first item, then the total."""
        if not (self._window_step and self._targets):
            return np.arange(self.n_samples + 1)
        return np.cumsum([0, *(self._n_frames - self._window) // self._window_step + 1])

    def _batch(self, items: Any) -> Batch:
        return self._assemble(self._gather(items))

    def _gather(self, items: Any) -> list[torch.Tensor]:
        """Fetch the rows of each input, then any query time, then the rows of each target."""
        items = torch.as_tensor(items).numpy(force=True)
        if not (items.size and items.min() >= 0 and items.max() < len(self)):
            raise IndexError(f"A batch needs items from 0 to {len(self) - 1}; got {items}.")
        samples = np.searchsorted(self._first_items, items, side="right") - 1
        starts = (items - self._first_items[samples]) * self._window_step
        pieces = [c.rows.take(c.first_rows[samples], 1) for c in self._inputs]
        if self._query or self.task.kind == "query":
            times = (self._query or self.task).query_time(starts).astype(np.float32)
            pieces.append(torch.from_numpy(times).view(-1, *[1] * (2 + self.task.n_dims)))
        pieces += [c.rows.take(c.first_rows[samples] + starts, self._window) for c in self._targets]
        if self.device.type == "cuda":  # only page-locked memory is copied without a wait
            return [piece if piece.is_cuda else piece.pin_memory() for piece in pieces]
        return pieces

    def _assemble(self, pieces: list[torch.Tensor]) -> Batch:
        wait = self.device.type == "cpu"
        pieces = [piece.to(self.device, non_blocking=not wait) for piece in pieces]
        pieces = [piece.expand(-1, -1, -1, *self.grid_shape) for piece in pieces]
        n_inputs, frames_in = len(pieces) - len(self._targets), self.task.frames_in
        inputs = [piece[:, 0] for piece in pieces[:n_inputs]]
        if not self._targets:
            return _joined(inputs, 1), None
        frames = _joined(pieces[n_inputs:], 2)
        if frames_in:
            inputs.insert(0, frames[:, :frames_in].flatten(1, 2))
        y = frames[:, 0] if self.task.kind == "field" else frames[:, frames_in:].contiguous()
        return _joined(inputs, 1), y if self._has_targets else None

    def _rows_in_use(self) -> list[tuple[Column, np.ndarray]]:
        counts = self._n_frames
        frames = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return [(column, column.first_rows) for column in self._inputs] + [
            (column, np.repeat(column.first_rows, counts) + frames) for column in self._targets
        ]

    def _sample_keys(self) -> Iterator[tuple[int, ...]]:
        firsts = [c.rows.checksums[c.first_rows] for c in self._inputs + self._targets]
        lasts = [c.rows.checksums[c.first_rows + self._n_frames - 1] for c in self._targets]
        return zip(*(checksums.tolist() for checksums in firsts + lasts), strict=True)

    @cached_property
    def _statistics(self) -> Statistics:
        moments = []
        for column, rows in self._rows_in_use():
            means = column.rows.means[rows]
            variance = column.rows.variances[rows].mean(axis=0) + means.var(axis=0)
            moments.append(np.stack([means.mean(axis=0), np.sqrt(variance)]))
        inputs, outputs = moments[: len(self._inputs)], moments[len(self._inputs) :]
        query = self._query or self.task
        if query.kind == "query":
            times = query.query_time(np.arange(query.n_steps))
            inputs.append(np.array([[times.mean()], [times.std()]]))
        sides = (outputs * self.task.frames_in + inputs, outputs or [np.empty((2, 0))])
        return Statistics(*(torch.tensor(row).float() for side in sides for row in np.hstack(side)))


def _joined(pieces: list[torch.Tensor], dim: int) -> torch.Tensor:
    return torch.cat(pieces, dim) if len(pieces) > 1 else pieces[0].contiguous()
