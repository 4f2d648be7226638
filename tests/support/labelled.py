"""Small problems with closed forms, as xarray objects, and a model that trains in a moment."""

import numpy as np
import torch
import xarray as xr

import nn

DIMS = ("member", "time", "lat", "lon")
WAVES = np.arange(1, 3)


def globe(n_members=6, n_frames=5, seed=0, *, hours=6):
    """A wave in m/s that goes round the world, and a temperature in kelvin."""
    random = np.random.default_rng(seed)
    lat, lon = np.linspace(30, 60, 6), np.arange(0.0, 360, 45)
    phase, height = random.uniform(1, 6, (2, n_members, 1, 1, 1))
    travelled = phase + 0.3 * np.arange(n_frames)[:, None, None]
    u = height * np.sin(np.radians(lon) - travelled) * np.cos(np.radians(3 * lat[:, None]))
    coordinates = {
        "time": xr.date_range("2000-01-01", periods=n_frames, freq=f"{hours}h"),
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
    }
    variables = {"u": (DIMS, u, {"units": "m/s"}), "T": (DIMS, 280 + u**2, {"units": "K"})}
    return xr.Dataset(variables, coordinates)


def with_land(data):
    return data.where((data.lat > 40) | (data.lon > 100))


def sines(n_samples, x, seed=0, power=0):
    """Sums of sines at the points `x`; `power` 2 gives the solution of -u'' = π² f for them."""
    heights = (
        np.random.default_rng(seed).normal(size=(n_samples, len(WAVES), 1))
        / WAVES[:, None] ** power
    )
    return (heights * np.sin(np.pi * WAVES[:, None] * np.atleast_2d(x)[:, None])).sum(axis=1)


def poisson(n_samples, x, seed=0, x_out=None):
    dim, points = ("x", x) if x_out is None else ("x_out", x_out)
    f, u = sines(n_samples, x, seed), sines(n_samples, points, seed, power=2)
    return xr.Dataset({"f": (("sample", "x"), f), "u": (("sample", dim), u)}, {"x": x, dim: points})


def built(data, seed=0, **options):
    sizes = {"hidden_channels": 8, "n_layers": 1, "n_modes": 3}
    return nn.SAFDNO.for_dataset(data, seed=seed, **sizes | options)


def trained(data, steps=2, *, options=None, **settings):
    model = built(data, **options or {})
    quick = {"learning_rate": 0.03, "precision": "float32", "batch_size": 16}
    nn.train(model, data, steps=steps, **quick | settings)
    return model


def weights(model):
    return torch.cat([each.detach().flatten() for each in model.parameters()])
