import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import nn
import operators
from nn.diagnostics import inspect_layers


@pytest.mark.parametrize("preset", ["default", "paper", "paper-static-fourier-layer"])
def test_reports_match_the_svd_of_each_layers_matrix(preset, device):
    torch.manual_seed(0)
    model = nn.SAFDNO.from_preset(preset, (3, 2), 2, 1, 4, 2).double().to(device)
    with torch.no_grad():
        for parameter in model.parameters():  # as after training: no gate at its start
            parameter += 0.1 * torch.randn_like(parameter)
    x = torch.randn(2, 2, 3, 4, dtype=torch.float64, device=device)
    steps = []
    reports = inspect_layers(model, x, progress=lambda *step: steps.append(step))
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]
    with torch.no_grad():
        layers = model.layer_operators(x)
    for report, layer in zip(reports, layers, strict=True):
        arguments = {name: value for name, value in vars(layer).items() if name != "grid"}
        impulses = torch.eye(4 * np.prod(layer.grid), dtype=x.dtype, device=device)
        impulses = impulses.reshape(-1, 1, 4, *layer.grid).expand(-1, 2, -1, -1, -1)
        images = torch.stack([operators.kernel_operator(v, **arguments) for v in impulses], dim=1)
        expected = torch.linalg.matrix_norm(images.detach().flatten(2), 2).cpu()
        assert_allclose(report.norm, expected, rtol=1e-7)
        assert_allclose(report.poles[1], layer.poles[1].detach().cpu(), atol=1e-12)
        assert_allclose(report.bound, 2 * report.filter_norm)
        assert (report.norm <= report.bound).all()


def test_bad_input_names_its_cause():
    model = nn.SAFDNO((2,), 1, 1, 4, 1)
    with pytest.raises(ValueError, match="NaN"):
        inspect_layers(model, torch.full((1, 1, 8), torch.nan))
    with pytest.raises(ValueError, match="no samples"):
        inspect_layers(model, torch.ones(0, 1, 8))
    with pytest.raises(ValueError, match="shape"):
        inspect_layers(model, torch.ones(1, 8))
    with pytest.raises(ValueError, match="Only a SAFDNO"):
        inspect_layers(torch.nn.Linear(8, 8), torch.ones(1, 1, 8))
