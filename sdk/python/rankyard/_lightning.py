"""The classes of rankyard.lightning."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from . import _session, _training
from ._arguments import PathLike
from ._errors import Error

# Lightning comes under two names, whose classes do not mix.
_OLD_NAME_ONLY = "pytorch_lightning" in sys.modules and "lightning" not in sys.modules
if not TYPE_CHECKING and (_OLD_NAME_ONLY or not importlib.util.find_spec("lightning")):
    import pytorch_lightning as pl
else:
    import lightning.pytorch as pl


class Logger(pl.loggers.Logger):
    """Sends what is logged to Rankyard. Outside a job it does nothing."""

    @property
    def name(self) -> str:
        return "lightning_logs"

    @property
    def version(self) -> str:
        """Names ModelCheckpoint's default folder, which must stay the same after a restart."""
        return _training.job() or "local"

    @pl.utilities.rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if _training.job():
            _training.log_numbers(step or 0, metrics)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Rankyard keeps the job's command instead."""


class Callback(pl.Callback):
    """Sends the Trainer's checkpoints to Rankyard, saves when asked to, and makes fit() resume.

    The arguments are as for Checkpoints, but keep is by default save_top_k. Outside a job it does nothing.
    """

    def __init__(self, path: PathLike | None = None, *, keep: int | None = None, memory_bytes: int | None = None):
        self._path, self._keep, self._memory_bytes = path, keep, memory_bytes
        self._training: _training.Training | None = None
        self._step = 0
        if _training.job():
            _training.intercept(pl.Trainer, "fit", _fit)
            _training.intercept(pl.Trainer, "save_checkpoint", _save_checkpoint)
            _training.intercept(pl.callbacks.ModelCheckpoint, "check_monitor_top_k", _check_monitor)

    def _fit(self, fit: Callable[[], None], arguments: dict[str, Any]) -> None:
        trainer = arguments["self"]
        _session.share_rank()
        if trainer.world_size > _session.world_size():  # Lightning joins the workers too late for them to agree
            raise Error(
                "rankyard.lightning.Callback needs a rank for each device: use --nproc-per-node, not --launcher"
            )
        limits = [getattr(callback, "save_top_k", 0) for callback in trainer.checkpoint_callbacks]
        keep = self._keep or max([0, *limits]) or _training.DEFAULT_KEEP
        # Relative, since a strategy that shards has all nodes write to rank 0's path.
        outputs = os.path.relpath(trainer.default_root_dir) if _is_on_disk(trainer.default_root_dir) else "."
        self._training = training = _training.Training(
            trainer.world_size, outputs, self._path, keep, self._memory_bytes
        )
        try:
            # The script's own checkpoint is where the training began, and the job's is where it has got to.
            if resumed := training.resume():
                arguments["ckpt_path"] = resumed
                if arguments.get("weights_only", False) is None:  # or hyperparameters of its own classes are refused
                    arguments["weights_only"] = False
            fit()
            _recall_best(trainer, training, outputs)
            training.tidy()
        finally:
            self._training = None

    def on_load_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """ModelCheckpoint forgets its best score if its folder has another name, as it may in the next attempt."""
        if self._training and self._training.has_resumed():
            for callback in trainer.checkpoint_callbacks:
                if "dirpath" in (state := checkpoint["callbacks"].get(callback.state_key, {})):
                    state["dirpath"] = getattr(callback, "dirpath", None)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._step = trainer.global_step
        if self._training:
            self._training.tidy()
            self._training.restore_randomness()
        elif _training.job():
            raise Error(
                f"rankyard.lightning.Callback can resume only if it is in {pl.__name__}.Trainer(callbacks=...); "
                "for another Trainer, import that before the callback"
            )

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        if self._training and trainer.global_step != self._step:  # or it is accumulating gradients
            self._step = trainer.global_step
            if self._training.is_save_wanted(self._step):
                _save_aside(trainer, self._training)

    def on_save_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """Lays the weights out in order, as exporting them needs, also if they are channels_last."""
        if self._training:
            weights = checkpoint["state_dict"]
            for key, value in weights.items():
                if type(value) is torch.Tensor and value.layout is torch.strided:
                    weights[key] = value.contiguous()


def _callback_of(trainer: Any) -> Callback | None:
    return next((callback for callback in trainer.callbacks if isinstance(callback, Callback)), None)


def _is_on_disk(path: PathLike) -> bool:
    return "://" not in os.fspath(path)


def _fit(fit: Callable[[], None], arguments: dict[str, Any]) -> None:
    if callback := _callback_of(arguments["self"]):
        callback._fit(fit, arguments)
    else:
        fit()


def _save_checkpoint(save: Callable[[], None], arguments: dict[str, Any]) -> None:
    """Passes on each step that is saved while fitting, by ModelCheckpoint or by anyone else."""
    save()
    trainer, path = arguments["self"], arguments["filepath"]
    training = (callback := _callback_of(trainer)) and callback._training
    if not training or trainer.interrupted or not trainer.global_step:
        return
    if path == getattr(trainer.checkpoint_callback, "best_model_path", None):
        training.best_step = trainer.global_step
    if not training.lacks(trainer.global_step):
        return
    if arguments["weights_only"] or not _is_on_disk(path):
        _save_aside(trainer, training)
        return
    if isinstance(writer := trainer.strategy.checkpoint_io, pl.plugins.AsyncCheckpointIO):
        writer.teardown()  # which waits for the file
    training.save(trainer.global_step, Path(path))


def _check_monitor(check: Callable[[], bool], arguments: dict[str, Any]) -> bool:
    """Saves a step that ModelCheckpoint passes over for its score, or a restart would go back to the best one."""
    is_among_best, trainer = check(), arguments["trainer"]
    training = (callback := _callback_of(trainer)) and callback._training
    all_choose = all(getattr(other, "monitor", None) for other in trainer.checkpoint_callbacks)
    if training and all_choose and not is_among_best and training.lacks(trainer.global_step):
        _save_aside(trainer, training)
    return is_among_best


def _recall_best(trainer: Any, training: _training.Training, outputs: PathLike) -> None:
    """Puts the best checkpoint on every node, for test(ckpt_path="best")."""
    best = getattr(trainer.checkpoint_callback, "best_model_path", "")
    if best and _is_on_disk(best):
        if not Path(best).exists() and not Path(best).is_relative_to(Path.cwd()):  # another node's path
            best = trainer.checkpoint_callback.best_model_path = str(Path(outputs, Path(best).name).absolute())
        training.recall_best(Path(best))


def _save_aside(trainer: pl.Trainer, training: _training.Training) -> None:
    """Has Lightning write a whole checkpoint where it is in nobody's way, for _save_checkpoint to pass on."""
    trainer.save_checkpoint(training.scratch / f"step={trainer.global_step}.ckpt", weights_only=False)
