"""Running one method until a stopping rule is met."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import is_complex, to_numpy
from tm.bases.modes import Modes
from tm.methods.damped import damped_fits
from tm.methods.fitting import Fit, fit_modes, in_callers_units, relative_errors
from tm.methods.greedy import greedy_modes
from tm.methods.n_best import n_best_fits
from tm.methods.options import JOINT_METHODS, Options
from tm.methods.problem import Problem
from tm.methods.unwinding import unwinding_modes
from tm.results.expansion import Expansion

_NOISE_SLACK = 3  # standard deviations, by which the energy of pure noise may exceed its mean
_PATIENCE = 3  # modes that are tried past the shortest description, besides a fifth of its count
_FAR_FROM_NOISE = 10
_FRAME = 64


class Run:
    """One method at work on a problem: `advance` it until it `is_over`, then take its `result`."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.problem, self.options = problem, problem.options
        self.targets = {reason: to_numpy(energy) for reason, energy in problem.targets().items()}
        self.n_values = problem.n_values[:, None, None]
        self.fits: list[Fit] = []
        # What each channel is left with after 0, 1, 2, ... modes.
        self.energies = np.zeros((problem.n_groups, problem.n_channels, 0))
        self.is_over = False
        self._source = _fits(problem, _counts_to_try(self.options), progress)

    @property
    def n_modes(self) -> int:
        """The most modes that have been tried."""
        return self.energies.shape[-1] - 1

    @cached_property
    def white_energy(self) -> np.ndarray:
        """Estimate each group's white noise from the median cell of a spectrogram."""
        signals = to_numpy(self.problem.signals)
        length = min(_FRAME, signals.shape[-1])
        frames = signals[..., : signals.shape[-1] // length * length]
        window = np.hanning(length + 2)[1:-1]
        power = abs(np.fft.fft(frames.reshape(*signals.shape[:2], -1, length) * window)) ** 2
        return np.median(power, axis=(2, 3)).sum(axis=1) / (math.log(2) * np.sum(window**2))

    def advance(self) -> None:
        """Try the next number of modes."""
        fit = next(self._source, None)
        if fit is None:
            self.is_over = True
            return
        self.fits.append(fit)
        new_energies = to_numpy(fit.energies)[..., self.n_modes + 1 :]
        self.energies = np.concatenate([self.energies, new_energies], axis=-1)
        self.is_over = self.n_modes == self.options.n_modes or bool(self._stops()[1].all())

    def description_lengths(self) -> np.ndarray:
        """Return twice the nats that describe each group with 0, 1, 2, ... modes, less a constant.

        The residual is coded as white noise. The price of a number is Schwarz's, raised as Hurvich
        and Tsai do when the numbers approach the samples' own count.
        """
        floor = to_numpy(self.problem.channel_floor)[..., None] + 1e-300
        in_residual = np.sum(self.n_values * np.log(np.maximum(self.energies, floor)), axis=1)
        n_values = self.n_values[:, 0]
        n_all = n_values * self.problem.n_channels
        n_numbers = numbers_by_count(self.problem, self.fits[-1].modes)
        room = np.maximum(1 - (n_numbers + 2 * self.problem.n_channels) / n_all, 1e-9)
        if self.options.is_image:  # Akaike's price, as the other axes compress these weights
            return in_residual + 2 * n_numbers / room
        return in_residual + n_numbers * np.log(np.maximum(n_values, 100)) / room

    def result(self) -> Expansion:
        """Keep only the modes that each group needs."""
        counts, has_stopped = self._stops()
        # A method ends before the last mode only when it has nothing left to expand.
        otherwise = "n_modes" if self.n_modes == self.options.n_modes else "exact"
        stop_reasons = np.where(has_stopped, "noise", otherwise).astype("U9")  # as "tolerance"
        energy_left = self.energies.sum(axis=1)[np.arange(len(counts)), counts]
        for reason in reversed(self.targets):  # where several are met, the first is written last
            stop_reasons[energy_left <= self.targets[reason]] = reason

        fit = next(each for each in self.fits if each.modes.n_modes >= counts.max())
        if (counts < fit.modes.n_modes).any():
            fit = fit_modes(self.problem, fit.modes.first(counts), counts)
        methods = np.full(len(counts), self.options.method)
        return as_expansion(
            self.problem, fit, counts=counts, stop_reasons=stop_reasons, methods=methods
        )

    def _stops(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the modes that each group needs as far as is known, and whether that is final."""
        energies = self.energies.sum(axis=1)
        is_met = energies <= np.maximum.reduce(list(self.targets.values()))[:, None]
        if "noise" in self.targets:
            # The noise in this signal is as likely to be above its stated level as below. So an
            # error a little higher will do, once another mode would take no more than noise gives.
            level = self.targets["noise"][:, None]
            n_all = self.n_values[:, 0] * self.problem.n_channels
            is_near = energies <= level * (1 + _NOISE_SLACK * np.sqrt(2 / n_all))
            added = np.diff(numbers_by_count(self.problem, self.fits[-1].modes))
            is_idle = -np.diff(energies) < added * np.log(self.n_values[:, 0]) * level / n_all
            is_met[:, :-1] |= is_near[:, :-1] & is_idle
        has_stopped = is_met.any(axis=1)
        counts = np.where(has_stopped, is_met.argmax(axis=1), self.n_modes)
        if self.options.chooses_count:
            counts = self.description_lengths().argmin(axis=1)
            if self.n_modes == self.options.n_modes:
                return counts, has_stopped | (counts < self.n_modes)
            # While much more than noise is left, as of a chirp, many modes may yet pay together.
            is_noise = energies[:, -1] < _FAR_FROM_NOISE * self.white_energy
            patience = _PATIENCE + np.where(is_noise, counts // 5, 8 * _PATIENCE + counts)
            has_stopped |= self.n_modes >= counts + patience
        return counts, has_stopped


def run_method(problem: Problem, progress: Progress) -> Expansion:
    """Add modes until every group meets a rule."""
    run = Run(problem, progress)
    while not run.is_over:
        run.advance()
    return run.result()


def numbers_by_count(problem: Problem, modes: Modes) -> np.ndarray:
    """Count the real numbers that are fitted for the first 0, 1, 2, ... modes of each group."""
    added = np.zeros((problem.n_groups, 1 + modes.n_modes), int)
    added[:, 1:] = 2 + 2 * problem.n_channels
    if is_complex(problem.signals):
        added[:, 1:] += 2 * problem.n_channels * to_numpy(problem.is_two_sided)[:, None]
    if modes.zeros is not None:
        added[:, 1:] += 1 + 2 * np.count_nonzero(~np.isnan(to_numpy(modes.zeros)), axis=2)
    return added.cumsum(axis=1)


def as_expansion(
    problem: Problem, fit: Fit, *, counts: np.ndarray, stop_reasons: np.ndarray, methods: np.ndarray
) -> Expansion:
    """Give a fit the units of the caller's signals, and turn its energies into errors."""
    xp, left = problem.xp, fit.energies[..., -1]
    weights, offsets = in_callers_units(problem, fit)
    # Each fitted number has taken one sample's worth of the noise with it.
    n_fitted = numbers_by_count(problem, fit.modes)[np.arange(len(counts)), counts]
    n_values = problem.n_values
    unspent = np.maximum(1 - (1 + n_fitted / problem.n_channels) / n_values, 1 / n_values)
    share = xp.asarray(unspent[:, None, None], device=problem.device) * problem.known_share
    return Expansion(
        modes=fit.modes,
        weights=weights,
        offsets=offsets,
        errors=relative_errors(fit.energies, problem.whole_energy[..., None]),
        centered_errors=relative_errors(left, xp.maximum(problem.variance, problem.channel_floor)),
        noise_levels=xp.sqrt(left / share[..., 0]) * problem.scale[..., 0],
        counts=counts,
        stop_reasons=stop_reasons,
        methods=methods,
    )


def _fits(problem: Problem, counts: Sequence[int], progress: Progress) -> Iterator[Fit]:
    """Yield the fit for each of the rising `counts`, ending early if nothing is left."""
    method = problem.options.method
    if counts[-1] == 0:
        xp, shape = problem.xp, (problem.n_groups, 0)
        modes = Modes(xp.zeros(shape, dtype=xp.complex128, device=problem.device))
        return iter([fit_modes(problem, modes)])
    if method in JOINT_METHODS:
        return (damped_fits if method == "damped" else n_best_fits)(problem, counts, progress)
    choose = greedy_modes if method == "greedy" else unwinding_modes
    return (fit_modes(problem, modes) for modes in choose(problem, counts, progress))


def _counts_to_try(options: Options) -> list[int]:
    """Return the rising numbers of modes at which the error is looked at."""
    if not options.has_target or not options.n_modes:
        return [options.n_modes]
    if options.method in JOINT_METHODS:
        return list(range(1, options.n_modes + 1))
    # Any first few of these modes are a decomposition too, so long strides lose nothing.
    counts, count = [], 8
    while count < options.n_modes:
        counts.append(count)
        count = math.floor(count * 1.5)
    return [*counts, options.n_modes]
