"""Training, evaluation and rollout, for any torch module."""

from nn.model.checkpoint import load_weights
from nn.model.seeding import count_parameters
from nn.training.config import TrainingConfig
from nn.training.evaluation import Evaluation, evaluate
from nn.training.feedback import rollout
from nn.training.loop import TrainingResult, train
from nn.training.losses import relative_h1, relative_l2
from nn.training.prediction import predict_batches
from nn.training.processes import choose_device
from nn.training.state import Epoch
from nn.training.validation import split_for_training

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
