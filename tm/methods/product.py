"""Product AFD: images and volumes in the tensor product of one set of modes for each axis.

An axis gets the poles that all the lines along it share (Eq. 11). The least-squares fit in a
tensor product separates, so the weights are then solved for one axis at a time.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import Array, peak_scale
from tm.backends import TINY, in_double_precision, mean_square, namespace
from tm.bases.columns import sample_columns, shell_numbers, sum_along_each, used_columns
from tm.methods.batches import expand
from tm.methods.fitting import orthonormalizer
from tm.methods.options import Options
from tm.methods.progress import within
from tm.results.expansion import Expansion, ProductExpansion

# An image stops for the reason of whichever axis comes last in this order.
_REASONS = np.array(["exact", "tolerance", "noise", "n_modes"])


def expand_product(
    images: Array, options: Sequence[Options], progress: Progress
) -> ProductExpansion:
    """Decompose ``(n_groups, n_channels, *grid)``, with the `options` of each axis of the grid."""
    xp, n_axes = namespace(images), len(options)
    images = in_double_precision(images)
    expansions = []
    for index, own in enumerate(options):
        lines = xp.moveaxis(images, 2 + index, -1)
        lines = xp.reshape(lines, (images.shape[0], -1, lines.shape[-1]))
        report = within(progress, index, index + 1, n_axes)
        expansions.append(expand(lines, _share_of_target(own, n_axes), report))

    weights, errors = _fit_images(images, expansions)
    ranks = [np.argmax(each.stop_reasons[:, None] == _REASONS, axis=1) for each in expansions]
    return ProductExpansion(
        modes=tuple(each.modes for each in expansions),
        weights=weights,
        errors=errors,
        counts=np.stack([each.counts for each in expansions], axis=1),
        stop_reasons=_REASONS[np.max(ranks, axis=0)],
        methods=np.stack([each.methods for each in expansions], axis=1),
    )


def _share_of_target(options: Options, n_axes: int) -> Options:
    """Tighten the targets for one axis: the squared error is at most the sum of the axes' own."""
    if options.tolerance is not None:
        options = replace(options, tolerance=options.tolerance / math.sqrt(n_axes))
    if options.noise_level is not None:
        options = replace(options, noise_level=options.noise_level / math.sqrt(n_axes))
    return options


def _fit_images(images: Array, expansions: Sequence[Expansion]) -> tuple[Array, Array]:
    """Return the least-squares weights, and the relative error after 0, 1, 2, ... shells."""
    xp = namespace(images)
    scale = peak_scale(images, tuple(range(1, images.ndim)))
    images = images / scale

    columns, to_orthonormal, analyses = [], [], []
    for expansion, n_samples in zip(expansions, images.shape[2:], strict=True):
        own = sample_columns(expansion.modes, range(n_samples), n_samples, real=True)
        has_ramp = xp.any(expansion.weights[..., 0] != 0, axis=1)
        counts = xp.asarray(expansion.counts, device=images.device)
        used = used_columns(has_ramp, expansion.modes.n_modes, counts)
        forward = orthonormalizer(own @ own.mT / n_samples, used)
        columns.append(own)
        to_orthonormal.append(forward)
        analyses.append((forward @ own).mT / n_samples)
    coordinates = sum_along_each(images, analyses)  # along products of orthonormal columns
    weights = sum_along_each(coordinates, to_orthonormal)

    # The first shells leave what all of them do, and the squared coordinates of the later ones.
    flat = (*images.shape[:2], -1)
    left = mean_square(xp.reshape(images - sum_along_each(weights, columns), flat))[..., None]
    shells = shell_numbers([each.modes.n_modes for each in expansions]).ravel()
    is_later = np.greater.outer(shells, np.arange(shells.max() + 1)).astype(float)
    gains = xp.reshape(abs(coordinates) ** 2, flat)
    tails = left + gains @ xp.asarray(is_later, device=images.device)
    energy = mean_square(xp.reshape(images, flat))[..., None]
    return weights * scale, xp.sqrt(tails / (energy + TINY))
