"""What a model is given, what it predicts, and how one call leads to the next."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import torch


@dataclass(frozen=True, kw_only=True)
class Task:
    """The channels that go into a model and come out of it.

    Attributes
    ----------
    kind : {"field", "trajectory", "query"}
        One call maps fields to fields; each call predicts the frame after those it is given;
        or each call predicts the frame at a time that it is given.
    n_dims : int
        Dimensions of the grid.
    input_names : tuple of str
        The past frames, oldest first, then the other inputs, then the query time.
    output_names : tuple of str
        The predicted channels.
    frames_in : int
        Past frames among the inputs.
    n_steps : int
        Calls that predict one item.
    """

    kind: Literal["field", "trajectory", "query"]
    n_dims: int
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    frames_in: int = 0
    n_steps: int = 1

    @property
    def in_channels(self) -> int:
        """Channels of the model's input."""
        return len(self.input_names)

    @property
    def out_channels(self) -> int:
        """Channels of the model's output."""
        return len(self.output_names)

    def query_time(self, step: Any) -> Any:
        """Give the time, from 0 to 1, of a step or an array of steps."""
        return step / max(self.n_steps - 1, 1)

    def advance(self, x: torch.Tensor, frame: torch.Tensor, step: int) -> torch.Tensor:
        """Make the input of the call after `step`, which was given `x` and predicted `frame`."""
        if self.kind == "query":
            time = torch.full_like(x[:, -1:], self.query_time(step + 1))
            return torch.cat([x[:, :-1], time], dim=1)
        end = self.frames_in * self.out_channels
        return torch.cat([x[:, self.out_channels : end], frame, x[:, end:]], dim=1)

    def check_matches(self, trained: "Task", name: str) -> None:
        """Raise ValueError unless a model of the `trained` task applies to this one, of `name`."""
        keys = ("kind", "n_dims", "in_channels", "out_channels", "frames_in")
        if any(getattr(self, key) != getattr(trained, key) for key in keys):
            raise ValueError(f"{name} gives a {self}, but the model is for a {trained}.")
        for side in ("input_names", "output_names"):
            ours, theirs = getattr(self, side), getattr(trained, side)
            if ours != theirs and sorted(ours) == sorted(theirs):
                raise ValueError(
                    f"{name} gives {_listed(ours)}, but the model has the order {_listed(theirs)}."
                )

    def __str__(self) -> str:
        inputs = _listed(self.input_names[self.frames_in * self.out_channels :])
        if self.frames_in:
            inputs = f"{self.frames_in} frame(s)" + (f" and {inputs}" if inputs else "")
        return (
            f"{self.n_dims}-D {self.kind} task from {self.in_channels} channel(s) ({inputs}) "
            f"to {self.out_channels} ({_listed(self.output_names)})"
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the fields, ready for JSON."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> "Task":
        """Rebuild a task from `to_dict`'s form."""
        try:
            fields: dict[str, Any] = {**table}
            for key in ("input_names", "output_names"):
                fields[key] = tuple(map(str, fields[key]))
            task = cls(**fields)
        except (KeyError, TypeError) as error:
            raise ValueError(f"The record of the task is damaged ({error}).") from error
        counts = (task.n_dims, task.frames_in, task.n_steps)
        if task.kind not in ("field", "trajectory", "query") or not all(
            type(count) is int and count >= 0 for count in counts
        ):
            raise ValueError("The record of the task is damaged.")
        return task


def variable_of(channel: str) -> str:
    """Give the variable to which a channel such as ``velocity[1]`` belongs."""
    return channel.rpartition("[")[0] if channel.endswith("]") else channel


def _listed(channels: tuple[str, ...]) -> str:
    return ", ".join(dict.fromkeys(map(variable_of, channels)))
