import csv
import json
import sys
import tomllib

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from matplotlib.image import imread

import nn
from nn.experiments.comparison import best_rate
from nn.experiments.rivals import build_rival
from nn.recipes import NAMES
from support.published_files import write_published
from support.small_problems import (
    TINY,
    contents,
    read_json,
    refusal,
    save_pairs,
    smoothing,
    succeed,
    waves,
)

QUICK = [*TINY, "--epochs", "2", "--no-plots"]


def relative_error(prediction, target):
    pairs = zip(prediction, target, strict=True)
    return np.mean([np.linalg.norm(p - t) / np.linalg.norm(t) for p, t in pairs])


def is_picture(path):
    return imread(path).std() > 0.02


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Data files, and in run/ a model trained on them."""
    folder = tmp_path_factory.mktemp("learning")
    save_pairs(folder / "train.npz")
    save_pairs(folder / "test.npz", 6, seed=1)
    save_pairs(folder / "fine $_$[red].npz", 6, (15, 12), seed=2)
    succeed(*command(folder), "--out", folder / "run", "--plots")
    return folder


def command(folder):
    tests = ["--test", folder / "test.npz", "--test", folder / "fine $_$[red].npz"]
    return ["train", folder / "train.npz", *tests, *TINY, "--epochs", "2"]


def test_the_metrics_are_the_saved_models_errors(folder):
    model, metrics = nn.load(folder / "run"), read_json(folder / "run" / "metrics.json")
    assert list(metrics["test"]) == ["test.npz", "fine $_$[red].npz"]
    for name, error in metrics["test"].items():
        with np.load(folder / name) as data, torch.no_grad():
            prediction = model(torch.tensor(data["x"][:, None]))[:, 0].numpy()
            assert error == pytest.approx(relative_error(prediction, data["y"]), rel=1e-4)
    for name in ("loss", "errors", "predictions", "resolutions", "poles"):
        assert is_picture(folder / "run" / f"{name}.png")


def test_evaluate_repeats_the_runs_figures(folder, capsys):
    expected = read_json(folder / "run" / "metrics.json")["test"]
    succeed("evaluate", folder / "run", "--json")
    assert json.loads(capsys.readouterr().out)["test"] == pytest.approx(expected)
    succeed("evaluate", folder / "run" / "model.safetensors", folder / "fine $_$[red].npz")
    row = capsys.readouterr().out.splitlines()[1]
    assert row.startswith("fine $_$[red].npz")
    assert f"{expected['fine $_$[red].npz']:.4g}" in row


def test_scoring_on_training_samples_is_pointed_out(folder, tmp_path, capsys):
    x, y = smoothing()
    x[-1], y[-1] = x[0], y[0]
    np.savez(data := tmp_path / "data.npz", x=x, y=y)
    run, split = tmp_path / "run", ["--samples", ":20", "--test-samples", "20:"]
    succeed("train", data, *split, *QUICK, "--out", run)
    assert "1 sample(s) of data.npz are in the training data" in capsys.readouterr().out
    succeed("evaluate", run)
    assert not capsys.readouterr().err
    succeed("evaluate", run, data)
    assert "trained on data.npz [:20]" in capsys.readouterr().err


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["y"][:]


READERS = {
    "npz": lambda path: dict(np.load(path))["y"],
    "npy": np.load,
    "pt": lambda path: torch.load(path)["y"].numpy(),
    "mat": lambda path: scipy.io.loadmat(path)["y"],
    "h5": read_hdf5,
}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("suffix", READERS)
def test_predict_needs_no_targets_and_writes_their_layout(folder, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("nn.training.prediction._MAX_BATCH_SIZE", 4)
    x, y = smoothing(6, seed=1)
    np.savez(tmp_path / "inputs.npz", x=x)
    out = tmp_path / f"predictions.{suffix}"
    succeed("predict", folder / "run", tmp_path / "inputs.npz", "--out", out)
    prediction = READERS[suffix](out)
    assert prediction.shape == y.shape
    expected = read_json(folder / "run" / "metrics.json")["test"]["test.npz"]
    assert relative_error(prediction, y) == pytest.approx(expected, rel=1e-4)


def test_a_trajectory_is_scored_by_step_and_predicted_further(tmp_path):
    data, run = tmp_path / "waves.npz", tmp_path / "run"
    np.savez(data, u=waves().transpose(0, 2, 1))
    layout = ["--targets", "u:sample,x,time", "--frames-in", 2, "--frames-out", 3, "--periodic"]
    split = ["--samples", ":-3", "--test-samples", "-3:"]
    succeed("train", data, *layout, *split, *QUICK, "--augment", "shift", "--out", run)
    succeed("evaluate", run, "--frames-out", 6, "--out", tmp_path / "longer")
    succeed(
        "predict", run, data, "--samples", "-3:", "--frames-out", 9, "--out", tmp_path / "u.npy"
    )
    prediction = np.load(tmp_path / "u.npy")
    assert prediction.shape == (3, 16, 9)
    expected = [relative_error(prediction[..., t], waves()[-3:, t + 2]) for t in range(6)]
    by_step = read_json(tmp_path / "longer" / "metrics.json")["details"]["waves.npz"]["by_step"]
    assert by_step == pytest.approx(expected, rel=1e-4)
    assert is_picture(tmp_path / "longer" / "predictions.png")


def test_a_volume_with_a_scalar_parameter_trains_and_is_drawn(tmp_path):
    x, y = smoothing(8, (6, 5, 7))
    np.savez(tmp_path / "data.npz", a=x, nu=np.linspace(1, 2, 8), u=y)
    layout = ["--inputs", "a:sample,x,y,z", "--inputs", "nu:sample", "--targets", "u:sample,x,y,z"]
    run = tmp_path / "run"
    succeed("train", tmp_path / "data.npz", *layout, *TINY, "--epochs", 1, "--out", run)
    config = nn.load(run).config
    assert (config.n_modes, config.in_channels) == ((3, 3, 3), 2)
    assert is_picture(run / "predictions.png")


def test_test_files_of_one_name_are_told_apart_and_choose_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab", start=5):
        save_pairs(tmp_path / name / "test.npz", 4, seed=seed)
    tests = ["--test", "a/test.npz", "b/test.npz"]  # as a shell expands */test.npz
    succeed("train", folder / "train.npz", *tests, *QUICK, "--out", "run")
    errors = read_json(tmp_path / "run" / "metrics.json")["test"]
    assert list(errors) == ["a/test.npz", "b/test.npz"]
    assert len(set(errors.values())) == 2
    models = [nn.load(each / "run").state_dict() for each in (folder, tmp_path)]
    if not torch.cuda.is_available():  # a GPU's sums are not repeatable
        torch.testing.assert_close(*models, rtol=0, atol=0)


def test_the_same_command_again_changes_nothing(folder):
    before = contents(folder / "run")
    succeed(*command(folder), "--out", folder / "run", "--no-plots")
    assert contents(folder / "run") == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--seed", "1"], "seed is 0, not 1"),
        (["--learning-rate", "0.5"], "learning_rate is"),
        (["--preset", "predicted-poles"], "model.poles"),
        (["--samples", "0:20"], "data are not these"),
        (["--test-samples", "0:3"], "test data are not these"),
    ],
)
def test_another_run_is_neither_resumed_nor_overwritten(folder, capsys, change, cause):
    before = contents(folder / "run")
    line = refusal(capsys, *command(folder), *change, "--out", folder / "run")
    assert cause in line
    assert contents(folder / "run") == before


@pytest.fixture(scope="module")
def faults(folder):
    x, y = smoothing()
    np.savez(folder / "counts.npz", x=x, y=y[:20])
    np.savez(folder / "grids.npz", x=x, y=y[:, :5, :7])
    np.savez(folder / "line.npz", x=x[:, 0], y=y[:, 0])
    y[17, 2, 3] = np.nan
    np.savez(folder / "nan.npz", x=x, y=y)
    (folder / "cut.npz").write_bytes((folder / "train.npz").read_bytes()[:3000])
    (folder / "thesis").mkdir()
    (folder / "thesis" / "notes.txt").write_text("mine")
    (folder / "project").mkdir()
    (folder / "project" / "config.json").write_text("{}")
    return folder


@pytest.mark.parametrize(
    ("arguments", "causes"),
    [
        ("train missing.npz --out new", "missing.npz"),
        ("train cut.npz --out new", "cut.npz"),
        ("train nan.npz --out new", "nan.npz 17"),
        ("train train.npz --test nan.npz --out new", "nan.npz 17"),
        ("train counts.npz --out new", "counts.npz 24 20"),
        ("train grids.npz --out new", "grids.npz 5"),
        ("train train.npz --test line.npz --out new", "line.npz"),
        ("train train.npz --test-samples 20:24 --out new", "training --samples"),
        ("train train.npz --test test.npz --validation test.npz --out new", "shares"),
        ("train train.npz --modes 3,3,3 --out new", "--modes axis"),
        ("train train.npz --model-option colour=red --out new", "colour"),
        ("train train.npz --hidden-channels 99999999 --out new", "--hidden-channels"),
        ("train train.npz --hidden-channels 4096 --layers 99 --out new", "parameters limit"),
        ("train train.npz --recipe drcy --out new", "drcy darcy"),
        ("train --recipe darcy --out new", "piececonst_r421_N1024_smooth1.mat"),
        ("train --out new", "file"),
        ("train train.npz --out thesis", "thesis"),
        ("train train.npz --out project", "project"),
        ("train train.npz --out test.npz", "existing file"),
        ("demo --out thesis", "thesis"),
        ("evaluate thesis test.npz", "no saved model"),
        ("evaluate run nan.npz", "nan.npz 17"),
        ("evaluate run line.npz", "line.npz"),
        ("evaluate run test.npz --out run", "not empty"),
        ("predict run test.npz --out train.npz", "exists"),
        ("predict run test.npz --out new.csv", ".npz"),
        ("predict run cut.npz --out new.npz", "cut.npz"),
        ("compare train.npz --out new", "--test"),
        ("compare train.npz --test test.npz --models resnet --out new", "resnet"),
        ("compare train.npz --test test.npz --models default --out run", "another"),
        ("recipe drcy", "drcy darcy"),
    ],
)
def test_a_fault_gets_one_line_and_nothing_is_written(
    faults, capsys, monkeypatch, arguments, causes
):
    monkeypatch.chdir(faults)
    before = contents(faults)
    line = refusal(capsys, *arguments.split())
    assert all(cause in line for cause in causes.split()), line
    assert contents(faults) == before
    assert not (faults / "new").exists()


@pytest.mark.parametrize("name", NAMES)
def test_each_recipe_trains_and_evaluates(name, tmp_path, capsys):
    write_published(name.removeprefix("tuned-"), tmp_path, n_samples=8)
    run, split = tmp_path / "run", ["--samples", "0:6", "--test-samples", "6:8"]
    plots = "--plots" if name == "airfoil" else "--no-plots"
    settings = [*TINY, "--epochs", 3, "--batch-size", 120, plots]  # one step an epoch, on all items
    succeed("train", tmp_path, "--recipe", name, *split, *settings, "--out", run)
    with (run / "history.csv").open() as file:
        first, _, last = (float(row["loss"]) for row in csv.DictReader(file))
    assert last < first
    capsys.readouterr()
    succeed("evaluate", run, "--json")
    errors = json.loads(capsys.readouterr().out)["test"]
    assert len(errors) == (3 if name.endswith("super-resolution") else 1)
    assert errors == pytest.approx(read_json(run / "metrics.json")["test"])
    assert all(0 < error < 2 for error in errors.values())


def test_a_printed_recipe_can_be_edited_and_passed_back(tmp_path, capsys):
    succeed("recipe")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]] == list(NAMES)
    succeed("recipe", "pipe")
    text = capsys.readouterr().out
    assert tomllib.loads(text)["training"]["epochs"] == 500
    for old, new in [('"0:1000"', '"0:6"'), ("1000:1200", "6:8"), ("epochs = 500", "epochs = 1")]:
        text = text.replace(old, new)
    (tmp_path / "mine.toml").write_text(text)
    write_published("pipe", tmp_path, n_samples=8)
    run = tmp_path / "run"
    succeed(
        "train", tmp_path, "--recipe", tmp_path / "mine.toml", *TINY, "--no-plots", "--out", run
    )
    record = read_json(run / "config.json")
    assert (record["training"]["epochs"], record["model"]["layer"]) == (1, "augmented")
    assert record["files"]["test"][0]["samples"] == "6:8"


def test_the_demo_runs_twice_and_its_files_can_be_evaluated(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    succeed("demo", "--epochs", 1, "--samples", 8)
    first = contents(tmp_path / "safdno-demo")
    monkeypatch.setattr("nn.experiments.plots.save_figure", lambda *_: None)
    succeed("demo", "--epochs", 1, "--samples", 8)
    assert contents(tmp_path / "safdno-demo") == first
    assert is_picture(tmp_path / "safdno-demo" / "predictions.png")
    suggestion = capsys.readouterr().out.split("Then try: safdno ")[-1]
    succeed(*suggestion.split(), "--json")
    [(name, error)] = json.loads(capsys.readouterr().out)["test"].items()
    assert read_json(tmp_path / "safdno-demo-2" / "metrics.json")["test"][name] == pytest.approx(
        error
    )


@pytest.mark.parametrize(
    ("problem", "preset"),
    [("burgers", "default"), ("navier-stokes", "default"), ("darcy", "paper")],
)
def test_the_other_demos_draw_poles_that_follow_the_input(problem, preset, tmp_path, capsys):
    succeed("demo", problem, "--preset", preset, "--epochs", 1, "--samples", 4, "--out", tmp_path)
    config = nn.load(tmp_path).config
    assert config.moving_layers or config.poles == "predicted"
    assert is_picture(tmp_path / "poles.png")
    succeed(*capsys.readouterr().out.split("Then try: safdno ")[-1].split())


def test_compare_gives_each_model_one_split_and_its_best_rate(folder, tmp_path, capsys):
    pytest.importorskip("neuralop")
    files = [folder / "train.npz", "--test", folder / "test.npz"]
    succeed("compare", *files, *TINY, "--epochs", 1, "--seeds", 2, "--out", tmp_path)
    table, printed = read_json(tmp_path / "comparison.json"), capsys.readouterr().out
    assert list(table) == ["default", "fno"]  # nothing moves here, so zero-poles is the default
    configs = [read_json(path) for path in tmp_path.glob("*/config.json")]
    assert len({json.dumps([each["data"], each["validation_data"]]) for each in configs}) == 1
    for name, entry in table.items():
        tried = {}
        for run in tmp_path.glob(f"{name}-rate*-seed0"):
            with (run / "history.csv").open() as file:
                [row] = csv.DictReader(file)
            tried[read_json(run / "config.json")["training"]["learning_rate"]] = row["validation"]
        assert 3 <= len(tried) <= 5
        assert entry["learning_rate"] == min(tried, key=lambda rate: float(tried[rate]))
        runs = tmp_path.glob(f"{name}-*/metrics.json")
        errors = [read_json(path)["test"]["test.npz"] for path in runs]
        assert len(set(errors)) == 2
        assert f"{np.mean(errors):.4g} ± {np.std(errors, ddof=1):.2g}" in printed
    assert is_picture(tmp_path / "predictions.png")


@pytest.mark.parametrize(("ideal", "found"), [(1, 1), (2, 2), (0.25, 0.25), (100, 8)])
def test_the_search_follows_the_error_for_five_rates_at_most(ideal, found):
    assert best_rate(lambda rate: abs(np.log(rate / ideal)), 1.0) == found


def test_a_seed_that_diverges_is_reported_and_the_rest_go_on(folder, tmp_path, capsys, monkeypatch):
    def build_badly(rival, experiment):
        model = build_rival(rival, experiment)
        if experiment.recipe.training.seed == 0:
            next(model.parameters()).data.fill_(np.nan)
        return model

    monkeypatch.setattr("nn.experiments.comparison.build_rival", build_badly)
    files = [folder / "train.npz", "--test", folder / "test.npz", "--models", "zero-poles"]
    succeed("compare", *files, *QUICK, "--seeds", 2, "--learning-rate", 0.01, "--out", tmp_path)
    entry = read_json(tmp_path / "comparison.json")["zero-poles"]
    assert (entry["diverged_seeds"], len(entry["test"]["test.npz"]["by_seed"])) == ([0], 1)
    assert "zero-poles (1 diverged)" in capsys.readouterr().out


def test_compare_without_neuraloperator_says_so_at_once(folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "neuralop.models", None)
    files = [folder / "train.npz", "--test", folder / "test.npz"]
    assert "pip install neuraloperator" in refusal(
        capsys, "compare", *files, "--out", tmp_path / "new"
    )
    assert not (tmp_path / "new").exists()
