"""Separate a `Signal` into oscillations, and describe each."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import tm
from hardy.arguments import Progress
from safdno.signals.findings import Findings, count_missing_in_time
from safdno.signals.signal import Signal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AUDIBLE = 0.1  # of a component's peak; its frequency counts only where it is above this


class Oscillations(Findings["tm.Separation"]):
    """A signal and its `tm.Separation`, with a row for each component of each channel."""

    name = "oscillations"

    def printed_row(self, row: Mapping[str, Any]) -> dict[str, str]:
        """Return a row as text, under titles with their units."""
        time = self.signal.time
        return {
            "channel": row["channel"],
            "part": str(row["component"]),
            time.frequency_unit: f"{row['frequency']:.5g}",
            "range": f"{row['lowest_frequency']:.4g} to {row['highest_frequency']:.4g}",
            "peak": f"{row['peak_amplitude']:.4g}",
            time.label: f"{row['start']:.6g} to {row['stop']:.6g}",
        }

    def figures(self) -> Iterator[tuple[str, "Figure"]]:
        """Yield each picture, with its name."""
        from safdno.signals import finding_plots as plots

        x, names, time = self.signal.samples, self.signal.names, self.signal.time
        yield "components", plots.oscillations(x, self.result, names=names, time=time)
        yield "time-frequency", plots.tracks(self.result, names=names, time=time)

    def curves(self) -> dict[str, Any]:
        """Return the methods that give each component, its amplitude and its frequency."""
        return {
            "part": self.result.components,
            "amplitude": self.result.amplitude,
            "frequency": self.result.instantaneous_frequency,
        }


def find_oscillations(
    signal: Signal,
    n_components: int | None = None,
    *,
    window: int | None = None,
    keep_gaps: bool = False,
    progress: Progress | None = None,
) -> Oscillations:
    """Apply `tm.separate` to every channel of `signal`, as ``safdno separate`` does.

    With `keep_gaps`, missing values are first filled from the signal's damped modes.
    """
    notes = list(signal.notes)
    if n_missing := count_missing_in_time(signal, keep_gaps=keep_gaps):
        signal = replace(signal, samples=tm.fill_gaps(signal.samples, axis=1, method="damped"))
        notes.append(f"{n_missing} missing value(s) were filled from the oscillations around them.")
    result = tm.separate(
        signal.samples,
        n_components,
        sampling_rate=signal.time.rate,
        window=window,
        axis=1,
        progress=progress,
    )
    rows = []
    for index, name in enumerate(signal.names):
        own = result.take([index])  # one at a time, since each has its components' samples
        curves = zip(own.amplitude()[0], own.instantaneous_frequency()[0], strict=True)
        for number, (amplitude, frequency) in enumerate(curves, 1):
            rows.append(
                {"channel": name, "component": number} | _describe(amplitude, frequency, signal)
            )
    return Oscillations(signal, result, rows, notes)


def _describe(amplitude: np.ndarray, frequency: np.ndarray, signal: Signal) -> dict[str, float]:
    relative, present = amplitude / amplitude.max(), np.flatnonzero(amplitude)
    audible = frequency[relative > _AUDIBLE]
    start, stop = signal.time.times(present[[0, -1]] + [0, 1]).tolist()
    return {
        "frequency": float(np.average(frequency, weights=relative**2)),
        "lowest_frequency": float(audible.min()),
        "highest_frequency": float(audible.max()),
        "peak_amplitude": float(amplitude.max()),
        "start": start,
        "stop": stop,
    }
