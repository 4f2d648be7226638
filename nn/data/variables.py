"""The notation that names a variable and its axes, as in ``Q:sample,channel=4,x,y``."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from safdno_io.arrays import StoredArray

GRID_ROLES = ("x", "y", "z")
ROLES = ("sample", "time", "channel", *GRID_ROLES, "point")

# The names by which files, and so descriptions too, call each kind of axis.
ROLE_OF = {
    name: role
    for role, names in {
        "sample": "sample samples simulation sim run member realization trajectory batch case",
        "time": "time t valid_time frame times tt",
        "channel": "channel channels component variable",
        "x": "x lon longitude",
        "y": "y lat latitude",
        "z": "z depth height level lev",
        "point": "point points sensor sensors station site probe",
    }.items()
    for name in names.split()
}

_AXIS = re.compile(r"(?P<label>[a-z_]+)(?:\((?P<dim>\w+)\))?(?:=(?P<pick>.+))?")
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
        return range(pick % size, pick % size + 1)
    ends = (pick.start, pick.stop)
    picked = range(size)[pick]
    if not picked or any(end is not None and abs(end) > size for end in ends):
        text = ":".join("" if end is None else str(end) for end in ends)
        raise ValueError(f"There are {size} {what}, so the range {text} cannot be taken.")
    return picked


def position_names(variable: str, n_channels: int) -> list[str]:
    """Name each coordinate that a variable of points' positions holds."""
    return [variable] if n_channels == 1 else [f"{variable}_{role}" for role in GRID_ROLES]


def plain_name(dim: str) -> str:
    """Spell the name of a file's dimension as the notation does."""
    return re.sub(r"\W", "_", dim.lower())


@dataclass(frozen=True)
class Axis:
    """What one axis of a stored array means, and the part of it to use.

    ``x(xi_rho)`` is the axis x, which the file calls ``xi_rho``.
    """

    label: str
    dim: str = ""
    pick: str = ""

    @classmethod
    def parse(cls, word: str) -> "Axis":
        """Read a word such as ``time=0:10``."""
        match = _AXIS.fullmatch(word)
        if match is None or match["label"] not in ROLE_OF:
            raise ValueError(f"Unknown axis {word!r}; the axes are {', '.join(ROLES)}.")
        axis = cls(match["label"], match["dim"] or "", match["pick"] or "")
        if axis.part != slice(None) and ROLE_OF[axis.label] == "sample":
            raise ValueError(f"Choose samples with `samples`, not as the axis {word!r}.")
        return axis

    @property
    def part(self) -> int | slice:
        """The index or the range to use."""
        is_index = re.fullmatch(r"-?\d+", self.pick)
        return int(self.pick) if is_index else parse_range(self.pick or ":")

    @property
    def role(self) -> str:
        """What the label means; an axis cut to one index is like one more channel axis."""
        return "channel" if isinstance(self.part, int) else ROLE_OF[self.label]

    @property
    def name(self) -> str:
        """What a file is expected to call the axis."""
        return self.dim or self.label

    def called(self, dim: str) -> "Axis":
        """Note what a file calls the axis."""
        return replace(self, dim="" if plain_name(dim) == self.label else plain_name(dim))

    def __str__(self) -> str:
        dim, pick = (f"({self.dim})" if self.dim else ""), (f"={self.pick}" if self.pick else "")
        return self.label + dim + pick


def parse_axes(text: str) -> tuple[Axis, ...]:
    """Read a list of axes such as ``"sample,time=0:10,x"``."""
    axes = tuple(Axis.parse(word) for word in text.replace(" ", "").lower().split(",") if word)
    if repeats_a_role(axes):
        raise ValueError(f"The axes {text!r} repeat a name; only channel may be repeated.")
    return axes


def repeats_a_role(axes: Iterable[Axis]) -> bool:
    """Tell whether two axes mean the same, which only channel axes may."""
    roles = [axis.role for axis in axes if axis.role != "channel"]
    return len(set(roles)) < len(roles)


@dataclass(frozen=True)
class Variable:
    """The name of a stored array and its axes, which are None until they are known."""

    name: str
    axes: tuple[Axis, ...] | None = None

    @classmethod
    def parse(cls, text: str) -> "Variable":
        """Read ``"name"`` or ``"name:axes"``."""
        name, colon, axes = text.partition(":")
        if not name.strip():
            raise ValueError(f"{text!r} names no variable; write NAME or NAME:AXES.")
        return cls(name.strip(), parse_axes(axes) if colon else None)

    @property
    def roles(self) -> tuple[str, ...]:
        """The role of each axis."""
        return tuple(axis.role for axis in self.axes or ())

    def with_roles(self, roles: Iterable[str]) -> "Variable":
        """Give the variable these axes."""
        return replace(self, axes=tuple(map(Axis, roles)))

    def axes_in(self, array: StoredArray, may_lack: Sequence[str] = ()) -> list[Axis]:
        """Give an axis for each of an array's, by the file's names if it can, or else in order.

        An axis of length one and an absent one mean the same. Where the file has no names to
        tell which is absent, the roles in `may_lack` are dropped in turn.
        """
        axes, shape = list(self.axes or ()), array.shape
        may_gain_samples = "sample" not in self.roles and (len(axes) < len(shape) or may_lack)
        if by_name := self._axes_by_name(array, may_gain_samples=bool(may_gain_samples)):
            return by_name
        if "sample" in may_lack and may_gain_samples and len(shape) == len(axes) + 1:
            axes.insert(0, Axis("sample"))
        for role in may_lack:
            if len(axes) > len(shape):
                axes = [axis for axis in axes if axis.role != role]
        n_unnamed = len(shape) - len(axes)
        if not 0 <= n_unnamed <= shape.count(1):
            raise ValueError(
                f"{array.source}: {self.name!r} has the shape {shape}, but {len(self.roles)} axes "
                f"are named: {str(self).partition(':')[2]!r}."
            )
        # A leading 1 is a single sample, unless the array is one of MATLAB's row vectors.
        ones = [place for place, size in enumerate(shape) if size == 1]
        for place in ones[len(ones) - n_unnamed :]:
            axes.insert(place, Axis("channel"))
        return axes

    def _axes_by_name(self, array: StoredArray, *, may_gain_samples: bool) -> list[Axis] | None:
        unmatched, found = list(self.axes or ()), []
        # Plain x and y may be a user's names for (lat, lon), so they have no synonyms.
        is_from_file = any(axis.name not in ROLES for axis in unmatched if axis.role in GRID_ROLES)
        for dim, size in zip(map(plain_name, array.dims), array.shape, strict=False):
            role = ROLE_OF.get(dim)
            matches = [axis for axis in unmatched if axis.name == dim]
            if not matches and role and (is_from_file or role not in GRID_ROLES):
                matches = [axis for axis in unmatched if ROLE_OF.get(axis.name) == role]
            if matches:
                unmatched.remove(matches[0])
                found.append(matches[0])
            elif size == 1 or (role == "sample" and may_gain_samples):
                found.append(Axis("channel" if size == 1 else "sample"))
            else:
                return None
        lacks_grid = any(axis.role in (*GRID_ROLES, "point") for axis in unmatched)
        return None if lacks_grid else found

    def __str__(self) -> str:
        return self.name if self.axes is None else f"{self.name}:{','.join(map(str, self.axes))}"
