"""Python and the command build, train and keep the same model."""

import pytest
import torch

import nn
from nn.data import from_arrays, open_dataset
from support.labelled import built, globe, trained, with_land
from support.small_problems import refusal, saved_tensors, smoothing, succeed


@pytest.mark.parametrize("preset", ["default", "paper-learned-poles"])
def test_the_same_settings_and_seed_give_the_same_weights(preset, tmp_path):
    file = tmp_path / "a.nc"
    with_land(globe()).to_netcdf(file)
    flags = f"--preset {preset} --layers 1 --epochs 2 --seed 3 --augment shift-x --no-plots"
    succeed("train", file, "--targets", "u", "T", *flags.split(), "--out", tmp_path / "command")
    options, settings = {"preset": preset, "n_layers": 1}, {"epochs": 2, "augment": "shift-x"}
    recipe = {"data": {"targets": ["u", "T"]}, "model": options, "training": settings}
    nn.experiments.run(recipe, file, seed=3, out=tmp_path / "recipe", plots=False)
    data = open_dataset(file, targets=["u", "T"])
    torch.manual_seed(3)
    model = nn.SAFDNO.for_dataset(data, **options)
    nn.train(model, data, seed=3, out=tmp_path / "script", **settings)
    for name in ("recipe", "script"):
        pair = saved_tensors(tmp_path / name), saved_tensors(tmp_path / "command")
        torch.testing.assert_close(*pair, rtol=0, atol=0, equal_nan=True)


def test_a_model_keeps_how_its_data_were_read(tmp_path):
    data = with_land(globe()).isel(lat=slice(None, None, -1))
    model = trained(open_dataset(data, targets=["T", "u"], stride=(2, 1), frames_in=2))
    nn.save(model, tmp_path / "a.safetensors")
    nn.save(nn.load(tmp_path / "a.safetensors"), tmp_path / "b.safetensors")
    again = nn.load(tmp_path / "b.safetensors")
    assert nn.predict(again, data).identical(nn.predict(model, data))
    assert nn.evaluate(again, data).to_dict() == nn.evaluate(model, data).to_dict()
    with pytest.raises(ValueError, match="12 hours"):
        nn.evaluate(again, globe(hours=12))


@pytest.mark.parametrize("use", [nn.train, nn.evaluate])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"periodic": True, "grid": "nodes"}, "periodic=True"),
        ({"periodic": (True, False), "grid": "centers"}, "grid='centers'"),
    ],
)
def test_a_model_that_contradicts_its_data_is_refused(use, options, cause):
    data = from_arrays(*smoothing(), grid="nodes", periodic=(True, False))
    with pytest.raises(ValueError, match=cause):
        use(nn.SAFDNO((3, 3), 1, 1, 4, 1, **options), data)
    with pytest.raises(ValueError, match=cause):
        built(data, **options)


def test_a_test_file_that_has_changed_does_not_pass_for_the_runs_own(tmp_path, capsys):
    for seed, name in enumerate(["a.nc", "b.nc"]):
        globe(seed=seed).to_netcdf(tmp_path / name)
    settings = {"targets": "u", "steps": 1, "n_layers": 1, "plots": False, "out": tmp_path / "run"}
    run = nn.experiments.run(files=tmp_path / "a.nc", test=tmp_path / "b.nc", **settings)
    assert nn.experiments.open_run(run.folder).evaluate().to_dict() == run.scores.to_dict()
    changed = globe(seed=1)
    changed["u"][3, 2, 1, 0] += 1e-3
    changed.to_netcdf(tmp_path / "b.nc")
    assert "b.nc have changed" in refusal(capsys, "evaluate", run.folder)


def test_data_in_memory_are_sent_to_the_functions_that_take_them():
    with pytest.raises(ValueError, match="for_dataset"):
        nn.experiments.run(files=globe())
