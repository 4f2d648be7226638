"""Product AFD: images and volumes in the tensor product of one set of modes for each axis.

An axis gets the constant, and then the poles that all the lines along it share (Eq. 11). The fit
in a tensor product separates, so the weights are solved for one axis at a time.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import Array, is_complex, peak_scale
from tm.backends import in_double_precision, mean_square, namespace, real_channels
from tm.bases.columns import sample_columns, shell_numbers, sum_along_each, used_columns
from tm.bases.modes import Modes
from tm.methods.batches import expand, expand_on
from tm.methods.equations import orthonormalizer
from tm.methods.fitting import relative_errors
from tm.methods.options import Options
from tm.methods.progress import within
from tm.results.expansion import Expansion, ProductExpansion

# An image stops for the reason of whichever axis comes last in this order.
_REASONS = np.array(["exact", "tolerance", "noise", "n_modes"])


def expand_product(
    images: Array, options: Sequence[Options], progress: Progress
) -> ProductExpansion:
    """Decompose ``(n_groups, n_channels, *grid)``, with the `options` of each axis of the grid."""
    xp, n_axes, n_channels = namespace(images), len(options), images.shape[1]
    images = in_double_precision(images)
    parts = weights = real_channels(images)  # the columns are real, so the parts do not mix
    expansions = []
    for axis, given in enumerate(options, start=2):
        own = _for_one_axis(given, n_axes)
        found = expand(_lines(parts, axis), own, within(progress, axis - 2, axis - 1, n_axes))
        expansions.append(found)
        if axis > 2:  # what is left to fit are the weights along the axes before
            lines = _lines(weights, axis)
            found = expand_on(lines, found.modes, own, counts=found.counts, methods=found.methods)
        shape = (*weights.shape[:axis], *weights.shape[axis + 1 :], -1)
        weights = xp.moveaxis(xp.reshape(_with_constant(found), shape), -1, axis)
    if is_complex(images):
        weights = xp.astype(weights, xp.complex128)
        weights = weights[:, :n_channels, ...] + 1j * weights[:, n_channels:, ...]

    modes = tuple(each.modes.after_constant() for each in expansions)
    errors, centered_errors = _errors(images, weights, modes, expansions)
    ranks = [np.argmax(each.stop_reasons[:, None] == _REASONS, axis=1) for each in expansions]
    return ProductExpansion(
        modes=modes,
        weights=weights,
        errors=errors,
        centered_errors=centered_errors,
        counts=np.stack([1 + each.counts for each in expansions], axis=1),
        stop_reasons=_REASONS[np.max(ranks, axis=0)],
        methods=np.stack([each.methods for each in expansions], axis=1),
    )


def _for_one_axis(options: Options, n_axes: int) -> Options:
    """Tighten the targets for one axis: the squared error is at most the sum of the axes' own."""
    if options.tolerance is not None:
        options = replace(options, tolerance=options.tolerance / math.sqrt(n_axes))
    if options.noise_level is not None:
        options = replace(options, noise_level=options.noise_level / math.sqrt(n_axes))
    return replace(options, n_modes=options.n_modes - 1, is_image=True)


def _lines(images: Array, axis: int) -> Array:
    """Make each line along `axis` a channel."""
    xp = namespace(images)
    return xp.reshape(xp.moveaxis(images, axis, -1), (images.shape[0], -1, images.shape[axis]))


def _with_constant(expansion: Expansion) -> Array:
    """Return the weights with the offset as those of a first mode, whose imaginary part is zero."""
    xp, weights = namespace(expansion.weights), expansion.weights
    offsets = expansion.offsets[..., None]
    return xp.concat([weights[..., :1], offsets, xp.zeros_like(offsets), weights[..., 1:]], axis=-1)


def _errors(
    images: Array, weights: Array, modes: Sequence[Modes], expansions: Sequence[Expansion]
) -> tuple[Array, Array]:
    """Return the relative error after 0, 1, 2, ... shells, and the last one's about the mean."""
    xp = namespace(images)
    scale = peak_scale(images, tuple(range(1, images.ndim)))
    images, flat = images / scale, (*images.shape[:2], -1)
    columns, analyses = [], []
    for own, expansion, n_samples in zip(modes, expansions, images.shape[2:], strict=True):
        values = sample_columns(own, range(n_samples), n_samples, real=True)
        has_ramp = xp.any(expansion.weights[..., 0] != 0, axis=1)
        counts = xp.asarray(1 + expansion.counts, device=images.device)
        forward = orthonormalizer(
            values @ values.mT / n_samples, used_columns(has_ramp, own.n_modes, counts)
        )
        columns.append(values)
        analyses.append((forward @ values).mT / n_samples)
    left = mean_square(xp.reshape(images - sum_along_each(weights / scale, columns), flat))

    # The first shells leave what all of them do, and what the later ones hold of the image, along
    # products of orthonormal columns.
    gains = xp.reshape(abs(sum_along_each(images, analyses)) ** 2, flat)
    shells = shell_numbers([each.n_modes for each in modes]).ravel()
    is_later = np.greater.outer(shells, np.arange(shells.max() + 1)).astype(float)
    tails = left[..., None] + gains @ xp.asarray(is_later, device=images.device)
    pixels = xp.reshape(images, flat)
    energy = mean_square(pixels)
    variance = mean_square(pixels - xp.mean(pixels, axis=-1, keepdims=True))
    centered = relative_errors(left, xp.maximum(variance, 1e-24 * energy))
    return relative_errors(tails, energy[..., None]), centered
