"""The kernel operator as a linear map: adjoint, matrix, norm, bound and integral kernel."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from array_api_compat import array_namespace, device

import hardy
import tm
from hardy.arrays import (
    Array,
    as_complex_array,
    as_float_array,
    is_complex,
    real_dtype,
    to_numpy,
)
from operators.kernel import kernel_operator
from tm.bases.rational import as_pole_sequence

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

MAX_DENSE_ENTRIES = 2**28  # of a matrix or an integral kernel: 2 GiB of doubles
_CHUNK_ENTRIES = 2**20  # of the fields and coefficients that are in memory at once
_SVD_SIDE = 128  # up to this size a dense SVD is quicker than Lanczos


class KernelOperator:
    """The operator of Eq. 54 for fixed poles and filters, on one grid.

    Arrays that it returns have the backend, device and precision of `filters`. Norms and the
    adjoint refer to the mean over the grid (Eq. 5), summed over the channels.

    Parameters
    ----------
    poles : one complex array per grid axis, shape (n_modes,)
    filters : complex array, shape (*n_modes, out_channels, in_channels)
    grid : tuple of int
    gains : real array, shape (*n_modes, in_channels), optional
    conjugate_poles, per_branch : bool
        As in `kernel_operator`, but nothing has a batch axis.

    Attributes
    ----------
    filters : complex array
        With the gains multiplied in.

    Examples
    --------
    These poles and filters attain the bound:

    >>> K = KernelOperator([[0.5**0.5, 0]], [[[1]], [[-1]]], (64,))
    >>> round(K.norm(), 6), round(K.bound(), 6)
    (1.414214, 1.414214)
    """

    def __init__(
        self,
        poles: Sequence[Any],
        filters: Any,
        grid: Sequence[int],
        *,
        gains: Any = None,
        conjugate_poles: bool = False,
        per_branch: bool = False,
    ) -> None:
        self.grid = tuple(map(operator.index, grid))
        n_dims = len(self.grid)
        if not n_dims or min(self.grid) < 1 or len(poles) != n_dims:
            raise ValueError(
                f"Got `grid={self.grid}` and {len(poles)} arrays of poles; each axis needs a "
                "positive size and one array."
            )
        filters = as_complex_array(filters, "filters", like=poles[0])
        xp = array_namespace(filters)
        self.poles = [xp.astype(as_pole_sequence(a, like=filters), filters.dtype) for a in poles]
        self.conjugate_poles, self.per_branch = conjugate_poles, per_branch
        if gains is not None:
            gains = xp.asarray(as_float_array(gains, "gains"), device=device(filters))
        _check_no_batch(self.poles, filters, gains, per_branch=per_branch)
        self.out_channels, self.in_channels = filters.shape[-2:]
        # Applying the operator to one point checks every other shape and value.
        point_shape = (1, self.in_channels) + (1,) * n_dims
        one_point = xp.ones(point_shape, dtype=real_dtype(filters), device=device(filters))
        kernel_operator(one_point, self.poles, filters, gains=gains, per_branch=per_branch)
        if gains is not None:
            filters = filters * xp.astype(gains, filters.dtype)[..., None, :]
        self.filters = filters

    def __repr__(self) -> str:
        n_modes = tuple(a.shape[0] for a in self.poles)
        channels = f"{self.in_channels} -> {self.out_channels} channels"
        return f"<KernelOperator: grid {self.grid}, modes {n_modes}, {channels}>"

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the matrix; a field is flattened in C order, channels first."""
        n_points = math.prod(self.grid)
        return self.out_channels * n_points, self.in_channels * n_points

    def __call__(self, v: Any) -> Array:
        """Apply the operator to real fields of shape ``(..., in_channels, *grid)``."""
        return self._on_fields(self._apply, v, "v", self.in_channels)

    def adjoint(self, u: Any) -> Array:
        """Apply the adjoint to real fields of shape ``(..., out_channels, *grid)``.

        Conjugate-transposing the filters is not enough. Analysis weighs the frequencies by the
        analytic signal's multiplier W and synthesis does not, so K(R)* = W K(R*) W⁻¹.
        """
        return self._on_fields(self._apply_adjoint, u, "u", self.out_channels)

    def to_matrix(self) -> Array:
        """Build the real matrix, of shape `shape`."""
        _check_dense_size(self.shape, "matrix")
        xp, where = array_namespace(self.filters), device(self.filters)
        n_rows, n_columns = self.shape
        dtype = real_dtype(self.filters)
        matrix = xp.empty(self.shape, dtype=dtype, device=where)
        n_coefficients = 2 ** len(self.grid) * math.prod(a.shape[0] for a in self.poles)
        per_column = max(*self.shape, n_coefficients * max(self.filters.shape[-2:]))
        step = max(1, _CHUNK_ENTRIES // per_column)
        for start in range(0, n_columns, step):  # a column is the image of an impulse
            count = min(step, n_columns - start)
            impulses = xp.eye(count, n_columns, k=start, dtype=dtype, device=where)
            images = self._apply(xp.reshape(impulses, (count, self.in_channels, *self.grid)))
            matrix[:, start : start + count] = xp.reshape(images, (count, n_rows)).T
        return matrix

    def to_linear_operator(self) -> "LinearOperator":
        """Wrap the operator and its adjoint for `scipy.sparse.linalg`, with no matrix.

        The result takes and returns NumPy vectors on every backend. It extends to complex
        vectors as the real matrix does.
        """
        from scipy.sparse.linalg import LinearOperator  # slow to import, and rarely needed

        xp = array_namespace(self.filters)
        dtype = np.float32 if self.filters.dtype == xp.complex64 else np.float64

        def on_columns(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
            def multiply(x: np.ndarray) -> np.ndarray:
                if np.iscomplexobj(x):
                    return multiply(x.real) + 1j * multiply(x.imag)
                rows = np.array(np.reshape(x, (len(x), -1)).T, dtype=dtype, order="C")
                fields = rows.reshape(len(rows), -1, *self.grid)
                images = function(xp.asarray(fields, device=device(self.filters)))
                return to_numpy(images).reshape(len(rows), -1).T

            return multiply

        forward, backward = on_columns(self._apply), on_columns(self._apply_adjoint)
        return LinearOperator(
            self.shape, forward, rmatvec=backward, matmat=forward, rmatmat=backward, dtype=dtype
        )

    def norm(self, *, tolerance: float | None = None) -> float:
        """Compute the operator norm, which is the matrix's largest singular value.

        A small operator gets a dense SVD. A large one gets the Lanczos method from a fixed random
        start, which approaches the norm from below.

        Parameters
        ----------
        tolerance : float, optional
            The relative residual at which Lanczos stops; by default the square root of the
            precision. The error of the norm is smaller, and usually near its square.
        """
        from scipy.sparse.linalg import eigsh

        if tolerance is not None and not 0 < tolerance < 1:
            raise ValueError(f"Got `{tolerance=}`; choose a value between 0 and 1.")
        if self.shape[1] <= _SVD_SIDE:
            return float(np.linalg.norm(to_numpy(self.to_matrix()).astype(float), 2))
        linear = self.to_linear_operator()
        start = np.random.default_rng(0).standard_normal(self.shape[1], dtype=linear.dtype)
        scale = abs(linear @ start).max()  # keeps the square of the norm from underflowing
        if not scale:
            return 0.0
        (largest,) = eigsh(
            (linear.T / scale) @ (linear / scale),
            k=1,
            v0=start,
            tol=tolerance or float(np.finfo(linear.dtype).eps) ** 0.5,
            return_eigenvectors=False,
        )
        return float(scale) * math.sqrt(largest)

    def filter_norm(self) -> float:
        """Compute the constant M of Proposition 2: the filters' largest norm, gains included."""
        return self._filter_norm

    def bound(self) -> float:
        """Compute 2^(d/2) M, which bounds the norm for all poles. Proposition 2 states 2^d M."""
        return 2 ** (len(self.grid) / 2) * self.filter_norm()

    def integral_kernel(self) -> Array:
        """Evaluate the kernel κ(z, ζ) of Eq. 51 on the grid, with the band-limited basis.

        Returns
        -------
        complex array, shape (branch, *grid, *grid, out_channels, in_channels)
            Indexed by z, then ζ. The mean over ζ of κ times an analytic branch is that branch's
            output (Eq. 52). The branches differ only with `conjugate_poles` or `per_branch`.
        """
        xp, n_dims = array_namespace(self.filters), len(self.grid)
        branches = hardy.branch_signs(n_dims)
        _check_dense_size((len(branches), *self.shape), "integral kernel")
        kernels = []
        for index, signs in enumerate(branches):
            kernel = self.filters[index, ...] if self.per_branch else self.filters
            for poles, n_points, sign in zip(self.poles, self.grid, signs, strict=True):
                if self.conjugate_poles and sign < 0:
                    poles = xp.conj(poles)
                basis = tm.band_limited_basis(poles, n_points, check=False)
                # The leading axis of modes becomes two trailing ones, z and ζ.
                kernel = (xp.moveaxis(kernel, 0, -1)[..., None, :] * basis.T) @ xp.conj(basis)
            z_axes, zeta_axes = range(2, kernel.ndim, 2), range(3, kernel.ndim, 2)
            kernels.append(xp.permute_dims(kernel, (*z_axes, *zeta_axes, 0, 1)))
        return xp.stack(kernels)

    @cached_property
    def _filter_norm(self) -> float:
        xp = array_namespace(self.filters)
        return float(to_numpy(xp.max(xp.linalg.svdvals(self.filters))))

    @cached_property
    def _adjoint_filters(self) -> Array:
        xp, transposed = array_namespace(self.filters), self.filters.mT
        flat = xp.reshape(transposed, (-1,))  # lays them out anew once, not on each application
        return xp.reshape(xp.conj(flat), transposed.shape)

    def _on_fields(self, apply: Callable[[Array], Array], x: Any, name: str, width: int) -> Array:
        xp, expected = array_namespace(self.filters), (width, *self.grid)
        x = xp.asarray(as_float_array(x, name), device=device(self.filters))
        if tuple(x.shape[-len(expected) :]) != expected or is_complex(x):
            raise ValueError(
                f"`{name}` must be real, with a shape that ends in {expected}; "
                f"got {x.dtype} of shape {tuple(x.shape)}."
            )
        images = apply(xp.reshape(xp.astype(x, real_dtype(self.filters)), (-1, *expected)))
        return xp.reshape(images, (*x.shape[: -len(expected)], *images.shape[1:]))

    def _apply(self, fields: Array, filters: Array = None) -> Array:
        return kernel_operator(
            fields,
            self.poles,
            self.filters if filters is None else filters,
            conjugate_poles=self.conjugate_poles,
            per_branch=self.per_branch,
            check=False,
        )

    def _apply_adjoint(self, fields: Array) -> Array:
        # Along one axis W = 2 − P and W⁻¹ = (1 + P) / 2, with P from `_unpaired`.
        for axis in range(2, fields.ndim):
            fields = (fields + _unpaired(fields, axis)) / 2
        fields = self._apply(fields, self._adjoint_filters)
        for axis in range(2, fields.ndim):
            fields = 2 * fields - _unpaired(fields, axis)
        return fields


def _check_no_batch(
    poles: Sequence[Array], filters: Array, gains: Array | None, *, per_branch: bool
) -> None:
    n_dims = len(poles)
    if per_branch:
        filter_axes, n_filter_axes = "branch, *n_modes, out, in", n_dims + 3
    else:
        filter_axes, n_filter_axes = "*n_modes, out, in", n_dims + 2
    poles_fit = all(each.ndim == 1 for each in poles)
    filters_fit = filters.ndim == n_filter_axes and 0 not in filters.shape
    gains_fit = gains is None or gains.ndim == n_dims + 1
    if not (poles_fit and filters_fit and gains_fit):
        raise ValueError(
            f"Expected `poles` (n_modes,), `filters` ({filter_axes}) and `gains` (*n_modes, in), "
            "with no batch axis: pick one sample. Got poles "
            f"{[tuple(each.shape) for each in poles]} and filters {tuple(filters.shape)}."
        )


def _unpaired(x: Array, axis: int) -> Array:
    """Project on the frequencies that are their own negatives: zero, and Nyquist if it exists."""
    xp, n_points = array_namespace(x), x.shape[axis]
    mean = xp.mean(x, axis=axis, keepdims=True)
    if n_points % 2:
        return mean
    nyquist = 1 - 2 * (xp.arange(n_points, device=device(x)) % 2)
    along_axis = [n_points if each == axis else 1 for each in range(x.ndim)]
    nyquist = xp.reshape(xp.astype(nyquist, x.dtype), tuple(along_axis))
    return mean + nyquist * xp.mean(nyquist * x, axis=axis, keepdims=True)


def _check_dense_size(shape: tuple[int, ...], what: str) -> None:
    if math.prod(shape) > MAX_DENSE_ENTRIES:
        raise ValueError(
            f"The {what} would have {math.prod(shape):,} entries, and the limit is "
            f"{MAX_DENSE_ENTRIES:,}. Use `to_linear_operator`, or fewer points or channels."
        )
