"""Print a summary for the terminal."""

from collections.abc import Mapping
from typing import Any

from safdno.signals.summary import Summary
from safdno.terminal import print_table, say

_MOST_CHANNELS = 32
_TITLES = {
    "name": "channel",
    "n_modes": "modes",
    "n_windows": "windows",
    "method": "method",
    "stop_reason": "stopped by",
    "relative_error": "error",
    "fourier_error": "Fourier's",
}


def print_summary(summary: Summary) -> None:
    """Print the channels as a table, with the notes and the overall error."""
    size = " x ".join(f"{length:,}" for length in summary["shape"])
    rate, unit = summary["sampling_rate"], summary["time_unit"]
    rate_unit = "Hz" if unit == "s" else f"per {unit}"
    timing = f", {rate:.6g} {rate_unit}" if rate else ""
    say(f"{summary['file']}: {size} samples{timing}")
    channels: list[Mapping[str, Any]] = list(summary["channels"])
    keys = [key for key in _TITLES if key in channels[0]]
    rows = [[_cell(channel[key]) for key in keys] for channel in channels[:_MOST_CHANNELS]]
    print_table([_TITLES[key] for key in keys], rows)
    if len(channels) > _MOST_CHANNELS:
        say(f"and {len(channels) - _MOST_CHANNELS} more, which `as_json` lists")
    error, n_stored = summary["relative_error"], summary["n_stored"]
    say(f"Relative error {error:.4g}, with {n_stored:,} numbers stored.")
    for note in summary["notes"]:
        say(note)


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} ({count})" for key, count in value.items())
    if isinstance(value, list):
        return " x ".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
