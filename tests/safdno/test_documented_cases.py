"""Each row of the table of cases in docs/own-data.md, on files made for it."""

import re
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import netcdf_file

import nn
from support.data_files import noise
from support.small_problems import TINY, succeed

PAGE = (Path(__file__).parents[2] / "docs" / "own-data.md").read_text(encoding="utf-8")
TABLE = PAGE.split("## Find your case")[1].split("\n## ")[0]
ROWS = dict(re.findall(r"^\| (.+) \| `([^`]+)` \|$", TABLE, re.MULTILINE))
FIELD, FRAMES = noise(4, 6, 5), noise(4, 12, 6, 5)
SUBSETS = {"x_train": FIELD, "y_train": FIELD, "x_test": -FIELD, "y_test": -FIELD}

# The first words of a row: the arrays of each file, and the model's inputs and grid axes.
CASES = {
    "Arrays": ([{"x": noise(4, 6, 5, 3), "y": FIELD}], 3, 2),
    "Other names": ([dict.fromkeys(["perm", "source", "head"], FIELD)], 2, 2),
    "An NPY": ([SUBSETS], 1, 2),
    "`x_train`": ([SUBSETS], 1, 2),
    "No separate": ([{"x": noise(910, 8), "y": noise(910, 8)}], 1, 1),
    "A number": ([{"x": FIELD, "nu": noise(4), "y": FIELD}], 2, 2),
    "Trajectories": ([{"u": FRAMES}], 4, 2),
    "One long": ([{"u": noise(1000, 6, 5)}], 1, 2),
    "A forcing": ([{"wind": FRAMES, "u": -FRAMES}], 3, 2),
    "Targets at": ([{"f": FIELD, "u": noise(4, 7), "positions": np.full((7, 2), 0.5)}], 1, 2),
    "A file for": ([{"k": field, "p": field} for field in FIELD], 1, 2),
    "NetCDF": ([{"sst": np.where(FIELD[0] > 1, np.nan, u), "depth": u[0]} for u in FRAMES], 2, 2),
    "A curved": ([dict.fromkeys("XYu", FIELD)], 2, 2),
    "A response": ([{"load": FIELD, "u": FRAMES}], 2, 2),
    "Volumes": ([{"x": FRAMES, "y": FRAMES}], 1, 3),
}


def write(path, arrays):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    elif path.suffix == ".npy":
        for name, values in arrays.items():
            np.save(name, values)
    elif "sst" in arrays:
        with netcdf_file(path.with_suffix(".nc"), "w") as file:
            names = ("time", "lat", "lon")
            for name, size in zip(names, arrays["sst"].shape, strict=True):
                file.createDimension(name, size)
            for name, values in arrays.items():
                file.createVariable(name, "f", names[-values.ndim :])[:] = values
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)


@pytest.mark.parametrize("start", CASES)
def test_a_row_trains_the_model_that_it_promises(start, tmp_path, monkeypatch):
    assert len(ROWS) == len(CASES)
    [words] = [shlex.split(text) for case, text in ROWS.items() if case.startswith(start)]
    files, in_channels, n_dims = CASES[start]
    monkeypatch.chdir(tmp_path)
    for number, arrays in enumerate(files):
        path = Path(words[0], f"{number}.h5") if len(files) > 1 else Path(words[0])
        path.parent.mkdir(exist_ok=True)
        write(path, arrays)
    quick = [*TINY, "--epochs", 1, "--batch-size", 1000, "--no-plots"]
    succeed("train", *words, *quick, "--out", "run")
    config = nn.load("run").config
    assert (config.in_channels, config.n_dims) == (in_channels, n_dims)
