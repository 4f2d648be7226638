"""One's own data set, loss and optimizer; budgets; and fine-tuning."""

import copy
import itertools
import os
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, StackDataset, Subset, TensorDataset

import nn
from nn.data import open_dataset
from support.labelled import built, globe, trained, weights
from support.small_problems import TINY, read_json, refusal, save_pairs, smoothing, succeed

X, Y = (torch.tensor(each[:, None]) for each in smoothing(16, (12,)))


def convolution():
    torch.manual_seed(0)
    return torch.nn.Conv1d(1, 1, 3, padding=1)


class Stream(IterableDataset):
    def __iter__(self):
        return zip(X, Y, strict=True)


class Noisy(TensorDataset):
    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x + torch.rand(()), y


@pytest.mark.parametrize(
    "data",
    [
        TensorDataset(X, Y),
        TensorDataset(X[:, 0], Y[:, 0]),
        StackDataset(x=X, y=Y),
        DataLoader(TensorDataset(X, Y)),
        Stream(),
    ],
    ids=["pairs", "no channels", "dicts", "loader", "iterable"],
)
def test_any_torch_data_set_trains_as_its_arrays_do(data):
    assert torch.equal(weights(trained(data)), weights(trained((X, Y))))


def test_items_are_fetched_anew_in_each_epoch():
    seen = set()

    def loss(prediction, target, x):
        seen.update(x[:, 0, 0].tolist())
        return (prediction - target).square().mean()

    nn.train(convolution(), Noisy(X, Y), loss=loss, epochs=2, validation_fraction=0)
    assert len(seen) == 2 * len(X)


def test_a_subset_of_our_own_data_set_keeps_its_windows_and_labels():
    data = open_dataset(globe(3, 9), targets="u")
    model = trained(Subset(data, [1, 2, 5]))
    expected = nn.evaluate(model, data).by_sample[[1, 2, 5]]
    assert nn.evaluate(model, Subset(data, [1, 2, 5])).by_sample == pytest.approx(expected)
    nested = Subset(Subset(data, [5, 0, 2, 1]), [3, 2, 0])
    assert nn.evaluate(model, nested).by_sample == pytest.approx(expected)


def test_the_model_settles_a_pair_whose_shape_leaves_doubt():
    x = torch.rand(4, 10, 12, 12)
    assert len(nn.evaluate(nn.SAFDNO((2, 2), 10, 10, 4, 1), (x, x)).by_channel) == 10


def test_ones_own_loss_and_optimizer_give_a_plain_torch_loop():
    def loss(prediction, target, x):
        return (prediction - target).abs().mean() + (prediction * x).square().mean()

    model, expected = convolution(), convolution()
    plain = {"schedule": "constant", "clip_norm": 0, "validation_fraction": 0, "batch_size": 16}
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    nn.train(model, (X, Y), loss=loss, optimizer=optimizer, steps=5, **plain)
    optimizer = torch.optim.SGD(expected.parameters(), lr=0.1, momentum=0.5)
    for _ in range(5):
        optimizer.zero_grad()
        loss(expected(X), Y, X).backward()
        optimizer.step()
    torch.testing.assert_close(weights(model), weights(expected))


def test_ones_own_optimizer_resumes_exactly(tmp_path):
    def stop(epoch):
        raise KeyboardInterrupt

    model, expected = convolution(), convolution()
    settings = {"optimizer": torch.optim.NAdam, "epochs": 3}
    nn.train(expected, (X, Y), **settings)
    with pytest.raises(KeyboardInterrupt):
        nn.train(convolution(), (X, Y), out=tmp_path, on_epoch=stop, **settings)
    assert nn.train(model, (X, Y), out=tmp_path, **settings).resumed_epochs == 1
    assert torch.equal(weights(model), weights(expected))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"optimizer": torch.optim.Adam, "learning_rate": 0.1}, "set it in your own"),
        ({"optimizer": torch.optim.Adam(convolution().parameters())}, "none of the model's"),
        ({"patience": 2, "validation_fraction": 0}, "needs a validation set"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        nn.train(convolution(), (X, Y), **settings)


def test_the_first_budget_to_run_out_ends_the_run_and_its_schedule():
    by_steps = nn.train(convolution(), (X, Y), steps=7, epochs=100)
    assert (by_steps.steps, len(by_steps.history)) == (7, 4)
    ticks = itertools.count()
    by_time = nn.train(convolution(), (X, Y), seconds=40, clock=lambda: next(ticks))
    assert 40 <= by_time.seconds <= 43
    for result in (by_steps, by_time):
        assert result.history[-1].learning_rate < 0.05 * nn.TrainingConfig.learning_rate


def test_patience_stops_a_run_that_only_gets_worse():
    model = convolution()
    result = nn.train(model, (X, Y), validation_data=(X, -Y), patience=3, learning_rate=0.1)
    assert len(result.history) == result.best.epoch + 3 < 10


@pytest.mark.parametrize("validation_fraction", [0, 0.2])
def test_fine_tuning_never_ends_worse_and_keeps_the_scales(validation_fraction):
    model = trained((X, Y), 20)
    before = copy.deepcopy(model.state_dict())
    settings = {"learning_rate": 5, "validation_fraction": validation_fraction}
    assert nn.train(model, (1.1 * X, Y), epochs=2, **settings).best.epoch == 0
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_folder_never_replaces_the_weights_of_another_trained_model(tmp_path):
    nn.train(built((X, Y)), (X, Y), epochs=1, out=tmp_path)
    model = trained((X, Y))
    before = weights(model)
    with pytest.raises(FileExistsError, match="other weights"):
        nn.train(model, (X, Y), epochs=1, out=tmp_path)
    assert torch.equal(weights(model), before)


def test_the_command_fine_tunes_a_run_for_some_minutes(tmp_path, capsys):
    data, first, second = save_pairs(tmp_path / "a.npz"), tmp_path / "first", tmp_path / "second"
    succeed("train", data, *TINY, "--steps", 2, "--no-plots", "--out", first)
    tune = ["train", data, "--init", first, "--no-plots"]
    succeed(*tune, *TINY, "--minutes", 0.004, "--out", second)
    assert read_json(second / "config.json")["training"]["seconds"] == pytest.approx(0.24)
    assert nn.load(second).config == nn.load(first).config
    errors = [read_json(run / "metrics.json")["validation"] for run in (first, second)]
    assert errors[1] <= errors[0]
    assert "--layers is 1 and not 3" in refusal(capsys, *tune, "--layers", 3, "--out", second)
    assert "starts from" in refusal(capsys, *tune, "--out", first)


def test_a_history_that_cannot_be_replaced_does_not_end_the_run(tmp_path, monkeypatch):
    replace = Path.replace

    def as_on_windows(source, target):
        if target.name == "history.csv" and target.exists():
            raise PermissionError(13, "The file is open in another program", os.fspath(target))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert len(nn.train(convolution(), (X, Y), epochs=3, out=tmp_path).history) == 3
    assert not list(tmp_path.glob(".*"))
