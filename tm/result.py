"""The result of decomposing signals along one axis."""

import math
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hardy.arguments import whole_number
from hardy.arrays import Array, as_complex_array, is_complex, to_numpy
from tm import storage
from tm.expansion import Expansion
from tm.fitting import as_coefficients, sample_columns
from tm.limits import MAX_SAMPLES
from tm.modes import Modes, ramp, time_blocks
from tm.primitives import namespace


class TimeFrequency(NamedTuple):
    """A picture of where the modes put their power, as NumPy arrays."""

    times: np.ndarray  # (n_times,), the centers of the cells
    frequencies: np.ndarray  # (n_frequencies,)
    power: np.ndarray  # (*batch, n_frequencies, n_times)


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
        methods, reasons = (", ".join(np.unique(x)) for x in (self.method, self.stop_reason))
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
        return self._modes.poles.shape[1]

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
        return self._by_signal(as_coefficients(self.expansion.weights)[0])

    @property
    def negative_coefficients(self) -> Array | None:
        """For complex signals, those of the conjugate modes, which have negative frequencies."""
        negative = as_coefficients(self.expansion.weights)[1]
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
    def mode_counts(self) -> Any:
        """The number of modes that each signal uses."""
        return self._labels(self.expansion.counts)

    @property
    def stop_reason(self) -> Any:
        """Which rule ended each signal: "n_modes", "tolerance", "noise", "exact" or "limit"."""
        return self._labels(self.expansion.stop_reasons)

    @property
    def method(self) -> Any:
        """The method of each signal; for "auto", the one that won."""
        return self._labels(self.expansion.methods)

    @property
    def n_stored(self) -> int:
        """The real numbers that describe all the signals: poles, coefficients, zeros and jumps."""
        return int(self.expansion.n_stored().sum())

    def reconstruct(self, n_samples: int | None = None) -> Array:
        """Sum the trend and the modes, on the signal's grid or on `n_samples` over its span."""
        weights, n_points = self.expansion.weights, check_length(n_samples, self.n_samples)
        real = not is_complex(weights)
        parts = [
            weights @ sample_columns(self._modes, block, self.n_samples, n_points, real=real)
            for block in time_blocks(n_points, self._modes.poles)
        ]
        return self._in_time(parts)

    def trend(self, n_samples: int | None = None) -> Array:
        """Return the line that closes the jump between the ends; zero if they meet."""
        weights, n_points = self.expansion.weights, check_length(n_samples, self.n_samples)
        line = ramp(range(n_points), self.n_samples, weights, n_points)
        return self._in_time([weights[..., :1] * line])

    def components(self, n_samples: int | None = None) -> Array:
        """Return each mode's part of the signal, on a new axis just before that of time.

        With `trend` they add up to `reconstruct`.
        """
        xp, n_points = namespace(self._modes.poles), check_length(n_samples, self.n_samples)
        positive, negative = as_coefficients(self.expansion.weights)
        parts = []
        for block in time_blocks(n_points, positive):
            values = self._modes.sample(block, self.n_samples, n_points)[:, None, ...]
            part = positive[..., None] * values
            if negative is None:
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
                'Decompose with method="greedy", "n-best" or "unwinding".'
            )
        xp = namespace(self._modes.poles)
        z = xp.astype(as_complex_array(z, "z", like=self._modes.poles), xp.complex128)
        if not bool(xp.all(abs(z) <= 1 + 1e-6)):
            raise ValueError("`z` has points that are NaN or lie outside the closed unit disk.")
        positive, negative = as_coefficients(self.expansion.weights)
        points, parts = xp.reshape(z, (-1,)), [positive[..., :0]]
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
        xp, sides = namespace(self._modes.poles), as_coefficients(self.expansion.weights)
        size = abs(sides[0]) if sides[1] is None else xp.hypot(abs(sides[0]), abs(sides[1]))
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
        xp, coefficients = namespace(self._modes.poles), as_coefficients(self.expansion.weights)[0]
        is_used = np.arange(self.n_modes) < self.expansion.counts[:, None, None]
        rate = xp.asarray(is_used * float(self.sampling_rate), device=coefficients.device)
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
        top = self.sampling_rate / 2 if max_frequency is None else max_frequency
        if min(n_times, n_frequencies) < 1 or not 0 < top < math.inf:
            raise ValueError(
                f"Got {n_times=}, {n_frequencies=}, {max_frequency=}; all must be > 0."
            )
        n_times = min(n_times, self.n_samples)
        positive, negative = as_coefficients(self.expansion.weights)
        sides = {1: positive} if negative is None else {1: positive, -1: negative}
        bottom, n_signals = 0 if negative is None else -top, math.prod(self._batch)
        height = (top - bottom) / n_frequencies
        cell_of_sample = np.arange(self.n_samples) * n_times // self.n_samples
        signal = np.arange(n_signals).reshape(*positive.shape[:2], 1, 1)
        power = np.zeros(n_signals * n_frequencies * n_times)
        for block in time_blocks(self.n_samples, positive):
            moduli = to_numpy(abs(self._modes.sample(block, self.n_samples)))[:, None]
            rates = to_numpy(self._modes.frequencies(block, self.n_samples))[:, None]
            for sign, coefficients in sides.items():
                # A kernel's own frequency dips to minus half a cycle per record.
                frequency = sign * (abs(rates) if negative is None else rates) * self.sampling_rate
                row = np.clip((frequency - bottom) // height, 0, n_frequencies - 1).astype(int)
                cells = (signal * n_frequencies + row) * n_times + cell_of_sample[block]
                squares = (to_numpy(abs(coefficients))[..., None] * moduli) ** 2
                np.add.at(power, cells.ravel(), (squares * (abs(frequency) <= top)).ravel())
        sizes = np.bincount(cell_of_sample)
        return TimeFrequency(
            (np.cumsum(sizes) - (sizes + 1) / 2) / self.sampling_rate,
            bottom + (np.arange(n_frequencies) + 0.5) * height,
            power.reshape(*self._batch, n_frequencies, n_times) / sizes,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy ``.npz`` archive at exactly this path, for `tm.load`."""
        header = {
            "kind": "signals",
            "shape": self.shape,
            "axes": [self.axis],
            "shared_poles": self.shared_poles,
            "single_precision": self.single_precision,
            "sampling_rate": self.sampling_rate,
        }
        storage.write(path, header, [self.expansion.modes], self.expansion[1:])

    @property
    def _modes(self) -> Modes:
        return self.expansion.modes

    @property
    def _batch(self) -> tuple[int, ...]:
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]

    def _by_signal(self, x: Array) -> Array:
        return present(x, (*self._batch, *x.shape[2:]), self.single_precision)

    def _by_group(self, x: Array) -> Array:
        batch = () if self.shared_poles else self._batch
        return present(x, (*batch, *x.shape[1:]), self.single_precision)

    def _labels(self, labels: np.ndarray) -> Any:
        return present_labels(labels, () if self.shared_poles else self._batch)

    def _in_time(self, parts: list[Array]) -> Array:
        """Join blocks of time, and put the axes after the channel's where the input had time."""
        xp = namespace(parts[0])
        x = self._by_signal(xp.concat(parts, axis=-1))
        source = tuple(range(len(self._batch), x.ndim))
        return xp.moveaxis(x, source, tuple(range(self.axis, self.axis + len(source))))


def present(x: Array, shape: tuple[int, ...], single_precision: bool) -> Array:
    """Give an array of the computation the caller's shape and precision."""
    xp = namespace(x)
    if single_precision:
        x = xp.astype(x, xp.complex64 if is_complex(x) else xp.float32)
    return xp.reshape(x, shape)[()] if not shape else xp.reshape(x, shape)


def present_labels(labels: np.ndarray, batch: tuple[int, ...]) -> Any:
    """Return one label as a Python value, and several as an array of the batch's shape."""
    return labels.reshape(batch) if batch else labels.item()


def check_length(n_points: int | None, default: int) -> int:
    """Return the number of samples to give, after checking one that the caller chose."""
    return default if n_points is None else whole_number("n_samples", n_points, 1, MAX_SAMPLES)
