"""Choosing the resonances: their number, their poles, and the noise beside them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hardy.arguments import Progress
from tm.bases.spectra import periodogram
from tm.methods.damped import SinusoidFamily
from tm.methods.fitting import Fit
from tm.methods.joint import grow
from tm.methods.options import Options
from tm.methods.problem import Problem
from tm.methods.progress import within
from tm.methods.refinement import refine
from tm.modal.noise import color_of, filtered, followed_by

_FALSE_ALARMS = 1e-3  # over the samples; with about five looks for each, noise passes in 0.5%
_PATIENCE = 2  # modes that are tried past the best count
_MAX_PASSES = 3
_FINAL_STEPS = 100
_STANDS_OUT = 12  # a squared number of standard errors


@dataclass(frozen=True)
class Whitened:
    """Channels filtered so that their noise is white and of one size, and a fit to them."""

    taps: np.ndarray  # (n_channels, n_taps)
    family: SinusoidFamily
    poles: np.ndarray  # (1, n_modes)


class _Candidate(NamedTuple):
    fit: Fit
    length: float  # twice the nats that describe the channels, if their noise is white


def select(channels: np.ndarray, options: Options, progress: Progress) -> Whitened:
    """Fit ``(n_channels, n_samples)``, in passes that each learn the noise from the one before."""
    centered = np.nan_to_num(channels - np.nanmean(channels, axis=1, keepdims=True))
    peaks = np.maximum(abs(centered).max(axis=1, keepdims=True), 1e-300)
    levels = np.median(periodogram(centered / peaks), axis=1, keepdims=True)
    taps = 1 / (peaks * np.sqrt(np.maximum(levels, 1e-8))) * centered.any(axis=1, keepdims=True)
    for index in range(_MAX_PASSES):
        family = _family(channels, taps, options)
        candidates = _candidates(family, within(progress, index, index + 1, _MAX_PASSES))
        if not options.chooses_count or candidates[-1].fit.energy_left() <= family.problem.floor:
            candidates = candidates[-1:]
        # Modes that only follow colored noise lose to a filter that describes it.
        colors = [[color_of(row) for row in family.residual(each.fit)[0]] for each in candidates]
        gains = [sum(color.gain for color in own) for own in colors]
        best = int(np.argmin([each.length for each in candidates] - np.array(gains)))
        fit = candidates[best].fit
        if fit.energy_left() <= family.problem.floor or not gains[best] or index == _MAX_PASSES - 1:
            break
        taps = followed_by(taps, colors[best])
        if not options.chooses_count:  # the filter must not change which modes are the strongest
            family = _family(channels, taps, options)
            fit = family.fit(
                family.refined(fit.modes.poles) if fit.modes.n_modes else fit.modes.poles
            )
            break
    if fit.energy_left() > family.problem.floor:
        # Now that the modes are chosen, all that is left is noise, however sharp its peaks.
        left = family.residual(fit)[0]
        taps = followed_by(taps, [color_of(row, may_resonate=True) for row in left])
    return _polished(channels, taps, options, fit.modes.poles)


def _candidates(family: SinusoidFamily, progress: Progress) -> list[_Candidate]:
    """Grow the fit until further modes take no more than noise would give them."""
    problem, options = family.problem, family.problem.options
    found = [_described(family, family.fit(np.zeros((1, 0), complex)))]
    if found[0].fit.energy_left() <= problem.floor:
        return found
    for fit in grow(problem, family, range(1, options.n_modes + 1), progress):
        found.append(_described(family, fit))
        best = int(np.argmin([each.length for each in found]))
        if options.chooses_count and len(found) > best + _PATIENCE + best // 8:
            break
    return found


def _described(family: SinusoidFamily, fit: Fit) -> _Candidate:
    """Charge each mode the gain that the best of all sinusoids seldom takes from white noise."""
    from scipy.special import chdtri

    problem, n_modes = family.problem, fit.modes.n_modes
    n_values = problem.n_values[0]
    price = chdtri(2 * problem.n_channels, _FALSE_ALARMS / n_values)
    # With few samples to spare, noise gives each mode a larger share of what is left.
    spare = n_values - 3 - (2 + 2 / problem.n_channels) * np.arange(1, n_modes + 1)
    prices = price * n_values / np.maximum(spare, 1e-9)
    energies = np.maximum(fit.energies[0, :, -1], problem.channel_floor[0]) + 1e-300
    return _Candidate(fit, n_values * np.log(energies).sum() + prices.sum())


def _polished(
    channels: np.ndarray, taps: np.ndarray, options: Options, poles: np.ndarray
) -> Whitened:
    """Weigh each channel by its own noise, drop a slope that is not there, and converge."""
    family = _family(channels, taps, options, cancellation=0)
    for _ in range(2):
        problem = family.problem
        n_all = problem.n_values[0] * problem.n_channels
        if poles.size:
            poles = refine(family, poles, _FINAL_STEPS, stalled=1e-3 / n_all)
            poles = _without_idle_frequencies(family, poles, n_all)
        fit = family.fit(poles)
        noise = np.maximum(fit.energies[0, :, -1:], problem.channel_floor.T)
        taps = taps * np.sqrt(noise.max() / np.maximum(noise, 1e-300)).clip(max=1e8)
        if problem.fits_line and poles.size:
            variance = np.linalg.inv(family.project(poles).system)[0, 0, 0].real
            gain = np.sum(abs(fit.weights[0, :, :1]) ** 2 / (variance * noise + 1e-300))
            allowance = problem.n_channels * (1 + _STANDS_OUT / math.sqrt(problem.n_channels))
            options = replace(options, periodic=gain * n_all / problem.n_channels < allowance)
        family = _family(channels, taps, options, cancellation=0)
    return Whitened(taps, family, poles)


def _without_idle_frequencies(family: SinusoidFamily, poles: np.ndarray, n_all: int) -> np.ndarray:
    """Make plain exponentials of the modes of a real signal that need no frequency.

    Their sine is almost zero, so that it could have any amplitude.
    """
    radians = np.angle(poles[0]) / (1 / family.problem.n_samples + abs(np.log(abs(poles[0]))))
    for index in np.flatnonzero((radians > 0) & (radians < 0.5) & family.is_real):
        plain = poles.copy()
        plain[0, index] = abs(plain[0, index])
        plain = refine(family, plain, _FINAL_STEPS, stalled=1e-3 / n_all)
        allowed = family.fit(poles).energy_left() * (1 + _STANDS_OUT / n_all) + family.problem.floor
        if family.fit(plain).energy_left() <= allowed:
            poles = plain
    return poles


def _family(
    channels: np.ndarray, taps: np.ndarray, options: Options, cancellation: float = 1e-3
) -> SinusoidFamily:
    # Scaling would round the samples anew, at the size of their offset.
    offsets = np.nanmedian(channels.real, axis=1, keepdims=True)
    problem = Problem(filtered(channels - offsets, taps)[None], options)
    problem.raise_floor(np.sum(abs(taps * offsets) ** 2, axis=1)[None])
    return SinusoidFamily(problem, cancellation)
