"""Metrics, checkpoints and resuming for Hugging Face's Trainer.

trainer = Trainer(model, args, callbacks=[rankyard.huggingface.Callback()])
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from . import _training
from ._arguments import PathLike
from ._errors import Error

__all__ = ["Callback"]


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
            output = train()
            training.tidy()
            return output
        finally:
            vars(self._trainer).pop("get_batch_samples", None)
            self._trainer = self._training = None

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if _training.job() and self._trainer is None:
            raise Error("rankyard.huggingface.Callback cannot resume a trainer that does not call Trainer.train")
        if self._training and state.global_step >= state.max_steps:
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
            folder = Path(args.output_dir or "", f"checkpoint-{state.global_step}")
            self._training.save(state.global_step, folder, essential="trainer_state.json")

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if _training.job() and state.is_world_process_zero:
            _training.log_numbers(state.global_step, kwargs["logs"])


def _train(train: Callable[[], Any], arguments: dict[str, Any]) -> Any:
    for callback in arguments["self"].callback_handler.callbacks:
        if isinstance(callback, Callback):
            return callback._train(train, arguments)
    return train()
