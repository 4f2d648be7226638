"""Expanding any number of groups, in chunks that suit the backend."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from hardy.arguments import Progress
from hardy.arrays import Array
from tm.backends import block_size, on_host
from tm.bases.modes import Modes
from tm.methods.auto import best_of_rivals
from tm.methods.fitting import fit_modes
from tm.methods.options import JOINT_METHODS, Options
from tm.methods.problem import Problem
from tm.methods.progress import within
from tm.methods.stopping import as_expansion, run_method
from tm.methods.unwinding import polynomial_degree
from tm.results.expansion import Expansion, join

_LEAST_VALUES = 64  # the grid of the pole search does not shrink with the signal past this


def expand(signals: Array, options: Options, progress: Progress) -> Expansion:
    """Decompose signals ``(n_groups, n_channels, n_samples)``."""
    parts = []
    for rows in _chunks(signals, options):
        report = within(progress, rows.start, rows.stop, signals.shape[0])
        if options.method == "auto":
            parts.append(best_of_rivals(signals[rows, ...], options, report))
        else:
            parts.append(run_method(Problem(signals[rows, ...], options), report))
    return join(parts)


def expand_on(
    signals: Array, modes: Modes, options: Options, *, counts: np.ndarray, methods: np.ndarray
) -> Expansion:
    """Project each group of signals on the first `counts` of its modes, which `methods` found."""
    is_damped = methods == "damped"
    chunks = _chunks(signals, options)
    if is_damped.any() and not is_damped.all():  # a problem is set up for one kind of mode
        chunks = [slice(row, row + 1) for row in range(len(methods))]
    parts = []
    for rows in chunks:
        own = replace(options, method="damped" if is_damped[rows.start] else "greedy")
        problem = Problem(signals[rows, ...], own)
        fit = fit_modes(problem, modes.map_arrays(itemgetter((rows, ...))), counts[rows])
        reasons = np.full(problem.n_groups, "n_modes")
        parts.append(
            as_expansion(
                problem, fit, counts=counts[rows], stop_reasons=reasons, methods=methods[rows]
            )
        )
    return join(parts)


def _chunks(signals: Array, options: Options) -> list[slice]:
    """Cut the groups into chunks. Several at once save calls, until they crowd the memory."""
    n_groups, n_channels, n_samples = signals.shape
    sizes = [n_channels * max(n_samples, _LEAST_VALUES), options.n_modes**2]
    if options.method in ("unwinding", "auto"):  # the roots of a polynomial all repel each other
        sizes.append(polynomial_degree(options.zeros_per_mode) ** 2 // 4)
    if not on_host(signals):
        sizes += [4 * options.n_modes**2, 2048]
    size = max(block_size(signals) // max(sizes), 1)
    if options.has_target and options.method in JOINT_METHODS:
        size = 1  # their poles depend on their number, which must not depend on other groups
    return [slice(start, min(start + size, n_groups)) for start in range(0, n_groups, size)]
