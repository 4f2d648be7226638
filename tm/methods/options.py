"""The settings of a decomposition, as the methods get them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Method: TypeAlias = Literal["greedy", "n-best", "unwinding", "damped", "auto"]
"""How the modes are chosen; see `decompose`."""

JOINT_METHODS: tuple[Method, ...] = ("n-best", "damped", "auto")
"""These move all the poles together, so their poles depend on how many there are."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The checked arguments of `tm.decompose`, for one axis."""

    n_modes: int
    method: Method = "greedy"
    tolerance: float | None = None
    noise_level: float | None = None
    periodic: bool = False
    refit: bool = True
    zeros_per_mode: int = 0
    rounding: float = 0.0  # the relative error that counts as none

    @property
    def has_target(self) -> bool:
        """Whether the number of modes depends on the error."""
        return self.tolerance is not None or self.noise_level is not None
