"""What the readers share: their options, their limits, and finding a name that a user gave."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from safdno_io.text import printable

MAX_SAMPLES = 2**29  # over all channels; a week of two-lead ECG at 360 Hz has 435 million
MAX_CHANNELS = 2**14
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")

Layout = Literal["auto", "columns", "rows", "image"]


class ContentError(ValueError):
    """What is wrong with a file, worded to follow "Cannot read FILE: "."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file; `read_signal` describes the fields."""

    columns: Sequence[str]
    variable: str | None
    layout: Layout
    sampling_rate: float | None
    time_column: str | None
    decimal: str | None
    encoding: str
    skip_lines: int
    keep_gaps: bool

    @property
    def ignores_time(self) -> bool:
        """Whether the rows count as evenly spaced, whatever their times."""
        return self.time_column is not None and self.time_column.casefold() == "none"


def check_size(shape: Sequence[int]) -> None:
    """Refuse an array that is too large, before it is read."""
    n_values = math.prod(int(length) for length in shape)
    if n_values > MAX_SAMPLES:
        raise ContentError(
            f"it holds or declares {n_values:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Split it into shorter files."
        )


def listing(names: Sequence[str]) -> str:
    """Quote the first few names for a message."""
    shown = ", ".join(f"'{printable(name[:40])}'" for name in names[:16])
    return shown + (f" and {len(names) - 16} more" if len(names) > 16 else "")


def find_name(names: Sequence[str], wanted: str, kind: str = "column") -> int:
    """Find a name as typed, then in any letter case, then without its unit, then by position."""
    wanted = wanted.strip()
    matches = [index for index, name in enumerate(names) if name == wanted]
    if not matches:
        matches = [i for i, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if not matches and not wanted.isdecimal():
        bare = [_UNIT.sub("", name).casefold() for name in names]
        matches = [index for index, name in enumerate(bare) if name and name == wanted.casefold()]
    if len(matches) > 1:
        positions = " or ".join(str(index + 1) for index in matches)
        raise ContentError(f"several {kind}s are named {wanted!r}; give the position, {positions}.")
    if matches:
        return matches[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise ContentError(
        f"there is no {kind} {wanted!r}. Choose from {listing(names)}, or give a position "
        f"from 1 to {len(names)}."
    )


def select_channels(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return the positions of the wanted channels; all of them if none is named."""
    if not wanted:
        return list(range(len(names)))
    return list(dict.fromkeys(find_name(names, name) for name in wanted))
