"""The commands on files as researchers save them, and on a disk that fills up."""

import contextlib

import numpy as np
import pytest
import torch

import nn
from nn.training import evaluate
from support.published_files import write_published
from support.small_problems import TINY, contents, read_json, refusal, smoothing, succeed, waves

QUICK = [*TINY, "--epochs", "1", "--device", "cpu", "--no-plots", "--out", "run"]
SETS = {"train": smoothing(12), "test": smoothing(5, seed=1), "val": smoothing(3, seed=2)}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def error_on(subset):
    return pytest.approx(evaluate(nn.load("run"), SETS[subset]).relative_l2, rel=1e-5)


def save_subsets(pattern, names):
    arrays = {
        pattern.format(name=name, subset=subset): values
        for subset, pair in SETS.items()
        for name, values in zip(names, pair, strict=True)
    }
    np.savez("all.npz", **arrays)
    return arrays


@pytest.mark.parametrize(
    ("names", "flags"), [("Xy", ""), ("kp", "--inputs k_train --targets p_train")]
)
def test_an_npy_file_for_each_array(names, flags, tmp_path, capsys):
    for key, values in save_subsets("{name}_{subset}", names).items():
        np.save(key, values)
    train, test, val = ([f"{name}_{subset}.npy" for name in names] for subset in SETS)
    succeed("train", *train, "--test", *test, *val, *flags.split(), *QUICK)
    expected = {test[1]: error_on("test"), val[1]: error_on("val")}
    assert read_json(tmp_path / "run" / "metrics.json")["test"] == expected
    for number, files in enumerate(([], [*test, *val])):
        succeed("evaluate", "run", *files, "--out", number)
        assert read_json(tmp_path / str(number) / "metrics.json")["test"] == expected
    succeed("predict", "run", test[0], "--out", "predicted.npy")
    assert np.load("predicted.npy").shape == SETS["test"][1].shape


@pytest.mark.parametrize("pattern", ["{name}_{subset}", "{subset}/{name}"])
def test_one_file_holds_every_subset(pattern, tmp_path, capsys):
    save_subsets(pattern, "xy")
    succeed("train", "all.npz", "--test", "all.npz", "--validation", "all.npz", *QUICK)
    assert pattern.format(name="y", subset="test") + ")" in capsys.readouterr().out
    metrics = read_json(tmp_path / "run" / "metrics.json")
    assert metrics["test"] == {"all.npz": error_on("test")}
    assert metrics["validation"] == error_on("val")
    succeed("evaluate", "run")
    assert "trained on" not in capsys.readouterr().err
    succeed("evaluate", "run", "all.npz", "--samples", ":12")
    assert "trained on" in capsys.readouterr().err


@pytest.mark.parametrize("flags", ["--axes sample,time,x", "--targets waves:sample,time,x"])
def test_a_lone_array_of_trajectories(flags, tmp_path):
    np.save("waves.npy", waves())
    np.save("more.npy", waves(3, seed=1))
    succeed("train", "waves.npy", *flags.split(), "--test", "more.npy", *QUICK)
    details = read_json(tmp_path / "run" / "metrics.json")["details"]["more.npy"]
    assert (len(details["by_sample"]), len(details["by_step"])) == (3, 4)


def test_a_recipe_on_a_file_of_ones_own(tmp_path, capsys):
    write_published("darcy", tmp_path, n_samples=8)
    (tmp_path / "piececonst_r421_N1024_smooth1.mat").rename("mine.mat")
    (tmp_path / "piececonst_r421_N1024_smooth2.mat").unlink()
    command = ["train", "mine.mat", "--recipe", "darcy", "--samples", ":6", *QUICK]
    assert "--test-samples" in refusal(capsys, *command)
    succeed(*command, "--test-samples", "6:")
    assert list(read_json(tmp_path / "run" / "metrics.json")["test"]) == ["mine.mat"]


def test_the_advice_after_a_divergence_can_be_followed_in_the_same_folder(capsys):
    save_subsets("{name}_{subset}", "xy")
    command = ["train", "all.npz", "--batch-size", 1, "--weight-decay", 1, *QUICK]
    assert "lower learning rate" in refusal(capsys, *command, "--learning-rate", 1e6)
    succeed(*command)


def test_a_file_that_does_not_fit_is_told_what_the_model_needs(capsys):
    save_subsets("{name}_{subset}", "xy")
    succeed("train", "all.npz", *QUICK)
    np.savez("other.npz", k=np.ones((3, 8, 8)), nu=np.ones(3))
    assert "2-D field task from 1 channel" in refusal(capsys, "evaluate", "run", "other.npz")


def test_predictions_that_are_not_finite_are_not_written(tmp_path, capsys):
    x, y = smoothing()
    np.savez("small.npz", x=1e-20 * x, y=y)
    succeed("train", "small.npz", *QUICK)
    np.save("large.npy", np.stack([1e-20 * x[0], 1e30 * x[1]]))
    assert "sample 1 is NaN" in refusal(capsys, "predict", "run", "large.npy", "--out", "p.npz")
    assert not (tmp_path / "p.npz").exists()


@contextlib.contextmanager
def small_disk():
    """Make the system itself refuse every write past the first kilobytes of a file."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_gets_one_line_and_the_same_command_works_later(tmp_path, capsys):
    x, y = smoothing(24, (16, 16))
    torch.save({"x": torch.tensor(x), "y": torch.tensor(y)}, "data.pt")
    commands = [" ".join(["train", "data.pt", *QUICK])]
    commands += [f"predict run data.pt --out p.{end}" for end in ("npz", "npy", "pt", "mat", "h5")]
    for command in map(str.split, commands):
        before = contents(tmp_path)
        with small_disk():
            line = refusal(capsys, *command)
        assert command[-1] in line and "too large" in line
        assert not any(contents(tmp_path)[path] for path in contents(tmp_path).keys() - before)
        succeed(*command)
