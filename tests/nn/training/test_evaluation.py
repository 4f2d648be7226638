import numpy as np
import pytest
import torch

from nn.data import from_arrays
from nn.training import TrainingConfig, evaluate, rollout, train
from nn.training.objective import Objective
from support.small_problems import tiny_model, waves


class Transport(torch.nn.Module):
    """Moves the newest frame on by one point, as `waves` does, and scales it."""

    def __init__(self, gain):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(gain))

    def forward(self, x):
        return self.gain * x[:, -1:].roll(1, -1)


@pytest.fixture(scope="module")
def trajectories():
    return from_arrays(None, {"u": waves()}, axes="sample,time,x", frames_in=2, frames_out=4)


def test_a_free_rollout_compounds_its_error(trajectories, device):
    result = evaluate(Transport(0.9).to(device), trajectories, batch_size=5)
    by_step = 1 - 0.9 ** np.arange(1, 5)
    np.testing.assert_allclose(result.by_step, by_step, rtol=1e-5)
    assert result.relative_l2 == pytest.approx(np.sqrt(np.mean(by_step**2)), rel=1e-5)


def test_a_rollout_may_be_longer_than_in_training(trajectories):
    x, _ = trajectories[0]
    frames = rollout(Transport(1.0), x[None], trajectories.task, n_steps=20)
    expected = waves(n_frames=22)[0, 2:]
    np.testing.assert_allclose(frames[0, :, 0].detach(), expected, atol=1e-6)


@pytest.mark.parametrize(("forced", "powers"), [(True, [1, 1, 1, 1]), (False, [1, 2, 3, 4])])
def test_the_loss_and_its_gradient_follow_what_is_fed_back(trajectories, forced, powers):
    model, powers = Transport(0.9), np.array(powers)
    [batch] = trajectories.batches([torch.arange(3)])
    loss = Objective(model, trajectories, TrainingConfig(teacher_forcing=forced, loss="l2"))(*batch)
    loss.backward()
    assert loss.item() == pytest.approx(np.mean(1 - 0.9**powers), rel=1e-5)
    assert float(model.gain.grad) == pytest.approx(-np.mean(powers * 0.9 ** (powers - 1)), rel=1e-5)


def test_activation_checkpointing_keeps_less_and_gives_the_same_gradient(trajectories):
    [batch] = trajectories.batches([torch.arange(4)])
    gradients, kept = [], []
    for checkpointed in (False, True):
        model, sizes = tiny_model(2, n_dims=1), []
        config = TrainingConfig(checkpoint_activations=checkpointed)

        def pack(tensor, sizes=sizes):
            sizes.append(tensor.numel())
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            loss = Objective(model, trajectories, config)(*batch)
        loss.backward()
        gradients.append([each.grad for each in model.parameters()])
        kept.append(sum(sizes))
    torch.testing.assert_close(*gradients)
    assert kept[1] < kept[0] / 5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_augmented_rollout_compiles_to_one_graph(trajectories):
    model = torch.nn.Conv1d(2, 1, 1)
    model.config = tiny_model(n_dims=1, periodic=True).config
    config = TrainingConfig(augment=("flip,shift",), loss="h1", checkpoint_activations=True)
    objective = Objective(model, trajectories, config)
    [batch], draws = trajectories.batches([torch.arange(4)]), torch.rand(4, 2)
    compiled = torch.compile(objective, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(*batch, draws=draws), objective(*batch, draws=draws))


def test_the_error_is_found_at_its_frequency_and_in_its_channel():
    i, j = np.meshgrid(*[2 * np.pi * np.arange(16) / 16] * 2, indexing="ij")
    target = np.stack([np.cos(i), np.cos(i)])[None].repeat(3, axis=0)
    prediction = target.copy()
    prediction[:, 1] += 0.1 * np.cos(3 * i + 4 * j)
    data = from_arrays(prediction, target, axes="sample,channel,x,y")
    result = evaluate(torch.nn.Identity(), data)
    shells = np.eye(len(result.error_spectrum))
    np.testing.assert_allclose(result.error_spectrum, shells[5] * 0.1 / np.sqrt(2), atol=1e-6)
    np.testing.assert_allclose(result.target_spectrum, shells[1], atol=1e-6)
    np.testing.assert_allclose(result.by_channel, [0, 0.1], atol=1e-6)


def test_evaluation_turns_dropout_off_and_leaves_the_mode_as_it_was():
    model, x = torch.nn.Dropout(0.5), np.random.default_rng(0).normal(size=(4, 1, 16))
    assert evaluate(model, (x, x)).relative_l2 == 0
    assert model.training


@pytest.mark.parametrize(("forcing", "n_items"), [(None, 3 * 8), (False, 3 * 2), (True, 3 * 2)])
def test_a_trajectory_is_learned_step_by_step_unless_windows_are_asked_for(forcing, n_items):
    data = from_arrays(None, torch.rand(3, 9, 8), axes="sample,time,x")
    settings = {"epochs": 1, "batch_size": 1, "validation_fraction": 0, "teacher_forcing": forcing}
    assert train(torch.nn.Conv1d(1, 1, 1), data, **settings).steps == n_items
