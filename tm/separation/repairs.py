"""Other starts for a part that seems to hold two oscillations, or to blur a sudden end."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tm.methods.subspace import Subspace
from tm.separation.coupling import distances_between
from tm.separation.curves import Curve
from tm.separation.laws import Law
from tm.separation.parts import Part, drawn, summed
from tm.separation.splines import Grid, power_of_two

_TANGLED = 45  # the cost of both curves, above which they may be describing a second oscillation
_ALIKE = 20  # the most that a beat's effects on the two curves differ by, in energy
_SILENT, _LOUD = 0.15, 0.6  # of a part's peak
_STRAIGHT = 0.2  # radians
_BEAT_BLOCKS = 96
_MIN_PIECE = 16
_TREND_SAMPLES = 128
_MOST_CYCLES_IN_A_TREND = 4
_PURE = 0.01  # of a tone's energy: the most that it and a line may leave of the trend

LEAST_CYCLES_OF_A_TONE = 1.4
"""With fewer in the whole signal, even a steady sinusoid is only a bend of the trend."""


def tangle(part: Part) -> float:
    """Return how much a part looks like two, or zero. Their beat moves both curves alike."""
    both = min(part.amplitude.cost, part.phase.cost)
    if part.passes_zero or (part.amplitude.law.swing and part.phase.law.swing):
        return both
    if both < _TANGLED:
        return 0.0
    of_amplitude = np.diff(part.envelope, 2)
    bends = np.diff(part.frequencies())[1:]
    of_phase = part.envelope[1:-1] * (bends - np.median(bends))
    ratio = (of_amplitude @ of_amplitude) / (of_phase @ of_phase + 1e-300)
    return both if 1 / _ALIKE < ratio < _ALIKE else 0.0


def suspicions(parts: Sequence[Part]) -> dict[Part, float]:
    """Return the parts that are tangled, or that may have changed places where they met another."""
    found = {part: tangle(part) for part in parts if tangle(part)}
    for first, second, distances in distances_between(parts, reach=2):
        bends = [
            part for part in (first, second) if part.phase.cutoff and part.phase.cost > _TANGLED
        ]
        if bends and distances.min() < 2 * (first.bandwidth + second.bandwidth):
            found.setdefault(max(bends, key=lambda part: part.phase.cost), _TANGLED)
    return found


def without_steep_ends(part: Part) -> list[Part]:
    """Return the stretches between a part's steep rises and falls, if it has any.

    A smooth amplitude can pass for a sudden start, and then keeps the part from finding it.
    """
    if not part.amplitude.cutoff or part.amplitude.cost < _TANGLED:
        return []
    sizes = abs(part.envelope) / abs(part.envelope).max()
    pieces, n_steep = [], 0
    for start, stop in _runs(sizes > _SILENT):
        if sizes[start:stop].max() < _LOUD:
            continue
        rises = [
            int((inward >= _LOUD).argmax())
            for inward in (sizes[start:stop], sizes[start:stop][::-1])
        ]
        head, tail = (2 * rise if 0 < rise < (stop - start) / 12 else 0 for rise in rises)
        n_steep += bool(head or tail)
        if stop - tail - start - head >= _MIN_PIECE:
            pieces.append((part.start + start + head, part.start + stop - tail))
    return [part.on(*span) for span in pieces] if n_steep else []


def tone_in(trend: Curve) -> Part | None:
    """Return the tone that a trend is, but for a line. No spectrogram shows so few cycles."""
    n_samples = trend.grid.stop
    times = np.linspace(0, n_samples - 1, _TREND_SAMPLES)
    values = trend.at(times)
    cycles = np.arange(LEAST_CYCLES_OF_A_TONE, _MOST_CYCLES_IN_A_TREND, 0.025)
    frequencies = 2 * math.pi * cycles / n_samples
    angles = frequencies[:, None] * times
    columns = np.stack(np.broadcast_arrays(np.cos(angles), np.sin(angles), 1, times), axis=1)
    weights = np.linalg.solve(columns @ columns.mT, columns @ values[:, None])
    misfits = np.var(values - (weights.mT @ columns)[:, 0], axis=1)
    best = misfits.argmin()
    size = complex(weights[best, 0, 0], -weights[best, 1, 0])
    if misfits[best] >= _PURE * abs(size) ** 2 / 2:
        return None
    grid = Grid(0, n_samples, power_of_two(n_samples / 8))
    phases = frequencies[best] * grid.probe_times() + np.angle(size)
    return drawn(grid, np.full(len(phases), abs(size)), phases, True, 4 * grid.spacing)


def _runs(is_inside: np.ndarray) -> list[list[int]]:
    """Return the start and the stop of each run of true values."""
    return np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2).tolist()


def combs(parts: Sequence[Part]) -> Iterator[tuple[list[Part], float]]:
    """Yield parts with weaker ones at equal distances on both sides, and the least distance.

    They may be the lines of one oscillation that swings, or that is switched on and off.
    """
    sides: dict[Part, list[tuple[float, Part]]] = defaultdict(list)
    for first, second, distances in distances_between(parts):
        weak, strong = sorted([first, second], key=lambda part: part.energy)
        offset = math.copysign(distances.mean(), weak.mean_frequency - strong.mean_frequency)
        is_near = abs(offset) < 0.4 * strong.mean_frequency or not strong.is_real
        if is_near and 2 * len(distances) > len(strong.values):
            sides[strong].append((offset, weak))
    for center in sorted(sides, key=lambda part: -part.energy):
        offsets, energies = np.array([(offset, part.energy) for offset, part in sides[center]]).T
        is_mirror = abs(offsets[:, None] + offsets) < 2 * math.pi / len(center.values)
        is_mirror &= (offsets[:, None] * offsets < 0) & (
            abs(np.log(energies[:, None] / energies)) < 1
        )
        is_paired = is_mirror.any(axis=1)
        if is_paired.any():
            faint = (energies <= energies[is_paired].max()) | (
                abs(offsets) < abs(offsets[is_paired]).max()
            )
            lines = [
                part for (_, part), is_line in zip(sides[center], faint, strict=True) if is_line
            ]
            yield [center, *lines], abs(offsets[is_paired]).min()


def hemmed_in(parts: Sequence[Part], n_samples: int) -> tuple[list[Part], list[Part]]:
    """Return the rigid parts that would run into flexible ones if they went on, and those others.

    A rigid phase is sure of its course, but cannot take it while other parts hold those samples.
    """
    continued = {}
    for part in parts:
        length = part.stop - part.start
        if not part.phase.cutoff and n_samples / 8 < length < n_samples:
            continued[
                part.on(max(part.start - 2 * length, 0), min(part.stop + 2 * length, n_samples))
            ] = part
    flexible = [part for part in parts if part.phase.cutoff]
    hemmed: dict[Part, None] = {}
    in_the_way: dict[Part, None] = {}
    for one, other, distances in distances_between([*continued, *flexible], reach=2):
        longer, blocker = (one, other) if one in continued else (other, one)
        is_close = distances.min() < 2 * (one.bandwidth + other.bandwidth)
        if longer in continued and blocker not in continued and is_close:
            hemmed[continued[longer]] = in_the_way[blocker] = None
    return list(hemmed), list(in_the_way)


def calm_pieces(parts: Sequence[Part], *, cuts_rough: bool) -> list[Part]:
    """Cut out where the parts meet and, if asked, where a tangled one's amplitude is rough."""
    is_cut = {part: _is_rough(part) & cuts_rough for part in parts}
    for first, second, distances in distances_between(parts):
        is_near = _near_a_meeting(distances)
        for part in first, second:
            is_cut[part][second.start - part.start :][: len(is_near)] |= is_near
    pieces = []
    for part in parts:
        least = max(_MIN_PIECE, (part.stop - part.start) / 25)
        runs = [run for run in _runs(~is_cut[part]) if run[1] - run[0] > least]
        pieces += [part.on(part.start + start, part.start + stop) for start, stop in runs]
    return pieces


def reliability(piece: Part) -> float:
    """Return a piece's energy, less the further it is from a chirp, which can be continued far."""
    own = piece.phase.coefficients[1:-1]
    powers = Law(3).functions(len(own), 1).T
    misfit = own - powers @ np.linalg.lstsq(powers, own)[0]
    return piece.energy / (1 + (misfit.std() / _STRAIGHT) ** 2)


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
    """Return the logarithms of their sizes and of their ratios, if they are most of `values`."""
    (ratios,) = Subspace(values[None, None], detrend=False).ratios(2)
    if len(ratios) < 2 or abs(np.log(abs(ratios) + 1e-300)).max() * len(values) > 12:
        return None
    columns = ratios ** np.arange(len(values))[:, None]
    sizes = np.linalg.lstsq(columns, values)[0]
    if np.linalg.norm(values - columns @ sizes) > np.linalg.norm(values) / 2:
        return None
    return np.log([sizes + 1e-300, ratios])
