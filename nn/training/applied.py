"""Applying any module at the points of a data set: its orientation, mask and output places."""

from dataclasses import replace

import torch

from hardy.arguments import per_axis
from nn.acceleration import uncompiled
from nn.data import Batch, Dataset
from nn.data.grids import GridAxis
from nn.data.record import record_of
from nn.model.axes import Axis, constant
from nn.model.network import SAFDNO
from nn.model.normalization import Normalization
from nn.model.readout import Readout
from nn.model.sizing import check_fits
from nn.training.feedback import placement, predict_steps


def normalization_of(model: torch.nn.Module) -> Normalization | None:
    """Give the normalization of a SAFDNO, or of a module in `Normalized`."""
    normalization = getattr(model, "normalization", None)
    return normalization if isinstance(normalization, Normalization) else None


def grid_option(name: str, model: torch.nn.Module, dataset: Dataset) -> tuple:
    """Look `grid` or `periodic` up in the data, or else in the model; None if neither says."""
    value = getattr(dataset.description, name)
    if value is None:
        value = getattr(getattr(model, "config", None), name, None)
    return per_axis(name, value, dataset.task.n_dims)


class Applied(torch.nn.Module):
    """A model that takes and gives the batches of one data set, which must suit it."""

    def __init__(self, model: torch.nn.Module, dataset: Dataset) -> None:
        super().__init__()
        self.model, self.task = model, dataset.task
        self.record = record = record_of(model)
        if record is not None:
            record.check(dataset)
        self.is_ours = isinstance(uncompiled(model), SAFDNO)
        if self.is_ours:
            check_fits(model.config, dataset)  # type: ignore[arg-type]
        self.dtype = placement(model)[1]
        self.output_type = torch.promote_types(self.dtype, dataset.item_type)
        self.has_input_mask = dataset.has_input_mask
        normalization = normalization_of(model)
        if normalization is not None and normalization.needs_float64:
            self.output_type = torch.float64
        self.has_points = dataset.domain.has_points
        self.shared_points = dataset.domain.shared_points()
        own = dataset.domain.axes
        # A model with no record of its axes takes the points as they are stored, evenly spaced.
        bare = tuple(replace(axis, values=None) for axis in own)
        trained = record.domain.axes if record and record.domain else bare
        self.trained_axes = trained
        self.even_axes = self._even_axes(dataset)
        self.axes = self._placed(own)
        self.output_axes = None
        if dataset.domain.output_axes and not self.has_points:
            self.output_axes = self._placed(dataset.domain.output_axes)
        # Dims that fall in the training data, and those that run the other way in these data.
        self.descending = _flips([axis.is_descending for axis in trained])
        self.input_flips = self._flips_from(own)
        self.output_flips = self._flips_from(dataset.domain.output_axes or own)

    def forward(self, x: torch.Tensor, points: torch.Tensor | None = None) -> torch.Tensor:
        """Make one call. A trajectory's next frame stays on the grid, to be fed back."""
        targets = None if self.task.frames_in else self._targets(points)
        given = x.flip(self.input_flips) if self.input_flips else x
        output = (
            self._call_ours(given, targets) if self.is_ours else self._call_other(given, targets)
        )
        flips = self.input_flips if targets is None else self.output_flips
        output = output.flip(flips) if flips else output
        if self.has_input_mask and self.task.frames_in:
            last = x[:, self.task.last_frame]
            if output.shape == last.shape:  # `predict_steps` explains any other shape
                output = output.masked_fill(last.isnan(), torch.nan)
        return output

    def predict(self, batch: Batch, n_steps: int | None = None) -> torch.Tensor:
        """Predict all the steps of a batch: ``(batch, n_steps, out_channels, *grid)``."""
        steps = predict_steps(
            lambda x: self(x, batch.points),
            batch.x,
            self.task,
            n_steps or self.task.n_steps,
            forcing=batch.forcing,
        )
        frames = torch.stack([call.prediction for call in steps], dim=1)
        if not self.task.frames_in or self.output_axes is None:
            return frames
        return self.resample(frames.flatten(0, 1), self.axes).unflatten(0, frames.shape[:2])

    def resample(self, fields: torch.Tensor, axes: list[Axis]) -> torch.Tensor:
        """Bring fields from `axes` to the grid of the outputs, both as the data are oriented."""
        flips = list(set(self.input_flips) ^ set(self.descending))
        readout = Readout(axes, self.output_axes or self.axes)
        return readout.physical(fields.flip(flips), masked=bool(fields.isnan().any())).flip(flips)

    def missing_outputs(self, batch: Batch, shape: tuple[int, ...]) -> torch.Tensor:
        """Mark the points, ``(batch, out_channels, *shape)``, that have no value."""
        x, record = batch.x, self.record
        if self.task.frames_in:
            last = x[:, self.task.last_frame]
            return (self.resample(last, self.axes) if self.output_axes else last).isnan()
        is_missing = x.new_zeros((len(x), self.task.out_channels or 1, *shape), dtype=torch.bool)
        if (field := self.mean_field(shape)) is not None:
            is_missing |= field[0].isnan().to(x.device)
        for obstacle in record.obstacles if record else ():
            covered = torch.where(obstacle.covers(x), torch.nan, 0.0)[:, None]
            covered = self.resample(covered, self.axes) if self.output_axes else covered
            is_missing[:, obstacle.output] = covered[:, 0].isnan()
        return is_missing

    def mean_field(self, shape: tuple[int, ...]) -> torch.Tensor | None:
        """Give the training targets' mean on the grid `shape` of the outputs, if it can be."""
        record = self.record
        if record is None or record.mean_field is None:
            return None
        field = record.mean_field
        if self.has_points and (field.shape[2:] != shape or not self._has_trained_points()):
            return None
        field = field.flip(self.output_flips)
        if field.shape[2:] == shape:
            return field
        if record.domain is None or record.domain.has_points:
            return None
        return self.resample(field, self._placed(record.domain.output_axes or record.domain.axes))

    def _has_trained_points(self) -> bool:
        """Tell whether the sensors are those of the training data, in the same order."""
        trained = self.record.domain.shared_points() if self.record and self.record.domain else None
        if trained is None or self.shared_points is None:
            return trained is None and self.shared_points is None
        if trained.shape != self.shared_points.shape:
            return False
        return torch.allclose(trained, self.shared_points, rtol=1e-6, atol=0)

    def _even_axes(self, dataset: Dataset) -> list[Axis]:
        if self.is_ours:
            return uncompiled(self.model).axes_for(dataset.grid_shape)  # type: ignore[operator]
        options = (grid_option(name, self.model, dataset) for name in ("grid", "periodic"))
        described = zip(dataset.grid_shape, *options, strict=True)
        return [Axis(size, grid or "left", bool(wraps), 0.0) for size, grid, wraps in described]

    def _placed(self, axes: tuple[GridAxis, ...]) -> list[Axis]:
        """Put the axes' points in the unit domain, which stands for the training data's."""
        placed = []
        for axis, trained, even in zip(axes, self.trained_axes, self.even_axes, strict=True):
            positions = axis.positions_in(trained, even.convention)
            placed.append(even.resized(axis.size) if positions is None else even.at(positions))
        return placed

    def _flips_from(self, axes: tuple[GridAxis, ...]) -> list[int]:
        """List the dims that run the other way than in training, as far as both files say."""
        if axes[0].role == "point":
            return []
        return _flips(list(map(GridAxis.opposes, axes, self.trained_axes)))

    def _targets(self, points: torch.Tensor | None) -> list[Axis] | torch.Tensor | None:
        if points is None:
            return self.output_axes
        pairs = zip(self.trained_axes, self.even_axes, strict=True)
        extents = [(0.0, 1.0) if a.values is None else a.extent(b.convention) for a, b in pairs]
        start, end = (
            constant(ends, points.dtype, points.device) for ends in zip(*extents, strict=True)
        )
        return (points - start) / (end - start)

    def _call_ours(
        self, x: torch.Tensor, targets: list[Axis] | torch.Tensor | None
    ) -> torch.Tensor:
        is_plain = targets is None and self.axes == self.even_axes
        if is_plain:  # hooks, subclasses and compiled wrappers then see an ordinary call
            return self.model(x)
        return uncompiled(self.model).read(x, self.axes, targets)  # type: ignore[operator]

    def _call_other(
        self, x: torch.Tensor, targets: list[Axis] | torch.Tensor | None
    ) -> torch.Tensor:
        normalization = normalization_of(self.model)
        if self.has_input_mask and not (normalization and normalization.masked):
            mean = normalization.in_mean if normalization else x.new_zeros(1)
            x = torch.where(x.isnan(), mean.view(-1, *[1] * self.task.n_dims), x)
        output = self.model(x if normalization else x.to(self.dtype))
        if targets is None or output.shape[2:] != x.shape[2:]:  # it may resample by itself
            return output
        readout = Readout(self.axes, targets)
        moved = readout.physical(output.flip(self.descending), masked=self.has_input_mask)
        return moved if isinstance(targets, torch.Tensor) else moved.flip(self.descending)


def _flips(is_turned: list[bool]) -> list[int]:
    return [dim for dim, turned in enumerate(is_turned, 2) if turned]
