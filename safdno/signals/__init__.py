"""Signal files: read one, decompose it, and write the results, as `safdno decompose` does."""

from safdno.signals.analysis import Analysis, analyze
from safdno.signals.output_folder import write_results
from safdno.signals.read_options import Layout
from safdno.signals.reading import read_signal
from safdno.signals.signal import Signal, TimeAxis
from safdno.signals.summary import ChannelSummary, Summary, summarize

__all__ = [
    "Analysis",
    "ChannelSummary",
    "Layout",
    "Signal",
    "Summary",
    "TimeAxis",
    "analyze",
    "read_signal",
    "summarize",
    "write_results",
]
