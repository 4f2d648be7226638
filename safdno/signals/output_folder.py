"""Write an analysis to a folder: the decomposition, its summary, tables and pictures."""

import csv
import json
import os
from pathlib import Path

import numpy as np

from safdno.signals.analysis import Analysis
from safdno.signals.signal import Signal
from safdno.signals.summary import Summary
from safdno_io.outputs import new_folder
from safdno_io.text import spreadsheet_text
from tm import Decomposition, ProductDecomposition, Recording

MAX_TABLE_CELLS = 2**23  # about 160 MB of text

Columns = list[tuple[str, np.ndarray]]


def write_results(analysis: Analysis, out: str | os.PathLike[str]) -> Summary:
    """Fill the new or empty folder `out`, wholly or not at all, and return the summary in it."""
    from safdno.signals.plots import all_figures  # matplotlib is slow to import
    from safdno_io.figures import save_figure

    signal, result, summary = analysis.signal, analysis.result, analysis.summary.copy()
    with new_folder(out) as folder:
        result.save(folder / "decomposition.npz")
        if isinstance(result, ProductDecomposition):
            fitted = result.reconstruct()
            pixels = fitted[0] if len(fitted) == 1 else np.moveaxis(fitted, 0, -1)
            np.save(folder / "reconstruction.npy", pixels)
        else:
            summary["notes"] = summary["notes"] + _write_tables(folder, signal, result)
        for name, figure in all_figures(signal, result):
            save_figure(figure, folder / f"{name}.png")
        (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    return summary


def _write_tables(folder: Path, signal: Signal, result: Decomposition | Recording) -> list[str]:
    """Write the tables that are small enough, and return a note on each of the others."""
    too_large = []
    if signal.samples.size * 2 <= MAX_TABLE_CELLS:
        write_table(folder / "reconstruction.csv", signal, _reconstruction_columns(signal, result))
    else:
        too_large.append("reconstruction.csv")
    if signal.samples.size * (result.n_modes + 1) <= MAX_TABLE_CELLS:
        write_table(folder / "components.csv", signal, _component_columns(signal, result))
    else:
        too_large.append("components.csv")
    return [
        f"{name} would be too large; tm.load gives its values from decomposition.npz."
        for name in too_large
    ]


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


def write_table(path: Path, signal: Signal, columns: Columns) -> None:
    """Write the times of `signal`, and the named columns, as CSV."""
    real_columns: Columns = []
    for name, x in columns:
        parts = [(f"{name} real", x.real), (f"{name} imaginary", x.imag)]
        real_columns += parts if np.iscomplexobj(x) else [(name, x)]
    columns = real_columns
    times = signal.time.times(np.arange(signal.samples.shape[-1]))
    header = [signal.time.label, *(spreadsheet_text(name) for name, _ in columns)]
    table = np.column_stack([times, *(values for _, values in columns)])
    # The byte-order mark is what makes spreadsheets read the names as UTF-8.
    with path.open("w", encoding="utf-8-sig") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(header)
        # As a string, a value has the fewest digits that give it back exactly.
        np.savetxt(file, table, ["%.15g", *["%s"] * len(columns)], delimiter=",")
