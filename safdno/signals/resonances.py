"""Find the resonances of a `Signal`, and tabulate them."""

import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import tm
from hardy.arguments import Progress
from safdno.signals.findings import Findings, count_missing_in_time
from safdno.signals.signal import Signal
from tm.limits import MAX_UNASKED_RESONANCES
from tm.results.presentation import with_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHARED = ("frequency", "damping_ratio", "decay_rate")
_BY_CHANNEL = ("amplitude", "phase")


class ResonanceTable(Findings["tm.Resonances"]):
    """A signal and its `tm.Resonances`, with a row for each resonance in each channel."""

    name = "resonances"

    def printed_row(self, row: Mapping[str, Any]) -> dict[str, str]:
        """Return a row as text, under titles with their units."""
        titles = {
            "frequency": self.signal.time.frequency_unit,
            "damping_ratio": "damping ratio",
            "amplitude": "amplitude",
            "phase": "phase (rad)",
        }
        values = {title: with_error(row[key], row[f"{key}_error"]) for key, title in titles.items()}
        return {"mode": str(row["mode"]), "channel": row["channel"]} | values

    def figures(self) -> Iterator[tuple[str, "Figure"]]:
        """Yield each picture, with its name."""
        from safdno.signals import finding_plots as plots

        x, names, time = self.signal.samples, self.signal.names, self.signal.time
        yield "resonances", plots.resonances(x, self.result, names=names, time=time)

    def curves(self) -> dict[str, Any]:
        """Return the method that gives each resonance's samples."""
        return {"mode": self.result.components}


def find_resonances(
    signal: Signal,
    n_modes: int | None = None,
    *,
    keep_gaps: bool = False,
    progress: Progress | None = None,
) -> ResonanceTable:
    """Apply `tm.resonances` to the channels of `signal` together, as ``safdno resonances`` does.

    With `keep_gaps`, the times at which a value is missing are left out of the fit.
    """
    notes = list(signal.notes)
    if n_missing := count_missing_in_time(signal, keep_gaps=keep_gaps):
        notes.append(f"{n_missing} missing value(s) were left out of the fit.")
    with warnings.catch_warnings():  # the table's notes repeat this warning
        warnings.filterwarnings("ignore", "The fit may be wrong", RuntimeWarning)
        result = tm.resonances(
            signal.samples,
            n_modes,
            sampling_rate=signal.time.rate,
            axis=1,
            allow_gaps=n_missing > 0,
            progress=progress,
        )
    rows = []
    for k in range(len(result)):
        for index, name in enumerate(signal.names):
            row: dict[str, Any] = {"mode": k + 1, "channel": name}
            for quantity in _SHARED + _BY_CHANNEL:
                place = k if quantity in _SHARED else (index, k)
                for key in quantity, f"{quantity}_error":
                    row[key] = float(getattr(result, key)[place])
            rows.append(row)
    notes += result.notes(signal.names)
    if rows:
        notes.append("Each ± is one standard error; amplitude and phase are at the fit's start.")
    if n_modes is None and len(result) > MAX_UNASKED_RESONANCES // 2:
        notes.append(
            "So many resonances suggest that this is no free response. Choose one with `start` and "
            "`stop`, or try safdno separate."
        )
    return ResonanceTable(signal, result, rows, notes)
