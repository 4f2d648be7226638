"""Making a data set from files, from xarray objects or from arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from hardy.arguments import Progress, per_axis
from nn.data.columns import read_columns, sample_table
from nn.data.dataset import Dataset
from nn.data.description import DataDescription
from nn.data.domain import Domain
from nn.data.grids import IGNORE_ADVICE
from nn.data.plan import Plan, Request, make_plan
from nn.data.record import DataRecord, record_of, survey
from nn.data.renaming import Subset, fitted_to, without_absent_points
from nn.data.shapes import is_refinement
from nn.data.sources import Part, is_xarray, join_variables, open_source
from nn.data.task import Task
from nn.data.torch_files import wrap_array
from nn.data.variables import Variable, parse_range, positions

_ARRAYS = "the arrays"


def open_dataset(
    source: Any,
    description: DataDescription | None = None,
    *,
    samples: str | slice | None = None,
    like: torch.nn.Module | Dataset | DataRecord | None = None,
    task: Task | None = None,
    subset: Subset = "test",
    inputs_only: bool = False,
    progress: Progress | None = None,
    **fields: Any,
) -> Dataset:
    """Open data, and check every value that will be used.

    Parameters
    ----------
    source : path, xarray object, a list of either, or one array
        Files, Zarr stores, folders or patterns. The samples of several are joined.
    description : DataDescription, optional
        How to read them; `fields` change single entries, as in ``stride=2``.
    samples : str or slice, optional
        The samples to use, such as ``"0:1000"`` or ``"-200:"``.
    like : trained model or Dataset, optional
        Read as these training data were, and refuse another extent, time step or unit. The
        variables may have other names, or keep their channels on another axis.
    task : Task, optional
        With a `description`, the same for the channels alone.
    subset : {"test", "validation", "train"}
        Which counterpart of a name such as ``x_train`` is read then, if there is one.
    inputs_only : bool
        Read only what a model needs to predict; of a trajectory, its first frames.
    progress : callable, optional
        Called with the work done and its total.

    Raises
    ------
    ValueError
        If a file is damaged, a value is missing, files disagree or the layout is ambiguous.
    """
    picked = parse_range(samples) if isinstance(samples, str) else samples or slice(None)
    if not isinstance(picked, slice) or (picked.step or 1) < 0:
        raise ValueError(f"`samples` is {samples!r}; write a rising range, such as '0:100'.")
    record = _record(like, description, task)
    description = _amended(description or (record.description if record else None), fields)
    name, parts = open_source(source)
    wanted = [Variable.parse(text).name for text in description.inputs + description.targets]
    parts = join_variables(parts, wanted)
    if record is not None and not fields.keys() & {"inputs", "targets"}:
        # A range of samples most likely counts within the training arrays, if those are there.
        subset = "train" if samples else subset
        description = fitted_to(
            parts[0], description, record.task, subset=subset, inputs_only=inputs_only
        )
    if record is not None and "points" not in fields:
        description = without_absent_points(parts[0], description, inputs_only=inputs_only)
    if record is not None and record.domain and inputs_only and fields.get("grid_shape"):
        description = description.replace({"points": ()})
        record = replace(record, domain=replace(record.domain, output_axes=()))
    request = Request(name=name, description=description, samples=picked, inputs_only=inputs_only)
    if record is None:
        plan = make_plan(parts, request)
    else:
        request = replace(request, task=record.task, domain=record.domain)
        plan = _plan_for_model(parts, request, record)
    return _read(_with_output_grid(plan, request, fields), request, progress)


def from_arrays(
    inputs: Any,
    targets: Any = None,
    description: DataDescription | None = None,
    *,
    points: Any = None,
    coords: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Dataset:
    """Make a data set from arrays, tensors or xarray objects, which are never changed.

    Parameters
    ----------
    inputs, targets : array, or dict of arrays
        With samples on the first axis, and channels next, last or absent. A single array is
        named ``x`` or ``y``. A key may name the axes, as in ``"u:sample,time,x"``. Trajectories
        need no `inputs`; without `targets`, the data set serves only to predict.
    description : DataDescription, optional
        How to read them; `fields` change single entries, as in ``axes="sample,x,y,channel"``.
    points : array, optional
        Where targets of the shape ``(sample, [channel,] point)`` lie: ``(point, n_dims)`` or
        ``(sample, point, n_dims)``, in the grid's coordinates or else in [0, 1].
    coords : dict of arrays, optional
        The coordinates of the axes ``x``, ``y``, ``z`` and ``time``.

    Examples
    --------
    >>> field, viscosity = np.ones((10, 32, 32)), np.linspace(0.1, 1, 10)
    >>> x, y = from_arrays({"a": field, "nu": viscosity}, field)[0]
    >>> tuple(x.shape), tuple(y.shape)
    ((2, 32, 32), (1, 32, 32))
    """
    description = _amended(description, fields)
    sides = {"inputs": _named(inputs, "x"), "targets": _named(targets, "y")}
    sides["points"] = _named(points, "points")
    entries = [entry for side in sides.values() for entry in side.items()]
    values = {Variable.parse(key).name: each for key, each in entries}
    if len(values) < max(len(entries), 1):
        raise ValueError("Pass at least one array, and give each a name of its own.")
    description = description.replace(
        {side: getattr(description, side) or tuple(named) for side, named in sides.items()}
    )
    request = Request(
        name=_ARRAYS, description=description, samples=slice(None), inputs_only=targets is None
    )
    plan = make_plan([_part_of(values, coords or {})], request)
    for name in coords or ():
        if f"{name}-coordinate" in plan.unused:
            raise ValueError(
                f"`coords` has {name!r}, which fits no axis. Name it x, y, z or time, and give "
                "one rising or falling value for each point of that axis."
            )
    return _read(_with_output_grid(plan, request, fields), request, None)


def read_part(part: Part, description: DataDescription) -> Dataset:
    """Make a data set of all the samples of a part."""
    request = Request(
        name=part.name, description=description, samples=slice(None), inputs_only=False
    )
    return _read(make_plan([part], request), request, None)


def _named(side: Any, default: str) -> Mapping[str, Any]:
    if side is None:
        return {}
    if isinstance(side, Mapping):
        return side
    return {(is_xarray(side) and side.name) or default: side}


def _part_of(values: Mapping[str, Any], coords: Mapping[str, Any]) -> Part:
    homes = {}
    for name, each in values.items():
        if is_xarray(each):
            from safdno_io.labelled import from_xarray

            homes[name] = from_xarray(each.rename(f"{name} "), _ARRAYS)  # no coordinate's name
    arrays = {
        name: homes[name].arrays[f"{name} "] if name in homes else wrap_array(each, _ARRAYS)
        for name, each in values.items()
    }
    arrays |= {f"{name}-coordinate": wrap_array(each, _ARRAYS) for name, each in coords.items()}
    return Part(_ARRAYS, arrays, homes=homes)


def _record(like: Any, description: DataDescription | None, task: Task | None) -> DataRecord | None:
    if isinstance(like, Dataset):
        return DataRecord(like.description, like.task, like.domain)
    if like is not None:
        return like if isinstance(like, DataRecord) else record_of(like)
    return None if task is None else DataRecord(description or DataDescription(), task)


def _amended(description: DataDescription | None, fields: dict[str, Any]) -> DataDescription:
    table = (description or DataDescription()).to_dict()
    if fields.get("axes"):  # they would otherwise lose to the axes that were recorded
        for side in table.keys() & {"inputs", "targets"}:
            variables = map(Variable.parse, table[side])
            table[side] = [v.name if "x" in v.roles else str(v) for v in variables]
    return DataDescription.from_dict(table | fields)


def _plan_for_model(parts: Sequence[Part], request: Request, record: DataRecord) -> Plan:
    try:
        plan = make_plan(parts, request)
    except ValueError as error:
        raise ValueError(f"{error} The model is for a {record.task}.") from None
    if not plan.task.output_names:
        plan = replace(plan, task=replace(plan.task, output_names=record.task.output_names))
    plan.task.check_matches(record.task, request.name)
    _check_lone_sample(plan, record, request.name)
    _check_not_transposed(plan, record, request.name)
    record.check_domain(plan.domain, plan.description, request.name)
    if record.domain is not None and request.inputs_only:
        plan = replace(plan, domain=_completed(plan.domain, record.domain))
    return plan


def _check_lone_sample(plan: Plan, record: DataRecord, name: str) -> None:
    """Take an array that lacks the axis of samples for one sample only if its grid says so."""
    named = map(Variable.parse, plan.description.inputs + plan.description.targets)
    batched = {variable.name for variable in named if "sample" in variable.roles}
    shape = tuple(axis.size for axis in plan.domain.axes)
    trained = tuple(axis.size for axis in record.domain.axes) if record.domain else ()
    for selection in (track.first for track in plan.simulations[0].tracks):
        is_lone = selection.name in batched and "sample" not in selection.roles
        is_clear = (
            selection.array.dims
            or len(shape) == 1
            or shape == trained
            or is_refinement(shape, trained)
        )
        if is_lone and not is_clear:
            raise ValueError(
                f"{name}: {selection.name!r} has the shape {selection.array.shape}, an axis too "
                f"few for the model's {record.task}. If it is one sample, name its `axes`."
            )


def _check_not_transposed(plan: Plan, record: DataRecord, name: str) -> None:
    """Refuse the training grid's lengths in another order, if no coordinates vouch for them."""
    own, trained = plan.domain.axes, record.domain.axes if record.domain else ()
    shape, expected = (tuple(axis.size for axis in axes) for axes in (own, trained))
    is_located = all(axis.values is not None for axis in (*own, *trained))
    is_permuted = shape != expected and sorted(shape) == sorted(expected)
    if is_permuted and plan.description.coordinates and not is_located:
        raise ValueError(
            f"{name} has the grid {shape} and the training data have {expected}, so its axes "
            f"seem to be in another order. Name them with `axes`, {IGNORE_ADVICE}."
        )


def _completed(domain: Domain, trained: Domain) -> Domain:
    """Take from the training data what a file of inputs alone does not say."""
    step = domain.time.step or trained.time.step_in(domain.time)
    time = replace(domain.time, step=step, has_fixed_days=trained.time.has_fixed_days)
    time = time if domain.time.attributes else trained.time
    domain = replace(domain, time=time, attributes={**trained.attributes, **domain.attributes})
    if not trained.output_axes or domain.has_points:
        return domain
    if trained.has_points and not trained.mesh:
        raise ValueError(
            "Each of the model's training samples had its own points; name the variables that "
            "hold those to predict at with `points`, or give a `grid_shape`."
        )
    return replace(domain, output_axes=trained.output_axes, mesh=trained.mesh)


def _with_output_grid(plan: Plan, request: Request, fields: Mapping[str, Any]) -> Plan:
    """Put the predictions on the grid that the caller asked for."""
    if fields.get("grid_shape") is None:
        return plan
    domain, n_dims = plan.domain, len(plan.domain.axes)
    shape = per_axis("grid_shape", plan.description.grid_shape, n_dims)
    if not request.inputs_only:
        own = tuple(axis.size for axis in domain.output_axes or domain.axes)
        if per_axis("grid_shape", fields["grid_shape"], n_dims) != own:
            raise ValueError(f"`grid_shape` is for predicting; the targets have the grid {own}.")
        return plan
    if shape == tuple(axis.size for axis in domain.axes):
        return replace(plan, domain=replace(domain, output_axes=()))
    conventions = per_axis("grid", plan.description.grid or "left", n_dims)
    axes = [a.resized(n, c) for a, n, c in zip(domain.axes, shape, conventions, strict=True)]
    return replace(plan, domain=replace(domain, output_axes=tuple(axes), mesh={}))


def _read(plan: Plan, request: Request, progress: Progress | None) -> Dataset:
    segment = plan.description.segment_frames
    table, times = sample_table(plan)
    dataset = Dataset(
        name=request.name,
        task=plan.task,
        description=plan.description,
        domain=plan.domain,
        has_targets=not request.inputs_only,
        device=torch.device("cpu"),
        _columns=tuple(read_columns(plan, progress)),
        _samples=table,
        _times=times,
        _unused=plan.unused,
    )
    dataset.check_missing(may_vary=request.task is not None and request.inputs_only)
    if plan.domain.has_points and dataset.has_targets:
        _check_points(dataset)
    if segment and dataset.has_targets:
        counts = dataset.n_frames // segment
        starts = np.concatenate([segment * np.arange(count) for count in counts])
        dataset = dataset.stretches(np.repeat(np.arange(len(counts)), counts), starts, segment)
    if segment:
        what = f"segments in {request.name}"
        dataset = dataset.select(positions(request.samples, dataset.n_samples, what))
    if not len(dataset):
        raise ValueError(
            f"{request.name} has breaks in {plan.domain.time.name!r}, and no stretch between them "
            "is long enough for one window; lower `frames_in` or `frames_out`."
        )
    return dataset


def _check_points(dataset: Dataset) -> None:
    """Refuse points outside the grid, which are most likely in other units."""
    for batch in survey(dataset):
        assert batch.points is not None
        if batch.points.shape[-1] != dataset.task.n_dims:
            raise ValueError(
                f"{dataset.name}: `points` gives {batch.points.shape[-1]} coordinate(s) for a grid "
                f"of {dataset.task.n_dims} dimension(s)."
            )
        for axis, along in zip(dataset.domain.axes, batch.points.unbind(-1), strict=True):
            start, end = 0.0, 1.0
            if axis.values is not None:  # the widest interval that the points could stand for
                start, end = axis.extent("centers")[0], axis.extent("left")[1]
            slack = 1e-6 * (end - start)
            if not (along.min() >= start - slack and along.max() <= end + slack):
                raise ValueError(
                    f"{dataset.name}: the points lie from {along.min():.6g} to {along.max():.6g} "
                    f"along {axis.name!r}, but the grid from {start:.6g} to {end:.6g}."
                )
