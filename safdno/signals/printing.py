"""Print a summary for the terminal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safdno.signals.findings import Findings
from safdno.signals.summary import Summary
from safdno.terminal import print_table, say

_MOST_CHANNELS, _MOST_ROWS = 32, 100
_TITLES = {
    "name": "channel",
    "n_modes": "modes",
    "n_windows": "windows",
    "method": "method",
    "stop_reason": "stopped by",
    "centered_error": "error",
    "centered_fourier_error": "Fourier's",
    "noise_level": "residual RMS",
}


def print_summary(summary: Summary) -> None:
    """Print the channels as a table, with the notes and the overall error."""
    _print_heading(summary)
    channels: list[Mapping[str, Any]] = list(summary["channels"])
    keys = [key for key in _TITLES if key in channels[0]]
    rows = [[_cell(channel[key]) for key in keys] for channel in channels[:_MOST_CHANNELS]]
    print_table([_TITLES[key] for key in keys], rows)
    if len(channels) > _MOST_CHANNELS:
        say(f"and {len(channels) - _MOST_CHANNELS} more, which `as_json` lists")
    error, n_stored = summary["centered_error"], summary["n_stored"]
    say(f"Relative error {error:.4g} against the signal less its mean, with {n_stored:,} numbers.")
    for note in summary["notes"]:
        say(note)


def print_findings(found: Findings[Any], out: Path | None = None) -> None:
    """Print what was found as a table, with the error of each channel and the notes."""
    summary = found.summary()
    _print_heading(summary)
    rows = [found.printed_row(row) for row in found.rows[:_MOST_ROWS]]
    if rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        say(f"No {found.name} stand out from the noise.")
    if len(found.rows) > _MOST_ROWS:
        say(f"and {len(found.rows) - _MOST_ROWS} more, which `as_json` lists")
    for channel in summary["channels"][:_MOST_CHANNELS]:
        say(
            f"{channel['name']}: relative error {channel['centered_error']:.4g} against the signal "
            f"less its mean; residual RMS {channel['noise_level']:.4g}."
        )
    for note in found.notes:
        say(note)
    if out is not None:
        say(f"The results are in {out}.")


def _print_heading(summary: Mapping[str, Any]) -> None:
    size = " x ".join(f"{length:,}" for length in summary["shape"])
    rate, unit = summary["sampling_rate"], summary["time_unit"]
    rate_unit = "Hz" if unit == "s" else f"per {unit}"
    timing = f", {rate:.6g} {rate_unit}" if rate else ""
    say(f"{summary['file']}: {size} samples{timing}")


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} ({count})" for key, count in value.items())
    if isinstance(value, list):
        return " x ".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
