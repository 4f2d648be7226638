"""What the separation and the resonances of a `Signal` have in common: a table, and a folder."""

import csv
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from safdno.signals.analysis import count_missing
from safdno.signals.output_folder import MAX_TABLE_CELLS, Columns, write_table
from safdno.signals.signal import Signal
from safdno_io.outputs import new_folder
from safdno_io.text import spreadsheet_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tm import Resonances, Separation

Result = TypeVar("Result", "Resonances", "Separation")


@dataclass(frozen=True, eq=False)
class Findings(ABC, Generic[Result]):
    """A signal, the `result` of `tm` for it, a row for each thing that was found, and notes."""

    signal: Signal
    result: Result
    rows: list[dict[str, Any]]
    notes: list[str]

    name: ClassVar[str]  # of the things that were found

    @abstractmethod
    def printed_row(self, row: Mapping[str, Any]) -> dict[str, str]:
        """Return one of the `rows` as text, under titles with their units."""

    @abstractmethod
    def figures(self) -> Iterator[tuple[str, "Figure"]]:
        """Yield each picture, with its name."""

    @abstractmethod
    def curves(self) -> dict[str, Any]:
        """Return, by name, the methods of the result that give a curve for each component."""

    def summary(self) -> dict[str, Any]:
        """Return what the command prints with ``--json``."""
        signal, result = self.signal, self.result
        errors, levels = result.centered_error.tolist(), result.noise_level.tolist()
        return {
            "file": signal.file,
            "shape": signal.samples.shape[1:],
            "sampling_rate": signal.sampling_rate,
            "time_unit": signal.time.unit,
            "channels": [
                {"name": name, "centered_error": error, "noise_level": level}
                for name, error, level in zip(signal.names, errors, levels, strict=True)
            ],
            self.name: self.rows,
            "notes": self.notes,
        }

    def write(self, out: str | os.PathLike[str]) -> None:
        """Fill the new or empty folder `out` with tables and pictures, wholly or not at all."""
        from safdno_io.figures import save_figure  # matplotlib is slow to import

        with new_folder(out) as folder:
            _write_rows(folder / f"{self.name}.csv", self.rows)
            n_columns = len(self.result) * len(self.curves()) + 3
            if self.signal.samples.size * n_columns <= MAX_TABLE_CELLS:
                write_table(folder / "components.csv", self.signal, self._columns())
            else:
                self.notes.append("components.csv would be too large; Python gives its values.")
            for name, figure in self.figures():
                save_figure(figure, folder / f"{name}.png")
            text = json.dumps(self.summary(), indent=2) + "\n"
            (folder / "summary.json").write_text(text, encoding="utf-8")

    def _columns(self) -> Columns:
        whole = {
            "signal": self.signal.samples,
            "reconstruction": self.result.reconstruct(),
            "trend": self.result.trend(),
        }
        curves = {title: evaluate() for title, evaluate in self.curves().items()}
        columns: Columns = []
        for index, name in enumerate(self.signal.names):
            columns += [(f"{name} {title}", values[index]) for title, values in whole.items()]
            for k in range(len(self.result)):
                columns += [
                    (f"{name} {title} {k + 1}", each[index, k]) for title, each in curves.items()
                ]
        return columns


def count_missing_in_time(signal: Signal, *, keep_gaps: bool) -> int:
    """Refuse an image, and do as `count_missing`."""
    if signal.is_image:
        raise ValueError(
            f"{signal.file or 'The signal'} was read as an image. If it holds signals, say how "
            'with `layout="rows"` or `layout="columns"`.'
        )
    return count_missing(signal, keep_gaps=keep_gaps)


def _write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    # The byte-order mark is what makes spreadsheets read the names as UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0] if rows else ["channel"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | {"channel": spreadsheet_text(row["channel"])} for row in rows)
