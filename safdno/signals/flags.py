"""The flags with which every signal command reads its file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from safdno.signals.read_options import Layout
from safdno.signals.reading import read_signal
from safdno.signals.signal import Signal

AsJson = Annotated[bool, Parameter(name="--json", negative=(), help="Print the summary as JSON.")]


@Parameter(name="*", group="Reading", negative=())
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a signal file.

    Parameters
    ----------
    columns
        A channel to use, by name or by position from 1; repeat for several. All by default.
    keep_gaps
        Accept missing values and absent rows, and fill them in.
    sampling_rate
        Samples per second, in place of the file's own rate.
    start
        Begin at this time, in the file's unit, or in samples if it has no rate.
    stop
        End before this time.
    time_column
        The column that holds time, if it is not found, or none to ignore times.
    variable
        The array to read from a MAT or NPZ file.
    layout
        Whether a matrix has a signal in each column or in each row, or is an image.
    decimal
        The decimal mark of a table.
    encoding
        The text encoding of a table.
    skip_lines
        Lines to pass over at the top of a table.
    """

    columns: Annotated[list[str] | None, Parameter(name="--column")] = None
    keep_gaps: Annotated[bool, Parameter(name="--fill")] = False
    sampling_rate: Annotated[float | None, Parameter(name="--rate")] = None
    start: float | None = None
    stop: float | None = None
    time_column: str | None = None
    variable: str | None = None
    layout: Layout = "auto"
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    skip_lines: int = 0

    def read(self, file: Path) -> Signal:
        """Return the chosen channels and times of the file."""
        options = asdict(self)
        options["columns"] = self.columns or ()
        start, stop = options.pop("start"), options.pop("stop")
        return read_signal(file, **options).between(start, stop)


DEFAULT_READING = Reading()
