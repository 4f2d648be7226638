"""Damped sinusoids: the mode of a pole is the sequence ``pole ** n`` over the N samples only."""

import math
from collections.abc import Iterator, Sequence

from hardy.arguments import Progress
from hardy.arrays import Array, fft_module, is_complex
from tm.backends import namespace, on_host, real_channels
from tm.bases.columns import sum_columns
from tm.bases.modes import Modes, geometric
from tm.methods.fitting import Fit, least_squares
from tm.methods.problem import Problem
from tm.methods.progress import within
from tm.methods.refinement import N_STEPS, refine

# A decay is per sample: the pole's radius is exp(-decay).
_MIN_DECAY = 2.3e-16  # so that rounding leaves no pole outside the closed disk
_MAX_DECAY = 5.0
_DECAY_RATIO = 4  # between the decays that are tried for a new mode
_FADED = 8  # after falling by exp(-8), a mode no longer matters for the search
_GROWTH = 1.25  # of the number of modes, in each round
_STEPS_PER_ROUND = 8


def damped_modes(problem: Problem, counts: Sequence[int], progress: Progress) -> Iterator[Modes]:
    """Yield sinusoids for each count, adding a few at a time and refining all after each round."""
    xp, family = problem.xp, SinusoidFamily(problem.n_samples)
    poles = xp.zeros((problem.n_groups, 0), dtype=xp.complex128, device=problem.device)
    fit = _fit(problem, poles)
    while fit.modes.n_modes < counts[-1]:
        n_done = fit.modes.n_modes
        goal = min(count for count in counts if count > n_done)
        n_modes = min(goal, max(n_done + 1, int(n_done * _GROWTH)))
        residual = real_channels(
            problem.signals - sum_columns(fit.weights, fit.modes, problem.n_samples)
        )
        for _ in range(n_modes - n_done):
            pole = _best_sinusoid(residual)
            residual = _subtract_sinusoid(residual, pole)
            poles = xp.concat([poles, pole], axis=1)

        n_steps = N_STEPS if n_modes == counts[-1] else _STEPS_PER_ROUND
        report = within(progress, n_done, n_modes, counts[-1])
        poles = refine(problem, family, poles, n_steps, report)
        if not is_complex(problem.signals):  # a conjugate pair is one mode
            poles = xp.where(xp.imag(poles) < 0, xp.conj(poles), poles)
        fit = _fit(problem, poles)

        energy = _energy_left(fit)
        is_spent = on_host(poles) and (energy <= problem.floor).all()
        if is_spent or n_modes == goal:
            fourier = _largest_fourier_terms(problem, n_modes)
            is_better = _energy_left(_fit(problem, fourier)) < energy
            yield _as_modes(xp.where(is_better[:, None], fourier, poles))
        if is_spent:
            return


class SinusoidFamily:
    """Damped sinusoids as a `Family`. A step is added to N times the logarithm of a pole."""

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples

    def sample(self, poles: Array, block: range) -> Array:
        """Return the powers of the poles, and the same times n / N."""
        xp = namespace(poles)
        values = geometric(xp.log(poles), block)
        time = xp.arange(block.start, block.stop, dtype=xp.float64, device=poles.device)
        return xp.concat([values, values * (time / self.n_samples)], axis=1)

    def gains(self, poles: Array, coefficients: Array) -> Array:
        """Return the coefficients, since each mode depends on its own pole alone."""
        return coefficients

    def is_at_edge(self, poles: Array) -> Array:
        """Tell which modes are undamped."""
        return abs(poles) > 1 - 1e-14

    def move(self, poles: Array, step: Array) -> Array:
        """Move by at most about the width of the mode's spectral line."""
        xp = namespace(poles)
        logarithm = xp.log(poles)
        reach = 3 - xp.real(logarithm) * self.n_samples  # half a bin, and more with the decay
        logarithm = logarithm + step / xp.clip(abs(step) / reach, min=1.0) / self.n_samples
        return _pole(-xp.real(logarithm), xp.imag(logarithm))


def _best_sinusoid(residual: Array) -> Array:
    """Return the pole ``(n_groups, 1)``, on a grid, that best matches real channels.

    For one decay, the FFT of the signal times that envelope scores every frequency at once.
    """
    from scipy.fft import next_fast_len

    xp, n_samples = namespace(residual), residual.shape[-1]
    time = xp.arange(n_samples, dtype=xp.float64, device=residual.device)
    n_decays = int(math.log(n_samples, _DECAY_RATIO))
    decays = [0, *(2 * _DECAY_RATIO**j / n_samples for j in range(n_decays))]
    heights, poles = [], []
    for decay in decays:
        length = min(n_samples, math.ceil(_FADED / decay)) if decay else n_samples
        envelope = xp.exp(-decay * time[:length])
        size = 2 * next_fast_len(2 * length, real=True)  # even, with four points to a bin
        spectrum = fft_module(residual).rfft(residual[..., :length] * envelope, n=size)
        power = xp.sum(abs(spectrum) ** 2, axis=1) / xp.sum(envelope**2)
        power[:, :: size // 2] /= 2  # the first and last have no conjugate to double their energy
        angle = xp.astype(xp.argmax(power, axis=1), xp.float64) * (2 * math.pi / size)
        heights.append(xp.max(power, axis=1))
        poles.append(_pole(xp.full_like(angle, decay), angle))
    best = xp.argmax(xp.stack(heights, axis=1), axis=1, keepdims=True)
    return xp.take_along_axis(xp.stack(poles, axis=1), best, axis=1)


def _subtract_sinusoid(residual: Array, pole: Array) -> Array:
    """Project out the cosine, then the sine. They are nearly orthogonal, which will do to start."""
    xp = namespace(residual)
    values = geometric(xp.log(pole), range(residual.shape[-1]))
    for part in (xp.real(values), xp.imag(values)):
        weight = (residual @ part.mT) / (part @ part.mT + 1e-9)
        residual = residual - weight * part
    return residual


def _largest_fourier_terms(problem: Problem, n_modes: int) -> Array:
    """Return undamped poles at the strongest frequencies, a choice that must never be better."""
    xp, n_samples = problem.xp, problem.n_samples
    spectrum = fft_module(problem.signals).rfft(problem.real_signals)
    power = xp.sum(abs(spectrum) ** 2, axis=1)
    power[:, 1 : (n_samples + 1) // 2] *= 2  # these have a negative frequency too
    rank = xp.arange(n_modes, device=problem.device) % power.shape[1]  # modes may outnumber bins
    bins = xp.take(xp.argsort(-power, axis=1), rank, axis=1)
    angle = xp.astype(bins, xp.float64) * (2 * math.pi / n_samples)
    return _pole(xp.zeros_like(angle), angle)


def _fit(problem: Problem, poles: Array) -> Fit:
    return least_squares(problem, _as_modes(poles))


def _energy_left(fit: Fit) -> Array:
    return namespace(fit.energies).sum(fit.energies[..., -1], axis=1)


def _as_modes(poles: Array) -> Modes:
    xp = namespace(poles)
    return Modes(poles, damped=xp.ones(poles.shape[0], dtype=xp.bool, device=poles.device))


def _pole(decay: Array, angle: Array) -> Array:
    xp = namespace(angle)
    return xp.exp(1j * xp.astype(angle, xp.complex128) - xp.clip(decay, _MIN_DECAY, _MAX_DECAY))
