"""The method "auto": run the others, and keep the best result for each group."""

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import to_numpy
from tm.methods.options import Method
from tm.methods.problem import Problem
from tm.methods.progress import within
from tm.methods.stopping import run_method
from tm.results.expansion import Expansion, join

# "greedy" is left out because "n-best" starts from it.
_RIVALS: tuple[Method, ...] = ("n-best", "damped", "unwinding")


def best_of_rivals(problem: Problem, progress: Progress) -> Expansion:
    """Take the least error for each group or, where a rule is met, the fewest stored numbers."""
    runs = [
        run_method(problem, method, within(progress, index, index + 1, len(_RIVALS)))
        for index, method in enumerate(_RIVALS)
    ]
    rivals = join(runs)
    by_rival = (len(_RIVALS), problem.n_groups)

    errors = to_numpy(rivals.errors[..., -1]).reshape(*by_rival, problem.n_channels)
    energy_left = np.sum(errors**2 * to_numpy(problem.channel_energy), axis=-1)
    has_met_a_rule = rivals.stop_reasons.reshape(by_rival) != "n_modes"
    energy_left[has_met_a_rule] = 0  # these tie, so that their sizes decide
    n_stored = rivals.n_stored().reshape(by_rival)
    winners = np.lexsort([n_stored, energy_left], axis=0)[0]  # the last key comes first
    return _trimmed(rivals.take(winners * problem.n_groups + np.arange(problem.n_groups)))


def _trimmed(expansion: Expansion) -> Expansion:
    """Drop the fields and the modes that only the losers needed."""
    modes = expansion.modes
    if "unwinding" not in expansion.methods:
        modes = modes._replace(delays=None, zeros=None)
    if "damped" not in expansion.methods:
        modes = modes._replace(damped=None)
    modes = modes.first(expansion.counts)
    return expansion._replace(
        modes=modes,
        weights=expansion.weights[..., : 1 + 2 * modes.n_modes],
        errors=expansion.errors[..., : 1 + modes.n_modes],
    )
