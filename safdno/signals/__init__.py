"""Signal files: read one, analyze it, and write the results, as the signal commands do."""

from safdno.signals.analysis import Analysis, analyze
from safdno.signals.oscillations import Oscillations, find_oscillations
from safdno.signals.output_folder import write_results
from safdno.signals.read_options import Layout
from safdno.signals.reading import read_signal
from safdno.signals.resonances import ResonanceTable, find_resonances
from safdno.signals.signal import Signal, TimeAxis
from safdno.signals.summary import ChannelSummary, Summary, summarize

__all__ = [
    "Analysis",
    "ChannelSummary",
    "Layout",
    "Oscillations",
    "ResonanceTable",
    "Signal",
    "Summary",
    "TimeAxis",
    "analyze",
    "find_oscillations",
    "find_resonances",
    "read_signal",
    "summarize",
    "write_results",
]
