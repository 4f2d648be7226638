"""The result of decomposing signals along one axis."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardy.arguments import positive_number, whole_number
from hardy.arrays import Array, as_complex_array, batch_shape, to_numpy
from tm.backends import namespace
from tm.bases.columns import as_coefficients, sum_columns
from tm.bases.modes import Modes, ramp, time_blocks
from tm.limits import MAX_SAMPLES
from tm.results import storage
from tm.results.expansion import Expansion, StopReason
from tm.results.presentation import check_length, move_to_time, present, present_labels
from tm.results.time_frequency import TimeFrequency, bin_power


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """Signals as a trend plus a sum of modes; made by `decompose`, `project` or `load`.

    ``batch`` stands for the axes of the input other than time. Signals that stopped early are
    padded with zeros. Arrays have the backend, device and precision of the input.
    """

    expansion: Expansion
    shape: tuple[int, ...]
    axis: int
    shared_poles: bool
    single_precision: bool
    sampling_rate: float = 1.0

    def __repr__(self) -> str:
        methods = ", ".join(np.unique(self.expansion.methods))
        reasons = ", ".join(np.unique(self.expansion.stop_reasons))
        return (
            f"Decomposition(shape={self.shape}, n_modes={self.n_modes}, method={methods!r}, "
            f"relative_error={to_numpy(self.relative_error).max():.3g}, stop_reason={reasons!r})"
        )

    @property
    def n_samples(self) -> int:
        """The length of each signal."""
        return self.shape[self.axis]

    @property
    def n_modes(self) -> int:
        """The most modes that any signal uses."""
        return self._modes.n_modes

    @property
    def poles(self) -> Array:
        """``(*batch, n_modes)``, or ``(n_modes,)`` if they are shared.

        A pole a is singular at 1 / conj(a). That of a damped sinusoid is its factor per sample.
        """
        return self._by_group(self._modes.poles)

    @property
    def inner_factors(self) -> tuple[Array, Array] | None:
        """What unwinding divided out before each mode, or None for the other methods.

        The powers of z, shaped as `poles`, and the other zeros on one more axis, NaN if unused.
        """
        if self._modes.zeros is None:
            return None
        return self._by_group(self._modes.delays), self._by_group(self._modes.zeros)

    @property
    def coefficients(self) -> Array:
        """``(*batch, n_modes)``. A real signal's component is ``Re(coefficient * mode)``."""
        return self._by_signal(as_coefficients(self.expansion.weights).positive)

    @property
    def negative_coefficients(self) -> Array | None:
        """For complex signals, those of the conjugate modes, which have negative frequencies."""
        negative = as_coefficients(self.expansion.weights).negative
        return None if negative is None else self._by_signal(negative)

    @property
    def jump(self) -> Array:
        """``(*batch,)``: how far the `trend` rises over the whole signal."""
        return self._by_signal(self.expansion.weights[..., 0])

    @property
    def relative_error(self) -> Array:
        """``(*batch,)``: the norm of ``x - reconstruct()`` over that of x."""
        return self._by_signal(self.expansion.errors[..., -1])

    @property
    def errors(self) -> Array:
        """``(*batch, n_modes)``: the relative error of the fit with the first 1, 2, ... modes."""
        return self._by_signal(self.expansion.errors[..., 1:])

    @property
    def mode_counts(self) -> int | np.ndarray:
        """The number of modes that each signal uses."""
        return present_labels(self.expansion.counts, self._groups)

    @property
    def stop_reason(self) -> StopReason | np.ndarray:
        """Which rule ended each signal: "n_modes", "tolerance", "noise", "exact" or "limit"."""
        return present_labels(self.expansion.stop_reasons, self._groups)

    @property
    def method(self) -> str | np.ndarray:
        """The method of each signal; for "auto", the one that won."""
        return present_labels(self.expansion.methods, self._groups)

    @property
    def n_stored(self) -> int:
        """The real numbers that describe all the signals: poles, coefficients, zeros and jumps."""
        return int(self.expansion.n_stored().sum())

    def reconstruct(self, n_samples: int | None = None) -> Array:
        """Sum the trend and the modes, on the signal's grid or on `n_samples` over its span."""
        n_points = check_length("n_samples", n_samples, self.n_samples)
        total = sum_columns(self.expansion.weights, self._modes, self.n_samples, n_points)
        return self._in_time([total])

    def trend(self, n_samples: int | None = None) -> Array:
        """Return the line that closes the jump between the ends; zero if they meet."""
        n_points = check_length("n_samples", n_samples, self.n_samples)
        weights = self.expansion.weights
        line = ramp(range(n_points), self.n_samples, weights, n_points)
        return self._in_time([weights[..., :1] * line])

    def components(self, n_samples: int | None = None) -> Array:
        """Return each mode's part of the signal, on a new axis just before that of time.

        With `trend` they add up to `reconstruct`.
        """
        n_points = check_length("n_samples", n_samples, self.n_samples)
        xp = namespace(self._modes.poles)
        positive, negative = as_coefficients(self.expansion.weights)
        parts = []
        for block in time_blocks(n_points, positive):
            values = self._modes.sample(block, self.n_samples, n_points)[:, None, ...]
            part = positive[..., None] * values
            if negative is None:  # a view would keep the imaginary parts in memory
                parts.append(xp.asarray(xp.real(part), copy=True))
            else:
                parts.append(part + negative[..., None] * xp.conj(values))
        return self._in_time(parts)

    def evaluate(self, z: Any) -> Array:
        """Sum the modes at points of the closed unit disk, giving ``(*batch, *z.shape)``.

        For a real signal this is the Hardy function whose real part on the circle is
        `reconstruct` less `trend`. Negative frequencies add their conjugate-analytic part.
        """
        if "damped" in self.expansion.methods:
            raise ValueError(
                "Damped sinusoids are sequences in time, and have no values inside the disk. "
                'Decompose with "greedy", "n-best" or "unwinding" as the `method`.'
            )
        xp = namespace(self._modes.poles)
        z = xp.astype(as_complex_array(z, "z", like=self._modes.poles), xp.complex128)
        if not bool(xp.all(abs(z) <= 1 + 1e-6)):
            raise ValueError("`z` has points that are NaN or lie outside the closed unit disk.")
        positive, negative = as_coefficients(self.expansion.weights)
        points = xp.reshape(z, (-1,))
        parts = [positive[..., :0]]  # so that no points give an empty array
        for block in time_blocks(points.shape[0], self._modes.poles):
            values = self._modes.at(points[block.start : block.stop])
            part = positive @ values
            parts.append(part if negative is None else part + negative @ xp.conj(values))
        total = xp.concat(parts, axis=-1)
        return self._by_signal(xp.reshape(total, (*total.shape[:2], *z.shape)))

    def amplitude(self) -> Array:
        """Return each mode's envelope, shaped as `components`.

        For a complex signal it is the root of the summed squares of both frequency signs.
        """
        positive, negative = as_coefficients(self.expansion.weights)
        size = abs(positive)
        if negative is not None:
            size = namespace(size).hypot(size, abs(negative))
        return self._in_time(
            [
                size[..., None] * abs(self._modes.sample(block, self.n_samples))[:, None, ...]
                for block in time_blocks(self.n_samples, size)
            ]
        )

    def instantaneous_frequency(self) -> Array:
        """Return each mode's frequency in the units of `sampling_rate`, shaped as `components`.

        It is the derivative of the mode's phase in closed form, so it has no wrapping spikes.
        """
        xp = namespace(self._modes.poles)
        coefficients = as_coefficients(self.expansion.weights).positive
        is_used = np.arange(self.n_modes) < self.expansion.counts[:, None, None]
        rate = xp.asarray(
            np.where(is_used, float(self.sampling_rate), 0), device=coefficients.device
        )
        rate = xp.broadcast_to(rate, coefficients.shape)[..., None]
        return self._in_time(
            [
                rate * self._modes.frequencies(block, self.n_samples)[:, None, ...]
                for block in time_blocks(self.n_samples, coefficients)
            ]
        )

    def time_frequency(
        self, n_times: int = 512, n_frequencies: int = 256, max_frequency: float | None = None
    ) -> TimeFrequency:
        """Put each mode's squared amplitude at its instantaneous frequency, on a grid of cells.

        Frequencies run from 0, or for complex signals from ``-max_frequency``, to `max_frequency`,
        which is half the sampling rate by default. Power outside that range is left out.
        """
        if max_frequency is None:
            max_frequency = self.sampling_rate / 2
        picture = bin_power(
            self.expansion,
            n_samples=self.n_samples,
            sampling_rate=self.sampling_rate,
            n_times=min(whole_number("n_times", n_times, 1, MAX_SAMPLES), self.n_samples),
            n_frequencies=whole_number("n_frequencies", n_frequencies, 1, MAX_SAMPLES),
            max_frequency=positive_number("max_frequency", max_frequency),
        )
        return picture._replace(power=picture.power.reshape(*self._batch, *picture.power.shape[2:]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy ``.npz`` archive at exactly this path, for `tm.load`."""
        storage.write(path, as_stored(self))

    @property
    def _modes(self) -> Modes:
        return self.expansion.modes

    @property
    def _batch(self) -> tuple[int, ...]:
        return batch_shape(self.shape, [self.axis])

    @property
    def _groups(self) -> tuple[int, ...]:
        return () if self.shared_poles else self._batch

    def _by_signal(self, x: Array) -> Array:
        return present(x, (*self._batch, *x.shape[2:]), self.single_precision)

    def _by_group(self, x: Array) -> Array:
        return present(x, (*self._groups, *x.shape[1:]), self.single_precision)

    def _in_time(self, parts: list[Array]) -> Array:
        """Join blocks of time, and put the axes after the channel's where the input had time."""
        joined = namespace(parts[0]).concat(parts, axis=-1) if len(parts) > 1 else parts[0]
        return move_to_time(self._by_signal(joined), len(self._batch), self.axis)


def as_stored(decomposition: Decomposition) -> storage.Stored:
    """Return what the file of a decomposition holds."""
    return storage.Stored(
        expansion=decomposition.expansion,
        shape=decomposition.shape,
        axes=(decomposition.axis,),
        shared_poles=decomposition.shared_poles,
        single_precision=decomposition.single_precision,
        sampling_rate=decomposition.sampling_rate,
    )
