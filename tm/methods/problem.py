"""What every method starts from: scaled signals, the jump between their ends, and a goal."""

from functools import cached_property

import numpy as np

from hardy.arrays import Array, peak_scale
from tm.backends import in_double_precision, mean_square, namespace, real_channels, total_energy
from tm.bases.modes import ramp
from tm.bases.series import hardy_series
from tm.methods.options import Options

# The seam is where the last sample meets the first.
_REACH = 4  # the steps on each side of the seam that it is compared with
_STANDS_OUT = 2.5  # how many times more unusual than any of them its own step must be


class Problem:
    """Signals ``(n_groups, n_channels, n_samples)`` in double precision, scaled to a peak of one.

    Every energy is a mean square over the samples, summed over the channels of a group.
    """

    def __init__(self, signals: Array, options: Options) -> None:
        self.xp = xp = namespace(signals)
        self.device = signals.device
        self.options = options
        self.n_groups, self.n_channels, self.n_samples = signals.shape
        self.n_terms = self.n_samples // 2 + 1

        signals = in_double_precision(signals)
        self.scale = peak_scale(signals, (1, 2))
        self.signals = signals / self.scale
        self.channel_energy = mean_square(self.signals)
        self.energy = xp.sum(self.channel_energy, axis=1)
        self.floor = options.rounding**2 * self.energy  # an error of this energy is only rounding

        if options.periodic or self.n_samples <= 2 * _REACH + 1:
            self.jumps = xp.zeros_like(self.signals[..., :1])
        else:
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
        negative = self.taylor[:, self.n_channels :, :]
        return total_energy(negative)[:, 0, 0] > self.floor

    @cached_property
    def real_signals(self) -> Array:
        """The signals, with the real and imaginary parts of complex ones as separate channels."""
        return real_channels(self.signals)

    def targets(self) -> dict[str, Array]:
        """Return the residual energy at which each stopping rule is met, by its stop reason."""
        xp, options = self.xp, self.options
        targets = {"exact": self.floor}
        if options.tolerance is not None:
            centered = self.signals - xp.mean(self.signals, axis=-1, keepdims=True)
            targets["tolerance"] = options.tolerance**2 * xp.sum(mean_square(centered), axis=1)
        if options.noise_level is not None:
            # No error exceeds the peak, and a larger ratio could overflow.
            level = options.noise_level / xp.clip(self.scale[:, 0, 0], min=options.noise_level / 2)
            targets["noise"] = self.n_channels * level**2
        return targets


def _end_jumps(signals: Array, rounding: float) -> Array:
    """Measure the step from the last sample to the first, where it stands out from those near it.

    The ends of a periodic signal give exactly zero, even if a sharp peak lies between them.
    """
    xp = namespace(signals)
    seam = xp.concat([signals[..., -_REACH - 1 :], signals[..., : _REACH + 1]], axis=-1)
    measures = seam @ xp.asarray(_SEAM_MEASURES, dtype=signals.dtype, device=signals.device)
    jump, deviations = measures[..., :1], abs(measures[..., 1:])
    at_seam = deviations[..., :1]
    usual = xp.max(deviations[..., 1:], axis=-1, keepdims=True)
    return xp.where(at_seam > _STANDS_OUT * usual + 4 * rounding, jump, xp.zeros_like(jump))


def _seam_measures() -> np.ndarray:
    """Return the matrix that measures the samples around the seam.

    Its first column gives the jump. The rest give the step across the seam and then the other
    steps, each less the mean of those others.
    """
    steps = np.diff(np.eye(2 * _REACH + 2), axis=1)
    others = np.delete(steps, _REACH, axis=1)
    # The highest difference of the steps is blind to a smooth signal, and sees the jump alone.
    blind = np.diff(np.eye(2 * _REACH + 1), 2 * _REACH, axis=1)[:, 0]
    jump = -steps @ blind / blind[_REACH]
    deviations = np.column_stack([steps[:, _REACH], others]) - others.mean(axis=1, keepdims=True)
    return np.column_stack([jump, deviations])


_SEAM_MEASURES = _seam_measures()
