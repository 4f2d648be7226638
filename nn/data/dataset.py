"""The items and batches that a model is trained on."""

import hashlib
import json
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from hardy.arguments import per_axis
from nn.data.samples import Samples, numbered
from nn.data.task import Task

_BATCHES_AHEAD = 2
_DEVICE_SHARE = 0.25  # of a GPU's free memory, which the data may take


class Batch(NamedTuple):
    """Some items, in physical units, with NaN at missing points."""

    x: torch.Tensor
    y: torch.Tensor | None
    forcing: torch.Tensor | None = None  # (batch, n_steps, forcing_channels, *grid)
    points: torch.Tensor | None = None  # (batch, n_points, n_dims), in the grid's coordinates


Pieces = dict[str, list[torch.Tensor]]  # by use; each is (batch, frames, channels, *grid)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset(Samples, torch.utils.data.Dataset):
    """Checked inputs and targets, from `open_dataset` or `from_arrays`.

    A sample is one simulation. An item is a whole sample, or a window of a trajectory. For
    training, `single_steps` and `single_times` cut the items into single calls of a model.

    An item's input has the shape ``(in_channels, *grid)``. Its target has the shape
    ``(out_channels, *grid)``, after an axis of steps if there is time. Both are float32, unless
    a variable's offset is over 4096 times its spread.

    Attributes
    ----------
    name : str
        Where the data came from.
    task : Task
        The channels, and how one call of a model leads to the next.
    description : DataDescription
        How the data were read, with what was inferred filled in.
    domain : Domain
        The coordinates, the time step and the units.
    has_targets : bool
    device : torch.device
        Where the batches are delivered.
    """

    has_targets: bool
    device: torch.device
    _unused: tuple[str, ...]
    _steps_in_window: int = 1  # the items into which `single_steps` has cut each window

    def __len__(self) -> int:
        return len(self._items[0])

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor | None]:
        [(x, y)] = self.batches([[range(len(self))[index]]])
        return x[0], None if y is None else y[0]

    def __repr__(self) -> str:
        return f"<Dataset {self.summary()}>"

    def summary(self) -> str:
        """Say in one line how the data were read."""
        wraps = per_axis("periodic", self.description.periodic, self.task.n_dims)
        axes = [a.summary(periodic=w) for a, w in zip(self.domain.axes, wraps, strict=True)]
        items = f" ({len(self)} items)" if len(self) != self.n_samples else ""
        steps = f", {self.task.n_steps} step(s)" if self.task.kind != "field" else ""
        parts = [
            f"{self.name}: {self.n_samples} samples{items} on a grid of "
            f"{'x'.join(map(str, self.grid_shape))} ({'; '.join(axes)})",
            f"a {self.task}{steps}" + (f" of {self.domain.time}" if self.domain.time.step else ""),
        ]
        if self.domain.output_axes:
            parts.append(f"the targets have {'x'.join(map(str, self.output_shape))} points")
        if masked := [column.name for column in self._columns if column.rows.gaps.any()]:
            parts.append(f"missing points are masked in {', '.join(masked)}")
        if n_breaks := self._is_break().sum():
            parts.append(f"no window spans the {n_breaks} break(s) in time")
        if self._unused:
            parts.append(f"not used: {', '.join(self._unused[:8])}")
        return "; ".join(parts)

    def batches(self, indices: Iterable[Any]) -> Iterator[tuple[torch.Tensor, torch.Tensor | None]]:
        """Yield the inputs and targets of each list of items, reading ahead from the disk."""
        for x, y, *_ in self.load(indices):
            yield x.to(self.item_type), None if y is None else y.to(self.item_type)

    def load(self, indices: Iterable[Any]) -> Iterator[Batch]:
        """Do as `batches` does, with the forcing, the points and every digit that is held."""
        if not self.is_streamed:
            yield from map(self._assemble, map(self._gather, indices))
            return
        pending: deque[Future[Pieces]] = deque()
        with ThreadPoolExecutor(1, thread_name_prefix="safdno-data") as reader:
            for items in indices:
                pending.append(reader.submit(self._gather, items))
                if len(pending) > _BATCHES_AHEAD:
                    yield self._assemble(pending.popleft().result())
            while pending:
                yield self._assemble(pending.popleft().result())

    def to(self, device: str | torch.device) -> Self:
        """Deliver batches on a device, and keep the data there if they fit with room to spare."""
        device, columns = torch.device(device), self._columns
        n_bytes = sum(column.rows.n_bytes for column in columns)
        if device.type == "cuda" and n_bytes <= _DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]:
            columns = tuple(replace(c, rows=c.rows.held_on(device)) for c in columns)
        return replace(self, _columns=columns, device=device)

    def select_items(self, items: Any) -> Self:
        """Make a sample of each of these items."""
        samples, starts = self._items[:, np.asarray(items)]
        return replace(self.stretches(samples, starts, self._window), _steps_in_window=1)

    def labels_of_items(self) -> np.ndarray:
        """Give the coordinate, or else the number, of each item's sample."""
        return self._samples["label"][self._items[0]]

    def times_of(self, item: int) -> np.ndarray:
        """Give the times that the file has from an item's first frame on, if it has any."""
        sample, start = self._items[:, item]
        return self._times[
            self._samples["first_time"][sample] + start : self._samples["end_time"][sample]
        ]

    def single_times(self) -> Self:
        """Turn a query task into a field task that has an item for each sample and time."""
        if self.task.kind != "query":
            raise ValueError(f"{self.name} has no query time.")
        return replace(self, task=replace(self.task, kind="field", n_steps=1), _query=self.task)

    def single_steps(self) -> Self:
        """Make an item of each step of the trajectories, but those that `window_step` skips."""
        if self.task.kind != "trajectory" or self.task.n_steps == 1 or not self.has_targets:
            return self
        steps = replace(self, task=replace(self.task, n_steps=1))
        if 0 < self._window_step <= self.task.n_steps:  # also those after the last whole window
            return replace(steps, description=self.description.replace({"window_step": 1}))
        return replace(steps, _steps_in_window=self.task.n_steps)

    def with_outputs(self, n_channels: int) -> Self:
        """Name the outputs of a model that has no record of its data: one variable, ``y``."""
        names = [f"y[{channel}]" for channel in range(n_channels)] if n_channels > 1 else ["y"]
        return replace(self, task=self.task.replace({"output_names": names}))

    def check_matches(self, task: Task) -> None:
        """Raise ValueError unless a model trained on `task` applies to these data."""
        (self._query or self.task).check_matches(task, self.name)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the values and items, which is the same wherever they are stored."""
        task = self.task
        shapes = [task.kind, task.in_channels, task.out_channels, task.n_steps, self.grid_shape]
        digest = hashlib.sha256(json.dumps([*shapes, self._window_step]).encode())
        digest.update(self.n_frames.astype("<i8").tobytes())
        for column in self._columns:
            rows = column.rows_of(*self._frames_in_use(column))
            digest.update(column.rows.checksums[rows].astype("<u4").tobytes())
        return digest.hexdigest()[:32]

    @property
    def _window(self) -> int:
        """Frames that one item takes from the targets."""
        return self.task.frames_in + (self.task.n_steps if self.has_targets else 0)

    @property
    def _window_step(self) -> int:
        if self._query:
            return 1
        return (self.description.window_step or 0) if self.has_targets else 0

    @cached_property
    def _items(self) -> np.ndarray:
        """The sample of each item, and below it the first frame."""
        samples, frames = self._frames_in_use()
        starts = np.flatnonzero((frames == 0) | self._is_break())  # of the unbroken stretches
        # Single steps come from whole windows: place those first, and then list their steps.
        whole_window = self._window + self._steps_in_window - 1
        spare = np.diff(starts, append=len(frames)) - whole_window
        if self.task.kind == "trajectory" or self._query:
            counts = np.where(spare < 0, 0, 1 + spare // (self._window_step or len(frames)))
        else:
            counts = np.ones_like(starts)
        stretch, number = numbered(counts)
        firsts = starts[stretch] + number * self._window_step
        firsts = np.unique(firsts[:, None] + np.arange(self._steps_in_window))
        return np.stack([samples[firsts], frames[firsts]])

    def _gather(self, items: Any) -> Pieces:
        items = torch.as_tensor(items).numpy(force=True)
        if not (items.size and items.min() >= 0 and items.max() < len(self)):
            raise IndexError(f"A batch needs items from 0 to {len(self) - 1}; got {items}.")
        samples, starts = self._items[:, items, None]
        task = self.task
        n_forced = task.n_steps + 1 if task.sees_next_forcing else task.n_steps
        frames = {
            "target": starts + np.arange(self._window),
            "forcing": starts + task.frames_in - 1 + np.arange(n_forced),
        }
        pieces: Pieces = {}
        for column in self._columns:
            rows = column.rows_of(samples, frames.get(column.use, 0))
            pieces.setdefault(column.use, []).append(column.rows.take(rows))
        if self._query or task.kind == "query":
            times = torch.from_numpy((self._query or task).query_time(starts)).float()
            pieces.setdefault("input", []).append(times.view(-1, *[1] * (2 + task.n_dims)))
        return {use: [self._ready_to_send(piece) for piece in each] for use, each in pieces.items()}

    def _ready_to_send(self, piece: torch.Tensor) -> torch.Tensor:
        """Lock a piece's pages: only such memory is copied to a GPU without a wait."""
        return piece.pin_memory() if self.device.type == "cuda" and piece.is_cpu else piece

    def _assemble(self, pieces: Pieces) -> Batch:
        def joined(use: str, shape: tuple[int, ...]) -> torch.Tensor:
            sent = [p.to(self.device, non_blocking=self.device.type != "cpu") for p in pieces[use]]
            return _joined([piece.expand(-1, -1, -1, *shape) for piece in sent], 2)

        task, inputs = self.task, []
        y = forcing = None
        points = None if self.has_targets else self.domain.shared_points()
        if "target" in pieces:
            shape = self.grid_shape if task.frames_in else self.output_shape
            frames = joined("target", shape)
            if task.frames_in:
                inputs.append(frames[:, : task.frames_in].flatten(1, 2))
            if self.has_targets:
                y = frames[:, task.frames_in :].contiguous()
                y = y[:, 0] if task.kind == "field" else y
        if "input" in pieces:
            inputs.append(joined("input", self.grid_shape)[:, 0])
        if "forcing" in pieces:
            forcing = joined("forcing", self.grid_shape)
            if task.sees_next_forcing:
                forcing = torch.cat([forcing[:, :-1], forcing[:, 1:]], dim=2)
            inputs.append(forcing[:, 0])
        if "points" in pieces:
            points = joined("points", self.output_shape)[:, 0].mT
        points = None if points is None else points.to(self.device)
        return Batch(_joined(inputs, 1), y, forcing, points)


def _joined(pieces: list[torch.Tensor], dim: int) -> torch.Tensor:
    return torch.cat(pieces, dim) if len(pieces) > 1 else pieces[0].contiguous()
