"""The used part of one stored array, with its axes in a standard order."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from safdno_io.arrays import Index, StoredArray

if TYPE_CHECKING:
    import xarray as xr

BLOCK_BYTES = 2**24
_WORST_OVERREAD = 4  # samples and frames in a chunk, of which a batch may want only one
_ROUNDING = 1e-6  # of the real part: an imaginary part up to this is a spectral solver's noise


@dataclass(frozen=True, eq=False)
class Selection:
    """Positions of an array, seen with the shape ``(sample, time, *channels, *grid)``.

    An axis that the array lacks has length 1. A falling range of positions turns an axis round:
    values are still read in the stored order, and `oriented` and `row_numbers` turn them.
    """

    name: str
    array: StoredArray
    roles: tuple[str, ...]
    picks: tuple[range, ...]
    grid_roles: tuple[str, ...]
    coordinates: "Mapping[str, xr.Variable]"  # of the picked positions, by role
    fill_missing: float | None
    dtype: type[np.floating] = np.float32

    def length(self, role: str) -> int:
        """Count the positions along an axis."""
        return len(self.picks[self.roles.index(role)]) if role in self.roles else 1

    def dim_of(self, role: str) -> str:
        """Give the file's name for an axis that the array has, or else the role."""
        return self.array.dims[self.roles.index(role)] if self.array.dims else role

    def cut(self, role: str, part: slice) -> "Selection":
        """Keep a part of an axis, if the array has it."""
        if role not in self.roles:
            return self
        picks = [p[part] if r == role else p for r, p in zip(self.roles, self.picks, strict=True)]
        coordinates = {r: c[part] if r == role else c for r, c in self.coordinates.items()}
        return replace(self, picks=tuple(picks), coordinates=coordinates)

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

    def row_numbers(self) -> np.ndarray:
        """Give the row, in the order of reading, of each sample and frame."""
        rows = np.arange(self.n_rows).reshape(self.shape[:2])
        return rows[:, ::-1] if self._is_reversed("time") else rows

    def oriented(self, values: np.ndarray) -> np.ndarray:
        """View values with the grid axes turned that were picked backward."""
        steps = [-1 if self._is_reversed(role) else 1 for role in self.grid_roles]
        return values[..., *(slice(None, None, step) for step in steps)]  # type: ignore[arg-type]

    @property
    def has_rows_apart(self) -> bool:
        """Whether any frame of any sample can be read without reading much else."""
        array = self.array
        long_axes = [axis for axis in array.order if array.shape[axis] > 1]
        outer = [axis for axis in long_axes if self.roles[axis] in ("sample", "time")]
        before_grid = itertools.takewhile(lambda a: self.roles[a] not in self.grid_roles, long_axes)
        overread = math.prod(self._chunks[axis] for axis in outer)
        return array.is_seekable and set(outer) <= set(before_grid) and overread <= _WORST_OVERREAD

    def read(self, requests: Iterable[tuple[slice, slice]]) -> Iterator[np.ndarray]:
        """Yield the values of each pair of a range of samples and a range of frames."""
        by_role = ({"sample": samples, "time": frames} for samples, frames in requests)
        return self._read(tuple(r.get(role, slice(None)) for role in self.roles) for r in by_role)

    def blocks(self) -> Iterator[tuple[Index, np.ndarray]]:
        """Yield every value once, in the order of the storage, each block with its position."""
        order, extents = self.array.order, self._block_extents()
        starts = [range(0, len(self.picks[axis]), extents[axis]) for axis in order]
        parts, requests = itertools.tee(
            tuple(slice(at, at + extents[a]) for a, at in sorted(zip(order, corner, strict=True)))
            for corner in itertools.product(*starts)
        )
        for part, values in zip(parts, self._read(requests), strict=True):
            yield tuple(slice(0, 1) if a is None else part[a] for a in self._sources), values

    def refusal(self, what: str, row: int, place: Sequence[int], advice: str = "") -> ValueError:
        """Name the file, the sample and the index of a `place` ``(channel, *grid)`` in a row."""
        n_dims = len(self.grid_roles)
        channels = np.unravel_index(place[0], self.shape[2:-n_dims])
        standard = [*divmod(row, self.shape[1]), *map(int, channels), *place[1:]]
        index = [0] * len(self.roles)
        for number, (axis, position) in enumerate(zip(self._sources, standard, strict=True)):
            if axis is not None:
                index[axis] = (self._rising if number < 2 else self.picks)[axis][position]
        return self._refusal(what, index, advice)

    @cached_property
    def _sources(self) -> list[int | None]:
        """The stored axis behind each standard one."""
        axis_of = {role: axis for axis, role in enumerate(self.roles)}.get
        known = ("sample", "time", *self.grid_roles)
        channels = [axis for axis, role in enumerate(self.roles) if role not in known]
        return [axis_of("sample"), axis_of("time"), *channels, *map(axis_of, self.grid_roles)]

    @property
    def _rising(self) -> tuple[range, ...]:
        return tuple(pick if pick.step > 0 else pick[::-1] for pick in self.picks)

    @property
    def _chunks(self) -> tuple[int, ...]:
        return self.array.chunks or (1,) * len(self.roles)

    def _is_reversed(self, role: str) -> bool:
        return role in self.roles and self.picks[self.roles.index(role)].step < 0

    def _block_extents(self) -> list[int]:
        """Cut the slowest axes until the stored span of a block fits `BLOCK_BYTES`."""
        array, extents = self.array, [len(pick) for pick in self.picks]
        span_bytes = array.size * max(array.dtype.itemsize, 4)
        for axis in array.order:
            span_bytes //= array.shape[axis]
            step, chunk = abs(self.picks[axis].step), self._chunks[axis]
            per_chunk = math.ceil(chunk / step)
            n_fitting = BLOCK_BYTES // (span_bytes * step)
            extents[axis] = max(n_fitting // per_chunk, 1) * per_chunk
            span_bytes *= min(chunk, array.shape[axis])
            if span_bytes <= BLOCK_BYTES:
                break
        return extents

    def _read(self, parts: Iterable[Index]) -> Iterator[np.ndarray]:
        picks, copies = itertools.tee(
            [pick[cut] for pick, cut in zip(self._rising, part, strict=True)] for part in parts
        )
        indices = (tuple(slice(p[0], p[-1] + 1, p.step) for p in each) for each in copies)
        present = [axis for axis in self._sources if axis is not None]
        absent = tuple(place for place, axis in enumerate(self._sources) if axis is None)
        for each, stored in zip(picks, self.array.read(indices), strict=True):
            yield np.expand_dims(self._converted(stored, each).transpose(present), absent)

    def _converted(self, stored: np.ndarray, picks: Sequence[range]) -> np.ndarray:
        if stored.dtype.kind == "c":
            if np.abs(stored.imag).max() > _ROUNDING * np.abs(stored.real).max():
                raise ValueError(
                    f"{self.array.source}: {self.name!r} does not hold real numbers; take the "
                    "real part, or store the real and imaginary parts as two channels."
                )
            stored = stored.real
        with np.errstate(all="ignore"):  # what overflows is refused as infinite
            values = np.asarray(stored, self.dtype)
        if np.isfinite(values).all():
            return values
        if (is_infinite := np.isinf(values)).any():
            place = np.unravel_index(is_infinite.argmax(), values.shape)
            index = [pick[at] for pick, at in zip(picks, place, strict=True)]
            raise self._refusal("a value that is infinite in float32", index, "")
        # NaN has many bit patterns, and equal data must have equal checksums.
        filling = np.nan if self.fill_missing is None else self.fill_missing
        return np.where(np.isnan(values), self.dtype(filling), values)

    def _refusal(self, what: str, index: list[int], advice: str) -> ValueError:
        sample = f" in sample {index[self.roles.index('sample')]}" if "sample" in self.roles else ""
        return ValueError(
            f"{self.array.source}: {self.name!r} has {what}{sample}, at index {index}.{advice}"
        )
