"""The functions in which a signal is expanded, and their values."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hardy.arrays import Array
from tm.backends import TINY, block_size, loops, namespace, on_host, pad
from tm.bases.rational import unchecked_blaschke_factor

_KEPT_POINTS = 2**14


class Modes(NamedTuple):
    """The modes of each group: a TM basis, unless the optional fields say more."""

    poles: Array  # (n_groups, n_modes)
    delays: Array = None  # (n_groups, n_modes): the power of z that unwinding took out
    zeros: Array = None  # (n_groups, n_modes, n_zeros): its other zeros; NaN where unused
    damped: Array = None  # (n_groups,): whether the modes are the sequences pole ** sample
    centered: Array = None  # (n_groups,): whether the basis is that which follows a pole at zero

    @property
    def n_modes(self) -> int:
        """The number of modes that each group has room for."""
        return self.poles.shape[1]

    def map_arrays(self, function: Callable[[Array], Array]) -> "Modes":
        """Apply `function` to each field that is present."""
        return Modes._make(None if field is None else function(field) for field in self)

    def first(self, counts: np.ndarray) -> "Modes":
        """Keep `counts` modes of each group, and blank those that only other groups need."""
        xp, n_modes = namespace(self.poles), int(counts.max())
        is_kept = xp.asarray(np.arange(n_modes) < counts[:, None], device=self.poles.device)

        def cut(field: Array, mask: Array, blank: float) -> Array:
            field = field[:, :n_modes, ...]
            return xp.where(mask, field, xp.full_like(field, blank))

        poles = cut(self.poles, is_kept, 0)
        if self.zeros is None:
            return self._replace(poles=poles)
        delays = cut(self.delays, is_kept, 0)
        zeros = cut(self.zeros, is_kept[..., None], math.nan)
        return self._replace(poles=poles, delays=delays, zeros=zeros)

    def after_constant(self) -> "Modes":
        """Put the constant before centered or damped modes, as a mode like the others."""
        xp = namespace(self.poles)

        def before(field: Array, value: Array) -> Array:
            shape = (field.shape[0], 1, *field.shape[2:])
            first = xp.zeros(shape, dtype=field.dtype, device=field.device) + value
            return xp.concat([first, field], axis=1)

        pole = 0 if self.damped is None else xp.astype(self.damped, xp.float64)[:, None]
        modes = self._replace(poles=before(self.poles, pole), centered=None)
        if self.zeros is None:
            return modes
        return modes._replace(delays=before(self.delays, 0), zeros=before(self.zeros, math.nan))

    def at(self, z: Array) -> Array:
        """Evaluate the rational modes at points ``(n_points,)``: ``(n_groups, n_modes, n_points)``.

        Without inner factors this is `tm.basis`, with no check of the poles. Each group may have
        its own points, ``(n_groups, 1, n_points)``.
        """
        xp = namespace(z)
        centered = self.centered
        if centered is None:
            centered = xp.zeros(self.poles.shape[0], dtype=xp.bool, device=z.device)
        values = _basis(self.disk_poles(), z, centered)
        if self.zeros is not None:
            factors = self._inner_factors(z)
            for k in range(1, self.n_modes):
                row = factors[:, k, :]
                row *= factors[:, k - 1, :]
            values *= factors
        return values

    def sample(self, block: range, n_samples: int, n_points: int | None = None) -> Array:
        """Evaluate at a `block` of the `n_points` that evenly divide the span of `n_samples`."""
        xp, n_points = namespace(self.poles), n_points or n_samples
        if self.damped is None:
            return self.at(circle(block, n_points, self.poles))
        values = sinusoids(xp.log(self.poles + TINY) * (n_samples / n_points), block, n_points)
        if not xp.any(~self.damped, axis=0):
            return values
        rational = self.at(circle(block, n_points, self.poles))
        return xp.where(self.damped[:, None, None], values, rational)

    def frequencies(self, block: range, n_samples: int) -> Array:
        """Return the derivative of each mode's phase, in cycles per sample."""
        xp, z = namespace(self.poles), circle(block, n_samples, self.poles)
        # The phase of a Blaschke factor turns at the rate of its Poisson kernel P, and that of a
        # Szegő kernel at (P − 1) / 2. A mode has the factors of all the modes before it.
        own = _poisson_kernel(z, self.disk_poles())
        added = own
        if self.zeros is not None:
            added = added + self.delays[..., None]
            for zero, is_used in self.zero_slots():
                added = added + _poisson_kernel(z, zero) * xp.astype(is_used, own.dtype)[..., None]
        rational = (xp.cumulative_sum(added, axis=1) - (own + 1) / 2) / n_samples
        if self.centered is not None:
            rational = rational + xp.astype(self.centered, own.dtype)[:, None, None] / n_samples
        if self.damped is None:
            return rational
        steady = xp.atan2(xp.imag(self.poles), xp.real(self.poles))[..., None] / (2 * math.pi)
        return xp.where(self.damped[:, None, None], steady, rational)

    def disk_poles(self) -> Array:
        """Return the poles with those of damped groups, which may lie anywhere, at zero."""
        if self.damped is None:
            return self.poles
        xp = namespace(self.poles)
        return xp.where(self.damped[:, None], xp.zeros_like(self.poles), self.poles)

    def _inner_factors(self, z: Array) -> Array:
        xp = namespace(z)
        product = xp.exp(self.delays[..., None] * xp.log(z + TINY))
        for zero, is_used in self.zero_slots():
            factor = unchecked_blaschke_factor(z, zero[..., None])
            product = xp.where(is_used[..., None], product * factor, product)
        return product

    def zero_slots(self) -> Iterator[tuple[Array, Array]]:
        """Yield every mode's first zero, its second and so on, and where there is one."""
        xp = namespace(self.zeros)
        for slot in range(self.zeros.shape[-1]):
            zero = self.zeros[..., slot]
            is_used = ~xp.isnan(zero)
            yield xp.where(is_used, zero, xp.zeros_like(zero)), is_used


def _basis(poles: Array, z: Array, centered: Array) -> Array:
    """Evaluate each group's TM basis, times z if it is `centered`."""
    if on_host(z):
        points = np.array(z.reshape(-1, z.shape[-1]), complex, order="C")
        return loops().basis_rows(np.array(poles, complex, order="C"), points, centered.copy())
    xp, poles = namespace(z), poles[..., None]
    scale = xp.astype(xp.sqrt(1 - abs(poles) ** 2), poles.dtype)
    values = scale / (1 - xp.conj(poles) * z)  # the Szegő kernels
    if poles.shape[1]:
        values[:, :1, :] *= xp.where(centered[:, None, None], z, xp.ones_like(z))
    if poles.shape[1] > 1:
        # Each mode is the one before, times that one's b_a / e_a, times its own kernel.
        values[:, 1:, :] *= (z - poles[:, :-1, :]) / scale[:, :-1, :]
    for k in range(1, poles.shape[1]):
        row = values[:, k, :]
        row *= values[:, k - 1, :]
    return values


def join_modes(parts: Sequence[Modes]) -> Modes:
    """Put groups one after another, with blanks for the modes and the fields that some lack."""
    xp, device = namespace(parts[0].poles), parts[0].poles.device
    n_modes = max(part.n_modes for part in parts)
    joined = Modes(xp.concat([pad(part.poles, n_modes) for part in parts], axis=0))
    n_groups = joined.poles.shape[0]

    zero_counts = [part.zeros.shape[2] for part in parts if part.zeros is not None]
    if zero_counts:
        shape = (n_groups, n_modes)
        joined = joined._replace(
            delays=xp.zeros(shape, dtype=xp.float64, device=device),
            zeros=xp.full((*shape, zero_counts[0]), math.nan, dtype=xp.complex128, device=device),
        )
    if any(part.damped is not None for part in parts):
        joined = joined._replace(damped=xp.zeros(n_groups, dtype=xp.bool, device=device))
    if any(part.centered is not None for part in parts):
        joined = joined._replace(centered=xp.zeros(n_groups, dtype=xp.bool, device=device))

    start = 0
    for part in parts:
        rows = slice(start, start + part.poles.shape[0])
        if part.zeros is not None:
            joined.delays[rows, : part.n_modes] = part.delays
            joined.zeros[rows, : part.n_modes, :] = part.zeros
        if part.damped is not None:
            joined.damped[rows] = part.damped
        if part.centered is not None:
            joined.centered[rows] = part.centered
        start = rows.stop
    return joined


def time_blocks(n_points: int, poles: Array) -> list[range]:
    """Cut the samples into blocks in which all the modes can be held at once."""
    # Half a block, since several such arrays are alive; many modes need long rows to pay.
    shortest = min(256 + 2 * poles.shape[-1], 1024)
    length = max(block_size(poles) // max(2 * math.prod(poles.shape), 1), shortest)
    n_blocks = max(round(n_points / length), 1)
    length = math.ceil(n_points / n_blocks)  # so that the last block is no stub
    return [range(start, min(start + length, n_points)) for start in range(0, n_points, length)]


def sinusoids(log_ratio: Array, block: range, n_points: int) -> Array:
    """Return geometric sequences with a peak of one: at 0, or at `n_points` if they grow."""
    return geometric(log_ratio, block, -log_peak(log_ratio, n_points)[..., None, None])


def log_peak(log_ratio: Array, n_points: int) -> Array:
    """Return the logarithm of the factor by which a sequence grows, or zero if it does not."""
    growth = namespace(log_ratio).real(log_ratio)
    return (growth + abs(growth)) * (n_points / 2)


def geometric(log_ratio: Array, block: range, log_first: Array = 0) -> Array:
    """Return ``exp(log_first + log_ratio * n)`` for n in `block`, on a new last axis.

    An outer product needs the exponential of only twice the square root of that many numbers.
    """
    xp, width = namespace(log_ratio), math.isqrt(len(block)) + 1
    steps = xp.arange(width, dtype=xp.float64, device=log_ratio.device)
    log_ratio = log_ratio[..., None, None]
    row_starts = block.start + width * steps[:, None]
    table = xp.exp(log_first + log_ratio * row_starts) * xp.exp(log_ratio * steps)
    return xp.reshape(table, (*table.shape[:-2], width * width))[..., : len(block)]


def circle(block: range, n_points: int, like: Array) -> Array:
    """Return a `block` of the points exp(2πij / `n_points`)."""
    if on_host(like) and len(block) <= _KEPT_POINTS:
        return _kept_circle(block, n_points)
    return _circle(block, n_points, like)


@functools.lru_cache(maxsize=32)
def _kept_circle(block: range, n_points: int) -> np.ndarray:
    points = _circle(block, n_points, np.empty(0))
    points.flags.writeable = False
    return points


def _circle(block: range, n_points: int, like: Array) -> Array:
    xp = namespace(like)
    step = xp.full((1,), 2j * math.pi / n_points, dtype=xp.complex128, device=like.device)
    return geometric(step, block)[0, ...]


def ramp(block: range, n_samples: int, like: Array, n_points: int | None = None) -> Array:
    """Return the line that rises by one over a period and has mean zero on the samples."""
    xp = namespace(like)
    index = xp.arange(block.start, block.stop, dtype=xp.float64, device=like.device)
    return index / (n_points or n_samples) - (n_samples - 1) / (2 * n_samples)


def _poisson_kernel(z: Array, poles: Array) -> Array:
    return (1 - abs(poles[..., None]) ** 2) / abs(z - poles[..., None]) ** 2
