"""The analytic branches of a real field on a torus (Eqs. 44-48)."""

import itertools
from typing import Any

from array_api_compat import array_namespace

from hardy.arrays import (
    Array,
    Axes,
    as_complex_array,
    check_finite,
    resolve_axes,
    signal_and_axes,
)
from hardy.transforms import add_hilbert


def branch_signs(n_dims: int) -> tuple[tuple[int, ...], ...]:
    """List the branches as one frequency sign per axis, in the order of Eq. 44.

    Examples
    --------
    >>> branch_signs(2)
    ((1, 1), (1, -1))
    """
    if n_dims < 1:
        raise ValueError(f"Got `{n_dims=}`; a field has at least one axis.")
    return tuple((1, *rest) for rest in itertools.product((1, -1), repeat=n_dims - 1))


def reverse_grid(x: Array, axis: Axes = -1) -> Array:
    """Replace the angle t by −t along `axis` (Eq. 46): sample j moves to −j modulo N."""
    xp = array_namespace(x)
    for each in resolve_axes(x, axis):
        x = xp.roll(xp.flip(x, axis=each), 1, axis=each)
    return x


def analytic_branches(x: Any, axis: Axes | None = None) -> Array:
    """Split a real field into its analytic branches (Eq. 48).

    Parameters
    ----------
    x : real array
    axis : int or tuple of int, optional
        The axes of the torus; the last by default.

    Returns
    -------
    complex array
        Shape ``(n_branches, *x.shape)``, in the order of `branch_signs`. Each branch lies in the
        Hardy space, because its "−" axes are reversed.

    Examples
    --------
    >>> x = np.arange(12.0).reshape(3, 4)
    >>> np.allclose(combine_branches(analytic_branches(x, (0, 1)), (0, 1)), x)
    True
    """
    x, axes = signal_and_axes(x, axis)
    check_finite(x)
    branches = [add_hilbert(x, axes[0], sign=1)]
    for each in axes[1:]:
        children = []
        for parent in branches:
            children.append(add_hilbert(parent, each, sign=1))
            children.append(reverse_grid(add_hilbert(parent, each, sign=-1), each))
        branches = children
    return array_namespace(x).stack(branches)


def combine_branches(branches: Any, axis: Axes | None = None) -> Array:
    """Reverse the "−" axes back, average the branches and take the real part (Eq. 54).

    `axis` counts the axes of one branch, so this undoes ``analytic_branches(x, axis)``.
    """
    branches = as_complex_array(branches, "branches")
    xp = array_namespace(branches)
    axes = resolve_axes(branches[0, ...], axis)
    signs = branch_signs(len(axes))
    if branches.shape[0] != len(signs):
        raise ValueError(f"{len(axes)} axes have {len(signs)} branches; got {branches.shape[0]}.")
    total = 0
    for index, branch_sign in enumerate(signs):
        branch = xp.real(branches[index, ...])
        reversed_axes = [each for each, sign in zip(axes, branch_sign, strict=True) if sign < 0]
        if reversed_axes:
            branch = reverse_grid(branch, reversed_axes)
        total = total + branch
    return total / len(signs)
