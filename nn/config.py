"""What defines a SAFDNO model, and the named presets."""

import math
import typing
from dataclasses import dataclass
from typing import Any, Literal

import torch

from hardy.arguments import plain_option, whole_number

MAX_MODES = 1024
MAX_PRODUCT_MODES = 2**20  # the filters grow with this, even where the parameters do not
MAX_CHANNELS = 4096
MAX_LAYERS = 256

Convention = Literal["left", "nodes", "centers"]
PoleKind = Literal["learned", "predicted", "zero"]
FilterKind = Literal["diagonal", "conditioned", "per-branch", "static"]
LayerKind = Literal["gated", "basic", "augmented", "fourier"]


@dataclass(frozen=True)
class ModelConfig:
    """The arguments of `SAFDNO`; a checkpoint stores them.

    Attributes
    ----------
    n_modes : tuple of int
        Poles on each of the one to three axes. With zero poles, 12 reach the frequencies ±11.
    in_channels, out_channels, hidden_channels, n_layers : int
    poles : {"learned", "predicted", "zero"}
        The same for every input and layer; from the paper's predictor in each layer (Eqs. 12-15);
        or zero, which gives the Fourier basis.
    filters : {"diagonal", "conditioned", "per-branch", "static"}
        A number for each mode, branch and channel; the paper's matrices from a sine network that
        sees the poles (Eq. 19); the same with a matrix for each branch; or stored matrices.
    layer : {"gated", "basic", "augmented", "fourier"}
        The default; the paper's (Eq. 21); its layer for curved meshes (Eq. 22); or FNO's (Eq. 4).
    padding : float
        The share of its length by which each non-periodic axis is extended with zeros.
    grid : {"left", "nodes", "centers"}, or one for each axis
        Sample j of N lies at j/N, j/(N − 1) or (j + ½)/N.
    periodic : bool, or one for each axis
    training_grid : tuple of int, optional
        The grid whose step the augmented layer's differences are scaled to, on every grid.
    """

    n_modes: tuple[int, ...]
    in_channels: int
    out_channels: int
    hidden_channels: int = 32
    n_layers: int = 4
    poles: PoleKind = "learned"
    filters: FilterKind = "diagonal"
    layer: LayerKind = "gated"
    padding: float = 0.25
    grid: Convention | tuple[Convention, ...] = "left"
    periodic: bool | tuple[bool, ...] = False
    training_grid: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, plain_option(value))
        if not isinstance(self.n_modes, tuple) or not 1 <= len(self.n_modes) <= 3:
            raise ValueError(
                f"`n_modes` must hold one count for each of 1 to 3 axes, such as (12, 12); "
                f"got {self.n_modes!r}."
            )
        for count in self.n_modes:
            whole_number("n_modes", count, 1, MAX_MODES)
        if math.prod(self.n_modes) > MAX_PRODUCT_MODES:
            raise ValueError(
                f"`n_modes={self.n_modes}` makes {math.prod(self.n_modes):,} modes, past the limit "
                f"of {MAX_PRODUCT_MODES:,}."
            )
        for name in ("in_channels", "out_channels", "hidden_channels"):
            whole_number(name, getattr(self, name), 1, MAX_CHANNELS)
        whole_number("n_layers", self.n_layers, 1, MAX_LAYERS)
        for name, kind in (("poles", PoleKind), ("filters", FilterKind), ("layer", LayerKind)):
            _check_choice(name, getattr(self, name), typing.get_args(kind))
        for convention in self.per_axis("grid"):
            _check_choice("grid", convention, typing.get_args(Convention))
        for periodic in self.per_axis("periodic"):
            _check_choice("periodic", periodic, (False, True))
        if self.training_grid is not None:
            for size in self.per_axis("training_grid"):
                whole_number("training_grid", size, 1, 2**31)
        if not isinstance(self.padding, int | float) or not 0 <= self.padding <= 4:
            raise ValueError(f"`padding` must be a number from 0 to 4; got {self.padding!r}.")

    @property
    def n_dims(self) -> int:
        """The number of grid axes."""
        return len(self.n_modes)

    def per_axis(self, name: str) -> tuple[Any, ...]:
        """Return the option `name` with one value for each axis."""
        value = getattr(self, name)
        if not isinstance(value, tuple):
            return (value,) * self.n_dims
        if len(value) != self.n_dims:
            raise ValueError(f"`{name}={value}` does not fit the {self.n_dims} axes of `n_modes`.")
        return value

    def check_input(self, x: torch.Tensor) -> None:
        """Refuse an input that does not fit, without waiting for the GPU."""
        if x.ndim != self.n_dims + 2 or x.shape[1] != self.in_channels or 0 in x.shape:
            raise ValueError(
                f"The model takes the shape (batch, {self.in_channels}, *grid), with "
                f"{self.n_dims} grid axes and none empty; got {tuple(x.shape)}."
            )
        if x.is_complex():
            raise ValueError("The model takes real fields; give each part a channel of its own.")


_PAPER = {"poles": "predicted", "filters": "conditioned", "layer": "basic", "padding": 0.0}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "zero-poles": {"poles": "zero"},
    "predicted-poles": {"poles": "predicted"},
    "paper": _PAPER,
    "paper-zero-poles": {**_PAPER, "poles": "zero"},
    "paper-learned-poles": {**_PAPER, "poles": "learned"},
    "paper-unlocked": {**_PAPER, "filters": "per-branch"},
    "paper-static-fourier-layer": {**_PAPER, "filters": "static", "layer": "fourier"},
    "paper-siren-fourier-layer": {**_PAPER, "layer": "fourier"},
}
"""Named sets of options: the default model, the paper's, and the ablations of each."""


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}; got {value!r}.")
