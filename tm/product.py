"""Product AFD: images and volumes in the tensor product of one set of modes for each axis."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hardy.arrays import Array, is_complex, to_numpy
from tm import storage
from tm.expansion import expand
from tm.fitting import (
    as_coefficients,
    orthonormalizer,
    sample_columns,
    used_columns,
)
from tm.modes import Modes
from tm.primitives import TINY, namespace
from tm.problem import Options, Progress, mean_square
from tm.refinement import within
from tm.result import check_length, present, present_labels

_REASONS = np.array(["exact", "tolerance", "noise", "n_modes"])


@dataclass(frozen=True, eq=False, repr=False)
class ProductDecomposition:
    """Images as sums of products of modes, one from each axis (Eq. 16); made by `decompose`.

    Shell k holds the terms whose highest mode, over the axes, is the k-th. ``batch`` stands for the
    axes of the input that were not decomposed.
    """

    modes: tuple[Modes, ...]
    weights: Array  # (n_groups, n_channels, *columns of each axis); see `tm.fitting`
    shell_errors: Array  # (n_groups, n_channels, 1 + n_shells)
    counts: np.ndarray  # (n_groups, n_axes)
    stop_reasons: np.ndarray  # (n_groups,)
    methods: np.ndarray  # (n_groups, n_axes)
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    shared_poles: bool
    single_precision: bool

    def __repr__(self) -> str:
        return (
            f"ProductDecomposition(shape={self.shape}, n_modes={self.n_modes}, "
            f"relative_error={to_numpy(self.relative_error).max():.3g})"
        )

    @property
    def n_modes(self) -> tuple[int, ...]:
        """The most modes that any image uses, for each axis."""
        return tuple(modes.poles.shape[1] for modes in self.modes)

    @property
    def poles(self) -> tuple[Array, ...]:
        """For each axis ``(*batch, n_modes)``, or ``(n_modes,)`` if they are shared."""
        return tuple(
            present(modes.poles, (*self._groups, n_modes), self.single_precision)
            for modes, n_modes in zip(self.modes, self.n_modes, strict=True)
        )

    @property
    def coefficients(self) -> Array:
        """``(*batch, n_branches, *n_modes)``; a "−" in a branch conjugates that axis's modes.

        A complex image is the sum over all the branches: ++, +−, −+, −−. A real one is the real
        part of the sum over those that start with "+".
        """
        xp, real = namespace(self.weights), not is_complex(self.weights)
        branches = [xp.astype(self.weights, xp.complex128)]
        for axis in range(2, self.weights.ndim):
            pairs = [as_coefficients(xp.moveaxis(each, axis, -1)) for each in branches]
            branches = [
                xp.moveaxis((of_real + sign * of_imaginary) / 2, -1, axis)
                for of_real, of_imaginary in pairs
                for sign in (-1j, 1j)
            ]
        if real:
            branches = [2 * each for each in branches[: len(branches) // 2]]
        return self._by_image(xp.stack(branches, axis=2))

    @property
    def relative_error(self) -> Array:
        """``(*batch,)``: the norm of ``x - reconstruct()`` over that of x."""
        return self._by_image(self.shell_errors[..., -1])

    @property
    def errors(self) -> Array:
        """``(*batch, n_shells)``: the relative error of the fit with the first 1, 2, ... shells."""
        return self._by_image(self.shell_errors[..., 1:])

    @property
    def stop_reason(self) -> Any:
        """Which rule ended each image: "n_modes", "tolerance", "noise", "exact" or "limit"."""
        return present_labels(self.stop_reasons, self._groups)

    @property
    def method(self) -> tuple[Any, ...]:
        """The method along each axis; for "auto", the one that won."""
        return tuple(present_labels(methods, self._groups) for methods in self.methods.T)

    @property
    def n_stored(self) -> int:
        """The real numbers that describe all the images: poles, zeros and weights."""
        total = np.count_nonzero(to_numpy(self.weights)) * (1 + is_complex(self.weights))
        total += np.sum(self.counts * (2 + (self.methods == "unwinding")))
        zeros = [to_numpy(modes.zeros) for modes in self.modes if modes.zeros is not None]
        return int(total + 2 * sum(np.count_nonzero(~np.isnan(each)) for each in zeros))

    def reconstruct(self, shape: Sequence[int] | None = None) -> Array:
        """Sum all the terms, on the image's grid or with `shape` samples along its axes."""
        return self._in_space(_synthesize(self.weights, self._columns(shape)))

    def trend(self, shape: Sequence[int] | None = None) -> Array:
        """Sum the terms that close the jumps between opposite edges."""
        weights = namespace(self.weights).asarray(self.weights, copy=True)
        weights[(..., *[slice(1, None)] * len(self.axes))] = 0
        return self._in_space(_synthesize(weights, self._columns(shape)))

    def components(self, shape: Sequence[int] | None = None) -> Array:
        """Return each shell, on a new axis just before the first of the image's.

        With `trend` they add up to `reconstruct`.
        """
        xp, columns = namespace(self.weights), self._columns(shape)
        shells = _shells(self.n_modes)
        for axis in range(shells.ndim):
            np.moveaxis(shells, axis, 0)[0] = 0  # these are the trend
        masks = np.equal.outer(np.arange(1, max(self.n_modes) + 1), shells).astype(float)
        weights = self.weights[:, :, None, ...] * xp.asarray(masks, device=self.weights.device)
        return self._in_space(_synthesize(weights, columns))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy ``.npz`` archive at exactly this path, for `tm.load`."""
        names = ("shape", "axes", "shared_poles", "single_precision")
        header = {"kind": "product"} | {name: getattr(self, name) for name in names}
        rest = (self.weights, self.shell_errors, self.counts, self.stop_reasons, self.methods)
        storage.write(path, header, self.modes, rest)

    @property
    def _batch(self) -> tuple[int, ...]:
        return tuple(size for axis, size in enumerate(self.shape) if axis not in self.axes)

    @property
    def _groups(self) -> tuple[int, ...]:
        return () if self.shared_poles else self._batch

    def _columns(self, shape: Sequence[int] | None) -> list[Array]:
        sizes = [self.shape[axis] for axis in self.axes]
        if shape is not None and np.shape(shape) != (len(sizes),):
            raise ValueError(f"Got {shape=}; give one length for each of the {len(sizes)} axes.")
        lengths = sizes if shape is None else list(map(check_length, shape, sizes))
        return [
            sample_columns(modes, range(length), size, length, real=True)
            for modes, size, length in zip(self.modes, sizes, lengths, strict=True)
        ]

    def _by_image(self, x: Array) -> Array:
        return present(x, (*self._batch, *x.shape[2:]), self.single_precision)

    def _in_space(self, x: Array) -> Array:
        x, target = self._by_image(x), self.axes
        if x.ndim > len(self.shape):
            target = (min(target), *(axis + 1 for axis in target))
        return namespace(x).moveaxis(x, tuple(range(len(self._batch), x.ndim)), target)


def expand_product(
    images: Array, options: Sequence[Options], progress: Progress
) -> tuple[tuple[Modes, ...], Array, Array, np.ndarray, np.ndarray, np.ndarray]:
    """Decompose ``(n_groups, n_channels, *grid)``, giving the arrays of a `ProductDecomposition`.

    An axis gets the poles that all the lines along it share (Eq. 11). The squared error of the
    product is at most the sum of the axes' own, so each axis gets an equal share of a target.
    """
    xp, n_axes, (n_groups, n_channels) = namespace(images), len(options), images.shape[:2]
    images = xp.astype(images, xp.complex128 if is_complex(images) else xp.float64)
    peak = xp.max(abs(images), axis=tuple(range(1, images.ndim)), keepdims=True)
    scale = xp.where(peak > 0, peak, xp.ones_like(peak))
    core, expansions, backwards = images / scale, [], []
    for index, each in enumerate(options):
        share = {
            name: value / math.sqrt(n_axes)
            for name in ("tolerance", "noise_level")
            if (value := getattr(each, name)) is not None
        }
        report = within(progress, index / n_axes, (index + 1) / n_axes)
        lines = xp.moveaxis(images, 2 + index, -1)
        lines = xp.reshape(lines, (n_groups, -1, lines.shape[-1]))
        expansion = expand(lines, replace(each, **share), report)  # type: ignore[arg-type]
        n_samples, n_modes = lines.shape[-1], expansion.modes.poles.shape[1]
        columns = sample_columns(expansion.modes, range(n_samples), n_samples, real=True)
        has_ramp = xp.any(expansion.weights[..., 0] != 0, axis=1)
        used = used_columns(has_ramp, n_modes, xp.asarray(expansion.counts, device=images.device))
        forward = orthonormalizer(columns @ columns.mT / n_samples, used)
        core = _along(core, 2 + index, (forward @ columns).mT / n_samples)
        expansions.append(expansion)
        backwards.append((forward, columns))

    weights = _synthesize(core, [forward for forward, _ in backwards])
    residual = images / scale - _synthesize(weights, [columns for _, columns in backwards])
    left, energy = (
        mean_square(xp.reshape(x, (n_groups, n_channels, -1)))[..., None]
        for x in (residual, images / scale)
    )
    shells = _shells([expansion.modes.poles.shape[1] for expansion in expansions]).ravel()
    is_later = np.greater.outer(shells, np.arange(shells.max() + 1)).astype(float)
    gains = xp.reshape(abs(core) ** 2, (n_groups, n_channels, -1))
    tails = left + gains @ xp.asarray(is_later, device=images.device)
    ranks = [np.argmax(each.stop_reasons[:, None] == _REASONS, axis=1) for each in expansions]
    return (
        tuple(expansion.modes for expansion in expansions),
        weights * scale,
        xp.sqrt(tails / (energy + TINY)),
        np.stack([expansion.counts for expansion in expansions], axis=1),
        _REASONS[np.max(ranks, axis=0)],
        np.stack([expansion.methods for expansion in expansions], axis=1),
    )


def _shells(n_modes: Sequence[int]) -> np.ndarray:
    """Return the highest mode among the columns of each weight; the ramp counts as mode 0."""
    return np.max((np.indices([1 + 2 * count for count in n_modes]) + 1) // 2, axis=0)


def _synthesize(weights: Array, columns: Sequence[Array]) -> Array:
    for axis, each in enumerate(columns, start=weights.ndim - len(columns)):
        weights = _along(weights, axis, each)
    return weights


def _along(x: Array, axis: int, matrices: Array) -> Array:
    """Multiply along `axis` by one matrix for each group."""
    xp = namespace(x)
    x = xp.moveaxis(x, axis, -1)
    rows = xp.reshape(x, (x.shape[0], math.prod(x.shape[1:-1]), x.shape[-1]))
    product = rows @ xp.astype(matrices, x.dtype)
    return xp.moveaxis(xp.reshape(product, (*x.shape[:-1], product.shape[-1])), -1, axis)
