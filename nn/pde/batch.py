"""The samples that a solver is asked for, and the random numbers that belong to each."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

Fields = dict[str, torch.Tensor]

_THREADED_POINTS = 2**16  # below this, handing a draw to a thread costs more than the draw


@dataclass(frozen=True)
class Batch:
    """Some consecutive samples of a data set."""

    seed: int
    indices: range
    resolution: int
    solver_resolution: int
    n_frames: int
    device: torch.device
    compiled: bool = False  # whether the whole job is long enough to repay compiling its step

    def draw(
        self, one_sample: Callable[[np.random.Generator], np.ndarray], *, threaded: bool = False
    ) -> torch.Tensor:
        """Stack `one_sample` of each sample's own stream, which no batch size or device alters."""
        streams = [
            np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(index,)))
            for index in self.indices
        ]
        if threaded:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                draws = list(pool.map(one_sample, streams))
        else:
            draws = [one_sample(stream) for stream in streams]
        return torch.from_numpy(np.stack(draws)).to(self.device)

    def normal_modes(self, rank: torch.Tensor, n_parts: int = 1) -> torch.Tensor:
        """Draw standard normals ``(batch, len(rank), len(rank), n_parts)`` for a square of modes.

        `rank` orders one axis's modes from the lowest up. The square is filled shell by shell,
        so a finer grid gives the same field with more modes.
        """
        size = len(rank) ** 2
        normals = self.draw(
            lambda stream: stream.standard_normal((size, n_parts), dtype=np.float32),
            threaded=size >= _THREADED_POINTS,
        )
        # Shell s takes the draws from s² to s² + 2s, with its corner in the middle.
        shell = torch.maximum(rank[:, None], rank)
        return normals[:, shell * (shell + 1) + rank[:, None] - rank]
