import csv
import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import nn
from nn import pde
from nn.data import from_arrays
from nn.training import TrainingConfig, evaluate, load_weights, split_for_training, train
from nn.training.state import TrainingState
from support.small_problems import contents, read_json, smoothing, tiny_model, waves

QUICK = TrainingConfig(epochs=4, batch_size=8, precision="float32", validation_fraction=0.2)


def convolution(dropout=0.0):
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(1, 4, 3, padding=1), torch.nn.Dropout(dropout), torch.nn.Tanh()]
    return torch.nn.Sequential(*layers, torch.nn.Conv2d(4, 1, 1))


def interrupt_at(number):
    def listener(epoch):
        if epoch.epoch == number:
            raise KeyboardInterrupt

    return listener


@pytest.fixture
def every_epoch_saved(monkeypatch):
    monkeypatch.setattr("nn.training.checkpointing._WORK_PER_CHECKPOINT", 0)


@pytest.mark.parametrize("settings", [{}, {"loss": "h1"}, {"precision": "bfloat16"}], ids=str)
def test_the_model_learns_and_its_folder_predicts_in_physical_units(tmp_path, device, settings):
    x, y = smoothing(32)
    data, model = (1e4 * x, 1e-6 * y), tiny_model()
    config = QUICK.replace({"epochs": 8, "learning_rate": 0.03, **settings})
    result = train(model, data, config, out=tmp_path, device=device)
    assert result.history[-1].loss < 0.75 * result.history[0].loss
    error = evaluate(nn.load(tmp_path), data).relative_l2
    assert error == pytest.approx(evaluate(model, data).relative_l2, rel=1e-2)
    assert error < 0.3
    record = read_json(tmp_path / "config.json")
    assert record["training"]["seed"] == 0
    assert record["versions"]["torch"].startswith(torch.__version__.split("+")[0])
    with (tmp_path / "history.csv").open() as file:
        assert [float(row["loss"]) for row in csv.DictReader(file)] == [
            epoch.loss for epoch in result.history
        ]


@pytest.mark.parametrize("clip_norm", [0.0, 0.01])
def test_training_is_a_plain_torch_loop(clip_norm):
    x, y = (torch.tensor(each[:, None]).double() for each in smoothing(8))
    model, reference = convolution().double(), convolution().double()
    settings = {"optimizer": "adamw", "schedule": "cosine", "validation_fraction": 0, "loss": "l2"}
    train(
        model, (x, y), QUICK, learning_rate=0.1, weight_decay=0.1, clip_norm=clip_norm, **settings
    )
    optimizer = torch.optim.AdamW(reference.parameters(), lr=0.1, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 4)
    for _ in range(4):
        optimizer.zero_grad()
        ((reference(x) - y).flatten(1).norm(dim=1) / y.flatten(1).norm(dim=1)).mean().backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), clip_norm or np.inf)
        optimizer.step()
        schedule.step()
    torch.testing.assert_close(model.state_dict(), reference.state_dict())


def test_accumulation_changes_nothing_that_is_learned(device):
    models = [tiny_model().double() for _ in range(2)]
    for model, parts in zip(models, (1, 4), strict=True):
        train(model, smoothing(), QUICK, epochs=2, accumulation=parts, device=device)
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=1e-5, atol=1e-6)


def test_the_best_epoch_is_kept_and_not_the_last(tmp_path):
    x, y = smoothing()
    model, halfway = convolution(), (x, y / 2)  # training passes these targets on its way
    settings = {"epochs": 12, "learning_rate": 0.05, "loss": "l2"}
    result = train(model, (x, y), QUICK, validation_data=halfway, out=tmp_path, **settings)
    assert 1 < result.best.epoch < 12
    least = min(epoch.validation for epoch in result.history)
    restored = convolution()
    load_weights(restored, tmp_path)
    for each in (model, restored):
        assert evaluate(each, halfway).relative_l2 == pytest.approx(least)


def test_statistics_come_from_the_training_samples_alone():
    x, y = smoothing()
    model = tiny_model()
    train(model, (x, y), QUICK, epochs=1, validation_data=(x + 100, y + 100))
    assert float(model.normalization.out_mean) == pytest.approx(y.mean(), rel=1e-5)


def test_windows_of_one_trajectory_stay_on_one_side_of_the_split():
    labelled = waves(10) * 0.1 + np.arange(10, dtype=np.float32)[:, None, None]
    data = from_arrays(
        None, {"u": labelled}, axes="sample,time,x", frames_in=2, frames_out=1, window_step=1
    )
    sides = [
        {round(float(part[i][0].mean())) for i in range(len(part))}
        for part in split_for_training(data, QUICK)
    ]
    assert len(data) == 60
    assert [len(side) for side in sides] == [8, 2]
    assert sides[0] | sides[1] == set(range(10))


@pytest.mark.parametrize("n_zero", [1, 24])
def test_a_constant_channel_and_zero_targets_give_no_nan(n_zero):
    x, y = smoothing()
    y[:n_zero] = 0
    data = from_arrays({"a": x, "b": np.full_like(x, 7)}, {"y": y})
    model = tiny_model(2)
    result = train(model, data, QUICK, epochs=2)
    errors = [each for each in vars(evaluate(model, data)).values() if isinstance(each, np.ndarray)]
    figures = [result.best.loss, result.best.validation, *errors]
    assert all(np.isfinite(each).all() for each in figures)


def test_an_interrupted_run_goes_on_exactly(tmp_path, device, every_epoch_saved):
    data, unbroken, resumed = smoothing(), convolution(0.2), convolution(0.2)
    options = {"device": device, "out": tmp_path}
    expected = train(unbroken, data, QUICK, device=device)
    with pytest.raises(KeyboardInterrupt):
        train(convolution(0.2), data, QUICK, on_epoch=interrupt_at(2), **options)
    result = train(resumed, data, QUICK, **options)
    assert (result.resumed_epochs, result.best.epoch) == (2, expected.best.epoch)
    tolerance = {"rtol": 0, "atol": 0 if device == "cpu" else 1e-3}
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), **tolerance)


def test_a_run_of_the_first_release_goes_on(tmp_path):
    shutil.copytree(Path(__file__).with_name("run-format-1"), tmp_path, dirs_exist_ok=True)
    x = (np.arange(8 * 16) ** 2 % 11 / 8).reshape(8, 1, 16)
    config = TrainingConfig(**read_json(tmp_path / "config.json")["training"])
    model = torch.nn.Conv1d(1, 1, 3, padding=1)
    result = train(model, (x, 0.5 * x), config, out=tmp_path)
    assert result.resumed_epochs == 3
    assert result.history[-1].loss == pytest.approx(0.98644, rel=1e-4)  # as if unbroken


def test_a_loss_that_turns_nan_stops_and_leaves_the_checkpoint(tmp_path, every_epoch_saved):
    model, before = tiny_model(), {}

    def poison(epoch):
        if epoch.epoch == 39:
            before.update(contents(tmp_path))
            next(model.parameters()).data.fill_(np.nan)

    with pytest.raises(FloatingPointError, match="NaN or infinite in epoch 40"):
        train(model, smoothing(5), QUICK, epochs=50, out=tmp_path, on_epoch=poison)
    assert contents(tmp_path).items() <= before.items()
    assert len(TrainingState.read(tmp_path / "last.safetensors").history) == 39
    torch.testing.assert_close(nn.load(tmp_path).state_dict(), model.state_dict())


def test_a_full_disk_loses_nothing_that_was_saved(tmp_path, monkeypatch, every_epoch_saved):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_disk(epoch):
        if epoch.epoch == 2:
            patch.setattr(os, "fsync", no_space)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        train(convolution(), smoothing(), QUICK, out=tmp_path, on_epoch=fill_disk)
    assert not list(tmp_path.glob(".partial*"))
    assert train(convolution(), smoothing(), QUICK, out=tmp_path).resumed_epochs == 2


def test_a_step_too_large_for_memory_gets_advice():
    model = convolution()
    model.register_forward_hook(lambda module, *_: torch.empty(2**55) if module.training else None)
    with pytest.raises(MemoryError, match="`accumulation`"):
        train(model, smoothing(), QUICK)


def test_a_folder_in_use_is_refused(tmp_path):
    def start_another(epoch):
        train(convolution(), smoothing(), QUICK, out=tmp_path)

    with pytest.raises(FileExistsError, match="Another process"):
        train(convolution(), smoothing(), QUICK, out=tmp_path, on_epoch=start_another)


@pytest.mark.parametrize("name", ["last.safetensors", "config.json"])
def test_fuzzed_run_files_are_refused_or_resumed_rightly(tmp_path, name):
    data, expected = from_arrays(*smoothing(8)), convolution()
    train(expected, data, QUICK, epochs=1, out=tmp_path)
    whole, random, refusals = (tmp_path / name).read_bytes(), np.random.default_rng(0), []
    for trial in range(60):
        damaged, place = bytearray(whole), random.integers(len(whole))
        damaged[place] ^= 1 << random.integers(8)
        (tmp_path / name).write_bytes(damaged if trial % 4 else whole[:place])
        model = convolution()
        try:
            train(model, data, QUICK, epochs=1, out=tmp_path)
        except (ValueError, FileExistsError) as error:
            refusals.append(str(error))
        else:
            torch.testing.assert_close(model.state_dict(), expected.state_dict())
    assert len(refusals) > 20
    assert all(str(tmp_path) in message for message in refusals)


def test_tensorboard_gets_the_history(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    result = train(convolution(), smoothing(), QUICK, out=tmp_path, tensorboard=True)
    logged = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss")
    assert [each.value for each in logged] == pytest.approx([e.loss for e in result.history])


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_steps_on_a_gpu_do_not_wait_for_it(device):
    if device == "cpu":
        pytest.skip("needs a GPU")

    def forbid_waiting(done, total):  # the first steps are recorded as a graph, which waits
        torch.cuda.set_sync_debug_mode("error" if 5 <= done < total else "default")

    settings = {"epochs": 1, "batch_size": 2, "augment": ("flip", "swap"), "cuda_graphs": True}
    try:
        result = train(
            tiny_model(), smoothing(64), QUICK, device=device, progress=forbid_waiting, **settings
        )
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert result.best.loss < 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"epochs": 0}, "`epochs` is 0"),
        ({"epochs": 2.5}, "whole number"),
        ({"learning_rate": np.nan}, "`learning_rate` is nan"),
        ({"lr": 0.1}, "Unknown setting 'lr'"),
        ({"accumulation": 3}, "shared evenly"),
        ({"device": "cuda:99"}, "no device cuda:99"),
    ],
)
def test_bad_settings_are_refused_before_a_file_is_written(tmp_path, settings, cause):
    with pytest.raises(ValueError, match=cause):
        train(convolution(), smoothing(), QUICK, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_the_augmented_layer_learns_flow_on_a_curved_mesh(device):
    fields = pde.generate("curved-pipe", 80, resolution=13)
    data = from_arrays(
        {"X": fields["X"], "Y": fields["Y"]}, {"u": fields["Q"][:, 0]}, grid="nodes", periodic=False
    )
    torch.manual_seed(0)
    model = nn.SAFDNO((4, 4), 2, 1, 16, 2, layer="augmented", grid="nodes", training_grid=(13, 13))
    train(model, data.select(range(64)), QUICK, epochs=30, learning_rate=0.02, device=device)
    truth, mean = fields["Q"][64:, 0].flatten(1), fields["Q"][:64, 0].flatten(1).mean(0)
    ignoring_the_mesh = float(((truth - mean).norm(dim=1) / truth.norm(dim=1)).mean())
    assert evaluate(model, data.select(range(64, 80))).relative_l2 < ignoring_the_mesh / 2
