"""What every method starts from: scaled signals, the jump between their ends, and a goal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from hardy.arrays import Array, is_complex
from tm.modes import ramp
from tm.primitives import namespace, total_energy
from tm.series import hardy_series

Method: TypeAlias = Literal["greedy", "n-best", "unwinding", "damped", "auto"]
Progress: TypeAlias = Callable[[float], object]

_REACH = 4  # steps on each side of the seam
_STANDS_OUT = 2.5


@dataclass(frozen=True)
class Options:
    """The checked arguments of `tm.decompose`."""

    n_modes: int
    method: Method = "greedy"
    tolerance: float | None = None
    noise_level: float | None = None
    periodic: bool = False
    refit: bool = True
    zeros_per_mode: int = 0
    rounding: float = 0.0  # the relative error that counts as none

    @property
    def has_target(self) -> bool:
        """Whether the number of modes depends on the error."""
        return self.tolerance is not None or self.noise_level is not None


class Problem:
    """Signals ``(n_groups, n_channels, n_samples)`` in double precision, scaled to a peak of one.

    Every energy is a mean square over the samples, summed over the channels of a group.
    """

    def __init__(self, signals: Array, options: Options) -> None:
        self.xp = xp = namespace(signals)
        self.options, self.n_samples = options, signals.shape[-1]
        self.n_terms = self.n_samples // 2 + 1
        signals = xp.astype(signals, xp.complex128 if is_complex(signals) else xp.float64)
        peak = xp.max(abs(signals), axis=(1, 2), keepdims=True)
        self.scale = xp.where(peak > 0, peak, xp.ones_like(peak))
        self.signals = signals / self.scale
        self.channel_energy = mean_square(self.signals)
        self.energy = xp.sum(self.channel_energy, axis=1)
        self.floor = options.rounding**2 * self.energy

        self.jumps = xp.zeros_like(self.signals[..., :1])
        if not options.periodic and self.n_samples > 2 * _REACH + 1:
            self.jumps = _end_jumps(self.signals, options.rounding)
        self.has_ramp = xp.any(self.jumps != 0, axis=(1, 2))

    @cached_property
    def taylor(self) -> Array:
        """The Hardy functions of the signals less their jumps; see `hardy_series`."""
        line = ramp(range(self.n_samples), self.n_samples, self.signals)
        return hardy_series(self.signals - self.jumps * line)

    @cached_property
    def is_two_sided(self) -> Array:
        """Whether each group of complex signals has negative frequencies."""
        return total_energy(self.taylor[:, self.signals.shape[1] :, :])[:, 0, 0] > self.floor

    @cached_property
    def real_signals(self) -> Array:
        """The signals, with the real and imaginary parts of complex ones as separate channels."""
        xp, signals = self.xp, self.signals
        if not is_complex(signals):
            return signals
        return xp.concat([xp.real(signals), xp.imag(signals)], axis=1)

    def targets(self) -> dict[str, Array]:
        """Return the residual energy at which each stopping rule is met, by its stop reason."""
        xp, options, targets = self.xp, self.options, {"exact": self.floor}
        if options.tolerance is not None:
            centered = self.signals - xp.mean(self.signals, axis=-1, keepdims=True)
            targets["tolerance"] = options.tolerance**2 * xp.sum(mean_square(centered), axis=1)
        if options.noise_level is not None:
            # No error exceeds the peak, and a larger ratio could overflow.
            level = options.noise_level / xp.clip(self.scale[:, 0, 0], min=options.noise_level / 2)
            targets["noise"] = self.signals.shape[1] * level**2
        return targets


def mean_square(x: Array) -> Array:
    """Return the mean of ``|x|²`` over the last axis."""
    xp = namespace(x)
    if is_complex(x):
        x = abs(x)
    return xp.sum(x * x, axis=-1) / x.shape[-1]


def _end_jumps(signals: Array, rounding: float) -> Array:
    """Measure the step from the last sample to the first, where it stands out from those near it.

    The ends of a periodic signal give exactly zero, even if a sharp peak lies between them.
    """
    xp = namespace(signals)
    seam = xp.concat([signals[..., -_REACH - 1 :], signals[..., : _REACH + 1]], axis=-1)
    measures = seam @ xp.asarray(_SEAM_MEASURES, dtype=signals.dtype, device=signals.device)
    jump, sizes = measures[..., :1], abs(measures[..., 1:])
    usual = xp.max(sizes[..., 1:], axis=-1, keepdims=True)
    return xp.where(sizes[..., :1] > _STANDS_OUT * usual + 4 * rounding, jump, xp.zeros_like(jump))


def _seam_measures() -> np.ndarray:
    """Map samples to the jump, the middle step and the other steps, each less the others' mean."""
    steps = np.diff(np.eye(2 * _REACH + 2), axis=1)
    others = np.delete(steps, _REACH, axis=1)
    # The highest difference of the steps is blind to a smooth signal, and sees the jump alone.
    blind = np.diff(np.eye(2 * _REACH + 1), 2 * _REACH, axis=1)[:, 0]
    jump = -steps @ blind / blind[_REACH]
    deviations = np.column_stack([steps[:, _REACH], others]) - others.mean(axis=1, keepdims=True)
    return np.column_stack([jump, deviations])


_SEAM_MEASURES = _seam_measures()
