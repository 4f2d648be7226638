"""The few operations whose fastest form depends on the backend.

NumPy arrays get a BLAS recurrence, blocks that fit the cache, and Python numbers in place of
arrays of one element. All other arrays get forms that never wait for their device.
"""

import cmath
import operator
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from hardy.arrays import Array, fft_module

TINY = 1e-300
"""Added to a denominator that is zero only when its numerator is."""

_PYTHON_NUMBERS = SimpleNamespace(
    conj=complex.conjugate,
    real=operator.attrgetter("real"),
    log=cmath.log,
    maximum=max,
    where=lambda condition, yes, no: yes if condition else no,
    all=bool,
)


def on_host(x: Array) -> bool:
    """Tell whether reading a value of `x` is free, so that a loop may look and stop early."""
    return isinstance(x, np.ndarray)


def namespace(x: Array) -> Any:
    """Return the array functions for `x`; NumPy's own cost less per call than their wrappers."""
    return np if isinstance(x, np.ndarray) else array_namespace(x)


def block_size(x: Array) -> int:
    """Return how many elements to work on at once: a cache's worth, or enough to fill a GPU."""
    return 2**15 if on_host(x) else 2**24


def number_functions(x: Array) -> Any:
    """Return the functions that apply to what `numbers_by_row` gives for arrays like `x`."""
    return _PYTHON_NUMBERS if on_host(x) and x.shape[0] == 1 else namespace(x)


def numbers_by_row(x: Array) -> Sequence[Any]:
    """Split ``(n_rows, n, 1)`` into n arrays ``(n_rows, 1, 1)``, or n numbers for one NumPy row."""
    if on_host(x) and x.shape[0] == 1:
        return x.ravel().tolist()
    return [x[:, index : index + 1, :] for index in range(x.shape[1])]


def shift(taylor: Array, pole: Any) -> tuple[Array, Array]:
    """Return f(a) and the series of ``((1 - conj(a) z) f - (1 - |a|²) f(a)) / (z - a)``.

    `taylor` is ``(..., n_terms)`` and `pole` a number or ``(..., 1)``; f(a) is ``(..., 1)``.
    """
    if on_host(taylor):
        tails = _horner_tails(taylor, pole)
        remainder = tails * -pole.conjugate()
        remainder[..., :-1] += tails[..., 1:]
        return tails[..., :1].copy(), remainder
    # The result is a polynomial of the same degree, so its values on a grid determine it.
    xp, fft, n_terms = namespace(taylor), fft_module(taylor), taylor.shape[-1]
    turns = xp.astype(xp.arange(n_terms, device=taylor.device), taylor.dtype)
    z = xp.exp(turns * (2j * cmath.pi / n_terms))
    cauchy = 1 / (z - pole)
    divided = fft.ifft(taylor, norm="forward") * cauchy
    # Not a power: some backends take it through a logarithm, which fails at zero.
    wrapped = xp.exp(n_terms * xp.log(pole + xp.finfo(pole.dtype).smallest_normal))
    value = (divided @ z[:, None]) * ((1 - wrapped) / n_terms)
    samples = divided * (1 - xp.conj(pole) * z) - (1 - abs(pole) ** 2) * value * cauchy
    return value, fft.fft(samples, norm="forward")


def _horner_tails(taylor: np.ndarray, pole: Any) -> np.ndarray:
    """Solve ``h[m] = c[m] + a h[m + 1]`` for every row, as one bidiagonal system."""
    import scipy.linalg.blas  # importing this package should not pay for it

    band = np.empty((*taylor.shape, 2), taylor.dtype)
    band[..., 0] = -pole
    band[..., 0, 0] = 0  # no row feeds the one before it
    solve = scipy.linalg.blas.ztbsv if taylor.dtype == np.complex128 else scipy.linalg.blas.ctbsv
    return solve(1, band.reshape(-1, 2).T, taylor.ravel(), diag=1).reshape(taylor.shape)
