"""Where and when a data set's values lie, and in which units."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from nn.data.grids import IGNORE_ADVICE, GridAxis
from nn.data.times import TimeAxis
from nn.data.units import are_same_units

if TYPE_CHECKING:
    import xarray as xr

_CORNER_SLACK = 0.1  # of a curved mesh's range, by which its corners move with the resolution


@dataclass(frozen=True, eq=False)
class Domain:
    """The labels that travel from a file, through a model, to its predictions.

    Attributes
    ----------
    axes : tuple of GridAxis
        The grid that the model is given.
    output_axes : tuple of GridAxis
        The grid of the targets, or their one axis of points; empty if they lie on `axes`.
    time : TimeAxis
    sample_name : str, optional
        What the file calls its axis of samples, if it has one.
    sample_attributes : mapping, optional
        The units of the samples' coordinate; None if they have no coordinate.
    attributes : mapping
        The units and long names of the inputs, and then of the targets.
    mesh : mapping of xarray.Variable
        Coordinates of the targets that are not those of an axis: of a curved mesh, or of points.
    channels : mapping of lists
        The levels or the names along each dimension of channels that has any.
    """

    axes: tuple[GridAxis, ...]
    output_axes: tuple[GridAxis, ...] = ()
    time: TimeAxis = field(default_factory=TimeAxis)
    sample_name: str | None = None
    sample_attributes: Mapping[str, str] | None = None
    attributes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    mesh: "Mapping[str, xr.Variable]" = field(default_factory=dict)
    channels: Mapping[str, list[Any]] = field(default_factory=dict)

    @property
    def has_points(self) -> bool:
        """Whether the targets lie at scattered points."""
        return any(axis.role == "point" for axis in self.output_axes)

    def turned_from(self, other: "Domain") -> list[str]:
        """Name the axes whose coordinates run the other way in the `other` domain."""
        pairs = zip(self.axes, other.axes, strict=True)
        return [ours.name for ours, theirs in pairs if ours.opposes(theirs)]

    def shared_points(self) -> torch.Tensor | None:
        """Give the targets' points as ``(1, n_points, n_dims)``, if all the samples share them."""
        if not (self.has_points and self.mesh):
            return None
        return torch.tensor(np.stack([each.values for each in self.mesh.values()], axis=-1))[None]

    def check_matches(
        self, other: "Domain", name: str, other_name: str, *, time_stride: int | None = None
    ) -> None:
        """Refuse another extent, time step or unit than the `other` domain has."""
        for ours, theirs in zip(self.axes, other.axes, strict=True):
            ours.check_covers(theirs, name, other_name)
        self.time.check_step(other.time, name, other_name, stride=time_stride)
        for variable, attributes in self.attributes.items():
            units = attributes.get("units"), other.attributes.get(variable, {}).get("units")
            if not are_same_units(*units):
                raise ValueError(
                    f"The units of {variable!r} are {units[0]!r} in {name}, but {units[1]!r} in "
                    f"{other_name}. Convert it, {IGNORE_ADVICE}."
                )
        for dim in self.channels.keys() & other.channels.keys():
            if not are_same_entries(self.channels[dim], other.channels[dim]):
                raise ValueError(
                    f"The coordinate {dim!r} is {self.channels[dim][:8]} in {name}, but "
                    f"{other.channels[dim][:8]} in {other_name}. Select the same entries in the "
                    f"same order, {IGNORE_ADVICE}."
                )
        for key in self.mesh.keys() & other.mesh.keys() - self.attributes.keys():
            if not self.has_points and not _has_same_corners(self.mesh[key], other.mesh[key]):
                raise ValueError(
                    f"The coordinate {key!r} has other corners in {name} than in {other_name}. "
                    f"Bring them onto one mesh, name it among the `inputs`, {IGNORE_ADVICE}."
                )

    def to_dict(self) -> dict[str, Any]:
        """Give the fields, ready for JSON. Of a curved mesh, only the corners are kept."""
        mesh = self.mesh if self.has_points else {k: _corners(v) for k, v in self.mesh.items()}
        return {
            "axes": [axis.to_dict() for axis in self.axes],
            "output_axes": [axis.to_dict() for axis in self.output_axes],
            "time": asdict(self.time),
            "attributes": self.attributes,
            "mesh": {key: each.to_dict() for key, each in mesh.items()},
            "channels": self.channels,
        }

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> Self:
        """Rebuild a domain from `to_dict`'s form."""
        mesh = {}
        for key, each in table["mesh"].items():
            import xarray as xr  # slow to import

            mesh[key] = xr.Variable(each["dims"], np.array(each["data"], float), each["attrs"])
        return cls(
            axes=tuple(map(GridAxis.from_dict, table["axes"])),
            output_axes=tuple(map(GridAxis.from_dict, table["output_axes"])),
            time=TimeAxis(**table["time"]),
            attributes={key: dict(each) for key, each in table["attributes"].items()},
            mesh=mesh,
            channels=table.get("channels", {}),
        )


def are_same_entries(first: list[Any], second: list[Any]) -> bool:
    """Compare two lists of names, or of numbers that may have been stored in float32."""
    if len(first) != len(second) or isinstance(first[0], str) or isinstance(second[0], str):
        return first == second
    return bool(np.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True))


def _corners(coordinate: "xr.Variable") -> "xr.Variable":
    return coordinate[tuple(slice(None, None, max(size - 1, 1)) for size in coordinate.shape)]


def _has_same_corners(first: "xr.Variable", second: "xr.Variable") -> bool:
    ours, theirs = _corners(first).values, _corners(second).values
    if ours.shape != theirs.shape:
        return True
    slack = _CORNER_SLACK * max(np.ptp(np.nan_to_num(each.values)) for each in (first, second))
    return not (abs(ours - theirs) > slack).any()
