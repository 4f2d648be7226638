"""`safdno train` in processes that are killed, or that share the work."""

import os
import random
import signal
import socket
import subprocess
import sys
import time

import pytest
import torch

from safdno.cli import main
from support import distributed_gradients
from support.processes import forking
from support.small_problems import TINY, read_json, save_pairs, saved_tensors, succeed

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="needs SIGKILL and Linux's loopback"
)


def command(folder, run, *more):
    files = [folder / "train.npz", "--test", folder / "test.npz", "--out", folder / run]
    settings = ["--batch-size", 8, "--augment", "flip", "--grid", "centers", "--device", "cpu"]
    return [str(each) for each in ("train", *files, *TINY, *settings, "--no-plots", *more)]


@pytest.fixture
def folder(tmp_path):
    save_pairs(tmp_path / "train.npz", 20)
    save_pairs(tmp_path / "test.npz", 4, seed=1)
    return tmp_path


def test_a_run_killed_ten_times_ends_as_an_unbroken_one(folder):
    def start(run):
        process = forking().Process(target=main, args=(command(folder, run, "--epochs", 30),))
        process.start()
        return process

    def state_stamp():
        state = run / "last.safetensors"
        return state.stat().st_mtime_ns if state.exists() else None

    start("unbroken").join()
    epoch_seconds = read_json(folder / "unbroken" / "metrics.json")["training_seconds"] / 30
    run, choose = folder / "killed", random.Random(0)
    for kill in range(10):
        stamp, process = state_stamp(), start("killed")
        # The kills fall at start-up, in a write, and at some time after a new checkpoint.
        while process.is_alive() and kill % 3:
            if state_stamp() != stamp or (kill % 3 == 1 and any(run.glob(".partial-*"))):
                break
            time.sleep(1e-4)
        time.sleep(0 if kill % 3 == 1 else choose.uniform(0, 2 * epoch_seconds))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    assert state_stamp() is not None
    start("killed").join()
    for name in ("model.safetensors", "last.safetensors"):
        pair = (saved_tensors(each, name) for each in (run, folder / "unbroken"))
        torch.testing.assert_close(*pair, rtol=0, atol=0)
    actual, expected = (read_json(each / "metrics.json") for each in (run, folder / "unbroken"))
    assert actual | {"training_seconds": 0} == expected | {"training_seconds": 0}
    assert not list(run.glob(".partial-*"))


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*launcher, *arguments],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_presets_gradients_under_ddp_are_those_of_the_joined_batch():
    threads_at_exit = torchrun(distributed_gradients.__file__)
    assert threads_at_exit.count("[") == 2
    assert "gloo" not in threads_at_exit  # such a thread would now and then abort its process


def test_two_processes_under_torchrun_agree_with_one(folder):
    settings = ["--epochs", 3, "--clip-norm", 0.1]
    succeed(*command(folder, "one", *settings))
    printed = torchrun("-m", "safdno", *command(folder, "two", *settings, "--accumulation", 2))
    assert printed.count("relative L2") == 1
    assert read_json(folder / "two" / "config.json")["processes"] == 2
    one, two = (read_json(folder / name / "metrics.json") for name in ("one", "two"))
    assert two["test"] == pytest.approx(one["test"], rel=1e-4)
    assert two["training_loss"] == pytest.approx(one["training_loss"], rel=1e-4)
    # Adam magnifies the rounding of gradients that are near zero; a step is about 1e-2.
    pair = (saved_tensors(folder / name) for name in ("one", "two"))
    torch.testing.assert_close(*pair, rtol=0, atol=1e-3)


def test_ctrl_c_beside_a_users_own_modules_leaves_a_run_that_can_be_used(folder):
    for name in ("operators.py", "validation.py", "nn.py", "tm.py"):
        (folder / name).write_text("raise RuntimeError('the wrong module')")
    arguments = command(folder, "run", "--epochs", 10**5, "--no-compile")
    with subprocess.Popen(
        [sys.executable, "-m", "safdno", *arguments],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while process.poll() is None and not (folder / "run" / "history.csv").exists():
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors) == (130, "Error: Interrupted.\n")
    assert not list(folder.glob("run/.partial-*"))
    succeed("evaluate", folder / "run")
