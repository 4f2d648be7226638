"""Data sets from files or arrays: read in part, checked, and streamed if they are large."""

from nn.data.dataset import Dataset, Statistics
from nn.data.description import DataDescription
from nn.data.opening import from_arrays, open_dataset
from nn.data.restoring import target_arrays
from nn.data.task import Task

__all__ = [
    "DataDescription",
    "Dataset",
    "Statistics",
    "Task",
    "from_arrays",
    "open_dataset",
    "target_arrays",
]
