"""Writing generated data: layouts, the mark, resuming, and never replacing a file."""

import itertools
import json
import random
import signal
import subprocess
import sys
from functools import partial

import h5py
import numpy as np
import pytest
import scipy.io
import torch

from nn import pde
from nn.data import open_dataset
from nn.pde import formats
from safdno.cli import main
from support.generated import SMALL

write_darcy = partial(pde.write, "darcy", n_samples=6, batch_size=2, **SMALL["darcy"])


def load(path):
    """Read the arrays and the mark with the format's usual library."""
    if path.suffix == ".npy":
        files = path.parent.glob(f"{path.stem}_*.npy")
        arrays = {file.stem.partition("_")[2]: np.load(file) for file in files}
        return arrays, json.loads(path.with_suffix(".json").read_text())
    if path.suffix == ".hdf5":
        with h5py.File(path) as file:
            arrays = {name: values[()] for name, values in file.items()} | dict(file.attrs)
    elif path.suffix == ".mat":
        arrays = {name: v for name, v in scipy.io.loadmat(path).items() if name[0] != "_"}
    elif path.suffix == ".npz":
        with np.load(path) as file:
            arrays = dict(file)
    else:
        arrays = torch.load(path, weights_only=True)
    return arrays, json.loads(np.asarray(arrays.pop("generated")).item())


def interrupt_after(n_samples):
    def progress(done, _):
        if done >= n_samples:
            raise KeyboardInterrupt

    return progress


def assert_is_the_unbroken_run(path):
    arrays, _ = load(path)
    for name, values in pde.generate("darcy", 6, batch_size=2, **SMALL["darcy"]).items():
        assert np.array_equal(arrays[name], values)
    assert list(path.parent.iterdir()) == [path]


LINE = {"x-coordinate": (32,), "t-coordinate": (4,)}
SQUARE = {"x-coordinate": (8,), "y-coordinate": (8,), "t-coordinate": (4,)}
GAS = ["density", "pressure", "Vx", "Vy"]
PUBLISHED = {
    "darcy": (".mat", {"coeff": (5, 9, 9), "sol": (5, 9, 9)}),
    "darcy-pt": (".pt", {"x": (5, 8, 8), "y": (5, 8, 8)}),
    "navier-stokes": (".mat", {"a": (5, 8, 8), "u": (5, 8, 8, 3), "t": (1, 3)}),
    "burgers": (".hdf5", {"tensor": (5, 3, 32)} | LINE),
    "reaction-diffusion": (".hdf5", {"tensor": (5, 3, 32)} | LINE),
    "cfd-1d": (".hdf5", dict.fromkeys(GAS[:3], (5, 3, 32)) | LINE),
    "cfd-2d": (".hdf5", dict.fromkeys(GAS, (5, 3, 8, 8)) | SQUARE),
    "curved-pipe": (".npy", {"X": (5, 9, 9), "Y": (5, 9, 9), "Q": (5, 3, 9, 9)}),
}


@pytest.mark.parametrize("problem", pde.PROBLEMS)
def test_file_has_the_published_layout_and_the_mark(problem, device, tmp_path):
    suffix, shapes = PUBLISHED[problem]
    options = SMALL[problem] | {"seed": 7, "batch_size": 2, "device": device}
    written = pde.write(problem, tmp_path / f"set{suffix}", 5, **options)
    assert sorted(written) == sorted(tmp_path.iterdir())
    arrays, mark = load(tmp_path / f"set{suffix}")
    assert {name: tuple(values.shape) for name, values in arrays.items()} == shapes
    assert (mark["generator"], mark["problem"], mark["seed"]) == ("safdno", problem, 7)
    for name, values in pde.generate(problem, 5, **options).items():
        torch.testing.assert_close(torch.as_tensor(arrays[name]), values.cpu(), rtol=0, atol=0)


def test_coordinates_are_the_published_ones():
    line = pde.PROBLEMS["cfd-1d"].coordinates(4, 2)
    np.testing.assert_allclose(line["x-coordinate"], [-0.75, -0.25, 0.25, 0.75])
    np.testing.assert_allclose(line["t-coordinate"], [0, 0.01, 0.02])
    assert pde.PROBLEMS["navier-stokes"].coordinates(4, 3)["t"].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("problem", "suffix"),
    [*itertools.product(pde.PROBLEMS, [".hdf5", ".mat", ".pt", ".npz"]), ("curved-pipe", ".npy")],
)
def test_the_readers_open_every_format_without_a_description(problem, suffix, tmp_path):
    written = pde.write(problem, tmp_path / f"set{suffix}", 5, **SMALL[problem])
    data = open_dataset([path for path in written if path.suffix == suffix])
    entry = pde.PROBLEMS[problem]
    assert data.n_samples == 5
    assert tuple(data.grid_shape) == (SMALL[problem]["resolution"],) * entry.n_dims
    assert data.task.kind == ("trajectory" if entry.n_frames else "field")


@pytest.mark.parametrize("name", ["set.hdf5", "set.mat"])
def test_an_interrupted_run_continues_where_it_stopped(name, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write_darcy(tmp_path / name, progress=interrupt_after(4))
    assert not (tmp_path / name).exists()
    with pytest.raises(FileExistsError, match="unfinished run with seed 0, not 1"):
        write_darcy(tmp_path / name, seed=1)
    reported = []
    write_darcy(tmp_path / name, progress=lambda done, _: reported.append(done))
    assert reported == [6]
    assert_is_the_unbroken_run(tmp_path / name)


KILLED_RUN = """
import os, signal, sys
from nn import pde
pde.writing._SECONDS_BETWEEN_RECORDS = 0
def progress(done, total):
    pde.writing._SECONDS_BETWEEN_RECORDS = 1000
    if done == 4:
        os.kill(os.getpid(), signal.SIGKILL)
pde.write("darcy", sys.argv[1], 6, batch_size=2, resolution=9, solver_resolution=17,
          progress=progress)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_continues_from_its_last_record(tmp_path):
    path, reported = tmp_path / "set.hdf5", []
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, path]).returncode == -signal.SIGKILL
    write_darcy(path, progress=lambda done, _: reported.append(done))
    assert reported == [4, 6]
    assert_is_the_unbroken_run(path)


def test_a_disk_that_fills_at_the_end_loses_no_sample(tmp_path, monkeypatch):
    def fail(_, target):
        target.write_bytes(b"half")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(formats, "convert", fail)
        write_darcy(tmp_path / "set.pt")
    write_darcy(tmp_path / "set.pt", progress=interrupt_after(0))
    assert_is_the_unbroken_run(tmp_path / "set.pt")


@pytest.mark.parametrize(
    ("name", "taken"),
    [
        ("a.mat", "a.mat"),
        ("a.npy", "a_Q.npy"),
        ("a.npy", "a.json"),
        ("a.h5", "a.h5.partial/notes"),
        ("a.h5", "a.h5.partial"),
    ],
)
def test_nothing_is_replaced(name, taken, tmp_path):
    (tmp_path / taken).parent.mkdir(exist_ok=True)
    (tmp_path / taken).write_text("mine")
    with pytest.raises(FileExistsError):
        pde.write("curved-pipe", tmp_path / name, 1)
    assert (tmp_path / taken).read_text() == "mine"


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    path = tmp_path / "set.hdf5"
    with pytest.raises(FileExistsError):
        write_darcy(path, progress=lambda *_: path.write_text("mine"))
    assert path.read_text() == "mine"


def test_a_damaged_unfinished_run_gives_an_error_or_the_right_data(tmp_path):
    generator, n_refused = random.Random(0), 0
    for trial in range(30):
        path = tmp_path / str(trial) / "set.hdf5"
        with pytest.raises(KeyboardInterrupt):
            write_darcy(path, progress=interrupt_after(2))
        damaged = path.with_name("set.hdf5.partial") / ("progress.json", "samples.hdf5")[trial % 2]
        content = damaged.read_bytes()
        cut = generator.randrange(len(content))
        rest = content[cut + 1 :] if trial % 4 == 0 else b""
        damaged.write_bytes(content[:cut] + rest)
        try:
            write_darcy(path)
        except OSError as error:
            assert "set.hdf5.partial" in str(error) and not path.exists()
            n_refused += 1
        else:
            assert_is_the_unbroken_run(path)
    assert n_refused > 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("darcy --out a.csv", "must end in"),
        ("darcy --out a.npy", "to a .npz file"),
        ("darcy --out a.mat --samples 5000", "limit for a .mat file is 2 GiB"),
        ("cfd-2d --out a.pt --samples 2000", "write a .hdf5 file"),
        ("cfd-2d --out a.h5 --samples 10000000 --frames 10000", "GB free"),
        ("darcy --out a.mat --device cuda:99", "cuda:99"),
        ("airfoil --out a.mat", "curved-pipe"),
    ],
)
def test_the_command_refuses_at_once_and_leaves_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["generate", *arguments.split()]) != 0
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_the_command_passes_on_every_option(tmp_path, capsys):
    path = tmp_path / "new" / "set.hdf5"
    flags = "--samples 3 --seed 4 --start 5 --resolution 16 --solver-resolution 32 --frames 2"
    assert main(["generate", "burgers", "--out", str(path), *flags.split()]) == 0
    assert str(path) in capsys.readouterr().out
    options = {"seed": 4, "start": 5, "resolution": 16, "solver_resolution": 32, "n_frames": 2}
    assert np.array_equal(load(path)[0]["tensor"], pde.generate("burgers", 3, **options)["tensor"])
