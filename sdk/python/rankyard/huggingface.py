"""Metrics, checkpoints and resuming for Hugging Face's Trainer.

trainer = Trainer(model, args, callbacks=[rankyard.huggingface.Callback()])
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers import (
    EarlyStoppingCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)
from transformers.integrations.integration_utils import rewrite_logs

from . import _training
from ._arguments import PathLike
from ._errors import Error

__all__ = ["Callback"]

_ESSENTIAL = "trainer_state.json"  # only a node that has written the weights has it


class Callback(TrainerCallback):
    """Sends the Trainer's logs and checkpoints to Rankyard, saves when asked to, and makes train() resume.

    The arguments are as for Checkpoints, but keep is by default save_total_limit. Outside a job it does nothing.
    """

    def __init__(self, path: PathLike | None = None, *, keep: int | None = None, memory_bytes: int | None = None):
        self._path, self._keep, self._memory_bytes = path, keep, memory_bytes
        self._trainer: Any = None  # while it trains
        self._training: _training.Training | None = None
        if _training.job():
            _training.intercept(Trainer, "train", _train)
            _training.intercept(Trainer, "_load_best_model", _load_best_model)

    def _train(self, train: Callable[[], Any], arguments: dict[str, Any]) -> Any:
        self._trainer, args = arguments["self"], arguments["self"].args
        if arguments["trial"] is not None:  # a search keeps track of its trials by itself
            return train()
        if args.save_only_model:
            warnings.warn("with save_only_model, a restart begins with a new optimizer and schedule", stacklevel=1)
        keep = self._keep or max(args.save_total_limit or 0, 0) or _training.DEFAULT_KEEP
        self._training = training = _training.Training(
            args.world_size, args.output_dir, self._path, keep, self._memory_bytes
        )
        try:
            # The script's own checkpoint is where the training began, and the job's is where it has got to.
            arguments["resume_from_checkpoint"] = training.resume() or arguments["resume_from_checkpoint"]
            self._recall_best()
            output = train()
            training.tidy()
            return output
        finally:
            vars(self._trainer).pop("get_batch_samples", None)
            self._trainer = self._training = None

    def _recall_best(self) -> None:
        if self._training and self._trainer.args.load_best_model_at_end:
            self._training.recall_best(_folder_of(self._trainer.args, self._training.best_step), _ESSENTIAL)

    def _had_stopped_early(self, state: Any) -> bool:
        """Also gives back the patience that was used up, which Trainer by default forgets."""
        saved = (state.stateful_callbacks or {}).get(EarlyStoppingCallback.__name__)
        for callback in self._trainer.callback_handler.callbacks:
            if isinstance(callback, EarlyStoppingCallback) and isinstance(saved, dict) and state.global_step:
                callback.early_stopping_patience_counter = used = saved["attributes"]["early_stopping_patience_counter"]
                return bool(used >= callback.early_stopping_patience)
        return False

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if _training.job() and self._trainer is None:
            raise Error("rankyard.huggingface.Callback cannot resume a trainer that does not call Trainer.train")
        if self._training and (self._had_stopped_early(state) or state.global_step >= state.max_steps):
            # It had finished. Trainer looks at max_steps only after a step, so it would make one too many.
            self._trainer.get_batch_samples = lambda *_: ([], None)
            control.should_training_stop = True

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if not self._training:
            return
        if not args.auto_find_batch_size:  # which loads the checkpoint again whenever memory runs out
            self._training.tidy()
        if self._training.is_save_wanted(state.global_step):
            control.should_save = True

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._training:
            if args.load_best_model_at_end and state.best_global_step == state.global_step:
                self._training.best_step = state.global_step
            self._training.save(state.global_step, _folder_of(args, state.global_step), _ESSENTIAL)

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if _training.job() and state.is_world_process_zero:
            # Under the names that TensorBoard gets, so that none is stored twice.
            _training.log_numbers(state.global_step, rewrite_logs(kwargs["logs"]))  # type: ignore[no-untyped-call]


def _folder_of(args: TrainingArguments, step: int) -> Path:
    return Path(args.output_dir or "", f"checkpoint-{step}")


def _callback_of(trainer: Any) -> Callback | None:
    return next((callback for callback in trainer.callback_handler.callbacks if isinstance(callback, Callback)), None)


def _train(train: Callable[[], Any], arguments: dict[str, Any]) -> Any:
    callback = _callback_of(arguments["self"])
    return callback._train(train, arguments) if callback else train()


def _load_best_model(load: Callable[[], None], arguments: dict[str, Any]) -> None:
    """Or the nodes that lack it would go on with the last model."""
    if callback := _callback_of(arguments["self"]):
        callback._recall_best()
    load()
