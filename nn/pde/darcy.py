"""Darcy flow, -div(a grad u) = f on the unit square, with u = 0 on its boundary."""

import math

import torch

from nn.pde.batch import Batch, Fields

TOLERANCE = 2e-6  # bound on the relative error in the energy norm


def sample(batch: Batch) -> Fields:
    """Draw from the distribution of the ``piececonst`` MATLAB files."""
    n_nodes = batch.solver_resolution
    is_high = gaussian_field(batch, n_nodes, decay=2, scale=3) >= 0
    coefficient = torch.where(is_high, 12.0, 3.0).float()
    solution = solve(coefficient, 1.0, bounds=(3, 12))
    stride = (n_nodes - 1) // (batch.resolution - 1)
    return {"coeff": coefficient[:, ::stride, ::stride], "sol": solution[:, ::stride, ::stride]}


def sample_binary(batch: Batch) -> Fields:
    """Draw from a distribution fitted to neuraloperator's ``.pt`` files."""
    is_high = gaussian_field(batch, batch.solver_resolution + 1, decay=3, scale=10) >= 0
    solution = solve(torch.where(is_high, 18.0, 1.0).float(), 51.0, bounds=(1, 18))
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
    cosines = math.sqrt(2) * torch.cos(modes[:, None] * wavenumber / (n_nodes - 1))
    cosines[:, 0] = 1
    weights = batch.normal_modes(modes)[..., 0] * (scale ** (decay - 1) * amplitude)
    return cosines @ (weights @ cosines.T)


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
    center, radius = (high + low) / 2, (high - low) / 2
    n_steps = math.ceil(math.acosh(1 / TOLERANCE) / math.acosh(center / radius))
    n_cells = coefficient.shape[-1] - 1
    faces_x = (coefficient[:, 1:, 1:-1] + coefficient[:, :-1, 1:-1]) / 2
    faces_y = (coefficient[:, 1:-1, 1:] + coefficient[:, 1:-1, :-1]) / 2
    poisson = _PoissonSolver(n_cells, coefficient)

    solution, update = torch.zeros_like(coefficient), torch.zeros_like(coefficient)
    inner = update[:, 1:-1, 1:-1]
    residual = inner + source / n_cells**2
    inner += poisson(residual) / center
    ratio = radius / center
    for _ in range(n_steps - 1):
        solution += update
        # Differences of fluxes, unlike a weighted sum of five values, lose no digits in float32.
        residual += update[:, :, 1:-1].diff(dim=1).mul_(faces_x).diff(dim=1)
        residual += update[:, 1:-1].diff(dim=2).mul_(faces_y).diff(dim=2)
        previous, ratio = ratio, 1 / (2 * center / radius - ratio)
        inner.mul_(ratio * previous).add_(poisson(residual), alpha=2 * ratio / radius)
    return solution + update


class _PoissonSolver:
    """The inverse of the five-point Laplacian on the inner nodes, which sines diagonalize."""

    def __init__(self, n_cells: int, like: torch.Tensor) -> None:
        modes = torch.arange(1, n_cells, dtype=torch.float64, device=like.device)
        angle = math.pi * modes / n_cells
        eigenvalue = 4 * torch.sin(angle / 2) ** 2
        self.sines = torch.sin(modes[:, None] * angle).to(like)
        self.factor = ((2 / n_cells) ** 2 / (eigenvalue[:, None] + eigenvalue)).to(like)

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        return self._transform(self._transform(values).mul_(self.factor))

    def _transform(self, values: torch.Tensor) -> torch.Tensor:
        return torch.bmm(self.sines.expand_as(values), values @ self.sines)
