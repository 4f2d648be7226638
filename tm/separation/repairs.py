"""Other starts for a part that seems to hold two oscillations, or to blur a sudden end."""

import math
from collections.abc import Sequence

import numpy as np

from tm.methods.subspace import Subspace
from tm.separation.joining import analytic, summed
from tm.separation.parts import Part, drawn
from tm.separation.splines import Grid

_TANGLED = 45  # the cost of both curves, above which they may be describing a second oscillation
_BEAT_BLOCKS = 96
_MIN_PIECE = 16


def tangle(part: Part) -> float:
    """Return how much it looks like two oscillations: their beat moves both curves. Zero if not."""
    both = min(part.amplitude.cost, part.phase.cost)
    is_alike = bool(part.amplitude.law.exponent.imag and part.phase.law.exponent.imag)
    return both if both > _TANGLED or is_alike or part.passes_zero else 0.0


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


def calm_pieces(part: Part, others: Sequence[Part]) -> list[Part]:
    """Cut out the stretches where a part's amplitude is rough, or where it meets another part."""
    length, frequencies = part.stop - part.start, part.phase.values(slope=True)
    is_cut = np.zeros(length, bool)
    for other in others:
        first, last = max(part.start, other.start), min(part.stop, other.stop)
        if other is not part and first < last:
            own, theirs = (slice(first - each.start, last - each.start) for each in (part, other))
            distances = abs(frequencies[own] - other.phase.values(slope=True)[theirs])
            is_cut[own] |= _near_a_meeting(distances)
    if tangle(part):
        bends = abs(np.diff(part.amplitude.coefficients, 2))
        bends = np.convolve(bends, np.ones(7))[3:-3]
        knots = (
            part.amplitude.grid.first_knot + 1 + np.arange(len(bends))
        ) * part.amplitude.grid.spacing
        is_cut |= np.interp(np.arange(part.start, part.stop), knots, bends) > 0.2 * bends.max()
    edges = part.start + np.flatnonzero(np.diff(is_cut, prepend=True, append=True))
    runs = [
        (start, stop)
        for start, stop in edges.reshape(-1, 2).tolist()
        if stop - start > max(_MIN_PIECE, length / 25)
    ]
    return [part.on(start, stop) for start, stop in runs]


def _near_a_meeting(distances: np.ndarray) -> np.ndarray:
    """Mark the samples that are within a beat and a half of a time when two parts are closest."""
    beats = np.cumsum(distances) / (2 * math.pi)
    counts = np.bincount((2 * beats).astype(int))  # the samples in each half of a beat
    is_slow = (counts >= np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))) & (
        counts > 2.5 * np.median(counts)
    )
    return (np.convolve(is_slow, np.ones(5))[2:-2] > 0)[(2 * beats).astype(int)]


def beating_pair(parts: Sequence[Part], residual: np.ndarray) -> list[Part]:
    """Return two parts that run side by side and could replace these over the first's span, or none.

    Along their mean frequency, they are two damped sinusoids.
    """
    part = parts[0]
    length = part.stop - part.start
    total = summed(parts, part.start, part.stop, analytic)
    power, frequencies = abs(total) ** 2, part.phase.values(slope=True)
    frequencies[1:] += np.angle(
        total[1:] * total[:-1].conj() * part.carrier[:-1] * part.carrier[1:].conj()
    )
    spectrum = abs(np.fft.rfft((power - power.mean()) * np.hanning(length)))
    n_beats = max(int(spectrum.argmax()), 1)
    width = max(min(length // _BEAT_BLOCKS, length // (5 * n_beats)), 1)
    edges = np.arange(0, length - width + 1, width)
    used = slice(edges[-1] + width)
    target = residual[part.span] * (2 if part.is_real else 1) + total
    weights = np.add.reduceat(power[used], edges) + 1e-300
    means = np.add.reduceat((power * frequencies)[used], edges) / weights
    centers = edges + (width - 1) / 2
    for degree in (0, 1, 3)[: 1 + (n_beats > 2) + (n_beats > 5)]:
        taper = np.sqrt(weights * np.hanning(len(edges) + 2)[1:-1])
        guide = np.polynomial.Legendre.fit(centers, means, degree, w=taper).integ()
        blocks = (
            np.add.reduceat((target * np.exp(-1j * guide(np.arange(length))))[used], edges) / width
        )
        (ratios,) = Subspace(blocks[None, None], detrend=False).ratios(2)
        if len(ratios) < 2 or abs(np.log(abs(ratios) + 1e-300)).max() * len(blocks) > 12:
            continue
        columns = ratios ** np.arange(len(blocks))[:, None]
        sizes = np.linalg.lstsq(columns, blocks)[0]
        if np.linalg.norm(blocks - columns @ sizes) > 0.5 * np.linalg.norm(blocks):
            continue
        grid = Grid(part.start, part.stop, 1 << (length // 8).bit_length() - 1)
        times = grid.probe_times() - part.start
        logarithms = (
            np.log(sizes + 1e-300)[:, None] + np.log(ratios)[:, None] * (times - centers[0]) / width
        )
        return [
            drawn(grid, np.exp(each.real), each.imag + guide(times), part.is_real, 4 * grid.spacing)
            for each in logarithms
        ]
    return []
