"""Fitting blocks of windows, and adding up the error after blending."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardy.arrays import as_float_array, check_finite
from tm.backends import TINY
from tm.methods.batches import expand
from tm.methods.options import Options
from tm.methods.progress import silent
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
    n_known: float  # of its samples
    mean: complex
    variation: float  # their summed squares about that mean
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
        self.count = np.zeros(n_channels)
        self.mean = np.zeros(n_channels, complex)
        self.variation = np.zeros(n_channels)
        self.last_tail = np.empty(0)

    def add(self, residuals: Iterable[Residual]) -> None:
        """Count the next windows."""
        for residual in residuals:
            cross_term = 2 * np.vdot(self.last_tail, residual.head).real
            channel = residual.channel
            self.energy[channel] += residual.energy + cross_term
            # Chan's update keeps the variation's digits under any offset.
            before, shift = self.count[channel], residual.mean - self.mean[channel]
            self.count[channel] += residual.n_known
            share = residual.n_known / (self.count[channel] + TINY)
            self.mean[channel] += share * shift
            self.variation[channel] += residual.variation + before * share * abs(shift) ** 2
            self.last_tail = residual.tail

    def relative(self) -> np.ndarray:
        """Return each channel's error over its norm, or zero for a silent channel."""
        return self._over(self.variation + self.count * abs(self.mean) ** 2)

    def centered(self) -> np.ndarray:
        """Return each channel's error over its norm about its mean."""
        return self._over(np.maximum(self.variation, self.count * abs(1e-15 * self.mean) ** 2))

    def _over(self, energy: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(self.energy, 0) / np.where(energy > 0, energy, 1))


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
    samples = as_float_array(np.stack(rows))
    check_finite(samples)
    return Block(windows, samples, np.stack(known))


def fit_block(block: Block, *, options: Options, overlap: int) -> BlockFit:
    """Decompose the windows of a block, and measure what each adds to the error."""
    samples = block.samples
    if options.method == "damped" and not block.is_known.all():  # it can pass over the gaps
        is_mostly_known = block.is_known.mean(axis=1, keepdims=True) > 0.5
        samples = np.where(~block.is_known & is_mostly_known, np.nan, samples)
        options = replace(options, has_gaps=True)
    decomposition = Decomposition(
        expand(samples[:, None, :], options, silent),
        shape=block.samples.shape,
        axis=1,
        shared_poles=False,
        single_precision=options.single_precision,
    )
    shares = np.stack([blending_weights(window, overlap) for window in block.windows])
    shares[~block.is_known] = 0
    errors = shares * (block.samples - decomposition.reconstruct())
    energies = np.sum(np.abs(errors) ** 2, axis=-1)
    counts = shares.sum(axis=-1)
    means = np.sum(shares * block.samples, axis=-1) / np.maximum(counts, TINY)
    variations = np.sum(shares * np.abs(block.samples - means[:, None]) ** 2, axis=-1)
    residuals = []
    for row, window in enumerate(block.windows):
        fade_in, fade_out = fades(window, overlap)
        residuals.append(
            Residual(
                channel=window["channel"],
                energy=energies[row],
                n_known=counts[row],
                mean=means[row],
                variation=variations[row],
                head=errors[row, fade_in].copy(),  # a view would keep the whole block in memory
                tail=errors[row, fade_out].copy(),
            )
        )
    return BlockFit(decomposition, residuals)
