"""What defines a SAFDNO model, and the named presets."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch

from hardy.arguments import per_axis
from nn.data.description import Convention
from nn.settings import Settings, between

MAX_MODES = 1024
MAX_PRODUCT_MODES = 2**20  # the filters grow with this, even where the parameters do not
MAX_CHANNELS = 4096
MAX_LAYERS = 256

PoleKind = Literal["learned", "predicted", "zero"]
FilterKind = Literal["diagonal", "conditioned", "per-branch", "static"]
LayerKind = Literal["bilinear", "gated", "basic", "augmented", "fourier"]
PositionKind = Literal["waves", "coordinates"]
ProjectionKind = Literal["narrow", "wide"]

Channels = Annotated[int, between(1, MAX_CHANNELS)]
Layers = Annotated[int, between(1, MAX_LAYERS)]
_Modes = Annotated[int, between(1, MAX_MODES)]
_Share = Annotated[float, between(0, 1)]
_Size = Annotated[int, between(1, 2**31)]


@dataclass(frozen=True)
class ModelConfig(Settings):
    """The arguments of `SAFDNO`; a checkpoint stores them. Each changes one thing.

    Attributes
    ----------
    n_modes : tuple of int
        Poles on each of the one to three axes. With zero poles, 12 reach the frequencies ±11.
    in_channels, out_channels, hidden_channels, n_layers : int
    poles : {"zero", "learned", "predicted"}
        Those of the basis that all points share. At the origin, which gives the Fourier basis;
        the same for every input and layer; or from the paper's predictor (Eqs. 12-15).
    filters : {"diagonal", "conditioned", "per-branch", "static"}
        A number for each mode, branch and channel; the paper's matrices from a sine network that
        sees the poles (Eq. 19); the same with a matrix for each branch; or stored matrices.
    layer : {"bilinear", "gated", "basic", "augmented", "fourier"}
        The default; the same with a SiLU; the paper's (Eq. 21);
        its layer for curved meshes (Eq. 22); or FNO's (Eq. 4).
    padding : float
        The share of its length by which each non-periodic axis is extended with zeros.
    grid : {"left", "nodes", "centers"}, or one for each axis
        Sample j of N lies at j/N, j/(N − 1) or (j + ½)/N.
    periodic : bool, or one for each axis
    training_grid : tuple of int, optional
        The grid whose step the moving poles and the augmented layer's differences keep on every
        other grid. `SAFDNO.for_dataset` sets it.
    conjugate_poles : bool
        Whether the branches of negative frequencies use the conjugate poles, or the same ones.
    positions : {"waves", "coordinates"}
        How the model is told each point's place: by a cosine and a sine, or by the coordinate.
    projection : {"narrow", "wide"}
        The last network: as wide as the field with SiLU, or the paper's, four times with GELU.
    wrap_differences : bool
        Whether the augmented layer takes the paper's differences, between neighbors and around
        every axis. Otherwise they span a step of `training_grid`, and are one-sided at a wall.
    masked : bool
        Whether inputs may be NaN at missing points, such as land. The model is told where.
    change_from : int, optional
        Predict the change from the input channels that start here, and not the field itself.
    reach : float, or one for each axis
        Above 0, every point of a bilinear layer also has a pole of its own, at which it reads
        the field. This is the share of the axis by which the field is carried in one call.
    """

    n_modes: tuple[_Modes, ...]
    in_channels: Channels
    out_channels: Channels
    hidden_channels: Channels = 32
    n_layers: Layers = 4
    poles: PoleKind = "zero"
    filters: FilterKind = "diagonal"
    layer: LayerKind = "bilinear"
    padding: Annotated[float, between(0, 4)] = 0.25
    grid: Convention | tuple[Convention, ...] = "left"
    periodic: bool | tuple[bool, ...] = False
    training_grid: _Size | tuple[_Size, ...] | None = None
    conjugate_poles: bool = True
    positions: PositionKind = "waves"
    projection: ProjectionKind = "narrow"
    wrap_differences: bool = False
    masked: bool = False
    change_from: Annotated[int, between(0, MAX_CHANNELS)] | None = None
    reach: _Share | tuple[_Share, ...] = 0.0

    def __post_init__(self) -> None:
        if not hasattr(self.n_modes, "__len__") or not 1 <= len(self.n_modes) <= 3:
            raise ValueError(
                f"`n_modes` must hold one count for each of 1 to 3 axes, such as (12, 12); "
                f"got {self.n_modes!r}."
            )
        super().__post_init__()
        if math.prod(self.n_modes) > MAX_PRODUCT_MODES:
            raise ValueError(
                f"`n_modes={self.n_modes}` makes {math.prod(self.n_modes):,} modes, past the limit "
                f"of {MAX_PRODUCT_MODES:,}."
            )
        for name in ("grid", "periodic", "training_grid"):
            self.per_axis(name)
        if any(self.per_axis("reach")) and self.layer != "bilinear":
            raise ValueError(f"`reach` needs the bilinear layer, and `layer` is {self.layer!r}.")
        if self.change_from is not None and self.change_from + self.out_channels > self.in_channels:
            raise ValueError(
                f"`change_from={self.change_from}` leaves fewer than {self.out_channels} of the "
                f"{self.in_channels} input channels."
            )

    @property
    def n_dims(self) -> int:
        """The number of grid axes."""
        return len(self.n_modes)

    @property
    def moving_layers(self) -> range:
        """The layers with a pole for every point: the last, and every second one before it.

        On a single axis it is the last alone, since an earlier read there adds half to the error.
        """
        if not any(self.per_axis("reach")):
            return range(0)
        if self.n_dims == 1:
            return range(self.n_layers - 1, self.n_layers)
        return range((self.n_layers - 1) % 2, self.n_layers, 2)

    def per_axis(self, name: str) -> tuple[Any, ...]:
        """Return the option `name` with one value for each axis."""
        return per_axis(name, getattr(self, name), self.n_dims)

    def check_input(self, x: torch.Tensor) -> None:
        """Refuse an input that does not fit, without waiting for the GPU."""
        if x.ndim != self.n_dims + 2 or x.shape[1] != self.in_channels or 0 in x.shape:
            raise ValueError(
                f"The model takes the shape (batch, {self.in_channels}, *grid), with "
                f"{self.n_dims} grid axes and none empty; got {tuple(x.shape)}."
            )
        if x.is_complex():
            raise ValueError("The model takes real fields; give each part a channel of its own.")


_PAPER = {
    "poles": "predicted",
    "filters": "conditioned",
    "layer": "basic",
    "padding": 0.0,
    "conjugate_poles": False,
    "positions": "coordinates",
    "projection": "wide",
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "zero-poles": {"poles": "zero", "reach": 0.0},
    "predicted-poles": {"poles": "predicted", "reach": 0.0},
    "paper": _PAPER,
    "paper-zero-poles": {**_PAPER, "poles": "zero"},
    "paper-learned-poles": {**_PAPER, "poles": "learned"},
    "paper-unlocked": {**_PAPER, "filters": "per-branch", "conjugate_poles": True},
    "paper-static-fourier-layer": {**_PAPER, "filters": "static", "layer": "fourier"},
    "paper-siren-fourier-layer": {**_PAPER, "layer": "fourier"},
}
"""Named sets of options: the default model, the paper's, and the ablations of each."""


def preset_options(name: str) -> dict[str, Any]:
    """Give the options of a preset, refusing an unknown name."""
    if name not in list(PRESETS):
        raise ValueError(f"There is no preset {name!r}; choose from {', '.join(PRESETS)}.")
    return PRESETS[name]
