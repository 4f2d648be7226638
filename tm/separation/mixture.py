"""A signal as a trend, parts and a residual, and the rounds in which the parts are found."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import is_complex
from tm.separation.coupling import close_parts, step_together
from tm.separation.curves import Curve
from tm.separation.joining import join_pieces
from tm.separation.laws import TREND, Law
from tm.separation.listening import listen
from tm.separation.parts import Part
from tm.separation.proposals import new_parts
from tm.separation.repairs import LEAST_CYCLES_OF_A_TONE
from tm.separation.ridges import find_ridges
from tm.separation.smoothing import smoothed
from tm.separation.splines import Grid
from tm.separation.steps import refit, reshaped

_SWEEPS = 10
_WARY_SWEEPS = 5
_FAINTEST = 1e-7  # of the signal's energy: a part with less is left out
_LEAST_CYCLES = 2.2  # with fewer, a part is a spike or a bend of the trend
_EDGE_PRICE = 40  # a number of the trend must take 7 / 40 of what an edge holds, while wary
_SETTLED = 3  # noise variances: a part that changes by less has converged
_CALL = 3000  # samples that take as long to refit as the calls for any part do


@dataclass
class Effort:
    """The samples that have been refitted, counted together for all the copies of a mixture."""

    spent: int = 0
    limit: float = math.inf

    @property
    def is_used_up(self) -> bool:
        """Whether the search should keep what it has."""
        return self.spent > self.limit


class Mixture:
    """The state of the fit to one signal.

    While parts are still being looked for, the fit is `wary`: it takes what lies near a part for
    noise, and is slow to give a part closer knots, so that it does not swallow a neighbor.
    """

    def __init__(self, x: np.ndarray, windows: Sequence[int], least_variance: float) -> None:
        self.residual, self.windows, self.least_variance = x.copy(), windows, least_variance
        self.n_samples = len(x)
        self.parts: list[Part] = []
        self.effort = Effort()
        self._start_trend()
        self.faintest = max(_FAINTEST * self.energy_left(), 10 * least_variance)

    def energy_left(self) -> float:
        """Return the residual's sum of squares."""
        return np.vdot(self.residual, self.residual).real

    def description_length(self) -> float:
        """Return twice the nats that describe the parts and the residual, less a constant."""
        n_values = self.n_samples * len(self.trend)
        in_residual = n_values * math.log(max(self.energy_left(), self.faintest / 10))
        return in_residual + sum(part.cost for part in self.parts)

    def with_parts(self, removed: Sequence[Part], added: Sequence[Part]) -> "Mixture":
        """Return a copy with other parts."""
        other = copy.copy(self)
        other.residual, other.trend = self.residual.copy(), list(self.trend)
        other.parts = [part.copy() for part in self.parts if part not in removed] + list(added)
        for part in removed:
            other.residual[part.span] += part.values
        for part in added:
            other.residual[part.span] -= part.values
        return other

    def discover(
        self,
        first_windows: Sequence[int],
        n_rounds: int,
        progress: Progress,
        n_sweeps: int = _SWEEPS,
    ) -> None:
        """Add parts until the spectrograms of the residual show no more."""
        threshold, windows = 4 + math.log(self.n_samples), first_windows
        for index in range(n_rounds):
            before = self.energy_left()
            floor = max(self.least_variance, 1e-9 * before / self.n_samples)  # single precision's
            ridges = find_ridges(self.residual, windows, floor, threshold, self.faintest)
            added = new_parts(ridges, self.parts, self.residual, self.least_variance)
            if not added:
                break
            self.parts += added
            self.settle(added, wary=True)
            progress(index + 1, n_rounds + 1)
            is_idle = self.energy_left() > before * (1 - threshold / self.n_samples)
            if is_idle or self.effort.is_used_up:
                break
            windows = self.windows
        self.settle(
            [part for part in self.parts if not part.is_final], wary=False, n_sweeps=n_sweeps
        )

    def settle(
        self,
        restless: Sequence[Part],
        *,
        wary: bool,
        n_sweeps: int = _SWEEPS,
        give_up_above: float = math.inf,
    ) -> None:
        """Refit the parts in turn, and together where they are close, until none of them moves.

        It ends early if the description would not come below `give_up_above` at its present pace.
        """
        moving, reference, last_length = set(restless), self.energy_left(), math.inf
        for _ in range(_WARY_SWEEPS if wary else n_sweeps):
            if not moving:
                return
            before = {part: part.values for part in self.parts}
            for part in self.parts:
                if part in moving:
                    self._refit(part, wary)
            close = close_parts(self.parts)
            if moving.intersection(close):
                step_together(close, self.residual)
                moving.update(close)
            if wary or self.trend[0].cutoff:
                # What a coarser trend leaves of a strong drift, a slow part would bend to take.
                self._fit_trend(max(self._longest_period() / 2, self.n_samples / 32), wary=wary)
            length = self.description_length()
            if length - 4 * (last_length - length) > give_up_above and length > give_up_above:
                return
            last_length = length

            kept = join_pieces([part for part in self.parts if not self._drop(part)], self.residual)
            self.parts = [
                reshaped(part, self.residual, wary=wary) if part in moving else part
                for part in kept
            ]
            moving = {part for part in self.parts if _has_moved(part, before.get(part))}
            if self.energy_left() < 0.7 * reference:  # the others were fitted to more noise
                moving.update(
                    part
                    for part in self.parts
                    if part.variance > self.energy_left() / self.n_samples
                )
                reference = self.energy_left()
        for part in self.parts:
            if not part.is_fitted:
                self._refit(part, wary)

    def try_instead(self, parts: Sequence[Part], pieces: Sequence[Part]) -> None:
        """Replace parts by pieces of the first, if that is briefer once they are fitted."""
        residual, noise = self.residual.copy(), parts[0].noise
        for part in parts:
            residual[part.span] += part.values
        for piece in pieces:
            residual[piece.span] -= piece.values
        fitted = []
        for piece in pieces:
            piece.variance = piece.noise = noise
            refit(piece, residual)
            for _ in range(2):
                piece = reshaped(piece, residual, wary=False)
                refit(piece, residual)
            fitted.append(piece)
        added_error = np.vdot(residual, residual).real - self.energy_left()
        if added_error / noise + sum(each.cost for each in fitted) < sum(
            each.cost for each in parts
        ):
            self.residual = residual
            self.parts = [each for each in self.parts if each not in parts] + fitted

    def release_trend(self, n_sweeps: int = _SWEEPS) -> None:
        """Let the trend follow whatever is slower than the parts, now that all are known."""
        before = self.energy_left()
        self._fit_trend(
            max(self._longest_period(), 8) if self.parts else self.n_samples / 32, wary=False
        )
        if self.energy_left() < 0.98 * before:
            self.settle(self.parts, wary=False, n_sweeps=n_sweeps)

    def with_part_of_trend(self, part: Part) -> "Mixture":
        """Return a copy of a real mixture with one more part, and a new trend for what is left."""
        other = self.with_parts([], [part])
        other.residual += self.trend[0].values()
        other._start_trend()
        return other

    def _start_trend(self) -> None:
        grid = Grid(0, self.n_samples, 1 << (self.n_samples // 2).bit_length())
        n_curves = 2 if is_complex(self.residual) else 1
        self.trend = [Curve(grid, np.zeros(grid.size), Law(1)) for _ in range(n_curves)]
        self._fit_trend(math.inf, wary=True)

    def _refit(self, part: Part, wary: bool) -> None:
        listen(part, self.residual, self.least_variance, wary=wary)
        refit(part, self.residual)
        self.effort.spent += _CALL + part.stop - part.start

    def _drop(self, part: Part) -> bool:
        """Return a part to the residual if it takes less than it costs, and tell whether it did."""
        n_cycles = abs(part.mean_frequency) * (part.stop - part.start) / (2 * math.pi)
        is_idle = part.energy < max(part.cost * part.noise, self.faintest)
        is_tone = n_cycles > LEAST_CYCLES_OF_A_TONE and part.stop - part.start == self.n_samples
        is_slow = n_cycles < _LEAST_CYCLES and not (is_tone and part.is_steady)
        is_idle |= is_slow and (part.is_real or part.stop - part.start < 32)
        if is_idle:
            self.residual[part.span] += part.values
        return is_idle

    def _longest_period(self) -> float:
        return max((part.longest_period for part in self.parts), default=0.0)

    def _fit_trend(self, finest: float, *, wary: bool) -> None:
        """Refit the trend, with closer knots if it needs them, but no closer than `finest`."""
        views = (
            [self.residual.real, self.residual.imag] if len(self.trend) == 2 else [self.residual]
        )
        for index, view in enumerate(views):
            curve = self.trend[index]
            view += curve.values()
            while True:
                left = view - curve.values()
                variance = max(left @ left / len(left), self.least_variance)
                if wary:  # at an edge, the trend could take half a cycle of a part not yet found
                    edges = left[: len(left) // 8], left[-len(left) // 8 :]
                    variance = max(variance, *(each @ each / _EDGE_PRICE for each in edges))
                curve = smoothed(curve, TREND, np.ones(len(left)), left, variance)
                spacing = curve.grid.spacing // 2
                # A few knots cannot tell whether more are needed.
                is_enough = curve.wanted_spacing() >= 2 * spacing and curve.grid.size > 16
                if spacing < finest or is_enough:
                    break
                curve = curve.on(Grid(0, len(left), spacing))
            view -= curve.values()
            self.trend[index] = curve


def _has_moved(part: Part, before: np.ndarray | None) -> bool:
    if before is None or not part.is_fitted:
        return True
    change = part.values - before
    return np.vdot(change, change).real > _SETTLED * part.variance
