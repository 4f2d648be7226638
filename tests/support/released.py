"""The data and the commands from which release 0.1.0 made tests/nn/experiments/format-1."""

import numpy as np
from scipy.io import netcdf_file

_COMMON = "ocean.nc --targets sst --fill-missing 280 --samples :6 --test-samples 6: --modes 2"
_COMMON += " --hidden-channels 2 --layers 1 --epochs 4 --precision float32 --no-plots"
TRAIN = f"train {_COMMON} --preset paper-learned-poles --model-option layer=augmented"
TRAIN += " --weight-decay 0 --out run"  # stopped after two epochs
COMPARE = f"compare {_COMMON} --models default --model-option filters=static --seeds 1"
COMPARE += " --learning-rate 0.01 --out comparison"


def write_ocean():
    """Write a file with coordinates that the release did not read: falling, uneven, periodic."""
    coordinates = {
        "run": np.arange(8),
        "time": np.arange(5) ** 2,
        "lat": [60, 50, 45, 42, 40],
        "lon": 60 * np.arange(6),
    }
    sst = 280 + (np.arange(8 * 5 * 5 * 6) ** 2 % 23).reshape(8, 5, 5, 6) / 4
    sst[..., 2, 3] = np.nan
    with netcdf_file("ocean.nc", "w") as file:
        for name, values in coordinates.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "d", (name,))[:] = values
        file.createVariable("sst", "f", tuple(coordinates))[:] = sst
