"""The notation that names a variable and its axes, as in ``Q:sample,channel=4,x,y``."""

import functools
import re
from dataclasses import dataclass

GRID_ROLES = ("x", "y", "z")
ROLES = ("sample", "time", "channel", *GRID_ROLES)
# The names by which files, and so descriptions too, call each kind of axis.
ROLE_OF = {
    name: role
    for role, names in {
        "sample": "sample samples simulation sim run member realization trajectory batch case",
        "time": "time t valid_time frame",
        "channel": "channel channels component variable",
        "x": "x lon longitude",
        "y": "y lat latitude",
        "z": "z depth height level lev",
    }.items()
    for name in names.split()
}

_AXIS = re.compile(r"(?P<label>[a-z_]+)(?:=(?P<pick>.+))?")
_RANGE = re.compile(r"(-?\d+)?:(-?\d+)?(?::([1-9]\d*)?)?")


def parse_range(text: str) -> slice:
    """Turn ``"start:stop"`` or ``"start:stop:step"`` into a slice."""
    match = _RANGE.fullmatch(text.replace(" ", ""))
    if match is None:
        raise ValueError(f"{text!r} is not a range; write start:stop, such as 0:100.")
    return slice(*(None if part is None else int(part) for part in match.groups()))


def positions(pick: int | slice, size: int, what: str) -> range:
    """Positions that `pick` takes from `size`; unlike slicing, never fewer than asked."""
    if isinstance(pick, int):
        if not -size <= pick < size:
            raise ValueError(f"There are {size} {what}, so index {pick} does not exist.")
        return range(size)[pick % size :][:1]
    ends = (pick.start, pick.stop)
    picked = range(size)[pick]
    if not picked or any(end is not None and abs(end) > size for end in ends):
        text = ":".join("" if end is None else str(end) for end in ends)
        raise ValueError(f"There are {size} {what}, so the range {text} cannot be taken.")
    return picked


@dataclass(frozen=True)
class Axis:
    """What one axis of a stored array means, and the part of it to use."""

    label: str
    pick: int | slice

    @property
    def role(self) -> str:
        """What the label means; an axis cut to one index is like one more channel axis."""
        return "channel" if isinstance(self.pick, int) else ROLE_OF[self.label]


@functools.lru_cache
def parse_axes(text: str) -> tuple[Axis, ...]:
    """Read a list of axes such as ``"sample,time=0:10,x"``."""
    axes = []
    for word in filter(None, text.replace(" ", "").lower().split(",")):
        match = _AXIS.fullmatch(word)
        if match is None or match["label"] not in ROLE_OF:
            raise ValueError(f"Unknown axis {word!r} in {text!r}; the axes are {', '.join(ROLES)}.")
        pick = match["pick"] or ":"
        if ROLE_OF[match["label"]] == "sample" and pick != ":":
            raise ValueError(f"Choose samples with --samples, not in the axes {text!r}.")
        is_index = re.fullmatch(r"-?\d+", pick)
        axes.append(Axis(match["label"], int(pick) if is_index else parse_range(pick)))
    roles = [axis.role for axis in axes if axis.role != "channel"]
    if len(set(roles)) < len(roles):
        raise ValueError(f"The axes {text!r} repeat a name; only channel may be repeated.")
    return tuple(axes)


@dataclass(frozen=True)
class Variable:
    """The name of a stored array and its axes, which are None until they are known."""

    name: str
    axes_text: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Variable":
        """Read ``"name"`` or ``"name:axes"``."""
        name, colon, axes_text = text.partition(":")
        if not name.strip():
            raise ValueError(f"{text!r} names no variable; write NAME or NAME:AXES.")
        parse_axes(axes_text)
        return cls(name.strip(), axes_text if colon else None)

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The axes in the order of the file."""
        return parse_axes(self.axes_text or "")

    @property
    def roles(self) -> tuple[str, ...]:
        """The role of each axis."""
        return tuple(axis.role for axis in self.axes)

    def axes_for(self, shape: tuple[int, ...], dims: tuple[str, ...], where: str) -> list[Axis]:
        """Give an axis for each length of `shape`, which may have unnamed ones of length 1.

        Axes that have the same names as a file's dimensions are matched by name, not by order.
        """
        axes, names = list(self.axes), [dim.lower() for dim in dims]
        if sorted(names) == sorted(axis.label for axis in axes):
            axes.sort(key=lambda axis: names.index(axis.label))
        n_unnamed = len(shape) - len(axes)
        if not 0 <= n_unnamed <= shape.count(1):
            raise ValueError(
                f"{where} has the shape {shape}, but {len(axes)} axes are named: "
                f"{self.axes_text!r}."
            )
        # A leading 1 is a single sample, unless the array is one of MATLAB's row vectors.
        ones = [place for place, size in enumerate(shape) if size == 1]
        for place in ones[len(ones) - n_unnamed :]:
            axes.insert(place, Axis("channel", slice(None)))
        return axes

    def __str__(self) -> str:
        return self.name if self.axes_text is None else f"{self.name}:{self.axes_text}"
