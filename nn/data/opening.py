"""Making a data set from files or from arrays."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from nn.data import limits
from nn.data.dataset import Column, Dataset
from nn.data.description import DataDescription
from nn.data.formats.stored import Container, MemoryArray
from nn.data.matching import Subset, held_out, loosened
from nn.data.plan import Plan, make_plan
from nn.data.rows import Rows
from nn.data.sources import Source, open_source
from nn.data.task import Task
from nn.data.variables import Variable, parse_range, positions

Progress = Callable[[int, int], None]


def open_dataset(
    source: Source,
    description: DataDescription | None = None,
    *,
    samples: str | slice | None = None,
    task: Task | None = None,
    subset: Subset = "test",
    inputs_only: bool = False,
    progress: Progress | None = None,
    **fields: Any,
) -> Dataset:
    """Open data files, and check every value that will be used.

    Parameters
    ----------
    source : path, or list of paths
        Files, folders or patterns. The samples of several files are joined.
    description : DataDescription, optional
        How to read them; `fields` change single entries, as in ``stride=2``.
    samples : str or slice, optional
        The samples to use, such as ``"0:1000"`` or ``"-200:"``.
    task : Task, optional
        What a model was trained on, which these data must match. They may then have other
        names than the description's, or keep their channels on another axis.
    subset : {"test", "validation"}
        With `task`, which counterpart of a name such as ``x_train`` is read, if there is one.
    inputs_only : bool
        Read only what a model needs to predict; of a trajectory, its first frames.
    progress : callable, optional
        Called with the work done and its total.

    Raises
    ------
    ValueError
        If a file is damaged, a value is missing, counts differ or the layout is ambiguous.
    """
    description = _described(description, fields)
    picked = parse_range(samples) if isinstance(samples, str) else samples or slice(None)
    if not isinstance(picked, slice) or (picked.step or 1) < 0:
        raise ValueError(f"Got {samples=}; write a rising range, such as '0:100'.")
    name, containers = open_source(source)

    def plan_for(description: DataDescription) -> Plan:
        plan = make_plan(name, containers, description, samples=picked, inputs_only=inputs_only)
        if task is None:
            return plan
        if not plan.task.output_names:
            plan = replace(plan, task=replace(plan.task, output_names=task.output_names))
        plan.task.check_matches(task, name)
        return plan

    if task is None:
        return _read(name, plan_for(description), picked, progress)
    if not fields.keys() & {"inputs", "targets"}:
        # A range of samples most likely counts within the training arrays, if those are there.
        description = held_out(description, containers[0], subset, only_absent=bool(samples))
    try:
        plan = plan_for(description)
    except ValueError as error:
        try:
            plan = plan_for(loosened(description, containers[0], inputs_only=inputs_only))
        except ValueError:
            needs = "" if str(task) in str(error) else f" The model is for a {task}."
            raise ValueError(f"{error}{needs}") from None
    return _read(name, plan, picked, progress)


def from_arrays(
    inputs: Any, targets: Any = None, description: DataDescription | None = None, **fields: Any
) -> Dataset:
    """Make a data set from arrays or tensors, which are never changed.

    Parameters
    ----------
    inputs, targets : array, or dict of arrays
        With samples on the first axis, and channels next, last or absent. A single array is
        named ``x`` or ``y``. A key may name the axes, as in ``"u:sample,time,x"``. Trajectories
        need no `inputs`; without `targets`, the data set serves only to predict.
    description : DataDescription, optional
        How to read them; `fields` change single entries, as in ``axes="sample,x,y,channel"``.

    Examples
    --------
    >>> field, viscosity = np.ones((10, 32, 32)), np.linspace(0.1, 1, 10)
    >>> x, y = from_arrays({"a": field, "nu": viscosity}, field)[0]
    >>> tuple(x.shape), tuple(y.shape)
    ((2, 32, 32), (1, 32, 32))
    """
    description = _described(description, fields)
    sides = [
        {} if side is None else side if isinstance(side, Mapping) else {name: side}
        for name, side in (("x", inputs), ("y", targets))
    ]
    entries = [entry for side in sides for entry in side.items()]
    arrays = {Variable.parse(key).name: MemoryArray.wrap(values) for key, values in entries}
    if len(arrays) < max(len(entries), 1):
        raise ValueError("Pass at least one array, and give each a name of its own.")
    description = replace(
        description,
        inputs=description.inputs or tuple(sides[0]),
        targets=description.targets or tuple(sides[1]),
    )
    name, everything = "the arrays", slice(None)
    containers = [Container(name, arrays, "memory")]
    plan = make_plan(name, containers, description, samples=everything, inputs_only=targets is None)
    return _read(name, plan, everything, None)


def _described(description: DataDescription | None, fields: dict[str, Any]) -> DataDescription:
    table = (description or DataDescription()).to_dict()
    if fields.get("axes"):  # they would otherwise lose to the axes that were recorded
        for side in table.keys() & {"inputs", "targets"}:
            variables = map(Variable.parse, table[side])
            table[side] = [v.name if "x" in v.roles else str(v) for v in variables]
    return DataDescription.from_dict(table | fields)


def _read(name: str, plan: Plan, samples: slice, progress: Progress | None) -> Dataset:
    by_variable = list(zip(*(part.selections for part in plan.parts), strict=True))
    for selection in itertools.chain(*by_variable):
        selection.check_written()
    sizes = [sum(math.prod(selection.shape) for selection in each) for each in by_variable]
    done = 0

    def advance(n_values: int) -> None:
        nonlocal done
        done += n_values
        if progress is not None:
            progress(done, 2 * sum(sizes))

    segment = plan.description.segment_frames if plan.has_targets else None
    part, index, first_frame, n_frames = _sample_table(plan, segment)
    columns = []
    for place, selections in enumerate(by_variable):
        # Small variables, such as parameters, stay in memory while the large ones stream.
        n_held = sum(size for size in sizes if size <= sizes[place])
        rows = Rows(selections, in_memory=4 * n_held <= limits.MEMORY_BYTES, advance=advance)
        n_samples, n_times = np.array([selection.shape[:2] for selection in selections])[part].T
        offsets = index % n_samples * n_times + first_frame * (place >= plan.n_inputs)
        columns.append(Column(rows, rows.starts[part] + offsets))
    dataset = Dataset(
        name=name,
        task=plan.task,
        description=plan.description,
        grid_shape=plan.grid_shape,
        device=torch.device("cpu"),
        _inputs=tuple(columns[: plan.n_inputs]),
        _targets=tuple(columns[plan.n_inputs :]),
        _n_frames=n_frames,
        _has_targets=plan.has_targets,
        _unused=_unused(plan),
    )
    if plan.description.segment_frames:
        return dataset.select(positions(samples, dataset.n_samples, f"segments in {name}"))
    return dataset


def _sample_table(plan: Plan, segment: int | None) -> Sequence[np.ndarray]:
    """Give each sample's part, its index there, its first frame and its number of frames."""
    tables = []
    for number, part in enumerate(plan.parts):
        n_frames = segment or part.length("time")
        index, piece = np.indices((part.length("sample"), part.length("time") // n_frames))
        columns = np.broadcast_arrays(number, index, piece * n_frames, n_frames)
        tables.append(np.reshape(columns, (4, -1)))
    return list(np.hstack(tables))


def _unused(plan: Plan) -> tuple[str, ...]:
    container = plan.parts[0].selections[0].container
    named = plan.description.inputs + plan.description.targets
    used = {container.find(Variable.parse(text).name) for text in named}
    return tuple(name for name in container.arrays if name not in used)
