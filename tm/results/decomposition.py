"""The result of decomposing signals along one axis."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardy.arguments import whole_number
from hardy.arrays import Array, as_complex_array, as_float_array, batch_shape, is_complex, to_numpy
from tm.backends import TINY, namespace
from tm.bases.columns import as_coefficients, sum_columns
from tm.bases.modes import Modes, log_peak, ramp, time_blocks
from tm.limits import MAX_SAMPLES
from tm.results import storage
from tm.results.bands import checked_band, modes_in_band
from tm.results.expansion import Expansion, StopReason
from tm.results.prediction import DampedFit
from tm.results.presentation import (
    check_length,
    describe_error,
    move_to_time,
    present,
    present_labels,
)
from tm.results.time_frequency import Canvas, TimeFrequency, paint_modes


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
            f"{describe_error(self.centered_error, self.relative_error)}, stop_reason={reasons!r})"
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
        return self._from_first_sample(as_coefficients(self.expansion.weights).positive)

    @property
    def negative_coefficients(self) -> Array | None:
        """For complex signals, those of the conjugate modes, which have negative frequencies."""
        negative = as_coefficients(self.expansion.weights).negative
        return None if negative is None else self._from_first_sample(negative)

    @property
    def offset(self) -> Array:
        """``(*batch,)``: the mean of the `trend`."""
        return self._by_signal(self.expansion.offsets)

    @property
    def jump(self) -> Array:
        """``(*batch,)``: how far the `trend` rises over the whole signal."""
        return self._by_signal(self.expansion.weights[..., 0])

    @property
    def centered_error(self) -> Array:
        """``(*batch,)``: the norm of ``x - reconstruct()`` over that of x less its mean."""
        return self._by_signal(self.expansion.centered_errors)

    @property
    def noise_level(self) -> Array:
        """``(*batch,)``: the standard deviation of the noise, if the modes hold all else."""
        return self._by_signal(self.expansion.noise_levels)

    @property
    def relative_error(self) -> Array:
        """``(*batch,)``: the norm of ``x - reconstruct()`` over that of x."""
        return self._by_signal(self.expansion.errors[..., -1])

    @property
    def errors(self) -> Array:
        """``(*batch, n_modes)``: the relative error when the first 1, 2, ... poles are refitted.

        For "n-best" and "damped", a decomposition with that many modes has poles of its own, and
        usually a smaller error.
        """
        return self._by_signal(self.expansion.errors[..., 1:])

    @property
    def mode_counts(self) -> int | np.ndarray:
        """The number of modes that each signal uses."""
        return present_labels(self.expansion.counts, self._groups)

    @property
    def stop_reason(self) -> StopReason | np.ndarray:
        """Which rule ended each signal: "n_modes", "tolerance", "noise", "exact" or "limit".

        "noise" also stands for the rule that applies when no stop is given.
        """
        return present_labels(self.expansion.stop_reasons, self._groups)

    @property
    def method(self) -> str | np.ndarray:
        """The method of each signal; for "auto", the one that won."""
        return present_labels(self.expansion.methods, self._groups)

    @property
    def n_stored(self) -> int:
        """The real numbers that describe all the signals: poles, coefficients, zeros and trends."""
        return int(self.expansion.n_stored().sum())

    def reconstruct(self, n_samples: int | None = None) -> Array:
        """Sum the trend and the modes, on the signal's grid or on `n_samples` over its span."""
        n_points = check_length("n_samples", n_samples, self.n_samples)
        total = sum_columns(self.expansion.weights, self._modes, self.n_samples, n_points)
        return self._in_time([total + self.expansion.offsets[..., None]])

    def keep(self, low: float | None = None, high: float | None = None) -> Array:
        """Return the part of `reconstruct` from `low` to `high`, in the units of `sampling_rate`.

        Damped modes are kept or dropped whole. The trend has the frequency zero.
        """
        rate = self.sampling_rate
        low, high = checked_band(low, high, rate, is_signed=is_complex(self.expansion.weights))
        part = self._in_time(
            [modes_in_band(self.expansion, self.n_samples, low / rate, high / rate)]
        )
        return part + self.trend() if low <= 0 <= high else part

    def remove(self, low: float | None = None, high: float | None = None) -> Array:
        """Return `reconstruct` less what `keep` gives for this band."""
        return self.reconstruct() - self.keep(low, high)

    def extend(self, n_samples: int) -> Array:
        """Forecast the `n_samples` that follow the signal, from its damped modes.

        Modes that stand out from the rest of the spectrum go on as they are. The sum of the others
        is forecast by an autoregression, so it soon fades if it was hard to predict in the past.
        """
        n_samples = whole_number("n_samples", n_samples, 1, MAX_SAMPLES)
        with np.errstate(over="ignore", invalid="ignore"):
            later = np.stack([each.extension(n_samples) for each in self._damped_fits("extend")])
        if not np.isfinite(later).all():
            raise ValueError(f"A growing mode overflows within `{n_samples=}`; ask for fewer.")
        return self._from_host(later)

    def fill(self, x: Any) -> Array:
        """Return the signal `x`, which this is a fit of, with a value for each missing sample.

        The values come from the damped modes as in `extend`, and join the samples on both sides.
        """
        x = to_numpy(as_float_array(x))
        if x.shape != self.shape:
            raise ValueError(f"`x` has shape {x.shape}, but this is a fit of {self.shape}.")
        rows = np.moveaxis(x, self.axis, -1).reshape(-1, self.n_samples)
        fits = self._damped_fits("fill")
        filled = [fit.filled(row) for fit, row in zip(fits, rows, strict=True)]
        return self._from_host(np.stack(filled))

    def trend(self, n_samples: int | None = None) -> Array:
        """Return the straight line on which the modes ride: the `offset`, rising by `jump`."""
        n_points = check_length("n_samples", n_samples, self.n_samples)
        weights = self.expansion.weights
        line = ramp(range(n_points), self.n_samples, weights, n_points)
        return self._in_time([weights[..., :1] * line + self.expansion.offsets[..., None]])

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
        `reconstruct`, but for the slope of the `trend`. Negative frequencies add their
        conjugate-analytic part.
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
        total = xp.concat(parts, axis=-1) + self.expansion.offsets[..., None]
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

        It is the derivative of the mode's phase in closed form, so it has no wrapping spikes. For
        a complex signal it is signed: that of the mode or of its conjugate, whichever is stronger.
        """
        xp = namespace(self._modes.poles)
        coefficients, negative = as_coefficients(self.expansion.weights)
        is_used = np.arange(self.n_modes) < self.expansion.counts[:, None, None]
        rate = xp.asarray(
            np.where(is_used, float(self.sampling_rate), 0), device=coefficients.device
        )
        if negative is not None:  # files of the first format, known by this NaN, keep their signs
            is_signed = ~xp.isnan(self.expansion.centered_errors)[..., None]
            rate = xp.where(is_signed & (abs(negative) > abs(coefficients)), -rate, rate)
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
        canvas = Canvas(
            math.prod(self._batch),
            self.n_samples,
            self.sampling_rate,
            n_times=n_times,
            n_frequencies=n_frequencies,
            max_frequency=max_frequency,
            is_signed=is_complex(self.expansion.weights),
        )
        paint_modes(canvas, self.expansion, self.n_samples)
        return canvas.picture(self._batch)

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

    def _damped_fits(self, job: str) -> list[DampedFit]:
        """Return the fit of each signal, on the host."""
        expansion = self.expansion
        if (expansion.methods[expansion.counts > 0] != "damped").any():
            raise ValueError(
                f'`{job}` needs a decomposition with `method="damped"`: other modes only repeat.'
            )
        poles, weights = to_numpy(self._modes.poles), to_numpy(expansion.weights)
        offsets, noise = (
            to_numpy(expansion.offsets),
            np.nan_to_num(to_numpy(expansion.noise_levels)),
        )
        scales = np.maximum(abs(weights).max(axis=-1), noise) + 1e-300
        return [
            DampedFit(
                modes=Modes(poles[group : group + 1, :count], damped=np.array([True])),
                weights=weights[group, channel, : 1 + 2 * count] / scales[group, channel],
                offset=offsets[group, channel],
                noise_level=noise[group, channel] / scales[group, channel],
                scale=scales[group, channel],
                n_samples=self.n_samples,
            )
            for group, count in enumerate(expansion.counts)
            for channel in range(weights.shape[1])
        ]

    def _from_host(self, rows: np.ndarray) -> Array:
        """Present a row of NumPy samples for each signal as the other results are."""
        weights = self.expansion.weights
        rows = rows.reshape(*weights.shape[:2], -1)
        return self._in_time([namespace(weights).asarray(rows, device=weights.device)])

    def _from_first_sample(self, coefficients: Array) -> Array:
        """Make the weights of damped modes, which have a peak of one, those of ``pole ** n``."""
        if self._modes.damped is not None:
            xp = namespace(coefficients)
            peaks = log_peak(xp.log(self._modes.poles + TINY), self.n_samples)
            coefficients = coefficients * xp.exp(-peaks)[:, None, :]
        return self._by_signal(coefficients)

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
