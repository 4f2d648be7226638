"""The model that a plain `safdno train` builds, and the size of the demo.

The default training settings are those of `nn.training.TrainingConfig`.
"""

from typing import Any

_MOST_MODES = {1: 48, 2: 24, 3: 12}  # on each axis, by the number of axes


def model_size(grid: tuple[int, ...]) -> dict[str, Any]:
    """Choose options of `nn.SAFDNO` for a training grid."""
    n_modes = tuple(min(max(size // 2, 2), _MOST_MODES[len(grid)]) for size in grid)
    return {"n_modes": n_modes, "hidden_channels": 32, "n_layers": 4}


DEMO_TRAINING_SAMPLES = 600
DEMO_TEST_SAMPLES = 100
DEMO_RESOLUTIONS = (33, 65)  # trained on the first, tested on each, solved on the last
DEMO_MODEL: dict[str, Any] = {}
DEMO_TRAINING: dict[str, Any] = {"epochs": 10, "augment": ("flip", "swap")}
