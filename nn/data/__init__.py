"""Data sets from files or arrays: read in part, checked, and streamed if they are large."""

from nn.data.dataset import Batch, Dataset
from nn.data.description import DataDescription
from nn.data.domain import Domain
from nn.data.labelling import target_arrays
from nn.data.opening import from_arrays, open_dataset
from nn.data.record import DataRecord
from nn.data.statistics import Statistics
from nn.data.task import Task

__all__ = [
    "Batch",
    "DataDescription",
    "DataRecord",
    "Dataset",
    "Domain",
    "Statistics",
    "Task",
    "from_arrays",
    "open_dataset",
    "target_arrays",
]
