"""Learning-rate schedules, as pure functions of the step, so that they need no saved state."""

import math

from nn.training.config import TrainingConfig

# The ends of the cycle, relative to its peak, are those of torch's OneCycleLR.
_ONE_CYCLE_START = 1 / 25
_ONE_CYCLE_END = _ONE_CYCLE_START / 1e4


def learning_rate_at(step: int, n_steps: int, config: TrainingConfig) -> float:
    """Return the learning rate of optimizer step `step`, counted from zero."""
    if config.schedule == "cosine":
        return config.learning_rate * _half_cosine(1.0, 0.0, step / n_steps)
    peak_step = max(config.warmup_fraction * n_steps - 1, 0.0)
    if step < peak_step:
        return config.learning_rate * _half_cosine(_ONE_CYCLE_START, 1.0, step / peak_step)
    descent = (step - peak_step) / max(n_steps - 1 - peak_step, 1.0)
    return config.learning_rate * _half_cosine(1.0, _ONE_CYCLE_END, descent)


def _half_cosine(start: float, end: float, fraction: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * fraction)) / 2
