"""The recurrences that NumPy cannot run as array operations, compiled by Numba.

Numba takes a third of a second to load, so `tm.backends.loops` imports this on first use.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

_NEGLIGIBLE = 50  # a power below exp(-50) is lost in rounding, even in a second derivative
_FIRST_POWERS = 16


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function at its first call, and keep the code on disk if there is a place.

    The kept code is renewed only when the function's own file changes. After editing a function
    that it calls in another file, delete the ``.nbi`` files in ``__pycache__``.
    """
    options |= {"error_model": "numpy", "nogil": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder can be written
        return numba.njit(function, **options)


def vectorized(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with leave to add in any order, which vector instructions need."""
    return compiled(function, fastmath={"reassoc", "contract"})


@vectorized
def shifts(taylor: np.ndarray, poles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do the job of `tm.bases.shift.shifts` by Horner's rule, ``h[m] = c[m] + a h[m + 1]``.

    Then f(a) is ``h[0]``, and term m of the remainder is ``h[m + 1] - conj(a) h[m]``.
    """
    n_groups, n_series, n_terms = taylor.shape
    values, remainder = np.empty((n_groups, n_series, poles.shape[1]), taylor.dtype), taylor.copy()
    for group in range(n_groups):
        for index in range(n_series):
            series = remainder[group, index]
            for k in range(poles.shape[1]):
                pole, tail = poles[group, k], taylor.dtype.type(0)
                for m in range(n_terms - 1, -1, -1):
                    head = series[m] + pole * tail
                    series[m], tail = tail - pole.conjugate() * head, head
                values[group, index, k] = tail
    return values, remainder


@vectorized
def fill_powers(point: complex, powers: np.ndarray) -> int:
    """Write the powers of a point from the zeroth on, and return how many are not negligible."""
    decay = max(-math.log(point.real**2 + point.imag**2 + 1e-300) / 2, 0.0)
    count = int(min(_NEGLIGIBLE / (decay + 1e-100) + 3, len(powers)))
    n_done, power = min(_FIRST_POWERS, count), 1 + 0j
    for m in range(n_done):
        powers[m] = power
        power *= point
    while n_done < count:  # doubling them needs no product that waits for the one before
        later = powers[n_done : min(2 * n_done, count)]
        for m in range(len(later)):
            later[m] = powers[m] * power
        n_done, power = 2 * n_done, power * power
    return count


@vectorized
def derivatives(series: np.ndarray, powers: np.ndarray) -> tuple[complex, complex, complex]:
    """Return f(a), a f'(a) and a² f''(a) / 2, given the `powers` of a."""
    # Sums of real numbers, since those of complex ones get no vector instructions.
    real = imag = first_real = first_imag = second_real = second_imag = 0.0
    for m in range(len(powers)):
        term, degree = series[m] * powers[m], float(m)
        pairs = degree * (degree - 1) / 2
        real += term.real
        imag += term.imag
        first_real += degree * term.real
        first_imag += degree * term.imag
        second_real += pairs * term.real
        second_imag += pairs * term.imag
    return complex(real, imag), complex(first_real, first_imag), complex(second_real, second_imag)


@compiled
def derivatives_of_groups(taylor: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply `derivatives` at ``(n_groups, n_points)``: ``(n_groups, 3, n_channels, n_points)``."""
    n_groups, n_channels, n_terms = taylor.shape
    values = np.empty((n_groups, 3, n_channels, points.shape[1]), np.complex128)
    powers = np.empty(n_terms, np.complex128)
    for group in range(n_groups):
        for index in range(points.shape[1]):
            count = fill_powers(points[group, index], powers)
            for channel in range(n_channels):
                found = derivatives(taylor[group, channel], powers[:count])
                for order in range(3):
                    values[group, order, channel, index] = found[order]
    return values


@vectorized
def basis_rows(poles: np.ndarray, z: np.ndarray, centered: np.ndarray) -> np.ndarray:
    """Return each group's TM basis, times z if `centered`, at its row of `z` or the only one."""
    n_groups, n_modes = poles.shape
    values = np.empty((n_groups, n_modes, z.shape[1]), np.complex128)
    product = np.empty(z.shape[1], np.complex128)  # of the Blaschke factors so far
    for group in range(n_groups):
        points = z[group % len(z)]
        for j in range(len(points)):
            product[j] = points[j] if centered[group] else 1
        for k in range(n_modes):
            pole, row = poles[group, k], values[group, k]
            scale = math.sqrt(1 - abs(pole) ** 2)
            for j in range(len(points)):
                mirror = 1 - pole * points[j].conjugate()  # of the denominator
                divided = product[j] * mirror * (1 / (mirror.real**2 + mirror.imag**2))
                row[j] = scale * divided
                product[j] = divided * (points[j] - pole)
    return values
