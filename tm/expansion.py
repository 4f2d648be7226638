"""Running a method on groups of signals: in chunks, until a stopping rule is met."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hardy.arrays import Array, is_complex, to_numpy
from tm.damped import damped_modes
from tm.fitting import Fit, inner_products, least_squares
from tm.greedy import greedy_modes
from tm.modes import Modes
from tm.primitives import TINY, block_size, namespace, on_host
from tm.problem import Method, Options, Problem, Progress
from tm.refinement import n_best_modes, within

# "greedy" is left out because "n-best" starts from it.
_RIVALS: tuple[Method, ...] = ("n-best", "damped", "unwinding")


class Expansion(NamedTuple):
    """The outcome for each group. Its last three fields are NumPy arrays ``(n_groups,)``."""

    modes: Modes
    weights: Array  # (n_groups, n_channels, 1 + 2 * n_modes); see `tm.fitting`
    errors: Array  # (n_groups, n_channels, 1 + n_modes), relative to each channel's norm
    counts: np.ndarray
    stop_reasons: np.ndarray
    methods: np.ndarray

    def n_stored(self) -> np.ndarray:
        """Count the real numbers that describe each group's reconstruction."""
        per_weight = self.weights.shape[1] * (1 + is_complex(self.weights))
        has_ramp = to_numpy(self.weights[..., 0] != 0).any(axis=1)
        total = 2 * self.counts + per_weight * (2 * self.counts + has_ramp)
        if self.modes.zeros is not None:
            total += 2 * np.sum(~np.isnan(to_numpy(self.modes.zeros)), axis=(1, 2))
            total += self.counts * (self.methods == "unwinding")
        return total


def expand(signals: Array, options: Options, progress: Progress) -> Expansion:
    """Decompose signals ``(n_groups, n_channels, n_samples)``."""
    n_groups = signals.shape[0]
    size = _chunk_size(signals, options.n_modes)
    if options.has_target and options.method in ("n-best", "damped", "auto"):
        size = 1  # their poles depend on their number, which must not depend on other groups
    parts = []
    for start in range(0, n_groups, size):
        stop = min(start + size, n_groups)
        problem = Problem(signals[start:stop, ...], options)
        report = (
            progress if size >= n_groups else within(progress, start / n_groups, stop / n_groups)
        )
        if options.method == "auto":
            parts.append(_best_of_rivals(problem, report))
        else:
            parts.append(_run(problem, options.method, report))
    return join(parts)


def expand_on(signals: Array, modes: Modes, counts: np.ndarray, options: Options) -> Expansion:
    """Project each group of signals on the first `counts` of its given modes."""
    n_groups, parts = signals.shape[0], []
    size = _chunk_size(signals, options.n_modes)
    for start in range(0, n_groups, size):
        rows = slice(start, min(start + size, n_groups))
        problem = Problem(signals[rows, ...], options)
        part = Modes(*(None if field is None else field[rows, ...] for field in modes))
        fit = _fit(problem, part, counts[rows])
        reasons = np.full(len(counts[rows]), "n_modes")
        parts.append(_finish(problem, part, fit, counts[rows], reasons, options.method))
    return join(parts)


def join(parts: Sequence[Expansion]) -> Expansion:
    """Put groups one after another, padding them to the same number of modes."""
    if len(parts) == 1:
        return parts[0]
    xp, n_modes = namespace(parts[0].weights), max(part.modes.poles.shape[1] for part in parts)
    n_zeros = [part.modes.zeros.shape[2] for part in parts if part.modes.zeros is not None]
    any_damped = any(part.modes.damped is not None for part in parts)
    padded = []
    for part in parts:
        poles, delays, zeros, damped = part.modes
        n_groups, device = poles.shape[0], poles.device
        if n_zeros and zeros is None:
            delays = xp.zeros((n_groups, 0), dtype=xp.float64, device=device)
            zeros = xp.zeros((n_groups, 0, n_zeros[0]), dtype=poles.dtype, device=device)
        if any_damped and damped is None:
            damped = xp.zeros(n_groups, dtype=xp.bool, device=device)
        if n_zeros:
            delays, zeros = _pad(delays, n_modes), _pad(zeros.mT, n_modes, math.nan).mT
        weights = _pad(part.weights, 1 + 2 * n_modes)
        errors = _pad(part.errors, 1 + n_modes, part.errors[..., -1:])
        padded.append((_pad(poles, n_modes), delays, zeros, damped, weights, errors))
    *modes, weights, errors = (
        None if field[0] is None else xp.concat(field, axis=0)
        for field in zip(*padded, strict=True)
    )
    labels = (np.concatenate(field) for field in zip(*(part[3:] for part in parts), strict=True))
    return Expansion(Modes(*modes), weights, errors, *labels)


def _chunk_size(signals: Array, n_modes: int) -> int:
    _, n_channels, n_samples = signals.shape
    if on_host(signals):  # several signals at once save calls, until they crowd the cache
        return max(block_size(signals) // max(n_channels * n_samples, n_modes**2), 1)
    return max(block_size(signals) // max(n_channels * n_samples, 4 * n_modes**2, 2048), 1)


def _stages(problem: Problem, method: Method, progress: Progress) -> Iterator[Modes]:
    """Yield modes in growing number, at each count where the error is to be looked at."""
    options = problem.options
    counts = [options.n_modes]
    if options.has_target:
        # One at a time, any first few modes are a decomposition too, so long strides lose nothing.
        count, growth = (1, 1.15) if method in ("n-best", "damped") else (8, 1.5)
        while count < options.n_modes:
            counts.insert(-1, count)
            count = max(count + 1, int(count * growth))
    if method == "n-best":
        return n_best_modes(problem, counts, progress)
    if method == "damped":
        return damped_modes(problem, counts, progress)
    n_zeros = options.zeros_per_mode if method == "unwinding" else None
    return greedy_modes(problem, counts, progress, n_zeros=n_zeros)


def _run(problem: Problem, method: Method, progress: Progress) -> Expansion:
    """Add modes until every group meets a rule, then keep only those that each one needs."""
    rules = {name: to_numpy(energy) for name, energy in problem.targets().items()}
    target = np.maximum.reduce(list(rules.values()))[:, None]
    for modes in _stages(problem, method, progress):
        fit = _fit(problem, modes)
        energies = to_numpy(problem.xp.sum(fit.energies, axis=1))
        is_met = energies <= target
        if is_met[:, -1].all():
            break
    n_modes = modes.poles.shape[1]
    counts = np.where(is_met.any(axis=1), is_met.argmax(axis=1), n_modes)
    final = energies[np.arange(len(counts)), counts]
    # A method ends before the last mode only when it has nothing left to expand.
    reasons = np.full(
        len(counts), "n_modes" if n_modes == problem.options.n_modes else "exact", "U9"
    )
    for name in reversed(rules):
        reasons[final <= rules[name]] = name
    if (counts < n_modes).any():
        modes = _first_modes(modes, counts)
        fit = _fit(problem, modes, counts)
    return _finish(problem, modes, fit, counts, reasons, method)


def _best_of_rivals(problem: Problem, progress: Progress) -> Expansion:
    """Take the least error for each group or, where a rule is met, the fewest stored numbers."""
    xp, n_groups, share = problem.xp, problem.signals.shape[0], 1 / len(_RIVALS)
    rivals = join(
        [
            _run(problem, method, within(progress, index * share, (index + 1) * share))
            for index, method in enumerate(_RIVALS)
        ]
    )
    errors = to_numpy(rivals.errors[..., -1]).reshape(len(_RIVALS), n_groups, -1)
    left = np.sum(errors**2 * to_numpy(problem.channel_energy), axis=-1)
    left[rivals.stop_reasons.reshape(left.shape) != "n_modes"] = 0
    winners = np.lexsort([rivals.n_stored().reshape(left.shape), left], axis=0)[0]
    rows = winners * n_groups + np.arange(n_groups)
    index = xp.asarray(rows, device=problem.signals.device)
    poles, delays, zeros, damped, weights, errors = (
        xp.take(field, index, axis=0) for field in (*rivals.modes, rivals.weights, rivals.errors)
    )
    counts, methods = rivals.counts[rows], rivals.methods[rows]
    inner = (delays, zeros) if "unwinding" in methods else (None, None)
    modes = Modes(poles, *inner)._replace(damped=damped if "damped" in methods else None)
    modes = _first_modes(modes, counts)
    n_modes = modes.poles.shape[1]
    weights, errors = weights[..., : 1 + 2 * n_modes], errors[..., : 1 + n_modes]
    return Expansion(modes, weights, errors, counts, rivals.stop_reasons[rows], methods)


def _fit(problem: Problem, modes: Modes, counts: np.ndarray | None = None) -> Fit:
    solve = least_squares if problem.options.refit else inner_products
    if counts is None:
        return solve(problem, modes)
    return solve(problem, modes, problem.xp.asarray(counts, device=problem.signals.device))


def _finish(
    problem: Problem, modes: Modes, fit: Fit, counts: np.ndarray, reasons: np.ndarray, method: str
) -> Expansion:
    errors = problem.xp.sqrt(fit.energies / (problem.channel_energy[..., None] + TINY))
    methods = np.full(len(counts), method)
    return Expansion(modes, fit.weights * problem.scale, errors, counts, reasons, methods)


def _first_modes(modes: Modes, counts: np.ndarray) -> Modes:
    """Keep `counts` modes of each group, and blank those that only other groups need."""
    xp, n_modes = namespace(modes.poles), int(counts.max())
    is_kept = xp.asarray(np.arange(n_modes) < counts[:, None], device=modes.poles.device)

    def cut(field: Array, mask: Array, blank: float) -> Array:
        field = field[:, :n_modes, ...]
        return xp.where(mask, field, xp.full_like(field, blank))

    modes = modes._replace(poles=cut(modes.poles, is_kept, 0))
    if modes.zeros is None:
        return modes
    zeros = cut(modes.zeros, is_kept[..., None], math.nan)
    return modes._replace(delays=cut(modes.delays, is_kept, 0), zeros=zeros)


def _pad(x: Array, length: int, fill: Array = 0) -> Array:
    xp = namespace(x)
    extra = xp.zeros((*x.shape[:-1], length - x.shape[-1]), dtype=x.dtype, device=x.device)
    return xp.concat([x, extra + fill], axis=-1)
