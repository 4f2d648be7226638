import json

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import nn
from nn.diagnostics import inspect_layers
from safdno.cli import main


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    x = np.random.default_rng(0).normal(size=(12, 8, 9)).astype(np.float32)
    np.savez(folder / "train.npz", x=x, y=np.roll(x, 1, axis=1))
    np.savez(folder / "inputs.npz", x=x)
    run = str(folder / "run")
    sizes = ["--modes", "3", "--hidden-channels", "4", "--layers", "2", "--epochs", "1"]
    sizes += ["--model-option", "poles=learned"]
    assert main(["train", str(folder / "train.npz"), "--out", run, "--no-plots", *sizes]) == 0
    return run, str(folder / "inputs.npz"), torch.from_numpy(x)[:, None]


def test_json_and_table_report_the_chosen_samples(trained, capsys):
    run, inputs, x = trained
    expected = inspect_layers(nn.load(run), x[-2:])
    capsys.readouterr()
    assert main(["inspect", run, inputs, "--samples", "-2:", "--json", "--device", "cpu"]) == 0
    layers = json.loads(capsys.readouterr().out)["layers"]
    for layer, report in zip(layers, expected, strict=True):
        assert_allclose(layer["norm"], report.norm, rtol=1e-4)
        assert_allclose(layer["bound"], report.bound, rtol=1e-5)
        assert_allclose(np.array(layer["poles"][1]) @ [1, 1j], report.poles[1], atol=1e-6)

    assert main(["inspect", run, inputs, "--samples", "-2:", "--device", "cpu"]) == 0
    table = capsys.readouterr().out
    assert f"layer 2, y: {expected[1].poles[1][0, 0]:+.2f}" in table
    assert float(table.splitlines()[-1].split()[3]) == pytest.approx(expected[1].norm[1], rel=1e-3)


def test_missing_files_are_one_line_errors(trained, capsys):
    run, inputs, _ = trained
    for arguments, message in [
        ([run], "Name a file"),
        ([run, inputs + ".gone"], ".gone"),
        ([run + "-gone", inputs], "-gone"),
    ]:
        assert main(["inspect", *arguments]) == 1
        assert message in capsys.readouterr().err


def test_poles_at_the_origin_are_counted_and_moving_ones_are_named(trained, tmp_path, capsys):
    nn.save(nn.SAFDNO((3, 3), 1, 1, 4, 2, reach=0.1), tmp_path / "m.safetensors")
    assert main(["inspect", str(tmp_path / "m.safetensors"), trained[1]]) == 0
    printed = capsys.readouterr().out
    assert "layer 1, x: all 3 at the origin" in printed
    assert "In layer 2, each point also has its own pole" in printed
