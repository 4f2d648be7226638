"""An experiment: poles that are put on the input's shocks, and so cannot collapse to the origin.

Their angles are measured, as in greedy AFD, and only how far they go out is learned.
"""

import math

import torch

from nn.domain import Axis
from nn.poles import FixedPoles

N_PEAKS = 4
UNMOVED_SHARE = 1 / 3  # of the poles, which keep the low frequencies global
_BINS_PER_MODE = 4
_FLOOR = 0.05  # of the mean steepness; it covers the ripple of the smoothing


class PeakPoles(FixedPoles):
    """Learned poles, drawn to the places where the input is steep.

    The poles of an axis take its `N_PEAKS` steepest places in turn, each round nearer to the
    circle. A peak that hardly stands out leaves its poles where they were learned.
    """

    def __init__(self, model):
        n_modes, channels = model.config.n_modes, model.config.in_channels
        super().__init__(n_modes, learned=True)
        model.register_forward_pre_hook(self._keep_input)
        self.channel_logits = torch.nn.Parameter(torch.zeros(channels))
        self.log_reach = torch.nn.Parameter(torch.zeros(sum(n_modes)))
        self.threshold = torch.nn.Parameter(torch.full((len(n_modes),), 1.5))

    def _keep_input(self, model, arguments):
        self.input = model.normalization.encode(arguments[0]).movedim(1, -1)

    def in_plane(self, axes):
        """Blend each learned point with one that lies on a peak."""
        x, weights = self.input, (4 * self.channel_logits).softmax(0)
        found, reaches, is_moved = [], [], []
        for index, (axis, n_modes) in enumerate(zip(axes, self.n_modes, strict=True)):
            steepness = (_steepness(x, index + 1, axis) * weights).sum(-1)
            angle, height = _peaks(steepness, axis, max(_BINS_PER_MODE * n_modes, N_PEAKS))
            pull = torch.sigmoid(4 * (height - self.threshold[index]))
            peaks = torch.stack([angle.cos(), angle.sin(), pull], dim=-1)
            found.append(peaks.repeat(1, math.ceil(n_modes / N_PEAKS), 1)[:, :n_modes])
            order = torch.arange(n_modes, dtype=x.dtype, device=x.device) / n_modes
            # From about 1 − 4/K to 1 − 0.75/K in radius.
            reaches.append(math.sqrt(n_modes / 18) * 3.5**order)
            is_moved.append(order >= UNMOVED_SHARE)
        direction, pull = torch.cat(found, dim=1).split([2, 1], dim=-1)
        reach = torch.cat(reaches) * self.log_reach.exp()
        pull = pull * torch.cat(is_moved)[:, None]
        return torch.lerp(super().in_plane(axes), direction * reach[:, None], pull)


def _steepness(x: torch.Tensor, dim: int, axis: Axis) -> torch.Tensor:
    """Return the total variation between each sample and the next: ``(batch, steps, channels)``.

    Unlike the squared slope, its integral does not grow with the resolution at a jump.
    """
    closing = x.narrow(dim, 0 if axis.periodic else -1, 1)
    steps = torch.diff(x, dim=dim, append=closing).abs()
    others = [each for each in range(1, x.ndim - 1) if each != dim]
    return steps.mean(others) if others else steps


def _peaks(steepness: torch.Tensor, axis: Axis, n_bins: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the angles of the highest peaks, and the logarithms of their heights over the mean."""
    total = steepness.sum(-1, keepdim=True)
    spectrum = torch.fft.rfft(steepness / total.clamp_min(1e-12), n=axis.period)
    spectrum = spectrum[:, : n_bins // 2 + 1]
    frequency = torch.arange(spectrum.shape[-1], dtype=total.dtype, device=total.device)
    blur = torch.exp(-2 * (math.pi / n_bins * frequency) ** 2)  # a Gaussian, one bin wide
    density = torch.fft.irfft(spectrum * blur, n=n_bins, norm="forward")
    level = (density.clamp_min(0) + _FLOOR).log()
    rise, fall = level - level.roll(1, -1), level - level.roll(-1, -1)
    is_peak = (rise > 0) & (fall >= 0)
    height, bins = torch.where(is_peak, level, math.log(_FLOOR)).topk(N_PEAKS)
    rise, fall = (each.gather(-1, bins).clamp_min(0) for each in (rise, fall))
    position = bins + 0.5 * (rise - fall) / (rise + fall + 1e-3)  # the top of the parabola
    return 2 * math.pi * (position / n_bins + (axis.offset + 0.5) / axis.period), height
