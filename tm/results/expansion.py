"""The arrays that the methods produce, by group and in double precision."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from hardy.arrays import Array, is_complex, to_numpy
from tm.backends import namespace, pad
from tm.bases.modes import Modes, join_modes

StopReason: TypeAlias = Literal["n_modes", "tolerance", "noise", "exact", "limit"]
"""The rule that ended a decomposition."""


class Expansion(NamedTuple):
    """The outcome for each group. Its last three fields are NumPy arrays ``(n_groups,)``."""

    modes: Modes
    weights: Array  # (n_groups, n_channels, 1 + 2 * n_modes); see `tm.bases.columns`
    offsets: Array  # (n_groups, n_channels): the constant that is added to the columns
    errors: Array  # (n_groups, n_channels, 1 + n_modes), relative to each channel's norm
    centered_errors: Array  # (n_groups, n_channels), relative to its norm about its mean
    noise_levels: Array  # (n_groups, n_channels)
    counts: np.ndarray
    stop_reasons: np.ndarray
    methods: np.ndarray

    def take(self, rows: np.ndarray) -> "Expansion":
        """Return the groups with these indices."""
        xp = namespace(self.weights)
        index = xp.asarray(rows, device=self.weights.device)

        def pick(x: Array) -> Array:
            return xp.take(x, index, axis=0)

        return Expansion(
            modes=self.modes.map_arrays(pick),
            weights=pick(self.weights),
            offsets=pick(self.offsets),
            errors=pick(self.errors),
            centered_errors=pick(self.centered_errors),
            noise_levels=pick(self.noise_levels),
            counts=self.counts[rows],
            stop_reasons=self.stop_reasons[rows],
            methods=self.methods[rows],
        )

    def n_stored(self) -> np.ndarray:
        """Count the real numbers that describe each group's reconstruction."""
        n_channels = self.weights.shape[1]
        has_ramp = to_numpy(self.weights[..., 0] != 0).any(axis=1)
        has_offset = to_numpy(self.offsets != 0).any(axis=1)
        has_conjugates = to_numpy(self.weights[..., 2::2] != 0).any(axis=(1, 2))
        is_single = is_complex(self.weights) & (self.methods == "damped") & ~has_conjugates
        n_weights = n_channels * (np.where(is_single, 1, 2) * self.counts + has_ramp + has_offset)
        in_weights = n_weights * _numbers_in_one(self.weights)
        return in_weights + _numbers_in_modes(self.modes, self.counts, self.methods)


class ProductExpansion(NamedTuple):
    """The outcome for each group of images. Its last three fields are NumPy arrays."""

    modes: tuple[Modes, ...]  # for each axis
    weights: Array  # (n_groups, n_channels, *columns of each axis)
    errors: Array  # (n_groups, n_channels, 1 + n_shells)
    centered_errors: Array  # (n_groups, n_channels)
    counts: np.ndarray  # (n_groups, n_axes)
    stop_reasons: np.ndarray  # (n_groups,)
    methods: np.ndarray  # (n_groups, n_axes)

    def n_stored(self) -> np.ndarray:
        """Count the real numbers that describe each group's reconstruction."""
        weights = to_numpy(self.weights)
        n_weights = np.count_nonzero(weights.reshape(len(weights), -1), axis=1)
        total = n_weights * _numbers_in_one(weights)
        for axis, modes in enumerate(self.modes):
            total += _numbers_in_modes(modes, self.counts[:, axis], self.methods[:, axis])
        return total


def join(parts: Sequence[Expansion]) -> Expansion:
    """Put groups one after another, padding them to the same number of modes."""
    if len(parts) == 1:
        return parts[0]
    xp = namespace(parts[0].weights)
    modes = join_modes([part.modes for part in parts])
    weights = [pad(part.weights, 1 + 2 * modes.n_modes) for part in parts]
    errors = [pad(part.errors, 1 + modes.n_modes, fill=part.errors[..., -1:]) for part in parts]
    return Expansion(
        modes=modes,
        weights=xp.concat(weights, axis=0),
        offsets=xp.concat([part.offsets for part in parts], axis=0),
        errors=xp.concat(errors, axis=0),
        centered_errors=xp.concat([part.centered_errors for part in parts], axis=0),
        noise_levels=xp.concat([part.noise_levels for part in parts], axis=0),
        counts=np.concatenate([part.counts for part in parts]),
        stop_reasons=np.concatenate([part.stop_reasons for part in parts]),
        methods=np.concatenate([part.methods for part in parts]),
    )


def _numbers_in_one(weights: Array) -> int:
    return 2 if is_complex(weights) else 1


def _numbers_in_modes(modes: Modes, counts: np.ndarray, methods: np.ndarray) -> np.ndarray:
    """Count two for each pole and zero, and one for each power of z that unwinding stores."""
    total = 2 * counts
    if modes.zeros is not None:
        total += 2 * np.count_nonzero(~np.isnan(to_numpy(modes.zeros)), axis=(1, 2))
        total += np.where(methods == "unwinding", counts, 0)
    return total
