"""The neural operator, its data and its training, in PyTorch."""

from nn import data, pde
from nn.acceleration import fusing
from nn.checkpoint import load, save
from nn.config import PRESETS, ModelConfig
from nn.diagnostics import LayerReport, inspect_layers
from nn.model import SAFDNO, LayerOperator
from nn.normalization import Normalization, Normalized
from nn.optimizer import make_optimizer
from nn.spectral_conv import SpectralConv
from nn.training import TrainingConfig, evaluate, rollout, train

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
    "fusing",
    "inspect_layers",
    "load",
    "make_optimizer",
    "pde",
    "rollout",
    "save",
    "train",
]
