"""The folder that `safdno decompose --out` fills."""

import csv
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from safdno.outputs import printable
from safdno.signals import plots
from safdno.signals.signal import Signal
from safdno.signals.summary import Result
from safdno_io.figures import save_figure
from tm import Decomposition, ProductDecomposition, Recording

MAX_TABLE_CELLS = 2**23  # about 100 MB of text

Columns = list[tuple[str, np.ndarray]]


def write_results(folder: Path, signal: Signal, result: Result, summary: dict[str, Any]) -> None:
    """Write the decomposition, its tables and its pictures."""
    result.save(folder / "decomposition.npz")
    if isinstance(result, ProductDecomposition):
        fitted = result.reconstruct()
        pixels = fitted[0] if len(fitted) == 1 else np.moveaxis(fitted, 0, -1)
        np.save(folder / "reconstruction.npy", pixels)
    else:
        for name, per_channel, columns in [
            ("reconstruction.csv", 2, _reconstruction_columns),
            ("components.csv", result.n_modes + 1, _component_columns),
        ]:
            if signal.samples.size * per_channel <= MAX_TABLE_CELLS:
                _write_table(folder / name, signal, columns(signal, result))
            else:
                summary["notes"].append(
                    f"{name} would be too large; tm.load gives its values from decomposition.npz."
                )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        for name, figure in _figures(signal, result):
            save_figure(figure, folder / f"{name}.png")
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def _figures(signal: Signal, result: Result) -> Iterator[tuple[str, Figure]]:
    x, names, time = signal.samples, signal.names, signal.time
    if isinstance(result, ProductDecomposition):
        yield "reconstruction", plots.image(x, result)
    else:
        yield "reconstruction", plots.reconstruction(x, result, names=names, time=time)
        yield "components", plots.components(result, names=names, time=time)
    if isinstance(result, Recording):
        yield "errors", plots.window_errors(result, names=names, time=time)
    else:
        yield "poles", plots.poles(result, names=names)
        yield "errors", plots.errors(x, result, names=names)
    if isinstance(result, Decomposition):
        yield "time-frequency", plots.time_frequency(result, names=names, time=time)


def _reconstruction_columns(signal: Signal, result: Decomposition | Recording) -> Columns:
    columns: Columns = []
    for name, *values in zip(signal.names, signal.samples, result.reconstruct(), strict=True):
        columns += zip((f"{name} signal", f"{name} reconstruction"), values, strict=True)
    return columns


def _component_columns(signal: Signal, result: Decomposition | Recording) -> Columns:
    columns = []
    for name, trend, modes in zip(signal.names, result.trend(), result.components(), strict=True):
        columns += [(f"{name} mode {number}", mode) for number, mode in enumerate(modes, 1)]
        columns.append((f"{name} trend", trend))
    return columns


def _write_table(path: Path, signal: Signal, columns: Columns) -> None:
    if np.iscomplexobj(signal.samples):
        parts = {"real": np.real, "imaginary": np.imag}
        columns = [(f"{name} {key}", part(x)) for name, x in columns for key, part in parts.items()]
    times = signal.time.times(np.arange(signal.samples.shape[-1]))
    header = [signal.time.label, *(_as_text(name) for name, _ in columns)]
    table = np.column_stack([times, *(values for _, values in columns)])
    # The byte-order mark is what makes spreadsheets read the names as UTF-8.
    with path.open("w", encoding="utf-8-sig") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(header)
        np.savetxt(file, table, ["%.13g", *["%.10g"] * len(columns)], delimiter=",")


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    name = printable(name).strip()
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
