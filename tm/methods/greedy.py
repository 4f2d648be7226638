"""Poles chosen one at a time: greedy and stochastic AFD (Eqs. 10 and 11)."""

from collections.abc import Callable, Iterator, Sequence

from hardy.arguments import Progress
from hardy.arrays import Array
from tm.backends import on_host, total_energy
from tm.bases.modes import Modes
from tm.bases.shift import shifts
from tm.methods.pole_search import PoleSearch
from tm.methods.problem import Problem


def greedy_modes(
    problem: Problem,
    counts: Sequence[int],
    progress: Progress,
    *,
    before_pole: Callable[[Array, PoleSearch], Array] | None = None,
) -> Iterator[Modes]:
    """Yield the first modes for each of the rising `counts`, ending early if nothing is left.

    `before_pole` may replace the remainder, before each pole is chosen, by one of equal energy.
    """
    xp, remainder = problem.xp, problem.taylor
    search = PoleSearch(remainder, problem.n_terms)
    poles = []
    floor = problem.floor[:, None, None]
    energy = total_energy(remainder)
    for n_done in range(1, counts[-1] + 1):
        if before_pole is not None:
            remainder = before_pole(remainder, search)
        poles.append(search.best_pole(remainder, energy))
        _, remainder = shifts(remainder, poles[-1])
        energy = total_energy(remainder)
        progress(n_done, counts[-1])
        is_spent = on_host(remainder) and xp.count_nonzero(energy > floor) == 0
        if is_spent or n_done in counts:
            yield Modes(xp.concat(poles, axis=1))
        if is_spent:
            return
