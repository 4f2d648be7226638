"""Every command that writes, killed at random moments and run twice at once."""

import json
import random
import signal
import sys

import numpy as np
import pytest
import safetensors.numpy

from support.processes import Command, forking
from support.small_problems import TINY, save_pairs, succeed

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and SIGKILL")

QUICK = " ".join([*TINY, "--epochs 2 --samples :8 --test-samples 8:"])
# Each command, and a change to it that gives another result.
COMMANDS = {
    "train": (f"train {{0}}/a.npz {QUICK} --out out", "--seed 1"),
    "compare": (
        f"compare {{0}}/a.npz {QUICK} --models default --seeds 2 --no-search --out out",
        "--seed 1",
    ),
    "evaluate": ("evaluate {0}/run {0}/a.npz --out out", "--samples :3"),
    "predict": ("predict {0}/run {0}/a.npz --out out.nc", "--samples :3"),
    "predict to HDF5": ("predict {0}/run {0}/a.npz --out new/out.h5", "--samples :3"),
    "demo": ("demo --samples 2 --out out --epochs 1", "--epochs 2"),
    "generate": ("generate curved-pipe --samples 4 --resolution 9 --out out.npy", "--seed 1"),
    "decompose": ("decompose {0}/signal.npy --modes 2 --out out", "--periodic"),
    "separate": ("separate {0}/ringing.npy --components 1 --out out", "--rate 2"),
    "resonances": ("resonances {0}/ringing.npy --modes 1 --out out", "--rate 2"),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    save_pairs(folder / "a.npz", 12, (16,))
    np.save(folder / "signal.npy", np.cos(np.arange(64.0) ** 1.2))
    np.save(folder / "ringing.npy", np.cos(np.arange(128.0)) * 0.99 ** np.arange(128))
    succeed("train", folder / "a.npz", *QUICK.split(), "--no-plots", "--out", folder / "run")
    return folder


def without_times(table):
    return {key: value for key, value in table.items() if "seconds" not in key}


def content(path):
    """Read a file, less the times that it records."""
    if path.is_dir():
        return None
    if path.suffix == ".json":
        return json.loads(path.read_text(), object_hook=without_times)
    if path.suffix in (".safetensors", ".npz"):
        arrays = np.load(path) if path.suffix == ".npz" else safetensors.numpy.load_file(path)
        return {name: values.tobytes() for name, values in dict(arrays).items()}
    if path.name.startswith(("history", "comparison")):
        return len(path.read_text().splitlines())
    return path.read_bytes()


def results(folder):
    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def new(folder):
    folder.mkdir()
    return folder


@pytest.fixture(scope="module", params=COMMANDS)
def unbroken(request, inputs, tmp_path_factory):
    """A command, its variant, the times that it touches a file, and all that it leaves."""
    template, change = COMMANDS[request.param]
    words, folder = template.format(inputs), tmp_path_factory.mktemp("unbroken")
    command = Command(folder, words)
    assert command.status() == 0
    variant = f"{words.removesuffix(' --epochs 1')} {change}"
    return words, variant, command.count.value, results(folder)


def is_finished(folder, expected):
    """Tell whether the result was complete. A rerun then puts it in place, and keeps it."""
    names = {str(path.relative_to(folder)) for path in folder.rglob("*")}
    return expected.keys() <= names or any(folder.rglob(".safdno-complete"))


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM], ids=lambda each: each.name)
def test_a_killed_command_can_be_run_again_and_leaves_only_its_result(unbroken, kill, tmp_path):
    words, _, n_moments, expected = unbroken
    moment = random.Random(f"{words.split()[0]} {kill.name}").randint(1, n_moments)
    assert Command(tmp_path, words, stop_at=moment, signal=kill).status() in (-kill, 128 + kill)
    if kill == signal.SIGTERM:
        assert not list(tmp_path.rglob(".*"))
    was_finished = is_finished(tmp_path, expected)
    assert Command(tmp_path, words).status() == 0 or was_finished
    assert results(tmp_path) == expected


def test_of_two_commands_at_once_one_gets_the_place_and_the_other_is_refused(unbroken, tmp_path):
    words, variant, _, expected = unbroken
    shared, barrier = new(tmp_path / "shared"), forking().Barrier(2)
    commands = [Command(shared, each, barrier=barrier) for each in (words, variant)]
    statuses = [command.status() for command in commands]
    assert sorted(statuses) == [0, 1]
    if statuses[0]:
        assert Command(new(tmp_path / "alone"), variant).status() == 0
        expected = results(tmp_path / "alone")
    assert results(shared) == expected
