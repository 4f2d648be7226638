"""Growing a set of poles that move together: what "n-best" and "damped" share.

The fit with K modes is always the K-th state of one path, on which no state fits worse than the
one before. So asking for more modes never raises the error.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

from hardy.arguments import Progress
from hardy.arrays import Array
from tm.backends import namespace, pad
from tm.methods.fitting import Fit
from tm.methods.problem import Problem

_ALWAYS_MOVED = 32  # past this many modes, the poles are moved only at round numbers


class Path(Protocol):
    """A kind of mode that can be added one at a time."""

    def fit(self, poles: Array) -> Fit:
        """Fit the weights of the modes with these poles."""

    def next_pole(self, fit: Fit) -> Array:
        """Return the pole ``(n_groups, 1)`` that takes the most of what the fit leaves."""

    def refined(self, poles: Array, is_wanted: Array) -> Array:
        """Move the poles of the wanted groups to a local minimum of the error."""

    def other_starts(self, fit: Fit) -> Iterator[Array]:
        """Yield as many poles as the fit has, found in ways that share none of its mistakes."""


def grow(problem: Problem, path: Path, counts: Sequence[int], progress: Progress) -> Iterator[Fit]:
    """Yield the fit for each of the rising `counts`, ending early if nothing is left."""
    xp = problem.xp
    fit = path.fit(xp.zeros((problem.n_groups, 0), dtype=xp.complex128, device=problem.device))
    for n_modes in range(1, counts[-1] + 1):
        previous, before = fit, fit.energy_left()
        is_open = before > problem.floor  # the other groups keep their poles, in their order
        extended = xp.concat([fit.modes.poles, path.next_pole(fit)], axis=1)
        if n_modes <= _ALWAYS_MOVED or n_modes % (5 if n_modes <= 100 else 10) == 0:
            fit = path.fit(path.refined(extended, is_open))
            # The cost that is minimized is not quite the error, so the error may have risen.
            has_risen = fit.energy_left() > before
            if xp.any(has_risen, axis=0):
                fit = _choose(has_risen, path.fit(extended), fit)
            for start in path.other_starts(fit):
                rival = path.fit(start)
                is_better = is_open & (rival.energy_left() < fit.energy_left())
                if xp.any(is_better, axis=0):
                    fit = _choose(is_better, rival, fit)
                    moved = path.fit(path.refined(start, is_better))
                    fit = _choose(is_better & (moved.energy_left() < fit.energy_left()), moved, fit)
        else:
            fit = path.fit(extended)
        has_risen = fit.energy_left() > before  # by rounding, where the fit is nearly exact
        fit = _choose(has_risen, _with_idle_mode(previous, extended), fit)
        progress(n_modes, counts[-1])
        is_spent = not xp.any(fit.energy_left() > problem.floor, axis=0)
        if is_spent or n_modes in counts:
            yield fit
        if is_spent:
            return


def _with_idle_mode(fit: Fit, poles: Array) -> Fit:
    """Add the last of the `poles` to a fit of the others, with no weight."""
    return Fit(
        modes=fit.modes._replace(poles=poles),
        weights=pad(fit.weights, fit.weights.shape[-1] + 2),
        offsets=fit.offsets,
        energies=pad(fit.energies, fit.energies.shape[-1] + 1, fill=fit.energies[..., -1:]),
    )


def _choose(is_first: Array, first: Fit, second: Fit) -> Fit:
    """Take the first fit for some groups, and the second for the others."""
    xp = namespace(is_first)
    poles = xp.where(is_first[:, None], first.modes.poles, second.modes.poles)
    is_first = is_first[:, None, None]
    return Fit(
        modes=first.modes._replace(poles=poles),
        weights=xp.where(is_first, first.weights, second.weights),
        offsets=xp.where(is_first, first.offsets, second.offsets),
        energies=xp.where(is_first, first.energies, second.energies),
    )
