import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import nn
from nn.model.checkpoint import read_metadata
from nn.model.tensor_files import digest

RELEASED = Path(__file__).with_name("checkpoints-format-1")


@pytest.fixture
def saved(tmp_path):
    torch.manual_seed(0)
    nn.save(nn.SAFDNO((3,), 1, 1, 2, 1), tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def with_header(path, **changes):
    with safetensors.safe_open(path, "pt") as opened:
        header = json.loads(opened.metadata()["safdno"])
    header["config"] |= changes.pop("config", {})
    tensors = safetensors.torch.load(path.read_bytes())
    header = {key: value for key, value in (header | changes).items() if key != "sha256"}
    header["sha256"] = digest(header, tensors)
    safetensors.torch.save_file(tensors, path, {"safdno": json.dumps(header)})


@pytest.mark.parametrize("preset", nn.PRESETS)
def test_a_model_comes_back_whole(preset, tmp_path, device):
    model = nn.SAFDNO.from_preset(preset, (3, 4), 2, 1, 4, 2, grid=("nodes", "centers"))
    model.double().to(device).normalization.fit([1, 2], [3, 4], 5, 6)
    nn.save(model, tmp_path / "m", metadata={"units": "Pa"})
    loaded, x = nn.load(tmp_path / "m", device=device), torch.randn(2, 2, 7, 8, device=device)
    assert loaded.config == model.config
    assert torch.equal(loaded(x), model(x))
    assert read_metadata(tmp_path / "m") == {"units": "Pa"}


@pytest.mark.parametrize("name", ["default", "paper"])
def test_checkpoints_of_format_1_predict_what_they_did(name):
    path = RELEASED / f"{name}.safetensors"
    x, y = map(torch.tensor, read_metadata(path)["example"])
    torch.testing.assert_close(nn.load(path)(x), y, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 3}, "upgrade safdno"),
        ({"config": {"hidden_channels": 4096, "n_layers": 256}}, "damaged"),
        ({"config": {"n_modes": [10**9]}}, "at most 1,024"),
        ({"config": {"surprise": 1}}, "damaged"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(saved, changes, message):
    with_header(saved, **changes)
    with pytest.raises(ValueError, match=message):
        nn.load(saved)


def test_options_may_come_from_numpy(tmp_path):
    periodic, width = np.array([True, False]), np.int64(4)
    model = nn.SAFDNO(np.array([3, 4]), 1, 1, width, periodic=tuple(periodic))
    nn.save(model, tmp_path / "m")
    assert nn.load(tmp_path / "m").config == nn.ModelConfig((3, 4), 1, 1, 4, periodic=(True, False))


def test_a_header_nested_too_deeply_is_refused(saved):
    safetensors.torch.save_file({}, saved, {"safdno": "[" * 10**5})
    with pytest.raises(ValueError, match="not a file that safdno wrote"):
        nn.load(saved)


def test_a_pickle_is_never_opened(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "model.pt")
    with pytest.raises(ValueError, match="not a file that safdno wrote"):
        nn.load(tmp_path / "model.pt")


def test_a_damaged_file_is_refused_or_gives_the_same_model(saved):
    content, rng, x = saved.read_bytes(), np.random.default_rng(0), torch.randn(1, 1, 8)
    expected = nn.load(saved)(x)
    for trial in range(150):
        damaged = bytearray(content)
        if trial % 3:
            damaged[rng.integers(2000 if trial % 3 == 1 else len(content))] = rng.integers(256)
        else:
            del damaged[rng.integers(len(content)) :]
        saved.write_bytes(damaged)
        try:
            model = nn.load(saved)
        except ValueError as error:
            assert saved.name in str(error)
        else:
            assert torch.equal(model(x), expected)


def test_a_compiled_model_is_saved_and_its_run_opens(tmp_path):
    x, model = torch.rand(4, 1, 8), nn.SAFDNO((3,), 1, 1, 2, 1)
    compiled = torch.compile(model, backend="eager")
    with torch.compiler.set_stance("force_eager"):  # only the wrapper matters here
        nn.train(compiled, (x, 2 * x), epochs=1, out=tmp_path / "run")
    nn.save(compiled, tmp_path / "saved.safetensors")
    for path in ("run", "saved.safetensors"):
        torch.testing.assert_close(nn.load(tmp_path / path)(x), model(x))
