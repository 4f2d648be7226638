"""Poles chosen one at a time: greedy and stochastic AFD (Eqs. 10 and 11), and unwinding."""

from collections.abc import Iterator, Sequence

from tm.modes import Modes
from tm.primitives import on_host, shift, total_energy
from tm.problem import Problem, Progress
from tm.selection import PoleSearch
from tm.unwinding import divide_inner_factor


def greedy_modes(
    problem: Problem, counts: Sequence[int], progress: Progress, *, n_zeros: int | None = None
) -> Iterator[Modes]:
    """Yield the first modes for each of the rising `counts`, ending early if nothing is left.

    With `n_zeros`, an inner factor is divided out before each pole is chosen.
    """
    xp, taylor = problem.xp, problem.taylor
    search = PoleSearch(taylor, problem.n_terms)
    shape, device = (taylor.shape[0], counts[-1]), taylor.device
    poles = xp.zeros((*shape, 1), dtype=xp.complex128, device=device)
    if n_zeros is not None:
        delays = xp.zeros(shape, dtype=xp.float64, device=device)
        zeros = xp.zeros((*shape, n_zeros), dtype=xp.complex128, device=device)
    floor, energy = problem.floor[:, None, None], total_energy(taylor)
    for k in range(counts[-1]):
        if n_zeros is not None:
            taylor, delays[:, k], zeros[:, k, :] = divide_inner_factor(
                taylor, search, n_zeros, floor
            )
        pole = search.best_pole(taylor, energy)
        poles[:, k : k + 1, :] = pole
        _, taylor = shift(taylor, pole)
        energy = total_energy(taylor)
        progress((k + 1) / counts[-1])
        is_spent = on_host(taylor) and (energy <= floor).all()
        if is_spent or k + 1 in counts:
            inner = () if n_zeros is None else (delays[:, : k + 1], zeros[:, : k + 1, :])
            yield Modes(poles[:, : k + 1, 0], *inner)
        if is_spent:
            return
