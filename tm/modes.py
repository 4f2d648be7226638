"""The functions in which a signal is expanded, and their values."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from hardy.arrays import Array
from tm.primitives import TINY, block_size, namespace


class Modes(NamedTuple):
    """The modes of each group: a TM basis, unless the optional fields say more."""

    poles: Array  # (n_groups, n_modes)
    delays: Array = None  # (n_groups, n_modes): the power of z that unwinding took out
    zeros: Array = None  # (n_groups, n_modes, n_zeros): its other zeros; NaN where unused
    damped: Array = None  # (n_groups,): whether the modes are the sequences pole ** sample

    def at(self, z: Array) -> Array:
        """Evaluate the rational modes at points ``(n_points,)``: ``(n_groups, n_modes, n_points)``.

        Without inner factors this is `tm.basis`, built in place and with no check of the poles.
        """
        xp, poles = namespace(z), self.disk_poles()[..., None]
        scale = xp.astype(xp.sqrt(1 - abs(poles) ** 2), poles.dtype)
        values = z * (-xp.conj(poles) / scale)
        values += 1 / scale
        values = xp.reciprocal(values)  # the Szegő kernels
        if self.zeros is not None:
            values *= self._inner_factors(z)
        if poles.shape[1] > 1:
            # Each mode is the one before, times that one's b_a / e_a, times its own kernel.
            factors = z - poles[:, :-1, :]
            factors *= 1 / scale[:, :-1, :]
            values[:, 1:, :] *= factors
        for k in range(1, poles.shape[1]):
            row = values[:, k, :]
            row *= values[:, k - 1, :]
        return values

    def sample(self, block: range, n_samples: int, n_points: int | None = None) -> Array:
        """Evaluate at a `block` of the `n_points` that evenly divide the span of `n_samples`."""
        xp, n_points = namespace(self.poles), n_points or n_samples
        values = self.at(circle(block, n_points, self.poles))
        if self.damped is None:
            return values
        sinusoids = geometric(xp.log(self.poles + TINY) * (n_samples / n_points), block)
        return xp.where(self.damped[:, None, None], sinusoids, values)

    def frequencies(self, block: range, n_samples: int) -> Array:
        """Return the derivative of each mode's phase, in cycles per sample."""
        xp, z = namespace(self.poles), circle(block, n_samples, self.poles)
        own = _poisson_kernel(z, self.disk_poles())
        added = own
        if self.zeros is not None:
            added = added + self.delays[..., None]
            for zero, is_used in self._zero_slots():
                added = added + _poisson_kernel(z, zero) * xp.astype(is_used, own.dtype)[..., None]
        rational = (xp.cumulative_sum(added, axis=1) - (own + 1) / 2) / n_samples
        if self.damped is None:
            return rational
        steady = xp.atan2(xp.imag(self.poles), xp.real(self.poles))[..., None] / (2 * math.pi)
        return xp.where(self.damped[:, None, None], steady, rational)

    def disk_poles(self) -> Array:
        """Return the poles with those of damped groups, which may lie on the circle, at zero."""
        if self.damped is None:
            return self.poles
        xp = namespace(self.poles)
        return xp.where(self.damped[:, None], xp.zeros_like(self.poles), self.poles)

    def _inner_factors(self, z: Array) -> Array:
        xp = namespace(z)
        product = xp.exp(self.delays[..., None] * xp.log(z + TINY))
        for zero, is_used in self._zero_slots():
            factor = (z - zero[..., None]) / (1 - xp.conj(zero)[..., None] * z)
            product = xp.where(is_used[..., None], product * factor, product)
        return product

    def _zero_slots(self) -> Iterator[tuple[Array, Array]]:
        xp = namespace(self.zeros)
        for slot in range(self.zeros.shape[-1]):
            zero = self.zeros[..., slot]
            is_used = ~xp.isnan(zero)
            yield xp.where(is_used, zero, xp.zeros_like(zero)), is_used


def time_blocks(n_points: int, poles: Array) -> list[range]:
    """Cut the samples into blocks in which all the modes can be held at once."""
    # Half a block, since several such arrays are alive; many modes need long rows to pay.
    shortest = min(256 + 2 * poles.shape[-1], 1024)
    length = max(block_size(poles) // max(2 * math.prod(poles.shape), 1), shortest)
    length = -(-n_points // max(round(n_points / length), 1))
    return [range(start, min(start + length, n_points)) for start in range(0, n_points, length)]


def geometric(log_ratio: Array, block: range) -> Array:
    """Return ``exp(log_ratio * n)`` for n in `block`, on a new last axis.

    An outer product needs the exponential of only twice the square root of that many numbers.
    """
    xp, width = namespace(log_ratio), math.isqrt(len(block)) + 1
    steps = xp.arange(width, dtype=xp.float64, device=log_ratio.device)
    log_ratio = log_ratio[..., None, None]
    table = xp.exp(log_ratio * (block.start + width * steps[:, None])) * xp.exp(log_ratio * steps)
    return xp.reshape(table, (*table.shape[:-2], width * width))[..., : len(block)]


def circle(block: range, n_points: int, like: Array) -> Array:
    """Return a `block` of the points exp(2πij / `n_points`)."""
    xp = namespace(like)
    step = xp.full((1,), 2j * math.pi / n_points, dtype=xp.complex128, device=like.device)
    return geometric(step, block)[0, ...]


def ramp(block: range, n_samples: int, like: Array, n_points: int | None = None) -> Array:
    """Return the line that rises by one over a period and has mean zero on the samples."""
    xp = namespace(like)
    index: Any = xp.arange(block.start, block.stop, dtype=xp.float64, device=like.device)
    return index / (n_points or n_samples) - (n_samples - 1) / (2 * n_samples)


def _poisson_kernel(z: Array, poles: Array) -> Array:
    return (1 - abs(poles[..., None]) ** 2) / abs(z - poles[..., None]) ** 2
