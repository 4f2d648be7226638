"""Moving all the poles together, by Levenberg-Marquardt steps.

The fit is linear in the weights, so they are solved for at every step and only the poles are
searched: Golub and Pereyra's variable projection. As in Kaufman's simplification of it, the
Jacobian is the change of the fit at fixed weights, less the part that new weights can absorb.

Every group takes its own steps.
"""

from typing import Any, NamedTuple, Protocol

from hardy.arrays import Array, clip
from tm.backends import namespace, on_host, rows_where
from tm.methods.problem import Problem

N_STEPS = 30

# A step is not worth another if it gains less than this share of the error's energy,
_STALLED = 3e-4
_STALLED_SAMPLES = 3  # or than these samples hold of it, which noise alone would give,
_STALLED_IF_SHORT = 1e-2  # up to this share

# The damping is relative to the curvature. It falls after a step that helps, and rises otherwise.
_FIRST_DAMPING = 1e-2
_DAMPING_FALL = 5
_DAMPING_RISE = 6
_HOPELESS_DAMPING = 1e3
_ROUNDING = 1e-14  # of a step


class Point(NamedTuple):
    """Poles, their cost, and the equations ``curvature @ step = descent`` of the next step."""

    poles: Array  # (n_groups, n_modes)
    cost: Array  # (n_groups,)
    energy: Array  # (n_groups,): of the residual, in the units of the equations
    curvature: Array  # (n_groups, 2 * n_modes, 2 * n_modes): real parts, then imaginary
    descent: Array  # (n_groups, 2 * n_modes)


class Family(Protocol):
    """A kind of mode whose poles can be moved by complex steps."""

    problem: Problem

    def linearize(self, poles: Array, last: Point | None) -> Point:
        """Fit the weights, and set up the equations of a step. `last` is the best point so far."""

    def take(self, rows: Any) -> "Family":
        """Return what can `linearize` and `move` the poles of some of the groups."""

    def move(self, poles: Array, step: Array) -> Array:
        """Take the step, or as much of it as is safe."""


def refine(
    family: Family,
    poles: Array,
    n_steps: int = N_STEPS,
    stalled: float | None = None,
    *,
    is_wanted: Array = None,
) -> Array:
    """Lower the cost by moving the `poles` of each wanted group until its steps stop paying."""
    xp = namespace(poles)
    if stalled is None:
        n_values = family.problem.n_samples * family.problem.n_channels
        stalled = min(max(_STALLED_SAMPLES / n_values, _STALLED), _STALLED_IF_SHORT)
    if is_wanted is None:
        is_wanted = xp.full(poles.shape[0], True, device=poles.device)
    found, rows = xp.asarray(poles, copy=True), rows_where(is_wanted)
    is_moving = is_wanted[rows]
    if not xp.any(is_moving, axis=0):
        return found
    if is_moving.shape != is_wanted.shape:
        family = family.take(rows)
    best = family.linearize(poles[rows, ...], None)
    damping, was_slow = xp.full_like(best.cost, _FIRST_DAMPING), ~is_moving
    for _ in range(n_steps):
        step = _damped_step(best, damping)
        is_moving = is_moving & (xp.max(abs(step), axis=1) > _ROUNDING)
        if not xp.any(is_moving, axis=0):
            break
        if on_host(poles) and not is_moving.all():  # the others need take no part in the steps
            found[rows] = best.poles
            family, best = family.take(is_moving), Point._make(each[is_moving] for each in best)
            rows, step, damping, was_slow, is_moving = (
                each[is_moving] for each in (rows, step, damping, was_slow, is_moving)
            )
        trial = family.linearize(family.move(best.poles, step), best)
        is_better = (trial.cost < best.cost) & is_moving

        # One small change may come of too much damping, but two in a row mean a minimum.
        is_slow = abs(best.cost - trial.cost) < stalled * best.cost
        damping = xp.where(is_better, damping / _DAMPING_FALL, damping * _DAMPING_RISE)
        damping = clip(damping, min=1e-12, max=1e9)
        is_moving = is_moving & ~(is_slow & was_slow) & (damping < _HOPELESS_DAMPING)
        best, was_slow = _choose(is_better, trial, best), is_slow
    found[rows, ...] = best.poles
    return found


def as_real_equations(
    hermitian: Array, symmetric: Array, pull: Array, is_at_edge: Array
) -> tuple[Array, Array]:
    """Return the `curvature` and the `descent` for the real and imaginary parts of a step s.

    The step changes the energy by ``s* hermitian s + Re(s symmetric s) - 2 Re(pull s)``. A pole
    at the edge can take no step with a positive real part, so it may only slide along it.
    """
    xp = namespace(pull)
    plus, minus = hermitian + symmetric, hermitian - symmetric
    real_rows = xp.concat([xp.real(plus), -xp.imag(plus)], axis=-1)
    imaginary_rows = xp.concat([xp.imag(minus), xp.real(minus)], axis=-1)
    curvature = xp.concat([real_rows, imaginary_rows], axis=1)
    descent = xp.concat([xp.real(pull), -xp.imag(pull)], axis=1)
    is_held = is_at_edge & (xp.real(pull) > 0)
    free = xp.astype(xp.concat([~is_held, xp.ones_like(is_held)], axis=1), xp.float64)
    return curvature * (free[:, :, None] * free[:, None, :]), descent * free


def _damped_step(point: Point, damping: Array) -> Array:
    """Solve for a complex step for each pole, with the diagonal raised as Marquardt does."""
    xp, n_modes = namespace(damping), point.poles.shape[1]
    # Both directions of a pole get the same scale, and a pole that has no effect still gets some.
    diagonal = abs(xp.linalg.diagonal(point.curvature))
    scale = diagonal[:, :n_modes] + diagonal[:, n_modes:]
    scale = scale + 1e-9 * xp.max(scale, axis=1, keepdims=True) + 1e-100
    added = damping[:, None] * xp.concat([scale, scale], axis=1)
    identity = xp.eye(2 * n_modes, dtype=xp.float64, device=damping.device)
    system = point.curvature + identity * added[:, None, :]
    step = xp.linalg.solve(system, point.descent[..., None])[..., 0]
    return step[:, :n_modes] + 1j * xp.astype(step[:, n_modes:], xp.complex128)


def _choose(is_better: Array, trial: Point, best: Point) -> Point:
    """Take the trial for the groups where it is better."""
    xp = namespace(is_better)
    return Point(
        poles=xp.where(is_better[:, None], trial.poles, best.poles),
        cost=xp.where(is_better, trial.cost, best.cost),
        energy=xp.where(is_better, trial.energy, best.energy),
        curvature=xp.where(is_better[:, None, None], trial.curvature, best.curvature),
        descent=xp.where(is_better[:, None], trial.descent, best.descent),
    )
