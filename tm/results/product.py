"""The result of decomposing images and volumes along several axes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardy.arguments import per_axis
from hardy.arrays import Array, batch_shape, is_complex
from tm.backends import namespace
from tm.bases.columns import as_coefficients, sample_columns, shell_numbers, sum_along_each
from tm.results import storage
from tm.results.expansion import ProductExpansion, StopReason
from tm.results.presentation import check_length, describe_error, present, present_labels


@dataclass(frozen=True, eq=False, repr=False)
class ProductDecomposition:
    """Images as sums of products of modes, one from each axis (Eq. 16); made by `decompose`.

    Shell k holds the terms whose highest mode, over the axes, is the k-th, and the first is the
    constant. ``batch`` stands for the axes of the input that were not decomposed.
    """

    expansion: ProductExpansion
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    shared_poles: bool
    single_precision: bool

    def __repr__(self) -> str:
        return (
            f"ProductDecomposition(shape={self.shape}, n_modes={self.n_modes}, "
            f"{describe_error(self.centered_error, self.relative_error)})"
        )

    @property
    def n_modes(self) -> tuple[int, ...]:
        """The most modes that any image uses, for each axis."""
        return tuple(modes.n_modes for modes in self.expansion.modes)

    @property
    def counts(self) -> np.ndarray:
        """The modes on each axis, in a row for each image, or in one row if they are shared."""
        return self.expansion.counts

    @property
    def poles(self) -> tuple[Array, ...]:
        """For each axis ``(*batch, n_modes)``, or ``(n_modes,)`` if they are shared."""
        return tuple(
            present(modes.poles, (*self._groups, modes.n_modes), self.single_precision)
            for modes in self.expansion.modes
        )

    @property
    def weights(self) -> Array:
        """The weights of the terms as they are stored, which are real for real images."""
        return self.expansion.weights

    @property
    def coefficients(self) -> Array:
        """``(*batch, n_branches, *n_modes)``; a "−" in a branch conjugates that axis's modes.

        A complex image is the sum over all the branches: ++, +−, −+, −−. A real one is the real
        part of the sum over those that start with "+".
        """
        xp = namespace(self.weights)
        branches = [xp.astype(self.weights, xp.complex128)]
        for axis in range(2, self.weights.ndim):
            children = []
            for parent in branches:
                # The columns are Re B and Im B, and p Re B + q Im B is (p − iq) B / 2 plus
                # (p + iq) conj(B) / 2.
                p, q = as_coefficients(xp.moveaxis(parent, axis, -1))
                children.append(xp.moveaxis((p - 1j * q) / 2, -1, axis))
                children.append(xp.moveaxis((p + 1j * q) / 2, -1, axis))
            branches = children
        if not is_complex(self.weights):  # the second half are the conjugates of the first
            branches = [2 * each for each in branches[: len(branches) // 2]]
        return self._by_image(xp.stack(branches, axis=2))

    @property
    def centered_error(self) -> Array:
        """``(*batch,)``: the norm of ``x - reconstruct()`` over that of x less its mean."""
        return self._by_image(self.expansion.centered_errors)

    @property
    def relative_error(self) -> Array:
        """``(*batch,)``: the norm of ``x - reconstruct()`` over that of x."""
        return self._by_image(self.expansion.errors[..., -1])

    @property
    def errors(self) -> Array:
        """``(*batch, n_shells)``: the relative error of the fit with the first 1, 2, ... shells."""
        return self._by_image(self.expansion.errors[..., 1:])

    @property
    def stop_reason(self) -> StopReason | np.ndarray:
        """Which rule ended each image: "n_modes", "tolerance", "noise", "exact" or "limit"."""
        return present_labels(self.expansion.stop_reasons, self._groups)

    @property
    def method(self) -> tuple[str | np.ndarray, ...]:
        """The method along each axis; for "auto", the one that won."""
        return tuple(present_labels(each, self._groups) for each in self.expansion.methods.T)

    @property
    def n_stored(self) -> int:
        """The real numbers that describe all the images: poles, zeros and weights."""
        return int(self.expansion.n_stored().sum())

    def reconstruct(self, shape: Sequence[int] | None = None) -> Array:
        """Sum all the terms, on the image's grid or with `shape` samples along its axes."""
        return self._sum_terms(self.weights, shape)

    def trend(self, shape: Sequence[int] | None = None) -> Array:
        """Sum the terms that close the jumps between opposite edges."""
        weights = namespace(self.weights).asarray(self.weights, copy=True)
        weights[(..., *self._without_ramps)] = 0
        return self._sum_terms(weights, shape)

    def components(self, shape: Sequence[int] | None = None) -> Array:
        """Return each shell, on a new axis just before the first of the image's.

        With `trend` they add up to `reconstruct`.
        """
        numbers = shell_numbers(self.n_modes)
        shells = np.zeros_like(numbers)  # the terms of the trend stay in shell 0
        shells[self._without_ramps] = numbers[self._without_ramps]
        masks = np.equal.outer(np.arange(1, max(self.n_modes) + 1), shells).astype(float)
        masks = namespace(self.weights).asarray(masks, device=self.weights.device)
        return self._sum_terms(self.weights[:, :, None, ...] * masks, shape)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy ``.npz`` archive at exactly this path, for `tm.load`."""
        stored = storage.Stored(
            expansion=self.expansion,
            shape=self.shape,
            axes=self.axes,
            shared_poles=self.shared_poles,
            single_precision=self.single_precision,
        )
        storage.write(path, stored)

    @property
    def _batch(self) -> tuple[int, ...]:
        return batch_shape(self.shape, self.axes)

    @property
    def _groups(self) -> tuple[int, ...]:
        return () if self.shared_poles else self._batch

    @property
    def _without_ramps(self) -> tuple[slice, ...]:
        """The index of the terms that have a mode, and not the ramp, on every axis."""
        return (slice(1, None),) * len(self.axes)

    def _by_image(self, x: Array) -> Array:
        return present(x, (*self._batch, *x.shape[2:]), self.single_precision)

    def _sum_terms(self, weights: Array, shape: Sequence[int] | None) -> Array:
        """Sum on a grid, and put its axes where the input had them."""
        columns = []
        wanted = per_axis("shape", shape, len(self.axes))
        for modes, axis, length in zip(self.expansion.modes, self.axes, wanted, strict=True):
            n_samples = self.shape[axis]
            n_points = check_length("shape", length, n_samples)
            columns.append(sample_columns(modes, range(n_points), n_samples, n_points, real=True))
        images = self._by_image(sum_along_each(weights, columns))
        target = self.axes
        if images.ndim > len(self.shape):  # an axis of shells comes first
            target = (min(target), *(axis + 1 for axis in target))
        return namespace(images).moveaxis(
            images, tuple(range(len(self._batch), images.ndim)), target
        )
