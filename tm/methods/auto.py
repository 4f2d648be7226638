"""The method "auto": run the others, and keep the best result for each group."""

from dataclasses import replace

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import Array, to_numpy
from tm.methods.options import Method, Options
from tm.methods.problem import Problem
from tm.methods.progress import silent, within
from tm.methods.stopping import Run, numbers_by_count, run_method
from tm.results.expansion import Expansion, join

# "greedy" is left out because "n-best" improves on its poles. A tie goes to the first.
_RIVALS: tuple[Method, ...] = ("damped", "n-best", "unwinding")
_FIRST_LAP = 48  # numbers that every rival may spend before any is dropped
_LAP_GROWTH = 1.5


def best_of_rivals(signals: Array, options: Options, progress: Progress) -> Expansion:
    """Take the least error for each group or, where a rule is met, the fewest stored numbers."""
    problems = [Problem(signals, replace(options, method=method)) for method in _RIVALS]
    if options.chooses_count:
        return _shortest_description(problems, progress)
    rivals = join(
        [
            run_method(problem, within(progress, index, index + 1, len(_RIVALS)))
            for index, problem in enumerate(problems)
        ]
    )
    n_groups, n_channels, _ = signals.shape
    by_rival = (len(_RIVALS), n_groups)

    errors = to_numpy(rivals.errors[..., -1]).reshape(*by_rival, n_channels)
    energy_left = np.sum(errors**2 * to_numpy(problems[0].whole_energy), axis=-1)
    has_met_a_rule = rivals.stop_reasons.reshape(by_rival) != "n_modes"
    energy_left[has_met_a_rule] = 0  # these tie, so that their sizes decide
    n_stored = rivals.n_stored().reshape(by_rival)
    winners = np.lexsort([n_stored, energy_left], axis=0)[0]  # the last key comes first
    return _trimmed(rivals.take(winners * n_groups + np.arange(n_groups)))


def _shortest_description(problems: list[Problem], progress: Progress) -> Expansion:
    """Race the methods on one group, in laps of equal numbers, dropping those that cannot win."""
    runs = [Run(problem, silent) for problem in problems]
    shortest = dict.fromkeys(runs, np.inf)
    racing, budget = runs, float(_FIRST_LAP * problems[0].n_channels)
    while racing:
        gains = {}
        for run in racing:
            while not run.is_over and (not run.fits or _numbers_spent(run) < budget):
                run.advance()
                most = max(each.n_modes for each in runs)
                progress(most, run.options.n_modes + 1)
            length = run.description_lengths().min()
            gains[run], shortest[run] = shortest[run] - length, length
        # A rival stays while two more laps like its last would take it into the lead.
        lead = min(shortest.values())
        racing = [run for run in racing if shortest[run] - 2 * gains[run] <= lead]
        racing = [run for run in racing if not run.is_over]
        budget *= _LAP_GROWTH
    return min(runs, key=lambda run: shortest[run]).result()


def _numbers_spent(run: Run) -> int:
    return int(numbers_by_count(run.problem, run.fits[-1].modes)[0, -1])


def _trimmed(expansion: Expansion) -> Expansion:
    """Drop the fields and the modes that only the losers needed."""
    modes = expansion.modes
    if "unwinding" not in expansion.methods:
        modes = modes._replace(delays=None, zeros=None)
    if "damped" not in expansion.methods:
        modes = modes._replace(damped=None)
    elif (expansion.methods == "damped").all():
        modes = modes._replace(centered=None)
    modes = modes.first(expansion.counts)
    return expansion._replace(
        modes=modes,
        weights=expansion.weights[..., : 1 + 2 * modes.n_modes],
        errors=expansion.errors[..., : 1 + modes.n_modes],
    )
