"""Comparing one's own modules, and the tables that a comparison writes."""

import csv
import warnings

import numpy as np
import pytest
import torch

import nn
from support.small_problems import TINY, read_json, save_pairs, succeed

SETTINGS = {"samples": ":16", "test_samples": "16:", "steps": 2, "search": False, "plots": False}


def test_ones_own_module_gets_a_row_in_every_table(tmp_path):
    module = torch.nn.Conv2d(1, 1, 1)
    before = module.weight.clone()
    models = {"=my_net&": module, "wide": lambda a, b: torch.nn.Conv2d(a, b, 3, padding=1)}
    data, out = save_pairs(tmp_path / "a.npz"), tmp_path / "out"
    comparison = nn.experiments.compare(files=data, models=models, seeds=2, out=out, **SETTINGS)
    assert torch.equal(module.weight, before)
    with (out / "comparison.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["model"], row["parameters"]) for row in rows] == [
        ("'=my_net&", "2"),
        ("wide", "10"),
    ]
    errors = [each.evaluations["a.npz"].relative_l2 for each in comparison.entries["wide"].scores]
    assert float(rows[1]["relative_l2"]) == pytest.approx(np.mean(errors))
    assert float(rows[1]["relative_l2_std"]) == pytest.approx(np.std(errors, ddof=1))
    latex = (out / "comparison.tex").read_text()
    assert r"=my\_net\& & " in latex
    assert rf"wide & {np.mean(errors):.4g} $\pm$" in latex


def test_the_command_takes_a_module_from_a_file(tmp_path):
    source = tmp_path / "mine.py"
    source.write_text("import torch\ndef Net(): return torch.nn.Conv2d(1, 1, 1)")
    flags = [
        "--samples",
        ":16",
        "--test-samples",
        "16:",
        "--steps",
        "1",
        "--seeds",
        "1",
        "--no-search",
        "--no-plots",
    ]
    data = save_pairs(tmp_path / "a.npz")
    succeed("compare", data, *TINY, *flags, "--models", f"{source}:Net", "--out", tmp_path / "out")
    assert read_json(tmp_path / "out/comparison.json")["Net"]["parameters"] == 2


def test_a_module_that_does_not_fit_fails_before_any_is_trained(tmp_path):
    models = ["default", torch.nn.Conv2d(1, 1, 3)]
    with pytest.raises(ValueError, match="shape"):
        nn.experiments.compare(
            files=save_pairs(tmp_path / "a.npz"), models=models, out=tmp_path / "out", **SETTINGS
        )
    assert not (tmp_path / "out").exists()


def test_a_size_that_is_given_overrides_a_recipes_for_fno_too(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        pytest.importorskip("neuralop")
    recipe = {"fno": {"hidden_channels": 64, "n_modes": 8}}
    sizes = {"hidden_channels": 4, "n_modes": 2, "n_layers": 1}
    data = save_pairs(tmp_path / "a.npz")
    comparison = nn.experiments.compare(recipe, data, models="fno", seeds=1, **sizes, **SETTINGS)
    assert comparison.entries["fno"].parameters < 1000


def test_presets_that_give_one_model_are_pointed_out(tmp_path, capsys):
    flags = ["--samples", ":16", "--test-samples", "16:", "--seeds", "1", "--no-search"]
    models = ["--models", "default,zero-poles,predicted-poles", "--steps", "1", "--no-plots"]
    succeed("compare", save_pairs(tmp_path / "a.npz"), *flags, *models, "--out", tmp_path / "out")
    [line] = [line for line in capsys.readouterr().out.splitlines() if "same model" in line]
    assert "zero-poles is the same model as default" in line
