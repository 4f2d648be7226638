"""The used part of one stored array, with its axes in a standard order."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nn.data.formats.packing import unpack
from nn.data.formats.stored import Container, Index, StoredArray, reading
from nn.data.variables import Variable, positions

BLOCK_BYTES = 2**24
_WORST_OVERREAD = 4  # samples and frames in a chunk, of which a batch may want only one


@dataclass(frozen=True, eq=False)
class Selection:
    """Positions of an array, seen as float32 of shape ``(sample, time, *channels, *grid)``.

    An axis that the array lacks has length 1.
    """

    container: Container
    name: str
    array: StoredArray
    roles: tuple[str, ...]
    picks: tuple[range, ...]
    grid_roles: tuple[str, ...]
    fill_missing: float | None

    @classmethod
    def of(
        cls,
        container: Container,
        variable: Variable,
        grid_roles: tuple[str, ...],
        fill_missing: float | None,
    ) -> "Selection":
        """Select what the variable's axes say."""
        array = container[variable.name]
        where = f"{container.file_of(variable.name)}: {variable.name!r}"
        if array.dtype.kind not in "biuf":
            is_complex = array.dtype.kind == "c" or array.dtype.names == ("real", "imag")
            advice = "; store its real and imaginary parts as two channels" * is_complex
            raise ValueError(f"{where} does not hold real numbers, but {array.dtype}{advice}.")
        if not array.size:
            raise ValueError(f"{where} is empty: its shape is {array.shape}.")
        axes = variable.axes_for(array.shape, array.dims, where)
        picks = tuple(
            positions(axis.pick, size, f"{axis.label} positions of {where} {array.shape}")
            for axis, size in zip(axes, array.shape, strict=True)
        )
        roles = tuple(axis.role for axis in axes)
        return cls(container, variable.name, array, roles, picks, grid_roles, fill_missing)

    def length(self, role: str) -> int | None:
        """Count the positions along an axis; None if the array lacks it."""
        return len(self.picks[self.roles.index(role)]) if role in self.roles else None

    def cut(self, role: str, part: slice) -> "Selection":
        """Keep a part of an axis, if the array has it."""
        axes = zip(self.roles, self.picks, strict=True)
        return replace(self, picks=tuple(p[part] if r == role else p for r, p in axes))

    @cached_property
    def _sources(self) -> list[int | None]:
        """The stored axis behind each standard one."""
        axis_of = {role: axis for axis, role in enumerate(self.roles)}.get
        channels = [axis for axis, role in enumerate(self.roles) if role == "channel"]
        return [axis_of("sample"), axis_of("time"), *channels, *map(axis_of, self.grid_roles)]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Lengths of the standard axes."""
        return tuple(1 if axis is None else len(self.picks[axis]) for axis in self._sources)

    @property
    def row_shape(self) -> tuple[int, ...]:
        """``(channel, *grid)`` of one frame of one sample, the channel axes being merged."""
        n_dims = len(self.grid_roles)
        return (math.prod(self.shape[2:-n_dims]), *self.shape[-n_dims:])

    @property
    def n_rows(self) -> int:
        """Samples times frames."""
        return self.shape[0] * self.shape[1]

    @property
    def has_rows_apart(self) -> bool:
        """Whether any frame of any sample can be read without reading much else."""
        array = self.array
        long_axes = [axis for axis in array.order if array.shape[axis] > 1]
        outer = [axis for axis in long_axes if self.roles[axis] in ("sample", "time")]
        before_grid = itertools.takewhile(lambda a: self.roles[a] not in self.grid_roles, long_axes)
        overread = math.prod(array.chunk_shape[axis] for axis in outer)
        return array.is_seekable and set(outer) <= set(before_grid) and overread <= _WORST_OVERREAD

    def read(self, requests: Sequence[tuple[slice, slice]]) -> Iterator[np.ndarray]:
        """Yield the values of each pair of a range of samples and a range of frames."""
        by_role = [{"sample": samples, "time": frames} for samples, frames in requests]
        return self._read([tuple(r.get(role, slice(None)) for role in self.roles) for r in by_role])

    def blocks(self) -> Iterator[tuple[Index, np.ndarray]]:
        """Yield every value once, in the order of the storage, each block with its position."""
        parts = self._block_parts()
        for part, values in zip(parts, self._read(parts), strict=True):
            yield tuple(slice(0, 1) if a is None else part[a] for a in self._sources), values

    def check_written(self) -> None:
        """Refuse, without reading any value, a file in which a used part was left out."""
        with reading(self.container.name):
            position = self.array.first_unwritten(_as_index(self.picks))
        if position is not None and self.fill_missing is None:
            raise self._refusal("values that were never written", self.picks, position)

    def check_is_zero(self) -> None:
        """Refuse values that were all read as zero only because float32 cannot hold them."""
        with reading(self.container.name):
            blocks = self.array.read(map(_as_index, map(self._picks_of, self._block_parts())))
            sizes = (np.abs(unpack(block, self.array.attributes)) for block in blocks)
            largest = max(np.fmax.reduce(size, axis=None) for size in sizes)
        if largest > 0:
            raise ValueError(
                f"{self.container.file_of(self.name)}: {self.name!r} is at most {largest:.3g} in "
                "size, too small for float32. Store it in smaller units."
            )

    def _block_parts(self) -> list[Index]:
        order, extents = self.array.order, self._block_extents()
        corners = itertools.product(*(range(0, len(self.picks[a]), extents[a]) for a in order))
        return [
            tuple(slice(at, at + extents[a]) for a, at in sorted(zip(order, corner, strict=True)))
            for corner in corners
        ]

    def _picks_of(self, part: Index) -> list[range]:
        return [pick[piece] for pick, piece in zip(self.picks, part, strict=True)]

    def _block_extents(self) -> list[int]:
        """Cut the slowest axes until the stored span of a block fits `BLOCK_BYTES`."""
        array, extents = self.array, [len(pick) for pick in self.picks]
        span_bytes = array.size * max(array.dtype.itemsize, 4)
        for axis in array.order:
            span_bytes //= array.shape[axis]
            step, chunk = self.picks[axis].step, array.chunk_shape[axis]
            per_chunk = math.ceil(chunk / step)
            n_fitting = BLOCK_BYTES // (span_bytes * step)
            extents[axis] = max(n_fitting // per_chunk, 1) * per_chunk
            span_bytes *= min(chunk, array.shape[axis])
            if span_bytes <= BLOCK_BYTES:
                break
        return extents

    def _read(self, parts: Iterable[Index]) -> Iterator[np.ndarray]:
        picks = list(map(self._picks_of, parts))
        present = [axis for axis in self._sources if axis is not None]
        absent = tuple(place for place, axis in enumerate(self._sources) if axis is None)
        for pick, values in zip(picks, self._physical(picks), strict=True):
            is_finite = np.isfinite(values)
            if not is_finite.all():
                if self.fill_missing is not None:
                    values = np.where(np.isnan(values), np.float32(self.fill_missing), values)
                self._check_finite(values, pick)
            yield np.expand_dims(values.transpose(present), absent)

    def _physical(self, picks: list[list[range]]) -> Iterator[np.ndarray]:
        with reading(self.container.name):
            for stored in self.array.read(map(_as_index, picks)):
                with np.errstate(all="ignore"):  # what overflows is refused as infinite
                    values = np.asarray(unpack(stored, self.array.attributes), np.float32)
                yield values

    def _check_finite(self, values: np.ndarray, picks: Sequence[range]) -> None:
        position = np.unravel_index(np.isfinite(values).argmin(), values.shape)
        if np.isnan(values[position]):
            raise self._refusal("a NaN or missing value", picks, position)
        if np.isinf(values[position]):
            raise self._refusal("a value that is infinite in float32", picks, position, False)

    def _refusal(
        self, what: str, picks: Sequence[range], position: Sequence[int], can_fill: bool = True
    ) -> ValueError:
        index = [pick[i] for pick, i in zip(picks, position, strict=True)]
        sample = f" in sample {index[self.roles.index('sample')]}" if self.length("sample") else ""
        advice = " Correct the data, or replace missing values with --fill-missing." * can_fill
        return ValueError(
            f"{self.container.file_of(self.name)}: {self.name!r} has {what}{sample}, "
            f"at index {index}.{advice}"
        )


def _as_index(picks: Iterable[range]) -> Index:
    return tuple(slice(pick[0], pick[-1] + 1, pick.step if len(pick) > 1 else 1) for pick in picks)
