"""A run's budget and its learning rate, as pure functions, so that they need no saved state."""

import math
from dataclasses import dataclass

from nn.training.config import TrainingConfig

# The ends of the cycle, relative to its peak, are those of torch's OneCycleLR.
_ONE_CYCLE_START = 1 / 25
_ONE_CYCLE_END = _ONE_CYCLE_START / 1e4
_TICKS = 10**6  # the steps that stand for a budget of time


@dataclass(frozen=True)
class Budget:
    """The steps and the seconds that a run may take; either may be infinite."""

    steps: float
    seconds: float

    @classmethod
    def of(cls, config: TrainingConfig, steps_per_epoch: int) -> "Budget":
        """Turn the epochs into steps."""
        steps = min(config.steps or math.inf, (config.epochs or math.inf) * steps_per_epoch)
        return cls(steps, config.seconds or math.inf)

    def share_spent(self, steps: int, seconds: float) -> float:
        """Give the share of whichever is running out first; 1 or more ends the run."""
        return max(steps / self.steps, seconds / self.seconds)

    def expected_steps(self, steps: int, seconds: float) -> int:
        """Estimate the steps of the whole run, from those taken so far."""
        return max(round(steps / self.share_spent(steps, seconds)), steps)

    def rate_share(self, steps: int, seconds: float, config: TrainingConfig) -> float:
        """Give the next step's learning rate, as a share of the peak."""
        if math.isfinite(self.steps) and steps / self.steps >= seconds / self.seconds:
            return rate_share(steps, self.steps, config)
        return rate_share(min(seconds / self.seconds, 1) * (_TICKS - 1), _TICKS, config)


def rate_share(step: float, n_steps: float, config: TrainingConfig) -> float:
    """Return the share of the peak learning rate at optimizer step `step`, counted from zero."""
    if config.schedule == "constant":
        return 1.0
    if config.schedule == "cosine":
        return _half_cosine(1.0, 0.0, step / n_steps)
    peak_step = max(config.warmup_fraction * n_steps - 1, 0.0)
    if step < peak_step:
        return _half_cosine(_ONE_CYCLE_START, 1.0, step / peak_step)
    descent = (step - peak_step) / max(n_steps - 1 - peak_step, 1.0)
    return _half_cosine(1.0, _ONE_CYCLE_END, descent)


def _half_cosine(start: float, end: float, fraction: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * fraction)) / 2
