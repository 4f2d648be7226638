"""Choosing which samples to fit, by comparing the tables that they give."""

from dataclasses import dataclass, replace

import numpy as np

from hardy.arguments import Progress
from tm.limits import MAX_UNASKED_RESONANCES
from tm.methods.options import Options
from tm.methods.progress import within
from tm.modal.bounces import faint_tap
from tm.modal.continuity import fits_every_decay, is_tapped
from tm.modal.doubts import doubt_because
from tm.modal.excitations import free_decays, most_telling
from tm.modal.onset import is_briefer, likely_onset
from tm.modal.record import Record, side_by_side
from tm.modal.selection import select
from tm.modal.table import Resonances
from tm.modal.tabulation import tabulate
from tm.modal.uncertainty import Estimates, estimates

MIN_SAMPLES = 8
_REACH = 4.0  # close modes of opposite phase are real, and their errors tell how well known
_BRIEF_MODES = 8  # that may have died away before the first crest
_FALSE_MODES = 2  # at least, that a faint tap adds if the count is free


@dataclass(frozen=True)
class Search:
    """The search for a record's resonances: `n_modes` of them, or as many as stand out."""

    record: Record
    options: Options
    n_modes: int | None

    def best_table(self, report: Progress) -> Resonances:
        """Fit the decays between taps, or else from the first crest, or else all the samples.

        Each must describe its samples more briefly than the next does with a few more modes.
        """
        n_samples, onset = self.record.usable.shape[1], likely_onset(self.record.responses)
        if not self._has_room([range(onset, n_samples)]):
            onset = 0
        late, whole = [range(onset, n_samples)], [range(n_samples)]
        table = self._between_taps(late, within(report, 0, 1, 8))
        if table is not None:
            return table
        table = self._table(late, within(report, 1, 5, 8))
        if onset:
            rival = self._table(whole, within(report, 5, 7, 8), len(table) + _BRIEF_MODES)
            table = table if is_briefer(table, rival, self.record.usable) else rival
        return self._beside_faint_tap(table, within(report, 7, 8, 8))

    def _between_taps(self, late: list[range], report: Progress) -> Resonances | None:
        """Fit the free decays, if the `late` stretch holds taps and fits worse for them."""
        usable, responses = self.record.usable, self.record.responses
        decays = free_decays(responses, late[0].start)
        chosen = most_telling(decays, responses)
        if not self._has_room(chosen):
            return None
        table = self._table(chosen, within(report, 0, 1, 3))
        if not is_tapped(table, usable, decays):
            return None
        table = self._beside_faint_tap(table, within(report, 1, 2, 3))
        rival = self._table(late, within(report, 2, 3, 3), len(table) + _BRIEF_MODES)
        return table if len(table) <= len(rival) and is_briefer(table, rival, usable) else None

    def _beside_faint_tap(self, table: Resonances, report: Progress) -> Resonances:
        """Fit again on one side of a tap that only the table reveals, if that mends the fit."""
        usable = self.record.usable
        tap = faint_tap(table, usable, 0 if self.n_modes else _FALSE_MODES)
        if tap is None:
            return table
        sides = [side for each in table.stretches for side in (each[: tap.start], each[tap.stop :])]
        decays = [side for side in sides if side]
        chosen = most_telling(decays, self.record.responses)
        if self._has_room(chosen):
            mended = self._table(chosen, report, len(table))
            if (
                not mended.doubt
                and is_tapped(mended, usable, decays)
                and fits_every_decay(mended, usable, decays)
                and is_briefer(mended, table, usable)
            ):
                return mended
        return replace(table, doubt=doubt_because("its resonances change as they ring"))

    def _has_room(self, stretches: list[range]) -> bool:
        if not stretches:
            return False
        return room_for_modes(side_by_side(self.record.usable, stretches)) >= (self.n_modes or 1)

    def _table(
        self, stretches: list[range], report: Progress, most: int = MAX_UNASKED_RESONANCES
    ) -> Resonances:
        rows = side_by_side(self.record.usable, stretches)
        most = min(most, MAX_UNASKED_RESONANCES, self.options.n_modes, room_for_modes(rows))
        options = replace(self.options, n_modes=self.n_modes or most, reach=_REACH)
        found = _estimate(rows, options, report)
        return tabulate(found, self.record, stretches, keeps_all=self.n_modes is not None)


def count_known(channels: np.ndarray) -> int:
    """Count the times at which every channel has a sample."""
    return int(np.count_nonzero(~np.isnan(channels).any(axis=0)))


def room_for_modes(channels: np.ndarray) -> int:
    """Return the most resonances that the samples can determine."""
    n_known = count_known(channels)
    if n_known < MIN_SAMPLES:
        return 0
    return (n_known * (2 if np.iscomplexobj(channels) else 1) - 4) // 4


def _estimate(channels: np.ndarray, options: Options, progress: Progress) -> Estimates:
    fit = select(channels, options, progress)
    if fit.poles.size:
        return estimates(fit)
    nothing = np.zeros((len(channels), 0), complex)
    return Estimates(nothing[0], nothing[:0], nothing, nothing)
