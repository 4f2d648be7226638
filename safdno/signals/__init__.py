"""Signal files and pictures: what `safdno decompose` reads, writes and draws."""

from safdno.signals.reading import read_signal
from safdno.signals.signal import Signal, TimeAxis

__all__ = ["Signal", "TimeAxis", "read_signal"]
