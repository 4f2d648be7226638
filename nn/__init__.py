"""The neural operator, its data and its training, in PyTorch."""

from nn import data, experiments, pde, recipes
from nn.acceleration import fusing
from nn.diagnostics import LayerReport, inspect_layers, point_poles
from nn.experiments.predictions import predict
from nn.model import (
    PRESETS,
    SAFDNO,
    LayerOperator,
    ModelConfig,
    Normalization,
    Normalized,
    SpectralConv,
    load,
    read_metadata,
    save,
)
from nn.training import TrainingConfig, evaluate, rollout, train
from nn.training.optimizer import make_optimizer

__all__ = [
    "PRESETS",
    "SAFDNO",
    "LayerOperator",
    "LayerReport",
    "ModelConfig",
    "Normalization",
    "Normalized",
    "SpectralConv",
    "TrainingConfig",
    "data",
    "evaluate",
    "experiments",
    "fusing",
    "inspect_layers",
    "load",
    "make_optimizer",
    "pde",
    "point_poles",
    "predict",
    "read_metadata",
    "recipes",
    "rollout",
    "save",
    "train",
]
