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
    chooses_count: bool = False  # whether to stop at the shortest description
    periodic: bool = False
    refit: bool = True
    zeros_per_mode: int = 0
    single_precision: bool = False  # whether the samples were rounded to it
    has_gaps: bool = False  # whether NaN may stand for missing samples
    centered: bool = True  # whether rational modes get the signal less its mean; damped ones do
    is_image: bool = False  # whether the channels are neighboring lines, to be treated alike
    reach: float = 1.5  # the most norm of the damped modes' amplitudes, in ranges of the signal
    conjugates: bool = False  # whether damped modes of complex signals come in conjugate pairs

    @property
    def has_target(self) -> bool:
        """Whether the number of modes depends on the error."""
        return self.chooses_count or self.tolerance is not None or self.noise_level is not None
