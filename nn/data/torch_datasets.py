"""Training on any torch ``Dataset``, whose items are fetched anew each time they are used."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, Subset

from nn.data.dataset import Dataset, Pieces
from nn.data.description import DataDescription
from nn.data.limits import MAX_ITERATED_BYTES, MAX_ITERATED_ITEMS
from nn.data.opening import from_arrays, open_dataset, read_part
from nn.data.shapes import possible_grids, readings
from nn.data.sources import Part, is_xarray
from nn.data.torch_files import wrap_array
from nn.data.variables import GRID_ROLES
from safdno_io.arrays import Index, StoredArray, dense_strides

Data: TypeAlias = Any
"""A `Dataset`, a pair of arrays, an xarray object, or a torch data set of (input, target) pairs."""


def as_dataset(
    data: Data, model: torch.nn.Module | None = None, *, like: Dataset | None = None
) -> Dataset:
    """Accept any `Data`. A `model` tells how its own were read, and how many axes a grid has."""
    config = getattr(model, "config", None)
    if isinstance(data, DataLoader):
        data = data.dataset
    if isinstance(data, Dataset):
        return data
    # random_split makes subsets, and a second split nests them. A subclass may change the items.
    while type(data) is Subset and type(data.dataset) is Subset:
        data = Subset(data.dataset.dataset, [data.dataset.indices[n] for n in data.indices])
    if type(data) is Subset and type(data.dataset) is Dataset:
        return data.dataset.select_items(data.indices)
    if is_xarray(data):
        return open_dataset(data, like=model if like is None else like)
    if isinstance(data, torch.utils.data.Dataset):
        return _from_torch(data, getattr(config, "n_dims", None))
    if isinstance(data, tuple | list) and len(data) == 2:
        return from_arrays(data[0], data[1], axes=_axes_for_model(data, config))
    raise ValueError(
        f"Got data of type {type(data).__name__}; pass a pair (inputs, targets) of arrays, a torch "
        "Dataset of such pairs, or a data set from nn.data.open_dataset or nn.data.from_arrays."
    )


def _axes_for_model(pair: Sequence[Any], config: Any) -> str | None:
    """Name the axes of plain arrays that are laid out as a SAFDNO takes and gives them."""
    if not hasattr(config, "n_dims") or any(map(is_xarray, pair)):
        return None
    for values, n_channels in zip(pair, (config.in_channels, config.out_channels), strict=True):
        shape: Sequence[int] = getattr(values, "shape", ())
        if len(shape) != config.n_dims + 2 or shape[1] != n_channels:
            return None
    return ",".join(["sample", "channel", *GRID_ROLES[: config.n_dims]])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _FetchedDataset(Dataset):
    """Checked and measured in one pass, but fetched from `items`, which may vary at random."""

    items: Any
    channels_last: tuple[bool, ...]  # of the input and of the target

    def _gather(self, items: Any) -> Pieces:
        numbers = self.sample_numbers[torch.as_tensor(items).numpy(force=True)].tolist()
        sides = zip(*(_pair(self.items[number]) for number in numbers), strict=True)
        pieces: Pieces = {}
        for column, side, is_last in zip(self._columns, sides, self.channels_last, strict=True):
            values = torch.from_numpy(np.stack(side).astype(column.rows.dtype, copy=False))
            values = values.movedim(-1, 1) if is_last else values
            values = values.reshape(len(numbers), 1, *column.rows.row_shape)
            pieces[column.use] = [self._ready_to_send(values)]
        return pieces


@dataclass(frozen=True, kw_only=True, eq=False)
class _Side(StoredArray):
    """The inputs, or the targets, of all the items."""

    items: Any
    side: int

    def read(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        """Yield the values; an error in the user's own code is theirs to see."""
        return self._read_stored(indices)

    def _read_stored(self, indices: Iterable[Index]) -> Iterator[np.ndarray]:
        for samples, *rest in indices:
            found = {n: _pair(self.items[n])[self.side] for n in range(self.shape[0])[samples]}
            for number, values in found.items():
                if values.shape != self.shape[1:]:
                    raise ValueError(
                        f"Item {number} of {self.source} has the shape {values.shape}, but the "
                        f"first has {self.shape[1:]}; all the items need one grid."
                    )
            yield np.stack(list(found.values()))[:, *rest]


def _from_torch(source: Any, n_dims: int | None) -> Dataset:
    name = f"the {type(source).__name__}"
    items = _listed(source, name) if isinstance(source, IterableDataset) else source
    if not isinstance(items, Sized) or not len(items):
        raise ValueError(f"{name.capitalize()} needs a length, and at least one item.")
    # A fixed seed gives random items the same fingerprint, so that their run can be resumed.
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        first = _pair(items[0])  # type: ignore[index]
        arrays: dict[str, StoredArray] = {}
        for side, (key, example) in enumerate(zip("xy", first, strict=True)):
            shape = (len(items), *example.shape)
            strides = dense_strides(shape, example.dtype, fortran=False)
            layout: dict[str, Any] = {"shape": shape, "dtype": example.dtype, "strides": strides}
            arrays[key] = _Side(source=name, items=items, side=side, **layout)
        x, y = _axes(first[0].shape, first[1].shape, n_dims, name)
        description = DataDescription(inputs=(f"x:{','.join(x)}",), targets=(f"y:{','.join(y)}",))
        dataset = read_part(Part(name, arrays), replace(description, coordinates=False))
    known = {field.name: getattr(dataset, field.name) for field in fields(dataset)}
    channels_last = (x[-1] == "channel", y[-1] == "channel")
    return _FetchedDataset(**known, items=items, channels_last=channels_last)


def _axes(x: tuple[int, ...], y: tuple[int, ...], n_dims: int | None, name: str) -> list[list[str]]:
    """Name the axes of the stacked inputs and targets; if in doubt, the channels come first."""
    grids = [grid for grid in possible_grids(y, [x]) if n_dims in (None, len(grid))]
    if len(grids) == 1:
        lengths = {"sample": 0, **dict(zip(GRID_ROLES, grids[0], strict=False))}
        found = [readings((2, *shape), lengths, is_input=False) for shape in (x, y)]
        if all(found):
            return [each[0] or ["sample"] for each in found]
    n_dims = n_dims or max(min(len(x), len(y)) - 1, 1)
    if n_dims > len(GRID_ROLES) or not {len(x), len(y)} <= {n_dims, n_dims + 1}:
        raise ValueError(
            f"The items of {name} have the shapes {x} and {y}; each must be (channels, *grid)."
        )
    return [["sample", *["channel"] * (len(s) - n_dims), *GRID_ROLES[:n_dims]] for s in (x, y)]


def _pair(item: Any) -> list[np.ndarray]:
    if isinstance(item, Mapping) and {"x", "y"} <= item.keys():  # as neuraloperator's are
        item = item["x"], item["y"]
    if not (isinstance(item, tuple | list) and len(item) == 2):
        raise ValueError("Each item must be a pair (input, target), or a dict with 'x' and 'y'.")
    return [wrap_array(each, "an item").load() for each in item]


def _listed(source: Iterable[Any], name: str) -> list[list[np.ndarray]]:
    """Run through an iterable data set once, since epochs and the split need fixed items."""
    items, n_bytes = [], 0
    for item in source:
        items.append([each.copy() for each in _pair(item)])
        n_bytes += sum(each.nbytes for each in items[-1])
        if n_bytes > MAX_ITERATED_BYTES or len(items) > MAX_ITERATED_ITEMS:
            raise ValueError(
                f"An iterable data set is held in memory, and {name} is past the limit of "
                f"{MAX_ITERATED_ITEMS:,} items or {MAX_ITERATED_BYTES:,} bytes. Give it "
                "__len__ and __getitem__ instead, which may make each item anew."
            )
    return items
