"""The optimizer, and the fast paths of a training step against the plain one."""

import copy

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import nn
from nn.acceleration import can_compile
from nn.data import from_arrays
from nn.training.epoch_runner import suits_cuda_graphs
from nn.training.objective import Objective
from nn.training.step import TrainingStep


class Energy(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return (self.model(x) - x.roll(1, -1)).square().mean()


def descend(parameter, optimizer):
    generator = torch.Generator().manual_seed(0)
    for _ in range(5):
        parameter.grad = torch.randn(parameter.shape, dtype=parameter.dtype, generator=generator)
        optimizer.step()


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_adamw_equals_torchs(dtype):
    ours = torch.nn.Linear(20, 30, bias=False, dtype=dtype)
    theirs = copy.deepcopy(ours)
    descend(ours.weight, nn.make_optimizer(ours, "adamw", learning_rate=0.1, weight_decay=0.2))
    descend(theirs.weight, torch.optim.AdamW(theirs.parameters(), 0.1, weight_decay=0.2))
    torch.testing.assert_close(ours.weight, theirs.weight)


@pytest.mark.parametrize("shape", [(20, 30), (30, 20)])
def test_muon_equals_torchs(shape):
    ours = torch.nn.Linear(*shape, bias=False)
    theirs, start = copy.deepcopy(ours), ours.weight.clone()
    descend(ours.weight, nn.make_optimizer(ours, learning_rate=0.1, weight_decay=0.2))
    options = {"weight_decay": 0.2, "adjust_lr_fn": "match_rms_adamw"}
    descend(theirs.weight, torch.optim.Muon(theirs.parameters(), 0.1, **options))
    # torch iterates in bfloat16.
    assert (ours.weight - theirs.weight).norm() < 0.03 * (theirs.weight - start).norm()


def test_muon_moves_a_channels_last_weight():
    plain = torch.nn.Conv2d(16, 16, 3, bias=False)
    other = copy.deepcopy(plain).to(memory_format=torch.channels_last)
    for each in (plain, other):
        descend(each.weight, nn.make_optimizer(each, learning_rate=0.1))
    torch.testing.assert_close(other.weight, plain.weight)


def losses(device, **options):
    torch.manual_seed(0)
    model = nn.SAFDNO((4, 4), 1, 1, 16, 2, reach=0.05).to(device)
    optimizer = nn.make_optimizer(model, learning_rate=1e-2)
    step = TrainingStep(Energy(model), optimizer, clip_norm=1, **options)
    found = []
    for index, x in enumerate(torch.randn(8, 2, 1, 8, 8).to(device)):
        step.set_rate_share(1 / (1 + index))
        found.append(step(x))
    return torch.stack(found)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [({}, 1e-4), ({"compile": True}, 1e-4), ({"precision": "bfloat16"}, 2e-2)],
    ids=["graphs", "compiled", "bfloat16"],
)
def test_fast_paths_train_as_the_plain_one_does(device, options, tolerance):
    if options.get("compile") and not can_compile(torch.device(device)):
        pytest.skip("no compiler")
    if not options and device == "cpu":
        pytest.skip("CUDA graphs need a CUDA device")
    plain = losses(device, precision="float32")
    fast = losses(device, **{"precision": "float32", "graphs": True} | options)
    torch.testing.assert_close(fast, plain, rtol=tolerance, atol=0)


class HostTraffic(TorchDispatchMode):
    """Notes the operations that on a GPU would read from the device or copy from the host."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name = function.overloadpacket.__name__
        is_masked = name in ("index", "index_put", "index_put_") and any(
            index is not None and index.dtype == torch.bool for index in arguments[1]
        )
        if is_masked or name in ("_local_scalar_dense", "lift_fresh", "nonzero", "equal"):
            self.found.append(name)
        return function(*arguments, **(options or {}))


def test_host_traffic_is_noticed():
    with HostTraffic() as traffic:
        x = torch.tensor([1.0, 2.0])
        x[x > 1].item()
    assert traffic.found == ["lift_fresh", "index", "_local_scalar_dense"]


@pytest.mark.parametrize("preset", ["default", "paper-unlocked", "paper-static-fourier-layer"])
def test_a_whole_step_has_nothing_that_a_cuda_graph_cannot_record(preset, monkeypatch):
    for module in ("constant_cache", "moving_poles"):
        monkeypatch.setattr(f"nn.model.{module}.is_plain_cpu", lambda _: False)
    data = from_arrays(
        None, {"u:sample,time,x,y": torch.randn(2, 3, 8, 8)}, periodic=(True, False), grid="centers"
    )
    options = {"reach": 0.1} if preset == "default" else {}
    model = nn.SAFDNO.from_preset(
        preset, (3, 3), 1, 1, 16, 1, grid="centers", periodic=(True, False), **options
    )
    config = nn.TrainingConfig(loss="h1", augment=("flip-y:u", "shift-x"))
    optimizer = nn.make_optimizer(model, learning_rate=1e-2, weight_decay=0.1)
    step = TrainingStep(Objective(model, data, config), optimizer, clip_norm=1)
    batch = (*next(data.load([[0, 1]])), torch.rand(2, 2))
    step(*batch)
    with HostTraffic() as traffic:
        step(*batch)
    assert traffic.found == []


class ReadsTheDevice(nn.SAFDNO):
    def forward(self, x):
        return super().forward(x) * x.abs().max().item()


def test_only_our_own_code_is_recorded_as_a_cuda_graph():
    sizes, config = ((4,), 1, 1, 4, 1), nn.TrainingConfig(cuda_graphs=True)
    assert all(suits_cuda_graphs(nn.SAFDNO.from_preset(p, *sizes), config) for p in nn.PRESETS)
    hooked = nn.SAFDNO(*sizes)
    hooked.lift.register_forward_hook(print)
    for model in (hooked, ReadsTheDevice(*sizes), torch.nn.Conv1d(1, 1, 1)):
        assert not suits_cuda_graphs(model, config)
    for change in ({"cuda_graphs": False}, {"checkpoint_activations": True}):
        assert not suits_cuda_graphs(nn.SAFDNO(*sizes), config.replace(change))


def test_a_module_that_reads_the_device_trains(device):
    torch.manual_seed(0)
    x = torch.randn(16, 1, 8)
    result = nn.train(ReadsTheDevice((4,), 1, 1, 4, 1), (x, x), epochs=4, device=device)
    assert result.history[-1].loss < result.history[0].loss


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_a_long_run_needs_no_working_compiler(monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setattr(torch, "compile", None)
    assert losses("cpu", compile="auto").isfinite().all()


def test_compilation_that_was_not_asked_for_falls_back(monkeypatch):
    class InductorError(RuntimeError):
        pass

    def fail_when_fused(module, arguments):
        if nn.acceleration._is_fusing:
            raise InductorError("the linker is broken")

    monkeypatch.setattr("nn.training.step.can_compile", lambda _: True)
    with torch.nn.modules.module.register_module_forward_pre_hook(fail_when_fused):
        with pytest.warns(UserWarning, match="goes on without it"):
            found = losses("cpu", compile="auto", precision="float32")
        with pytest.raises(OSError, match=r"linker is broken.*`compile=False`"):
            losses("cpu", compile=True)
    torch.testing.assert_close(found, losses("cpu", precision="float32"))
