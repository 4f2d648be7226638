"""Other starts for a part that seems to hold two oscillations, or to blur a sudden end."""

import math
from collections.abc import Sequence

import numpy as np

from tm.methods.subspace import Subspace
from tm.separation.coupling import distances_between
from tm.separation.parts import Part, drawn, summed
from tm.separation.splines import Grid, power_of_two

_TANGLED = 45  # the cost of both curves, above which they may be describing a second oscillation
_BEAT_BLOCKS = 96
_MIN_PIECE = 16


def tangle(part: Part) -> float:
    """Return how much a part looks like two, or zero. Their beat moves both curves alike."""
    both = min(part.amplitude.cost, part.phase.cost)
    swings_twice = part.amplitude.law.swing and part.phase.law.swing
    return both if both > _TANGLED or swings_twice or part.passes_zero else 0.0


def without_steep_ends(part: Part) -> Part | None:
    """Return the part from where it has risen steeply to where it falls so, if it does either.

    A smooth amplitude can pass for a sudden start, and then keeps the part from finding it.
    """
    if not part.amplitude.cutoff or part.amplitude.cost < _TANGLED:
        return None
    sizes, length = abs(part.envelope), part.stop - part.start
    cuts = []
    for inward in sizes, sizes[::-1]:
        low, high = (int((inward > share * sizes.max()).argmax()) for share in (0.15, 0.6))
        cuts.append(high + (high - low) if 0 < high - low < length / 16 else 0)
    if not 0 < sum(cuts) < length - _MIN_PIECE:
        return None
    return part.on(part.start + cuts[0], part.stop - cuts[1])


def calm_pieces(parts: Sequence[Part]) -> list[Part]:
    """Cut out the stretches where the parts meet, or where a tangled one's amplitude is rough."""
    is_cut = {part: _is_rough(part) for part in parts}
    for first, second, distances in distances_between(parts):
        is_near = _near_a_meeting(distances)
        for part in first, second:
            is_cut[part][second.start - part.start :][: len(is_near)] |= is_near
    pieces = []
    for part in parts:
        edges = part.start + np.flatnonzero(np.diff(is_cut[part], prepend=True, append=True))
        least = max(_MIN_PIECE, (part.stop - part.start) / 25)
        runs = edges.reshape(-1, 2).tolist()
        pieces += [part.on(start, stop) for start, stop in runs if stop - start > least]
    return pieces


def _is_rough(part: Part) -> np.ndarray:
    if not tangle(part):
        return np.zeros(part.stop - part.start, bool)
    bends = np.convolve(abs(np.diff(part.amplitude.coefficients, 2)), np.ones(7))[3:-3]
    knots = part.amplitude.grid.probe_times()[2:-2]
    return np.interp(np.arange(part.start, part.stop), knots, bends) > 0.2 * bends.max()


def _near_a_meeting(distances: np.ndarray) -> np.ndarray:
    """Mark the samples within about a beat of each time when two parts are closest."""
    half_beats = (np.cumsum(distances) / math.pi).astype(int)
    durations = np.bincount(half_beats)
    padded = np.pad(durations, 1)
    is_longest = durations >= np.maximum(padded[2:], padded[:-2])
    is_meeting = is_longest & (durations > 2.5 * np.median(durations))
    return (np.convolve(is_meeting, np.ones(5))[2:-2] > 0)[half_beats]


def beating_pair(parts: Sequence[Part], residual: np.ndarray) -> list[Part]:
    """Return two parts that run side by side and could replace these over the first's span.

    Along their mean frequency they are two damped sinusoids. The list is empty if they are not.
    """
    first, length = parts[0], parts[0].stop - parts[0].start
    total = summed(parts, first.start, first.stop)
    power, relative = abs(total) ** 2, total * first.carrier.conj()
    frequencies = first.frequencies() + np.append(0, np.angle(relative[1:] * relative[:-1].conj()))
    spectrum = abs(np.fft.rfft((power - power.mean()) * np.hanning(length)))
    n_beats = max(int(spectrum.argmax()), 1)

    width = max(length // max(_BEAT_BLOCKS, 5 * n_beats), 1)
    centers = np.arange(length // width) * width + (width - 1) / 2

    def block_means(values: np.ndarray) -> np.ndarray:
        return values[: len(centers) * width].reshape(-1, width).mean(axis=1)

    weights = block_means(power) + 1e-100
    means = block_means(power * frequencies) / weights
    taper = np.sqrt(weights * np.hanning(len(centers) + 2)[1:-1])
    target = total + residual[first.span] * (2 if first.is_real else 1)
    # The mean frequency must not be able to follow the beat itself.
    for degree in (degree for degree in (0, 1, 3) if degree == 0 or n_beats > 1.5 * degree + 1):
        guide = np.polynomial.Legendre.fit(centers, means, degree, w=taper, full=True)[0].integ()
        blocks = block_means(target * np.exp(-1j * guide(np.arange(length))))
        if (found := _two_sinusoids(blocks)) is not None:
            grid = Grid(first.start, first.stop, power_of_two(length / 8))
            times = grid.probe_times() - first.start
            sizes, exponents = found[..., None]
            return [
                drawn(
                    grid, np.exp(row.real), row.imag + guide(times), first.is_real, 4 * grid.spacing
                )
                for row in sizes + exponents * (times - centers[0]) / width
            ]
    return []


def _two_sinusoids(values: np.ndarray) -> np.ndarray | None:
    """Return the logarithms of their sizes and of their ratios, if they make up most of `values`."""
    (ratios,) = Subspace(values[None, None], detrend=False).ratios(2)
    if len(ratios) < 2 or abs(np.log(abs(ratios) + 1e-300)).max() * len(values) > 12:
        return None
    columns = ratios ** np.arange(len(values))[:, None]
    sizes = np.linalg.lstsq(columns, values)[0]
    if np.linalg.norm(values - columns @ sizes) > np.linalg.norm(values) / 2:
        return None
    return np.log([sizes + 1e-300, ratios])
