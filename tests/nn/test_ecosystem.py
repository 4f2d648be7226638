"""The model under other people's tools."""

import subprocess
import sys
import warnings

import pytest
import torch

import nn

with warnings.catch_warnings(action="ignore"):
    neuralop = pytest.importorskip("neuralop")

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning:(torch|neuralop)", "ignore::DeprecationWarning", "ignore::FutureWarning"
)


@pytest.fixture
def shifts():
    """Smooth fields, and the same moved along the second axis."""
    torch.manual_seed(0)
    x = torch.fft.irfft2(torch.randn(32, 1, 3, 3, dtype=torch.complex64), (12, 12), norm="forward")
    return x / 5, x.roll(2, -1) / 5


def error(model, x, y):
    return (model(x) - y).norm() / y.norm()


def test_trains_under_neuraloperators_trainer(shifts):
    model = nn.SAFDNO((4, 4), 1, 1, 8, 2, periodic=True)
    loader = torch.utils.data.DataLoader(
        [{"x": x, "y": y} for x, y in zip(*shifts, strict=True)], 8
    )
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    neuralop.Trainer(model=model, n_epochs=15).train(
        train_loader=loader,
        test_loaders={12: loader},
        optimizer=optimizer,
        scheduler=torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 15),
        training_loss=neuralop.LpLoss(d=2, p=2),
    )
    assert error(model, *shifts) < 0.2


def test_our_layer_trains_inside_fno_in_a_plain_loop(shifts):
    model = neuralop.models.FNO((8, 8), 1, 1, 8, n_layers=2, conv_module=nn.SpectralConv)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(60):
        optimizer.zero_grad()
        error(model, *shifts).backward()
        optimizer.step()
    assert error(model, *shifts) < 0.2


def test_our_layer_refuses_what_it_would_get_wrong():
    with pytest.raises(ValueError, match="resolution_scaling_factor"):
        neuralop.models.FNO((8,), 1, 1, 8, conv_module=nn.SpectralConv, resolution_scaling_factor=2)
    with pytest.raises(ValueError, match="keeps the grid"):
        nn.SpectralConv(1, 1, (4,))(torch.rand(1, 1, 8), output_shape=(16,))


def test_an_exported_program_runs_without_this_package(tmp_path):
    model, x = nn.SAFDNO((4, 3), 1, 1, 8, 2, reach=0.1).eval(), torch.randn(2, 1, 64, 65)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    x = torch.randn_like(x)
    torch.save((x, model(x).detach()), tmp_path / "case.pt")
    script = (
        "import sys, torch; sys.modules.update(dict.fromkeys(['nn', 'operators', 'tm', 'hardy']));"
        "x, y = torch.load('case.pt');"
        "torch.testing.assert_close(torch.export.load('model.pt2').module()(x), y)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_compiles_as_one_graph_with_the_same_gradients():
    torch.manual_seed(0)
    model, x = nn.SAFDNO((3, 3), 1, 1, 8, 1, reach=0.1), torch.randn(2, 1, 64, 64)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    actual, expected = (
        torch.autograd.grad(each(x).square().mean(), list(model.parameters()))
        for each in (compiled, model)
    )
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
