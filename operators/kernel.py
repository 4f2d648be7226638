"""The kernel operator of Eq. 54 and its two halves, for channels-first fields."""

from collections.abc import Sequence
from typing import Any

from array_api_compat import array_namespace

from hardy.arrays import (
    Array,
    as_complex_array,
    as_float_array,
    check_finite,
    complex_dtype,
    is_complex,
)
from operators.filtering import apply_filters
from operators.transform import GridTransform
from tm.bases.rational import as_pole_sequence, check_poles


def analyze(
    v: Any, poles: Sequence[Any], *, conjugate_poles: bool = False, check: bool = True
) -> Array:
    """Take the inner products of each analytic branch with the product basis (Eq. 49).

    Parameters
    ----------
    v : real array, shape (batch, channels, *grid)
    poles : one complex array per grid axis, shape (n_modes,) or (batch, n_modes)
    conjugate_poles, check : bool
        As in `kernel_operator`.

    Returns
    -------
    complex array, shape (batch, branch, *n_modes, channels)
        The branches are in the order of `hardy.branch_signs`.

    Examples
    --------
    >>> t = 2 * np.pi * np.arange(8) / 8
    >>> coefficients = analyze(3 * np.cos(t)[None, None], [np.zeros(2)])
    >>> coefficients.real.ravel().round(12) + 0
    array([0., 3.])
    """
    field = _as_field(v, check)
    transform = _transform(poles, field, field.shape[1:-1], conjugate_poles, check)
    real, imaginary = transform.analyze(field)
    return as_complex_array(real) + 1j * as_complex_array(imaginary)


def synthesize(
    coefficients: Any,
    poles: Sequence[Any],
    grid: Sequence[int],
    *,
    conjugate_poles: bool = False,
    check: bool = True,
) -> Array:
    """Sum an expansion on a grid, and combine its branches into a real field (Eqs. 52, 54).

    Parameters
    ----------
    coefficients : complex array, shape (batch, branch, *n_modes, channels)
    poles : one complex array per grid axis, shape (n_modes,) or (batch, n_modes)
    grid : tuple of int
        The number of points on each axis. It need not be the grid that was analyzed.
    conjugate_poles, check : bool
        As in `kernel_operator`.

    Returns
    -------
    real array, shape (batch, channels, *grid)
    """
    coefficients = as_complex_array(coefficients, "coefficients")
    xp = array_namespace(coefficients)
    if not grid or min(grid) < 1 or coefficients.ndim != len(grid) + 3:
        raise ValueError(
            f"`coefficients` of shape {tuple(coefficients.shape)} and `grid={tuple(grid)}` do not "
            "fit: expected (batch, branch, *n_modes, channels) and a positive size for each axis."
        )
    transform = _transform(poles, coefficients, grid, conjugate_poles, check)
    expected = (2 ** (len(grid) - 1), *transform.n_modes)
    _check_shape(coefficients, "coefficients", ("batch", *expected, "channels"))
    if check:
        check_finite(coefficients, "coefficients")
    return xp.moveaxis(transform.synthesize(xp.real(coefficients), xp.imag(coefficients)), -1, 1)


def kernel_operator(
    v: Any,
    poles: Sequence[Any],
    filters: Any,
    *,
    gains: Any = None,
    conjugate_poles: bool = False,
    per_branch: bool = False,
    check: bool = True,
) -> Array:
    """Expand `v` in the band-limited basis, filter each mode, and sum again (Eq. 54).

    The result has the backend, device and precision of `v`.

    Parameters
    ----------
    v : real array, shape (batch, in_channels, *grid)
    poles : one complex array per grid axis, shape (n_modes,) or (batch, n_modes)
    filters : complex array, shape (*n_modes, out_channels, in_channels)
        Optionally with a batch axis in front.
    gains : real array, shape (batch, *n_modes, in_channels), optional
        Factors on the coefficients, so that mode k's filter is ``R_k @ diag(gains_k)``. They make
        the filter depend on the sample without a matrix per sample.
    conjugate_poles : bool
        Use the conjugate poles on the "−" branches. In the paper's operator a pole at the angle y
        also acts at −y; with this option it acts at y alone, and the transforms cost less.
    per_branch : bool
        Whether `filters` has a branch axis just before the modes. Only then can the operator
        tell y from −y, as a derivative along any axis but the first does.
    check : bool
        Whether to refuse NaN and poles outside the disk, which waits for the GPU. Shapes are
        always checked.

    Returns
    -------
    real array, shape (batch, out_channels, *grid)

    Examples
    --------
    Zero poles, every frequency and identity filters give `v` back:

    >>> v = np.random.default_rng(0).normal(size=(2, 1, 6, 5))
    >>> np.allclose(kernel_operator(v, [np.zeros(4), np.zeros(3)], np.ones((4, 3, 1, 1))), v)
    True
    """
    field = _as_field(v, check)
    xp = array_namespace(field)
    batch, *grid, in_channels = field.shape
    transform = _transform(poles, field, grid, conjugate_poles, check)
    branch_axis = (2 ** (len(grid) - 1),) if per_branch else ()
    filter_shape = (*branch_axis, *transform.n_modes, "out_channels", in_channels)
    filters = xp.astype(
        as_complex_array(filters, "filters", like=field), complex_dtype(field), copy=False
    )
    filters = _with_batch_axis(filters, "filters", batch, filter_shape)
    if check:
        check_finite(filters, "filters")
    if gains is not None:
        gains = xp.astype(_as_real(gains, "gains", check), field.dtype, copy=False)
        gains = _with_batch_axis(gains, "gains", batch, (*transform.n_modes, in_channels))
    pairs = xp.stack([xp.real(filters), xp.imag(filters)], axis=-3)
    if not per_branch:
        pairs = pairs[:, None, ...]  # one branch stands for all
    return xp.moveaxis(apply_filters(transform, field, pairs, gains), -1, 1)


def _as_real(x: Any, name: str, check: bool) -> Array:
    x = as_float_array(x, name)
    if is_complex(x):
        raise ValueError(f"`{name}` must be real; got {x.dtype}.")
    if check:
        check_finite(x, name)
    return x


def _as_field(v: Any, check: bool) -> Array:
    v = _as_real(v, "v", check)
    if v.ndim < 3 or 0 in v.shape:
        raise ValueError(
            f"`v` must have the shape (batch, channels, *grid), with no empty axis; "
            f"got {tuple(v.shape)}."
        )
    return array_namespace(v).moveaxis(v, 1, -1)


def _transform(
    poles: Sequence[Any], like: Array, grid: Sequence[int], conjugate_poles: bool, check: bool
) -> GridTransform:
    if not isinstance(poles, Sequence) or len(poles) != len(grid):
        raise ValueError(
            f"`poles` must be a list with one array for each of the {len(grid)} grid axes "
            f"{tuple(grid)}."
        )
    xp = array_namespace(like)
    sequences = []
    for axis, given in enumerate(poles):
        name = f"poles[{axis}]"
        sequence = xp.astype(
            as_pole_sequence(given, like=like, check=False), complex_dtype(like), copy=False
        )
        if sequence.shape[-1] == 0:
            raise ValueError(f"`{name}` is empty; each axis needs at least one pole.")
        if check:
            check_poles(sequence, name)
        sequences.append(_with_batch_axis(sequence, name, like.shape[0], ("n_modes",)))
    return GridTransform.from_poles(sequences, grid, conjugate_poles=conjugate_poles)


def _with_batch_axis(x: Array, name: str, batch: int, shape: tuple[int | str, ...]) -> Array:
    if x.ndim <= len(shape):
        _check_shape(x, name, shape)
        return x[None, ...]
    _check_shape(x, name, (1 if x.shape[0] == 1 else batch, *shape))
    return x


def _check_shape(x: Array, name: str, expected: tuple[int | str, ...]) -> None:
    """Compare with `expected`, in which a name stands for any size."""
    fits = x.ndim == len(expected) and all(
        isinstance(want, str) or size == want for size, want in zip(x.shape, expected, strict=True)
    )
    if not fits:
        wanted = ", ".join(map(str, expected))
        raise ValueError(f"`{name}` must have the shape ({wanted}); got {tuple(x.shape)}.")
