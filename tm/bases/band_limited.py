"""The Takenaka-Malmquist basis cut to the frequencies that a grid holds.

Samples of the exact basis alias, and an operator built on them can exceed the bound of
Proposition 2 many times over. Cutting the Taylor series instead is an orthogonal projection, so
inner products with band-limited signals are exact and the bound holds for all poles.
"""

from typing import Any

from array_api_compat import array_namespace, device

from hardy.arrays import Array, fft_module, real_dtype
from tm.bases.rational import as_pole_sequence, kernel_scale

_MOST_STEPS = 8


def shift_realization(poles: Any, *, check: bool = True) -> tuple[Array, Array]:
    """Return the contraction A and the vector b for which the basis is (I − zA)⁻¹ b.

    Parameters
    ----------
    poles : complex array, shape (..., n_modes)
    check : bool
        Whether to refuse poles outside the disk, which waits for the GPU.

    Returns
    -------
    A : complex array, shape (..., n_modes, n_modes)
        Lower triangular, with the conjugate poles on its diagonal.
    b : complex array, shape (..., n_modes)
    """
    poles = as_pole_sequence(poles, check=check)
    xp = array_namespace(poles)
    n_modes = poles.shape[-1]
    # With s = sqrt(1 − |a|²), the entry of A at k > j is s_k s_j times the product of −a_i over
    # j < i < k. The same without s_j, for a column j = −1, is b.
    row = xp.arange(n_modes, device=device(poles))[:, None]
    column = xp.arange(-1, n_modes, device=device(poles))
    one = xp.ones_like(poles[..., :1, None])
    previous = xp.roll(-poles, 1, axis=-1)[..., None]
    between = _cumulative_product(xp.where(row > column + 1, previous, one))
    scale = kernel_scale(poles)
    scaled = scale[..., None] * between
    below = xp.where(row > column[1:], scaled[..., 1:] * scale[..., None, :], xp.zeros_like(one))
    contraction = xp.where(row == column[1:], xp.conj(poles)[..., None], below)
    return contraction, scaled[..., 0]


def taylor_coefficients(poles: Any, n_terms: int, *, check: bool = True) -> Array:
    """Compute the first Taylor coefficients of each basis function.

    Column m is Aᵐ b (see `shift_realization`). The columns take O(log n_terms) matrix products
    and no division, so they are as accurate for repeated poles as for distinct ones.

    Parameters
    ----------
    poles : complex array, shape (..., n_modes)
    n_terms : int
    check : bool
        Whether to refuse poles outside the disk, which waits for the GPU.

    Returns
    -------
    complex array, shape (..., n_modes, n_terms)

    Examples
    --------
    >>> taylor_coefficients([0.6], 3).real.round(12)
    array([[0.8  , 0.48 , 0.288]])
    """
    if n_terms < 1:
        raise ValueError(f"Got `{n_terms=}`; ask for at least one term.")
    power, start = shift_realization(poles, check=check)
    xp = array_namespace(power)
    columns = start[..., None]
    # `power` is A to the number of columns, so multiplying by it doubles them. Squaring it costs
    # as much as n_modes new columns, so the last few doublings are plain steps.
    while columns.shape[-1] * _MOST_STEPS < n_terms - 1:
        columns = xp.concat([columns, power @ columns], axis=-1)
        power = _drop_tiny(power)
        power = power @ power
    n_done = columns.shape[-1]
    blocks = [columns]
    for first in range(n_done, n_terms, n_done):
        blocks.append(power @ blocks[-1][..., : min(n_done, n_terms - first)])
    return xp.concat(blocks, axis=-1)


def band_limited_basis(poles: Any, n_points: int, *, check: bool = True) -> Array:
    """Sample the basis, cut to the frequencies 0 to ``n_points // 2``, at the angles 2πj/N.

    Parameters
    ----------
    poles : complex array, shape (..., n_modes)
    n_points : int
    check : bool
        Whether to refuse poles outside the disk, which waits for the GPU.

    Returns
    -------
    complex array, shape (..., n_modes, n_points)
    """
    if n_points < 1:
        raise ValueError(f"Got `{n_points=}`; a grid has at least one point.")
    return sample_series(taylor_coefficients(poles, n_points // 2 + 1, check=check), n_points)


def sample_series(coefficients: Array, n_points: int) -> Array:
    """Sum power series of at most `n_points` terms at the angles 2πj / `n_points`."""
    return fft_module(coefficients).ifft(coefficients, n=n_points, axis=-1, norm="forward")


def _cumulative_product(factors: Array) -> Array:
    """Multiply down the rows in log2(n) steps; torch's own waits for the GPU going backward."""
    xp = array_namespace(factors)
    step = 1
    while step < factors.shape[-2]:
        joined = factors[..., step:, :] * factors[..., :-step, :]
        factors = xp.concat([factors[..., :step, :], joined], axis=-2)
        step *= 2
    return factors


def _drop_tiny(x: Array) -> Array:
    """Round away entries whose products would be denormal, which many CPUs handle very slowly.

    Adding and removing an offset does so without cutting the gradient at zero.
    """
    limits = array_namespace(x).finfo(real_dtype(x))
    offset = 4 * float(limits.smallest_normal) ** 0.5 / float(limits.eps) * (1 + 1j)
    return (x + offset) - offset
