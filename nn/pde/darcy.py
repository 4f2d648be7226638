"""Darcy flow, -div(a grad u) = f on the unit square, with u = 0 on its boundary.

Five-point differences at the nodes j / (R - 1) are solved by Chebyshev iteration, preconditioned
with a fast Poisson solver. The binary variant is stored at the points j / R.
"""

import math
from collections.abc import Callable

import scipy  # it loads `fft` at the first use, which spares every command a fifth of a second
import torch

from nn.pde.batch import Batch, Fields
from nn.pde.trigonometric import transform_2d

TOLERANCE = 2e-6  # bound on the relative error in the energy norm


def sample(
    batch: Batch,
    *,
    low_coefficient: float = 3.0,
    high_coefficient: float = 12.0,
    source: float = 1.0,
) -> Fields:
    """Draw from the distribution of the ``piececonst`` MATLAB files."""
    n_nodes = batch.solver_resolution
    is_high = gaussian_field(batch, n_nodes, decay=2, scale=3) >= 0
    coefficient = torch.where(is_high, high_coefficient, low_coefficient).float()
    solution = solve(coefficient, source, bounds=(low_coefficient, high_coefficient))
    stride = (n_nodes - 1) // (batch.resolution - 1)
    return {"coeff": coefficient[:, ::stride, ::stride], "sol": solution[:, ::stride, ::stride]}


def sample_binary(
    batch: Batch,
    *,
    low_coefficient: float = 1.0,
    high_coefficient: float = 18.0,
    source: float = 51.0,
) -> Fields:
    """Draw from a distribution fitted to neuraloperator's ``.pt`` files."""
    is_high = gaussian_field(batch, batch.solver_resolution + 1, decay=3, scale=10) >= 0
    coefficient = torch.where(is_high, high_coefficient, low_coefficient).float()
    solution = solve(coefficient, source, bounds=(low_coefficient, high_coefficient))
    kept = slice(0, -1, batch.solver_resolution // batch.resolution)
    return {"x": is_high[:, kept, kept], "y": solution[:, kept, kept]}


def gaussian_field(batch: Batch, n_nodes: int, *, decay: float, scale: float) -> torch.Tensor:
    r"""Draw fields of mean zero and covariance :math:`τ^{2α-2} (-Δ + τ^2)^{-α}` at the nodes.

    The Laplacian has Neumann conditions, `decay` is α and `scale` is τ. Double precision keeps
    the sign of the field the same on every device.
    """
    modes = torch.arange(n_nodes, device=batch.device)
    wavenumber = math.pi * modes.double()
    amplitude = (wavenumber[:, None] ** 2 + wavenumber**2 + scale**2) ** (-decay / 2)
    amplitude[0, 0] = 0
    # The modes are 1 and √2 cos(πkx), and the transform doubles all but its first and last terms.
    weight = torch.full_like(wavenumber, math.sqrt(0.5))
    weight[0], weight[-1] = 1, math.sqrt(2)
    amplitude *= scale ** (decay - 1) * weight[:, None] * weight
    return transform_2d(batch.normal_modes(modes)[..., 0] * amplitude, scipy.fft.dctn)


def solve(
    coefficient: torch.Tensor, source: torch.Tensor | float, *, bounds: tuple[float, float]
) -> torch.Tensor:
    """Solve the five-point scheme whose face coefficient is the mean of its two nodes.

    Preconditioned by the Laplacian, the operator has its spectrum within `bounds`, on any grid.
    Chebyshev iteration then reaches `TOLERANCE` in a number of steps that is known in advance,
    with no inner product and no wait for the device.

    Parameters
    ----------
    coefficient : tensor, (batch, n, n)
        Values at the nodes j / (n - 1), between the two `bounds`, which must differ.
    source : number or tensor, (n - 2, n - 2)
        The right-hand side at the inner nodes.
    bounds : (float, float)
        Least and greatest coefficient.
    """
    low, high = bounds
    if not 0 < low < high:
        raise ValueError(
            f"The low coefficient must be positive and below the high one; got {low} and {high}."
        )
    center, radius = (high + low) / 2, (high - low) / 2
    n_steps = math.ceil(math.acosh(1 / TOLERANCE) / math.acosh(center / radius))
    n_cells = coefficient.shape[-1] - 1
    faces_x = (coefficient[:, 1:, 1:-1] + coefficient[:, :-1, 1:-1]) / 2
    faces_y = (coefficient[:, 1:-1, 1:] + coefficient[:, 1:-1, :-1]) / 2
    poisson = _poisson_solver(n_cells, coefficient)

    # Each update is a multiple of the last one plus one of the preconditioned residual. `inner`
    # is a view of it, so its boundary stays zero.
    solution, update = torch.zeros_like(coefficient), torch.zeros_like(coefficient)
    inner = update[:, 1:-1, 1:-1]
    residual = inner + source / n_cells**2
    inner += poisson(residual) / center
    ratio = radius / center  # of successive Chebyshev polynomials, at center / radius
    for _ in range(n_steps - 1):
        solution += update
        # Differences of fluxes, unlike a weighted sum of five values, lose no digits in float32.
        residual += update[:, :, 1:-1].diff(dim=1).mul_(faces_x).diff(dim=1)
        residual += update[:, 1:-1].diff(dim=2).mul_(faces_y).diff(dim=2)
        previous, ratio = ratio, 1 / (2 * center / radius - ratio)
        inner.mul_(ratio * previous).add_(poisson(residual), alpha=2 * ratio / radius)
    return solution + update


def _poisson_solver(n_cells: int, like: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    """Invert the five-point Laplacian on the inner nodes, which sines diagonalize."""
    modes = torch.arange(1, n_cells, dtype=like.dtype, device=like.device)
    eigenvalue = 4 * torch.sin(modes * (math.pi / 2 / n_cells)) ** 2
    factor = (2 * n_cells) ** -2 / (eigenvalue[:, None] + eigenvalue)
    sines = scipy.fft.dstn
    return lambda values: transform_2d(transform_2d(values, sines).mul_(factor), sines)
