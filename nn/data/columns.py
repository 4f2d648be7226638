"""Reading a plan's variables, and finding the rows of each sample."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardy.arguments import Progress
from nn.data import limits
from nn.data.plan import Plan
from nn.data.rows import Rows, read_rows
from nn.data.simulations import Simulation, Track, Use

# What a data set knows of each sample. Its times are `times[first_time:end_time]`.
SAMPLE = np.dtype(
    [
        ("number", int),
        ("label", float),
        ("first_frame", int),
        ("n_frames", int),
        ("first_time", int),
        ("end_time", int),
    ]
)


@dataclass(frozen=True, eq=False)
class Column:
    """One variable of a data set. Frame f of sample s is the row ``index[firsts[s] + f]``."""

    name: str
    use: Use
    rows: Rows
    index: np.ndarray
    firsts: np.ndarray

    @property
    def is_timed(self) -> bool:
        """Whether a sample has a row for each frame."""
        return self.use in ("target", "forcing")

    def rows_of(self, samples: np.ndarray, frames: np.ndarray | int = 0) -> np.ndarray:
        """Give the row of each pair of a sample and a frame."""
        return self.index[self.firsts[samples] + frames]


def read_columns(plan: Plan, progress: Progress | None) -> list[Column]:
    """Read and check every variable."""
    by_variable = list(zip(*(simulation.tracks for simulation in plan.simulations), strict=True))
    selections = [[s for track in tracks for s in track.selections] for tracks in by_variable]
    sizes = [sum(math.prod(selection.shape) for selection in each) for each in selections]
    done = 0

    def advance(n_values: int) -> None:
        nonlocal done
        done += n_values
        if progress is not None:
            progress(done, 2 * sum(sizes))

    columns = []
    for tracks, own, size in zip(by_variable, selections, sizes, strict=True):
        # Small variables, such as parameters, stay in memory while the large ones stream.
        share = size / sum(other for other in sizes if other <= size)
        rows = read_rows(own, most_bytes=share * limits.MEMORY_BYTES, advance=advance)
        index, firsts = _index(plan.simulations, tracks)
        columns.append(Column(own[0].name, tracks[0].use, rows, index, firsts))
    return columns


def sample_table(plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """Give each sample's entry, and the times that the entries point into."""
    tables, times = [], []
    end = 0
    for simulation, timeline in zip(plan.simulations, plan.timelines, strict=True):
        known = [track.times for track in timeline.used_as("target", "forcing")]
        own = max((each for each in known if each is not None), key=len, default=np.empty(0))
        table = np.zeros(simulation.length("sample"), SAMPLE)
        table["n_frames"] = simulation.length("time", "target")
        table["first_time"], table["end_time"] = end, end + len(own)
        table["label"] = np.nan
        for track in simulation.tracks:
            if "sample" in track.first.coordinates:
                table["label"] = track.first.coordinates["sample"].values
        tables.append(table)
        times.append(own)
        end += len(own)
    table = np.concatenate(tables)
    table["number"] = plan.sample_numbers
    table["label"] = np.where(np.isnan(table["label"]), table["number"], table["label"])
    return table, np.concatenate(times)


def _index(
    simulations: Sequence[Simulation], tracks: Sequence[Track]
) -> tuple[np.ndarray, np.ndarray]:
    indices, firsts = [], []
    n_rows = n_entries = 0
    for simulation, track in zip(simulations, tracks, strict=True):
        starts = list(itertools.accumulate((s.n_rows for s in track.selections), initial=n_rows))
        pairs = zip(starts, track.selections, strict=False)
        rows = np.hstack([start + selection.row_numbers() for start, selection in pairs])
        # A variable with no sample axis serves all the samples.
        samples = np.arange(simulation.length("sample")) % len(rows)
        indices.append(rows.ravel())
        firsts.append(n_entries + samples * rows.shape[1])
        n_rows, n_entries = starts[-1], n_entries + rows.size
    return np.concatenate(indices), np.concatenate(firsts)
