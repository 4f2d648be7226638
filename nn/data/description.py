"""The description that says how to read a data set."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from nn.data.variables import Variable, parse_axes
from nn.settings import Settings, Words, between

Convention = Literal["left", "nodes", "centers"]
_Count = Annotated[int, between(1, 2**31 - 1)]
_Size = Annotated[int, between(2, 2**31 - 1)]


@dataclass(frozen=True, kw_only=True)
class DataDescription(Settings):
    """How to turn stored arrays into inputs and targets. What is left out is inferred.

    Attributes
    ----------
    inputs : tuple of str
        Variables that the model is given, each as NAME or NAME:AXES, for example
        ``coeff:sample,x,y``. The axes are sample, time, channel, x, y and z, in the order
        of the file; ``channel=4`` or ``time=0:10`` takes part of one. A variable is repeated
        along the axes that it lacks, so ``nu:sample`` is a scalar parameter. Beside
        trajectories, an input with a time axis is a forcing, fed in at each step.
    targets : tuple of str
        Variables that the model predicts, written like the inputs. With a time axis they
        are trajectories, whose earlier frames the model is given too.
    points : tuple of str
        For targets with a point axis, such as ``u:sample,point``: the variables that hold the
        points' positions, one for each grid axis or one with a channel for each.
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
        Value that replaces missing ones. Without it, those that stay in place are a mask.
    grid : {"left", "nodes", "centers"} or tuple, optional
        Where point j of N lies: at j/N, j/(N-1) or (j+1/2)/N; one value, or one per axis.
    periodic : bool, tuple of bool or names of axes, optional
        Whether the domain wraps around: one value, one per axis, or the axes that do.
    grid_shape : tuple of int, optional
        Grid to predict on.
    coordinates : bool
        Whether to read the file's coordinates, which align, space and label the data.

    Examples
    --------
    >>> DataDescription(targets=("u:sample,x,y,time",), frames_in=10).to_dict()
    {'targets': ['u:sample,x,y,time'], 'frames_in': 10}
    """

    inputs: Words = ()
    targets: Words = ()
    points: Words = ()
    axes: str | None = None
    stride: _Count | tuple[_Count, ...] = 1
    time_stride: _Count = 1
    frames_in: _Count | None = None
    frames_out: _Count | None = None
    window_step: Annotated[int, between(0, 2**31 - 1)] | None = None
    segment_frames: _Size | None = None
    query_time: bool | None = None
    fill_missing: Annotated[float, between(-3e38, 3e38)] | None = None
    grid: Convention | tuple[Convention, ...] | None = None
    periodic: bool | tuple[bool, ...] | Words | None = None
    grid_shape: _Size | tuple[_Size, ...] | None = None
    coordinates: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for text in self.inputs + self.targets + self.points:
            Variable.parse(text)
        parse_axes(self.axes or "")

    def to_dict(self) -> dict[str, Any]:
        """Give the fields that differ from their defaults, ready for TOML or JSON."""
        changed = [field.name for field in fields(self) if vars(self)[field.name] != field.default]
        values = {name: vars(self)[name] for name in changed}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}
