"""The training function."""

import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from hardy.arguments import Progress
from nn.data import Dataset
from nn.data.torch_datasets import Data, as_dataset
from nn.model.checkpoint import set_weights
from nn.model.seeding import count_parameters
from nn.training.checkpointing import Checkpoints
from nn.training.config import TrainingConfig
from nn.training.epoch_runner import EpochRunner, check_divisible
from nn.training.evaluation import check_has_targets
from nn.training.feedback import placement
from nn.training.memory import choose_accumulation, explaining_step
from nn.training.objective import Loss, Objective
from nn.training.optimizer import OptimizerChoice, describe_optimizer, optimizer_for
from nn.training.processes import choose_device, join_processes, on_first_process, process_rank
from nn.training.run_folder import claim_folder, is_format_1
from nn.training.start import Start, prepare
from nn.training.state import Epoch, TrainingState, best_epoch
from nn.training.tensorboard import tensorboard_log
from nn.training.validation import split_for_training, validation_error, without_far_outliers


@dataclasses.dataclass(frozen=True)
class TrainingResult:
    """What happened in a run.

    Attributes
    ----------
    history : list of Epoch
        Each epoch's loss, validation error, learning rate and seconds.
    resumed_epochs : int
        How many of those epochs an earlier call had finished.
    best : Epoch
        The epoch whose weights the model now has; epoch 0 if none beat those it began with.
    """

    history: list[Epoch]
    resumed_epochs: int
    best: Epoch

    @property
    def seconds(self) -> float:
        """Time spent in all the epochs, those before a resumption included."""
        return sum(record.seconds for record in self.history)

    @property
    def steps(self) -> int:
        """The optimizer steps that were taken."""
        return self.history[-1].steps


def train(
    model: torch.nn.Module,
    data: Data,
    config: TrainingConfig | None = None,
    *,
    validation_data: Data | None = None,
    loss: str | Loss | None = None,
    optimizer: OptimizerChoice | None = None,
    out: str | PathLike[str] | None = None,
    device: str | torch.device | None = None,
    progress: Progress | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
    notes: Mapping[str, Any] | None = None,
    clock: Callable[[], float] = time.perf_counter,
    **settings: Any,
) -> TrainingResult:
    """Train any torch module, and leave it with the weights of its best epoch.

    A model that is already trained keeps its scales, and never ends with a larger validation
    error than it began with. Under ``torchrun``, the processes share each batch.

    Parameters
    ----------
    model : torch.nn.Module
        Maps ``(batch, in_channels, *grid)`` to ``(batch, out_channels, *grid)``. If it has a
        ``normalization`` that is not yet fitted, that is fitted to the training samples.
    data : Dataset, xarray object, pair of arrays, or torch data set
        Inputs and targets. A torch data set gives pairs, or dicts with ``"x"`` and ``"y"``.
    config : TrainingConfig, optional
        The settings; `settings` change single ones, as in ``epochs=20`` or ``seconds=60``.
    validation_data : the same as `data`, optional
        Chooses the best epoch. By default, a share of `data` is held out for that.
    loss : str or callable, optional
        A name, or ``loss(prediction, target, x)`` for one call of the model, in physical units
        and with zeros at missing points. It also chooses the best epoch.
    optimizer : str, torch optimizer or callable, optional
        A name, an optimizer of the model's parameters, or a function that makes one from them.
        The schedule scales its own learning rates.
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
    clock : callable
        Measures the seconds. ``time.process_time`` leaves out what other programs take.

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
    named = {k: v for k, v in (("loss", loss), ("optimizer", optimizer)) if isinstance(v, str)}
    own_loss = None if isinstance(loss, str) else loss
    has_own_optimizer = optimizer is not None and "optimizer" not in named
    for name in ("learning_rate", "weight_decay"):
        if has_own_optimizer and name in settings:
            raise ValueError(f"`{name}` is for the built-in optimizers; set it in your own.")
    folder = None if out is None else Path(out)
    config = (config or TrainingConfig()).replace(settings | named).with_budget()
    goes_on_from_format_1 = folder is not None and is_format_1(folder)
    if goes_on_from_format_1:
        config = config.with_format_1_defaults()
    place = choose_device(device or placement(model)[0])
    n_processes = join_processes(place)
    check_divisible(config, n_processes)
    if config.tensorboard and folder is None:
        raise ValueError("`tensorboard` needs `out`, the folder to write in.")
    whole = as_dataset(data, model).to(place)
    training, validation = _split(model, whole, validation_data, config)
    if not goes_on_from_format_1:
        training = without_far_outliers(training)
    elif validation_data is None and whole.n_samples == 1:
        training, validation = whole, None  # a lone trajectory was not split then
    items = _items_of(training, config)
    start = on_first_process(functools.partial(Start.of, model.to(place), training))
    if config.accumulation is None:
        choose = functools.partial(choose_accumulation, model, items, config, n_processes)
        config = config.replace({"accumulation": on_first_process(choose)})
    Objective(model, items, config, own_loss)  # refuses a loss or a symmetry that does not fit
    updater = optimizer_for(model, config, optimizer)
    record = _describe_run(model, training, validation, config)
    if own_loss is not None:
        record["training"]["loss"] = getattr(own_loss, "__qualname__", type(own_loss).__name__)
    if has_own_optimizer:
        record["training"]["optimizer"] = describe_optimizer(updater)
    is_first = process_rank() == 0
    listeners = [on_epoch] if on_epoch is not None and is_first else []
    with contextlib.ExitStack() as stack:

        def open_folder() -> tuple[Start, TrainingState | None]:
            if folder is None:
                return start, None
            if config.tensorboard:
                listeners.append(tensorboard_log(folder, stack))
            extra = {"device": str(place), "processes": n_processes, "start": vars(start)}
            stack.enter_context(claim_folder(folder, record, {**(notes or {}), **extra}))
            return start.in_folder(folder, model)

        start, state = on_first_process(open_folder)
        was_new = prepare(model, training, start, folder)
        objective = Objective(model, items, config, own_loss).to(place)
        # Without a validation set, a trained model is judged on what it is trained on.
        judged = training if validation is None and start.is_trained else validation

        def validate() -> float | None:
            if judged is None:
                return None
            return on_first_process(lambda: validation_error(model, judged, objective.criterion))

        checkpoints = Checkpoints(model, updater, folder if is_first else None)
        if state is not None:
            checkpoints.restore(state)
        elif not was_new and (error := validate()) is not None:
            checkpoints.record(Epoch(0, error, error, 0.0, 0.0))
        resumed_epochs = len(checkpoints.epochs)
        runner = EpochRunner(objective, updater, items, device=place, n_processes=n_processes)
        stack.callback(runner.step.set_rate_share, 1.0)  # the optimizer may be the user's
        _run_epochs(runner, checkpoints, validate, listeners, progress if is_first else None, clock)
    set_weights(model, checkpoints.best_weights)
    model.eval()
    return TrainingResult(checkpoints.epochs, resumed_epochs, best_epoch(checkpoints.history))


def _split(
    model: torch.nn.Module, whole: Dataset, validation_data: Data | None, config: TrainingConfig
) -> tuple[Dataset, Dataset | None]:
    check_has_targets(whole)
    if validation_data is None:
        training, validation = split_for_training(whole, config)
    else:
        training = whole
        validation = as_dataset(validation_data, model, like=whole).to(whole.device)
        check_has_targets(validation)
        validation.check_matches(whole.task)
        validation.domain.check_matches(whole.domain, validation.name, whole.name)
    if config.patience and validation is None:
        raise ValueError("`patience` needs a validation set; raise `validation_fraction`.")
    return training, validation


def _items_of(training: Dataset, config: TrainingConfig) -> Dataset:
    """Cut the data into what a batch holds: one call of the model each, or else whole windows."""
    if training.task.kind == "query":
        return training.single_times()
    return training.single_steps() if config.teacher_forcing is None else training


def _run_epochs(
    runner: EpochRunner,
    checkpoints: Checkpoints,
    validate: Callable[[], float | None],
    listeners: Sequence[Callable[[Epoch], None]],
    progress: Progress | None,
    clock: Callable[[], float],
) -> None:
    epochs = checkpoints.epochs
    number, seconds = len(epochs), sum(epoch.seconds for epoch in epochs)
    origin = clock() - seconds

    def elapsed() -> float:
        if math.isinf(runner.budget.seconds):
            return clock() - origin
        return on_first_process(lambda: clock() - origin)  # all must stop at the same step

    def is_finished() -> bool:
        patience = runner.config.patience or math.inf
        has_stalled = number > 0 and number - best_epoch(checkpoints.history).epoch >= patience
        return (
            has_stalled or runner.budget.share_spent(number * runner.steps_per_epoch, seconds) >= 1
        )

    while not is_finished():
        with explaining_step(runner.dataset, runner.config):
            loss, learning_rate, steps = runner.run(number, elapsed, progress)
        number += 1
        _stop_if_diverged(loss, number, checkpoints)
        error, before, seconds = validate(), seconds, elapsed()
        epoch = Epoch(number, loss, error, learning_rate, seconds - before, steps)
        checkpoints.record(epoch)
        checkpoints.write_if_due(is_last=is_finished())
        for listener in listeners:
            listener(epoch)


def _describe_run(
    model: torch.nn.Module,
    training: Dataset,
    validation: Dataset | None,
    config: TrainingConfig,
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


def _stop_if_diverged(loss: float, epoch: int, checkpoints: Checkpoints) -> None:
    # The loss is taken before each update, so only the weights show a bad last step.
    finite = torch.stack([weight.isfinite().all() for weight in checkpoints.model.parameters()])
    if math.isfinite(loss) and finite.all():
        return
    kept = "No epoch was finished."
    if checkpoints.history:
        checkpoints.write_results()
        set_weights(checkpoints.model, checkpoints.best_weights)
        kept = f"The weights of epoch {best_epoch(checkpoints.history).epoch}, the best, are kept."
    raise FloatingPointError(
        f"The loss turned NaN or infinite in epoch {epoch}, so training stopped. {kept} "
        "Try a lower learning rate, or gradient clipping."
    )
