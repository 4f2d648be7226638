import pytest
import torch

from nn.data import from_arrays
from nn.training import TrainingConfig, evaluate, train
from nn.training.memory import choose_accumulation
from support.small_problems import read_json, smoothing, tiny_model, waves

QUICK = TrainingConfig(epochs=1, batch_size=12, validation_fraction=0)
WIDTH, N_POINTS = 100, 256
HIDDEN_BYTES = 4 * WIDTH * N_POINTS  # of one sample; nearly all that `wide` keeps


def wide():
    torch.manual_seed(0)
    layers = [torch.nn.Conv1d(1, WIDTH, 1), torch.nn.Tanh(), torch.nn.Conv1d(WIDTH, 1, 1)]
    return torch.nn.Sequential(*layers)


@pytest.fixture
def set_memory(monkeypatch):
    monkeypatch.setattr("nn.training.memory._FEW_POINTS", 0)
    monkeypatch.setattr("nn.training.memory._ACTIVATION_SHARE", 0.5)
    return lambda size: monkeypatch.setattr("nn.training.memory.memory_bytes", lambda _: size)


@pytest.mark.parametrize(("n_fitting", "n_parts"), [(12.5, 1), (11.5, 2), (5.5, 3), (0.7, 12)])
def test_a_batch_is_cut_to_fit_and_the_same_is_learned(tmp_path, set_memory, n_fitting, n_parts):
    set_memory(2 * n_fitting * HIDDEN_BYTES)
    data, cut, whole = smoothing(24, (N_POINTS,)), wide(), wide()
    train(cut, data, QUICK, out=tmp_path)
    train(whole, data, QUICK, accumulation=1)
    assert read_json(tmp_path / "config.json")["training"]["accumulation"] == n_parts
    torch.testing.assert_close(cut.state_dict(), whole.state_dict(), rtol=1e-3, atol=1e-4)


def test_a_rollout_that_cannot_fit_is_refused_with_a_remedy_that_works(tmp_path, set_memory):
    set_memory(3 * HIDDEN_BYTES)
    data = from_arrays(None, waves(size=N_POINTS), axes="sample,time,x", frames_out=4)
    with pytest.raises(MemoryError, match="`checkpoint_activations=True`"):
        train(wide(), data, QUICK, teacher_forcing=False, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    train(wide(), data, QUICK, teacher_forcing=False, checkpoint_activations=True)


@pytest.mark.parametrize(("teacher_forcing", "is_advised"), [(None, False), (False, True)])
def test_checkpointing_is_advised_only_for_whole_windows(teacher_forcing, is_advised):
    def exhaust(module, *_):
        if module.training:
            torch.empty(2**55)

    model, data = wide(), from_arrays(None, waves(), axes="sample,time,x", frames_out=4)
    model.register_forward_hook(exhaust)
    with pytest.raises(MemoryError, match="Raise `accumulation`") as failure:
        train(model, data, QUICK, teacher_forcing=teacher_forcing)
    assert ("checkpoint_activations" in str(failure.value)) == is_advised


def test_a_prediction_too_large_for_memory_says_so():
    model = wide()
    model.register_forward_hook(lambda *_: torch.empty(2**55))
    with pytest.raises(MemoryError, match=r"grid \(8,\)"):
        evaluate(model, smoothing(2, (8,)))


def test_a_step_on_streamed_data_is_kept_small(monkeypatch):
    monkeypatch.setattr("nn.training.memory._STREAMING_BYTES", 1)
    pair, config = smoothing(8, (128, 128)), TrainingConfig()
    assert choose_accumulation(tiny_model(), from_arrays(*pair), config, 1) == 1
    monkeypatch.setattr("nn.data.limits.MEMORY_BYTES", 0)
    assert choose_accumulation(tiny_model(), from_arrays(*pair), config, 1) == 8
