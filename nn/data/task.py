"""What a model is given, what it predicts, and how one call leads to the next."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch

from nn.settings import Settings, Words, between

Kind = Literal["field", "trajectory", "query"]
_Count = Annotated[int, between(0, 2**31)]


@dataclass(frozen=True, kw_only=True)
class Task(Settings):
    """The channels that go into a model and come out of it.

    Attributes
    ----------
    kind : {"field", "trajectory", "query"}
        One call maps fields to fields; each call predicts the frame after those it is given;
        or each call predicts the frame at a time that it is given.
    n_dims : int
        Dimensions of the grid.
    input_names : tuple of str
        The past frames, oldest first, then the other inputs, then the forcing or the query time.
        ``u@-1`` is the last frame that is given, and ``F@0`` the forcing of the one to predict.
    output_names : tuple of str
        The predicted channels.
    frames_in : int
        Past frames among the inputs.
    n_steps : int
        Calls that predict one item.
    forcing_channels : int
        The inputs, at the end, that are given anew at each step.
    """

    kind: Kind
    n_dims: _Count
    input_names: Words
    output_names: Words
    frames_in: _Count = 0
    n_steps: _Count = 1
    forcing_channels: _Count = 0

    @property
    def in_channels(self) -> int:
        """Channels of the model's input."""
        return len(self.input_names)

    @property
    def out_channels(self) -> int:
        """Channels of the model's output."""
        return len(self.output_names)

    @property
    def last_frame(self) -> slice:
        """The input channels that hold the newest frame of a trajectory."""
        end = self.frames_in * self.out_channels
        return slice(end - self.out_channels, end)

    @property
    def sees_next_forcing(self) -> bool:
        """Whether a call gets the forcing at the end of its step, as well as at the start."""
        return bool(self.forcing_channels) and self.input_names[-1].endswith("@0")

    def n_channels_of(self, variable: str) -> int:
        """Count the channels of one frame of a variable."""
        channels = {without_frame(name) for name in self.input_names + self.output_names}
        return sum(variable_of(channel) == variable for channel in channels)

    def query_time(self, step: Any) -> Any:
        """Give the time, from 0 to 1, of a step or an array of steps."""
        return step / max(self.n_steps - 1, 1)

    def advance(
        self, x: torch.Tensor, frame: torch.Tensor, step: int, forcing: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Make the input of the call after `step`, which was given `x` and predicted `frame`.

        `forcing` has the shape ``(batch, n_steps, forcing_channels, *grid)``.
        """
        if self.kind == "query":
            time = torch.full_like(x[:, -1:], self.query_time(step + 1))
            return torch.cat([x[:, :-1], time], dim=1)
        end = self.last_frame.stop
        pieces = [x[:, self.out_channels : end], frame]
        pieces.append(x[:, end : self.in_channels - self.forcing_channels])
        if self.forcing_channels:
            if forcing is None or forcing.shape[1] <= step + 1:
                raise ValueError(
                    f"The model needs `forcing` for each step, and step {step + 2} lacks it."
                )
            pieces.append(forcing[:, step + 1])
        return torch.cat(pieces, dim=1)

    def check_matches(self, trained: "Task", name: str) -> None:
        """Raise ValueError unless a model of the `trained` task applies to this one, of `name`."""
        keys = ("kind", "n_dims", "in_channels", "out_channels", "frames_in", "forcing_channels")
        if any(getattr(self, key) != getattr(trained, key) for key in keys):
            raise ValueError(f"{name} gives a {self}, but the model is for a {trained}.")
        for side in ("input_names", "output_names"):
            ours, theirs = getattr(self, side), getattr(trained, side)
            if ours != theirs and sorted(ours) == sorted(theirs):
                raise ValueError(
                    f"{name} gives {_listed(ours)}, but the model has the order {_listed(theirs)}."
                )

    def __str__(self) -> str:
        end = self.in_channels - self.forcing_channels
        parts = [f"{self.frames_in} frame(s)"] if self.frames_in else []
        parts.append(_listed(self.input_names[self.frames_in * self.out_channels : end]))
        if self.forcing_channels:
            parts.append(f"the forcing {_listed(self.input_names[end:])}")
        return (
            f"{self.n_dims}-D {self.kind} task from {self.in_channels} channel(s) "
            f"({' and '.join(filter(None, parts))}) "
            f"to {self.out_channels} ({_listed(self.output_names)})"
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the fields, ready for JSON."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()}


def without_frame(channel: str) -> str:
    """Give the name of a channel such as ``u@-1``, whatever its frame."""
    name, _, frame = channel.rpartition("@")
    return name if name and frame.lstrip("-").isdecimal() else channel


def variable_of(channel: str) -> str:
    """Give the variable to which a channel such as ``velocity[1]`` belongs."""
    channel = without_frame(channel)
    return channel.rpartition("[")[0] if channel.endswith("]") else channel


def _listed(channels: tuple[str, ...]) -> str:
    return ", ".join(dict.fromkeys(map(variable_of, channels)))
