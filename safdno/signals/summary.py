"""What `safdno decompose` reports: a record for JSON, and a table for the terminal."""

import math
from collections import Counter
from typing import Any

import numpy as np
from rich.table import Table

import hardy
from safdno.outputs import console, plain, printable
from safdno.signals.signal import Signal
from tm import Decomposition, ProductDecomposition, Recording

Result = Decomposition | ProductDecomposition | Recording

_MOST_PRINTED_CHANNELS = 32


def summarize(signal: Signal, result: Result) -> dict[str, Any]:
    """Describe `result` in plain Python values; the top-level error is over all the channels."""
    errors, shares = np.asarray(result.relative_error, float), _energy_shares(signal)
    channels = [
        {"name": name, "relative_error": float(error), **_details(result, index)}
        for index, (name, error) in enumerate(zip(signal.names, errors, strict=True))
    ]
    summary = {
        "relative_error": math.sqrt(shares @ errors**2),
        "n_modes": result.n_modes,
        "n_stored": result.n_stored,
        "shape": signal.samples.shape[1:],
        "sampling_rate": signal.sampling_rate,
        "time_unit": signal.time.unit,
    }
    if not isinstance(result, Recording):
        n_terms = max(1, count_terms(result, result.errors.shape[-1]))
        axes = range(1, signal.samples.ndim)
        fourier = hardy.fourier_errors(signal.samples, n_terms, axes)[:, -1]
        summary["fourier_error"] = math.sqrt(shares @ fourier**2)
        for channel, error in zip(channels, fourier, strict=True):
            channel["fourier_error"] = float(error)
    return summary | {"channels": channels, "notes": list(signal.notes)}


def count_terms(result: Decomposition | ProductDecomposition, n_modes: int) -> int:
    """Count the complex coefficients that go with the first `n_modes` modes of each axis."""
    if isinstance(result, Decomposition):
        return n_modes * (1 if result.negative_coefficients is None else 2)
    n_branches = 2 ** (len(result.axes) - (not np.iscomplexobj(result.weights)))
    return n_branches * math.prod(min(n_modes, count) for count in result.n_modes)


def print_summary(summary: dict[str, Any]) -> None:
    """Print the channels as a table, with the notes and the overall error."""
    size = " x ".join(f"{length:,}" for length in summary["shape"])
    rate, unit = summary["sampling_rate"], summary["time_unit"]
    timing = f", {rate:.6g} {'Hz' if unit == 's' else f'per {unit}'}" if rate else ""
    console.print(printable(f"{summary['file']}: {size} samples{timing}"))
    titles = {
        "name": "channel",
        "n_modes": "modes",
        "n_windows": "windows",
        "method": "method",
        "stop_reason": "stopped by",
        "relative_error": "error",
        "fourier_error": "Fourier's",
    }
    channels = summary["channels"]
    keys = [key for key in titles if key in channels[0]]
    table = Table(*(titles[key] for key in keys), box=None)
    for channel in channels[:_MOST_PRINTED_CHANNELS]:
        table.add_row(*(plain(_cell(channel[key])) for key in keys))
    console.print(table)
    if len(channels) > _MOST_PRINTED_CHANNELS:
        console.print(f" and {len(channels) - _MOST_PRINTED_CHANNELS} more, which --json lists")
    console.print(
        f"Relative error {summary['relative_error']:.4g}, "
        f"with {summary['n_stored']:,} numbers stored."
    )
    for note in summary["notes"]:
        console.print(printable(note))


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} ({count})" for key, count in value.items())
    if isinstance(value, list):
        return " x ".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _details(result: Result, index: int) -> dict[str, Any]:
    if isinstance(result, Recording):
        reasons = result.stop_reasons[result.windows["channel"] == index].tolist()
        return {"n_windows": len(reasons), "stop_reason": dict(Counter(reasons))}
    group = () if result.shared_poles else index
    reason = np.asarray(result.stop_reason)[group].item()
    if isinstance(result, ProductDecomposition):
        counts = result.counts[0 if result.shared_poles else index].tolist()
        methods = [np.asarray(method)[group].item() for method in result.method]
        return {"n_modes": counts, "method": methods, "stop_reason": reason}
    count = np.asarray(result.mode_counts)[group].item()
    return {
        "n_modes": count,
        "method": np.asarray(result.method)[group].item(),
        "stop_reason": reason,
        "errors": result.errors[index, :count].tolist(),
        "poles": [[pole.real, pole.imag] for pole in result.poles[group][:count].tolist()],
    }


def _energy_shares(signal: Signal) -> np.ndarray:
    """Return each channel's part of the total energy, copying only a piece at a time."""
    norms = [
        math.hypot(
            *(
                np.hypot.reduce(np.nan_to_num(np.abs(piece * 1.0), copy=False), None, float)
                for piece in np.array_split(channel, 1 + channel.size // 2**20)
            )
        )
        for channel in signal.samples
    ]
    return (np.array(norms) / (math.hypot(*norms) or 1)) ** 2
