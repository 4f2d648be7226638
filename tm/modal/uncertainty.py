"""The estimates of a fit with their standard errors, from its Jacobian.

Each error is written as a linear map of independent standard normal numbers. Any derived quantity
then has, to first order, the norm of its own map as its standard error.
"""

from typing import NamedTuple

import numpy as np

from tm.bases.modes import log_peak
from tm.modal.selection import Whitened

_SECOND_ORDER = 8  # over a mode's energy in units of the noise's variance; from simulations


class Estimates(NamedTuple):
    """Modes ``amplitudes * exp(exponents * n)``, or their real parts."""

    exponents: np.ndarray  # (n_modes,)
    exponent_maps: np.ndarray  # (n_modes, n_normals)
    amplitudes: np.ndarray  # (n_channels, n_modes)
    log_amplitude_errors: np.ndarray  # of the real part, plus i times that of the imaginary part


def estimates(fit: Whitened) -> Estimates:
    """Return the exponents and amplitudes in the units of the channels before their filter."""
    family, problem, poles = fit.family, fit.family.problem, fit.poles
    n_samples, n_modes = problem.n_samples, poles.shape[1]
    n_channels = np.count_nonzero(problem.variance)  # a constant one tells nothing of the noise
    projection, point = family.project(poles), family.linearize(poles, None)
    n_values = problem.n_values[0]
    n_spare = n_channels * (n_values - 2 * n_modes - 1 - problem.fits_line) - 2 * n_modes
    # The variance of one real value, over the number of samples, as the equations are means.
    spread = np.sqrt(max(point.energy[0], problem.floor[0] / 3) / max(n_spare, 1))
    steps = spread * _inverse_root(point.curvature[0])
    steps = steps[:n_modes] + 1j * steps[n_modes:]

    # A step of the poles moves the weights, which absorb a part of it, and they also err alone.
    coefficients = projection.coefficients()[0]
    pushes = coefficients[..., None] * steps
    absorbed, alone = projection.absorbed[0, 1:], spread * _inverse_root(projection.system[0])[1:]
    if family.is_real:
        moved = absorbed[:, ::2] @ pushes.real - absorbed[:, 1::2] @ pushes.imag
        moved, alone = moved[:, ::2] - 1j * moved[:, 1::2], alone[::2] - 1j * alone[1::2]
    else:
        moved, alone = absorbed @ pushes, np.hstack([alone, 1j * alone])

    # Near the threshold of detection the errors exceed their first-order size, by about this much.
    sizes = projection.system[0].diagonal().real[1:].reshape(n_modes, -1).mean(axis=1)
    strengths = sizes * np.sum(abs(coefficients) ** 2, axis=0) / (spread**2 + 1e-300)
    widening = 1 + _SECOND_ORDER / np.maximum(strengths[:, None], 2 * _SECOND_ORDER)

    # The filter multiplied each mode by its response, and a growing mode is measured at its end.
    exponents, lags = np.log(poles[0]), np.arange(fit.taps.shape[1])[:, None]
    response = fit.taps @ poles**lags + 1e-300
    delay = fit.taps @ (lags * poles**lags) / response / n_samples + (exponents.real > 0)
    divisor = np.where(coefficients == 0, 1, coefficients)[..., None]
    maps = np.concatenate([-moved / divisor - delay[..., None] * steps, alone / divisor], axis=-1)
    maps *= widening
    return Estimates(
        exponents=exponents,
        exponent_maps=steps * widening / n_samples,
        amplitudes=coefficients
        * problem.scale[0]
        * np.exp(-log_peak(exponents, n_samples))
        / response,
        log_amplitude_errors=np.linalg.norm(maps.real, axis=-1)
        + 1j * np.linalg.norm(maps.imag, axis=-1),
    )


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """Return R with ``R R* = matrix⁻¹``. A direction that the data leave free gets a huge size."""
    diagonal = abs(matrix.diagonal())
    scale = 1 / np.sqrt(diagonal + 1e-16 * diagonal.max() + 1e-200)
    eigenvalues, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
    return scale[:, None] * vectors / np.sqrt(np.maximum(eigenvalues, 1e-16))
