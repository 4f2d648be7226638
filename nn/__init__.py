"""The neural operator, its data and its training, in PyTorch."""

from nn.checkpoint import load, save
from nn.config import PRESETS, ModelConfig
from nn.model import SAFDNO, LayerOperator
from nn.normalization import Normalization, Normalized
from nn.optimizer import make_optimizer

__all__ = [
    "PRESETS",
    "SAFDNO",
    "LayerOperator",
    "ModelConfig",
    "Normalization",
    "Normalized",
    "load",
    "make_optimizer",
    "save",
]
