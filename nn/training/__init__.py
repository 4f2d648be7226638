"""Training, evaluation and rollout, for any torch module."""

from nn.training.config import TrainingConfig
from nn.training.evaluation import Evaluation, evaluate, predict_batches
from nn.training.keeper import load_weights
from nn.training.loop import TrainingResult, count_parameters, split_for_training, train
from nn.training.losses import relative_h1, relative_l2
from nn.training.processes import choose_device
from nn.training.state import Epoch
from nn.training.stepping import rollout

__all__ = [
    "Epoch",
    "Evaluation",
    "TrainingConfig",
    "TrainingResult",
    "choose_device",
    "count_parameters",
    "evaluate",
    "load_weights",
    "predict_batches",
    "relative_h1",
    "relative_l2",
    "rollout",
    "split_for_training",
    "train",
]
