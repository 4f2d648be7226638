"""Fitting blocks of windows in worker processes, and adding up the error after blending."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hardy.arrays import as_float_array
from tm.arguments import MethodKeywords
from tm.decomposition import decompose
from tm.recordings.gaps import fill_gaps
from tm.recordings.windows import blending_weights, fades
from tm.results.decomposition import Decomposition


class Block(NamedTuple):
    """Windows of one length, which a worker decomposes as one batch."""

    windows: np.ndarray
    samples: np.ndarray  # (n_windows, length), with the short gaps filled
    is_known: np.ndarray  # False where they were


class Residual(NamedTuple):
    """What one window adds to the error, weighted as it is blended."""

    channel: int
    energy: float
    signal_energy: float
    head: np.ndarray  # its values where it fades in
    tail: np.ndarray  # and where it fades out


class BlockFit(NamedTuple):
    """A worker's answer, which is far smaller than the samples."""

    decomposition: Decomposition
    residuals: list[Residual]


class BlendedError:
    """The error of each channel, summed from its windows in their order.

    Where two windows are blended, the squared error is the two windows' own plus a cross term.
    """

    def __init__(self, n_channels: int) -> None:
        self.energy = np.zeros(n_channels)
        self.signal_energy = np.zeros(n_channels)
        self.last_tail = np.empty(0)

    def add(self, residuals: Iterable[Residual]) -> None:
        """Count the next windows."""
        for residual in residuals:
            cross_term = 2 * np.vdot(self.last_tail, residual.head).real
            self.energy[residual.channel] += residual.energy + cross_term
            self.signal_energy[residual.channel] += residual.signal_energy
            self.last_tail = residual.tail

    def relative(self) -> np.ndarray:
        """Return each channel's error over its norm, or zero for a silent channel."""
        signal_energy = np.where(self.signal_energy > 0, self.signal_energy, 1)
        return np.sqrt(np.maximum(self.energy, 0) / signal_energy)


def cut_out(channels: np.ndarray, windows: np.ndarray, max_gap: int) -> Block:
    """Copy the samples of the `windows` out of the recording."""
    rows, known = [], []
    for channel, start, stop in windows[["channel", "start", "stop"]].tolist():
        row = channels[channel, start:stop]
        is_known = ~np.isnan(row)
        if not is_known.all():  # a gap may reach past either end of the window
            before = min(start, max_gap)
            wider = fill_gaps(channels[channel, start - before : stop + max_gap])
            row = wider[before : before + stop - start]
        rows.append(row)
        known.append(is_known)
    return Block(windows, as_float_array(np.stack(rows)), np.stack(known))


def fit_blocks(
    blocks: Iterable[Block],
    n_modes: int,
    options: MethodKeywords,
    *,
    overlap: int,
    workers: int | None,
) -> Iterator[BlockFit]:
    """Yield the fits in the order of the blocks. With `workers` None, every core is used."""
    fit = functools.partial(_fit_block, n_modes=n_modes, options=options, overlap=overlap)
    if workers == 1:
        return map(fit, blocks)
    # Unlike multiprocessing's, these workers start afresh without running the user's script again.
    import joblib

    parallel = joblib.Parallel(workers or -1, return_as="generator", batch_size=1, max_nbytes=None)
    return parallel(joblib.delayed(fit)(block) for block in blocks)


def _fit_block(block: Block, *, n_modes: int, options: MethodKeywords, overlap: int) -> BlockFit:
    decomposition = decompose(block.samples, n_modes, axis=-1, **options)
    shares = np.stack([blending_weights(window, overlap) for window in block.windows])
    shares[~block.is_known] = 0
    errors = shares * (block.samples - decomposition.reconstruct())
    energies = np.sum(np.abs(errors) ** 2, axis=-1)
    signal_energies = np.sum(np.abs(np.sqrt(shares) * block.samples) ** 2, axis=-1)
    residuals = []
    for row, window in enumerate(block.windows):
        fade_in, fade_out = fades(window, overlap)
        residuals.append(
            Residual(
                channel=window["channel"],
                energy=energies[row],
                signal_energy=signal_energies[row],
                head=errors[row, fade_in].copy(),  # a view would keep the whole block in memory
                tail=errors[row, fade_out].copy(),
            )
        )
    return BlockFit(decomposition, residuals)
