"""The training function."""

import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from nn.data import Dataset
from nn.normalization import Normalization
from nn.optimizer import make_optimizer
from nn.training.config import TrainingConfig
from nn.training.epochs import EpochRunner, check_divisible
from nn.training.evaluation import Data, as_dataset, mean_error
from nn.training.keeper import Keeper
from nn.training.memory import choose_accumulation, explaining
from nn.training.objective import Objective
from nn.training.processes import choose_device, join_processes, on_first_process, process_rank
from nn.training.run_folder import claim_folder
from nn.training.state import Epoch, best_epoch, set_weights
from nn.training.stepping import placement

_TOO_LARGE = (
    "A training step does not fit in memory. Raise --accumulation or, for a rollout, add "
    "--checkpoint-activations; neither changes what is learned."
)


@dataclasses.dataclass(frozen=True)
class TrainingResult:
    """What happened in a run.

    Attributes
    ----------
    history : list of Epoch
        Each epoch's loss, validation error, learning rate and seconds.
    resumed_epochs : int
        How many of those epochs an earlier call had finished.
    """

    history: list[Epoch]
    resumed_epochs: int

    @property
    def best(self) -> Epoch:
        """The epoch whose weights the model now has."""
        return best_epoch(self.history)

    @property
    def seconds(self) -> float:
        """Time spent in all the epochs, those before a resumption included."""
        return sum(record.seconds for record in self.history)


def train(
    model: torch.nn.Module,
    data: Data,
    config: TrainingConfig | None = None,
    *,
    validation_data: Data | None = None,
    out: str | PathLike[str] | None = None,
    device: str | torch.device | None = None,
    progress: Callable[[int, int], None] | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
    notes: Mapping[str, Any] | None = None,
    **settings: Any,
) -> TrainingResult:
    """Train any torch module, and leave it with the weights of its best epoch.

    Under ``torchrun``, the processes share each batch.

    Parameters
    ----------
    model : torch.nn.Module
        Maps ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``. If it has a
        ``normalization`` that is not yet fitted, that is fitted to the training samples.
    data : Dataset, or a pair of arrays
        Inputs and targets.
    config : TrainingConfig, optional
        The settings; `settings` change single ones, as in ``epochs=20``.
    validation_data : Dataset, or a pair of arrays, optional
        Chooses the best epoch. By default, a share of `data` is held out for that.
    out : path, optional
        A folder for the configuration, checkpoints and history. If it holds an earlier part of
        the same run, training goes on from there; if it holds anything else, it is refused.
    device : str, optional
        ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. By default the model stays where it is.
    progress : callable, optional
        Called after each optimizer step, with the number done and their total.
    on_epoch : callable, optional
        Called with the record of each epoch.
    notes : mapping, optional
        Anything else to record in the run's ``config.json``.

    Raises
    ------
    FloatingPointError
        If the loss stops being finite. The model and `out` keep the best weights until then.

    Examples
    --------
    >>> x = torch.randn(64, 1, 32, generator=torch.Generator().manual_seed(0))
    >>> model = torch.nn.Conv1d(1, 1, 3, padding=1)
    >>> result = train(model, (x, 0.5 * x), epochs=30, optimizer="adamw", learning_rate=0.05)
    >>> result.best.validation < 0.01
    True
    """
    config = (config or TrainingConfig()).replace(settings)
    place = choose_device(device or placement(model)[0])
    n_processes = join_processes(place)
    check_divisible(config, n_processes)
    if config.tensorboard and out is None:
        raise ValueError("tensorboard needs `out`, the folder to write in.")
    whole = as_dataset(data).to(place)
    training, validation = split_for_training(whole, config)
    if validation_data is not None:
        training, validation = whole, as_dataset(validation_data).to(place)
        validation.check_matches(whole.task)
    training_items = training.single_times() if training.task.kind == "query" else training
    _prepare(model.to(place), training_items)
    if config.accumulation is None:
        choose = functools.partial(choose_accumulation, model, training_items, config, n_processes)
        with explaining(_TOO_LARGE):
            config = config.replace({"accumulation": on_first_process(choose)})
    objective = Objective(model, training_items, config).to(place)
    optimizer = make_optimizer(
        model,
        config.optimizer,
        learning_rate=config.learning_rate,
        weight_decay=config.weight_decay,
    )
    record = _describe_run(model, training, validation, config)
    is_first = process_rank() == 0
    folder = Path(out) if out is not None and is_first else None
    keeper = Keeper(model, optimizer, folder, {"data": record["data"]})
    listeners = [on_epoch] if on_epoch is not None and is_first else []

    with contextlib.ExitStack() as stack:

        def open_folder() -> None:
            if folder is None:
                return
            log = _tensorboard_log(folder, stack) if config.tensorboard else None
            machine = {"device": str(place), "processes": n_processes}
            stack.enter_context(claim_folder(folder, record, {**(notes or {}), **machine}))
            listeners.extend([log] if log else [])

        on_first_process(open_folder)
        if state := on_first_process(keeper.saved_state):
            keeper.restore(state)
        resumed_epochs = len(keeper.history)
        runner = EpochRunner(
            objective, optimizer, training_items, device=place, n_processes=n_processes
        )
        for index in range(resumed_epochs, config.epochs):
            start = time.perf_counter()
            with explaining(_TOO_LARGE):
                loss, learning_rate = runner.run(index, progress if is_first else None)
            _stop_if_diverged(loss, index + 1, keeper)
            error = on_first_process(lambda: _validation_error(model, validation))
            epoch = Epoch(index + 1, loss, error, learning_rate, time.perf_counter() - start)
            keeper.record(epoch, is_last=epoch.epoch == config.epochs)
            for listener in listeners:
                listener(epoch)
    set_weights(model, keeper.best_weights)
    model.eval()
    return TrainingResult(keeper.history, resumed_epochs)


def split_for_training(data: Dataset, config: TrainingConfig) -> tuple[Dataset, Dataset | None]:
    """Hold whole samples or trajectories out for validation, as `train` does."""
    if config.validation_fraction == 0 or data.n_samples == 1:
        return data, None
    count = min(max(round(config.validation_fraction * data.n_samples), 1), data.n_samples - 1)
    return data.split(count, seed=config.seed)


def _prepare(model: torch.nn.Module, training: Dataset) -> None:
    """Fit the normalization, and meet any misfit of model and data before a file is written."""
    mean_error(model, training.select([0]))
    normalization = getattr(model, "normalization", None)
    if isinstance(normalization, Normalization) and not normalization.is_fitted:
        normalization.fit(*training.statistics())


def _describe_run(
    model: torch.nn.Module, training: Dataset, validation: Dataset | None, config: TrainingConfig
) -> dict[str, Any]:
    """Collect all that must be the same for a run to be resumed."""
    options = getattr(model, "config", None)
    return {
        # First, so that another seed is reported as such, and not as another split of the data.
        "training": dataclasses.asdict(config),
        "data": {
            "fingerprint": training.fingerprint,
            "description": training.description.to_dict(),
            "task": training.task.to_dict(),
            "grid": training.grid_shape,
        },
        "model": {
            "class": type(model).__name__,
            **(vars(options) if dataclasses.is_dataclass(options) else {}),
            "n_parameters": count_parameters(model),
        },
        "validation_data": {"fingerprint": validation.fingerprint if validation else None},
    }


def count_parameters(model: torch.nn.Module) -> int:
    """Count the real numbers that a model learns; a complex one counts twice."""
    return sum(p.numel() * (2 if p.is_complex() else 1) for p in model.parameters())


def _validation_error(model: torch.nn.Module, validation: Dataset | None) -> float | None:
    if validation is None:
        return None
    # A free rollout can blow up while teacher-forced training is sound; that epoch just loses.
    error = mean_error(model, validation)
    return math.inf if math.isnan(error) else error


def _stop_if_diverged(loss: float, epoch: int, keeper: Keeper) -> None:
    # The loss is taken before each update, so only the weights show a bad last step.
    finite = torch.stack([weight.isfinite().all() for weight in keeper.model.parameters()])
    if math.isfinite(loss) and finite.all():
        return
    kept = "No epoch was finished."
    if keeper.history:
        keeper.write_results()
        set_weights(keeper.model, keeper.best_weights)
        kept = f"The weights of epoch {best_epoch(keeper.history).epoch}, the best, are kept."
    raise FloatingPointError(
        f"The loss turned NaN or infinite in epoch {epoch}, so training stopped. {kept} "
        "Try a lower learning rate, or gradient clipping."
    )


def _tensorboard_log(folder: Path, stack: contextlib.ExitStack) -> Callable[[Epoch], None]:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise ImportError("TensorBoard is not installed: pip install tensorboard") from error
    writers: list[SummaryWriter] = []

    def log(epoch: Epoch) -> None:
        if not writers:  # made at the first epoch, from which a killed run's events are dropped
            writer = SummaryWriter(str(folder / "tensorboard"), purge_step=epoch.epoch)
            writers.append(stack.enter_context(writer))
        for name, value in dataclasses.asdict(epoch).items():
            if name != "epoch" and value is not None:
                writers[0].add_scalar(name, value, epoch.epoch)

    return log
