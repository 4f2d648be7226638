"""Moving all the poles together, by Levenberg-Marquardt steps on the error of the samples.

The fit is linear in the weights, so they are solved for at every step and only the poles are
searched: Golub and Pereyra's variable projection. As in Kaufman's simplification of it, the
Jacobian is the change of the fit at fixed weights, less the part that new weights can absorb.

Every group takes its own steps. Choices are made by `where`, so that a GPU is never waited for.
"""

from typing import NamedTuple, Protocol

from hardy.arguments import Progress
from hardy.arrays import Array
from tm.backends import TINY, namespace, on_host
from tm.bases.columns import as_coefficients, as_columns, used_columns
from tm.bases.modes import ramp, time_blocks
from tm.methods.fitting import RIDGE, normal_equations
from tm.methods.problem import Problem

N_STEPS = 60

# The damping is relative to the curvature. It falls after a step that helps, and rises otherwise.
_FIRST_DAMPING = 1e-2
_DAMPING_FALL = 4
_DAMPING_RISE = 6
_HOPELESS_DAMPING = 1e4

_STALLED = 3e-4  # a relative gain in energy that is not worth another step
_ROUNDING = 1e-14  # of a cost or a step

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
    """Poles, their cost, and the equations ``curvature @ step = descent`` of the next step."""

    poles: Array  # (n_groups, n_modes)
    cost: Array  # (n_groups,)
    curvature: Array  # (n_groups, 2 * n_modes, 2 * n_modes): real parts, then imaginary
    descent: Array  # (n_groups, 2 * n_modes)


class _Projection(NamedTuple):
    """The best fit for fixed poles, and the tangents less their own best fits by the modes."""

    cost: Array  # (n_groups,)
    weights: Array  # (n_groups, n_channels, 1 + 2 * n_modes)
    # The mean products of each complex tangent, with no conjugate taken, with:
    with_real: Array  # (n_groups, n_modes, n_modes): the real part of each tangent
    with_imaginary: Array  # (n_groups, n_modes, n_modes): its imaginary part
    with_residual: Array  # (n_groups, n_modes, n_channels): each channel's residual


def refine(
    problem: Problem, family: Family, poles: Array, n_steps: int, progress: Progress
) -> Array:
    """Lower the error by moving the `poles` of each group until its steps stop paying."""
    xp = problem.xp
    best = _linearize(problem, family, poles, last_cost=xp.zeros_like(problem.energy))
    damping = xp.full_like(best.cost, _FIRST_DAMPING)
    # A running mean of the relative gains. Once it has stalled, a group keeps its poles.
    recent_gain = xp.ones_like(damping)
    for index in range(n_steps):
        step = _damped_step(best, damping)
        trial = _linearize(problem, family, family.move(best.poles, step), last_cost=best.cost)

        # Near an exact fit the costs are rounding, but the steps still point the right way.
        is_better = (trial.cost < best.cost + _ROUNDING) & (recent_gain > _STALLED)
        gain = abs(best.cost - trial.cost) / (best.cost + TINY)
        gain = xp.where(is_better, gain, recent_gain)  # a refused step leaves the mean as it is
        recent_gain = (recent_gain + xp.clip(gain, max=1.0)) / 2
        best = _choose(is_better, trial, best)

        damping = xp.where(is_better, damping / _DAMPING_FALL, damping * _DAMPING_RISE)
        damping = xp.clip(damping, min=1e-9, max=1e9)
        is_stuck = (damping > _HOPELESS_DAMPING) | (xp.max(abs(step), axis=1) < _ROUNDING)
        recent_gain = xp.where(is_stuck, xp.zeros_like(gain), recent_gain)

        progress(index + 1, n_steps)
        if on_host(poles) and (recent_gain <= _STALLED).all():
            break
    return best.poles


def _damped_step(point: _Point, damping: Array) -> Array:
    """Solve for a complex step for each pole, with the diagonal raised as Marquardt does."""
    xp, n_modes = namespace(damping), point.poles.shape[1]
    # Both directions of a pole get the same scale, and a pole that has no effect still gets some.
    diagonal = xp.linalg.diagonal(point.curvature)
    scale = diagonal[:, :n_modes] + diagonal[:, n_modes:]
    scale = scale + 1e-9 * xp.max(scale, axis=1, keepdims=True) + 1e-100
    added = damping[:, None] * xp.concat([scale, scale], axis=1)
    identity = xp.eye(2 * n_modes, dtype=xp.float64, device=damping.device)
    system = point.curvature + identity * added[:, None, :]
    step = xp.linalg.solve(system, point.descent[..., None])[..., 0]
    return step[:, :n_modes] + 1j * xp.astype(step[:, n_modes:], xp.complex128)


def _linearize(problem: Problem, family: Family, poles: Array, *, last_cost: Array) -> _Point:
    """Set up the Gauss-Newton equations for the step s of the poles.

    A channel's fit changes by Re w, with ``w = Σ gains[k] s[k] tangents[k]``. Since (Re w)² is
    (|w|² + Re w²) / 2, the energy of that change is a Hermitian form in s plus the real part of a
    symmetric one. Written for Re s and Im s, the two make one real matrix.
    """
    xp = problem.xp
    fit = _project(problem, family, poles, last_cost)
    gains = family.gains(poles, as_coefficients(fit.weights).positive)

    with_conjugate = fit.with_real - 1j * fit.with_imaginary
    with_tangent = fit.with_real + 1j * fit.with_imaginary
    hermitian = xp.conj(with_conjugate * (gains.mT @ xp.conj(gains))) / 2
    symmetric = with_tangent * (gains.mT @ gains) / 2
    plus, minus = hermitian + symmetric, hermitian - symmetric
    real_rows = xp.concat([xp.real(plus), -xp.imag(plus)], axis=-1)
    imaginary_rows = xp.concat([xp.imag(minus), xp.real(minus)], axis=-1)
    curvature = xp.concat([real_rows, imaginary_rows], axis=1)

    # The product of the change with the residual is Re Σ pull[k] s[k].
    pull = xp.sum(fit.with_residual * gains.mT, axis=-1)
    descent = xp.concat([xp.real(pull), -xp.imag(pull)], axis=1)

    # A pole that is pulled past the edge may only slide along it.
    is_held = family.is_at_edge(poles) & (xp.real(pull) > 0)
    free = xp.astype(xp.concat([~is_held, xp.ones_like(is_held)], axis=1), xp.float64)
    curvature = curvature * (free[:, :, None] * free[:, None, :])
    return _Point(poles, fit.cost, curvature, descent * free)


def _project(problem: Problem, family: Family, poles: Array, last_cost: Array) -> _Projection:
    """Fit the signals and the tangents by the modes, in one pass over the samples."""
    xp, n_samples, n_modes = problem.xp, problem.n_samples, poles.shape[1]

    def columns(block: range) -> Array:
        return as_columns(ramp(block, n_samples, poles), family.sample(poles, block), real=True)

    gram, products = normal_equations(problem.real_signals, time_blocks(n_samples, poles), columns)
    n_columns, n_tangent_columns = 1 + 2 * n_modes, 2 * n_modes
    modes, tangents = slice(None, n_columns), slice(n_columns, None)
    used = used_columns(problem.has_ramp, n_modes)[..., None]
    mode_gram = gram[:, modes, modes] * (used * used.mT)
    with_tangents = gram[:, modes, tangents] * used
    with_signals = products[:, modes, :] * used

    # The cost is the error's energy times a penalty on the modes' own energies. For the weights,
    # that is a ridge in proportion to the cost, for which the last one stands in.
    sizes = _mode_sizes(mode_gram)
    ridge = RIDGE + _CANCELLATION * last_cost[:, None, None] * sizes
    identity = xp.eye(n_columns, dtype=xp.float64, device=poles.device)
    right_sides = xp.concat([with_tangents, with_signals], axis=-1)
    solved = xp.linalg.solve(mode_gram + identity * ridge, right_sides)
    weights = solved[..., n_tangent_columns:]

    energy = problem.energy + TINY
    captured = xp.sum(weights * (with_signals + ridge * weights), axis=(1, 2))
    penalty = 1 + _CANCELLATION * xp.sum(sizes * weights**2, axis=(1, 2)) / energy
    cost = abs(energy - captured) / energy * penalty

    # The tangents' products with each other and with the signals, less what the modes absorb.
    whole = xp.concat([gram[:, tangents, tangents], products[:, tangents, :]], axis=-1)
    outside = xp.astype(whole - with_tangents.mT @ solved, xp.complex128)
    outside = outside[:, ::2, :] + 1j * outside[:, 1::2, :]  # one row for each complex tangent
    return _Projection(
        cost,
        weights.mT,
        with_real=outside[..., 0:n_tangent_columns:2],
        with_imaginary=outside[..., 1:n_tangent_columns:2],
        with_residual=outside[..., n_tangent_columns:],
    )


def _mode_sizes(gram: Array) -> Array:
    """Give both columns of a mode their mean energy and the ramp none, ``(n_groups, n, 1)``."""
    xp = namespace(gram)
    energies = xp.linalg.diagonal(gram)[..., None]
    means = (energies[:, 1::2, :] + energies[:, 2::2, :]) / 2
    sizes = xp.zeros(energies.shape, dtype=gram.dtype, device=gram.device)
    sizes[:, 1::2, :] = means
    sizes[:, 2::2, :] = means
    return sizes


def _choose(is_better: Array, trial: _Point, best: _Point) -> _Point:
    """Take the trial for the groups where it is better."""
    xp = namespace(is_better)
    return _Point(
        poles=xp.where(is_better[:, None], trial.poles, best.poles),
        cost=xp.where(is_better, trial.cost, best.cost),
        curvature=xp.where(is_better[:, None, None], trial.curvature, best.curvature),
        descent=xp.where(is_better[:, None], trial.descent, best.descent),
    )
