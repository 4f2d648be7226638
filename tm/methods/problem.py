"""What every method starts from: signals that are centered and scaled, and a goal."""

import copy
from functools import cached_property
from typing import Any

import numpy as np

from hardy.arrays import Array, clip, is_complex, peak_scale, to_numpy
from tm.backends import in_double_precision, mean_square, namespace, real_channels, total_energy
from tm.bases.modes import ramp
from tm.bases.series import hardy_series
from tm.methods import seam
from tm.methods.options import Options

_ARITHMETIC = 1e-12  # the error that the fit itself may leave, relative to the centered signal


class Problem:
    """Signals ``(n_groups, n_channels, n_samples)`` as the modes are to fit them.

    They are in double precision, less their `means`, and scaled to a peak near one, so that
    nothing depends on their units or their offset. For rational modes, which are periodic, the
    line that closes their `jumps` is taken out too. Damped modes are fitted together with a line.

    Every energy is a mean square over the samples. A missing sample is zero.
    """

    def __init__(self, signals: Array, options: Options) -> None:
        self.xp = xp = namespace(signals)
        self.device = signals.device
        self.options = options
        self.n_groups, self.n_channels, self.n_samples = signals.shape
        self.n_terms = self.n_samples // 2 + 1
        self.is_damped = options.method == "damped"
        self.is_centered = options.centered or self.is_damped

        signals = in_double_precision(signals)
        self.known: Array = None  # (n_groups, 1, n_samples): one where every channel has a sample
        self.known_share: Array = 1.0  # (n_groups, 1, 1), with gaps
        origin = signals[..., :1]
        if options.has_gaps:
            is_known = ~xp.any(xp.isnan(signals), axis=1, keepdims=True)
            self.known = xp.astype(is_known, xp.float64)
            self.known_share = xp.mean(self.known, axis=-1, keepdims=True)
            first = xp.broadcast_to(xp.argmax(self.known, axis=2, keepdims=True), origin.shape)
            origin = xp.take_along_axis(signals, first, axis=2)
            signals = xp.where(is_known, signals, origin)

        # Subtracting a sample is exact where the offset is large, which dividing first is not.
        signals = signals - origin
        self.scale = peak_scale(signals, (1, 2))
        signals /= self.scale
        mean = xp.sum(signals, axis=-1, keepdims=True) / (self.n_samples * self.known_share)
        signals -= mean if self.known is None else mean * self.known
        self.means = origin + mean * self.scale  # in the caller's units
        self.variance = mean_square(signals)
        # The clip keeps the square in range for a huge constant.
        level = clip(abs(self.means / self.scale), max=1e100) * self.known_share**0.5
        self.whole_energy = self.variance + level[..., 0] ** 2
        if not self.is_centered:
            signals += self.means / self.scale
            self.means = xp.zeros_like(self.means)

        # An error of this energy is only rounding, of the fit or of the samples themselves.
        spacing = 2.0**-23 if options.single_precision else 2.0**-52
        if not self.is_centered:  # the modes then carry the offset, and round it again
            spacing += 2.0**-49
        self._rounding = spacing / 2
        self.channel_floor = _ARITHMETIC**2 * self.variance + self._rounding**2 * self.whole_energy
        self.floor = xp.sum(self.channel_floor, axis=1)

        has_line = not options.periodic and self.n_samples >= seam.MIN_SAMPLES
        self.fits_line = has_line and self.is_damped
        if has_line and not self.is_damped:
            rounding = 8 * xp.sqrt(self.channel_floor)[..., None]
            self.jumps = seam.end_jumps(signals, rounding, alike=options.is_image)
            signals -= self.jumps * ramp(range(self.n_samples), self.n_samples, signals)
        else:
            self.jumps = xp.zeros_like(self.means)
        self.signals = signals
        self.channel_energy = mean_square(signals)

    def take(self, rows: Any) -> "Problem":
        """Return the problem of some of the groups."""
        other = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, type(self.signals)):  # every array has the groups first
                setattr(other, name, value[rows, ...])
        other.n_groups = other.signals.shape[0]
        return other

    def raise_floor(self, squared_offsets: Array) -> None:
        """Count the rounding of samples from which the caller has taken offsets of this size."""
        self.channel_floor = (
            self.channel_floor + self._rounding**2 * squared_offsets / self.scale[..., 0] ** 2
        )
        self.floor = self.xp.sum(self.channel_floor, axis=1)

    @cached_property
    def taylor(self) -> Array:
        """The Hardy functions of the signals (see `hardy_series`), over z if they are centered."""
        return hardy_series(self.signals, over_z=self.is_centered)

    @cached_property
    def is_two_sided(self) -> Array:
        """Whether each group of complex signals needs the conjugates of its modes."""
        xp = self.xp
        if self.is_damped:  # such a mode has a sign of its own
            return xp.full(self.n_groups, self.options.conjugates, device=self.device)
        negative = self.taylor[:, self.n_channels :, :]
        return total_energy(negative)[:, 0, 0] > self.floor

    @cached_property
    def ranges(self) -> Array:
        """``(n_groups, n_channels)``: from least to greatest value, or a complex diagonal."""
        xp, parts = self.xp, real_channels(self.signals)
        spans = xp.max(parts, axis=-1) - xp.min(parts, axis=-1)
        if is_complex(self.signals):
            return xp.hypot(spans[:, : self.n_channels], spans[:, self.n_channels :])
        return spans

    @cached_property
    def n_values(self) -> np.ndarray:
        """``(n_groups,)``: the real numbers that each channel has."""
        counts = np.full(self.n_groups, self.n_samples * (2.0 if is_complex(self.signals) else 1.0))
        return counts if self.known is None else counts * to_numpy(self.known_share)[:, 0, 0]

    def targets(self) -> dict[str, Array]:
        """Return the residual energy at which each stopping rule is met, by its stop reason."""
        xp, options = self.xp, self.options
        targets = {"exact": self.floor}
        if options.tolerance is not None:
            targets["tolerance"] = options.tolerance**2 * xp.sum(self.variance, axis=1)
        if options.noise_level is not None:
            # No error exceeds the peak, and a larger ratio could overflow.
            level = options.noise_level / clip(self.scale, min=options.noise_level / 4)
            targets["noise"] = self.n_channels * (level**2 * self.known_share)[:, 0, 0]
        return targets
