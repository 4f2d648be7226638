"""Szegő kernels, Blaschke products and the exact Takenaka-Malmquist basis (Eqs. 8, 9, 16)."""

from collections.abc import Sequence
from typing import Any

from array_api_compat import array_namespace

from hardy.arrays import Array, as_complex_array
from tm.backends import namespace


def check_poles(poles: Array, name: str = "poles") -> None:
    """Raise ValueError unless every pole lies in the open unit disk. This waits for the GPU."""
    xp = array_namespace(poles)
    n_invalid = int(xp.count_nonzero(~(xp.abs(poles) < 1)))  # NaN counts as invalid
    if n_invalid:
        raise ValueError(
            f"`{name}` has {n_invalid} value(s) that are NaN or lie outside the open unit disk. "
            "For a singularity p of a rational function, with |p| > 1, pass 1 / conj(p)."
        )


def kernel_scale(poles: Array) -> Array:
    """Return sqrt(1 − |a|²), the factor that gives a Szegő kernel unit norm, as complex."""
    xp = array_namespace(poles)
    squared = 1 - (xp.real(poles) ** 2 + xp.imag(poles) ** 2)
    # Rounding can bring a pole within one ulp of the circle onto it. `clip` may wait for the GPU.
    least = xp.full_like(squared, float(xp.finfo(squared.dtype).eps) / 2)
    return xp.astype(xp.sqrt(xp.maximum(squared, least)), poles.dtype)


def szego_kernel(z: Any, poles: Any) -> Array:
    r"""Evaluate :math:`e_a(z) = \sqrt{1 - |a|^2} / (1 - \bar a z)` elementwise (Eq. 8).

    Parameters
    ----------
    z : complex array
        Points of the closed unit disk.
    poles : complex array
        Parameters :math:`a` with :math:`|a| < 1`, broadcast against `z`. Despite the name, the
        kernel's singularity is at :math:`1 / \bar a`.

    Examples
    --------
    >>> szego_kernel([0, 1], 0.6).real
    array([0.8, 2. ])
    """
    return _szego_kernel(*_points_and_poles(z, poles))


def blaschke_factor(z: Any, poles: Any) -> Array:
    r"""Evaluate :math:`b_a(z) = (z - a) / (1 - \bar a z)`, with `poles` broadcast against `z`.

    It vanishes at :math:`z = a` and has modulus one on the unit circle.

    Examples
    --------
    >>> blaschke_factor([0.25, 1], 0.25).real
    array([0., 1.])
    """
    return unchecked_blaschke_factor(*_points_and_poles(z, poles))


def blaschke_product(z: Any, poles: Any) -> Array:
    """Multiply the Blaschke factors of a pole sequence.

    Parameters
    ----------
    z : complex array, shape (..., n_points)
    poles : complex array, shape (..., n_modes)

    Returns
    -------
    complex array, shape (..., n_points)
    """
    z, poles = _points_and_sequence(z, poles)
    xp = array_namespace(z, poles)
    product = xp.ones_like(z * xp.sum(poles, axis=-1, keepdims=True))
    for index in range(poles.shape[-1]):  # one factor at a time, to hold one row in memory
        product = product * unchecked_blaschke_factor(z, poles[..., index : index + 1])
    return product if z.ndim else product[..., 0]


def basis(z: Any, poles: Any) -> Array:
    r"""Evaluate the exact basis :math:`B_k = e_{a_k} \prod_{j<k} b_{a_j}` (Eq. 9).

    These functions are orthonormal on the circle. Their samples on a grid are not, because they
    alias; see `band_limited_basis`.

    Parameters
    ----------
    z : complex array, shape (..., n_points)
        Points of the closed unit disk.
    poles : complex array, shape (..., n_modes)

    Returns
    -------
    complex array, shape (..., n_modes, n_points)

    Examples
    --------
    >>> basis([0.5], [0, 0, 0]).real  # zero poles give the powers of z
    array([[1.  ],
           [0.5 ],
           [0.25]])
    """
    z, poles = _points_and_sequence(z, poles)
    xp = array_namespace(z, poles)
    points = z[..., None, :] if z.ndim else z
    values = _szego_kernel(points, poles[..., None])
    if poles.shape[-1] > 1:
        factors = unchecked_blaschke_factor(points, poles[..., :-1, None])
        earlier = xp.cumulative_prod(factors, axis=-2)
        values = xp.concat([values[..., :1, :], values[..., 1:, :] * earlier], axis=-2)
    return values if z.ndim else values[..., 0]


def product_basis(z: Sequence[Any], poles: Sequence[Any]) -> Array:
    """Evaluate the product basis (Eq. 16) on the tensor grid of the points `z`.

    Parameters
    ----------
    z : one complex array of shape (n_points,) per axis
    poles : one complex array of shape (..., n_modes) per axis

    Returns
    -------
    complex array, shape (..., *n_modes, *n_points)
    """
    n_dims = len(poles)
    if len(z) != n_dims or not n_dims:
        raise ValueError(f"Got `z` for {len(z)} axes and `poles` for {n_dims}; they must match.")
    product = 1
    for axis in range(n_dims):
        # This axis's modes and points each take their place among those of the other axes.
        spread = tuple(slice(None) if other == axis else None for other in range(n_dims))
        product = product * basis(z[axis], poles[axis])[(..., *spread, *spread)]
    return product


def unchecked_blaschke_factor(z: Array, poles: Array) -> Array:
    """Do as `blaschke_factor` does, for complex arrays that are known to be sound."""
    return (z - poles) / (1 - namespace(poles).conj(poles) * z)


def inverse_blaschke_factor(w: Array, poles: Array) -> Array:
    """Return the z with b_a(z) = `w`: the point that lies from the pole as `w` does from zero."""
    return unchecked_blaschke_factor(w, -poles)


def as_pole_sequence(poles: Any, *, like: Array = None, check: bool = True) -> Array:
    """Return `poles` as a complex array of shape (..., n_modes)."""
    poles = as_complex_array(poles, "poles", like=like)
    if poles.ndim == 0:
        raise ValueError("`poles` must have shape (..., n_modes); put a single pole in a list.")
    if check:
        check_poles(poles)
    return poles


def _points_and_poles(z: Any, poles: Any) -> tuple[Array, Array]:
    z = as_complex_array(z, "z", like=poles)
    poles = as_complex_array(poles, "poles", like=z)
    check_poles(poles)
    return z, poles


def _points_and_sequence(z: Any, poles: Any) -> tuple[Array, Array]:
    z = as_complex_array(z, "z", like=poles)
    return z, as_pole_sequence(poles, like=z)


def _szego_kernel(z: Array, poles: Array) -> Array:
    return kernel_scale(poles) / (1 - array_namespace(poles).conj(poles) * z)
