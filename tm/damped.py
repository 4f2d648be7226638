"""Damped sinusoids: the mode of a pole is the sequence ``pole ** n`` over the N samples only."""

import math
from collections.abc import Iterator, Sequence

from hardy.arrays import Array, fft_module, is_complex
from tm.fitting import least_squares, sample_columns
from tm.modes import Modes, geometric, time_blocks
from tm.primitives import namespace, on_host
from tm.problem import Problem, Progress
from tm.refinement import N_STEPS, refine, within

_MIN_DECAY = 2.3e-16  # so that rounding leaves no pole outside the closed disk
_MAX_DECAY = 5.0
_DECAY_RATIO = 4
_GROWTH = 1.25
_STEPS_PER_ROUND = 8


class Sinusoids:
    """A step is added to the logarithm of a pole, in units of one over the signal's length."""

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
        xp, logarithm = namespace(poles), namespace(poles).log(poles)
        reach = 3 - xp.real(logarithm) * self.n_samples
        logarithm = logarithm + step / xp.clip(abs(step) / reach, min=1.0) / self.n_samples
        return _pole(-xp.real(logarithm), xp.imag(logarithm))


def damped_modes(problem: Problem, counts: Sequence[int], progress: Progress) -> Iterator[Modes]:
    """Yield sinusoids for each count, adding a few at a time and refining all after each round."""
    xp, family = problem.xp, Sinusoids(problem.n_samples)
    poles = xp.zeros(
        (problem.signals.shape[0], 0), dtype=xp.complex128, device=problem.scale.device
    )
    residual, _ = _residual(problem, poles)
    while (n_done := poles.shape[1]) < counts[-1]:
        goal = min(count for count in counts if count > n_done)
        n_modes = min(goal, max(n_done + 1, int(n_done * _GROWTH)))
        for _ in range(n_modes - n_done):
            pole, residual = _pursue(residual)
            poles = xp.concat([poles, pole], axis=1)
        report = within(progress, n_done / counts[-1], n_modes / counts[-1])
        n_steps = N_STEPS if n_modes == counts[-1] else _STEPS_PER_ROUND
        poles = refine(problem, family, poles, n_steps, report)
        if not is_complex(problem.signals):  # a conjugate pair is one mode
            poles = xp.where(xp.imag(poles) < 0, xp.conj(poles), poles)
        residual, energy = _residual(problem, poles)
        is_spent = on_host(poles) and (energy <= problem.floor).all()
        if is_spent or n_modes == goal:
            fourier = _largest_fourier_terms(problem, n_modes)
            is_better = _residual(problem, fourier)[1] < energy
            yield _as_modes(xp.where(is_better[:, None], fourier, poles))
        if is_spent:
            return


def _pursue(residual: Array) -> tuple[Array, Array]:
    """Find the sinusoid on a grid that best matches real channels, and subtract it."""
    from scipy.fft import next_fast_len

    xp, n_samples = namespace(residual), residual.shape[-1]
    time = xp.arange(n_samples, dtype=xp.float64, device=residual.device)
    n_decays = int(math.log(n_samples, _DECAY_RATIO)) + 1
    heights, poles = [], []
    for decay in [0, *(2 * _DECAY_RATIO**j / n_samples for j in range(n_decays - 1))]:
        length = min(n_samples, math.ceil(8 / (decay + 1e-100)))
        window, size = xp.exp(-decay * time[:length]), 2 * next_fast_len(2 * length, real=True)
        spectrum = fft_module(residual).rfft(residual[..., :length] * window, n=size)
        power = xp.sum(abs(spectrum) ** 2, axis=1) / xp.sum(window**2)
        power[:, :: size // 2] /= 2  # these two have no conjugate to double their energy
        angle = xp.astype(xp.argmax(power, axis=1), xp.float64) * (2 * math.pi / size)
        heights.append(xp.max(power, axis=1))
        poles.append(_pole(xp.full_like(angle, decay), angle))
    best = xp.argmax(xp.stack(heights, axis=1), axis=1, keepdims=True)
    pole = xp.take_along_axis(xp.stack(poles, axis=1), best, axis=1)
    values = geometric(xp.log(pole), range(n_samples))
    for part in xp.real(values), xp.imag(values):  # nearly orthogonal, which is all a start needs
        residual = residual - (residual @ part.mT) / (part @ part.mT + 1e-9) * part
    return pole, residual


def _largest_fourier_terms(problem: Problem, n_modes: int) -> Array:
    """Return undamped poles at the strongest frequencies, a choice that must never be better."""
    xp, n_samples, signals = problem.xp, problem.n_samples, problem.signals
    fft = fft_module(signals)
    power = xp.sum(abs(fft.rfft(problem.real_signals)) ** 2, axis=1)
    power[:, 1 : (n_samples + 1) // 2] *= 2
    rank = xp.arange(n_modes, device=signals.device) % power.shape[1]
    bins = xp.take(xp.argsort(-power, axis=1), rank, axis=1)
    angle = xp.astype(bins, xp.float64) * (2 * math.pi / n_samples)
    return _pole(xp.zeros_like(angle), angle)


def _residual(problem: Problem, poles: Array) -> tuple[Array, Array]:
    """Return what the best fit leaves, as real channels, and its energy."""
    xp, n_samples, modes = problem.xp, problem.n_samples, _as_modes(poles)
    fit, real = least_squares(problem, modes), not is_complex(problem.signals)
    blocks = time_blocks(n_samples, poles)
    parts = [fit.weights @ sample_columns(modes, block, n_samples, real=real) for block in blocks]
    residual = problem.signals - xp.concat(parts, axis=-1)
    if not real:
        residual = xp.concat([xp.real(residual), xp.imag(residual)], axis=1)
    return residual, xp.sum(fit.energies[..., -1], axis=1)


def _as_modes(poles: Array) -> Modes:
    xp = namespace(poles)
    return Modes(poles, damped=xp.ones(poles.shape[0], dtype=xp.bool, device=poles.device))


def _pole(decay: Array, angle: Array) -> Array:
    xp = namespace(angle)
    return xp.exp(1j * xp.astype(angle, xp.complex128) - xp.clip(decay, _MIN_DECAY, _MAX_DECAY))
