"""Signs that a signal is no sum of damped sinusoids in steady noise, as the errors assume."""

import numpy as np

from tm.modal.noise import color_of
from tm.modal.sensors import resolution

_N_BLOCKS, _LEAST_BLOCK = 16, 32
_UNSTEADY = 4  # times the median block's variance, which white noise hardly ever reaches
_UNSTEADY_IF_COLORED = 16
_CROWD = 3  # modes within the width of one
_CAUSES = (
    "A tap that was not found, an overloaded sensor, a frequency that drifts or too small an "
    "`n_modes` can do this."
)


def doubt_about(exponents: np.ndarray, samples: np.ndarray, residual: np.ndarray) -> str:
    """Return a warning, or nothing, about a fit of rows by the modes ``exp(exponents * n)``."""
    if not exponents.size:
        return ""
    if any(_is_unsteady(*pair) for pair in zip(residual, samples, strict=True)):
        return doubt_because("what it leaves is not steady noise")
    if _crowding(exponents, samples.shape[1]) >= _CROWD:
        return doubt_because("several of its resonances overlap, and may stand for one")
    return ""


def doubt_because(sign: str) -> str:
    """Word the warning."""
    return f"The fit may be wrong by more than its standard errors: {sign}. {_CAUSES}"


def _is_unsteady(residual: np.ndarray, samples: np.ndarray) -> bool:
    residual = residual / resolution(samples)
    white = np.convolve(residual, color_of(residual).taps[::-1], "valid")
    return _loudest_block(white) > _UNSTEADY or _loudest_block(residual) > _UNSTEADY_IF_COLORED


def _loudest_block(values: np.ndarray) -> float:
    """Return its variance over the median block's, which is at least that of rounding, one."""
    n_blocks = min(_N_BLOCKS, max(len(values) // _LEAST_BLOCK, 1))
    variances = [np.var(block) for block in np.array_split(values, n_blocks)]
    return float(max(variances) / max(np.median(variances), 1))


def _crowding(exponents: np.ndarray, n_samples: int) -> int:
    """Count the most modes that lie in the half-power band of one, or whose bands meet its own."""
    widths = abs(exponents.real) + np.pi / n_samples
    reach = np.maximum(widths[:, None], 2 * np.minimum(widths, widths[:, None]))
    return int((abs(exponents.imag - exponents.imag[:, None]) < reach).sum(axis=1).max())
