"""Problems and models that train in a moment, and the command line with its output."""

import json

import numpy as np
import safetensors.torch
import torch

from nn.model import SAFDNO
from safdno.cli import main

TINY = ["--modes", "3", "--hidden-channels", "8", "--layers", "1", "--precision", "float32"]


def smoothing(n_samples=24, grid=(8, 8), seed=0):
    """Random fields and their smoothed forms, each of shape (n_samples, *grid)."""
    x = np.random.default_rng(seed).normal(size=(n_samples, *grid)).astype(np.float32)
    axes = range(1, x.ndim)
    y = 3 + x + sum(np.roll(x, shift, axis) for axis in axes for shift in (1, -1)) / 4
    return x, y


def waves(n_samples=12, n_frames=8, size=16, seed=0):
    """Trajectories of shape (n_samples, n_frames, size) that move one point per frame."""
    random = np.random.default_rng(seed)
    phase, height = random.uniform(0.5, 2, (2, n_samples, 1))
    start = height * np.sin(2 * np.pi * (np.arange(size) / size + phase))
    return np.stack([np.roll(start, t, axis=1) for t in range(n_frames)], 1).astype(np.float32)


def tiny_model(in_channels=1, n_dims=2, **options):
    torch.manual_seed(0)
    return SAFDNO((3,) * n_dims, in_channels, 1, hidden_channels=8, n_layers=1, **options)


def save_pairs(path, *arguments, **options):
    x, y = smoothing(*arguments, **options)
    path.parent.mkdir(exist_ok=True)
    np.savez(path, x=x, y=y)
    return path


def succeed(*arguments):
    assert main([str(each) for each in arguments]) == 0


def refusal(capsys, *arguments):
    """Run a command that must fail, and return its one line."""
    capsys.readouterr()
    assert main([str(each) for each in arguments]) in (1, 2)
    [line] = capsys.readouterr().err.splitlines()
    return line


def read_json(path):
    return json.loads(path.read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def saved_tensors(run, name="model.safetensors"):
    return safetensors.torch.load_file(run / name)
