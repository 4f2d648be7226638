"""Analysis and synthesis on a grid, as real matrix products along one axis at a time.

No analytic branch is ever formed. Along each axis, a field is multiplied by the real and by the
imaginary part of the sampled basis. The results, here called parts, hold the same information as
the branches' complex coefficients, which are their sums and differences. An axis has two parts,
or four if it is mirrored: then its "−" branch needs the same two functions reversed.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from array_api_compat import array_namespace, is_torch_array

import hardy
from hardy.arrays import Array
from tm.bases.band_limited import sample_series, taylor_coefficients


@dataclass(frozen=True, eq=False)
class GridTransform:
    """The band-limited product basis of given poles on a given grid.

    Build it once and apply it to many fields. It checks nothing, and never waits for the GPU.
    Fields have their channels last: ``(batch, *grid, channels)``. Parts have the shape
    ``(batch, n_modes[0], n_parts[0], n_modes[1], n_parts[1], ..., channels)``.
    """

    analysis: tuple[Array, ...]  # per axis: (batch or 1, n_modes * n_parts, n_points)
    synthesis: tuple[Array, ...]  # per axis: (batch or 1, n_points, n_modes * n_parts)
    n_modes: tuple[int, ...]
    product: Callable[[Array, Array], Array] = operator.matmul  # of matrices, or of batches

    @classmethod
    def from_poles(
        cls, poles: Sequence[Array], grid: Sequence[int], *, conjugate_poles: bool
    ) -> "GridTransform":
        """Sample the basis of `poles`, one complex array (batch or 1, n_modes) per axis."""
        xp = array_namespace(*poles)
        analysis, synthesis = [], []
        for axis, (series, n_points) in enumerate(zip(_series(poles, grid), grid, strict=True)):
            weights = hardy.analytic_weights(n_points, series) / n_points
            weighted = series * xp.astype(weights, series.dtype)
            # With conjugate poles, the "−" basis is the conjugate of the "+" one and needs no rows.
            mirrored = axis > 0 and not conjugate_poles
            analysis.append(_real_rows(weighted, n_points, mirrored=mirrored))
            synthesis.append(_real_rows(series, n_points, mirrored=mirrored).mT)
        return cls(tuple(analysis), tuple(synthesis), tuple(each.shape[-1] for each in poles))

    def moved(self, axis: int, interpolation: Array) -> "GridTransform":
        """Evaluate one axis's basis at other points, given `reading.fourier_interpolation`."""
        analysis, synthesis = list(self.analysis), list(self.synthesis)
        analysis[axis] = analysis[axis] @ interpolation
        synthesis[axis] = interpolation.mT @ synthesis[axis]
        return replace(self, analysis=tuple(analysis), synthesis=tuple(synthesis))

    def restrict(self, weights: Sequence[Array]) -> "GridTransform":
        """Serve fields that cover only the first ``len(weights[axis])`` points of each axis.

        Such a field counts as zero elsewhere, at no cost, and is multiplied by `weights`.
        One point more than the grid has is its first point again.
        """
        xp = array_namespace(*weights)
        analysis, synthesis = [], []
        for rows, columns, each in zip(self.analysis, self.synthesis, weights, strict=True):
            if each.shape[0] > rows.shape[-1]:
                rows = xp.concat([rows, rows[..., :1]], axis=-1)
                columns = xp.concat([columns, columns[:, :1, :]], axis=1)
            analysis.append(rows[..., : each.shape[0]] * each)
            synthesis.append(columns[:, : each.shape[0], :])
        return replace(self, analysis=tuple(analysis), synthesis=tuple(synthesis))

    def to_parts(self, field: Array) -> Array:
        """Take the inner products of a real field with the parts of the basis."""
        xp = array_namespace(field)
        parts = self._multiply_axes(self.analysis, field, range(len(self.n_modes)))
        split = []
        for n_modes, n_rows in zip(self.n_modes, parts.shape[1:-1], strict=True):
            split += [n_modes, n_rows // n_modes]
        return xp.reshape(parts, (parts.shape[0], *split, parts.shape[-1]))

    def from_parts(self, parts: Array) -> Array:
        """Sum the parts of the basis, with the given weights, on the grid."""
        xp = array_namespace(parts)
        n_rows = [matrix.shape[-1] for matrix in self.synthesis]
        rows = xp.reshape(parts, (parts.shape[0], *n_rows, parts.shape[-1]))
        return self._multiply_axes(self.synthesis, rows, range(len(n_rows))[::-1])

    def analyze(self, field: Array) -> tuple[Array, Array]:
        """Return the real and imaginary parts of the coefficients of Eq. 49.

        Each has the shape ``(batch, branch, *n_modes, channels)``.
        """
        xp = array_namespace(field)
        parts = self.to_parts(field)
        n_dims = len(self.n_modes)
        mode_axes, part_axes = range(1, 2 * n_dims, 2), range(2, 2 * n_dims + 1, 2)
        parts = xp.permute_dims(parts, (*part_axes, 0, *mode_axes, parts.ndim - 1))
        # The first axis has only the "+" branch. An inner product conjugates the basis.
        with_real, with_imaginary = unstack(parts)
        branches = [(with_real, -with_imaginary)]
        for _ in range(n_dims - 1):
            branches = [child for parent in branches for child in _split_branch(*parent)]
        real, imaginary = (xp.stack(each, axis=1) for each in zip(*branches, strict=True))
        return real, imaginary

    def synthesize(self, real: Array, imaginary: Array) -> Array:
        """Sum the expansion with the given coefficients, and combine its branches (Eq. 54)."""
        xp = array_namespace(real)
        n_dims = len(self.n_modes)
        branches = list(zip(unstack(real, axis=1), unstack(imaginary, axis=1), strict=True))
        for axis in range(n_dims - 1, 0, -1):
            mirrored = self.synthesis[axis].shape[-1] > 2 * self.n_modes[axis]
            pairs = zip(branches[::2], branches[1::2], strict=True)
            branches = [_join_branches(*pair, axis + 2, mirrored=mirrored) for pair in pairs]
        ((real, imaginary),) = branches
        return self.from_parts(xp.stack([real, -imaginary], axis=2) / 2 ** (n_dims - 1))

    def _multiply_axes(self, matrices: Sequence[Array], x: Array, axes: Sequence[int]) -> Array:
        """Multiply each grid axis of ``(batch, *grid, channels)`` by its matrix."""
        xp = array_namespace(x)
        for axis in axes:
            # Bringing the axis to the front copies whole runs of channels, and leaves one large
            # product for each matrix rather than many small ones.
            is_shared = matrices[axis].shape[0] == 1
            place = 0 if is_shared else 1
            front = move_axes(x, [axis + 1], [place])
            columns = xp.reshape(front, (*front.shape[: place + 1], -1))
            rows = self.product(matrices[axis][0, ...] if is_shared else matrices[axis], columns)
            rows = xp.reshape(rows, (*rows.shape[:-1], *front.shape[place + 1 :]))
            x = move_axes(rows, [place], [axis + 1])
        return x


def move_axes(x: Array, sources: Sequence[int], destinations: Sequence[int]) -> Array:
    """Do as ``moveaxis`` does for rising destinations; torch's own fails under ``vmap``."""
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for source, destination in zip(sources, destinations, strict=True):
        order.insert(destination, source)
    return array_namespace(x).permute_dims(x, tuple(order))


def unstack(x: Array, axis: int = 0) -> Sequence[Array]:
    """Do as ``unstack`` does; for torch, the array API's goes through ``moveaxis``."""
    return x.unbind(axis) if is_torch_array(x) else array_namespace(x).unstack(x, axis=axis)


def _series(poles: Sequence[Array], grid: Sequence[int]) -> list[Array]:
    """Return each axis's Taylor coefficients; axes of one size share a single, larger call."""
    xp = array_namespace(*poles)
    if len(poles) > 1 and all(p.shape == poles[0].shape for p in poles) and len(set(grid)) == 1:
        joined = taylor_coefficients(xp.stack(list(poles)), grid[0] // 2 + 1, check=False)
        return list(unstack(joined))
    pairs = zip(poles, grid, strict=True)
    return [taylor_coefficients(each, n_points // 2 + 1, check=False) for each, n_points in pairs]


def _real_rows(series: Array, n_points: int, *, mirrored: bool) -> Array:
    xp = array_namespace(series)
    samples = sample_series(series, n_points)
    parts = [xp.real(samples), xp.imag(samples)]
    if mirrored:
        parts += [hardy.reverse_grid(part, -1) for part in parts]
    return xp.reshape(xp.stack(parts, axis=2), (series.shape[0], -1, n_points))


def _split_branch(real: Array, imaginary: Array) -> list[tuple[Array, Array]]:
    """Resolve the leading axis of parts into the coefficients of its "+" and "−" branches."""
    # The values are a + ib. Parts 0 and 1 are their products with Re B and Im B, so their product
    # with conj(B) is part 0 minus i times part 1.
    a, b = unstack(real), unstack(imaginary)
    plus = (a[0] + b[1], b[0] - a[1])
    if len(a) == 4:  # the same, with the reversed basis
        return [plus, (a[2] + b[3], b[2] - a[3])]
    return [plus, (a[0] - b[1], b[0] + a[1])]  # the product with B itself


def _join_branches(
    plus: tuple[Array, Array], minus: tuple[Array, Array], axis: int, *, mirrored: bool
) -> tuple[Array, Array]:
    """Apply the transpose of `_split_branch`, putting the parts at `axis`."""
    xp = array_namespace(*plus)
    plus_real, plus_imag = plus
    minus_real, minus_imag = minus
    if mirrored:
        real = [plus_real, -plus_imag, minus_real, -minus_imag]
        imaginary = [plus_imag, plus_real, minus_imag, minus_real]
    else:
        real = [plus_real + minus_real, minus_imag - plus_imag]
        imaginary = [plus_imag + minus_imag, plus_real - minus_real]
    return xp.stack(real, axis=axis), xp.stack(imaginary, axis=axis)
