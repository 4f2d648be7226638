"""Values past the end of a signal and inside its gaps, from a fit by damped modes.

A mode that stands far above the spectrum around it is a line of the signal, and simply goes on.
The others only describe a stretch of some random process, and continuing them would repeat its
accidents. So they are predicted linearly, which forgets them as fast as the past says it should.
Everything here is for one channel, in NumPy.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hardy.arrays import is_complex
from tm.bases.columns import sample_columns
from tm.bases.modes import Modes, time_blocks
from tm.bases.spectra import level_around, periodogram

_PROMINENCE = 100  # of a line's energy over the level around it; a random peak has about 10
_SLOW = 4 * np.pi  # radians over the whole signal, below which a mode is part of the trend
_STEEP = 0.02  # growth for each radian, above which it is only the signal's last swing
_ORDER_SHARES = (1 / 64, 1 / 32, 1 / 16, 1 / 8)  # of the length; their predictions are averaged
_MAX_SAMPLES = 4096  # that a predictor learns from
_RIDGE = 1e-14


@dataclass(frozen=True)
class DampedFit:
    """The damped modes of one channel. Its weights and noise are in units of `scale`."""

    modes: Modes  # of one group
    weights: np.ndarray  # (1 + 2 * n_modes,)
    offset: complex
    noise_level: float
    scale: float
    n_samples: int

    def extension(self, n_later: int) -> np.ndarray:
        """Return the samples that follow the signal."""
        later = range(self.n_samples, self.n_samples + n_later)
        if self._is_line.all():
            return self.offset + self.scale * self._sum(self.weights, later)
        past = range(max(self.n_samples - _MAX_SAMPLES, 0), self.n_samples)
        rest = self._sum(self.weights - self._line_weights, past)
        futures = [
            Predictor.learn(rest, order, self.noise_level).extend(rest, n_later)
            for order in self._orders(len(rest))
        ]
        return self.offset + self.scale * (
            self._sum(self._line_weights, later) + np.mean(futures, axis=0)
        )

    def filled(self, x: np.ndarray) -> np.ndarray:
        """Return `x` with a value for each NaN."""
        is_missing, whole = np.isnan(x), range(self.n_samples)
        if self._is_line.all() or not is_missing.any():
            return np.where(
                is_missing, self.offset + self.scale * self._sum(self.weights, whole), x
            )
        lines = self._sum(self._line_weights, whole)
        rest, known = (x - self.offset) / self.scale - lines, np.flatnonzero(~is_missing)
        rest[is_missing] = np.interp(np.flatnonzero(is_missing), known, rest[known])
        for _ in range(2):  # the predictors learn from the last guesses too
            guesses = [
                _interpolate(rest, is_missing, order, self.noise_level)
                for order in self._orders(self.n_samples)
            ]
            rest[is_missing] = np.mean(guesses, axis=0)
        return np.where(is_missing, self.offset + self.scale * (lines + rest), x)

    @cached_property
    def _is_line(self) -> np.ndarray:
        """Tell which modes stand out from the other modes and the noise."""
        whole = range(self.n_samples)
        total = self._sum(np.append(0, self.weights[1:]), whole)
        is_line = np.zeros(self.modes.n_modes, bool)
        for k, pole in enumerate(self.modes.poles[0]):
            weights = np.append(0, self.weights[1 + 2 * k : 3 + 2 * k])
            own = self._sum(weights, whole, Modes(np.array([[pole]]), damped=self.modes.damped))
            level = level_around(periodogram(total - own), np.log(pole)) + self.noise_level**2
            is_line[k] = np.vdot(own, own).real > _PROMINENCE * level
        return is_line

    @cached_property
    def _line_weights(self) -> np.ndarray:
        exponents = np.log(self.modes.poles[0])
        angles = abs(exponents.imag)
        oscillates = (angles * self.n_samples > _SLOW) & (exponents.real < _STEEP * angles)
        return self.weights * np.append(False, np.repeat(self._is_line & oscillates, 2))

    def _orders(self, n_samples: int) -> list[int]:
        """Return the orders of the predictors, which are high enough to hold every mode."""
        least = int(np.count_nonzero(self.weights != self._line_weights)) + 1
        wanted = [
            max(round(share * min(n_samples, _MAX_SAMPLES)), least) for share in _ORDER_SHARES
        ]
        return sorted({min(order, n_samples // 3) for order in wanted})

    def _sum(self, weights: np.ndarray, samples: range, modes: Modes | None = None) -> np.ndarray:
        modes, parts = modes or self.modes, []
        for block in time_blocks(len(samples), modes.poles):
            own = samples[block.start : block.stop]
            columns = sample_columns(modes, own, self.n_samples, real=not is_complex(weights))
            parts.append(weights @ columns[0])
        return np.concatenate(parts)


@dataclass(frozen=True)
class Predictor:
    """An autoregression: ``Σ taps[j] x[n + j] = constant``, but for noise. The last tap is one."""

    taps: np.ndarray
    constant: complex

    @classmethod
    def learn(
        cls, x: np.ndarray, order: int, noise_level: float, is_known: np.ndarray | None = None
    ) -> "Predictor":
        """Fit by least squares, as if `x` had white noise of this level besides its own."""
        starts = np.flatnonzero(np.ones(len(x) - order) if is_known is None else is_known[order:])
        rows = sliding_window_view(x, order + 1)[starts[:: 1 + len(starts) // (4 * _MAX_SAMPLES)]]
        means = rows.sum(axis=0) / max(len(rows), 1)
        rows = rows - means
        gram = rows.conj().T @ rows
        ridge = len(rows) * noise_level**2 + _RIDGE * abs(gram.trace()) + 1e-300
        weights = np.linalg.solve(gram[:-1, :-1] + ridge * np.eye(order), gram[:-1, -1])
        taps = np.append(-weights, 1)
        return cls(taps, taps @ means)

    def extend(self, x: np.ndarray, n_later: int) -> np.ndarray:
        """Return the expected values that follow `x`."""
        from scipy.signal import lfilter, lfiltic

        state = lfiltic([1], self.taps[::-1], x[::-1])
        return lfilter([1], self.taps[::-1], np.full(n_later, self.constant), zi=state)[0]

    def errors(self, x: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the errors of prediction, and a sparse matrix of what `missing` samples add."""
        import scipy.sparse

        errors = np.convolve(x, self.taps[::-1], "valid") - self.constant
        rows = missing[:, None] - np.arange(len(self.taps))
        columns, lags = np.nonzero((rows >= 0) & (rows < len(errors)))
        entries = self.taps[lags], (rows[columns, lags], columns)
        return errors, scipy.sparse.csc_array(entries, (len(errors), len(missing)))


def _interpolate(
    x: np.ndarray, is_missing: np.ndarray, order: int, noise_level: float
) -> np.ndarray:
    """Return the missing values that make the errors of prediction least, forward and backward."""
    import scipy.sparse.linalg

    missing = np.flatnonzero(is_missing)
    forward = Predictor.learn(x, order, noise_level, ~is_missing)
    backward = Predictor.learn(x[::-1], order, noise_level, ~is_missing[::-1])
    system, slope = 1e-12 * scipy.sparse.eye_array(len(missing)), 0
    for errors, effects in (
        forward.errors(x, missing),
        backward.errors(x[::-1], len(x) - 1 - missing),
    ):
        system = system + effects.conj().T @ effects
        slope = slope + effects.conj().T @ errors
    return x[missing] - scipy.sparse.linalg.spsolve(system.tocsc(), slope)
