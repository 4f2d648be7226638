"""Small array operations, in the form that is fastest on each backend.

NumPy arrays get direct calls and blocks that fit the cache. All other arrays get forms that
never wait for their device.
"""

import functools
import importlib
from types import SimpleNamespace
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from hardy.arrays import Array, is_complex

TINY = 1e-300
"""Added to a denominator that is zero only when its numerator is."""


# On short signals the Python wrappers around these methods cost more than the arithmetic.
_UNWRAPPED = {
    "any": np.logical_or.reduce,
    "argmax": np.ndarray.argmax,
    "astype": np.ndarray.astype,
    "max": np.maximum.reduce,
    "reshape": np.ndarray.reshape,
    "sum": np.add.reduce,
}
_NUMPY = SimpleNamespace(**(vars(np) | _UNWRAPPED))


@functools.cache
def loops(module: str = "tm.bases.loops") -> Any:
    """Import compiled loops on first use, so that a program without them need not load Numba."""
    return importlib.import_module(module)


def on_host(x: Array) -> bool:
    """Tell whether `x` is a NumPy array, so that a loop may look at it and stop early."""
    return isinstance(x, np.ndarray)


def namespace(x: Array) -> Any:
    """Return the array functions for `x`. Reductions must be given their axis."""
    return _NUMPY if isinstance(x, np.ndarray) else array_namespace(x)


def block_size(x: Array) -> int:
    """Return how many elements to work on at once: a cache's worth, or enough to fill a GPU."""
    return 2**15 if on_host(x) else 2**24


def rows_where(is_wanted: Array) -> Any:
    """Return an index of the wanted groups or, where that would mean waiting, of them all."""
    return np.flatnonzero(is_wanted) if on_host(is_wanted) else slice(None)


def total_energy(taylor: Array) -> Array:
    """Sum the squared moduli over all but the first axis, giving ``(n_groups, 1, 1)``."""
    if on_host(taylor):
        flat = taylor.reshape(len(taylor), 1, 1, -1)
        return np.vecdot(flat, flat).real
    xp = namespace(taylor)
    return xp.sum(abs(xp.reshape(taylor, (taylor.shape[0], 1, 1, -1))) ** 2, axis=-1)


def mean_square(x: Array) -> Array:
    """Return the mean of ``|x|²`` over the last axis."""
    xp = namespace(x)
    if is_complex(x):
        x = abs(x)
    return xp.sum(x * x, axis=-1) / x.shape[-1]


def conjugate(x: Array) -> Array:
    """Conjugate a complex `x`, and return a real one with no copy."""
    return namespace(x).conj(x) if is_complex(x) else x


def in_double_precision(x: Array) -> Array:
    """Return a copy of a real or complex `x` in double precision."""
    xp = namespace(x)
    return xp.astype(x, xp.complex128 if is_complex(x) else xp.float64)


def real_channels(signals: Array) -> Array:
    """Turn complex channels into twice as many real ones: the real parts, then the imaginary."""
    if not is_complex(signals):
        return signals
    xp = namespace(signals)
    return xp.concat([xp.real(signals), xp.imag(signals)], axis=1)


def invert_lower(factors: Array) -> Array:
    """Invert a stack of lower triangular matrices."""
    if not on_host(factors):
        return namespace(factors).linalg.inv(factors)
    import scipy.linalg.lapack

    invert = scipy.linalg.lapack.get_lapack_funcs("trtri", (factors,))
    # LAPACK reads columns first, so it takes each transpose, an upper triangle, without a copy.
    return np.array([invert(factor.T)[0].T for factor in factors])


def pad(x: Array, length: int, fill: Array = 0) -> Array:
    """Extend the last axis to `length` with `fill`, a number or an array that broadcasts."""
    xp = namespace(x)
    extra = xp.zeros((*x.shape[:-1], length - x.shape[-1]), dtype=x.dtype, device=x.device)
    return xp.concat([x, extra + fill], axis=-1)
