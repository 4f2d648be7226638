import pytest
import torch

from nn.experiments.unet import UNet


@pytest.mark.parametrize("grid", [(37,), (9, 2), (5, 6, 3)])
def test_any_grid_keeps_its_shape(grid):
    network = UNet(2, 3, [True] + [False] * (len(grid) - 1), 4, 3)
    assert network(torch.randn(2, 2, *grid)).shape == (2, 3, *grid)


def test_it_wraps_around_the_periodic_axes_only():
    torch.manual_seed(0)
    x = torch.randn(1, 1, 64, 64, requires_grad=True)
    [reach] = torch.autograd.grad(UNet(1, 1, [True, False], 4, 1)(x)[0, 0, 0, 0], x)
    assert reach[0, 0, -1, 0] != 0
    assert reach[0, 0, 0, -1] == 0
