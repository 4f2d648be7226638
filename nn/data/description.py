"""The description that says how to read a data set."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, get_args

from hardy.arguments import plain_option
from nn.config import Convention
from nn.data.variables import Variable, parse_axes


@dataclass(frozen=True, kw_only=True)
class DataDescription:
    """How to turn stored arrays into inputs and targets. What is left out is inferred.

    Attributes
    ----------
    inputs : tuple of str
        Variables that the model is given, each as NAME or NAME:AXES, for example
        ``coeff:sample,x,y``. The axes are sample, time, channel, x, y and z, in the order
        of the file; ``channel=4`` or ``time=0:10`` takes part of one. A variable is repeated
        along the axes that it lacks, so ``nu:sample`` is a scalar parameter.
    targets : tuple of str
        Variables that the model predicts, written like the inputs. With a time axis they
        are trajectories, whose earlier frames the model is given too.
    axes : str, optional
        Axes of the variables that name none, for example ``sample,x,y,channel``.
    stride : int or tuple of int
        Use every n-th grid point, starting from the first; one value, or one per axis.
    time_stride : int
        Use every n-th frame.
    frames_in : int, optional
        Frames of a trajectory that the model sees in one call.
    frames_out : int, optional
        Frames to predict, one per call.
    window_step : int, optional
        Frames between the starts of the windows cut from a trajectory; 0 takes only the first.
    segment_frames : int, optional
        Cut each trajectory into pieces this long, which then count as separate samples.
    query_time : bool, optional
        Predict each frame from the inputs and a time from 0 to 1, not from earlier frames.
    fill_missing : float, optional
        Value that replaces NaN and fill values. Without it they are refused.
    grid : {"left", "nodes", "centers"} or tuple, optional
        Where point j of N lies: at j/N, j/(N-1) or (j+1/2)/N; one value, or one per axis.
    periodic : bool or tuple of bool, optional
        Whether the domain wraps around; one value, or one per axis.
    grid_shape : tuple of int, optional
        Grid to predict on when there are no targets and the inputs do not span every axis.

    Examples
    --------
    >>> DataDescription(targets=("u:sample,x,y,time",), frames_in=10).to_dict()
    {'targets': ['u:sample,x,y,time'], 'frames_in': 10}
    """

    inputs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    axes: str | None = None
    stride: int | tuple[int, ...] = 1
    time_stride: int = 1
    frames_in: int | None = None
    frames_out: int | None = None
    window_step: int | None = None
    segment_frames: int | None = None
    query_time: bool | None = None
    fill_missing: float | None = None
    grid: Convention | tuple[Convention, ...] | None = None
    periodic: bool | tuple[bool, ...] | None = None
    grid_shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = plain_option(getattr(self, field.name))
            if isinstance(value, str) and field.name in ("inputs", "targets"):
                value = (value,)
            is_valid, expected = _RULES[field.name]
            if not (is_valid(value) or (value is None and field.default is None)):
                raise ValueError(f"Got {field.name}={value!r}; it must be {expected}.")
            object.__setattr__(self, field.name, value)
        for text in self.inputs + self.targets:
            Variable.parse(text)
        parse_axes(self.axes or "")

    def to_dict(self) -> dict[str, Any]:
        """Give the fields that differ from their defaults, ready for TOML or JSON."""
        defaults = {field.name: field.default for field in fields(self)}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
            if value != defaults[name]
        }

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> "DataDescription":
        """Rebuild a description from `to_dict`'s form, refusing unknown keys."""
        if not isinstance(table, Mapping):
            raise ValueError(f"A data description must be a table, not {table!r}.")
        for key in table.keys() - _RULES.keys():
            raise ValueError(f"Unknown data option {key!r}; choose from {', '.join(_RULES)}.")
        return cls(**table)


def per_axis(value: Any, n_dims: int, name: str) -> tuple[Any, ...]:
    """Repeat a single value for each grid axis, or check that a tuple has one for each."""
    values = value if isinstance(value, tuple) else (value,)
    if len(values) not in (1, n_dims):
        raise ValueError(f"Got {name}={value!r}, but the grid has {n_dims} dimension(s).")
    return values * (n_dims // len(values))


_Check = Callable[[Any], bool]


def _of_type(kind: type) -> _Check:
    return lambda value: isinstance(value, kind)


def _at_least(lowest: int) -> _Check:
    return lambda value: type(value) is int and lowest <= value < 2**31


def _tuple_of(check: _Check) -> _Check:
    return lambda value: isinstance(value, tuple) and all(map(check, value))


def _one_or_each(check: _Check) -> _Check:
    return lambda value: check(value) or (_tuple_of(check)(value) and len(value) > 0)


def _is_float32(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and abs(value) < 3e38


_NAMES = (_tuple_of(_of_type(str)), "a list of variable names")
_POSITIVE = (_at_least(1), "a positive integer")
_RULES: dict[str, tuple[_Check, str]] = {
    "inputs": _NAMES,
    "targets": _NAMES,
    "axes": (_of_type(str), "text such as 'sample,x,y'"),
    "stride": (_one_or_each(_at_least(1)), "a positive integer, or one per axis"),
    "time_stride": _POSITIVE,
    "frames_in": _POSITIVE,
    "frames_out": _POSITIVE,
    "window_step": (_at_least(0), "0 or a positive integer"),
    "segment_frames": (_at_least(2), "an integer above 1"),
    "query_time": (_of_type(bool), "true or false"),
    "fill_missing": (_is_float32, "a finite number"),
    "grid": (
        _one_or_each(lambda value: value in get_args(Convention)),
        "'left', 'nodes' or 'centers', or one per axis",
    ),
    "periodic": (_one_or_each(_of_type(bool)), "true or false, or one per axis"),
    "grid_shape": (_tuple_of(_at_least(2)), "a list of grid sizes"),
}
