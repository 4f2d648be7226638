"""Folders that release 0.1.0 wrote open, and go on, with the values that it gave."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import nn
from support import released
from support.small_problems import read_json, succeed


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    released.write_ocean()


@pytest.mark.parametrize("model", ["run", "saved-again.safetensors"])
def test_a_run_predicts_what_it_did(model):
    nn.save(nn.load("run"), "saved-again.safetensors")
    succeed(
        "predict", model, *["ocean.nc", "--samples", "7:", "--frames-out", "2", "--out", "p.npz"]
    )
    with np.load("p.npz") as file:
        np.testing.assert_allclose(file["sst"], np.load("prediction.npy"), rtol=0, atol=1e-3)


def test_a_run_that_was_cut_short_ends_as_it_would_have():
    assert len(nn.experiments.open_run("run").history) == 2
    succeed(*released.TRAIN.split())
    actual, expected = read_json(Path("run/metrics.json")), read_json(Path("unbroken-metrics.json"))
    assert actual.keys() >= expected.keys()
    assert actual["details"]["ocean.nc"].keys() >= expected["details"]["ocean.nc"].keys()
    for key in ("test", "validation", "training_loss", "best_epoch"):
        assert actual[key] == pytest.approx(expected[key], rel=1e-4)


def test_a_comparison_is_read_back_and_not_trained_again():
    before = read_json(Path("comparison/comparison.json"))["default"]
    succeed(*released.COMPARE.split())
    after = read_json(Path("comparison/comparison.json"))["default"]
    assert after.keys() >= before.keys()
    assert after["training_seconds"] == before["training_seconds"]
    assert after["test"]["ocean.nc"]["mean"] == pytest.approx(before["test"]["ocean.nc"]["mean"])
