"""Running one method until a stopping rule is met."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import to_numpy
from tm.bases.modes import Modes
from tm.methods.damped import damped_modes
from tm.methods.fitting import as_expansion, fit_modes
from tm.methods.greedy import greedy_modes
from tm.methods.n_best import n_best_modes
from tm.methods.options import JOINT_METHODS, Method, Options
from tm.methods.problem import Problem
from tm.methods.unwinding import unwinding_modes
from tm.results.expansion import Expansion

_GENERATORS: dict[Method, Callable[[Problem, Sequence[int], Progress], Iterator[Modes]]] = {
    "greedy": greedy_modes,
    "n-best": n_best_modes,
    "unwinding": unwinding_modes,
    "damped": damped_modes,
}


def run_method(problem: Problem, method: Method, progress: Progress) -> Expansion:
    """Add modes until every group meets a rule, then keep only those that each one needs."""
    targets = {reason: to_numpy(energy) for reason, energy in problem.targets().items()}
    loosest = np.maximum.reduce(list(targets.values()))
    for modes in _GENERATORS[method](problem, _counts_to_try(problem.options, method), progress):
        fit = fit_modes(problem, modes)
        energies = to_numpy(problem.xp.sum(fit.energies, axis=1))  # after 0, 1, 2, ... modes
        is_met = energies <= loosest[:, None]
        if is_met[:, -1].all():
            break
    counts = np.where(is_met.any(axis=1), is_met.argmax(axis=1), modes.n_modes)

    # A method ends before the last mode only when it has nothing left to expand.
    otherwise = "n_modes" if modes.n_modes == problem.options.n_modes else "exact"
    stop_reasons = np.full(problem.n_groups, otherwise, dtype="U9")  # with room for "tolerance"
    energy_left = energies[np.arange(problem.n_groups), counts]
    for reason in reversed(targets):  # where several rules are met, the first is written last
        stop_reasons[energy_left <= targets[reason]] = reason

    if (counts < modes.n_modes).any():
        fit = fit_modes(problem, modes.first(counts), counts)
    methods = np.full(problem.n_groups, method)
    return as_expansion(problem, fit, counts=counts, stop_reasons=stop_reasons, methods=methods)


def _counts_to_try(options: Options, method: Method) -> list[int]:
    """Return the rising numbers of modes at which the error is looked at."""
    if not options.has_target:
        return [options.n_modes]
    if method in JOINT_METHODS:
        count, growth = 1, 1.15
    else:  # any first few of these modes are a decomposition too, so long strides lose nothing
        count, growth = 8, 1.5
    counts = []
    while count < options.n_modes:
        counts.append(count)
        count = max(count + 1, int(count * growth))
    return [*counts, options.n_modes]
