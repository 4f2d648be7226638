"""Incompressible flow on the periodic unit square: w_t + v·grad w = viscosity Δw + forcing.

The state is the vorticity's Fourier coefficients for wavenumbers -K … K on both axes, with K
below a third of the grid so that products do not alias. The Runge-Kutta steps are sized by the
flow's speed, where the published data took first-order steps of 1e-4.
"""

import math

import torch

from nn.pde.batch import Batch, Fields
from nn.pde.stepping import fit_step, frames

VISCOSITY = 1e-5
FORCING = 0.1
FRAME_INTERVAL = 1.0
# The step times the greatest speed and the greatest wavenumber along an axis. Runge-Kutta steps are
# stable up to 2√2, and the corner modes have √2 times that wavenumber, so this must stay below 2.
COURANT_NUMBER = 1.9
LONGEST_STEP = 0.1  # a slow flow is soon sped up by the forcing, and sooner by a stronger one


def sample(batch: Batch, *, viscosity: float = VISCOSITY, forcing: float = FORCING) -> Fields:
    """Draw trajectories like those of ``NavierStokes_V1e-5_N1200_T20.mat``."""
    flow = Flow(batch.solver_resolution, viscosity=viscosity, forcing=forcing, device=batch.device)
    stride = batch.solver_resolution // batch.resolution
    states = frames(flow.step, flow.random_state(batch), FRAME_INTERVAL, batch.n_frames + 1)
    initial, *later = (flow.vorticity(state)[:, ::stride, ::stride].clone() for state in states)
    return {"a": initial, "u": torch.stack(later, -1)}


class Flow:
    """A pseudo-spectral solver on an n by n grid, with fourth-order steps."""

    def __init__(
        self,
        n_points: int,
        *,
        viscosity: float = VISCOSITY,
        forcing: float = FORCING,
        dtype: torch.dtype = torch.float32,
        device: torch.device | str = "cpu",
    ) -> None:
        self.grid = (n_points, n_points)
        self.cutoff = cutoff = (n_points - 1) // 3
        self.modes = torch.arange(-cutoff, cutoff + 1, device=device)
        wavenumber = 2 * math.pi * self.modes.to(dtype)
        wave = wavenumber[:, None] + 1j * wavenumber
        self.wave_squared = wavenumber[:, None] ** 2 + wavenumber**2
        self.decay_rate = -viscosity * self.wave_squared
        # The factors from the vorticity to v_x + i v_y, and from its square to half of `_rate`.
        self.to_velocity = wave / self.wave_squared.clamp(min=1)  # the mean, 0 / 0, gives 0
        self.to_rate = -0.25j * wave.conj() ** 2 / n_points**2
        # The forcing is this one wave plus its conjugate.
        self.half_forcing = torch.zeros_like(wave)
        self.half_forcing[cutoff + 1, cutoff + 1] += forcing * (1 - 1j) / 2
        # A step must also be short beside the time in which viscosity damps the forced wave.
        forced_decay_rate = 8 * math.pi**2 * viscosity
        self.longest_step = LONGEST_STEP / max(1, forcing / FORCING, forced_decay_rate / 2)

    def random_state(self, batch: Batch) -> torch.Tensor:
        """Draw vorticities of covariance 2 · 7³ (49 - Δ)^-2.5 and mean zero."""
        rank = 2 * self.modes.abs() - (self.modes > 0).long()  # in the order 0, 1, -1, 2, ...
        amplitude = math.sqrt(2) * 7**1.5 * (self.wave_squared + 49) ** -1.25
        amplitude[self.cutoff, self.cutoff] = 0
        normals = torch.view_as_complex(batch.normal_modes(rank, 2).contiguous())
        return _twice_real_part(normals * (amplitude / 2))

    def vorticity(self, state: torch.Tensor) -> torch.Tensor:
        """Give the values at the points (i / n, j / n)."""
        half = state.new_zeros(len(state), self.grid[0], self.cutoff + 1)
        half[:, self.modes] = state[:, :, self.cutoff :]
        return torch.fft.irfft2(half, self.grid, norm="forward")

    def step(
        self, state: torch.Tensor, time_left: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Take one Runge-Kutta step, in which an integrating factor makes viscosity exact."""
        square = self._velocity_squared(state)
        fourth_power = torch.addcmul(square.real**2, square.imag, square.imag)  # of the speed
        speed = fourth_power.amax((1, 2), keepdim=True) ** 0.25
        stable = COURANT_NUMBER / (2 * math.pi * self.cutoff * speed)
        taken = fit_step(stable.clamp(max=self.longest_step), time_left)
        length = taken.to(speed.dtype)
        decay = torch.exp(self.decay_rate * (length / 2)).to(state.dtype)
        length = length.to(state.dtype)

        # The classical four stages, with the state and the first rate carried to the middle of
        # the step by `decay`. Their weighted sum is carried to its end, where the fourth lies.
        decayed = decay * state
        first = self._rate(square).mul_(decay)
        second = self._rate(self._velocity_squared(decayed.addcmul(first, length / 2)))
        third = self._rate(self._velocity_squared(decayed.addcmul(second, length / 2)))
        fourth = self._rate(self._velocity_squared(decayed.addcmul(third, length).mul_(decay)))
        decayed.addcmul_(first.add_(second.add_(third), alpha=2), length / 6)
        return decayed.mul_(decay).addcmul_(fourth, length / 6), taken

    def _velocity_squared(self, state: torch.Tensor) -> torch.Tensor:
        """Give (v_x + i v_y)² on the grid, times a plane wave that shifts its modes by 2K."""
        velocity = torch.fft.ifft2(state * self.to_velocity, self.grid, norm="forward")
        return velocity.mul_(velocity)

    def _rate(self, velocity_squared: torch.Tensor) -> torch.Tensor:
        """Give forcing - v·grad w, by v·grad w = Im (∂x - i ∂y)² (v_x + i v_y)² / 2.

        That takes two complex transforms, where the product of v and grad w takes five real ones.
        """
        band = slice(self.cutoff, 3 * self.cutoff + 1)
        spectrum = torch.fft.fft2(velocity_squared)[:, band, band]
        return _twice_real_part(torch.addcmul(self.half_forcing, spectrum, self.to_rate))


def _twice_real_part(spectrum: torch.Tensor) -> torch.Tensor:
    """Give the coefficients of f + conj(f) from those of f."""
    return spectrum.flip(-2, -1).conj_physical_().add_(spectrum)
