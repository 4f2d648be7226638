"""A quadrature on the circle that is exact for rational functions with given poles."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_BISECTIONS = 56  # halve 2 pi until it is below one unit of rounding


def rational_rule(
    poles: ArrayLike, *, degree: int = 0
) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    r"""Find nodes and weights that give the inner product of Eq. 5 exactly.

    An even grid would need about ``36 / (1 - |a|)`` points. This rule needs one per
    pole, however near the circle: its nodes are the points at which the Blaschke product
    :math:`\Phi` with zeros at the poles (and ``degree + 1`` more at the origin) takes one
    value, and its weights are :math:`1 / |\Phi'|`. It is the Clark measure of
    :math:`\Phi`, also called the rational Szegő rule.

    Parameters
    ----------
    poles : (n_modes,) array_like
        Points of the open unit disk.
    degree : int
        The rule is exact for ``f * conj(g)`` whenever `f` and `g` are sums of a
        polynomial of this degree and a rational function with these poles.

    Returns
    -------
    nodes, weights : (n_modes + degree + 1,) ndarray

    Examples
    --------
    >>> nodes, weights = rational_rule([0.999999])
    >>> kernel = np.sqrt(1 - 0.999999**2) / (1 - 0.999999 * nodes)
    >>> len(nodes), round(float(weights @ abs(kernel) ** 2), 8)
    (2, 1.0)
    """
    zeros = np.asarray(poles, dtype=complex)[:, None]
    n_nodes = len(zeros) + degree + 1

    def phase(angle: NDArray[np.float64]) -> NDArray[np.float64]:
        return n_nodes * angle + 2 * np.angle(1 - zeros * np.exp(-1j * angle)).sum(axis=0)

    lower, width = np.full(n_nodes, -np.pi), 2 * np.pi
    levels = phase(lower) + 2 * np.pi * (np.arange(n_nodes) + 0.5)
    for _ in range(_BISECTIONS):  # the phase only rises, by 2 pi for each zero
        width /= 2
        lower = np.where(phase(lower + width) < levels, lower + width, lower)
    nodes = np.exp(1j * lower)
    poisson_kernels = (1 - abs(zeros) ** 2) / abs(nodes - zeros) ** 2
    return nodes, 1 / (degree + 1 + poisson_kernels.sum(axis=0))
