"""The network: its options, poles, filters and layers, and its file."""

from nn.model.checkpoint import load, read_metadata, save
from nn.model.config import PRESETS, ModelConfig
from nn.model.network import SAFDNO, LayerOperator
from nn.model.normalization import Normalization, Normalized
from nn.model.spectral_conv import SpectralConv

__all__ = [
    "PRESETS",
    "SAFDNO",
    "LayerOperator",
    "ModelConfig",
    "Normalization",
    "Normalized",
    "SpectralConv",
    "load",
    "read_metadata",
    "save",
]
