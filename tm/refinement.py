"""Moving all the poles together, by Levenberg-Marquardt steps on the error of the samples.

The coefficients are solved for at every step (variable projection, with Kaufman's Jacobian).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from hardy.arrays import Array
from tm.fitting import RIDGE, as_coefficients, as_columns, normal_equations, used_columns
from tm.greedy import greedy_modes
from tm.modes import Modes, circle, ramp, time_blocks
from tm.primitives import TINY, namespace, on_host
from tm.problem import Problem, Progress

N_STEPS = 60
_STALLED = 3e-4  # a relative gain in energy that is not worth another step
# Modes that cancel each other gain little and mean nothing: modes with 100 times the signal's
# energy must lower the error's energy by a tenth to be chosen.
_CANCELLATION = 1e-3


class Family(Protocol):
    """Modes whose sum changes, to first order, by ``Re Σ gains[k] * step[k] * tangents[k]``."""

    def sample(self, poles: Array, block: range) -> Array:
        """Return the modes and then their tangents, ``(n_groups, 2 * n_modes, n_points)``."""

    def gains(self, poles: Array, coefficients: Array) -> Array:
        """Return ``(n_groups, n_channels, n_modes)``."""

    def is_at_edge(self, poles: Array) -> Array:
        """Tell which poles can take no step with a positive real part."""

    def move(self, poles: Array, step: Array) -> Array:
        """Take the step, or as much of it as is safe."""


class _Point(NamedTuple):
    poles: Array  # (n_groups, n_modes)
    cost: Array  # (n_groups,)
    curvature: Array  # (n_groups, 2 * n_modes, 2 * n_modes): real parts, then imaginary
    descent: Array  # (n_groups, 2 * n_modes)


class Rational:
    """The TM basis. A step's real part is outward, and its size is hyperbolic."""

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples
        self.max_radius = 1 - 0.5 / n_samples  # a narrower peak could hide between the samples

    def sample(self, poles: Array, block: range) -> Array:
        """Return the basis and, as tangents, the whole Blaschke product over 1 - conj(a) z."""
        xp, z = namespace(poles), circle(block, self.n_samples, poles)
        values, last = Modes(poles).at(z), poles[:, -1:, None]
        product = values[:, -1:, :] * ((z - last) / xp.sqrt(1 - abs(last) ** 2))
        return xp.concat([values, product / (1 - xp.conj(poles)[..., None] * z)], axis=1)

    def gains(self, poles: Array, coefficients: Array) -> Array:
        """Weigh each pole by the coefficient that it would have if it came last."""
        xp = namespace(poles)
        reversed_basis = Modes(xp.flip(poles, axis=1)).at(poles[:, None, :])
        per_step = (1 - abs(poles) ** 2) * xp.conj(_outward(poles))
        return coefficients @ xp.conj(xp.flip(reversed_basis, axis=1)) * per_step[:, None, :]

    def is_at_edge(self, poles: Array) -> Array:
        """Tell which poles are at the largest radius."""
        return abs(poles) > self.max_radius - 1e-14

    def move(self, poles: Array, step: Array) -> Array:
        """Move along a geodesic; the basis is analytic in the conjugate of a pole."""
        xp = namespace(poles)
        step = xp.conj(step) * _outward(poles) / xp.clip(2 * abs(step), min=1.0)
        moved = (poles + step) / (1 + xp.conj(poles) * step)
        return moved / xp.clip(abs(moved) / self.max_radius, min=1.0)


def n_best_modes(problem: Problem, counts: Sequence[int], progress: Progress) -> Iterator[Modes]:
    """Yield, for each count, the greedy poles after they have been moved together."""
    family, n_done = Rational(problem.n_samples), 0
    for start in greedy_modes(problem, counts, lambda _: None):
        span = (n_done / counts[-1], (n_done := start.poles.shape[1]) / counts[-1])
        yield Modes(refine(problem, family, start.poles, N_STEPS, within(progress, *span)))


def within(progress: Progress, start: float, stop: float) -> Progress:
    """Report the progress of a task that covers the span from `start` to `stop` of a larger one."""
    return lambda fraction: progress(start + fraction * (stop - start))


def refine(
    problem: Problem, family: Family, poles: Array, n_steps: int, progress: Progress
) -> Array:
    """Lower the error by moving the `poles` of each group until its steps stop paying."""
    xp, n_modes = problem.xp, poles.shape[1]
    identity = xp.eye(2 * n_modes, dtype=xp.float64, device=poles.device)
    best = _linearize(problem, family, poles, xp.zeros_like(problem.energy))
    caution = xp.full_like(best.cost, 1e-2)
    patience = xp.ones_like(caution)
    for index in range(n_steps):
        diagonal = xp.linalg.diagonal(best.curvature)
        diagonal = diagonal[:, :n_modes] + diagonal[:, n_modes:]
        diagonal = diagonal + 1e-9 * xp.max(diagonal, axis=1, keepdims=True) + 1e-100
        damping = caution[:, None] * xp.concat([diagonal, diagonal], axis=1)
        system = best.curvature + identity * damping[:, None, :]
        step = xp.linalg.solve(system, best.descent[..., None])[..., 0]
        step = step[:, :n_modes] + 1j * xp.astype(step[:, n_modes:], xp.complex128)
        trial = _linearize(problem, family, family.move(best.poles, step), best.cost)

        # Near an exact fit the costs are rounding, but the steps still point the right way.
        is_better = (trial.cost < best.cost + 1e-14) & (patience > _STALLED)
        gain = xp.where(is_better, abs(best.cost - trial.cost) / (best.cost + TINY), patience)
        patience = (patience + xp.clip(gain, max=1.0)) / 2
        best = _Point(*(_choose(is_better, new, old) for new, old in zip(trial, best, strict=True)))
        caution = xp.clip(xp.where(is_better, caution / 4, caution * 6), min=1e-9, max=1e9)
        patience = xp.where(
            (caution > 1e4) | (xp.max(abs(step), axis=1) < 1e-14), 0 * gain, patience
        )
        progress((index + 1) / n_steps)
        if on_host(poles) and (patience <= _STALLED).all():
            break
    return best.poles


def _linearize(problem: Problem, family: Family, poles: Array, last_cost: Array) -> _Point:
    """Solve for the coefficients, and set up the Gauss-Newton equations of the poles."""
    xp, n_samples, n_modes = problem.xp, problem.n_samples, poles.shape[1]
    gram, products = normal_equations(
        problem.real_signals,
        time_blocks(n_samples, poles),
        lambda block: as_columns(
            ramp(block, n_samples, poles), family.sample(poles, block), real=True
        ),
    )
    split, energy = 1 + 2 * n_modes, problem.energy + TINY
    used = used_columns(problem.has_ramp, n_modes)[..., None]
    own, cross = gram[:, :split, :split] * (used * used.mT), gram[:, :split, split:] * used
    loads = products[:, :split, :] * used

    sizes = xp.zeros_like(used)
    diagonal = xp.linalg.diagonal(own)[..., None]
    sizes[:, 1::2, :] = sizes[:, 2::2, :] = (diagonal[:, 1::2, :] + diagonal[:, 2::2, :]) / 2
    ridge = RIDGE + _CANCELLATION * last_cost[:, None, None] * sizes
    identity = xp.eye(split, dtype=xp.float64, device=poles.device)
    solved = xp.linalg.solve(own + identity * ridge, xp.concat([cross, loads], axis=-1))
    weights = solved[..., 2 * n_modes :]
    left = abs(energy - xp.sum(weights * (loads + ridge * weights), axis=(1, 2))) / energy
    cost = left * (1 + _CANCELLATION * xp.sum(sizes * weights**2, axis=(1, 2)) / energy)

    # What the modes cannot absorb of the tangents: with each other, and with the residual.
    outside = xp.concat([gram[:, split:, split:], products[:, split:, :]], axis=-1)
    outside = xp.astype(outside - cross.mT @ solved, xp.complex128)
    outside = outside[:, ::2, :] + 1j * outside[:, 1::2, :]
    with_real, with_imaginary = outside[..., : 2 * n_modes : 2], outside[..., 1 : 2 * n_modes : 2]
    gains = family.gains(poles, as_coefficients(weights.mT)[0])
    hermitian = xp.conj((with_real - 1j * with_imaginary) * (gains.mT @ xp.conj(gains))) / 2
    symmetric = (with_real + 1j * with_imaginary) * (gains.mT @ gains) / 2
    plus, minus = hermitian + symmetric, hermitian - symmetric
    rows = [xp.real(plus), -xp.imag(plus)], [xp.imag(minus), xp.real(minus)]
    curvature = xp.concat([xp.concat(row, axis=-1) for row in rows], axis=1)
    pull = xp.sum(outside[..., 2 * n_modes :] * gains.mT, axis=-1)

    is_held = family.is_at_edge(poles) & (xp.real(pull) > 0)
    free = xp.astype(xp.concat([~is_held, xp.ones_like(is_held)], axis=1), xp.float64)
    descent = xp.concat([xp.real(pull), -xp.imag(pull)], axis=1) * free
    return _Point(poles, cost, curvature * (free[:, :, None] * free[:, None, :]), descent)


def _outward(poles: Array) -> Array:
    poles = poles + 1e-100
    return poles / abs(poles)


def _choose(condition: Array, yes: Array, no: Array) -> Array:
    return namespace(yes).where(condition[(..., *[None] * (yes.ndim - 1))], yes, no)
